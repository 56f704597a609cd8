"""Blocks on a terminal. Only tables are wrapped here, so that a path or a command can be copied whole."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from rich import box, table
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from envlag.model.shell import nearby
from envlag.render.blocks import (
    Block,
    Command,
    Headline,
    Items,
    Link,
    Log,
    Paragraph,
    Section,
    Table,
    Tone,
    entry,
)
from envlag.render.redaction import prepared

_STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "notice": "yellow",
    "failed": "red",
    "slower": "bold red",
    "faster": "bold green",
    "same": "green",
    "inconclusive": "yellow",
}
_LABEL = 7
"""The least width of a label, so that a fix lines up with its cause."""


def draw(console: Console, blocks: Sequence[Block | None]) -> None:
    """An empty line comes before each block, but not between those of one section."""
    for block in prepared(blocks, "terminal"):
        console.print()
        _draw(console, block, "")


def _draw(console: Console, block: Block | None, margin: str) -> None:
    if isinstance(block, Section):
        if block.title:
            console.print(Text(margin + block.title, "bold"), soft_wrap=True)
        for inner in block.blocks:
            _draw(console, inner, margin + "  " * bool(block.title))
    elif isinstance(block, Table) and not block.prose:
        if block.title:
            console.print(Text(margin + block.title, "bold"), soft_wrap=True)
        grid = _grid(block, console.width - len(margin))
        console.print(Padding(grid, (0, 0, 0, len(margin)), expand=False) if margin else grid)
    else:
        for text, style in _lines(block):
            console.print(Text(indent(text, margin), style), soft_wrap=True)


def _lines(block: Block | None) -> Iterator[tuple[str, str]]:
    match block:
        case Headline():
            yield block.whole, "bold"
        case Paragraph():
            yield (f"{block.label}: " if block.label else "") + block.text, _STYLES[block.tone]
            yield from ((indent(line, "  "), "") for line in block.details)
        case Items():
            yield from ((line, "") for line in block.lines)
        case Command():
            label = f"{block.label}: ".ljust(_LABEL) if block.label else "  "
            for number, line in enumerate(block.lines):
                yield (" " * len(label) if number else label) + line, "bold green" if block.label else "green"
        case Log():
            yield indent(block.text.rstrip(), "    "), ""
        case Link():
            yield f"{block.text}: {nearby(block.folder / block.file)}", ""
        case Table():
            for first, *others in ([entry(cell) for cell in row] for row in block.rows):
                yield first.text, _STYLES[first.tone]
                for column, cell in zip(block.columns[1:], others, strict=True):
                    if cell.text or cell.detail:
                        yield f"  {entry(column).text}: {cell.spelled}", _STYLES[cell.tone]


def _grid(block: Table, room: int) -> table.Table:
    """Where it is too wide, headings and names give way before figures do."""
    grid = table.Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    columns = {n: [entry(row[n]) for row in (block.columns, *block.rows)] for n in block.worded}
    is_tight = sum(2 + max(len(cell.spelled) for cell in cells) for cells in columns.values()) > room
    for number, (heading, *cells) in columns.items():
        is_figure = number in block.numbers
        least = max(map(len, [*heading.text.split(), *(cell.spelled for cell in cells)]))
        width = least if is_figure and is_tight else None
        grid.add_column(
            Text(heading.text), justify="right" if is_figure else "left", overflow="fold", width=width
        )
    for row in list(zip(*columns.values(), strict=True))[1:]:
        grid.add_row(*(Text(cell.spelled, _STYLES[cell.tone]) for cell in row))
    return grid
