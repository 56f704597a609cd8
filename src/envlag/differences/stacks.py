"""How two stacks differ in what the scenario loads: system packages, modules and the interpreter's build.

Nothing is installed for these. A mix launches on one side, with pieces of the other's files in front.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envlag.differences.kind import Change, Undo
from envlag.differences.kinds import kind_of
from envlag.model.difference import Difference, KindName
from envlag.model.environment import Environment
from envlag.model.shell import comment, quoted
from envlag.model.stack import Interpreter, Library, Module, Piece, Stack
from envlag.model.survey import Survey

_BUILDS = {
    "debug": "built with --with-pydebug",
    "unoptimised": "built with -O0",
    "no-pgo": "built without PGO: no --enable-optimizations",
}


class Seen(NamedTuple):
    """One side."""

    stack: Stack
    survey: Survey
    environment: Environment

    @property
    def names(self) -> set[str]:
        return {name for library in self.stack.libraries for name in library.names}


@dataclass(frozen=True)
class Swap:
    change: Change
    pieces: tuple[Piece, Piece]
    """What the fast side has of it, for launches on the slow one, and the other way round."""


def swaps(fast: Seen, slow: Seen, *, can_mount: bool) -> list[Swap]:
    minors = {tuple(side.survey.python.split(".")[:2]) for side in (fast, slow)}
    found = [*_of_libraries(fast, slow, can_mount), *_of_modules(fast, slow, len(minors) == 1)]
    is_compiled = any(module.is_compiled for side in (fast, slow) for module in side.stack.modules.values())
    if fast.stack.python.content != slow.stack.python.content and (len(minors) == 1 or not is_compiled):
        found.append(_of_python(fast, slow))
    joined: dict[str, Swap] = {}
    for swap in found:  # a system package may hold both a module and a library
        first = joined.setdefault(swap.change.difference.key, swap)
        if first is not swap:
            pieces = first.pieces[0] | swap.pieces[0], first.pieces[1] | swap.pieces[1]
            joined[swap.change.difference.key] = Swap(first.change, pieces)
    return list(joined.values())


def _swap(
    kind: KindName, name: str, values: Sequence[str | None], undo: Sequence[Undo], pieces: Sequence[Piece]
) -> Swap:
    difference = Difference(kind=kind, name=name, before=values[0], after=values[1])
    return Swap(Change(kind_of(difference), difference, undo=tuple(undo)), (pieces[0], pieces[1]))


def _owner(library: Library) -> str:
    return library.package or re.sub(r"(-[\d.]+)?\.so.*", "", min(library.names, key=len))


def _version(library: Library, side: Seen) -> str:
    return side.stack.installed.get(library.package or "") or f"local {library.content[:7]}"


def _rivals(fast: Seen, slow: Seen) -> list[tuple[list[Library], list[Library]]]:
    """The libraries of both sides, in groups that share a package or a name, as alternatives do."""
    groups: list[tuple[set[str], list[Library], list[Library]]] = []
    for at, side in enumerate((fast, slow)):
        for library in side.stack.libraries:
            own = [library] if at == 0 else [], [library] if at == 1 else []
            group = ({*library.names, f"/{_owner(library)}"}, *own)
            for other in [each for each in groups if each[0] & group[0]]:
                groups.remove(other)
                group = group[0] | other[0], other[1] + group[1], other[2] + group[2]
            groups.append(group)
    return [(ours, theirs) for _, ours, theirs in groups]


def _of_libraries(fast: Seen, slow: Seen, can_mount: bool) -> Iterator[Swap]:
    sides = fast, slow
    for group in _rivals(fast, slow):
        held = [
            {_owner(each): _version(each, side) for each in own}
            for own, side in zip(group, sides, strict=True)
        ]
        everything = [*group[0], *group[1]]
        preloads = [any(each.is_preloaded for each in own) for own in group]
        if (held[0] == held[1] and preloads[0] == preloads[1]) or _is_declared(everything, fast, slow):
            continue
        if not any(preloads) and (any(each.is_condas for each in everything) or _only_follows(group, sides)):
            continue
        is_c = any(each.is_c_library for each in everything)
        if is_c and not (can_mount and all(group)):
            continue
        # Of alternatives, the one to name is the one that the other side does not even have.
        lacking = [
            [name for name in own if name not in other.stack.installed]
            for own, other in zip(held, sides[::-1], strict=True)
        ]
        changed = [name for name in held[0] if held[1].get(name, held[0][name]) != held[0][name]]
        name = next(
            iter(
                [
                    *lacking[0],
                    *lacking[1],
                    *changed,
                    *sorted(held[0].keys() - held[1]),
                    *sorted(held[1].keys() - held[0]),
                    *held[0],
                ]
            )
        )
        values = [_spelled(name, own, side) for own, side in zip(held, sides, strict=True)]
        if values[0] == values[1]:
            values[preloads.index(True)] = f"{values[0]} (preloaded)"
        pieces = [
            (_over if is_c else _libraries)(group[at], sides[at], group[1 - at], sides[1 - at])
            for at in (0, 1)
        ]
        yield _swap("system", name, values, list(_mending(name, group, fast, slow)), pieces)


def _spelled(name: str, loaded: dict[str, str], side: Seen) -> str | None:
    if name in loaded:
        return loaded[name]
    return side.stack.installed.get(name) and f"{side.stack.installed[name]} (not in use)"


def _is_declared(libraries: Sequence[Library], fast: Seen, slow: Seen) -> bool:
    """Then the variable that brings it in is the difference."""
    for name in ("LD_PRELOAD", "LD_LIBRARY_PATH"):
        one, other = (
            set(re.findall(r"[^\s:]+", side.environment.env.get(name, ""))) for side in (fast, slow)
        )
        for entry in one ^ other:
            folder, file = f"{entry.rstrip('/')}/", entry.rpartition("/")[2]
            if any(each.path.startswith(folder) or file in each.names for each in libraries):
                return True
    return False


def _only_follows(group: tuple[list[Library], list[Library]], sides: tuple[Seen, Seen]) -> bool:
    """One side alone loads it, and only because of something else in which they differ."""
    if all(group):
        return False
    own, side, other = (group[0], *sides) if group[0] else (group[1], *sides[::-1])
    users: tuple[Module | Interpreter | Library, ...] = (
        *side.stack.modules.values(),
        side.stack.python,
        *(each for each in side.stack.libraries if each not in own),
    )
    linked = {name for user in users for name in user.needs}
    is_there = all(other.stack.installed.get(_owner(each)) == _version(each, side) for each in own)
    # A program that lasts a moment is seen only by luck.
    return is_there or all(linked.intersection(each.names) or each.is_program for each in own)


def _libraries(own: Sequence[Library], side: Seen, theirs: Sequence[Library], other: Seen) -> Piece:
    needed = side.stack.needed((name for each in own for name in each.needs), other.names)
    piece = side.stack.piece([*own, *needed])
    lacking = {
        name for each in theirs if not each.is_preloaded and not each.is_program for name in each.names
    }
    return piece if own else piece.but(absent=[f"lib/{name}" for name in sorted(lacking)])


def _over(own: Sequence[Library], side: Seen, theirs: Sequence[Library], other: Seen) -> Piece:
    """The C library takes the very place of the other's, since the kernel finds the linker by its path."""
    pairs = [(ours, each) for ours in own for each in theirs if set(ours.names) & set(each.names)]
    return Piece(
        files={f"over/{ours.file}": ours.path for ours, _ in pairs},
        over={each.path: f"over/{ours.file}" for ours, each in pairs},
    )


def _mending(name: str, group: tuple[list[Library], list[Library]], fast: Seen, slow: Seen) -> Iterator[Undo]:
    ours, theirs = ([each for each in own if _owner(each) == name] for own in group)
    is_packaged = any(each.package for each in (*ours, *theirs))
    preloaded = [[each for each in own if each.is_preloaded] for own in group]
    if preloaded[1] and not preloaded[0]:
        where = "  # and take it out of /etc/ld.so.preload" * slow.stack.has_preload_file
        yield Undo(f"unset LD_PRELOAD{where}")
        return
    if not is_packaged:
        what = f"use the fast side's {ours[0].file}" if ours else f"remove {theirs[0].path}"
        yield Undo(comment(f"{what}, which no system package holds"))
    else:
        yield from _installing(name, fast, slow)
    if preloaded[0] and not preloaded[1]:
        yield Undo(f"export LD_PRELOAD={quoted(' '.join(min(each.names, key=len) for each in preloaded[0]))}")
    elif is_packaged and fast.stack.installed.get(name) == slow.stack.installed.get(name):
        # Both have it, and an alternative decides.
        yield from (
            Undo(f"export LD_LIBRARY_PATH={quoted(folder)}:$LD_LIBRARY_PATH  # or use update-alternatives")
            for folder in dict.fromkeys(each.path.rpartition("/")[0] for each in ours)
        )


def _installing(name: str, fast: Seen, slow: Seen) -> Iterator[Undo]:
    wanted, held = (side.stack.installed.get(name) for side in (fast, slow))
    manager = slow.stack.manager or fast.stack.manager
    if not wanted:
        yield Undo(f"sudo {manager} remove", quoted(name))
    elif wanted != held:
        pin = f"{name}{'=' if manager == 'apt' else '-'}{wanted}"
        yield Undo(f"sudo {manager} install", quoted(pin if held else name))


def _of_modules(fast: Seen, slow: Seen, is_same_python: bool) -> Iterator[Swap]:
    sides, tops = (fast, slow), dict[str, list[str]]()
    for top in sorted(fast.stack.modules.keys() | slow.stack.modules.keys()):
        one, other = (side.stack.modules.get(top) for side in sides)
        if one and other and one.content == other.content:
            continue
        if is_same_python or not any(each and each.is_compiled for each in (one, other)):
            tops.setdefault(_distribution(top, sides), []).append(top)
    for name, own in tops.items():
        found = [side.survey.distributions.get(name) for side in sides]
        modules = [[side.stack.modules[top] for top in own if top in side.stack.modules] for side in sides]
        pieces = [_modules(own, sides[at], sides[1 - at]) for at in (0, 1)]
        packages = {module.package for each in modules for module in each}
        if len(packages) == 1 and (package := packages.pop()):
            values = [side.stack.installed.get(package) for side in sides]
            yield _swap("system", package, values, list(_installing(package, fast, slow)), pieces)
            continue
        values = [
            (each.version if each else "local") if held else None
            for each, held in zip(found, modules, strict=True)
        ]
        if is_rebuilt := values[0] == values[1]:
            builds = [
                "compiled" if any(one.is_compiled for one in each) else "pure Python" for each in modules
            ]
            if builds[0] == builds[1]:
                builds = [each[0].package or each[0].content[:7] for each in modules]
            values = [f"{values[0]} ({build})" for build in builds]
        if not modules[0]:
            undo = Undo("pip uninstall", quoted(name))
        elif not found[0] or found[0].direct or modules[0][0].package:
            undo = Undo(comment(f"install the fast side's own build of {name}"))
        else:
            tool = "conda install" if found[0].by_conda and slow.survey.conda else "pip install"
            again = " --force-reinstall --no-deps" * is_rebuilt
            undo = Undo(tool + again, f'"{name}=={found[0].version}"')
        yield _swap("package", name, values, [undo], pieces)


def _distribution(top: str, sides: Sequence[Seen]) -> str:
    held = ((name, each) for side in sides for name, each in side.survey.distributions.items())
    return next((name for name, each in held if top in {t.partition(".")[0] for t in each.tops}), top)


def _modules(tops: Sequence[str], side: Seen, other: Seen) -> Piece:
    held = [top for top in tops if top in side.stack.modules]
    needed = side.stack.needed((name for top in held for name in side.stack.modules[top].needs), other.names)
    return side.stack.piece(needed, held).but(absent=[f"site/{top}" for top in tops if top not in held])


def _of_python(fast: Seen, slow: Seen) -> Swap:
    sides = fast, slow
    notes = [_BUILDS.get(side.stack.python.build or "", "") for side in sides]
    if fast.survey.python == slow.survey.python and notes[0] == notes[1]:
        notes = [f"build {side.stack.python.content[:7]}" for side in sides]
    values = [side.survey.python + f" ({note})" * bool(note) for side, note in zip(sides, notes, strict=True)]
    undo = comment(f"make the environment again with the fast side's Python, {fast.stack.python.program}")
    if slow.stack.python.build and not fast.stack.python.build:
        options = "--enable-optimizations --with-lto"
        undo = (
            f'PYTHON_CONFIGURE_OPTS="{options}" pyenv install --force {slow.survey.python}'
            if "pyenv" in slow.stack.python.program
            else f"./configure {options} && make -j  # in Python's source; or use the fast side's Python"
        )
    pieces = [
        side.stack.piece(side.stack.needed(side.stack.python.needs, other.names), python=True)
        for side, other in (sides, sides[::-1])
    ]
    return _swap("python", "python", values, [Undo(undo)], pieces)
