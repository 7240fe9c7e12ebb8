"""Block formats in NumPy, for the C++ tests to agree with, and their time beside PyTorch."""

from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from common import median_ms, print_head, print_row, timer, write_safetensors
from numpy.typing import NDArray

Array = NDArray[Any]
limits_of: Any = ml_dtypes.finfo
ELEMENTS = {
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e3m4": ml_dtypes.float8_e3m4,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}
MX = {
    "mxfp8": "e4m3",
    "mxfp8_e5m2": "e5m2",
    "mxfp6": "e2m3",
    "mxfp6_e3m2": "e3m2",
    "mxfp4": "e2m1",
}


def saturated(t: Array, element: str) -> Array:
    largest = float(limits_of(ELEMENTS[element]).max)
    return t.clip(-largest, largest).astype(ELEMENTS[element]).astype(np.float32)


def in_blocks(x: Array, length: int) -> tuple[Array, Array]:
    """The blocks, and the largest magnitude of each."""
    blocks = x.reshape(-1, length)
    return blocks, abs(blocks).max(-1, keepdims=True)


def scaled(blocks: Array, scale: Array) -> Array:
    return np.divide(blocks, scale, out=np.zeros_like(blocks), where=scale != 0)


def microscaled(x: Array, element: str, rule: str) -> Array:
    info = limits_of(ELEMENTS[element])
    blocks, largest = in_blocks(x, 32)
    a = largest.astype(np.float64).clip(2.0**-300)
    fraction, power = np.frexp(a)
    steps = 2 ** (info.nmant + 1)
    near = np.ldexp(np.rint(fraction * steps) / steps, power)
    exponent = {
        "floor": np.floor(np.log2(a)) - (info.maxexp - 1),
        "ceil": np.ceil(np.log2(a)) - (info.maxexp - 1),
        "even": np.floor(np.log2(near)) - (info.maxexp - 1),
        "rceil": np.ceil(np.log2(a / float(info.max))),
    }[rule]
    scale = np.exp2(exponent.clip(-127, 127)).astype(np.float32)
    result: Array = saturated(blocks / scale, element) * scale
    return result


def nvfp4(x: Array) -> Array:
    blocks, largest = in_blocks(x, 16)
    overall = largest.max() / np.float32(448 * 6)
    scale = saturated(largest / 6 / overall, "e4m3") * overall
    result: Array = saturated(scaled(blocks, scale), "e2m1") * scale
    return result


def quantized(x: Array) -> dict[str, Array]:
    """By every scheme but ggml's, which the fixture of its own package covers."""
    results = {
        f"{name}:{rule}": microscaled(x, element, rule)
        for name, element in MX.items()
        for rule in ("floor", "rceil", "ceil", "even")
    }
    results["nvfp4"] = nvfp4(x)
    for name, length in ("tensor", x.size), ("row", x.shape[-1]), ("128", 128):
        blocks, largest = in_blocks(x, length)
        scale = largest / 448
        results[f"fp8_{name}"] = saturated(scaled(blocks, scale), "e4m3") * scale
        if name != "128":
            scale = largest / 127
            results[f"int8_{name}"] = np.rint(scaled(blocks, scale)) * scale
    return {name: y.reshape(x.shape) for name, y in results.items()}


def write_format_fixture(path: Path) -> None:
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    kept: dict[str, Any] = {}
    for name, element in ELEMENTS.items():
        with np.errstate(all="ignore"):
            kept[f"cast {name}"] = halves.astype(element).astype(np.float32)
        if name != "bf16":
            codes = np.arange(2 ** limits_of(element).bits, dtype=np.uint8)
            kept[f"codes {name}"] = codes.view(element).astype(np.float32)
    random = np.random.default_rng(1)
    x = random.standard_t(3, (5, 256)) * [[1], [1e-3], [300], [1], [1]]
    x[3] = np.rint(x[3] * 4) / 4  # ties
    x[4, :128] = 0
    x[4, 128:] = x[4, 128:].clip(-4, 4)  # the largest is a power of two
    kept["x"] = x.astype(np.float32)
    np.savez_compressed(path, **kept | quantized(kept["x"]))


def mxfp4_in_pytorch(x: torch.Tensor) -> torch.Tensor:
    blocks = x.view(-1, 32)
    scale = blocks.abs().amax(-1, keepdim=True).log2().floor().sub(2).exp2()
    t = (blocks / scale).clamp(-6, 6)
    spacing = t.abs().clamp(min=1).log2().floor().sub(1).exp2()
    return ((t / spacing).round() * spacing * scale).view(x.shape)


def time_formats(folder: Path) -> None:
    print_head("Number formats", "work", "ours", "PyTorch", "ratio")
    x = torch.randn(4096, 4096)
    write_safetensors(folder / "x", {"x": x})
    ours = float(timer("kernel_timer", "run", "quantize", "--in", f"x={folder}/x:x"))
    peer = median_ms(partial(mxfp4_in_pytorch, x))
    print_row("mxfp4, 4096 x 4096", ours, peer, peer / ours)
    factors = ["a=normal(512,512)", "b=normal(512,512,seed=2)"]
    for unit in "v100:f16", "a100:tf32", "h100:bf16", "h100:e4m3":
        arguments = ["run", "matmul", "--tensor-core", unit, "--in", *factors]
        print_row(f"{unit}, 512^3", float(timer("kernel_timer", *arguments)), "", "")
