"""A pytest plugin: the order of the tests, their timeouts, and the end of a failed test's processes."""

import compileall
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests import bare

BUILDING_SECONDS = 1800
"""The timeout of a test that may be the first to download and build an environment."""


def pytest_configure():
    # Where a CI job forbids bytecode, every command and every trial would compile its source again.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)
    bare.make()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Workers take whole files in this order, and the longest go first so that none is left for the end."""
    seconds = Counter()
    for item in items:
        marks = {mark.name: mark for mark in item.iter_markers()}
        if builds := "engine" in marks or "packages" in marks:
            item.add_marker(pytest.mark.timeout(BUILDING_SECONDS))
        if is_command := "forks" in item.fixturenames and "fast" not in marks:
            item.add_marker(pytest.mark.slow)
        guess = (15 if builds else 4) if is_command or "slow" in marks else (3 if builds else 0.1)
        seconds[item.path] += marks["slow"].kwargs.get("seconds", guess) if "slow" in marks else guess
    items.sort(key=lambda item: (-seconds[item.path], item.path))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    before = set(psutil.pids())
    try:
        return (yield)
    except BaseException:
        end([child for child in psutil.Process().children() if child.pid not in before])
        raise


def end(children):
    """They are asked first, so that an envlag among them removes its containers."""
    below = []
    for child in children:
        with suppress(psutil.NoSuchProcess):
            below += child.children(recursive=True)
            child.terminate()
    for process in [*psutil.wait_procs(children, timeout=10)[1], *below]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
