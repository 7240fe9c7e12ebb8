import multiprocessing
import os
import re
import signal
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import ulpscope
from ulpscope._engine import engine

ROOT = Path(__file__).parents[2]


def passes(factor):
    x = np.arange(1, 9, dtype=np.float32)
    return bool(ulpscope.check("relu", got=x * factor, x=x))


def engine_ticks():
    fields = Path(f"/proc/{engine().process.pid}/stat").read_text().split()
    return int(fields[13]) + int(fields[14])


def test_long_work_shows_progress_and_ctrl_c_stops_it(capsys, monkeypatch):
    earlier = ulpscope.check("relu", got=[1], x=[1])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    threading.Timer(
        2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt):
        ulpscope.hunt("softmax", recipe="stable", seconds=600)
    assert re.search(r"hunting softmax, \d s, [\d,]+ cases", capsys.readouterr().err)
    for _ in range(100):
        before = engine_ticks()
        time.sleep(0.3)
        if engine_ticks() == before:
            break
    else:
        pytest.fail("the engine still works on the hunt")
    assert earlier.inputs["x"].tolist() == [1] and passes(1)


def test_threads_and_forks_get_their_own_answers():
    factors = [1, 2] * 10
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(passes, factors)) == [True, False] * 10
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map(passes, factors) == [True, False] * 10


def test_an_engine_that_was_killed_is_replaced():
    engine().process.kill()
    engine().process.wait()
    assert passes(1)


def test_show_opens_the_report_in_the_window(tmp_path, monkeypatch):
    window = tmp_path / "ulpscope"
    window.write_text('#!/bin/sh\nexec ulpscope-cli check "$1"\n')
    window.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert ulpscope.show(ulpscope.check("relu", got=[2], x=[1])).wait() == 1


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch, capsys):
    """A comment after `print` gives the start of what is printed, with ... for any gap."""
    monkeypatch.chdir(tmp_path)
    code = "".join(
        map(
            textwrap.dedent,
            re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL),
        )
    )
    exec(code, {})  # noqa: S102
    printed = capsys.readouterr().out
    promises = re.findall(r"print\(.*\)\s+# (.*)", code)
    assert promises
    for promise in promises:
        assert re.search(
            "^" + re.escape(promise).replace(r"\.\.\.", ".*"), printed, re.MULTILINE
        ), printed
