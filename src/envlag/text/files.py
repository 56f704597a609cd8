"""A file's name -> its text."""

import re
from dataclasses import dataclass
from pathlib import Path

import chardet

from envlag.model.errors import BadInput
from envlag.text.nodes import YamlNode

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_LIMITS = {"1 MiB": 1024**2, "5 MB": 5_000_000}


@dataclass(frozen=True)
class TextFile:
    text: str
    label: str
    """Its name in messages."""
    path: Path
    size: int


def read_text(name: YamlNode, wanted: str, limit: str) -> TextFile:
    """`wanted` is what the user should give, as in "a matrix file"."""
    if not (typed := name.verbatim().strip()):
        raise name.error("the name of the file is empty", f"Give {wanted}.")
    path = name.path(typed)
    label = str(path) if name.file else typed
    place = name.place or f"{label}:1"
    try:
        with path.open("rb") as file:
            data = file.read(_LIMITS[limit] + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise name.error(f"there is no file {label}", f"Give {wanted}.") from None
    except IsADirectoryError:
        raise BadInput(f"{place}: {label} is a folder, not a file", f"Give {wanted}.") from None
    except OSError as error:
        raise BadInput(
            f"{place}: cannot read {label}: {error.strerror}", "Check its path and its permissions."
        ) from None
    check_size(label, len(data), limit)
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    # chardet names none for text with a terminal's escapes. A damaged value is refused where it is read.
    text = data.decode(found or "utf-8", errors="replace").lstrip("\ufeff").rstrip("\x1a")
    return TextFile(re.sub("\r\n?", "\n", text), label, path, len(data))


def check_size(label: str, size: int, limit: str) -> None:
    if size > _LIMITS[limit]:
        raise BadInput(
            f"{label}:1: the file is larger than the limit of {limit}",
            "Check that it is the right file. Data belongs in `mounts`.",
        )
