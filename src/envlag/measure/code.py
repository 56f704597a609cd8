"""What a scenario's source says: whether it has changed, and whether the clock steers it."""

import ast
import hashlib
import itertools
import os
import re
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from envlag.model.errors import BadInput
from envlag.model.run import Plan
from envlag.model.scenario import Scenario
from envlag.runtimes.notebooks import script_of

ANEW = "Start a new run: its samples could not be pooled with the stored ones."
_MOST_FILES, _MOST_ENTRIES = 2000, 10_000
_LARGEST_SHELL_SCRIPT = 1024**2
_SHELL_CLOCK = re.compile(rb"\bSECONDS\b|\btimeout +[-\d$\"]")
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
_AS_RELEASED = {"c92f74a105ed245f": "b9f6c1d33549b703", "89d388197197a5ff": "4a0869b3ac8e9fbc"}
"""`numpy-kernels` and `tune-sweep` do the work that they did in format 1, so stored runs and nights go on."""


def code_digest(scenario: Scenario) -> str:
    shell, named = _named_by(scenario)
    # Not the command's own line, in which `advise` fills slots.
    digest = hashlib.sha256(b"".join([*shell[1:], *_sources(scenario, named)])).hexdigest()[:16]
    return _AS_RELEASED.get(digest, digest)


def follows_the_clock(scenario: Scenario) -> bool:
    """Whether its code may compare a reading of the clock, so that how much it does depends on the time."""
    shell, named = _named_by(scenario)
    return any(map(_SHELL_CLOCK.search, shell)) or any(map(_compares_times, _sources(scenario, named)))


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


def _named_by(scenario: Scenario) -> tuple[list[bytes], list[Path]]:
    """A command's line and then the shell scripts that it runs, and the Python files that those name."""
    if not scenario.command:
        return [], []
    folder, shell, files = scenario.folder, [" ".join(scenario.command).encode()], []
    seen = {folder}
    for text in shell:
        words = [os.fsdecode(word) for word in re.findall(rb"[\w./\x80-\xff-]+", text)]
        if is_pytest := b"pytest" in text:
            files += [*sorted(folder.glob("test_*.py")), *_files([folder], "conftest", "test", "tests")]
        for before, word in itertools.pairwise(["", *scenario.command, *words]):
            path = Path(os.path.normpath(folder / word))
            if before == "-m":
                files += _files([folder], *re.findall(r"^\w+", word))
            elif path not in seen and path.is_relative_to(folder):
                seen.add(path)
                files += [path] if word.endswith(".py") else _under(path) if is_pytest else []
                shell += _shell_script(path)
    return shell, list(dict.fromkeys(files))


def _shell_script(path: Path) -> list[bytes]:
    with suppress(OSError):
        if path.is_file() and path.suffix in ("", ".sh", ".bash"):
            with path.open("rb") as file:
                if file.read(2) == b"#!" or path.suffix:
                    file.seek(0)
                    return [file.read(_LARGEST_SHELL_SCRIPT)]
    return []


def _sources(scenario: Scenario, named: Sequence[Path]) -> Iterator[bytes]:
    """The script or the files named, and the modules and packages beside them that they import."""
    seen = {(scenario.module or "").partition(".")[0]}
    if scenario.command:
        homes = list(dict.fromkeys([scenario.folder, *(file.parent for file in named[:20])]))
        files = list(named)
    elif scenario.script:
        files = [scenario.folder / scenario.script]
        homes = [files[0].parent]
    else:
        files = _files(homes := [scenario.folder], *seen)
    for file in itertools.islice(files, _MOST_FILES):
        with suppress(OSError):
            yield (code := script_of(file).encode() if file == scenario.notebook else file.read_bytes())
            lines = (b"".join(groups).decode() for groups in _IMPORT.findall(code))
            names = {name for line in lines for name in re.findall(r"(?:^|,)\s*(\w+)", line)} - seen
            seen |= names
            files += _files(homes, *sorted(names))


def check_unchanged(plan: Plan) -> None:
    """Before a stored run goes on."""
    for scenario in plan.matrix.scenarios:
        if code_digest(scenario) != plan.sources.get(scenario.name):
            raise BadInput(f"The code of {scenario.name} in {scenario.folder} has changed or moved.", ANEW)


def _files(homes: Sequence[Path], *names: str) -> list[Path]:
    """Of the modules and packages of those names."""
    places = (home / name for name in names if name for home in homes)
    return [file for each in places for file in (Path(f"{each}.py"), *_under(each)) if os.path.isfile(file)]


def _under(package: Path) -> list[Path]:
    """This runs after every launch, and `import data` may name a folder of a million files."""
    found, folders, left = [], deque([str(package)]), _MOST_ENTRIES
    while folders and left > 0:
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            entries = list(itertools.islice(listing, _MOST_FILES))
            left -= len(entries)
            if len(entries) < _MOST_FILES:
                found += [Path(entry.path) for entry in entries if entry.name.endswith(".py")]
                folders += sorted(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
    return sorted(found)
