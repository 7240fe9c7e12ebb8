"""Tensors of NumPy, PyTorch and DLPack, as the bytes and layouts that the engine takes."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import ml_dtypes  # noqa: F401  (it teaches NumPy the names of bf16 and fp8)
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Layout = dict[str, Any]
#: Turns an array from the engine into the kind of tensor that the user works with.
Convert = Callable[[Array], Any]

OUR_NAMES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float8_e4m3fnuz": "e4m3fnuz",
    "float8_e5m2fnuz": "e5m2fnuz",
    "float8_e3m4": "e3m4",
    "float8_e8m0fnu": "e8m0",
    "float6_e2m3fn": "e2m3",
    "float6_e3m2fn": "e3m2",
    "float4_e2m1fn": "e2m1",
    "bool": "bool",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}
THEIR_NAMES = {ours: theirs for theirs, ours in OUR_NAMES.items()}

# Strides can explain a kernel's fault, so a view keeps them unless it shows less than this share of its span.
LEAST_SHARE = 1 / 4


def is_torch(value: object, kind: str = "Tensor") -> bool:
    """Does not import PyTorch, which takes seconds."""
    return "torch" in sys.modules and isinstance(
        value, getattr(sys.modules["torch"], kind)
    )


def is_tensor(value: object) -> bool:
    is_number = isinstance(value, (np.generic, type))
    return not is_number and (
        hasattr(value, "__dlpack__") or hasattr(value, "__array__")
    )


def is_elsewhere(tensor: Any) -> bool:
    """DLPack numbers the CPU 1."""
    return hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] != 1


def name_of(dtype: Any) -> str:
    theirs = (
        str(dtype).removeprefix("torch.")
        if is_torch(dtype, "dtype")
        else np.dtype(dtype).name
    )
    return OUR_NAMES.get(theirs, theirs)


def to_numpy(tensor: Any) -> Array:
    """Copies only to leave a device."""
    if not is_torch(tensor):
        if hasattr(tensor, "__array__") and not is_elsewhere(tensor):
            return np.asarray(tensor)
        # NumPy's own reader of DLPack knows neither bf16 nor other devices.
        if importlib.util.find_spec("torch") is None:
            return np.from_dlpack(tensor)
        tensor = importlib.import_module("torch").from_dlpack(tensor)
    tensor = tensor.detach().cpu().resolve_neg()
    if not tensor.is_floating_point():
        return np.asarray(tensor.numpy(force=True))
    bits = tensor.view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))
    return np.asarray(bits.numpy().view(str(tensor.dtype).removeprefix("torch.")))


def to_torch(array: Array, device: Any = "cpu") -> Any:
    torch = importlib.import_module("torch")
    if any(stride < 0 for stride in array.strides):
        array = array.copy()
    tensor = torch.from_numpy(array.view(f"i{array.itemsize}")).view(
        getattr(torch, array.dtype.name)
    )
    if torch.device(device) == tensor.device:
        return tensor
    # Tensor.to would close the gaps of a view.
    return torch.empty_strided(
        tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device
    ).copy_(tensor)


def pack(array: Array) -> tuple[Layout, Array]:
    """The array's layout, and the bytes from its lowest address to its highest."""
    width = array.itemsize
    reaches = [
        (extent - 1) * stride for extent, stride in zip(array.shape, array.strides)
    ]
    span = sum(map(abs, reaches)) + width
    is_awkward = not array.dtype.isnative or any(
        stride % width for stride in array.strides
    )
    if array.size and (is_awkward or array.nbytes < LEAST_SHARE * span):
        return pack(np.array(array, array.dtype.newbyteorder("="), order="C"))
    layout = {
        "dtype": name_of(array.dtype),
        "shape": array.shape,
        "strides": [stride // width for stride in array.strides],
        "offset": -sum(min(reach, 0) for reach in reaches) // width,
        "bytes": span,
    }
    if array.size == 0 or layout["dtype"] not in THEIR_NAMES:
        return layout | {"offset": 0, "bytes": 0}, np.empty(0, np.uint8)
    rising = np.flip(
        array[None], tuple(axis + 1 for axis, reach in enumerate(reaches) if reach < 0)
    )
    first = rising[(slice(1),) * rising.ndim].reshape(1).view(np.uint8)
    return layout, np.lib.stride_tricks.as_strided(first, (span,), (1,))


def unpack(layout: Layout, storage: bytearray) -> Array:
    if layout["dtype"] not in THEIR_NAMES:
        raise ValueError(f"NumPy and PyTorch have no dtype for {layout['dtype']}")
    dtype = np.dtype(THEIR_NAMES[layout["dtype"]])
    strides = [stride * dtype.itemsize for stride in layout["strides"]]
    return np.ndarray(
        layout["shape"], dtype, storage, layout["offset"] * dtype.itemsize, strides
    )
