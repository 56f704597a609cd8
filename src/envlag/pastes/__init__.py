"""Environments as people paste them: lists of packages, lock files, and issues that hold either."""

from pathlib import Path

from envlag.config.documents import read_text
from envlag.config.nodes import argument
from envlag.pastes.paste import Listed, Paste, ThreadPool
from envlag.pastes.reading import parse_paste

__all__ = ["Listed", "Paste", "ThreadPool", "read_paste"]


def read_paste(path: str | Path) -> Paste | None:
    """None for one of envlag's own files. Raises BadInput for text with no environment, or with two."""
    file = read_text(argument(str(path)), "an environment")
    return parse_paste(file.text, file.label, file.path)
