"""Text in the commands that envlag offers for pasting."""

import os
import shlex
from pathlib import Path


def quoted(text: str) -> str:
    """One word on one printable line, so that neither indenting nor a terminal can change its meaning."""
    if text.isprintable():
        return shlex.quote(text)
    return f"$'{''.join(map(_escaped, text))}'"


def nearby(path: Path) -> str:
    """As it would be typed in the current folder."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def comment(text: str) -> str:
    """A line break would make a command of the rest."""
    return f"# {' '.join(text.split())}"


def _escaped(character: str) -> str:
    if character.isprintable() and character not in "'\\!":
        return character
    usual = {"\n": r"\n", "\t": r"\t", "\\": r"\\"}.get(character)
    return usual or "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
