"""Ulpscope and the two usual tolerance tests, each asked whether a case is wrong."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch
from common import CLI, write_safetensors
from corpus import Case, worst_error
from libraries import eager_pytorch, true_values


def check_command(case: Case, path: Path) -> list[str]:
    """Writes the case to that file, which the command then reads."""
    p = case.problem
    inputs = p.inputs | ({} if p.dy is None else {"dy": p.dy})
    # An fp8 result is widened, as a user would to save it.
    outputs = {n: t.float() if t.itemsize == 1 else t for n, t in case.outputs.items()}
    write_safetensors(path, {n: t.contiguous() for n, t in (inputs | outputs).items()})
    command = [CLI, "check", p.op, "--threads", "1"]
    for option, names in (("--in", inputs), ("--got", outputs)):
        command += [option, *(f"{name}={path}:{name}" for name in names)]
    for name, value in p.parameters.items():
        command += ["--set", f"{name}={str(value).lower()}"]
    return command + ["--axis", str(p.axis)] * (p.axis != -1)


@dataclass
class Answer:
    verdict: str = ""
    explanation: str = ""
    fault: str = ""  # the first match with its detail, unless that is a listed recipe
    cause: str = ""  # the first match, or failing that how the errors look


def ulpscope_verdict(case: Case, path: Path) -> Answer:
    """A refused request or a crash is the verdict `failed`."""
    command = [*check_command(case, path), "--json"]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        return Answer("failed", f"exit status {done.returncode}: {done.stderr.strip()}")
    answer = json.loads(done.stdout)
    first = next(iter(answer["match_details"]), None)
    match = f"{first['name']}: {first['detail']}" if first else ""
    fault = match if first and first["kind"] == "fault" else ""
    cause = match or " ".join(answer["signs"])
    return Answer(answer["verdict"], answer["explanation"], fault, cause)


def assert_close_refuses(case: Case) -> bool:
    truth = case.problem.stored(true_values(case.problem))
    try:
        for name, got in case.outputs.items():
            torch.testing.assert_close(got, truth[name], equal_nan=True)
    except AssertionError:
        return True
    return False


def twice_eager_refuses(case: Case) -> bool:
    """The rule of FlashAttention's tests."""
    p = case.problem
    truth, eager = true_values(p), p.stored(eager_pytorch(p))
    return any(
        worst_error(got, truth[name]) > 2 * worst_error(eager[name], truth[name])
        for name, got in case.outputs.items()
    )


PEER_JUDGES = {
    "torch.testing.assert_close": assert_close_refuses,
    "twice plain PyTorch's error": twice_eager_refuses,
}
