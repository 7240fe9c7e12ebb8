"""The result of a check or a hunt, as text, as data and as a picture."""

import html
import math
import os
import shlex
import tempfile
from typing import Any

from ._engine import Engine, Head, Kept
from ._tensors import Convert

VERDICT_COLOURS = {
    "rounding": "#1a7f4b",
    "imprecise": "#a86400",
    "convention": "#5b5fc7",
    "wrong": "#cf2e2e",
}
# Each colour is for errors up to so many ULPs.
ERROR_COLOURS = {
    1: "#eef1f5",
    4: "#fde3a7",
    64: "#f9b256",
    4096: "#e8602c",
    math.inf: "#9d1230",
}
SPECIAL_COLOUR = "#b01fd6"


def scratch_path(name: str) -> str:
    """It stays after this process, so that a command in a test's log still works."""
    return os.path.join(tempfile.mkdtemp(prefix="ulpscope-"), f"{name}.ulpscope")


def headline_html(word: str, colour: str, text: str) -> str:
    badge = f"background:{colour};color:#fff;border-radius:4px;padding:1px 7px;font-weight:600"
    return f'<p style="max-width:48em"><span style="{badge}">{word}</span> {html.escape(text)}</p>'


def picture_html(picture: Head) -> str:
    def colour(ulps: float | None) -> str:
        return (
            SPECIAL_COLOUR
            if ulps is None
            else next(c for most, c in ERROR_COLOURS.items() if abs(ulps) <= most)
        )

    columns = picture["columns"]
    rows = len(picture["ulps"]) // columns
    cells = "".join(
        f'<rect x="{at % columns}" y="{at // columns}" width="1" height="1" fill="{colour(ulps)}"/>'
        for at, ulps in enumerate(picture["ulps"])
    )
    key = {
        f"≤ {most:,}" if most < math.inf else "more": c
        for most, c in ERROR_COLOURS.items()
    }
    legend = " ".join(
        f'<span style="color:{c};margin-left:.7em">■</span> {words}'
        for words, c in (key | {"NaN or infinity": SPECIAL_COLOUR}).items()
    )
    return (
        f'<svg viewBox="0 0 {columns} {rows}" width="{min(576, 24 * columns)}" height="{min(192, 24 * rows)}" '
        f'preserveAspectRatio="none" shape-rendering="crispEdges">{cells}</svg>'
        f'<p style="font-size:85%">Error of {html.escape(picture["output"])} in ULPs, '
        f"{picture['shape'][0]:,} × {picture['shape'][1]:,}: {legend}</p>"
    )


class Report:
    """What `check` or `hunt` found. It is true if the command line would have exited 0."""

    def __init__(self, engine: Engine, reply: Head, convert: Convert) -> None:
        #: All that `ulpscope-cli --json` prints.
        self.json: dict[str, Any] = reply["json"]
        self.verdict: str = self.json["verdict"]
        self.explanation: str = self.json["explanation"]
        self.matches: list[str] = self.json["matches"]
        #: The figures of each output, by its name.
        self.outputs: dict[str, dict[str, Any]] = self.json.get("outputs", {})
        self.passed: bool = reply["passed"]
        self._text: str = reply["text"]
        self._kept = Kept(engine, reply["kept"]) if "kept" in reply else None
        self._convert = convert

    @property
    def inputs(self) -> dict[str, Any]:
        """The tensors that were judged. For a hunt they are those of its smallest failure, if it had one."""
        if self._kept is None:
            return {}
        head, arrays = self._kept.ask("inputs")
        return dict(zip(head["inputs"], map(self._convert, arrays)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an experiment, which the window and the command line open."""
        if self._kept is None:
            raise ValueError("the hunt found no failure, so there is nothing to save")
        self._kept.ask("save", path=os.fspath(path))

    def assert_sound(self) -> None:
        __tracebackhide__ = True
        if self.passed or self._kept is None:
            return
        path = scratch_path(self.json["op"])
        inputs = self._kept.ask("slice", path=path)[0]["text"]
        raise AssertionError(
            f"{self!r}\n\nIt fails on:\n{inputs}\nOpen it with: ulpscope {shlex.quote(path)}"
        )

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self._text.rstrip()

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.explanation}"

    def _repr_html_(self) -> str:
        picture = self._kept.ask("picture")[0] if self._kept else {}
        headline = headline_html(
            self.verdict, VERDICT_COLOURS[self.verdict], self.explanation
        )
        return headline + (picture_html(picture) if "ulps" in picture else "")
