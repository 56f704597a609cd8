"""A busy host: a program on every core, which works and rests in spells."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

_SPELL = 3.0  # seconds, on average, of work and then of rest


def _neighbour(began: float, parent: int) -> None:
    """All of them draw the same spells, as the workers of one job would."""
    random, until = Random(0), began
    while os.getppid() == parent:
        until += random.expovariate(1 / _SPELL)
        while time.monotonic() < until:
            pass
        until += random.expovariate(1 / _SPELL)
        time.sleep(max(0, until - time.monotonic()))


@contextmanager
def busy_host() -> Iterator[None]:
    context, given = multiprocessing.get_context("fork"), (time.monotonic(), os.getpid())
    neighbours = [context.Process(target=_neighbour, args=given) for _ in range(os.cpu_count() or 1)]
    try:
        for neighbour in neighbours:
            neighbour.start()
        yield
    finally:
        for neighbour in neighbours:
            if neighbour.is_alive():
                neighbour.kill()
                neighbour.join()
