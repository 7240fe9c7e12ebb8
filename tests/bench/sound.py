"""The sound kernels. Each gives its outputs, or nothing where it lacks the op."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import libraries
import numpy as np
import torch
from arithmetic import Edit, Run, Style
from attention import attention, flash_attention, online_softmax
from formulas import FORMULAS, Formula
from layers import LAYERS
from peers import Tensors
from problems import REDUCTIONS, Problem

WHOLE = FORMULAS | LAYERS | {"attention": attention}
TILED: dict[str, Formula] = {
    "softmax": online_softmax,
    "masked_softmax": online_softmax,
    "attention": flash_attention,
}
LOOPS = {
    "f32 loops": Style(),
    "loops with shortcuts": Style(shortcuts=True),
    "online tiles": Style(shortcuts=True, tiled=True),
}


def compute(style: Style, p: Problem, edits: dict[str, Edit] | None = None) -> Tensors:
    """The outputs before they are stored; nothing if the style lacks the op."""
    if not (formula := (TILED if style.tiled else WHOLE).get(p.op)):
        return {}
    run = Run(p, style, edits or {})
    inputs = {name: run.step(name, run.input(name)) for name in p.inputs}
    results = formula(run, **inputs)
    with np.errstate(all="ignore"):
        y = next(results)
        outputs = {"y": run.step("y", y.squeeze(p.axis) if p.op in REDUCTIONS else y)}
        outputs |= run.statistics
        for name, terms in zip(p.differentiated, results):
            outputs[f"d{name}"] = run.step("gradient", run.gradient_of(name, terms))
    return {name: torch.tensor(values.copy()) for name, values in outputs.items()}


def numpy_in_f16(p: Problem) -> Tensors:
    """Forward only, as NumPy is used. Scores or running totals in f16 are not sound."""
    if p.dtype != "f16" or p.op in ("attention", "cumsum"):
        return {}
    return compute(Style(torch.float16, sequential=False), replace(p, dy=None))


def prescaled_tiles(p: Problem) -> Tensors:
    style = Style(shortcuts=True, tiled=True, prescales=True)
    return compute(style, p) if p.op == "attention" and p.dtype != "f32" else {}


KERNELS: dict[str, Callable[[Problem], Tensors]] = {
    "PyTorch": libraries.pytorch,
    "PyTorch on CUDA": libraries.pytorch_on_cuda,
    "ONNX Runtime": libraries.onnx_runtime,
    "NumPy": partial(compute, Style(sequential=False)),
    "NumPy in f16": numpy_in_f16,
    "prescaled tiles": prescaled_tiles,
    **{name: partial(compute, style) for name, style in LOOPS.items()},
}
