"""Holds the models of libraries to the libraries: refusals, NaN, infinities and zeros."""

import json
import subprocess
import sys
from collections.abc import Callable
from itertools import product
from math import inf, nan
from pathlib import Path

import libraries
import numpy as np
import scipy.special
import torch
import torch.nn.functional as F
from common import CLI, DTYPES, print_head, print_row
from peers import Tensors
from problems import Problem
from torch import Tensor

STORAGE = DTYPES | {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
MASK = [True, True, False]
# No entry is the mean of the three, or a gradient would be 0 by its last bits alone.
DY = [0.25, -1.0, 2.5]

FORWARDS: dict[str, Callable[[Tensor], Tensor]] = {
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "masked_softmax": lambda x: masked(x).softmax(-1),
    "masked_log_softmax": lambda x: masked(x).log_softmax(-1),
    "silu": F.silu,
    "gelu": F.gelu,
    "softplus": F.softplus,
    "cross_entropy": lambda x: F.cross_entropy(
        x, arguments_of("cross_entropy", x)["labels"], reduction="none"
    ),
    "attention": lambda x: attention(**arguments_of("attention", x)),
}
ONE_A_ROW = ("cross_entropy", "attention")


def arguments_of(op: str, x: Tensor) -> Tensors:
    """The op's inputs. Each row of x is the keys of one query, and so its scores."""
    mask = torch.tensor(MASK[: x.shape[-1]])
    if op == "attention":
        k = x[:, None, :, None]
        v = (
            torch.tensor(DY[: x.shape[-1]])
            .to(x.dtype)[:, None]
            .expand(k.shape)
            .contiguous()
        )
        return {
            "q": torch.ones(len(x), 1, 1, 1).to(x.dtype),
            "k": k,
            "v": v,
            "mask": mask[None],
        }
    if op == "cross_entropy":
        return {"x": x, "labels": torch.zeros(len(x), dtype=torch.long)}
    return {"x": x, "mask": mask} if op.startswith("masked") else {"x": x}


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, mask).flatten()


def masked(x: Tensor) -> Tensor:
    return x.masked_fill(~torch.tensor(MASK[: x.shape[-1]]), -inf)


def pytorch(op: str, x: Tensor, dy: Tensor | None) -> Tensors:
    y = FORWARDS[op](x.requires_grad_(dy is not None))
    if dy is None:
        return {"y": y}
    return {"y": y.detach(), "dx": torch.autograd.grad(y, x, dy)[0]}


def scipy_special(op: str, x: Tensor, _: Tensor | None) -> Tensors:
    with np.errstate(all="ignore"):
        return {"y": torch.from_numpy(getattr(scipy.special, op)(x.numpy(), -1))}


def onnx_runtime(op: str, x: Tensor, _: Tensor | None) -> Tensors:
    dtype = next(name for name, dtype in STORAGE.items() if dtype == x.dtype)
    parameters = {"eps": 1e-5} if op == "layer_norm" else {}
    problem = Problem(op, dtype, "edges", {"x": x}, parameters)
    return libraries.onnx_runtime(problem)


Library = Callable[[str, Tensor, Tensor | None], Tensors]
MODELS: list[tuple[str, Library, list[str]]] = [
    ("pytorch", pytorch, list(FORWARDS)),
    ("scipy", scipy_special, ["softmax", "log_softmax"]),
    ("onnxruntime", onnx_runtime, ["softmax", "layer_norm"]),
]


def inputs_in(dtype: torch.dtype) -> list[Tensor]:
    huge = torch.finfo(dtype).max
    rows = [
        [1, 2, 4],
        [3, 3, 3],
        [-inf, -inf, -inf],
        [-inf, 1, 2],
        [inf, 1, 2],
        [1, nan, 2],
        [huge, huge / 4, -huge],
        [0, -12, -30],
        [0, -1000, 400],
    ]
    lone = [[[value]] for value in (inf, -inf, huge, 5)]
    return [torch.tensor(x, dtype=torch.float64).to(dtype) for x in (rows, *lone)]


def outcomes(outputs: Tensors) -> dict[str, list[str]]:
    """What a model promises of each element."""

    def kind(value: float) -> str:
        return "finite" if 0 < abs(value) < inf else str(value + 0.0)

    return {
        n: list(map(kind, t.double().flatten().tolist())) for n, t in outputs.items()
    }


def literal(tensor: Tensor) -> str:
    return json.dumps(tensor.double().tolist())


def modelled(arguments: list[str], names: list[str], folder: Path) -> Tensors:
    """Nothing where the model refuses."""
    command = [CLI, "run", *arguments, "--out", str(folder)]
    done = subprocess.run(command, check=False, capture_output=True)
    if done.returncode == 2:
        return {}
    files = {"y": "y.npy", "dx": "dk.npy" if arguments[0] == "attention" else "dx.npy"}
    return {name: torch.from_numpy(np.load(folder / files[name])) for name in names}


def disagreements(recipe: str, library: Library, op: str, folder: Path) -> list[str]:
    """One entry a case, empty where the two agree."""
    findings = []
    for (name, dtype), backward in product(STORAGE.items(), (False, True)):
        for x in inputs_in(dtype):
            dy = torch.tensor(DY[: x.shape[-1]]).expand(x.shape).to(dtype)
            dy = dy[:, 0] if op in ONE_A_ROW else dy
            inputs = arguments_of(op, x)
            if backward:
                inputs["dy"] = dy.reshape(-1, 1, 1, 1) if op == "attention" else dy
            arguments = [op, "--recipe", recipe, "--dtype", name, "--in"]
            arguments += [f"{n}={literal(t)}" for n, t in inputs.items()]
            names = ["y", "dx"] if backward else ["y"]
            try:
                real = library(op, x, dy if backward else None)
            except (NotImplementedError, TypeError):
                real = {}
            theirs = outcomes(real if list(real) == names else {})
            ours = outcomes(modelled(arguments, names, folder))
            findings.append(difference(ours, theirs, x, f"{recipe} {op} in {name}"))
    return findings


def difference(
    ours: dict[str, list[str]], theirs: dict[str, list[str]], x: Tensor, title: str
) -> str:
    if not ours or not theirs:
        refuser = "library" if ours else "model"
        return "" if ours == theirs else f"{title}: only the {refuser} refuses"
    rows = x.double().tolist()
    found = [
        f"{name}[{at % width}] of {rows[at // width]} is {a}, not {b}"
        for name in ours
        for width in [len(ours[name]) // len(rows)]
        for at, (a, b) in enumerate(zip(ours[name], theirs[name], strict=True))
        if a != b
    ]
    return f"{title}: {'; '.join(found)}" if found else ""


def check_models(folder: Path) -> None:
    print_head("Models beside their libraries", "model", "op", "cases", "agree")
    failures: list[str] = []
    for recipe, library, ops in MODELS:
        for op in ops:
            findings = disagreements(recipe, library, op, folder)
            print_row(recipe, op, len(findings), findings.count(""))
            failures += filter(None, findings)
    for failure in failures:
        print(f"- {failure}")
    if failures:
        sys.exit(1)
