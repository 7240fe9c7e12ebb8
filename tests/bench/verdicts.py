"""Checks that PyTorch's own outputs get the verdicts that they should.

With a second argument, also writes the smaller outputs there, as the tests' fixture.
"""

import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
SHAPES = [(3, 200), (2, 4099), (1, 128256), (64, 50257)]
OPS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "silu": F.silu,
    "sum": lambda x: x.sum(-1),
    "gelu": F.gelu,
}


def write_safetensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    codes = {dtype: name.upper() for name, dtype in DTYPES.items()}
    header, data = {}, b""
    for name, tensor in tensors.items():
        raw = tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes()
        header[name] = {
            "dtype": codes[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [len(data), len(data) + len(raw)],
        }
        data += raw
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def generated(cli: str, folder: Path, source: str, dtype: str) -> torch.Tensor:
    command = [cli, "show", source, "--dtype", dtype, "--out", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    return torch.from_numpy(np.load(folder / "x.npy")).to(DTYPES[dtype])


def verdict(cli: str, path: Path, op: str, tensors: dict[str, torch.Tensor]) -> str:
    write_safetensors(path, tensors)
    command = [cli, "check", op, "--json", "--got", f"y={path}:y", "--in"]
    command += [f"{name}={path}:{name}" for name in tensors if name != "y"]
    answer = subprocess.run(command, check=False, capture_output=True)
    return str(json.loads(answer.stdout)["verdict"])


def main(cli: str, fixture: str = "") -> None:
    kept = {}
    checks = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for dtype, (rows, width) in [(d, s) for d in DTYPES for s in SHAPES]:
            x = generated(cli, folder, f"normal({rows},{width},seed=1,scale=3)", dtype)
            b = generated(cli, folder, f"normal({width},4,seed=2)", dtype)
            cases = {op: {"x": x, "y": function(x)} for op, function in OPS.items()}
            cases["matmul"] = {"a": x, "b": b, "y": x @ b}
            for op, tensors in cases.items():
                if op == "gelu" and dtype != "f32":
                    continue
                y = tensors["y"]
                spoilt = y.flatten().clone()
                spoilt[spoilt.abs().argmax()] *= 1.001
                trials = [(y, "imprecise" if op == "gelu" else "rounding")]
                trials += [(torch.zeros_like(y), "wrong")]
                trials += [(spoilt.reshape(y.shape), "wrong")] * (dtype == "f32")
                for got, wanted in trials:
                    found = verdict(cli, folder / "t", op, tensors | {"y": got})
                    if found != wanted:
                        sys.exit(f"{op} {dtype} {x.shape}: {found}, not {wanted}")
                    checks += 1
                long_softmax = (op, dtype, rows) == ("softmax", "bf16", 1)
                if (y.numel() <= 600 and rows < 64) or long_softmax:
                    kept[f"{op} {dtype} {rows}x{width}"] = y
    print(f"PyTorch {torch.__version__}: {checks} verdicts as expected")
    if fixture:
        write_safetensors(Path(fixture), kept)


if __name__ == "__main__":
    main(*sys.argv[1:])
