"""A pytest plugin: how long a test may take, and what becomes of its processes when it fails."""

from contextlib import suppress

import psutil
import pytest

BUILDING_SECONDS = 1800
"""The timeout of a test that may be the first to download and build an environment."""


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
