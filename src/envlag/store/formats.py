"""Reads a stored file of any released version."""

import json
import stat
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from pydantic import ValidationError

from envlag.model.errors import BadInput
from envlag.model.frozen import Frozen
from envlag.model.lock import Lock

_Stored = TypeVar("_Stored", bound=Frozen)
MAX_BYTES = 128 * 1024**2


class CutOff(BadInput):
    """A file that is not whole, as a power cut or an unfinished copy leaves it."""


def content_of(path: Path) -> bytes:
    status = path.stat()
    fix = "Restore the file, or move it away."
    if status.st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES // 1024**2} MiB.", fix)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
        raise BadInput(f"Cannot read {path}: it is not a plain file.", fix)
    return path.read_bytes()


def if_valid(kind: type[_Stored], content: bytes) -> _Stored | None:
    """Quick, and silent on what is wrong."""
    return cast("_Stored | None", (_remembered if kind is Lock else _validated)(kind, content))


def _validated(kind: type[Frozen], content: bytes) -> Frozen | None:
    try:
        return kind.model_validate_json(content)
    except ValidationError:
        return None


# Most cells of a large matrix share their lock with others.
_remembered = lru_cache(maxsize=64)(_validated)


def read(kind: type[_Stored], path: Path) -> _Stored:
    damaged = "Restore the file, or start a new run."
    try:
        if found := if_valid(kind, text := content_of(path)):
            return found
        content = json.loads(text)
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
