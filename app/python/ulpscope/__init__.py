"""Judges the numerics of tensor ops: one output, a whole kernel, or every op of a model."""

from ._judging import assert_sound, check, hunt
from ._report import Report
from ._trace import Node, Trace, trace
from ._window import show

__all__ = ["Node", "Report", "Trace", "assert_sound", "check", "hunt", "show", "trace"]
