"""The terminal's tables."""

from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from envlag.render.sharing import printable


class _Table(Table):
    """A name in it cannot send codes to the terminal."""

    def add_row(self, *entries: Any, **options: Any) -> None:
        for entry in entries:
            if isinstance(entry, Text):
                entry.plain = printable(entry.plain)
        super().add_row(*(printable(each) if isinstance(each, str) else each for each in entries), **options)


def table(*headings: str) -> Table:
    return _Table(*map(printable, headings), box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
