"""Writes that a crash cannot leave half done."""

import os
import threading
from pathlib import Path


def write_text(path: Path, text: str, *, durable: bool = False, private: bool = False) -> None:
    """A `durable` file is whole after a power cut too. Only its owner can read a `private` one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.touch(0o600 if private else 0o666)
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
