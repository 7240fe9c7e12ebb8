"""The arithmetic of the kernels written here, whose named steps a bug can alter."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from common import DTYPES
from numpy.typing import NDArray
from problems import NORMS, REDUCTIONS, Problem

T = TypeVar("T")
Array = NDArray[Any]
Edit = Callable[[Any, "Run"], Any]


@dataclass(frozen=True)
class Style:
    working: torch.dtype = torch.float32
    sequential: bool = True  # or else NumPy's own sums and products
    shortcuts: bool = False  # keeps in the storage dtype what libraries keep there
    tiled: bool = False
    prescales: bool = False  # attention stores q times the scale, and sums the stored p


def through(dtype: torch.dtype, values: Array) -> Array:
    tensor = torch.tensor(values)
    return tensor.to(dtype).to(tensor.dtype).numpy()


def sequential_sum(terms: Array, accumulator: Any = np.float32) -> Array:
    partial_sums: Array = np.add.accumulate(terms.astype(accumulator), axis=-1)
    return partial_sums[..., -1:].astype(terms.dtype)


@dataclass
class Run:
    """One kernel at work on one problem."""

    problem: Problem
    style: Style
    edits: dict[str, Edit]
    steps: dict[str, Any] = field(default_factory=dict)
    statistics: dict[str, Array] = field(default_factory=dict)  # outputs beside y

    def step(self, name: str, value: T) -> T:
        """Records the value for later edits to read, and applies this step's edit."""
        self.steps[name] = value
        return self.edits[name](value, self) if name in self.edits else value

    def array(self, tensor: torch.Tensor) -> Array:
        is_float = tensor.is_floating_point()
        return (tensor.to(self.style.working) if is_float else tensor).numpy()

    def input(self, name: str) -> Array:
        """Shaped to broadcast with x."""
        values = self.array(self.problem.inputs[name])
        op = self.problem.op
        if name in ("weight", "bias") and values.ndim == 1 and op != "attention":
            rank, axis = (
                self.problem.inputs["x"].dim(),
                self.problem.axis if op in NORMS else 1,
            )
            values = np.moveaxis(np.array(values, ndmin=rank), -1, axis)
        return values

    def parameter(self, name: str) -> Any:
        return self.step(name, self.problem.parameters[name])

    @property
    def dy(self) -> Array:
        assert self.problem.dy is not None
        dy = self.array(self.problem.dy)
        return np.expand_dims(dy, self.axis) if self.problem.op in REDUCTIONS else dy

    @property
    def axis(self) -> int:
        return self.step("axis", self.problem.axis)

    def kept(self, values: Array) -> Array:
        """A value that libraries save, or feed to a product, in the storage dtype."""
        dtype = DTYPES[self.problem.dtype]
        return through(dtype, values) if self.style.shortcuts else values

    def sum(self, terms: Array, axis: int | None = None) -> Array:
        axis = self.axis if axis is None else axis
        if not self.style.sequential:
            return np.asarray(terms.sum(axis, keepdims=True))
        terms = self.step("terms", np.moveaxis(terms, axis, -1))
        return np.moveaxis(self.step("total", sequential_sum(terms)), -1, axis)

    def mean(self, terms: Array) -> Array:
        if not self.style.sequential:
            return np.asarray(terms.mean(self.axis, keepdims=True))
        return self.sum(terms) / self.count(terms)

    def count(self, terms: Array) -> int:
        return self.step("count", int(terms.shape[self.axis]))

    def max(self, values: Array) -> Array:
        return self.step("peak", np.asarray(values.max(self.axis, keepdims=True)))

    def exp(self, values: Array) -> Array:
        return self.step("exp", np.exp)(values)

    def dot(self, a: Array, b: Array) -> Array:
        if not self.style.sequential:
            return a @ b
        return self.sum(a[..., :, None, :] * b.mT[..., None, :, :], -1)[..., 0]

    def gradient_of(self, name: str, terms: Array) -> Array:
        """Sums over the axes along which that input was broadcast."""
        given = self.input(name)
        terms, _ = np.broadcast_arrays(terms, given)
        extents = np.array(given, ndmin=terms.ndim).shape
        axes = [axis for axis, n in enumerate(extents) if n != terms.shape[axis]]
        if axes:
            terms = np.moveaxis(terms, axes, range(len(axes))).reshape(-1, given.size)
            terms = self.step("shared gradient", self.sum(terms, 0))
        return terms.reshape(self.problem.inputs[name].shape)
