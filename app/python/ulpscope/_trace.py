"""The result of tracing a model."""

import dataclasses
import html
import math
import os
from collections.abc import Sequence
from typing import Any

from ._engine import Engine, Head, Kept, engine
from ._report import VERDICT_COLOURS, headline_html


@dataclasses.dataclass(frozen=True, repr=False)
class Node:
    """One op of a traced model. docs/python.md defines each field."""

    module: str
    op: str
    operator: str
    backward: bool
    verdict: str
    explanation: str
    problem: str | None
    description: str
    min: float | None
    max: float | None
    nan: int
    posinf: int
    neginf: int
    largest: float
    drift: float | None
    inherited: float
    made: float | None
    headroom: dict[str, float]

    def __repr__(self) -> str:
        place = f"{self.module}: " if self.module else ""
        return f"<{place}{self.operator}{' (backward)' if self.backward else ''}, {self.problem or self.verdict}. {self.explanation}>"


def node_of(entry: Head) -> Node:
    headroom = {
        dtype: math.inf if times is None else times
        for dtype, times in entry["headroom"].items()
    }
    return Node(**entry | {"headroom": headroom})


class Trace:
    """Every op of one run of a model, in order."""

    def __init__(self, server: Engine, reply: Head) -> None:
        self.json: dict[str, Any] = reply["json"]
        self.nodes = [node_of(entry) for entry in self.json["nodes"]]
        first = self.json["first_problem"]
        self.first_problem: Node | None = None if first is None else self.nodes[first]
        #: By dtype, the modules that have a value past its range.
        self.must_stay_wide: dict[str, list[str]] = self.json["must_stay_wide"]
        self._text: str = reply["text"]
        self._kept = Kept(server, reply["kept"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that the window and `ulpscope-cli show` open."""
        self._kept.ask("save", path=os.fspath(path))

    def __bool__(self) -> bool:
        return self.first_problem is None

    def __str__(self) -> str:
        return self._text.rstrip()

    def __repr__(self) -> str:
        return str(self.json["summary"])

    def _repr_html_(self) -> str:
        word, verdict = ("sound", "rounding") if self else ("problem", "wrong")
        table = f"<details><summary>All {len(self.nodes):,} ops</summary><pre>{html.escape(str(self))}</pre></details>"
        return headline_html(word, VERDICT_COLOURS[verdict], repr(self)) + table


def trace(
    model: Any,
    /,
    *inputs: Any,
    backward: bool = False,
    keep: str | Sequence[str] = (),
    **named_inputs: Any,
) -> Trace:
    """Runs a PyTorch model, or a function of tensors, once on the inputs, and judges each op.

    `keep` names modules whose tensors are kept whole, to be opened in the window.
    """
    from ._recording import record  # it imports PyTorch

    server = engine()
    request = {"do": "trace", "keep": [keep] if isinstance(keep, str) else list(keep)}
    with server.converse("tracing", request) as conversation:
        record(conversation, model, inputs, named_inputs, backward)
        conversation.send({})
        return Trace(server, conversation.receive()[0])
