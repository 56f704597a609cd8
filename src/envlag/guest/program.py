"""What a trial launches, and where: a script, a notebook or any command, always on the side's own Python."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from typing import Any, NoReturn

from .mirror import mirror, offer
from .pythons import is_the_sides, refuse

_NAMES = ("python", "python3")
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
    programs = os.path.join(os.path.dirname(request["folder"]), ".programs")
    if request["command"] or request["notebook"]:
        # An interpreter such as /usr/bin/python3.12 may have no `python` beside it, or another one.
        found = (shutil.which(name, path=variables.setdefault("PATH", os.defpath)) for name in _NAMES)
        if not all(each and is_the_sides(each) for each in found):
            _own_python_first(variables, programs)
    if not request["command"]:
        return [sys.executable, *request["arguments"]]
    variables["ENVLAG_PYTHONS"] = variables["ENVLAG_RANKS"] = f"{out}/pythons"
    if "PYTHONUSERBASE" in variables:  # where `pip install --user` puts programs
        variables["PATH"] += f"{os.pathsep}{variables['PYTHONUSERBASE']}/bin"
    name, *arguments = request["arguments"]
    folders = (os.path.join(start, each) for each in variables["PATH"].split(os.pathsep))
    path = shutil.which(os.path.join(start, name) if os.sep in name else name, path=os.pathsep.join(folders))
    if not path:
        fix = "Add its package: for a project, `--group` or `--extra` may bring it."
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
    if not os.path.basename(name).startswith("python") and not (shebang and b"python" in shebang[0]):
        _own_python_first(variables, programs)
    # A shell runs a text file itself where it has no such first line.
    return [name, *arguments] if shebang or b"\0" in head else ["/bin/sh", path, *arguments]


def _own_python_first(variables: dict[str, str], folder: str) -> None:
    """It also brings back the hook, which a shell script's `export PYTHONPATH=.` would drop."""
    hook = shlex.quote(variables["PYTHONPATH"].partition(os.pathsep)[0])
    text = f"""#!/bin/sh
export PYTHONPATH={hook}"${{PYTHONPATH:+:$PYTHONPATH}}"
exec {shlex.quote(sys.executable)} "$@"
"""
    os.makedirs(folder, exist_ok=True)
    for name in _NAMES:
        with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o755), "wb") as file:
            file.write(os.fsencode(text))
    variables["PATH"] = folder + os.pathsep + variables["PATH"]


def _stop(out: str, reason: str) -> NoReturn:
    refuse(out, reason)
    sys.exit(1)
