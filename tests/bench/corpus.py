"""What judges are tried on: sound outputs, moved elements and planted bugs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from random import Random

import sound
import torch
from bugs import BUGS
from libraries import true_values
from peers import Tensors
from problems import NORMS, OPS, STORAGE, USUAL_SPREADS, Problem, draw
from weaknesses import weakness_of

SOUND, WEAK = "sound", "weak"
PLANTED, FAINT, INVISIBLE = "planted", "faint", "invisible"
MOVED = {"16x": 16, "64x": 64}
ROUNDS = {"attention": 3} | dict.fromkeys(NORMS, 2)  # they have the most variants
PLANTINGS = 12  # of each bug in each dtype
ATTEMPTS = 40  # to draw a problem in which a bug changes anything


@dataclass
class Case:
    kind: str
    problem: Problem
    kernel: str  # or the bug's name
    outputs: Tensors
    note: str = ""


@dataclass(frozen=True)
class Cell:
    """A problem yet to be drawn. Its seed is its own, so a filtered run repeats it."""

    seed: str
    op: str
    dtype: str
    spread: str
    bug: str = ""

    def cases(self) -> list[Case]:
        rng = Random(repr(self))
        if self.bug:
            return [plant(rng, self)]
        p = draw(rng, self.op, self.dtype, self.spread, backward=rng.random() < 0.65)
        cases = list(sound_cases(p))
        # With equal inputs the worst error is a single draw, and often exactly 0.
        moved = moved_cases(rng, p, cases) if self.spread in USUAL_SPREADS else ()
        return [*cases, *moved]


@dataclass(frozen=True)
class Selection:
    seed: int
    words: list[str] = field(default_factory=list)
    sample: int = 0

    def allows(self, name: str, among: tuple[str, ...]) -> bool:
        return name in self.words or not set(among) & set(self.words)

    def allows_kernel(self, name: str) -> bool:
        others = set(self.words) - {*OPS, *STORAGE}
        return all(word.lower() in name.lower() for word in others)

    def pick(self, cells: list[Cell]) -> list[Cell]:
        cells = [
            cell
            for cell in cells
            if self.allows(cell.op, OPS)
            and self.allows(cell.dtype, STORAGE)
            and any(map(self.allows_kernel, [cell.bug] if cell.bug else sound.KERNELS))
        ]
        size = min(self.sample or len(cells), len(cells))
        return Random(self.seed).sample(cells, size)


def all_cells(seed: int) -> list[Cell]:
    rng = Random(seed)
    cells = []
    for op, dtype in product(OPS, STORAGE):
        spreads = [*USUAL_SPREADS * ROUNDS.get(op, 1), *["constant"] * rng.randrange(2)]
        cells += [Cell(f"{seed} {i}", op, dtype, s) for i, s in enumerate(spreads)]
    for name, bug in BUGS.items():
        for dtype, i in product(bug.dtypes, range(PLANTINGS)):
            op, spread = rng.choice(bug.ops), rng.choice(bug.spreads)
            cells.append(Cell(f"{seed} {i}", op, dtype, spread, name))
    return cells


def distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """An infinity or NaN is at 0 from its like, and infinitely far from all else."""
    a, b = a.double(), b.double()
    same = (a == b) | (a.isnan() & b.isnan())
    return (a - b).abs().nan_to_num(torch.inf, torch.inf).masked_fill(same, 0)


def worst_error(got: torch.Tensor, truth: torch.Tensor) -> float:
    """An overflow is no error where the true value overflows too."""
    overflows_rightly = (
        distance(got, truth.to(got.dtype)) == 0
    ) & ~got.double().isfinite()
    return float(distance(got, truth).masked_fill(overflows_rightly, 0).max())


def identical(a: Tensors, b: Tensors) -> bool:
    return not any(distance(a[name], b[name]).any() for name in a)


def sound_cases(p: Problem) -> Iterator[Case]:
    outputs = {name: p.stored(kernel(p)) for name, kernel in sound.KERNELS.items()}
    if identical(outputs["loops with shortcuts"], outputs["f32 loops"]):
        del outputs["loops with shortcuts"]
    for kernel, stored in outputs.items():
        problem = p if set(stored) - {"y", "lse"} else replace(p, dy=None)
        if stored and (weakness := weakness_of(kernel, p)):
            yield Case(WEAK, problem, kernel, stored, weakness.reason)
            stored = {name: stored[name] for name in weakness.spares}
        if stored:
            yield Case(SOUND, problem, kernel, stored)


def ulps(values: torch.Tensor) -> torch.Tensor:
    limits = torch.finfo(values.dtype)
    magnitude = values.double().abs().clamp(min=limits.smallest_normal)
    return magnitude.log2().floor().exp2() * limits.eps


def moved_cases(rng: Random, p: Problem, cases: list[Case]) -> Iterator[Case]:
    for name, truth in true_values(p).items():
        having = [case for case in cases if case.kind == SOUND and name in case.outputs]
        worst = max(worst_error(case.outputs[name], truth) for case in having)
        case = rng.choice(having)
        output = case.outputs[name]
        if not (finite := output.double().isfinite().nonzero().tolist()):
            continue
        index = tuple(rng.choice(finite))
        unit = rng.choice([-1, 1]) * max(worst, float(ulps(output[index])) / 2)
        for kind, factor in MOVED.items():
            moved = output.double()
            moved[index] += factor * unit
            outputs = case.outputs | {name: moved.to(output.dtype)}
            note = f"{name}{list(index)} moved by {factor * unit:.3g}"
            yield replace(case, kind=kind, outputs=outputs, note=note)


def kind_of_bug(p: Problem, clean: Tensors, buggy: Tensors) -> str:
    """How far any judge could be asked to see the bug; no judge has a say in this.

    It is visible if it changes what is stored, and its effect before the store is over
    4 times the error of plain sequential f32 arithmetic, both as root mean squares.
    It is still faint if a sound kernel's shortcut could look the same: if it changes
    under 8 elements by at most 2 ULP, or is under a quarter of the kernel's own error.
    """
    truth, plain = true_values(p), sound.KERNELS["f32 loops"](p)
    stored_clean, stored_buggy = p.stored(clean), p.stored(buggy)

    def kind_in(name: str) -> str:
        change = distance(stored_buggy[name], stored_clean[name])
        effect = distance(buggy[name], clean[name]).norm()
        if not (
            change.any() and effect > 4 * distance(plain[name], truth[name]).norm()
        ):
            return INVISIBLE
        is_wide = change.count_nonzero() >= 8
        is_deep = (change > 2 * ulps(stored_clean[name])).any()
        stands_out = effect > distance(clean[name], truth[name]).norm() / 4
        return PLANTED if (is_wide or is_deep) and stands_out else FAINT

    return min(map(kind_in, clean), key=[PLANTED, FAINT, INVISIBLE].index)


def plant(rng: Random, cell: Cell, backward: bool | None = None) -> Case:
    """Draws until the bug is reached: it may need a mask, a tail or a backward pass."""
    for _ in range(ATTEMPTS):
        has_dy = rng.random() < 0.5 if backward is None else backward
        p = draw(rng, cell.op, cell.dtype, cell.spread, has_dy)
        host, style = rng.choice(list(sound.LOOPS.items()))
        clean = sound.compute(style, p)
        buggy = sound.compute(style, p, BUGS[cell.bug].edits)
        if not identical(clean, buggy):
            kind = kind_of_bug(p, clean, buggy)
            return Case(kind, p, cell.bug, p.stored(buggy), f"in {host}")
    return Case(INVISIBLE, p, cell.bug, {})
