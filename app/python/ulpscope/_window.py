"""Opens a result in the window."""

import subprocess

from ._engine import find_program
from ._report import Report, scratch_path
from ._trace import Trace


def show(result: Report | Trace) -> subprocess.Popen[bytes]:
    """Returns at once. The window is the program `ulpscope`, which is installed apart from this package."""
    program = find_program("ulpscope")
    path = scratch_path(type(result).__name__.lower())
    result.save(path)
    return subprocess.Popen(
        [program, path], stdin=subprocess.DEVNULL, start_new_session=True
    )
