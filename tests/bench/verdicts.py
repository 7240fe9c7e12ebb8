"""Checks that PyTorch's own outputs get the verdicts that they should."""

from itertools import product
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from common import DTYPES, report, write_safetensors
from inspections import FUNCTIONS, Function
from peers import Tensors

SHAPES = [(3, 200), (2, 4099), (1, 128256), (64, 50257)]
OPS: dict[str, Function] = FUNCTIONS | {"silu": F.silu, "sum": lambda x: x.sum(-1)}


def generated(folder: Path, source: str, dtype: str) -> torch.Tensor:
    report("show", source, "--dtype", dtype, "--out", str(folder))
    return torch.from_numpy(np.load(folder / "x.npy")).to(DTYPES[dtype])


def expect(wanted: str, path: Path, op: str, inputs: Tensors, y: torch.Tensor) -> None:
    write_safetensors(path, inputs | {"y": y})
    sources = [f"{name}={path}:{name}" for name in inputs]
    answer = report("check", op, "--got", f"y={path}:y", "--in", *sources)
    assert answer["verdict"] == wanted, f"{op} {y.dtype}: {answer['explanation']}"


def check_verdicts(folder: Path, fixture: Path | None) -> None:
    """The smaller outputs can be kept as a fixture for the tests."""
    kept = {}
    path = folder / "case"
    for dtype, (rows, width) in product(("f32", "f16", "bf16"), SHAPES):
        x = generated(folder, f"normal({rows},{width},seed=1,scale=3)", dtype)
        b = generated(folder, f"normal({width},4,seed=2)", dtype)
        cases = {op: ({"x": x}, function(x)) for op, function in OPS.items()}
        cases["matmul"] = ({"a": x, "b": b}, x @ b)
        if dtype != "f32":
            del cases["gelu"]  # whether its tail shows depends on the input
        for op, (inputs, y) in cases.items():
            expect("imprecise" if op == "gelu" else "rounding", path, op, inputs, y)
            expect("wrong", path, op, inputs, torch.zeros_like(y))
            if dtype == "f32":
                spoilt = y.flatten().clone()
                spoilt[spoilt.abs().argmax()] *= 1.001
                expect("wrong", path, op, inputs, spoilt)
            long_softmax = (op, dtype, rows) == ("softmax", "bf16", 1)
            if (y.numel() <= 600 and rows < 64) or long_softmax:
                kept[f"{op} {dtype} {rows}x{width}"] = y
    print("\nPyTorch's outputs get the verdicts that they should")
    if fixture:
        write_safetensors(fixture, kept)
