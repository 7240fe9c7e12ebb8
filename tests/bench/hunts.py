"""Scores `hunt` on the kernels of tests/kernels, beside uniform inputs with assert_close."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from common import print_head, print_row, report
from corpus import Selection

KERNELS = Path(__file__).parents[1] / "kernels"
SECONDS = 10
SMALL = ["--longest", "128", "--seconds", "2"]
USUAL_SHAPES = ["4,64", "16,1024", "8,4096"]


@dataclass
class Kernel:
    is_sound: bool
    op: str
    kind: str
    name: str
    flags: list[str]
    has_gradients: bool


def flags_for(
    kind: str, words: list[str], defined: list[str], place: Path
) -> list[str]:
    if kind == "formula":
        return ["--formula", " ".join(words)]
    if kind == "command":
        line = [sys.executable, str(KERNELS / "command.py"), words[0]]
        return ["--command", shlex.join(line)]
    text = (KERNELS / f"{words[0]}.toml").read_text()
    text = text.replace('source = "', f'source = "{KERNELS}/')
    defines = ", ".join(f"{word} = 1" for word in defined + words[1:])
    place.write_text(f"{text}defines = {{ {defines} }}\n")
    return ["--shader", str(place)]


def suite(folder: Path) -> Iterator[Kernel]:
    for number, line in enumerate((KERNELS / "suite.txt").read_text().splitlines()):
        if line.startswith("#"):
            continue
        state, op, dtype, kind, *words = line.split()
        flags = flags_for(kind, words, [op, dtype], folder / f"{number}.toml")
        yield Kernel(
            state == "sound",
            op,
            kind,
            " ".join([op, dtype, kind, *words]),
            ["--dtype", dtype, *flags],
            "--gradients" in words,
        )


def fails_usual_test(kernel: Kernel, seed: int, folder: Path) -> bool:
    """Values in [0, 1) on a few round shapes. Like an assertion, it sees no stray write."""
    first = {"matmul": "a", "attention": "q"}.get(kernel.op, "x")
    for shape in USUAL_SHAPES:
        inputs = [f"{first}=uniform({shape},seed={seed})"]
        inputs += ["dy=normal"] if kernel.has_gradients else []
        inputs += ["mask=causal"] if kernel.op == "masked_softmax" else []
        others = {"matmul": "b", "attention": "kv"}.get(kernel.op, "")
        inputs += [f"{name}=uniform(seed={ord(name)})" for name in others]
        inputs += ["labels=integers"] if kernel.op == "cross_entropy" else []
        problem = [kernel.op, *kernel.flags[:2], "--in", *inputs]
        result = report("run", *problem, *kernel.flags[2:], "--out", str(folder))
        if kernel.kind == "formula":
            result = report("check", *problem, "--got", f"y={folder}/y.npy")
        if not result.get("assert_close", {}).get("passes"):
            return True
    return False


def score_hunts(folder: Path, selection: Selection) -> None:
    print_head(
        f"Hunts, with --seed {selection.seed}",
        *["kernel", "sound", "hunt", "s to it", "s in all", "cases", "uniform inputs"],
    )
    counts: Counter[tuple[bool, str]] = Counter()
    rates: dict[str, list[list[float]]] = {}
    for kernel in suite(folder):
        if not all(word in kernel.name.split() for word in selection.words):
            continue

        hunt = report(
            *["hunt", kernel.op, *kernel.flags, "--seed", str(selection.seed)],
            *(["--gradients"] if kernel.has_gradients else []),
        )
        seconds = hunt.get("seconds_to_failure", 0.0)
        edges = [failure["edge"] for failure in hunt["failures"]]
        usual = fails_usual_test(kernel, selection.seed, folder)
        counts[kernel.is_sound, "all"] += 1
        counts[kernel.is_sound, "hunt"] += bool(edges) and (
            kernel.is_sound or seconds < SECONDS
        )
        counts[kernel.is_sound, "usual"] += usual
        if kernel.is_sound:
            small = report("hunt", kernel.op, *kernel.flags, *SMALL)
            rates.setdefault(kernel.kind, []).append(
                [run["cases"] / run["seconds"] for run in (small, hunt)]
            )
        print_row(
            *[kernel.name, "yes" if kernel.is_sound else "no"],
            *[edges[0] if edges else "nothing", seconds, hunt["seconds"]],
            str(hunt["cases"]),
            "fail" if usual else "pass",
        )

    print_head("Flagged", "kernels", "count", "by hunt", "by uniform inputs")
    for is_sound, name in [(False, "buggy"), (True, "sound")]:
        print_row(name, *(counts[is_sound, key] for key in ["all", "hunt", "usual"]))
    print_head("Cases a second", "kind", "lengths", "least", "median", "most")
    for kind, pairs in rates.items():
        for name, values in zip(
            ["up to 128", "all"], zip(*pairs, strict=True), strict=True
        ):
            print_row(kind, name, min(values), median(values), max(values))
