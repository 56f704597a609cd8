"""`--only`: which of a matrix's cells to keep."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from envlag.config.cells import read_choice, short_key
from envlag.config.environments import EnvironmentReader, environment_name
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.text.nodes import argument, listed, shown

# Neither can be the key of an axis.
_NAME, _GLOB = "(name)", "(glob)"


@dataclass(frozen=True)
class _Term:
    key: str
    cells: frozenset[str]


def select(matrix: Matrix, only: Sequence[str]) -> Matrix:
    """Cells named in full, and those that match every key. The baseline stays, first."""
    by_key: dict[str, set[str]] = {}
    for text in only:
        for term in _terms(matrix, text):
            by_key.setdefault(term.key, set()).update(term.cells)
    if not by_key:
        return matrix
    named = by_key.pop(_NAME, set())
    matching = set.intersection(*by_key.values()) if by_key else set()
    if by_key and not matching:
        raise _no_match(matrix, ",".join(only))
    kept = named | matching | {matrix.cells[0].name}
    return matrix.but(cells=tuple(cell for cell in matrix.cells if cell.name in kept))


def _terms(matrix: Matrix, text: str) -> list[_Term]:
    """Names and values may hold commas too, so the longest run of parts that means something wins."""
    if any(cell.name == text for cell in matrix.cells):
        return [_Term(_NAME, frozenset([text]))]
    parts = [part.strip() for part in text.split(",") if part.strip()]
    longest = 1 + max(x.count(",") for cell in matrix.cells for x in (cell.name, *cell.axes.values()))
    terms: list[_Term] = []
    start = 0
    while start < len(parts):
        for end in range(min(len(parts), start + longest), start, -1):
            if term := _term(matrix, ",".join(parts[start:end])):
                break
        else:
            raise _no_match(matrix, parts[start])
        terms.append(term)
        start = end
    if any(term.key not in (_NAME, _GLOB) for term in terms):
        # In `python=3.11,cpus=1,cpus=2`, the first two parts spell a name only by accident.
        singles = [term for part in parts if (term := _term(matrix, part))]
        if len(singles) == len(parts) and all("=" in part for part in parts):
            return singles
    return terms


def _term(matrix: Matrix, text: str) -> _Term | None:
    names = [cell.name for cell in matrix.cells]
    if text in names:
        return _Term(_NAME, frozenset([text]))
    keys = list(dict.fromkeys(key for cell in matrix.cells for key in cell.axes))
    typed, equals, value = (part.strip() for part in text.partition("="))
    meant = [key for key in keys if key == typed] or [key for key in keys if short_key(key) == typed]
    if equals and (term := _of_one_axis(matrix, meant, value)):
        return term
    if found := frozenset(name for name in names if _like(name, text)):
        return _Term(_GLOB if "*" in text or "?" in text else _NAME, found)
    return _of_one_axis(matrix, keys, text)


def _of_one_axis(matrix: Matrix, keys: list[str], value: str) -> _Term | None:
    terms = []
    for key in keys:
        texts = {value}
        node = argument(value, matrix.path.parent if matrix.path else None)
        with suppress(BadInput):
            texts.add(read_choice(key, replace(node, plain=True), EnvironmentReader()).text)
        cells = [cell for cell in matrix.cells if key in cell.axes]
        found = [cell.name for cell in cells if cell.axes[key] in texts]
        if not found and key in ("environment", "existing"):
            found = [cell.name for cell in cells if environment_name(cell.axes[key]) == value]
        if found := found or [cell.name for cell in cells if _like(cell.axes[key], value)]:
            terms.append(_Term(key, frozenset(found)))
    return terms[0] if len(terms) == 1 else None


def _like(text: str, pattern: str) -> bool:
    # Brackets are as likely to be a requirement's extras as a set of characters.
    text, pattern = text.lower(), pattern.lower()
    return fnmatchcase(text, pattern) or fnmatchcase(text, pattern.replace("[", "[[]"))


def _no_match(matrix: Matrix, text: str) -> BadInput:
    cells = listed((cell.name for cell in matrix.cells), 50, "\n  ")
    return BadInput(
        f"`--only` {shown(text)} matches no cell of {matrix.name}",
        f"Give a cell's name, a glob, or KEY=VALUE of an axis. The cells are:\n  {cells}",
    )
