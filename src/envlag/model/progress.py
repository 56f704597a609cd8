"""How the stages tell whoever is watching what they do. They never print."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from envlag.model.verdict import Comparison

Advance = Callable[[int], None]


class Progress:
    """Watches in silence. The command line has one that draws."""

    @contextmanager
    def step(self, what: str, size: int | None = None, *, quiet: bool = False) -> Iterator[Advance]:
        """Something that takes a while: `size` bytes, if known. A `quiet` one leaves no line behind."""
        yield lambda done: None

    def say(self, text: str) -> None:
        """A notice, or a stage's result."""

    def decided(self, comparison: Comparison) -> None:
        """A verdict that no further round will change."""
