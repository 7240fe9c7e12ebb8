"""Bugs to plant in the loop kernels. Each alters some of the steps that `Run` names."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from arithmetic import Array, Edit, Run, sequential_sum, through
from formulas import erf_gate, logistic_gate, tanh_gate
from problems import (
    CHANNEL_NORMS,
    CONVOLUTIONS,
    EXPONENTIAL,
    GATED,
    GLUS,
    NORMS,
    OPS,
    SOFTMAXES,
    STORAGE,
    USUAL_SPREADS,
)


@dataclass(frozen=True)
class Bug:
    ops: tuple[str, ...]
    edits: dict[str, Edit]
    spreads: tuple[str, ...] = USUAL_SPREADS
    dtypes: tuple[str, ...] = STORAGE


def becomes(value: object) -> Edit:
    return lambda *_: value


def times(factor: float) -> Edit:
    return lambda values, _: values * factor


def scaled_at(columns: slice, factor: float) -> Edit:
    def edit(values: Array, _: Run) -> Array:
        factors = np.ones(values.shape[-1], values.dtype)
        factors[columns] = factor
        return values * factors

    return edit


def without_tail(values: Array, run: Run) -> Array:
    length = values.shape[-1]
    block = 32 if length > 32 else 4
    return np.asarray(scaled_at(slice(length // block * block, None), 0)(values, run))


def accumulator(dtype: Any) -> Edit:
    """On long sums only: on short ones it is no worse than a few more roundings."""

    def edit(total: Array, run: Run) -> Array:
        terms = run.steps["terms"]
        return sequential_sum(terms, dtype) if terms.shape[-1] >= 256 else total

    return edit


def length(run: Run) -> int:
    return int(run.steps["terms"].shape[-1])


def with_padding(total: Array, run: Run) -> Array:
    return np.asarray(total + -length(run) % 32 * np.exp(-run.steps["peak"]))


def with_stale_output(values: Array, _: Run) -> Array:
    return values + np.roll(values, 1)


def with_repeated_row(values: Array, _: Run) -> Array:
    rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1).copy()
    rows[-1] = rows[len(rows) - 2]
    return rows.reshape(values.shape)


def smoothed(targets: Array, run: Run) -> Array:
    return np.asarray(0.99 * targets + 0.01 / targets.shape[run.axis])


def eps_after_root(_: Array, run: Run) -> Array:
    return np.asarray(np.sqrt(run.steps["variance"]) + run.steps["eps"])


def first_input(edit: Edit) -> dict[str, Edit]:
    return dict.fromkeys(("x", "a", "k"), edit)


ATTENTION = ("attention",)
MASKED = ("masked_softmax", "masked_log_softmax", "attention")
LOSSES = ("cross_entropy", "binary_cross_entropy")
ONLINE = ("softmax", "masked_softmax", "attention")

MASKS = ("mask", "pairs")  # the steps that hold one

ALL_NORMS = (*NORMS, *CHANNEL_NORMS)
MOMENTS = (*ALL_NORMS, "variance")
SUMMING = (
    *EXPONENTIAL,
    *MOMENTS,
    "sum",
    "mean",
    "matmul",
    "matmul_sum",
    "attention",
    "l2_normalize",
    *CONVOLUTIONS,
)
WITH_SMALL = (*USUAL_SPREADS, "small")

SUM_BUGS = {
    "dropped tail": Bug(SUMMING, {"terms": without_tail}),
    "last term dropped": Bug(SUMMING, {"terms": scaled_at(slice(-1, None), 0)}),
    "first term counted twice": Bug(SUMMING, {"terms": scaled_at(slice(1), 2)}),
    "a lane left out of sums": Bug(
        SUMMING, {"terms": scaled_at(slice(31, None, 32), 0)}
    ),
    "f16 accumulator": Bug(SUMMING, {"total": accumulator(np.float16)}),
    "bf16 accumulator": Bug(SUMMING, {"total": accumulator(ml_dtypes.bfloat16)}),
    "zero padding in the exponentials": Bug(EXPONENTIAL, {"normaliser": with_padding}),
    "padding in the count": Bug(
        (*MOMENTS, "mean"), {"count": lambda n, _: n + -n % 32}
    ),
    "wrong axis": Bug(
        SOFTMAXES + NORMS, {"axis": lambda axis, _: -2 if axis < 0 else -1}
    ),
}
SOFTMAX_BUGS = {
    "mask inverted": Bug(MASKED, dict.fromkeys(MASKS, lambda mask, _: ~mask)),
    "mask off by one": Bug(
        MASKED, dict.fromkeys(MASKS, lambda mask, _: mask | np.roll(mask, 1, -1))
    ),
    "masked entries set to 0": Bug(MASKED, {"fill": becomes(0)}),
    "masked dy counted": Bug(("masked_log_softmax",), {"mask of dy": becomes(1)}),
    "maximum starts at 0": Bug(
        (*EXPONENTIAL, "max"),
        {"peak": lambda peak, _: peak.clip(0)},
        ("very negative",),
    ),
    "online sum not rescaled": Bug(ONLINE, {"rescale of the sum": becomes(1)}),
    "online output not rescaled": Bug(ATTENTION, {"rescale of the output": becomes(1)}),
    "log2(e) taken as 1.44": Bug(
        EXPONENTIAL + ATTENTION, {"exp": becomes(lambda x: np.exp2(1.44 * x))}
    ),
    "0.001 added to the normaliser": Bug(
        EXPONENTIAL, {"normaliser": lambda total, _: total + 1e-3}
    ),
    "scale 1/d": Bug(ATTENTION, {"scale": lambda scale, _: scale**2}),
    "scale 2% high": Bug(("attention", "affine"), {"scale": times(1.02)}),
    "scale missing from dk": Bug(ATTENTION, {"scale in dk": becomes(1)}),
    "lse saved in base 2": Bug(ATTENTION, {"lse": times(1.442695)}),
    "labels off by one": Bug(
        ("cross_entropy",), {"targets": lambda t, run: np.roll(t, 1, run.axis)}
    ),
    "labels smoothed": Bug(("cross_entropy",), {"targets": smoothed}),
}
NORM_BUGS = {
    "eps a tenth": Bug(ALL_NORMS, {"eps": times(0.1)}, WITH_SMALL),
    "eps 0.001": Bug(ALL_NORMS, {"eps": becomes(1e-3)}, WITH_SMALL),
    "eps after the root": Bug(ALL_NORMS, {"root": eps_after_root}, WITH_SMALL),
    "n - 1": Bug(
        MOMENTS, {"variance": lambda v, run: v * length(run) / (length(run) - 1)}
    ),
    "mean not subtracted": Bug(
        ("layer_norm", "variance", *CHANNEL_NORMS), {"centre": becomes(0)}
    ),
    "RMS norm centres": Bug(("rms_norm",), {"centres": becomes(True)}),
    "weight applied twice": Bug(
        ALL_NORMS, {"weight": lambda weight, _: weight * weight}
    ),
    "bias before the weight": Bug(
        ALL_NORMS, {"bias": lambda bias, run: bias * run.steps["weight"]}
    ),
    "weight missing from dx": Bug(ALL_NORMS, {"weight in dx": becomes(1)}),
    "mean missing from dx": Bug(
        ("layer_norm", *CHANNEL_NORMS), {"mean in dx": becomes(0)}
    ),
    "dweight from the raw input": Bug(
        ALL_NORMS, {"unit in dweight": lambda _, run: run.steps["x"]}
    ),
}
OTHER_OPS_BUGS = {
    "tanh GELU for erf GELU": Bug(("gelu", "geglu"), {"gate": becomes(tanh_gate)}),
    "erf GELU for tanh GELU": Bug(("gelu_tanh",), {"gate": becomes(erf_gate)}),
    "sigmoid GELU": Bug(
        ("gelu", "gelu_tanh"), {"gate": becomes(partial(logistic_gate, gain=1.702))}
    ),
    "GELU's cubic mistyped": Bug(
        ("gelu_tanh",), {"gate": becomes(partial(tanh_gate, cubic=0.047415))}
    ),
    "input clamped to 5": Bug(
        ("sigmoid", "softplus", "exp", *GATED), {"x": lambda x, _: x.clip(-5, 5)}
    ),
    "leaky ReLU": Bug(
        ("relu",), {"y": lambda y, run: y + run.steps["x"].clip(None, 0) / 100}
    ),
    "alpha applied to c too": Bug(
        ("matmul_sum",), {"beta": lambda beta, run: beta * run.steps["alpha"]}
    ),
    "each tie gets the whole gradient": Bug(
        ("max",), {"ties": becomes(1)}, (*USUAL_SPREADS, "constant")
    ),
    "repeated indices overwrite": Bug(
        ("take_along_axis", *CONVOLUTIONS), {"scatter": becomes(np.ndarray.__setitem__)}
    ),
    "negative indices clamped": Bug(
        ("take_along_axis",), {"indices": lambda indices, _: indices.clip(0)}
    ),
    "broadcast gradient averaged": Bug(
        ("add", "sub", "mul", "div", *NORMS),
        {"shared gradient": lambda total, run: total / length(run)},
    ),
    "a term missing from the gradient": Bug(
        (*SOFTMAXES, *ALL_NORMS, *GATED, *GLUS, *LOSSES, "attention", "l2_normalize"),
        {"correction": becomes(0)},
    ),
}
LAYER_BUGS = {
    "heads grouped by remainder": Bug(
        ATTENTION,
        {"shared heads": lambda heads, _: np.arange(len(heads)) % (heads[-1] + 1)},
    ),
    "softcap ignored": Bug(ATTENTION, {"softcap": becomes(0)}),
    "ignored label taken for class 0": Bug(
        ("cross_entropy",), {"classes": lambda classes, _: classes.clip(0)}
    ),
    "positions off by one": Bug(("rope",), {"at": lambda at, _: at + 1}),
    "the other layout": Bug(
        ("rope",), {"layout": lambda own, _: "interleaved" if own == "half" else "half"}
    ),
    "angles in bf16": Bug(
        ("rope",), {"angle": lambda angle, _: through(torch.bfloat16, angle)}
    ),
    "dx turned forwards": Bug(("rope",), {"sine in dx": times(-1)}),
    "exclusive totals": Bug(
        ("cumsum",), {"totals": lambda totals, run: totals - run.steps["terms"]}
    ),
    "running totals in bf16": Bug(
        ("cumsum",),
        {
            "totals": lambda totals, run: (
                np.add.accumulate(
                    run.steps["terms"].astype(ml_dtypes.bfloat16), -1
                ).astype(totals.dtype)
                if length(run) >= 256
                else totals
            )
        },
    ),
    "padded with the edge": Bug(
        CONVOLUTIONS, {"pad": becomes(partial(np.pad, mode="edge"))}
    ),
    "filter flipped": Bug(
        CONVOLUTIONS, {"weight": lambda weight, _: weight[..., ::-1]}
    ),
}
ANY_OP_BUGS = {
    "strides ignored": Bug(OPS, first_input(lambda x, _: x.mT.reshape(x.shape))),
    "input passed through bf16": Bug(
        OPS, first_input(lambda x, _: through(torch.bfloat16, x)), dtypes=("f32", "f16")
    ),
    **{
        f"{step} {name}": Bug(OPS, {step: edit})
        for step in ("y", "gradient")
        for name, edit in {
            "all zeros": times(0),
            "1% high": times(1.01),
            "0.1% high": times(1.001),
            "added to a stale one": with_stale_output,
            "with a row repeated": with_repeated_row,
            "with a lane 5% low": scaled_at(slice(3, None, 16), 0.95),
            "with its tail unwritten": without_tail,
        }.items()
    },
}
BUGS = SUM_BUGS | SOFTMAX_BUGS | NORM_BUGS | OTHER_OPS_BUGS | LAYER_BUGS | ANY_OP_BUGS
