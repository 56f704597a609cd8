"""Which of a lock's packages a project needs, and under which markers."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.utils import canonicalize_name

_MOST_PATHS = 8


class Edge(NamedTuple):
    target: int
    """A package's place in the file."""
    extras: Iterable[str] = ()
    marker: str = ""


def reached(roots: Iterable[Edge], edges: Callable[[int, str], Iterable[Edge]]) -> dict[int, str]:
    """The marker of each package that `roots` lead to. `edges` gives a package's needs, or an extra's."""

    def steps(onward: Iterable[Edge], way: frozenset[str]) -> list[tuple[int, str, frozenset[str]]]:
        return [
            (edge.target, extra, way | {edge.marker} - {""})
            for edge in onward
            for extra in ("", *map(canonicalize_name, edge.extras))
        ]

    # Each way to reach a package is the set of markers along it.
    ways: dict[tuple[int, str], set[frozenset[str]]] = defaultdict(set)
    waiting = steps(roots, frozenset())
    while waiting:
        index, extra, way = waiting.pop()
        known = ways[index, extra]
        if any(other <= way for other in known):
            continue
        way = way if len(known) < _MOST_PATHS else frozenset()
        ways[index, extra] = {other for other in known if not way <= other} | {way}
        waiting += steps(edges(index, extra), way)
    return {
        index: either(sorted(both(*sorted(way)) for way in known))
        for (index, extra), known in sorted(ways.items())
        if not extra
    }


def both(*markers: str) -> str:
    return _joined("and", [marker for marker in markers if marker])


def either(markers: Collection[str]) -> str:
    """An empty marker always holds."""
    return _joined("or", markers) if all(markers) else ""


def _joined(word: str, markers: Collection[str]) -> str:
    markers = dict.fromkeys(markers)
    return f" {word} ".join(f"({marker})" if len(markers) > 1 else marker for marker in markers)


def settled(marker: str, extras: Collection[str] = (), groups: Collection[str] = ()) -> str | None:
    """What is left of a marker once the extras and groups are known. None where it can no longer hold."""
    if not re.search(r"\b(?:extras?|dependency_groups)\b", marker):
        return marker

    def settle(node: Any) -> str | None:
        if isinstance(node, tuple):
            left, operator, right = (part.serialize() for part in node)
            variable, value = (right, left) if left.startswith('"') else (left, right)
            chosen = {"extra": extras, "extras": extras, "dependency_groups": groups}.get(variable)
            if chosen is None:
                return f"{left} {operator} {right}"
            is_chosen = canonicalize_name(value.strip('"')) in chosen
            return "" if is_chosen == (operator in ("==", "in")) else None
        alternatives: list[list[Any]] = [[]]
        for part in node:
            if part == "or":
                alternatives.append([])
            elif part != "and":
                alternatives[-1].append(settle(part))
        possible = [both(*parts) for parts in alternatives if None not in parts]
        return either(possible) if possible else None

    # packaging evaluates only whole markers, and the Python is not known yet.
    return settle(Marker(marker)._markers)
