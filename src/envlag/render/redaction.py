"""The one step between an answer and every renderer: it masks secrets, shortens paths and drops codes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass, replace
from functools import cache
from pathlib import PurePath
from typing import Any, Literal, TypeVar

from envlag.render.blocks import Block, Private, visible

_Content = TypeVar("_Content")

# The kernel's folders are the same everywhere, and advice names them (/dev/shm).
_PATH = re.compile(r"""(?<![\w./~<)\]…-])/(?!(?:dev|proc|sys)/)(?:[^\s/"'`<>|:,;()]+/)+[^\s/"'`<>|:,;()]*""")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Control characters, overrides of the writing direction, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_OUR_OWN = frozenset({"tone", "shown", "kind", "language", "ending", "tag", "geometry"})
"""Fields that steer a renderer. Every other field is taken to hold the user's text."""
_FILES = frozenset({"file", "link"})
"""We name them, from text that is masked already. Masked again, they would lead nowhere."""


def printable(text: str) -> str:
    """Replaces and never removes, so that it is safe on text that is already escaped."""
    return _UNPRINTABLE.sub("\ufffd", text)


def shorten_paths(text: str, keep: int = 1) -> str:
    """Every absolute path becomes its last `keep` parts, or what follows `site-packages`."""

    def shorten(match: re.Match[str]) -> str:
        _, inside, module = match[0].rpartition("/site-packages/")
        return "…/" + (module if inside else "/".join(match[0].strip("/").split("/")[-keep:]))

    return _PATH.sub(shorten, text.replace("file:///", "/"))


def prepared(blocks: Sequence[Block | None], place: Literal["terminal", "markdown", "page"]) -> list[Block]:
    """What a renderer draws. The terminal keeps whole paths, since its commands are for this host."""
    private = next((block for block in blocks if isinstance(block, Private)), None)
    return redacted(visible(blocks, place), private, keep_paths=place == "terminal")


def redacted(content: _Content, private: Private | None = None, *, keep_paths: bool = False) -> _Content:
    """`content` is text, or any nest of lists, tuples and dataclasses that holds text."""
    private = private or Private()
    short = {} if keep_paths else _known_paths(private)
    known = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))))

    @cache
    def redact(text: str) -> str:
        # Twice, since a secret may hold a colour code, or be split by one.
        if "\r" in text or "\x1b" in text:
            text = re.sub(r"\r\n?", "\n", _COLOUR.sub("", private.secrets.mask(text)))
        text = private.secrets.mask(text)
        if "/" in text and not keep_paths:
            text = shorten_paths(known.sub(lambda match: short[match[0]], text) if short else text)
        return printable(text)

    walked: _Content = _walk(content, redact)
    return walked


def _walk(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list | tuple):
        return [_walk(each, redact) for each in value]
    if is_dataclass(value) and not isinstance(value, type):
        theirs = {key: each for key, each in vars(value).items() if key not in _OUR_OWN}
        return replace(
            value, **{k: _walk(v, printable if k in _FILES else redact) for k, v in theirs.items()}
        )
    return value


def _known_paths(private: Private) -> dict[str, str]:
    spaced = {each: f"…/{PurePath(each).name}" for each in private.folders if " " in each and each[0] == "/"}
    return spaced | _short_names(name for name in private.names if _PATH.search(name))


def _short_names(names: Iterable[str]) -> dict[str, str]:
    """Two interpreters both end in `bin/python`, so each keeps as much of its path as tells them apart."""
    short = {name: shorten_paths(name) for name in names}
    for keep in range(2, 32):
        uses = Counter(short.values())
        if len(uses) == len(short):
            return short
        short = {name: shorten_paths(name, keep) if uses[text] > 1 else text for name, text in short.items()}
    return {name: f"{text} ({number})" for number, (name, text) in enumerate(short.items(), 1)}
