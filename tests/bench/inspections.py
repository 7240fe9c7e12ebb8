"""Times whole inspections, through the command line and the window, beside a notebook."""

import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from statistics import geometric_mean

import numpy as np
import torch
import torch.nn.functional as F
from common import (
    CLI,
    drawn_shape,
    median_ms,
    print_head,
    print_row,
    report,
    shape_text,
    timer,
    write_safetensors,
)
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

Function = Callable[[torch.Tensor], torch.Tensor]
FUNCTIONS: dict[str, Function] = {
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[-1:], eps=1e-5),
    "gelu": F.gelu,
}


def notebook(
    function: Function, x: torch.Tensor, got: torch.Tensor | None = None
) -> tuple[torch.Tensor, ...]:
    """What a user writes to learn how far off an f32 result is."""
    got = function(x) if got is None else got
    truth = function(x.double())
    nearest = truth.float().abs()
    ulp = torch.nextafter(nearest, torch.tensor(torch.inf)) - nearest
    error = (got.double() - truth).abs() / ulp.double()
    return got, truth, error.max(), error.mean(), got.isnan().sum(), got.isinf().sum()


def inspect_ms(op: str, source: str, *options: str, repeat: int = 5) -> float:
    answer = report("run", op, "--in", f"x={source}", "--repeat", str(repeat), *options)
    assert answer["verdict"] == "rounding", answer["explanation"]
    return float(answer["ms"]["inspect"])


def time_inspections(folder: Path, seed: int) -> None:
    columns = "ours", "notebook", "ratio", "whole command", "f64 over f32"
    print_head(f"Inspection, seed {seed}", "op", "shape", *columns)
    rng, ratios = Random(seed), []
    for size, repeat in ((2**20, 41), (2**24, 7)):
        for op, function in FUNCTIONS.items():
            x = torch.randn(drawn_shape(rng, size, 100, 16384))
            np.save(source := str(folder / "x.npy"), x.numpy())
            theirs = median_ms(partial(notebook, function, x), 0.5)
            ours = inspect_ms(op, source, repeat=repeat)
            whole = min(
                whole_command("run", op, "--in", f"x={source}")[0] for _ in range(3)
            )
            wide = inspect_ms(op, source, "--dtype", "f64", repeat=1)
            ratios.append(theirs / ours)
            print_row(
                op, shape_text(x.shape), ours, theirs, ratios[-1], whole, wide / ours
            )
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


def time_real_sizes(folder: Path) -> None:
    print_head("Real sizes, in seconds", "op", "whole command", "PyTorch's op in f64")
    q, k, v, dy = (torch.randn(1, 16, 4096, 128) for _ in range(4))
    write_safetensors(path := folder / "attention", {"q": q, "k": k, "v": v, "dy": dy})
    sources = [f"{name}={path}:{name}" for name in ("q", "k", "v", "dy")]
    ours = whole_command(
        "run", "attention", "--set", "causal=top_left", "--in", *sources
    )
    wide = [tensor.double().requires_grad_() for tensor in (q, k, v)]
    start = time.perf_counter()
    y = F.scaled_dot_product_attention(wide[0], wide[1], wide[2], is_causal=True)
    torch.autograd.grad(y, wide, dy.double())
    print_row(
        "causal attention with dy, 16 x 4096 x 128",
        ours[0] / 1000,
        time.perf_counter() - start,
    )
    np.save(path := folder / "logits.npy", torch.randn(2048, 128256).numpy())
    ours = whole_command("run", "cross_entropy", "--in", f"x={path}", "labels=integers")
    print_row("cross_entropy, 2048 x 128256", ours[0] / 1000, "")


def redraw_ms(shape: tuple[int, int]) -> float:
    """A slider's step in a notebook: the inspection, and three heat maps."""
    base = torch.randn(shape)
    canvas = FigureCanvasAgg(Figure(figsize=(7.2, 2.6)))
    images = [canvas.figure.add_subplot(1, 3, i).imshow(base) for i in (1, 2, 3)]

    def step() -> None:
        x = base + 0.1
        for image, tensor in zip(images, (x, *notebook(FUNCTIONS["softmax"], x))):
            image.set_data(tensor)
            image.autoscale()
        canvas.draw()  # type: ignore[no-untyped-call]

    return median_ms(step, 1)


def time_window() -> None:
    ours = {k: float(v) for k, v in map(str.split, timer("window_timer").splitlines())}
    print_head("Window", "what", "ours", "notebook", "ratio")
    for shape in ((64, 256), (1024, 1024)):
        own, theirs = ours.pop(f"slider_{shape[0]}"), redraw_ms(shape)
        print_row(f"slider to plots, {shape_text(shape)}", own, theirs, theirs / own)
    own = ours.pop("three_runs")
    print_row("the same with the usual three runs", own, theirs, theirs / own)
    for name, ms in ours.items():
        print_row(name.replace("_", " "), ms, "", "")


def time_vulkan() -> None:
    first, *loads = timer("shader_timer").splitlines()
    *times, device = first.split(maxsplit=4)
    columns = ("strict", "native", "written directly", "transfer")
    print_head(f"Vulkan softmax on {device.strip()}", *columns)
    print_row(*map(float, times))
    print_head(
        "Laid out for a GPU",
        "op",
        "submissions",
        "waits",
        "dispatches",
        "least threads",
        "MiB",
    )
    for load in loads:
        print_row(*load.split(";"))


def whole_command(*arguments: str) -> tuple[float, float]:
    """Its milliseconds, and its peak memory in MiB."""
    start = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%M", CLI, *arguments]
    quiet = {**os.environ, "LC_ALL": "C"}
    answer = subprocess.run(timed, check=False, capture_output=True, env=quiet)
    assert answer.returncode < 2, answer.stderr
    return 1000 * (time.perf_counter() - start), int(answer.stderr.split()[-1]) / 1024


def time_growth(folder: Path) -> None:
    print_head("Growth of an inspection", "op", "4 million", "40 million", "ratio")
    for op in FUNCTIONS:
        few, many = (inspect_ms(op, f"normal({n},4000)") for n in (1000, 10000))
        print_row(op, few, many, many / few)

    print_head("Awkward inputs, 1024 x 1024", "input", *FUNCTIONS)
    for name, source in {
        "normal": ["normal(1024,1024)"],
        "constant": ["constant(1024,1024,scale=0.1)"],
        "zero": ["constant(1024,1024,scale=0)"],
        "-inf": ["constant(1024,1024,scale=-inf)"],
        "subnormal": ["normal(1024,1024,scale=1e-41)"],
        "f64": ["normal(1024,1024)", "--dtype", "f64"],
    }.items():
        print_row(name, *(inspect_ms(op, *source) for op in FUNCTIONS))

    print_head("Whole commands", "command", "ms", "peak MiB")
    small, large = torch.randn(1024, 1024), torch.randn(4096, 4096)
    np.save(folder / "x.npy", large.numpy())
    np.save(folder / "y.npy", large.softmax(0).numpy())
    np.save(folder / "right.npy", large.softmax(1).numpy())
    np.savetxt(folder / "small.csv", small.numpy(), "%.9g", ",")
    np.savez_compressed(folder / "small.npz", x=small.numpy())
    for command in (
        "show x.npy",
        "show small.csv",
        "show small.npz",
        "run softmax --in x=x.npy",
        "run softmax --in x=x.npy --recipe naive --compute f16 --steps",
        "check softmax --in x=x.npy --got y=right.npy",
        "check softmax --in x=x.npy --got y=y.npy",
        "sweep softmax --in x=small.npz",
        "sweep gelu --over x --dtype f16",
        "edges softmax",
    ):
        os.chdir(folder)
        print_row(f"`{command}`", *whole_command(*command.split()))
