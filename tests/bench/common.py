"""What the parts of the benchmark share: timing, tensor files and tables."""

import ctypes
import json
import math
import os
import statistics
import struct
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random
from typing import Any

import torch

BUILD = Path(__file__).parents[2] / "build"
CLI = os.environ.get("ULPSCOPE_CLI", str(BUILD / "bin/ulpscope-cli"))
DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
}
CODES = {dtype: name.upper() for name, dtype in DTYPES.items()}
CODES |= {torch.bool: "BOOL", torch.int64: "I64"}


def keep_freed_memory() -> None:
    """Lets the peers reuse their blocks, as we do, so that page faults are not held against them."""
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def log_uniform(rng: Random, low: int, high: int) -> int:
    return round(low * math.pow(high / low, rng.random()))


def drawn_shape(
    rng: Random, size: int, shortest: int = 8, longest: int = 131072
) -> tuple[int, int]:
    """Half of the widths are multiples of 16, as those of models are."""
    width = log_uniform(rng, shortest, min(longest, size // 2))
    width = -(-width // 16) * 16 if rng.random() < 0.5 else width
    return max(round(size / width), 1), width


def await_idle_threads() -> None:
    """A peer's threads spin for a while after its work, and would slow whoever is next."""
    while True:
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def median_ms(work: Callable[[], object], seconds: float = 0.04) -> float:
    """Of warm runs: at least three, and as many as fit in the time."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    await_idle_threads()
    return 1000 * statistics.median(times)


def write_safetensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    header, end = {}, 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        header[name] = {
            "dtype": CODES[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for tensor in tensors.values():
            file.write(tensor.detach().flatten().view(torch.uint8).numpy().data)


def report(*arguments: str) -> Any:
    """The command line's JSON."""
    command = [CLI, *arguments, "--json"]
    return json.loads(subprocess.run(command, check=False, capture_output=True).stdout)


def timer(name: str, *arguments: str) -> str:
    command = [str(BUILD / "tests" / name), *arguments]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def shape_text(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape))


def print_row(*cells: object) -> None:
    texts = [f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else c for c in cells]
    print("| " + " | ".join(map(str, texts)) + " |", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
