"""Scores Ulpscope's verdicts, beside two tolerance tests, on a freshly drawn corpus."""

import multiprocessing
import os
import shlex
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random
from zlib import crc32

import causes
import torch
from common import print_head, print_row
from corpus import (
    FAINT,
    INVISIBLE,
    PLANTED,
    SOUND,
    WEAK,
    Case,
    Cell,
    Selection,
    all_cells,
)
from judges import PEER_JUDGES, Answer, check_command, ulpscope_verdict
from problems import STORAGE
from sound import KERNELS

OURS = "Ulpscope"
STRICT = "Ulpscope with --require rounding"
PASSING = ("rounding", "imprecise")
# For each kind of case: its column, and the share that must be judged rightly.
TARGETS = {
    SOUND: ("sound kernels refused", 1.0),
    "16x": ("16x caught", 0.95),
    "64x": ("64x caught", 1.0),
    PLANTED: ("planted bugs caught", 0.99),
}


@dataclass
class Result:
    kind: str
    kernel: str
    dtype: str
    note: str
    problem: str
    answer: Answer = field(default_factory=Answer)
    refused_by: set[str] = field(default_factory=set)
    command: str = ""

    def __str__(self) -> str:
        kernel = f"{self.kernel} ({self.note})" if self.note else self.kernel
        return f"{kernel}: {self.problem}. {self.answer.verdict}: {self.answer.explanation}"

    @property
    def misjudged(self) -> bool:
        return self.kind in TARGETS and (OURS in self.refused_by) == (
            self.kind == SOUND
        )


def judge(case: Case, folder: Path, keep: Path | None) -> Result:
    p = case.problem
    result = Result(case.kind, case.kernel, p.dtype, case.note, str(p))
    if case.kind == INVISIBLE:
        return result
    path = folder / f"{os.getpid()}.safetensors"
    result.answer = ulpscope_verdict(case, path)
    verdict = result.answer.verdict
    result.refused_by = {name for name, refuses in PEER_JUDGES.items() if refuses(case)}
    # `convention` or a failure neither passes a sound kernel nor catches a bug.
    is_sound = case.kind in (SOUND, WEAK)
    if verdict == "wrong" or (is_sound and verdict not in PASSING):
        result.refused_by.add(OURS)
    if OURS in result.refused_by or verdict == "imprecise":
        result.refused_by.add(STRICT)
    if keep and result.misjudged:
        name = f"{case.kind}-{p.op}-{p.dtype}-{crc32(str(result).encode()):08x}"
        result.command = shlex.join(check_command(case, keep / f"{name}.safetensors"))
    return result


def judge_cell(
    cell: Cell, selection: Selection, folder: Path, keep: Path | None
) -> list[Result]:
    cases = [case for case in cell.cases() if selection.allows_kernel(case.kernel)]
    if sound := [case for case in cases if case.kind == SOUND]:
        rng = Random(repr(cell))
        cases += causes.corrupted(rng, rng.choice(sound))
    return [judge(case, folder, keep) for case in cases]


def judge_corpus(folder: Path, selection: Selection, keep: Path | None) -> list[Result]:
    work = partial(judge_cell, selection=selection, folder=folder, keep=keep)
    context = multiprocessing.get_context("spawn")  # OpenMP does not survive a fork
    with ProcessPoolExecutor(None, context, partial(torch.set_num_threads, 1)) as pool:
        batches = pool.map(work, selection.pick(all_cells(selection.seed)))
        results = [result for batch in batches for result in batch]
    return sorted(results, key=lambda result: (result.kernel, result.problem))


def of_kind(kind: str, results: list[Result]) -> list[Result]:
    return [result for result in results if result.kind == kind]


def refusals(name: str, results: list[Result]) -> str:
    count = sum(name in result.refused_by for result in results)
    return f"{count} of {len(results)} ({count / len(results):.1%})" if results else "-"


def print_misjudged(results: list[Result]) -> None:
    for kind in (SOUND, "64x", PLANTED):
        if misjudged := [r for r in of_kind(kind, results) if r.misjudged]:
            print(f"\nMisjudged {kind} cases\n", *misjudged, sep="\n- ")
    planted = of_kind(PLANTED, results)
    if misses := Counter(r.kernel for r in planted if r.misjudged):
        print_head("Missed bugs by kind", "bug", "missed", "planted")
        for bug, count in misses.most_common():
            print_row(bug, count, sum(r.kernel == bug for r in planted))


def print_set_aside(results: list[Result]) -> None:
    weak = of_kind(WEAK, results)
    print_head("Real weaknesses, counted apart", "kernel", "weakness", "refused")
    for key in sorted({(r.kernel, r.note) for r in weak}):
        print_row(*key, refusals(OURS, [r for r in weak if (r.kernel, r.note) == key]))
    print(f"\n{len(of_kind(INVISIBLE, results))} planted bugs are invisible")


def print_scores(results: list[Result]) -> None:
    columns = [column for column, _ in TARGETS.values()]
    kinds = [*TARGETS, FAINT]
    print_head("Judges", "judge", *columns, "faint bugs caught")
    for name in (OURS, STRICT, *PEER_JUDGES):
        print_row(name, *(refusals(name, of_kind(kind, results)) for kind in kinds))
    print_head("Ulpscope by dtype", "dtype", *columns)
    for dtype in STORAGE:
        part = [result for result in results if result.dtype == dtype]
        print_row(dtype, *(refusals(OURS, of_kind(kind, part)) for kind in TARGETS))
    print_head("Ulpscope on sound kernels", "kernel", *PASSING, "refused")
    for kernel in KERNELS:
        counts = Counter(
            r.answer.verdict for r in of_kind(SOUND, results) if r.kernel == kernel
        )
        passes = [counts[verdict] for verdict in PASSING]
        print_row(kernel, *passes, counts.total() - sum(passes))


def score_causes(results: list[Result]) -> bool:
    def names(group: list[Result]) -> list[str]:
        return [r.answer.fault and f"{r} [{r.answer.fault}]" for r in group]

    wrong = [r for r in results if r.answer.verdict == "wrong"]
    planted = [
        r for r in of_kind(PLANTED, wrong) if r.kernel not in causes.WITHOUT_CAUSE
    ]
    stale = [r for r in wrong if r.kernel in causes.WITHOUT_CAUSE]
    return causes.print_causes(
        [(r.kernel, r.answer.cause, bool(r.answer.fault), str(r)) for r in planted],
        names(of_kind(SOUND, results)),
        names(of_kind(causes.UNRELATED, wrong) + stale),
    )


def missed_targets(results: list[Result]) -> list[str]:
    missed = []
    for kind, (column, share) in TARGETS.items():
        right = [not result.misjudged for result in of_kind(kind, results)]
        if sum(right) < share * len(right):
            missed.append(column)
    return missed


def score_judges(folder: Path, selection: Selection, keep: Path | None) -> None:
    print(f"\nVerdicts, with --seed {selection.seed}", flush=True)
    if keep:
        keep = keep.resolve()
        keep.mkdir(parents=True, exist_ok=True)
    if not (results := judge_corpus(folder, selection, keep)):
        sys.exit("No case matches --only")
    if keep:
        entries = [f"# {r.kind}, {r}\n{r.command}\n\n" for r in results if r.command]
        (keep / "commands.txt").write_text("".join(entries))
    print_misjudged(results)
    print_set_aside(results)
    print_scores(results)
    if missed := missed_targets(results) + ["causes"] * (not score_causes(results)):
        sys.exit(f"\nTargets missed: {', '.join(missed)}")
