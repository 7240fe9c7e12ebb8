"""Times the Python package, and counts the sound models in which a trace sees a problem."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
import ulpscope
from common import median_ms, print_head, print_row, shape_text
from inspections import FUNCTIONS, notebook
from torch import Tensor, nn
from transformer import Formula, transformer
from ulpscope._engine import engine


def time_checks(title: str) -> None:
    print_head(title, "op", "shape", "verdict", "ours", "notebook", "ratio")
    for shape in ((4, 16), (8, 128), (1024, 1024), (4096, 4096)):
        x = torch.randn(shape)
        for op, function in FUNCTIONS.items():
            y = function(x)
            theirs = median_ms(partial(notebook, function, x, y), 0.5)
            check = partial(ulpscope.check, op, got=y, x=x)
            ours = median_ms(check, 0.5)
            print_row(
                op, shape_text(shape), check().verdict, ours, theirs, theirs / ours
            )


def peak_bytes(process: int | str) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def language_model(width: int, blocks: int, words: int) -> nn.Module:
    ends = nn.LayerNorm(width), nn.Linear(width, words, bias=False)
    return nn.Sequential(nn.Embedding(words, width), transformer(width, blocks), *ends)


def time_large_trace(dtype: str, backward: bool) -> None:
    model = language_model(768, 10, 19200).to(getattr(torch, dtype))
    weights = sum(weight.numel() for weight in model.parameters())
    start = time.perf_counter()
    trace = ulpscope.trace(model, torch.randint(19200, (1, 128)), backward=backward)
    seconds = time.perf_counter() - start
    peak = peak_bytes("self") + peak_bytes(engine().process.pid)
    passes = "both" if backward else "forward"
    figures = f"{weights / 1e6:.0f}", len(trace.nodes), seconds, peak / (8 * weights)
    print_row(dtype, passes, *figures, trace.first_problem)


def with_loss(model: nn.Module, words: Tensor) -> nn.Module:
    def loss(logits: Tensor) -> Tensor:
        return F.cross_entropy(logits.float().flatten(0, 1), words.roll(-1).flatten())

    return nn.Sequential(model, Formula(loss))


def sound_models() -> dict[str, tuple[nn.Module, Tensor]]:
    def drawn(low: int, high: int) -> int:
        return int(torch.randint(low, high, ()))

    width, length = 16 * drawn(2, 9), drawn(4, 70)
    x, words = torch.randn(drawn(1, 4), length, width), torch.randint(500, (2, length))
    layer = nn.TransformerEncoderLayer(width, 2, 2 * width, batch_first=True)
    gated = Formula(lambda t: F.silu(t[..., :width]) * t[..., width:])
    stages: list[Callable[[], nn.Module]] = [
        lambda: nn.Conv2d(8, 8, 3, padding=1),
        lambda: nn.BatchNorm2d(8),
        nn.ReLU,
    ]
    return {
        "four blocks": (transformer(width), x),
        "language model": (with_loss(language_model(width, 2, 500), words), words),
        "torch.nn encoder": (nn.TransformerEncoder(layer, 2), x),
        "gated": (
            nn.Sequential(nn.RMSNorm(width), nn.Linear(width, 2 * width), gated),
            x,
        ),
        "convolutions": (
            nn.Sequential(*(make() for make in stages * 3)),
            torch.randn(2, 8, 12, drawn(4, 20)),
        ),
    }


def count_false_problems(seed: int, draws: int = 20) -> None:
    print_head(
        f"Sound models, seed {seed}",
        "dtype",
        "traces",
        "ops",
        "judged",
        "with a problem",
    )
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        torch.manual_seed(seed)
        counts: Counter[str] = Counter()
        for _ in range(draws):
            for name, (model, x) in sound_models().items():
                trace = ulpscope.trace(
                    model.to(dtype),
                    x.to(dtype) if x.is_floating_point() else x,
                    backward=True,
                )
                judged = sum(node.verdict != "not judged" for node in trace.nodes)
                counts.update(
                    traces=1, ops=len(trace.nodes), judged=judged, problems=not trace
                )
                if not trace:
                    print(f"{name}: {trace.first_problem}", file=sys.stderr)
        print_row(
            dtype, *(counts[key] for key in ("traces", "ops", "judged", "problems"))
        )


def measure_package(seed: int) -> None:
    subprocess.run([sys.executable, "-B", __file__], check=True)
    time_checks("check, beside a notebook that keeps its memory")
    print_head(
        "trace",
        "dtype",
        "passes",
        "million weights",
        "ops",
        "seconds",
        "peak over f64 size",
        "problem",
    )
    # Each in a process of its own, whose peak memory is then that of one trace.
    for dtype, passes in (
        ("float32", "forward"),
        ("float32", "both"),
        ("bfloat16", "both"),
    ):
        subprocess.run([sys.executable, "-B", __file__, dtype, passes], check=True)
    count_false_problems(seed)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        time_large_trace(sys.argv[1], sys.argv[2] == "both")
    else:
        time_checks("check, beside a notebook as it comes")
