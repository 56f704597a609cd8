"""Says which files a scenario's software is made of, and packs any of them. It changes nothing."""

from __future__ import annotations

import glob
import hashlib
import importlib.util
import json
import os
import re
import struct
import subprocess
import sys
import sysconfig
import tarfile
from contextlib import suppress
from typing import Any, Iterable, Iterator

from .probe import preloaded, python_build
from .text import read

_DYNAMIC, _NEEDED = 6, 1
_NOT_RUN = re.compile(r"(site|dist)-packages|test|idlelib|ensurepip|turtledemo|config-.*|EXTERNALLY-MANAGED")
_HERE = os.path.dirname(os.path.abspath(__file__))


def main(job: str, given: str, out: str = "") -> None:
    """Runs as the script of a trial, so that it finds modules as the scenario would."""
    if job == "pack":
        _pack(json.loads(given), out)
    else:
        __import__("envlag_trial").fact("stack", json.dumps(describe(**json.loads(given))))


def describe(mapped: list[str], imported: list[str]) -> dict[str, Any]:
    """`mapped` are the libraries and programs that the scenario's processes held."""
    standard, program = os.path.realpath(os.path.dirname(os.__file__)), os.path.realpath(sys.executable)
    modules = {name: paths for name, paths in ((name, _found(name, standard)) for name in imported) if paths}
    owners = {os.path.realpath(path): name for name, paths in modules.items() for path in paths}
    files = sorted(filter(os.path.isfile, {*mapped, program}))
    needs: dict[str, set[str]] = {}
    outside = []
    for path in files:
        user = next((name for top, name in owners.items() if f"{path}/".startswith(f"{top}/")), None)
        if user is None and (path == program or path.startswith(f"{standard}/") or "/libpython3" in path):
            user = ""
        if user is None:
            outside.append(path)
        else:
            needs.setdefault(user, set()).update(_needed(path))
    firsts = {name: os.path.realpath(paths[0]) for name, paths in modules.items()}
    manager, installed, packages = _system([*outside, *firsts.values()])
    names = _names(outside)
    return {
        "libraries": [
            {
                "path": path,
                "names": names[path],
                "needs": _needed(path),
                "package": packages.get(path),
                "content": "" if path in packages else _signature([path]),
                "is_preloaded": not set(preloaded()).isdisjoint(names[path]),
                "is_condas": os.path.isdir(f"{sys.base_prefix}/conda-meta")
                and path.startswith(f"{os.path.realpath(sys.base_prefix)}/"),
            }
            for path in outside
        ],
        "modules": {
            name: {
                "paths": paths,
                "content": _signature(paths),
                "needs": sorted(needs.get(name, ())),
                "is_compiled": name in needs,
                "package": packages.get(firsts[name]),
            }
            for name, paths in modules.items()
        },
        "python": _interpreter(program, standard, files, sorted(needs.get("", ()))),
        "sites": [entry for entry in sys.path if entry.endswith("-packages")],
        "scripts": [path for path in _listed(sysconfig.get_path("scripts")) if _is_python_script(path)],
        "manager": manager,
        "installed": installed,
        "has_preload_file": bool(read("/etc/ld.so.preload").strip()),
    }


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    return []


def _is_python_script(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return bool(re.match(rb"#![^\n]*python", file.read(300)))
    return False


def _found(name: str, standard: str) -> list[str]:
    """A module's files, then the libraries that its wheel brought and its metadata. None for Python's own."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError, AttributeError):
        return []
    paths = list(spec.submodule_search_locations or [spec.origin or ""])[:1] if spec else []
    if not paths or not os.path.exists(paths[0]) or paths[0].startswith(os.path.dirname(_HERE) + "/guest/"):
        return []
    site = os.path.dirname(paths[0])
    if os.path.realpath(site) in (standard, f"{standard}/lib-dynload") or name.startswith("envlag_"):
        return []
    for info in glob.glob(os.path.join(glob.escape(site), "*-info")):
        tops = set(re.findall(r"(?m)^([^/,.][^/,]*)[/,]", read(f"{info}/RECORD")))
        if os.path.basename(paths[0]) in tops or name in read(f"{info}/top_level.txt").split():
            paths += [f"{site}/{top}" for top in sorted(tops) if top.endswith(("libs", "_libs"))] + [info]
    return list(filter(os.path.exists, dict.fromkeys(paths)))


def _walked(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if os.path.isfile(path):
            yield path
        elif not path.endswith(("__pycache__", "-info")) and not os.path.islink(path):
            yield from _walked(_listed(path))


def _signature(paths: list[str]) -> str:
    """Of large files only the size and the first part, since a framework has gigabytes of them."""
    found = hashlib.sha256()
    for path in _walked(map(os.path.realpath, paths)):
        with suppress(OSError), open(path, "rb") as file:
            found.update(b"%d %s" % (os.path.getsize(path), file.read(1 << 16)))
    return found.hexdigest()[:16]


def _needed(path: str) -> list[str]:
    """The names of the libraries that a 64-bit ELF file links to."""
    with suppress(OSError, struct.error, IndexError, ValueError), open(path, "rb") as file:

        def at(offset: int, size: int) -> bytes:
            file.seek(offset)
            return file.read(size)

        if at(0, 6) == b"\x7fELF\2\1":
            table, size, count = struct.unpack("<Q10xHH", at(40, 22))
            sections = [struct.unpack("<4xI16xQQI", at(table + n * size, 44)) for n in range(count)]
            for kind, offset, length, strings in sections:
                if kind == _DYNAMIC:
                    entries = struct.iter_unpack("<qQ", at(offset, length))
                    starts = [sections[strings][1] + value for tag, value in entries if tag == _NEEDED]
                    return [os.fsdecode(at(start, 256).partition(b"\0")[0]) for start in starts]
    return []


def _names(paths: list[str]) -> dict[str, list[str]]:
    """Each file's own name, and those of the links and alternatives by which it is found."""
    names = {path: {os.path.basename(path)} for path in paths}
    folders = {folder for path in map(os.path.dirname, paths) for folder in (path, os.path.dirname(path))}
    for link in (link for folder in folders for link in _listed(folder) if os.path.islink(link)):
        names.get(os.path.realpath(link), set()).add(os.path.basename(link))
    return {path: sorted(each) for path, each in names.items()}


def _system(paths: list[str]) -> tuple[str | None, dict[str, str], dict[str, str]]:
    """The program that installs system packages, their versions, and the one that each path belongs to."""
    status, owners = read("/var/lib/dpkg/status"), {}
    if status:
        # A package may list /lib, which has since become a link to /usr/lib.
        wanted = {each: path for path in paths for each in (path, re.sub("^/usr/", "/", path))}
        for listing in glob.glob("/var/lib/dpkg/info/*.list"):
            name = os.path.basename(listing)[: -len(".list")].partition(":")[0]
            owners.update({wanted[line]: name for line in wanted.keys() & read(listing).splitlines()})
        records = (dict(re.findall(r"(?m)^(\w+): (.*)", text)) for text in status.split("\n\n"))
        held = (each for each in records if each.get("Status", "").endswith(" installed"))
        return "apt", {each["Package"]: each.get("Version", "") for each in held}, owners

    def rpm(*words: str) -> str:
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output(["rpm", *words], errors="replace", stderr=subprocess.DEVNULL)
        return ""

    versions = dict(re.findall(r"(\S+) (\S+)", rpm("-qa", "--qf", "%{NAME} %{VERSION}-%{RELEASE}\n")))
    found = ((path, rpm("-qf", "--qf", "%{NAME}\n", path).split()) for path in paths if versions)
    return "dnf" if versions else None, versions, {path: names[0] for path, names in found if names}


def _interpreter(program: str, standard: str, mapped: list[str], needs: list[str]) -> dict[str, Any]:
    shared = [path for path in mapped if "/libpython3" in path and os.path.basename(path) in _needed(program)]
    home = "python/" + "/".join(standard.split("/")[-2:])
    files = {f"python/bin/{os.path.basename(program)}": program}
    files.update({f"lib/{os.path.basename(path)}": path for path in shared})
    for path in _listed(standard):
        if not _NOT_RUN.fullmatch(os.path.basename(path)) and os.path.exists(path):
            files[f"{home}/{os.path.basename(path)}"] = path
    return {
        "program": program,
        "files": files,
        "needs": needs,
        "content": _signature([program, *shared]),
        "build": python_build(),
    }


def _pack(files: dict[str, str], out: str) -> None:
    with tarfile.open(out, "w", dereference=True) as archive:

        def add(name: str, path: str, above: tuple[str, ...]) -> None:
            real = os.path.realpath(path)
            if os.path.isfile(path) and os.access(path, os.R_OK):
                archive.add(path, name)
            elif real not in above:
                for inner in _listed(path):
                    add(f"{name}/{os.path.basename(inner)}", inner, (*above, real))

        for name, path in sorted(files.items()):
            add(name, path, ())
