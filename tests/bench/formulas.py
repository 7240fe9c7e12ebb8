"""Each op by its usual stable formula, with a backward pass written out.

A formula yields y, and then the gradient of each float input in turn. Those are asked
for only if the problem has a dy.
"""

from collections.abc import Callable, Iterator
from math import pi, sqrt

import numpy as np
import torch
from arithmetic import Array, Run
from problems import GATED, NORMS

Outputs = Iterator[Array]
Formula = Callable[..., Outputs]


def logistic(x: Array) -> Array:
    e = np.exp(-abs(x))
    return np.asarray(np.where(x > 0, 1, e) / (1 + e))


# A gate is returned with its slope.
def logistic_gate(x: Array, gain: float = 1) -> tuple[Array, Array]:
    gate = logistic(gain * x)
    return gate, gain * gate * (1 - gate)


def erf_gate(x: Array) -> tuple[Array, Array]:
    erf = torch.erf(torch.tensor(x * sqrt(0.5))).numpy()
    return 0.5 * (1 + erf), np.exp(-0.5 * x * x) / sqrt(2 * pi)


def tanh_gate(x: Array, cubic: float = 0.044715) -> tuple[Array, Array]:
    t = np.tanh(sqrt(2 / pi) * (x + cubic * x**3))
    return 0.5 * (1 + t), (1 - t * t) * (1 + 3 * cubic * x * x) / sqrt(2 * pi)


GATES: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "silu": logistic_gate,
    "gelu": erf_gate,
    "gelu_tanh": tanh_gate,
}


def gated(run: Run, x: Array) -> Outputs:
    gate, slope = run.step("gate", GATES[run.problem.op])(x)
    yield x * gate
    yield run.dy * (gate + run.step("correction", x * slope))


def activation(
    value: Callable[[Array], Array], slope: Callable[[Array, Array], Array]
) -> Formula:
    """The slope is a function of x and of the saved y."""

    def formula(run: Run, x: Array) -> Outputs:
        yield (y := value(x))
        yield run.dy * slope(x, run.kept(y))

    return formula


def affine(run: Run, x: Array) -> Outputs:
    yield x * run.parameter("scale") + run.parameter("shift")
    yield run.dy * run.parameter("scale")


def cast(run: Run, x: Array) -> Outputs:
    largest = torch.finfo(run.problem.dtype_of("y")).max
    yield (y := x.clip(-largest, largest) if run.parameter("saturate") else x)
    yield run.dy * (y == x)


def binary(
    value: Callable[[Array, Array], Array],
    gradients: Callable[[Array, Array, Array], tuple[Array, Array]],
) -> Formula:
    def formula(run: Run, a: Array, b: Array) -> Outputs:
        yield value(a, b)
        yield from gradients(a, b, run.dy)

    return formula


def total(run: Run, x: Array) -> Outputs:
    yield run.sum(x)
    yield run.dy


def mean(run: Run, x: Array) -> Outputs:
    yield run.mean(x)
    yield run.dy / run.count(x)


def maximum(run: Run, x: Array) -> Outputs:
    yield (y := run.max(x))
    ties = (x == y).astype(x.dtype)
    yield run.dy * ties / run.step("ties", run.sum(ties))


def variance(run: Run, x: Array) -> Outputs:
    centred = x - run.step("centre", run.mean(x))
    yield run.step("variance", run.mean(centred * centred))
    yield run.dy * 2 * centred / run.count(x)


def take_along_axis(run: Run, x: Array, indices: Array) -> Outputs:
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[run.axis] = indices
    yield x[tuple(places)]
    dx = np.zeros_like(x)
    run.step("scatter", np.add.at)(dx, tuple(places), run.dy)
    yield dx


def norm(run: Run, x: Array, **affine: Array) -> Outputs:
    centres = run.step("centres", run.problem.op == "layer_norm")
    centred = x - run.step("centre", run.mean(x)) if centres else x
    square = run.step("variance", run.mean(centred * centred))
    unit = centred / (root := run.step("root", np.sqrt(square + run.parameter("eps"))))
    weight = affine.get("weight", 1)
    y = (unit if centres else run.kept(unit)) * weight  # as Llama's RMS norm does
    yield y + affine.get("bias", 0)
    dunit = run.dy * run.step("weight in dx", weight)
    dx = dunit - unit * run.step("correction", run.mean(dunit * unit))
    yield (dx - run.step("mean in dx", run.mean(dunit)) if centres else dx) / root
    yield run.dy * run.step("unit in dweight", unit)
    yield run.dy


def masked(run: Run, x: Array, mask: Array | None) -> Array:
    return x if mask is None else np.where(mask, x, run.step("fill", -np.inf))


def normaliser(run: Run, x: Array) -> tuple[Array, Array]:
    """The maximum, and the sum of the exponentials below it."""
    peak = run.max(x)
    return peak, run.step("normaliser", run.sum(run.exp(x - peak)))


def probabilities(run: Run, x: Array) -> Array:
    peak, scale = normaliser(run, x)
    return run.exp(x - peak) / scale


def log_probabilities(run: Run, x: Array) -> Array:
    peak, scale = normaliser(run, x)
    return np.asarray(x - peak - np.log(scale))


def softmax_gradient(run: Run, p: Array, dp: Array) -> Array:
    return np.asarray(p * (dp - run.step("correction", run.sum(dp * p))))


def softmax(run: Run, x: Array, mask: Array | None = None) -> Outputs:
    yield (y := probabilities(run, masked(run, x, mask)))
    yield softmax_gradient(run, run.kept(y), run.dy)


def log_softmax(run: Run, x: Array, mask: Array | None = None) -> Outputs:
    yield (y := log_probabilities(run, masked(run, x, mask)))
    dy = run.dy if mask is None else run.dy * run.step("mask of dy", mask)
    yield dy - run.exp(run.kept(y)) * run.step("correction", run.sum(dy))


def logsumexp(run: Run, x: Array) -> Outputs:
    peak, scale = normaliser(run, x)
    yield (y := peak + np.log(scale))
    yield run.dy * (
        run.exp(x - run.kept(y)) if run.style.shortcuts else probabilities(run, x)
    )


def cross_entropy(run: Run, x: Array, labels: Array) -> Outputs:
    if labels.dtype == np.int64:
        chosen = np.expand_dims(run.step("classes", labels), run.axis)
        labels = (np.indices(x.shape)[run.axis] == chosen).astype(x.dtype)
        counts = (chosen != -100).astype(x.dtype)
    else:
        counts = np.ones((), x.dtype)
    share = run.problem.parameters.get("label_smoothing", 0)
    labels = run.step(
        "targets", labels * (1 - share) + counts * share / x.shape[run.axis]
    )
    logs = run.kept(log_probabilities(run, x))
    yield -run.sum(labels * logs)
    yield run.dy * (run.exp(logs) * run.sum(labels) - run.step("correction", labels))
    yield -run.dy * logs * (1 - share)


def matmul(run: Run, a: Array, b: Array) -> Outputs:
    yield run.dot(a, b)
    yield run.dot(run.dy, b.mT)
    yield run.dot(a.mT, run.dy)


def matmul_sum(run: Run, a: Array, b: Array, c: Array) -> Outputs:
    alpha, beta = run.parameter("alpha"), run.parameter("beta")
    products = matmul(run, a, b)
    yield alpha * next(products) + beta * c
    yield from (alpha * gradient for gradient in products)
    yield beta * run.dy


FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(GATED, gated),
    **dict.fromkeys(NORMS, norm),
    **dict.fromkeys(("softmax", "masked_softmax"), softmax),
    **dict.fromkeys(("log_softmax", "masked_log_softmax"), log_softmax),
    "sigmoid": activation(logistic, lambda _, y: y * (1 - y)),
    "softplus": activation(lambda x: np.logaddexp(x, 0), lambda x, _: logistic(x)),
    "tanh": activation(np.tanh, lambda _, y: 1 - y * y),
    "relu": activation(lambda x: np.maximum(x, 0), lambda x, _: x > 0),
    "exp": activation(np.exp, lambda _, y: y),
    "log": activation(np.log, lambda x, _: 1 / x),
    "add": binary(np.add, lambda a, b, dy: (dy, dy)),
    "sub": binary(np.subtract, lambda a, b, dy: (dy, -dy)),
    "mul": binary(np.multiply, lambda a, b, dy: (dy * b, dy * a)),
    "div": binary(np.divide, lambda a, b, dy: (dy / b, -dy * a / (b * b))),
    "affine": affine,
    "cast": cast,
    "sum": total,
    "mean": mean,
    "max": maximum,
    "variance": variance,
    "take_along_axis": take_along_axis,
    "logsumexp": logsumexp,
    "cross_entropy": cross_entropy,
    "matmul": matmul,
    "matmul_sum": matmul_sum,
}
