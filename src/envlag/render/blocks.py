"""What an answer is made of. A view turns a result into blocks, and a renderer knows only blocks.

All text is plain and unescaped. In a paragraph or a list, `backticks` mark a flag or a command.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Literal, TypeAlias

from envlag.model.secrets import Secrets

Tone = Literal["plain", "quiet", "notice", "failed", "slower", "faster", "same", "inconclusive"]
"""A verdict's word is a tone. `slower` serves for any bad news, and `same` for any good."""
Shown = Literal["everywhere", "reports", "page", "terminal"]
"""`reports` is Markdown and HTML, and `page` is HTML alone."""
CODE = re.compile(r"(?<![^\s(])`([^`\n]+)`(?!`)")


@dataclass(frozen=True)
class Private:
    """Is never drawn. It names what the other blocks must not give away, beyond what a shape reveals."""

    secrets: Secrets = field(default=Secrets(()), repr=False)
    folders: Sequence[str] = ()
    """A pattern cannot tell where a path with spaces ends."""
    names: Sequence[str] = ()
    """They stay distinct when the paths in them are shortened."""


@dataclass(frozen=True)
class Title:
    """Of a report. The terminal leaves it out."""

    command: str
    subject: str


@dataclass(frozen=True)
class Headline:
    text: str
    more: str = ""
    """What the answer leaves open."""

    @property
    def whole(self) -> str:
        return f"{self.text} {self.more}".strip()


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"
    label: str = ""
    """Such as `Cause` or `Failed`. It makes the paragraph stand out."""
    details: Sequence[str] = ()
    """Lines set under it."""
    meter: float | None = None
    """From 0 to 1: a bar on the page."""


@dataclass(frozen=True)
class Items:
    lines: Sequence[str]


@dataclass(frozen=True)
class Command:
    """Lines to paste. They are never wrapped."""

    lines: Sequence[str]
    label: str = ""
    language: str = "sh"


@dataclass(frozen=True)
class Log:
    """Text whose line breaks matter: a script's output, or a file."""

    text: str
    language: str = "text"


@dataclass(frozen=True)
class Link:
    """A file beside the report. The terminal prints its path, which starts at `folder`."""

    text: str
    file: str
    folder: Path = Path()


@dataclass(frozen=True)
class Drawing:
    """An element of SVG, as `svg.element` makes it. Only the page shows it."""

    tag: str
    geometry: str
    """Its attributes, escaped. They hold none of the user's text."""
    children: Sequence["Drawing | str"] = ()
    label: str = ""
    """Read out in its place."""

    def __html__(self) -> str:
        label = f' aria-label="{escape(self.label)}"' if self.label else ""
        inside = "".join(escape(each) if isinstance(each, str) else each.__html__() for each in self.children)
        return f"<{self.tag}{self.geometry}{label}>{inside}</{self.tag}>"


@dataclass(frozen=True)
class Entry:
    """A table's cell, where text alone will not do."""

    text: str = ""
    tone: Tone = "plain"
    detail: str = ""
    """Small print."""
    link: str = ""
    """A file beside the report, or `#ID` of a section."""
    drawing: Drawing | None = None

    @property
    def spelled(self) -> str:
        return f"{self.text} ({self.detail})" if self.text and self.detail else self.text or self.detail


@dataclass(frozen=True)
class Table:
    columns: Sequence[str | Entry]
    rows: Sequence[Sequence[str | Entry]]
    numbers: Sequence[int] = ()
    """The columns that are set to the right."""
    prose: bool = False
    """It holds sentences, so a terminal or a phone gives each cell a line of its own."""
    kind: str = ""
    """A class in the style sheet."""
    title: str = ""

    @property
    def worded(self) -> list[int]:
        """The columns that hold any text. The others are for drawings, or have nothing to say."""
        return [n for n in range(len(self.columns)) if any(entry(row[n]).spelled for row in self.rows)]


@dataclass(frozen=True)
class Key:
    """Explains one mark of a chart. Without a `kind` it is only a remark."""

    text: str
    kind: str = ""


@dataclass(frozen=True)
class Row:
    label: str
    drawing: Drawing
    figure: str
    """The number that the row comes down to."""
    detail: str = ""
    verdict: Entry | None = None


@dataclass(frozen=True)
class Chart:
    """Labelled rows over one axis. Only the page shows it."""

    kind: str
    rows: Sequence[Row]
    axis: Drawing
    keys: Sequence[Key] = ()
    title: str = ""


@dataclass(frozen=True)
class Illustration:
    """Drawings of any other shape, in a box of the class `kind`. Only the page shows it."""

    kind: str
    drawings: Sequence[Drawing]
    keys: Sequence[Key] = ()
    title: str = ""


@dataclass(frozen=True)
class Section:
    """Blocks that belong together. One with nothing to show is left out, title and all."""

    title: str
    blocks: Sequence["Block | None"]
    shown: Shown = "everywhere"
    folded: bool = False
    id: str = ""


Block: TypeAlias = (
    Private
    | Title
    | Headline
    | Paragraph
    | Items
    | Command
    | Log
    | Link
    | Table
    | Chart
    | Illustration
    | Section
)


def entry(cell: str | Entry) -> Entry:
    return Entry(cell) if isinstance(cell, str) else cell


def visible(blocks: Sequence[Block | None], place: Literal["terminal", "markdown", "page"]) -> list[Block]:
    """Those that this renderer draws, less the empty ones."""
    welcome = ("everywhere", place) if place == "terminal" else ("everywhere", "reports", place)
    kept: list[Block] = []
    for block in blocks:
        match block:
            case None | Private() | Items(lines=[]) | Command(lines=[]) | Log(text="") | Table(rows=[]):
                pass
            case Paragraph(text="", label="", details=[]):
                pass
            case Section():
                if block.shown in welcome and (inner := visible(block.blocks, place)):
                    kept.append(Section(block.title, inner, block.shown, block.folded, block.id))
            case Chart() | Illustration() if place != "page":
                pass
            case Title() if place == "terminal":
                pass
            case _:
                kept.append(block)
    return kept
