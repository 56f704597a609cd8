"""A profile's stacks, summed by library and by the frames that they begin with."""

import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import PurePosixPath

from envlag.model.run import Run
from envlag.model.survey import Profile

INTERPRETER = "Python itself"
_END = "\0"
"""Ends each frame. It sorts first, so the stacks that begin with the same frames are neighbours."""
_RUNTIME = re.compile(r"lib(c|m|dl|rt|pthread|python.*|gcc_s|stdc\+\+|ffi)|ld(-.*)?|python[\d.]*t?")
_NAMESPACES = ("google", "azure", "nvidia")
_HOOK = re.compile(
    r"(?:^|;)[^;]*(?:execute_and_note \(sitecustomize|_run_the_hidden_one \(sitecustomize)\.py\)"
    r"|(?:^|;)<module> \(sitecustomize\.py\)(?=;_run_the_hidden_one)"
)
"""The frames of envlag's hook that only pass a call on."""
_HOOK_AT_WORK = (
    "(envlag_work.py)",
    *(f"{name} (process.py)" for name in ("note", "note_numpy")),
    *(f"{name} (sitecustomize.py)" for name in ("_part", "find_spec")),
    *(f"{name} (evidence.py)" for name in ("read_and_note", "find_spec", "watch")),
)


def split_frame(frame: str) -> tuple[str, str]:
    """The function and its file."""
    function, bracket, file = frame.rpartition(" (")
    return (function, file[:-1]) if bracket and file.endswith(")") else (frame, "")


@lru_cache(maxsize=1 << 16)
def library(frame: str, script: str = "") -> str | None:
    """None for what works on a caller's behalf: the interpreter, its standard library and the C runtime."""
    file = split_frame(frame)[1]
    *folders, name = file.split("/")
    if file and file == script:
        return file
    if stem := shared_name(name):
        return None if _RUNTIME.fullmatch(stem) else stem
    top = folders[0] if folders else name.partition(".")[0]
    if top in sys.stdlib_module_names or top in ("lib-dynload", "") or _RUNTIME.fullmatch(top):
        return None
    if folders:
        return "/".join(folders[:2]) if top in _NAMESPACES else top
    # Without a folder, an extension or a C file does not say whose it is.
    return name if name.endswith(".py") and top != "__init__" else None


class Spent:
    """One profile's seconds by library. The ranking, the charts and the sentences all read it."""

    def __init__(self, profile: Profile, script: str = "") -> None:
        self.script = script
        self.stacks: dict[str, float] = defaultdict(float)
        for stack, seconds in profile.stacks.items():
            if not any(frame in stack for frame in _HOOK_AT_WORK):
                own = _HOOK.sub("", stack).lstrip(";") if "(sitecustomize.py)" in stack else stack
                self.stacks[own] += seconds
        # An extension with debug symbols is named by its source file, whose stem is usually the extension's.
        self._extensions = {
            _stem(path): top
            for path in profile.libraries
            if re.search(r"\.(?:cpython|abi3)", path) and (top := top_of(path)) not in sys.stdlib_module_names
        }

    @cached_property
    def own(self) -> Mapping[str, float]:
        """Each stack's seconds go to the innermost library in it."""
        seconds: dict[str, float] = defaultdict(float)
        for stack, spent in self.stacks.items():
            seconds[next(self._libraries(stack), INTERPRETER)] += spent
        return dict(seconds)

    @cached_property
    def beneath(self) -> Mapping[frozenset[str], float]:
        """The libraries that are anywhere on a stack -> its seconds."""
        seconds: dict[frozenset[str], float] = defaultdict(float)
        for stack, spent in self.stacks.items():
            seconds[frozenset(self._libraries(stack))] += spent
        return dict(seconds)

    def _libraries(self, stack: str) -> Iterator[str]:
        """The innermost first."""
        for frame in reversed(stack.split(";")):
            if owner := library(frame, self.script) or self._extensions.get(_stem(split_frame(frame)[1])):
                yield owner


def of_sides(run: Run) -> dict[str, Spent]:
    """The fast side first. One without stacks is left out."""
    script = PurePosixPath(run.plan.matrix.scenarios[0].script or "").name
    spent = {cell: Spent(run.profiles[cell], script) for cell in run.sides if cell in run.profiles}
    return {cell: each for cell, each in spent.items() if sum(each.stacks.values()) > 0}


def can_be_compared(run: Run) -> bool:
    """Whether both sides have stacks of a whole launch."""
    return sum(run.profiles[cell].extent == 1 for cell in of_sides(run)) == 2


def top_of(path: str) -> str:
    """The module or library that a path in site-packages belongs to."""
    return re.split(r"[/.]", path, maxsplit=1)[0]


def shared_name(name: str) -> str | None:
    """A shared library's name without its version or a wheel's hash, so that both sides call it the same."""
    match = re.match(r"(lib[^.]+)(?:\.[\d.]*)?(?:-\w+)?\.(?:so|dylib)", name)
    return re.sub(r"(?<=openblas)(?:p|64_).*|-r?\d.*|-[0-9a-f]{8}.*", "", match[1]) if match else None


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


class CallTree:
    """Stacks as a tree that is never built: a node is a range of the sorted stacks, so most go unvisited."""

    def __init__(self, stacks: Mapping[str, float]) -> None:
        ordered = sorted((_path(stack), seconds) for stack, seconds in stacks.items())
        self._paths = [path for path, _ in ordered]
        self._sums = [0.0, *accumulate(seconds for _, seconds in ordered)]

    def seconds(self, node: str = "") -> float:
        """In this node and below. The root is the empty string."""
        start, end = self._range(node)
        return self._sums[end] - self._sums[start]

    def children(self, node: str) -> Iterator[tuple[str, float]]:
        start, end = self._range(node)
        while start < end:
            path = self._paths[start]
            if path == node:
                start += 1
                continue
            child = path[: path.index(_END, len(node)) + 1]
            after = bisect_left(self._paths, child[:-1] + "\1", start, end)
            yield child, self._sums[after] - self._sums[start]
            start = after

    def _range(self, node: str) -> tuple[int, int]:
        if not node:
            return 0, len(self._paths)
        return bisect_left(self._paths, node), bisect_left(self._paths, node[:-1] + "\1")


def last_frame(node: str) -> str:
    return node[:-1].rpartition(_END)[2]


def _path(stack: str) -> str:
    *callers, innermost = stack.split(";")
    return _END.join([*map(_unversioned, [*filter(_is_telling, callers), innermost]), ""])


@lru_cache(maxsize=1 << 16)
def _unversioned(frame: str) -> str:
    """Otherwise every native frame would look new after an upgrade."""
    function, file = split_frame(frame)
    if stem := shared_name(file.rpartition("/")[2]):
        return f"{function} ({stem}.so)"
    return re.sub(r"\.cpython-[\w-]+(?=\.so\)$)|(?<=\(python)3[\d.]*(?=\)$)", "", frame)


@lru_cache(maxsize=1 << 16)
def _is_telling(caller: str) -> bool:
    """importlib's frames would be most of the graph's height. The interpreter's and the C runtime's are
    unwound in some stacks and builds only, so the same call would land in different boxes."""
    file = split_frame(caller)[1]
    native = not file.endswith(".py") and _RUNTIME.fullmatch(_stem(file))
    return not (native or file.startswith("<frozen importlib"))
