"""Where a kernel of the sound corpus is in fact unsound, so that a judge may refuse it.

Each condition is computed from the problem alone, never from a verdict.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from problems import EXPONENTIAL, NORMS, Problem

F16_LARGEST = torch.finfo(torch.float16).max


@dataclass(frozen=True)
class Weakness:
    kernel: str
    ops: tuple[str, ...]
    applies: Callable[[Problem], bool]
    reason: str
    spares: tuple[str, ...] = ()  # the outputs that are sound all the same


def mean_dwarfs_deviation(p: Problem) -> bool:
    variance, mean = torch.var_mean(p.inputs["x"].double(), p.axis, correction=0)
    return bool((mean**2 > 2 * (variance + p.parameters["eps"])).any())


def sum_of_exp_overflows(p: Problem) -> bool:
    x = p.inputs["x"].double()
    sums = (x - x.amax(p.axis, keepdim=True)).exp().sum(p.axis)
    return p.dtype == "f16" and bool(sums.max() > F16_LARGEST)


def square_overflows(p: Problem) -> bool:
    x = p.inputs["x"].double()
    centred = x if p.op == "rms_norm" else x - x.mean(p.axis, keepdim=True)
    return bool(centred.square().max() > F16_LARGEST)


WEAKNESSES = [
    Weakness(
        "ONNX Runtime",
        ("layer_norm",),
        mean_dwarfs_deviation,
        "E[x^2] - E[x]^2 cancels when E[x]^2 is over twice the variance",
    ),
    Weakness(
        "ONNX Runtime",
        ("attention",),
        lambda p: p.dtype == "f16",
        "the accumulator is f16: the even mixture of 8,192 ones is 0.75",
    ),
    Weakness(
        "PyTorch",
        ("layer_norm",),
        lambda p: p.dtype != "f32" and "weight" in p.differentiated,
        "dweight and dbias are summed in the dtype: 4,096 ones add up to 256 in bf16",
        spares=("y", "dx"),
    ),
    Weakness(
        "PyTorch",
        ("log_softmax", "masked_log_softmax", "logsumexp", "cross_entropy"),
        sum_of_exp_overflows,
        "the sum of exponentials overflows f16",
    ),
    Weakness(
        "NumPy in f16",
        EXPONENTIAL,
        sum_of_exp_overflows,
        "the sum of exponentials overflows f16",
    ),
    Weakness(
        "NumPy in f16",
        (*NORMS, "variance"),
        square_overflows,
        "a square overflows f16",
    ),
    Weakness(
        "NumPy in f16",
        (*EXPONENTIAL, "sum", "l2_normalize"),
        lambda p: p.axis != -1,
        "off the last axis the accumulator is f16: 4,096 ones add up to 2,048",
    ),
]


def weakness_of(kernel: str, p: Problem) -> Weakness | None:
    candidates = (w for w in WEAKNESSES if w.kernel == kernel and p.op in w.ops)
    return next((w for w in candidates if w.applies(p)), None)
