"""From a path to the top-level keys of one of the kinds of file."""

import codecs
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from envlag.config.nodes import Node, shown
from envlag.config.syntax import parse
from envlag.model.environment import Environment
from envlag.model.errors import BadInput

MAX_BYTES = 1024**2
MAX_PASTE_BYTES = 5_000_000
FORMAT = 1

Kind = Literal["an environment", "a matrix", "a scenario", "a thread"]
KEYS: dict[Kind, tuple[str, ...]] = {
    "an environment": tuple(Environment.model_fields),
    "a matrix": (
        *("format", "description", "budget", "environment"),
        *("axes", "include", "exclude", "baseline", "scenarios"),
    ),
    "a scenario": (
        *("format", "description", "script", "module", "args", "params", "vary", "needs"),
        *("phases", "same_work", "cost", "rate", "until", "count", "for", "deadline"),
    ),
    "a thread": ("format", "source", "inputs", "claims", "controls", "explanation", "remedies", "full"),
}
_EXAMPLES: dict[Kind, str] = {
    "an environment": 'python: "3.11"',
    "a matrix": "scenarios: [train.py]",
    "a scenario": "script: train.py",
    "a thread": "source: a forum",
}
_USES: dict[Kind, str] = {
    "an environment": "Name it in a matrix, as `environment: FILE`, or pass it to `envlag compare`.",
    "a matrix": "Run it with `envlag run --matrix FILE`.",
    "a scenario": "Pass its folder as `--scenario`, or list it under a matrix's `scenarios`.",
    "a thread": "Pass its folder to `envlag repro --thread`.",
}


@dataclass(frozen=True)
class TextFile:
    text: str
    label: str
    """Its name in messages."""
    path: Path
    size: int


def read_text(name: Node, kind: Kind) -> TextFile:
    typed = name.text(f"the name of {kind} file")
    path = name.path(typed)
    label = str(path) if name.place else typed
    data = _read(name, path, label, kind)
    return TextFile(re.sub("\r\n?", "\n", _decode(data)), label, path, len(data))


def read_document(name: Node, kind: Kind, file: TextFile | None = None) -> Node:
    """The file that `name` names, as a mapping whose `format` has been checked and taken out.

    Give `file` if it has been read, since a pipe can be read only once.
    """
    file = file or read_text(name, kind)
    if file.size > MAX_BYTES:
        raise _too_large(file.label, "1 MiB", kind)
    if file.text.lstrip().startswith("```"):
        raise BadInput(
            f"{file.label}:1: {kind} file is inside a Markdown fence",
            "Check that you trust what it installs and mounts, then remove the lines with ```.",
        )
    root = parse(file.text, file.label, file.path.parent.resolve(), trusts_pastes=name.trusts_pastes)
    # Keys that start with `x-` are a place for anchors, as in Docker Compose.
    pairs = root.mapping(f"{kind} file", _EXAMPLES[kind])
    entries = {key: node for key, node in pairs.items() if not key.startswith("x-")}
    take_format(entries)
    _refuse_other_kind(entries, kind)
    return replace(root, value=entries)


def take_format(entries: dict[str, Node]) -> None:
    node = entries.pop("format", None)
    if node is None or node.is_null:
        return
    text = node.text("`format`")
    number = float(text) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else 0
    if number > FORMAT:
        raise node.error(
            f"this file is in format {text}, and this envlag reads format {FORMAT}", "Upgrade envlag."
        )
    if number != FORMAT:
        raise node.error(f"{shown(text)} is not a format", f"Write `format: {FORMAT}`, or leave it out.")


def _read(name: Node, path: Path, label: str, kind: Kind) -> bytes:
    place = name.place or f"{label}:1"
    try:
        with path.open("rb") as file:
            data = file.read(MAX_PASTE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        also = ", `image:TAG` or `python:PATH`" if kind == "an environment" else ""
        raise name.error(f"there is no file {label}", f"Give the path of {kind} file{also}.") from None
    except IsADirectoryError:
        also = f", or `python:{label}` for a venv or a conda folder" if kind == "an environment" else ""
        raise BadInput(f"{place}: {label} is a folder, not {kind} file", f"Give a YAML file{also}.") from None
    except OSError as error:
        raise BadInput(
            f"{place}: cannot read {label}: {error.strerror}", "Check its path and its permissions."
        ) from None
    if len(data) > MAX_PASTE_BYTES:
        raise _too_large(label, "5 MB" if kind == "an environment" else "1 MiB", kind)
    return data


def _too_large(label: str, limit: str, kind: Kind) -> BadInput:
    return BadInput(
        f"{label}:1: the file is larger than the limit of {limit}",
        f"Check that it is {kind} file. Data belongs in `mounts`.",
    )


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8"
    # A stray byte in a comment harms nothing. One in a value is refused where the value is read.
    return data.decode(encoding, errors="replace").lstrip("\ufeff").rstrip("\x1a")


def _refuse_other_kind(entries: dict[str, Node], kind: Kind) -> None:
    strangers = [key for key in entries if key not in KEYS[kind]]
    if not strangers:
        return
    for other, keys in KEYS.items():
        if all(key in keys for key in entries):
            raise entries[strangers[0]].key_error(
                f"this is {other} file (it has `{strangers[0]}`), where {kind} is wanted", _USES[other]
            )
