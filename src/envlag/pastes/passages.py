"""Cuts text at its fences and prompts, and takes off what Markdown and terminals add."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from envlag.model.errors import BadInput

NumberedLine = tuple[int, str]
MAX_LINES = 50_000
LONGEST_LINE = 2000
"""Longer ones are never matched against a pattern, so no text can make reading slow."""

_INVISIBLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\u200b-\u200f\u2060\ufeff\xad]")
_SPACES = re.compile("[\xa0\u2000-\u200a\u202f\u3000\f]")
_QUOTING = re.compile(r"^(?: {0,3}>(?!>> |=) ?)+")
_FENCE = re.compile(
    r"(?:```++|~~~++)(?: +[\w+-]+ *$|[\w+-]++(?![=<>~!]=))?|</?(?:pre|code|details|summary)\b[^<>]{0,80}>"
)
_COMMENT = re.compile(r"<!--(?:(?!<!--).){0,2000}?-->", re.S)
_TAGS = re.compile(r"<br ?/?>|</?(?:p|b|strong)>")
_COMMAND = re.compile(
    r"(?:[^=#]{0,200}?(?:[$%>\u276f\u279c]|\S#) ?|[!%])?(?:python[\d.]* -m |uv )?"
    r"(?:pip[\d.]* (?:freeze|list)|(?:conda|mamba|micromamba) (?:list|env export|export)|nvidia-smi)\b.*"
    # `name@https://...#egg=name` is a requirement, though it starts as `user@host:~#` does.
    r"|(?:\([\w.-]+\) ?)?(?:\[?[\w.-]++@(?![\w+]+://)[\w.-]++[: ]?\S*? ?[$%#]"
    r"|\$|PS \S+>|[A-Z]:\\\S*>|>>>|In \[\d+\]:) ?.*"
)


@dataclass
class Passage:
    label: str
    """Its file's name in messages."""
    lines: list[NumberedLine] = field(default_factory=list)
    fenced: bool = False
    command: str = ""
    """The one that printed it, where a prompt shows that."""
    is_whole: bool = False
    """It is all that its file holds."""

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.lines)


def passages(text: str, label: str) -> list[Passage]:
    if text.count("\n") > MAX_LINES:
        raise BadInput(
            f"{label}:{MAX_LINES + 1}: the file passes the limit of {MAX_LINES:,} lines.",
            "Keep the list of packages, and remove the logs around it.",
        )
    # An issue's template leaves its examples in comments.
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    found, fenced = [Passage(label)], False
    for number, raw in enumerate(_SPACES.sub(" ", _INVISIBLE.sub("", text)).split("\n"), 1):
        if not raw or len(raw) > LONGEST_LINE:
            found[-1].lines.append((number, raw))
            continue
        line = _TAGS.sub("", _QUOTING.sub("", raw))
        for piece, fence in zip(_FENCE.split(line), [*_FENCE.findall(line), ""], strict=True):
            piece = _unescaped(piece).rstrip()
            if not piece.lstrip().startswith("# ") and _COMMAND.fullmatch(piece.strip()):
                found.append(Passage(label, fenced=fenced, command=piece))
            elif piece or not fence:
                found[-1].lines.append((number, piece))
            if fence:
                fenced = fence.startswith(("<pre", "<code")) if fence[0] == "<" else not fenced
                found.append(Passage(label, fenced=fenced))
    found = [passage for passage in found if any(text for _, text in passage.lines)]
    return [replace(passage, is_whole=len(found) == 1) for passage in found]


def _unescaped(text: str) -> str:
    text = re.sub(r"&(?:[lg]t|amp|quot|nbsp|#39);", lambda entity: html.unescape(entity[0]), text)
    return text.replace("\\_", "_").replace("\xa0", " ")


def spans(numbers: Iterable[int], most: int = 12) -> str:
    """`line 3`, or `lines 1-4, 9`."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    parts = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    word = "line" if len(parts) == 1 and parts[0].isdigit() else "lines"
    return f"{word} {', '.join(parts[:most])}{' and more' if len(parts) > most else ''}"
