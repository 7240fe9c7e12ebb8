"""Times the Vulkan backend on a real GPU, beside PyTorch's CUDA kernels."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from statistics import geometric_mean, median

import libraries
import torch
from common import print_head, print_row, report, shape_text, write_safetensors
from peers import Tensors
from problems import Problem


def cuda_ms(work: Callable[[], object]) -> float:
    """On the device's own clock, as ours is. A graph leaves out the launches."""
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        work()
    times = []
    for _ in range(15):
        start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(median(times))


def problems_of(rng: Random) -> Iterator[Problem]:
    def problem(op: str, axis: int = -1, **shapes: tuple[int, ...]) -> Problem:
        inputs: Tensors = {name: torch.randn(shape) for name, shape in shapes.items()}
        return Problem(
            op,
            "f32",
            "normal",
            inputs,
            {"eps": 1e-5} if op.endswith("_norm") else {},
            axis,
        )

    def table(low: int, high: int) -> tuple[int, int]:
        width = rng.randint(low, high)
        return 2**25 // width, width

    for op in ("softmax", "log_softmax", "layer_norm", "rms_norm", "sum"):
        for widths in ((100, 500), (1000, 4096), (5000, 16000), (30000, 130000)):
            yield problem(op, x=table(*widths))
    for op in ("softmax", "sum"):
        yield problem(op, 0, x=table(2000, 8000))
    for op in ("gelu", "silu", "cumsum"):
        yield problem(op, x=table(1000, 8000))
    yield problem("add", a=(shape := table(1000, 8000)), b=shape)
    rows, inner, columns = (rng.randint(1500, 3000) for _ in range(3))
    yield problem("matmul", a=(rows, inner), b=(inner, columns))
    heads = (1, 8, rng.randint(800, 1200), 64)
    yield problem("attention", q=heads, k=heads, v=heads)
    side = rng.randint(48, 64)
    yield problem("conv2d", x=(8, 64, side, side), weight=(64, 64, 3, 3))


def vulkan_ms(p: Problem, path: Path, math: str) -> tuple[float, str]:
    sources = [f"{name}={path}:{name}" for name in p.inputs]
    options = [
        "--backend",
        "vulkan",
        "--math",
        math,
        "--repeat",
        "3",
        "--axis",
        str(p.axis),
    ]
    answer = report("run", p.op, *options, "--in", *sources)
    return answer["ms"]["compute"], answer["verdict"]


def time_gpu(folder: Path, seed: int) -> None:
    if not torch.cuda.is_available():
        print("\nOn a GPU: not measured, as PyTorch finds no CUDA device")
        return
    torch.backends.cudnn.allow_tf32 = False
    title = f"f32 on {torch.cuda.get_device_name()}, with --seed {seed}"
    print_head(title, "op", "shape", "strict", "native", "PyTorch", "ratio", "verdicts")
    ratios = []
    for p in problems_of(Random(seed)):
        write_safetensors(path := folder / "inputs.safetensors", p.inputs)
        (strict, first), (native, second) = (
            vulkan_ms(p, path, m) for m in ("strict", "native")
        )
        forward = libraries.FUSED.get(p.op, libraries.as_timed)
        theirs = cuda_ms(
            partial(forward, p, **{n: t.cuda() for n, t in p.inputs.items()})
        )
        ratios.append(theirs / strict)
        name = p.op + ", axis 0" * (p.axis == 0)
        shape = shape_text(next(iter(p.inputs.values())).shape)
        print_row(name, shape, strict, native, theirs, ratios[-1], f"{first}, {second}")
    copy = cuda_ms(torch.randn(2**25, device="cuda").clone)
    print(
        f"\nGeometric mean: {geometric_mean(ratios):.2f}x. A plain copy takes {copy:.3f}."
    )
