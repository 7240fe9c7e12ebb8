"""The model's tensors as they would be if it ran in f64."""

import dataclasses
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

# These jump at some values of `self`. A value that drifts across a jump has lost no digits, so f64 keeps to its side.
JUMPS = {"sgn", "sign", "floor", "ceil", "round", "trunc"} | {
    f"{name}_backward"
    for name in ("threshold", "hardtanh", "leaky_relu", "hardswish", "hardsigmoid")
}


def is_plain(value: object) -> bool:
    """A tensor that has its values in a storage of its own."""
    return (
        isinstance(value, torch.Tensor)
        and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and value.layout == torch.strided
        and not (value.is_meta or value.is_nested or value.is_quantized)
    )


def holds_floats(value: Any) -> bool:
    return is_plain(value) and value.is_floating_point()


def storage_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().as_strided(
        (tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0
    )


def view_like(storage: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def with_same_masks(shadow: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """A score that is masked by the dtype's lowest value is meant to be lost."""
    lowest = torch.finfo(tensor.dtype).min
    if (
        tensor.element_size() == 1
        or shadow.numel() == 0
        or not shadow.min() < 0.99 * lowest
    ):
        return shadow
    return torch.where((shadow / lowest - 1).abs() < 0.01, tensor.detach(), shadow)


@dataclasses.dataclass
class Twin:
    dtype: torch.dtype
    storage: torch.Tensor


class Shadows:
    """Each storage that an op wrote has a twin in f64, which lives as long as it does. So views need no attention."""

    def __init__(self) -> None:
        self._twins = WeakIdKeyDictionary()

    def _twin_of(self, tensor: torch.Tensor) -> Twin | None:
        twin: Twin | None = self._twins.get(tensor.untyped_storage())  # type: ignore[no-untyped-call]
        fits = (
            twin
            and twin.dtype == tensor.dtype
            and twin.storage.numel() == storage_of(tensor).numel()
        )
        return twin if fits else None

    def widened(self, value: Any) -> Any:
        if isinstance(value, torch.dtype) and value.is_floating_point:
            return torch.float64
        if not holds_floats(value):
            return value
        twin = self._twin_of(value)
        return (
            view_like(twin.storage, value)
            if twin
            else value.detach().to(torch.float64, copy=True)
        )

    def predict(
        self, operator: Any, arguments: dict[str, Any], written: list[str]
    ) -> list[Any] | None:
        """What the call gives in f64, if it can be made there. It changes no tensor, not even a twin."""
        try:
            wide = tree_map(self.widened, arguments)
            for name in written:
                wide[name] = tree_map(
                    lambda value: value.clone() if is_plain(value) else value,
                    wide[name],
                )
            if operator.overloadpacket.__name__.rstrip("_") in JUMPS:
                wide["self"] = arguments["self"].detach().to(torch.float64, copy=True)
            if "half_to_float" in wide:
                wide["half_to_float"] = False
            result = operator(**wide)
            return tree_leaves(
                [wide[name] for name in written] if result is None else result
            )
        except (RuntimeError, TypeError):  # some kernels and devices have no f64
            return None

    def settle(self, tensor: torch.Tensor, predicted: Any) -> torch.Tensor | None:
        """Notes that `tensor` was just written, and gives its shadow. Without one, f64 goes on from its values."""
        fits = holds_floats(predicted) and predicted.shape == tensor.shape
        shadow = with_same_masks(predicted.to(torch.float64), tensor) if fits else None
        self._store(tensor, shadow)
        return shadow

    def _store(self, tensor: torch.Tensor, shadow: torch.Tensor | None) -> None:
        twin = self._twin_of(tensor)
        if twin is None and shadow is not None:
            is_dense = (
                shadow.stride() == tensor.stride()
                and tensor.storage_offset() == shadow.storage_offset() == 0
            )
            if (
                is_dense
                and storage_of(shadow).numel()
                == storage_of(tensor).numel()
                == tensor.numel()
            ):
                self._twins[tensor.untyped_storage()] = Twin(
                    tensor.dtype, storage_of(shadow)
                )
                return
            twin = self._twins[tensor.untyped_storage()] = Twin(
                tensor.dtype, storage_of(tensor).to(torch.float64, copy=True)
            )
        if twin is not None:
            view_like(twin.storage, tensor).copy_(
                tensor.detach() if shadow is None else shadow
            )
