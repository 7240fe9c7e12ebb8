"""Times whole inspections, through the command line and the window, beside a notebook."""

import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
import torch.nn.functional as F
from common import CLI, median_ms, print_head, print_row, report, shape_text, timer
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

Function = Callable[[torch.Tensor], torch.Tensor]
FUNCTIONS: dict[str, Function] = {
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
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


def time_inspections(folder: Path) -> None:
    print_head("Inspection", "op", "shape", "ours", "notebook", "ratio")
    ratios = []
    for shape, repeat in (((1024, 1024), 41), ((4096, 4096), 7)):
        torch.manual_seed(0)
        x = torch.randn(shape)
        np.save(folder / "x.npy", x.numpy())
        for op, function in FUNCTIONS.items():
            theirs = median_ms(partial(notebook, function, x), 0.5)
            ours = inspect_ms(op, str(folder / "x.npy"), repeat=repeat)
            ratios.append(theirs / ours)
            print_row(op, shape_text(shape), ours, theirs, ratios[-1])
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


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
    for name, ms in ours.items():
        print_row(name.replace("_", " "), ms, "", "")


def time_vulkan() -> None:
    *times, device = timer("shader_timer").split(maxsplit=4)
    columns = ("strict", "native", "written directly", "transfer")
    print_head(f"Vulkan softmax on {device.strip()}", *columns)
    print_row(*map(float, times))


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
