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
    Entry,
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
        grid = _grid(block)
        console.print(Padding(grid, (0, 0, 0, len(margin)), expand=False) if margin else grid)
    else:
        for text, style in _lines(block):
            console.print(Text(indent(text, margin), style), soft_wrap=True)


def _lines(block: Block | None) -> Iterator[tuple[str, str]]:
    match block:
        case Headline():
            yield f"{block.text} {block.more}".strip(), "bold"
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


def _grid(block: Table) -> table.Table:
    grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    worded = block.worded
    for number in worded:
        heading = Text(entry(block.columns[number]).text)
        grid.add_column(heading, justify="right" if number in block.numbers else "left", overflow="fold")
    for row in block.rows:
        grid.add_row(*(_text(entry(row[number])) for number in worded))
    return grid


def _text(cell: Entry) -> Text:
    return Text(cell.spelled, _STYLES[cell.tone])
