"""A profile's stacks, summed by library and by the frames that they begin with."""

import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate

INTERPRETER = "Python itself"
_END = "\0"
"""Ends each frame. It sorts first, so the stacks that begin with the same frames are neighbours."""
_RUNTIME = re.compile(r"lib(c|m|dl|rt|pthread|python.*|gcc_s|stdc\+\+|ffi)|ld(-.*)?|python[\d.]*t?")
_NAMESPACES = ("google", "azure", "nvidia")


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
    if stem := _shared(name):
        return None if _RUNTIME.fullmatch(stem) else stem
    top = folders[0] if folders else name.partition(".")[0]
    if top in sys.stdlib_module_names or top in ("lib-dynload", "") or _RUNTIME.fullmatch(top):
        return None
    if folders:
        return "/".join(folders[:2]) if top in _NAMESPACES else top
    # Without a folder, an extension or a C file does not say whose it is.
    return name if name.endswith(".py") and top != "__init__" else None


def by_library(stacks: Mapping[str, float], script: str, loaded: Sequence[str] = ()) -> dict[str, float]:
    """Each stack's seconds go to the innermost library in it."""
    # An extension with debug symbols is named by its source file, whose stem is usually the extension's.
    extensions = {
        _stem(path): path.partition("/")[0] for path in loaded if "/" in path and ".cpython" in path
    }
    seconds: dict[str, float] = defaultdict(float)
    for stack, spent in stacks.items():
        owner = None
        while stack and not owner:
            stack, _, frame = stack.rpartition(";")
            owner = library(frame, script) or extensions.get(_stem(split_frame(frame)[1]))
        seconds[owner or INTERPRETER] += spent
    return seconds


def _shared(name: str) -> str | None:
    """A shared library's name without its version or a wheel's hash, so that both sides call it the same."""
    match = re.match(r"(lib[^.]+)(?:\.[\d.]*)?(?:-\w+)?\.(?:so|dylib)", name)
    return re.sub(r"(?<=openblas)(?:p|64_).*|-r?\d.*|-[0-9a-f]{8}.*", "", match[1]) if match else None


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


class Tree:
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
    if stem := _shared(file.rpartition("/")[2]):
        return f"{function} ({stem}.so)"
    return re.sub(r"\.cpython-[\w-]+(?=\.so\)$)|(?<=\(python)3[\d.]*(?=\)$)", "", frame)


@lru_cache(maxsize=1 << 16)
def _is_telling(caller: str) -> bool:
    """importlib's frames would be most of the graph's height. The interpreter's and the C runtime's are
    unwound in some stacks and builds only, so the same call would land in different boxes."""
    file = split_frame(caller)[1]
    native = not file.endswith(".py") and _RUNTIME.fullmatch(_stem(file))
    return not (native or file.startswith("<frozen importlib"))
