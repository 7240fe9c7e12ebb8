"""Random problems: an op with its inputs and parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

import torch
from common import DTYPES, shape_text
from peers import Tensors

STORAGE = ("f32", "f16", "bf16")
CAST_TARGETS = {name: DTYPES[name] for name in STORAGE}
CAST_TARGETS |= {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
SOFTMAXES = ("softmax", "log_softmax", "masked_softmax", "masked_log_softmax")
EXPONENTIAL = (*SOFTMAXES, "logsumexp", "cross_entropy")
NORMS = ("layer_norm", "rms_norm")
REDUCTIONS = ("sum", "mean", "max", "variance", "logsumexp", "cross_entropy")
CHANNEL_NORMS = ("group_norm", "batch_norm")
CONVOLUTIONS = ("conv1d", "conv2d")
GLUS = ("swiglu", "geglu")
GATED = ("silu", "gelu", "gelu_tanh")
ACTIVATIONS = (*GATED, "sigmoid", "softplus", "tanh", "relu", "exp", "log")


def with_outliers(normal: torch.Tensor) -> torch.Tensor:
    channels = normal.shape[-1]
    normal[..., torch.randperm(channels)[: 1 + channels // 100]] *= 30
    return normal


SPREADS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "normal": lambda normal: normal,
    "times 4": lambda normal: 4 * normal,
    "uniform": torch.rand_like,
    "offset by 6": lambda normal: normal + 6,
    "outlier channels": with_outliers,
}
USUAL_SPREADS = tuple(SPREADS)
SPREADS |= {
    "constant": lambda normal: torch.full_like(normal, float(normal.flatten()[0])),
    "small": lambda normal: normal / 50,
    "very negative": lambda normal: normal - 120,
}


@dataclass
class Problem:
    op: str
    dtype: str
    spread: str
    inputs: Tensors = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    axis: int = -1
    dy: torch.Tensor | None = None

    def __str__(self) -> str:
        words = [f"{name} {shape_text(t.shape)}" for name, t in self.inputs.items()]
        words += [f"{name}={value}" for name, value in self.parameters.items()]
        words += [f"axis {self.axis}"] * (self.axis != -1)
        words += ["backward"] * (self.dy is not None)
        return ", ".join([f"{self.op} {self.dtype}", *words, self.spread])

    @property
    def differentiated(self) -> list[str]:
        floats = [name for name, t in self.inputs.items() if t.is_floating_point()]
        return [] if self.dy is None else floats

    @property
    def attention_scale(self) -> float:
        return float(self.parameters.get("scale", self.inputs["q"].shape[-1] ** -0.5))

    def attended(self) -> torch.Tensor | None:
        """The pairs that the mask, the causal corner and the window leave."""
        queries, keys = self.inputs["q"].shape[-2], self.inputs["k"].shape[-2]
        causal, window = self.parameters.get("causal"), self.parameters.get("window")
        if not (causal or window):
            return self.inputs.get("mask")
        diagonal = 0 if causal == "top_left" else keys - queries
        reach = (window - 1,) * 2 if isinstance(window, int) else window
        left, right = reach or (queries + keys,) * 2
        pairs = torch.ones(queries, keys, dtype=torch.bool).triu(diagonal - left)
        return pairs.tril(diagonal + right * (not causal)) & self.inputs.get(
            "mask", True
        )

    def dtype_of(self, output: str) -> torch.dtype:
        if output == "lse":
            return torch.float32
        name = self.parameters.get("to", self.dtype) if output == "y" else self.dtype
        return CAST_TARGETS[name]

    def stored(self, outputs: Tensors) -> Tensors:
        return {name: t.to(self.dtype_of(name)) for name, t in outputs.items()}

    def add(self, name: str, *shape: int) -> None:
        self.inputs[name] = SPREADS[self.spread](torch.randn(shape))


# Each of these fills a problem in, and returns the shape of y.
Shape = list[int]


def extent(rng: Random, low: int, high: int) -> int:
    """Log-uniform, and often a power of two as in real models."""
    drawn = int(low * ((max(high, low) + 1) / low) ** rng.random())
    return max(low, 1 << drawn.bit_length() - 1) if rng.random() < 0.25 else drawn


def table_shape(rng: Random) -> Shape:
    is_vocabulary = rng.random() < 0.04
    width = (
        rng.choice([32000, 50257, 128256]) if is_vocabulary else extent(rng, 4, 8200)
    )
    rows = extent(rng, 2, min(1024, 32768 // width)) if width < 10**5 else 1
    return [2, rows // 2, width] if rows > 3 and rng.random() < 0.25 else [rows, width]


def elementwise(p: Problem, rng: Random) -> Shape:
    shape = table_shape(rng)
    p.add("x", *shape)
    return shape


def logarithm(p: Problem, rng: Random) -> Shape:
    shape = elementwise(p, rng)
    p.inputs["x"].abs_().clamp_(min=1e-3)
    return shape


def exponential(p: Problem, rng: Random) -> Shape:
    shape = elementwise(p, rng)
    p.inputs["x"].clamp_(max=11 if p.dtype == "f16" else 80)  # y stays finite
    return shape


def affine(p: Problem, rng: Random) -> Shape:
    p.parameters = {
        "scale": rng.choice([0.5, 3, -1.7]),
        "shift": rng.choice([0, 1, 0.3]),
    }
    return elementwise(p, rng)


def cast(p: Problem, rng: Random) -> Shape:
    to = rng.choice([name for name in CAST_TARGETS if name != p.dtype])
    p.parameters = {"to": to, "saturate": rng.random() < 0.5}
    shape = elementwise(p, rng)
    p.inputs["x"] *= rng.choice([1, 100])  # past the end of e4m3
    return shape


def pair(p: Problem, rng: Random) -> Shape:
    shape = table_shape(rng)
    p.add("a", *shape)
    p.add("b", *rng.choice([shape, shape, shape[-1:], [*shape[:-1], 1]]))
    if p.op == "div":
        p.inputs["b"] += p.inputs["b"].sign() / 8  # away from the pole
    return shape


def slices(p: Problem, rng: Random) -> Shape:
    shape = table_shape(rng)
    if rng.random() < 0.2:
        p.axis = rng.randrange(len(shape) - 1)
        shape.insert(p.axis, shape.pop())
    p.add("x", *shape)
    if p.op in REDUCTIONS:
        del shape[p.axis]
    return shape


def mask(rng: Random, shape: Shape, axis: int) -> torch.Tensor:
    """Random or padding. Each slice keeps an entry, so that its value is agreed."""
    keeps = torch.rand(shape).movedim(axis, -1) < 0.75
    if rng.random() < 0.5:
        keeps = torch.arange(shape[axis]) < shape[axis] * torch.rand(
            keeps[..., :1].shape
        )
    keeps[..., 0] = True
    return keeps.movedim(-1, axis).contiguous()


def masked(p: Problem, rng: Random) -> Shape:
    shape = slices(p, rng)
    p.inputs["mask"] = mask(rng, shape, p.axis)
    return shape


def norm(p: Problem, rng: Random) -> Shape:
    shape = slices(p, rng)
    p.parameters = {"eps": rng.choice([1e-5, 1e-5, 1e-6])}
    for name, centre in [("weight", 1), ("bias", 0)][: rng.randrange(3)]:
        p.inputs[name] = centre + torch.randn(shape[p.axis]) / 2
    return shape


def labelled(p: Problem, rng: Random) -> Shape:
    shape = slices(p, rng)
    x = p.inputs["x"]
    classes = torch.randint(x.shape[p.axis], shape)
    if rng.random() < 0.3:
        classes[torch.rand(shape) < 0.3] = -100
    if rng.random() < 0.25:
        p.parameters = {"label_smoothing": 0.1}
    p.inputs["labels"] = rng.choice(
        [classes, (2 * torch.randn_like(x)).softmax(p.axis)]
    )
    return shape


def indexed(p: Problem, rng: Random) -> Shape:
    shape = slices(p, rng)
    length = shape[p.axis]
    shape[p.axis] = rng.randint(1, length)
    p.inputs["indices"] = torch.randint(rng.choice([0, -length]), length, shape)
    return shape


def factors(p: Problem, rng: Random) -> Shape:
    inner = extent(rng, 4, 4100)
    rows, columns = (extent(rng, 2, min(96, 24000 // inner)) for _ in range(2))
    batch = [2] if p.op == "matmul" and rng.random() < 0.3 else []
    p.add("a", *batch, rows, inner)
    p.add("b", *rng.choice([batch, []]), inner, columns)
    if p.op == "matmul_sum":
        p.add("c", *rng.choice([[rows, columns], [columns]]))
        p.parameters = {
            "alpha": rng.choice([1, 0.125, -3]),
            "beta": rng.choice([1, 0.5]),
        }
    return [*batch, rows, columns]


def attention(p: Problem, rng: Random) -> Shape:
    (heads, shared), depth = (
        rng.choice([(1, 1), (2, 2), (2, 1), (4, 2)]),
        rng.choice([16, 32, 64, 80, 128]),
    )
    keys = extent(rng, 8, 24000 // (heads * depth))
    queries = extent(rng, 1, min(keys, 6000 // keys))
    p.add("q", 1, heads, queries, depth)
    p.add("k", 1, shared, keys, depth)
    p.add("v", 1, shared, keys, depth)
    if (choice := rng.random()) < 0.4:
        causal = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
        p.inputs["mask"] = rng.choice([causal, mask(rng, [queries, keys], -1)])
    elif choice < 0.65:
        p.parameters["causal"] = rng.choice(["top_left", "bottom_right"])
        if rng.random() < 0.4:
            p.parameters["window"] = rng.randint(2, keys)
    if rng.random() < 0.2:
        p.inputs["bias"] = torch.randn(heads, rng.choice([1, queries]), keys)
    if rng.random() < 0.15:
        p.parameters["softcap"] = rng.choice([5, 30])
    if rng.random() < 0.25:
        p.parameters["scale"] = 0.1
    return [1, heads, queries, depth]


def binary_labelled(p: Problem, rng: Random) -> Shape:
    shape = elementwise(p, rng)
    p.inputs["labels"] = rng.choice([torch.rand(shape), torch.rand(shape).round()])
    return shape


def gate_and_value(p: Problem, rng: Random) -> Shape:
    shape = table_shape(rng)
    p.add("a", *shape)
    p.add("b", *shape)
    return shape


def rotated(p: Problem, rng: Random) -> Shape:
    shape = [2, rng.randint(1, 3), extent(rng, 1, 60), rng.choice([16, 64, 80, 128])]
    p.add("x", *shape)
    p.parameters = {
        "base": rng.choice([10000, 500000]),
        "layout": rng.choice(["half", "interleaved"]),
    }
    if rng.random() < 0.6:
        starts = torch.randint(extent(rng, 10, 100000), rng.choice([(1,), (2, 1)]))
        p.inputs["positions"] = starts + torch.arange(shape[2])
    return shape


def channel_norm(p: Problem, rng: Random) -> Shape:
    groups = rng.choice([1, 2, 4])
    channels = groups * rng.randint(1, 6)
    shape = [
        rng.randint(2, 4),
        channels,
        *(extent(rng, 3, 24) for _ in range(rng.randint(1, 2))),
    ]
    p.add("x", *shape)
    p.parameters = {"eps": rng.choice([1e-5, 1e-6])} | (
        {"groups": groups} if p.op == "group_norm" else {}
    )
    for name, centre in [("weight", 1), ("bias", 0)][: rng.randrange(3)]:
        p.inputs[name] = centre + torch.randn(channels) / 2
    return shape


def convolution(p: Problem, rng: Random) -> Shape:
    sides, groups, taps = int(p.op[4]), rng.choice([1, 1, 2]), rng.choice([1, 3, 3, 5])
    stride, dilation, padding = (
        rng.choice([1, 1, 2]),
        rng.choice([1, 1, 2]),
        rng.randint(0, taps // 2),
    )
    span = (taps - 1) * dilation + 1
    extents = [span + extent(rng, 2, 200 if sides == 1 else 10) for _ in range(sides)]
    depth, filters = (
        extent(rng, 1, 64 if sides == 1 else 24),
        groups * rng.randint(1, 6),
    )
    p.add("x", 2, groups * depth, *extents)
    p.inputs["weight"] = (
        torch.randn(filters, depth, *[taps] * sides) / (depth * taps**sides) ** 0.5
    )
    if rng.random() < 0.5:
        p.inputs["bias"] = torch.randn(filters)
    p.parameters = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
    }
    return [2, filters, *((n + 2 * padding - span) // stride + 1 for n in extents)]


FILLERS: dict[str, Callable[[Problem, Random], Shape]] = {
    **dict.fromkeys(ACTIVATIONS, elementwise),
    **dict.fromkeys(SOFTMAXES + REDUCTIONS, slices),
    **dict.fromkeys(("masked_softmax", "masked_log_softmax"), masked),
    **dict.fromkeys(NORMS, norm),
    **dict.fromkeys(("add", "sub", "mul", "div"), pair),
    **dict.fromkeys(("matmul", "matmul_sum"), factors),
    "log": logarithm,
    "exp": exponential,
    "affine": affine,
    "cast": cast,
    "cross_entropy": labelled,
    "take_along_axis": indexed,
    "attention": attention,
    **dict.fromkeys(("cumsum", "l2_normalize"), slices),
    **dict.fromkeys(GLUS, gate_and_value),
    **dict.fromkeys(CHANNEL_NORMS, channel_norm),
    **dict.fromkeys(CONVOLUTIONS, convolution),
    "binary_cross_entropy": binary_labelled,
    "rope": rotated,
}
OPS = tuple(FILLERS)


def draw(rng: Random, op: str, dtype: str, spread: str, backward: bool) -> Problem:
    torch.manual_seed(rng.getrandbits(63))
    p = Problem(op, dtype, spread)
    shape = FILLERS[op](p, rng)
    for name, tensor in p.inputs.items():
        if tensor.is_floating_point():
            p.inputs[name] = tensor.to(DTYPES[dtype])
    if backward:
        dy = rng.choice([torch.randn(shape), torch.randn(shape), torch.rand(shape)])
        p.dy = dy.to(p.dtype_of("y")).to(DTYPES[dtype])
    return p
