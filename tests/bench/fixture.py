"""Writes PyTorch's outputs to files, for the C++ tests to judge and to agree with."""

import json
from ast import literal_eval
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from common import DTYPES, report, write_safetensors
from inspections import FUNCTIONS, Function
from layers import LAYERS
from libraries import true_values
from number_formats import write_format_fixture
from peers import Tensors
from problems import Problem

LISTED = (*LAYERS, "attention", "cross_entropy")
SHAPES = [(3, 200), (2, 4099), (1, 128256)]
OPS: dict[str, Function] = FUNCTIONS | {"silu": F.silu, "sum": lambda x: x.sum(-1)}


def generated(folder: Path, source: str, dtype: str) -> torch.Tensor:
    report("show", source, "--dtype", dtype, "--out", str(folder))
    return torch.from_numpy(np.load(folder / "x.npy")).to(DTYPES[dtype])


def write_kernel_outputs(folder: Path, fixture: Path) -> None:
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


def tensor_of(folder: Path, name: str, source: str, rank: int) -> torch.Tensor:
    tensor = generated(folder, source, "f64")
    is_whole = name in ("indices", "positions") or (
        name == "labels" and tensor.dim() < rank
    )
    return tensor.bool() if name == "mask" else tensor.long() if is_whole else tensor


def in_f64(folder: Path, p: Problem) -> Tensors:
    """With the dy that the tests use."""
    shape = true_values(p)["y"].shape
    dy = generated(folder, f"normal({shape.numel()},seed=9)", "f64").reshape(shape)
    return true_values(replace(p, dy=dy))


def write_listed_cases(folder: Path, cases: Path, fixture: Path) -> None:
    kept: Tensors = {}
    for number, case in enumerate(json.loads(cases.read_text())):
        given = case.get("set", {})
        parameters = {
            n: t if t[0].isalpha() else literal_eval(t) for n, t in given.items()
        }
        inputs: Tensors = {}
        for name, source in case["in"].items():
            inputs[name] = tensor_of(
                folder, name, source, inputs.get("x", torch.empty(())).dim()
            )
        for op in set(case["ops"]) & set(LISTED):
            axis = literal_eval(case.get("axis", "-1"))
            outputs = in_f64(
                folder, Problem(op, "f64", "listed", inputs, parameters, axis)
            )
            kept |= {
                f"{number} {op} {name}": t.contiguous() for name, t in outputs.items()
            }
    write_safetensors(fixture, dict(sorted(kept.items())))


def write_fixtures(folder: Path, data: Path) -> None:
    write_kernel_outputs(folder, data / "pytorch_outputs.safetensors")
    write_listed_cases(folder, data / "op_cases.json", data / "pytorch_f64.safetensors")
    write_format_fixture(data / "ml_dtypes.npz")
