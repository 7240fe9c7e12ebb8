"""Times the grid of ops, dtypes, shapes and axes beside the faster peer."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from math import prod
from pathlib import Path
from statistics import geometric_mean

import torch
from common import (
    BUILD,
    DTYPES,
    drawn_shape,
    log_uniform,
    median_ms,
    print_head,
    print_row,
    shape_text,
    timer,
    write_safetensors,
)
from corpus import Selection
from peers import OPS, PRODUCTS, Tensors, onnx_ms, torch_ms

Shape = tuple[int, ...]
SMALLEST, LARGEST = 2**12, 2**24


@dataclass(frozen=True)
class Cell:
    shape: Shape
    dtype: str
    op: str
    axis: int
    backward: bool

    def __str__(self) -> str:
        axis = f" axis {self.axis}" if (OPS | PRODUCTS)[self.op].has_axis else ""
        passes = " with backward" if self.backward else ""
        return f"{self.op} {self.dtype} {shape_text(self.shape)}{axis}{passes}"


def tensors_for(cell: Cell) -> Tensors:
    op, dtype = (OPS | PRODUCTS)[cell.op], DTYPES[cell.dtype]

    def drawn(name: str) -> torch.Tensor:
        if name == "mask":
            return torch.rand(cell.shape) < 0.75
        if name == "indices":
            return torch.randint(cell.shape[cell.axis], cell.shape)
        if name == "labels" or cell.op == "log":
            return (0.01 + 0.99 * torch.rand(cell.shape)).to(dtype)
        return torch.randn(cell.shape).to(dtype)

    tensors = {name: drawn(name) for name in op.inputs}
    if cell.backward:
        y = op.torch(*tensors.values(), *[cell.axis] * op.has_axis)
        tensors["dy"] = torch.randn(y.shape).to(dtype)
    return tensors


def time_cell(folder: Path, cell: Cell) -> tuple[float, float]:
    op = (OPS | PRODUCTS)[cell.op]
    write_safetensors(folder / "cell", tensors := tensors_for(cell))
    sources = [f"{name}={folder}/cell:{name}" for name in tensors]
    arguments = ["run", cell.op, "--axis", str(cell.axis), "--in", *sources]
    peer = min(torch_ms(op, tensors, cell.axis), onnx_ms(op, tensors, cell.axis) or 1e9)
    return float(timer("kernel_timer", *arguments)), peer


def drawn_cell(rng: random.Random) -> Cell:
    shape = drawn_shape(rng, log_uniform(rng, SMALLEST, LARGEST))
    name, dtype = rng.choice(list(OPS)), rng.choice(list(DTYPES))
    axis = int(rng.random() < 0.75) if OPS[name].has_axis else 0
    if (name, dtype) == ("cast", "f16"):  # to f16, which leaves nothing to do
        return drawn_cell(rng)
    return Cell(shape, dtype, name, axis, rng.random() < 0.5)


def size_of(cell: Cell) -> str:
    size = prod(cell.shape)
    return "under 64K" if size < 2**16 else "to 1M" if size < 2**20 else "to 16M"


def print_groups(ratios: dict[Cell, float], key: Callable[[Cell], str]) -> None:
    groups: dict[str, list[float]] = {}
    for cell, ratio in ratios.items():
        groups.setdefault(key(cell), []).append(ratio)
    print(", ".join(f"{k} {geometric_mean(v):.2f}" for k, v in groups.items()) + "\n")


def time_grid(folder: Path, selection: Selection) -> None:
    """Cells drawn from the seed, of those that have each chosen word in their name."""
    rng = random.Random(selection.seed)
    drawn = (drawn_cell(rng) for _ in range(10**6))
    cells = (
        c for c in drawn if all(f" {word} " in f" {c} " for word in selection.words)
    )
    times = {
        cell: time_cell(folder, cell) for cell in islice(cells, selection.sample or 400)
    }
    ratios = {cell: peer / ours for cell, (ours, peer) in times.items()}
    lines = [
        f"{c}\t{t[0]:.4g}\t{t[1]:.4g}\t{ratios[c]:.2f}\n" for c, t in times.items()
    ]
    (BUILD / "grid.tsv").write_text("".join(lines))

    slow = sum(ratio < 0.8 for ratio in ratios.values())
    print(f"\nKernels: {geometric_mean(ratios.values()):.2f}x the faster peer", end="")
    print(
        f" over {len(ratios)} cells of seed {selection.seed}, of which {slow} are under 0.8x\n"
    )
    print_groups(ratios, lambda cell: cell.op)
    print_groups(ratios, lambda cell: cell.dtype)
    print_groups(ratios, size_of)
    print_groups(ratios, lambda cell: "with backward" if cell.backward else "forward")
    print_head("The worst cells", "cell", "ours", "peer", "ratio")
    for cell in sorted(ratios, key=ratios.__getitem__)[:12]:
        print_row(cell, *times[cell], ratios[cell])


def time_products(folder: Path, seed: int) -> None:
    print_head("Products", "cell", "ours", "PyTorch", "ratio")
    rng = random.Random(seed)
    side = rng.randint(500, 1500)
    shapes: dict[str, Shape] = {"attention": (1, 8, rng.randint(300, 800), 64)}
    for name, dtype, backward in product(PRODUCTS, ("f32", "f64"), (False, True)):
        cell = Cell(shapes.get(name, (side, side)), dtype, name, 0, backward)
        ours, peer = time_cell(folder, cell)
        print_row(cell, ours, peer, peer / ours)


def time_limits(folder: Path, seed: int) -> None:
    print_head("Against a plain copy", "cell", "ours", "peer", "copy")
    for shape in (
        drawn_shape(random.Random(seed), size, 256, 8192) for size in (2**20, 2**24)
    ):
        x = torch.randn(shape)
        copy = median_ms(partial(torch.empty_like(x).copy_, x))
        for name in ("softmax", "layer_norm", "rms_norm", "gelu"):
            cell = Cell(shape, "f32", name, 1, False)
            print_row(cell, *time_cell(folder, cell), copy)
