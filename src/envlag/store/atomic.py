"""Writes that a crash cannot leave half done."""

import os
import threading
from pathlib import Path

import psutil

from envlag.store import room


def write_text(path: Path, text: str, *, durable: bool = False, private: bool = False) -> None:
    """A `durable` file is whole after a power cut too. Only its owner can read a `private` one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.touch(0o600 if private else 0o666)
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            file.write(text)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if room.is_lack_of_room(error):
            raise room.full(path) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Of processes that were killed as they wrote."""
    for partial in folder.rglob(".*.partial"):
        writer = partial.name.split(".")[-2].partition("-")[0]
        if writer.isdigit() and not psutil.pid_exists(int(writer)):
            partial.unlink(missing_ok=True)
