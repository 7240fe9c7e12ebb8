"""Times Ulpscope beside PyTorch on the same inputs and threads, and prints a Markdown table."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

CASES = [
    ((1024, 1024), 1),
    ((1024, 1024), 0),
    ((4096, 4096), 1),
    ((4096, 4096), 0),
    ((64, 256), 1),
    ((262144, 16), 1),
    ((32, 131072), 1),
    ((1237, 3001), 0),
]


def median_ms(work: Callable[[], object], repeat: int) -> float:
    work()
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def notebook(x: torch.Tensor, axis: int) -> object:
    """What a user writes to learn how far off an f32 softmax is."""
    got = torch.softmax(x, axis)
    truth = torch.softmax(x.double(), axis)
    nearest = truth.float().abs()
    ulp = torch.nextafter(nearest, torch.tensor(torch.inf)) - nearest
    error = (got.double() - truth).abs() / ulp.double()
    return error.max(), error.mean(), got.isnan().sum(), got.isinf().sum()


def ours(cli: str, path: Path, axis: int, repeat: int) -> dict[str, float]:
    command = [cli, "run", "softmax", "--in", f"x={path}", "--axis", str(axis)]
    command += ["--repeat", str(repeat), "--threads", str(torch.get_num_threads())]
    report = json.loads(subprocess.check_output([*command, "--json"]))
    if report["verdict"] != "rounding":
        sys.exit(report["explanation"])
    return {name: float(ms) for name, ms in report["ms"].items()}


def main(cli: str) -> None:
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads, ms\n")
    print("| shape | axis | ours | PyTorch | ratio | inspection | notebook | ratio |")
    print("| --- " * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "x.npy"
        for shape, axis in CASES:
            torch.manual_seed(0)
            x = torch.randn(shape)
            np.save(path, x.numpy())
            repeat = 9 if x.numel() > 2**21 else 101
            peer = median_ms(partial(torch.softmax, x, axis), repeat)
            peer_inspection = median_ms(partial(notebook, x, axis), repeat)
            ms = ours(cli, path, axis, repeat)
            print(
                f"| {shape[0]} x {shape[1]} | {axis} | {ms['compute']:.3g} "
                f"| {peer:.3g} | {peer / ms['compute']:.1f}x | {ms['inspect']:.3g} "
                f"| {peer_inspection:.4g} | {peer_inspection / ms['inspect']:.1f}x |"
            )


if __name__ == "__main__":
    main(sys.argv[1])
