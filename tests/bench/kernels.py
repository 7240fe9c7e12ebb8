"""Times the grid of ops, dtypes, shapes and axes beside the faster peer."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import torch
from common import (
    BUILD,
    DTYPES,
    median_ms,
    print_head,
    print_row,
    shape_text,
    timer,
    write_safetensors,
)
from peers import OPS, PRODUCTS, Tensors, onnx_ms, torch_ms

Shape = tuple[int, ...]
SHAPES: list[Shape] = [
    (64, 256),
    (1024, 1024),
    (4096, 4096),
    (262144, 16),
    (32, 131072),
    (1237, 3001),
    (61, 250, 67),
]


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


@cache
def stock(folder: Path, shape: Shape, dtype: str) -> Tensors:
    """Every tensor that the cells of one shape and dtype need, also as a file."""
    stock.cache_clear()
    torch.manual_seed(0)
    tensors = {name: torch.randn(shape) for name in ("x", "b", "dy")}
    tensors["positive"] = 0.01 + 0.99 * torch.rand(shape)
    for axis in range(len(shape)):
        tensors[f"dy{axis}"] = tensors["dy"].select(axis, 0).contiguous()
    tensors = {name: tensor.to(DTYPES[dtype]) for name, tensor in tensors.items()}
    tensors["mask"] = torch.rand(shape) < 0.75
    tensors["indices"] = torch.randint(min(shape), shape)
    write_safetensors(folder / "stock", tensors)
    return tensors


def time_cell(folder: Path, cell: Cell) -> tuple[float, float]:
    op = (OPS | PRODUCTS)[cell.op]
    aliases = {"a": "x", "c": "dy", "q": "x", "k": "b", "v": "dy", "labels": "positive"}
    names = {name: aliases.get(name, name) for name in op.inputs}
    if cell.op == "log":
        names["x"] = "positive"
    if cell.backward:
        reductions = ("logsumexp", "cross_entropy", "sum", "mean", "max", "variance")
        names["dy"] = f"dy{cell.axis}" if cell.op in reductions else "dy"
    kept = stock(folder, cell.shape, cell.dtype)
    tensors = {name: kept[key] for name, key in names.items()}
    sources = [f"{name}={folder}/stock:{key}" for name, key in names.items()]
    arguments = ["run", cell.op, "--axis", str(cell.axis), "--in", *sources]
    peer = min(torch_ms(op, tensors, cell.axis), onnx_ms(op, tensors, cell.axis) or 1e9)
    return float(timer("kernel_timer", *arguments)), peer


def grid() -> list[Cell]:
    return [
        Cell(shape, dtype, name, axis, backward)
        for shape, dtype, (name, op) in product(SHAPES, DTYPES, OPS.items())
        for axis in (range(len(shape)) if op.has_axis else [0])
        for backward in (False, True)
        if (name, dtype) != ("cast", "f16")  # to f16, which leaves nothing to do
    ]


def print_groups(ratios: dict[Cell, float], key: Callable[[Cell], str]) -> None:
    groups: dict[str, list[float]] = {}
    for cell, ratio in ratios.items():
        groups.setdefault(key(cell), []).append(ratio)
    print(", ".join(f"{k} {geometric_mean(v):.2f}" for k, v in groups.items()) + "\n")


def time_grid(folder: Path, count: int = 0, words: tuple[str, ...] = ()) -> None:
    """All cells with each of `words` in their name, or a seeded sample of them."""
    cells = [c for c in grid() if all(f" {word} " in f" {c} " for word in words)]
    chosen = set(random.Random(0).sample(cells, min(count or len(cells), len(cells))))
    times = {cell: time_cell(folder, cell) for cell in cells if cell in chosen}
    ratios = {cell: peer / ours for cell, (ours, peer) in times.items()}
    lines = [
        f"{c}\t{t[0]:.4g}\t{t[1]:.4g}\t{ratios[c]:.2f}\n" for c, t in times.items()
    ]
    (BUILD / "grid.tsv").write_text("".join(lines))

    slow = sum(ratio < 0.8 for ratio in ratios.values())
    print(f"\nKernels: {geometric_mean(ratios.values()):.2f}x the faster peer", end="")
    print(f" over {len(ratios)} cells, of which {slow} are under 0.8x\n")
    print_groups(ratios, lambda cell: cell.op)
    print_groups(ratios, lambda cell: cell.dtype)
    print_groups(ratios, lambda cell: shape_text(cell.shape))
    print_groups(ratios, lambda cell: "with backward" if cell.backward else "forward")
    print_head("The worst cells", "cell", "ours", "peer", "ratio")
    for cell in sorted(ratios, key=ratios.__getitem__)[:12]:
        print_row(cell, *times[cell], ratios[cell])


def time_products(folder: Path) -> None:
    print_head("Products", "cell", "ours", "PyTorch", "ratio")
    shapes: dict[str, Shape] = {"attention": (1, 8, 512, 64)}
    for name, dtype, backward in product(PRODUCTS, ("f32", "f64"), (False, True)):
        cell = Cell(shapes.get(name, (1024, 1024)), dtype, name, 0, backward)
        ours, peer = time_cell(folder, cell)
        print_row(cell, ours, peer, peer / ours)


def time_limits(folder: Path) -> None:
    print_head("Against a plain copy", "cell", "ours", "peer", "copy")
    for shape in SHAPES[1:3]:
        x = stock(folder, shape, "f32")["x"]
        copy = median_ms(partial(torch.empty_like(x).copy_, x))
        for name in ("softmax", "layer_norm", "gelu"):
            cell = Cell(shape, "f32", name, 1, False)
            print_row(cell, *time_cell(folder, cell), copy)
