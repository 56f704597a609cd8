"""Reads a stored file of any released version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from envlag.model.errors import BadInput
from envlag.model.frozen import Frozen

_Stored = TypeVar("_Stored", bound=Frozen)


class CutOff(BadInput):
    """A file that is not whole, as a power cut or an unfinished copy leaves it."""


def read(kind: type[_Stored], path: Path) -> _Stored:
    damaged = "Restore the file, or start a new run."
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", damaged) from error
    except (ValueError, RecursionError) as error:
        raise CutOff(f"{path} is not JSON: {error}.", damaged) from error
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > kind.model_fields["format"].default:
        raise BadInput(f"{path} is in format {version}, from a later envlag.", "Upgrade envlag to open it.")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its top"
        raise BadInput(f"{path} is damaged at {where}: {first['msg']}.", damaged) from error


def read_if_whole(kind: type[_Stored], path: Path) -> _Stored | None:
    """For a file that can be made again."""
    try:
        return read(kind, path) if path.exists() else None
    except CutOff:
        return None
