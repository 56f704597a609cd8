"""What a trial launches, and where: a script, a notebook or any command, always on the side's own Python."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from typing import Any, NoReturn

from .mirror import mirror, offer
from .text import read

_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "pixi", "hatch", "conda", "mamba", "micromamba")


def lay_out(request: dict[str, Any]) -> str:
    """Makes the private copy, and gives the folder in it to start in."""
    top: str = request["folder"]
    own: str = os.path.normpath(os.path.join(top, request["own"]))
    if request["notebook"]:
        # First, so that no link to the original can be in the way.
        path, code = request["notebook"]
        os.makedirs(os.path.dirname(os.path.join(own, path)), exist_ok=True)
        with open(os.path.join(own, path), "w", encoding="utf-8") as file:
            file.write(code)
    mirror(request["source"], top, request["own"])
    if own == top:
        return top
    if request["notebook"]:
        # Jupyter starts beside the notebook. Code linked there would be imported in place of the side's.
        offer(top, own, but_for_code=True)
        return own
    offer(own, top)
    return top


def words(request: dict[str, Any], start: str, variables: dict[str, str], out: str) -> list[str]:
    """The command line. It adds to `variables`, and exits where the side cannot run it."""
    if request["command"] or request["notebook"]:
        _own_python_first(variables, os.path.join(os.path.dirname(request["folder"]), ".programs"))
    if not request["command"]:
        return [sys.executable, *request["arguments"]]
    variables["ENVLAG_PYTHONS"] = f"{out}/pythons"
    name, *arguments = request["arguments"]
    folders = (os.path.join(start, each) for each in variables["PATH"].split(os.pathsep))
    path = shutil.which(os.path.join(start, name) if os.sep in name else name, path=os.pathsep.join(folders))
    if not path:
        fix = "Add the package that provides it to the environment."
        if name in _RUNNERS and arguments[:1] == ["run"]:
            fix = f"Leave out `{name} run`: a command runs in the side's environment anyway."
        elif os.path.isfile(os.path.join(start, name)):
            fix = f"For the file of that name, write `{'python' if name.endswith('.py') else 'bash'} {name}`."
        _stop(out, f"The command `{name}` is missing on this side. {fix}")
    with open(path, "rb") as file:
        head = file.read(256)
    shebang = re.match(rb"#![ \t]*(\S+)[^\r\n]*(\r?)", head)
    if shebang and shebang[2]:
        _stop(out, f"`{name}` has Windows line endings, so it cannot be run. Save it with LF.")
    if shebang and not os.path.exists(os.path.join(start, os.fsdecode(shebang[1]))):
        _stop(out, f"`{name}` asks for {shebang[1].decode(errors='replace')}, which is missing on this side.")
    # A shell runs a text file itself where it has no such first line.
    return [name, *arguments] if shebang or b"\0" in head else ["/bin/sh", path, *arguments]


def main_python(out: str, launched: int, ended_at: float) -> int:
    """Of the Pythons that a command started, the one that ran longest. It must be the side's.

    Otherwise a `pytest` that only the host has, or a script that activates a venv, would time the same
    environment on both sides.
    """
    started = [line.split("\0") for line in read(f"{out}/pythons").split("\0\n")[:-1]]
    if not started:
        return launched
    times = [*(float(each[0]) for each in started), ended_at]
    _, pid, python, script = started[max(range(len(started)), key=lambda n: times[n + 1] - times[n])]
    if _identity(python) != _identity(sys.executable):
        what = "It" if script[:1] in ("", "-") else f"`{os.path.basename(script)}`"
        _refuse(
            out,
            f"{what} ran on {python}, which is not this side's Python. Add a program that is missing on the"
            " side to its environment, call Python as plain `python`, and activate no other environment.",
        )
    return int(pid)


def _own_python_first(variables: dict[str, str], folder: str) -> None:
    """An interpreter such as /usr/bin/python3.12 may have no `python` beside it, or another one."""
    path = variables.setdefault("PATH", os.defpath)
    for name in ("python", "python3"):
        found = shutil.which(name, path=path)
        if not found or _identity(found) != _identity(sys.executable):
            os.makedirs(folder, exist_ok=True)
            with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o755), "wb") as file:
                file.write(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'))
            variables["PATH"] = folder + os.pathsep + path


def _identity(python: str) -> str:
    """A venv's interpreter is a link to another environment's."""
    prefix = os.path.dirname(os.path.dirname(python))
    return os.path.realpath(prefix if os.path.exists(f"{prefix}/pyvenv.cfg") else python)


def _refuse(out: str, reason: str) -> None:
    with open(f"{out}/channel", "a") as channel:
        channel.write(json.dumps({"kind": "refusal", "reason": reason}) + "\n")


def _stop(out: str, reason: str) -> NoReturn:
    _refuse(out, reason)
    sys.exit(1)
