"""The engine, which runs as a child process, and the messages to and from it. app/server is the other end."""

import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _tensors
from ._tensors import Array

Head = dict[str, Any]

PROGRAMS = Path(__file__).parent / "bin"
BUFFER_BYTES = 4 << 20
QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.25


def find_program(name: str) -> str:
    """The one that came with the package, or else the one on the PATH."""
    path = shutil.which(name, path=PROGRAMS) or shutil.which(name)
    if path is None:
        raise FileNotFoundError(
            f"the program {name} is not on the PATH; Ulpscope's README says how to install it"
        )
    return path


class Progress:
    """A line that tells how long work is going, where somebody watches."""

    def __init__(self, task: str) -> None:
        self.task = task
        self.detail = ""
        self._start = time.monotonic()
        self._due = self._start + QUIET_SECONDS
        self._width = 0

    def tick(self) -> None:
        now = time.monotonic()
        if now < self._due or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            return
        self._due = now + REDRAW_SECONDS
        line = f"ulpscope: {self.task}, {now - self._start:.0f} s{self.detail and ', ' + self.detail}"
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)


class Conversation:
    """One request, with all that is said until its answer."""

    def __init__(self, line: socket.socket, progress: Progress) -> None:
        self._line = line
        self.progress = progress

    def send(self, head: Head, arrays: list[Array] | None = None) -> None:
        packed = [_tensors.pack(array) for array in arrays or []]
        text = json.dumps(head | {"tensors": [layout for layout, _ in packed]}).encode()
        self._line.sendall(len(text).to_bytes(8, sys.byteorder) + text)
        for _, storage in packed:
            self._line.sendall(storage.data)
        self.progress.tick()

    def receive(self) -> tuple[Head, list[Array]]:
        while True:
            head = json.loads(self._read(int.from_bytes(self._read(8), sys.byteorder)))
            if "error" in head:
                raise ValueError(head["error"])
            if "progress" not in head:
                return head, [
                    _tensors.unpack(layout, self._read(layout["bytes"]))
                    for layout in head["tensors"]
                ]
            self.progress.detail = head["progress"]
            self.progress.tick()

    def _read(self, count: int) -> bytearray:
        buffer = bytearray(count)
        rest = memoryview(buffer)
        self._line.settimeout(REDRAW_SECONDS)
        while rest:
            try:
                part = self._line.recv_into(rest)
            except TimeoutError:
                self.progress.tick()
                continue
            if part == 0:
                raise ConnectionResetError("Ulpscope's engine has ended")
            rest = rest[part:]
        self._line.settimeout(None)
        return buffer


class Engine:
    """It ends when this process does, since its socket then closes."""

    def __init__(self) -> None:
        self._door, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl+C stops one request and not the engine.
            self.process = subprocess.Popen(
                [find_program("ulpscope-cli"), "serve"],
                stdin=theirs.fileno(),
                start_new_session=True,
            )
        self.dropped: list[int] = []

    @contextlib.contextmanager
    def converse(
        self, task: str, head: Head, arrays: list[Array] | None = None
    ) -> Iterator[Conversation]:
        """Leaving early hangs up, which stops the engine's work."""
        ours, theirs = socket.socketpair()
        progress = Progress(task)
        with ours, contextlib.ExitStack() as leaving:
            leaving.callback(progress.clear)
            with theirs:
                socket.send_fds(self._door, [b"."], [theirs.fileno()])
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
            dropped, self.dropped = self.dropped, []
            conversation = Conversation(ours, progress)
            conversation.send(
                head | {"dropped": dropped, "folder": os.getcwd()}, arrays
            )
            yield conversation


class Kept:
    """A result whose tensors the engine keeps for as long as this object lives."""

    def __init__(self, engine: Engine, number: int) -> None:
        self._engine = engine
        self._number = number
        weakref.finalize(self, lambda: engine.dropped.append(number))

    def ask(self, wish: str, **details: str) -> tuple[Head, list[Array]]:
        with self._engine.converse(
            "working", {"do": wish, "kept": self._number, **details}
        ) as conversation:
            return conversation.receive()


@functools.cache
def _engine_of(_process: int) -> Engine:
    return Engine()


def engine() -> Engine:
    """A forked process gets its own, and one that was killed is replaced."""
    if _engine_of(os.getpid()).process.poll() is not None:
        _engine_of.cache_clear()
    return _engine_of(os.getpid())


def run_command_line() -> None:
    os.execv(PROGRAMS / "ulpscope-cli", sys.argv)
