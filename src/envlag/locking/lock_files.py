"""Locks on disk: JSON with one package a line, so that a diff shows which ones changed."""

import json
from pathlib import Path

from pydantic import ValidationError

from envlag.model.errors import BadInput
from envlag.model.lock import Lock
from envlag.store import atomic, formats

_FORMAT = 1


def write(path: Path, lock: Lock) -> None:
    fields = {"format": lock.format} | lock.model_dump(mode="json", exclude_defaults=True)
    lines = []
    for key, value in fields.items():
        if isinstance(value, list):
            items = ",\n".join(json.dumps(item, separators=(",", ":")) for item in value)
            lines.append(f'"{key}": [\n{items}\n]')
        else:
            lines.append(f'"{key}": {json.dumps(value)}')
    atomic.write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


class Damaged(BadInput):
    """A lock file that no version of envlag wrote."""


def read(path: Path) -> Lock | None:
    fix = "Delete it, and envlag locks again."
    try:
        if lock := formats.if_valid(Lock, content := formats.content_of(path)):
            return lock
        fields = json.loads(content)
        if isinstance(fields, dict) and isinstance(found := fields.get("format"), int) and found > _FORMAT:
            raise BadInput(
                f"{path}:1: this lock has format {found}, and this envlag reads only format {_FORMAT}.",
                "Upgrade envlag, or delete the file to lock again.",
            )
        return Lock.model_validate(fields)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise Damaged(f"{path}:1: this is not a lock: {where}: {first['msg']}.", fix) from None
    except (OSError, ValueError, RecursionError) as error:
        raise Damaged(f"{path}:{getattr(error, 'lineno', 1)}: cannot read this lock: {error}.", fix) from None
