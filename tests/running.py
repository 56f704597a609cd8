"""A pytest plugin: how long a test may take, and what becomes of its processes when it fails."""

import compileall
import os
import sys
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


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("engine") or item.get_closest_marker("packages"):
            item.add_marker(pytest.mark.timeout(BUILDING_SECONDS))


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
