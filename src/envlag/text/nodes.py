"""A piece of input that remembers where it was typed, so that every error can say so."""

import difflib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from envlag.model.errors import BadInput
from envlag.model.secrets import mask_shapes

NULLS = ("", "~", "null", "Null", "NULL")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class YamlNode:
    value: "str | tuple[YamlNode, ...] | dict[str, YamlNode]"
    """A scalar stays text. Only its key knows whether `3.10` is a number."""
    folder: Path
    """What its paths are relative to."""
    file: str = ""
    """As messages name it. Empty on the command line."""
    line: int = 1
    plain: bool = False
    """Typed without quotes, so that it may be null, a number or a boolean."""
    key: str = ""
    """The key or the flag that it is the value of, or an item of."""
    key_line: int = 0

    @property
    def place(self) -> str:
        return self.file and f"{self.file}:{self.line}"

    @property
    def label(self) -> str:
        return shown(self.key) if self.key else "the value"

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in NULLS

    def error(self, what: str, fix: str) -> BadInput:
        return BadInput(f"{self.place}: {what}" if self.place else what, fix)

    def key_error(self, what: str, fix: str) -> BadInput:
        return replace(self, line=self.key_line or self.line).error(what, fix)

    def part(self, text: str) -> "YamlNode":
        """A node for a piece of this one's text."""
        return replace(self, value=text, plain=False)

    def holding(self, entries: "dict[str, YamlNode]") -> "YamlNode":
        return replace(self, value=entries, plain=False)

    def verbatim(self) -> str:
        if not isinstance(self.value, str):
            raise self.error(
                f"{self.label} takes one value, not {self._shape}",
                "Give one value, in quotes if it holds brackets, braces or a colon."
                " To compare several, list them under a matrix's `axes`.",
            )
        return self.value

    def text(self) -> str:
        text = self.verbatim().strip()
        if not text or self.is_null:
            raise self.error(f"{self.label} is empty", "Give it a value, or remove it.")
        return text

    def items(self) -> "tuple[YamlNode, ...]":
        """The items of a list. A single value stands for a list of one."""
        if isinstance(self.value, tuple):
            return self.value
        return () if self.is_null or self.value == "" else (self,)

    def filled(self) -> "list[YamlNode]":
        """The items, without those left blank."""
        return [item for item in self.items() if not item.is_null]

    def mapping(self, example: str = "key: value", label: str = "") -> "dict[str, YamlNode]":
        if isinstance(self.value, dict):
            return self.value
        if not self.items():
            return {}
        raise self.error(
            f"{label or self.label} should hold `key: value` pairs, not {self._shape}",
            f"Write it like `{example}`, with a space after each colon.",
        )

    def as_text(self) -> object:
        """Lists and dicts of text, without their lines."""
        if isinstance(self.value, dict):
            return {key: node.as_text() for key, node in self.value.items()}
        return [item.as_text() for item in self.value] if isinstance(self.value, tuple) else self.value

    def path(self, text: str) -> Path:
        """Absolute, with symbolic links kept: a venv's interpreter is one."""
        path = os.path.abspath(self.folder / os.path.expanduser(text))
        if _NOT_UTF8.search(path):
            raise self.error(
                f"the path {shown(path)} is not UTF-8 text, so it cannot be stored", "Rename it."
            )
        return Path(path)

    @property
    def _shape(self) -> str:
        if isinstance(self.value, str):
            return shown(self.value)
        return "a list" if isinstance(self.value, tuple) else "a mapping"


def argument(text: str, folder: Path | None = None, *, flag: str = "") -> YamlNode:
    """A node for something typed on the command line."""
    if _NOT_UTF8.search(text):
        raise BadInput(
            f"{shown(text)} holds bytes that are not UTF-8 text", "Type it in UTF-8, or rename it."
        )
    return YamlNode(text, folder or Path.cwd(), key=flag)


def shown(text: str) -> str:
    """The user's text, fit for a one-line message."""
    text = mask_shapes(text)
    text = text if len(text) <= 120 else f"{text[:60]}...{text[-57:]}"
    return f"`{text}`" if text.isprintable() and text else repr(text)


def listed(names: Iterable[str], most: int = 30, between: str = ", ") -> str:
    names = list(names)
    return between.join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def suggest(word: str, known: Collection[str], plural: str) -> str:
    """The remedy for a word that is none of `known`: the nearest one, then all of them."""
    by_spelling = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_spelling, n=1)
    guess = f"Did you mean `{by_spelling[near[0]]}`? " if near else ""
    return f"{guess}The {plural} are: {listed(known) or '(none)'}."
