"""Writes some of PyTorch's outputs to a file, for the C++ tests to judge."""

from itertools import product
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from common import DTYPES, report, write_safetensors
from inspections import FUNCTIONS, Function

SHAPES = [(3, 200), (2, 4099), (1, 128256)]
OPS: dict[str, Function] = FUNCTIONS | {"silu": F.silu, "sum": lambda x: x.sum(-1)}


def generated(folder: Path, source: str, dtype: str) -> torch.Tensor:
    report("show", source, "--dtype", dtype, "--out", str(folder))
    return torch.from_numpy(np.load(folder / "x.npy")).to(DTYPES[dtype])


def write_fixture(folder: Path, fixture: Path) -> None:
    """The inputs come from our generators, so the tests can make them again."""
    kept = {}
    for dtype, (rows, width) in product(("f32", "f16", "bf16"), SHAPES):
        x = generated(folder, f"normal({rows},{width},seed=1,scale=3)", dtype)
        b = generated(folder, f"normal({width},4,seed=2)", dtype)
        outputs = {op: function(x) for op, function in OPS.items()} | {"matmul": x @ b}
        if dtype != "f32":
            del outputs["gelu"]  # whether its tail shows depends on the input
        for op, y in outputs.items():
            if y.numel() <= 600 or (op, dtype, rows) == ("softmax", "bf16", 1):
                kept[f"{op} {dtype} {rows}x{width}"] = y
    write_safetensors(fixture, kept)
