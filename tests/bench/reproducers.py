"""Checks that a reproducer's script passes exactly when `check` did."""

import io
import runpy
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

from bugs import BUGS
from corpus import PLANTED, SOUND, Case, Cell, Selection, plant, sound_cases
from judges import check_command
from problems import OPS, STORAGE, USUAL_SPREADS, draw


def sound_and_buggy(cell: Cell, backward: bool) -> list[Case]:
    rng = Random(f"{cell} {backward}")
    p = draw(rng, cell.op, cell.dtype, cell.spread, backward)
    cases = [c for c in sound_cases(p) if c.kind == SOUND and c.problem.dy is p.dy]
    bugs = [name for name, bug in BUGS.items() if cell.op in bug.ops]
    rng.shuffle(bugs)
    planted = (plant(rng, replace(cell, bug=bug), backward) for bug in bugs)
    return [rng.choice(cases), next(case for case in planted if case.kind == PLANTED)]


def disagreement(case: Case, folder: Path) -> str:
    """What went amiss, or nothing."""
    command = check_command(case, folder / "case.safetensors")
    command += ["--reproducer", str(folder / "reproducer")]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    status = f"check exits {done.returncode} {done.stderr}".strip()
    try:
        with redirect_stdout(io.StringIO()):
            runpy.run_path(str(folder / "reproducer/reproduce.py"), run_name="__main__")
    except AssertionError as error:
        return "" if done.returncode else f"{status}, but the script fails: {error}"
    except (Exception, SystemExit) as error:  # noqa: BLE001 - each is a finding
        return f"{status}, and the script raises {error!r}"
    return f"{status}, but the script passes" if done.returncode else ""


def check_reproducers(folder: Path, selection: Selection) -> None:
    print(f"\nReproducers, with --seed {selection.seed}\n", flush=True)
    rng = Random(selection.seed)
    cells = [
        Cell(str(selection.seed), op, dtype, rng.choice(USUAL_SPREADS))
        for op, dtype in product(OPS, STORAGE)
    ]
    findings = []
    for cell, backward in product(selection.pick(cells), (False, True)):
        for case in sound_and_buggy(cell, backward):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                findings.append(disagreement(case, Path(scratch)))
            if findings[-1]:
                print(f"- {case.kernel}: {case.problem}. {findings[-1]}")
    print(f"{findings.count('')} of {len(findings)} reproducers agree with check")
    if any(findings):
        sys.exit(1)
