"""The layers of models, as formulas in the manner of formulas.py."""

import numpy as np
from arithmetic import Array, Run
from formulas import Formula, Outputs, erf_gate, logistic, logistic_gate
from numpy.lib.stride_tricks import sliding_window_view
from problems import CHANNEL_NORMS, CONVOLUTIONS, GLUS


def glu(run: Run, a: Array, b: Array) -> Outputs:
    gate, slope = run.step(
        "gate", logistic_gate if run.problem.op == "swiglu" else erf_gate
    )(a)
    yield (activated := run.kept(a * gate)) * b
    yield run.kept(run.dy * b) * (gate + run.step("correction", a * slope))
    yield run.dy * activated


def binary_cross_entropy(run: Run, x: Array, labels: Array) -> Outputs:
    yield np.maximum(x, 0) - x * labels + np.log1p(np.exp(-abs(x)))
    yield run.dy * (run.kept(logistic(x)) - run.step("correction", labels))
    yield -run.dy * x


def cumsum(run: Run, x: Array) -> Outputs:
    def running(terms: Array) -> Array:
        terms = run.step("terms", np.moveaxis(terms, run.axis, -1))
        return np.moveaxis(run.step("totals", terms.cumsum(-1)), -1, run.axis)

    yield running(x)
    yield np.flip(running(np.flip(run.dy, run.axis)), run.axis)


def l2_normalize(run: Run, x: Array) -> Outputs:
    length = np.maximum(run.kept(np.sqrt(run.sum(x * x))), 1e-12)
    yield (y := x / length)
    yield (run.dy - y * run.step("correction", run.sum(run.dy * y))) / length


def rope(run: Run, x: Array, positions: Array | None = None) -> Outputs:
    at = np.arange(x.shape[-2]) if positions is None else positions
    at = run.step("at", at[:, None] if at.ndim == 2 else at).astype(np.float32)
    half = x.shape[-1] // 2
    frequency = 1 / run.parameter("base") ** (np.arange(half, dtype=np.float32) / half)
    angle = run.step("angle", at[..., None] * frequency)
    cos, sin = (run.kept(f(angle).astype(x.dtype)) for f in (np.cos, np.sin))
    is_half = run.parameter("layout") == "half"
    first, second = (
        (np.s_[..., :half], np.s_[..., half:])
        if is_half
        else (np.s_[..., ::2], np.s_[..., 1::2])
    )

    def turned(t: Array, sine: Array) -> Array:
        result = np.empty_like(t)
        result[first] = run.kept(t[first] * cos) - run.kept(t[second] * sine)
        result[second] = run.kept(t[second] * cos) + run.kept(t[first] * sine)
        return result

    yield turned(x, sin)
    yield turned(run.dy, run.step("sine in dx", -sin))


def channel_norm(run: Run, x: Array, **affine: Array) -> Outputs:
    # Each row of this holds the places of the elements that share their statistics.
    places: Array = np.arange(x.size).reshape(x.shape)
    if run.problem.op == "batch_norm":
        places = places.swapaxes(0, 1).reshape(x.shape[1], -1)
    else:
        places = places.reshape(len(x) * run.parameter("groups"), -1)

    def like_x(rows: Array) -> Array:
        return rows.ravel()[places.ravel().argsort()].reshape(x.shape)

    centred = x.take(places) - run.step("centre", run.mean(x.take(places)))
    square = run.step("variance", run.mean(centred * centred))
    unit = centred / (root := run.step("root", np.sqrt(square + run.parameter("eps"))))
    weight = affine.get("weight", 1)
    yield like_x(unit) * weight + affine.get("bias", 0)
    dunit = (run.dy * run.step("weight in dx", weight)).take(places)
    dx = dunit - unit * run.step("correction", run.mean(dunit * unit))
    yield like_x((dx - run.step("mean in dx", run.mean(dunit))) / root)
    yield run.dy * run.step("unit in dweight", like_x(unit))
    yield run.dy


def convolution(
    run: Run, x: Array, weight: Array, bias: Array | None = None
) -> Outputs:
    stride, padding, dilation, groups = map(
        run.parameter, ("stride", "padding", "dilation", "groups")
    )
    sides = x.ndim - 2
    margins = [(0, 0)] * 2 + [(padding, padding)] * sides
    padded = run.step("pad", np.pad)(x, margins)
    span = [(taps - 1) * dilation + 1 for taps in weight.shape[2:]]
    windows = sliding_window_view(
        np.arange(padded.size).reshape(padded.shape), span, tuple(range(2, x.ndim))
    )
    windows = windows[:, :, *[np.s_[::stride]] * sides, *[np.s_[::dilation]] * sides]
    extents = windows.shape[2 : x.ndim]
    places = np.moveaxis(windows, range(2, x.ndim), range(-sides, 0)).reshape(
        len(x), groups, weight[0].size, -1
    )
    rows, columns = weight.reshape(groups, -1, weight[0].size), padded.take(places)
    sums = run.dot(rows, columns)
    y = sums.reshape(len(x), len(weight), *extents)
    yield y if bias is None else run.kept(y) + bias
    dy = run.dy.reshape(sums.shape)
    dx = np.zeros(padded.size, x.dtype)
    run.step("scatter", np.add.at)(dx, places, run.kept(run.dot(rows.mT, dy)))
    yield dx.reshape(padded.shape)[
        :, :, *(np.s_[padding : padding + n] for n in x.shape[2:])
    ]
    yield run.dot(dy, columns.mT).reshape(len(x), *weight.shape)
    yield run.dy


LAYERS: dict[str, Formula] = {
    **dict.fromkeys(GLUS, glu),
    **dict.fromkeys(CHANNEL_NORMS, channel_norm),
    **dict.fromkeys(CONVOLUTIONS, convolution),
    "binary_cross_entropy": binary_cross_entropy,
    "cumsum": cumsum,
    "l2_normalize": l2_normalize,
    "rope": rope,
}
