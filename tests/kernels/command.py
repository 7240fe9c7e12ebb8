"""NumPy kernels as a command: `command.py NAME DIR`. Most have one bug."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float32]
folder = Path(sys.argv[2])


def read(name: str) -> Array:
    values: Array = np.load(folder / f"{name}.npy")
    return values


def softmax(x: Array) -> Array:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def logsumexp(x: Array) -> Array:
    top = x.max(-1)
    return np.asarray(top + np.log(np.exp(x - top[..., None]).sum(-1)))


def attention(scores_to_weights: Callable[[Array], Array]) -> Array:
    q, k, v = read("q"), read("k"), read("v")
    scale = json.loads((folder / "case.json").read_text())["parameters"]["scale"]
    return scores_to_weights(q @ k.swapaxes(-1, -2) * np.float32(scale)) @ v


def softmax_with_gradient(rows_in_term: slice) -> Array:
    y, dy = softmax(read("x")), read("dy")
    np.save(folder / "dx.npy", y * (dy - (y * dy)[rows_in_term].sum(-1, keepdims=True)))
    return y


def after(length: int, mishap: Callable[[], object]) -> Array:
    if read("x").shape[-1] > length:
        mishap()
    return softmax(read("x"))


def write_garbage() -> None:
    (folder / "y.npy").write_bytes(b"\x93NUMPY\x01")
    sys.exit()


def picked(values: Array) -> Array:
    labels = read("labels").astype(int)[..., None]
    return np.take_along_axis(values, labels, -1)[..., 0]


kernels: dict[str, Callable[[], object]] = {
    "softmax": lambda: softmax_with_gradient(slice(None)),
    "logsumexp": lambda: logsumexp(read("x")),
    "variance": lambda: read("x").var(-1),
    "attention": lambda: attention(softmax),
    "first_row_term": lambda: softmax_with_gradient(slice(1)),
    "global_maximum": lambda: (
        read("x").max() + np.log(np.exp(read("x") - read("x").max()).sum(-1))
    ),
    "half_mean": lambda: (
        read("x").cumsum(-1, dtype=np.float16)[..., -1]
        / np.float16(read("x").shape[-1])
    ),
    "unshifted_attention": lambda: attention(
        lambda s: np.exp(s) / np.exp(s).sum(-1, keepdims=True)
    ),
    "log_of_softmax": lambda: -np.log(picked(softmax(read("x")))),
    "crashes": lambda: after(100, os.abort),
    "hangs": lambda: after(32, lambda: time.sleep(3600)),
    "writes_garbage": lambda: after(256, write_garbage),
}

with np.errstate(all="ignore"):
    np.save(folder / "y.npy", np.asarray(kernels[sys.argv[1]]()))
