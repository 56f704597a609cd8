"""What a scenario's source says: whether it has changed, and whether the clock steers it."""

import ast
import hashlib
import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from envlag.model.errors import BadInput
from envlag.model.run import Plan
from envlag.model.scenario import Scenario

ANEW = "Start a new run: its samples could not be pooled with the stored ones."
_MOST_FILES = 2000
_CLOCKS = (
    "time",
    "time_ns",
    "perf_counter",
    "perf_counter_ns",
    "monotonic",
    "monotonic_ns",
    "now",
    "default_timer",
)
_ASSIGNING = (ast.AugAssign, ast.AnnAssign, ast.NamedExpr)
_IMPORT = re.compile(rb"^\s*(?:from\s+(\w+)|import\s+([\w., ]+))", re.MULTILINE)


def code_digest(scenario: Scenario) -> str:
    return hashlib.sha256(b"".join(_sources(scenario))).hexdigest()[:16]


def follows_the_clock(scenario: Scenario) -> bool:
    """Whether its code may compare a reading of the clock, so that how much it does depends on the time."""
    return any(map(_compares_times, _sources(scenario)))


@lru_cache(maxsize=_MOST_FILES)
def _compares_times(code: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):
        return True

    def names(*trees: ast.AST | None) -> set[str]:
        """Of `time.sleep`, only `sleep`."""
        found = [node for tree in trees if tree for node in ast.walk(tree)]
        owners = {id(node.value) for node in found if isinstance(node, ast.Attribute)}
        return {getattr(n, "id", None) or getattr(n, "attr", "") for n in found if id(n) not in owners} - {""}

    flows = [(names(*node.targets), names(node.value)) for node in nodes if isinstance(node, ast.Assign)]
    flows += [(names(node.target), names(node.value)) for node in nodes if isinstance(node, _ASSIGNING)]
    flows += [({node.asname}, {node.name}) for node in nodes if isinstance(node, ast.alias) and node.asname]
    times = set(_CLOCKS)
    while more := {name for targets, sources in flows if sources & times for name in targets} - times:
        times |= more
    return any(names(node) & times for node in nodes if isinstance(node, ast.Compare))


def _sources(scenario: Scenario) -> Iterator[bytes]:
    """The script, and the modules and packages beside it that it imports, directly or not."""
    script = scenario.folder / scenario.script if scenario.script else None
    home = script.parent if script else scenario.folder
    seen = {(scenario.module or "").partition(".")[0]}
    files = [script] if script else _files(home, *seen)
    for file in itertools.islice(files, _MOST_FILES):
        with suppress(OSError):
            yield (code := file.read_bytes())
            lines = (b"".join(groups).decode() for groups in _IMPORT.findall(code))
            names = {name for line in lines for name in re.findall(r"(?:^|,)\s*(\w+)", line)} - seen
            seen |= names
            files += [found for name in sorted(names) for found in _files(home, name)]


def check_unchanged(plan: Plan) -> None:
    """Before a stored run goes on."""
    for scenario in plan.matrix.scenarios:
        if code_digest(scenario) != plan.sources.get(scenario.name):
            raise BadInput(f"The code of {scenario.name} in {scenario.folder} has changed or moved.", ANEW)


def _files(home: Path, name: str) -> list[Path]:
    package = itertools.islice((home / name).rglob("*.py"), _MOST_FILES)
    return [*home.glob(f"{name}.py"), *sorted(package)]
