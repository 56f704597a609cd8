"""Blocks as Markdown, for a bug report, a pull request or a CI job's page."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from envlag.render.blocks import (
    CODE,
    Block,
    Command,
    Headline,
    Items,
    Link,
    Log,
    Paragraph,
    Section,
    Table,
    Title,
    entry,
)
from envlag.render.redaction import prepared

# An underscore inside a word is plain text, and escaping it would spoil every variable's name.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=>]|(?<=\d)[.)](?= )")


def render(blocks: Sequence[Block | None]) -> str:
    parts = (part for block in prepared(blocks, "markdown") for part in _parts(block, 2))
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(block: Block | None, level: int) -> Iterator[str]:
    match block:
        case Title():
            yield "# " + escape(": ".join(filter(None, [block.command, block.subject])))
        case Headline():
            yield escape(block.whole)
        case Paragraph():
            yield (f"**{escape(block.label)}:** " if block.label else "") + _prose(block.text)
            yield _bullets(block.details)
        case Items():
            yield _bullets(block.lines)
        case Command():
            yield f"**{escape(block.label)}:**" if block.label else ""
            yield _fenced("\n".join(block.lines), block.language)
        case Log():
            yield _fenced(block.text.rstrip(), block.language)
        case Link():
            yield f"{escape(block.text)}: [{escape(block.file)}]({quote(block.file)})"
        case Table():
            worded = block.worded
            yield f"**{escape(block.title)}**" if block.title else ""
            yield _table_of([[entry(row[n]).spelled for n in worded] for row in (block.columns, *block.rows)])
        case Section():
            if block.folded:
                yield f"<details><summary>{html.escape(' '.join(block.title.split()))}</summary>"
            elif block.title:
                yield f"{'#' * level} {escape(block.title)}"
            for inner in block.blocks:
                yield from _parts(inner, level + bool(block.title))
            yield "</details>" if block.folded else ""


def _prose(text: str) -> str:
    parts = CODE.split(" ".join(text.split()))
    return "".join(
        f"`{part}`" if n % 2 else re.sub(r"\S(?:.*\S)?", lambda match: escape(match[0]), part)
        for n, part in enumerate(parts)
    )


def escape(text: str) -> str:
    """One line that renders as `text`, in a paragraph, a list or a table."""
    line = " ".join(text.split())

    def backslash(match: re.Match[str]) -> str:
        numbers_no_list = match[0] in ".)" and not line[: match.start()].isdigit()
        return match[0] if numbers_no_list else "\\" + match[0]

    return _SPECIAL.sub(backslash, line).replace("&", "&amp;").replace("<", "&lt;")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_prose(line)}" for line in lines)


def _table_of(rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(map(escape, row))} |" for row in rows)
    return "\n".join([head, "|" + " --- |" * len(rows[0]), *body])
