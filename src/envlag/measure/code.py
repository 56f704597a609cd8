"""A digest of a scenario's code. Samples of different code are never pooled."""

import hashlib
import itertools
import re
from contextlib import suppress
from pathlib import Path

from envlag.model.errors import BadInput
from envlag.model.run import Plan
from envlag.model.scenario import Scenario

ANEW = "Start a new run: its samples could not be pooled with the stored ones."
_MOST_FILES = 2000
_IMPORT = re.compile(rb"^\s*(?:from\s+(\w+)|import\s+([\w., ]+))", re.MULTILINE)


def code_digest(scenario: Scenario) -> str:
    """Of the script, and of the modules and packages beside it that it imports, directly or not."""
    script = scenario.folder / scenario.script if scenario.script else None
    home = script.parent if script else scenario.folder
    seen = {(scenario.module or "").partition(".")[0]}
    files = [script] if script else _files(home, *seen)
    digest = hashlib.sha256()
    for file in itertools.islice(files, _MOST_FILES):
        with suppress(OSError):
            digest.update(code := file.read_bytes())
            lines = (b"".join(groups).decode() for groups in _IMPORT.findall(code))
            names = {name for line in lines for name in re.findall(r"(?:^|,)\s*(\w+)", line)} - seen
            seen |= names
            files += [found for name in sorted(names) for found in _files(home, name)]
    return digest.hexdigest()[:16]


def check_unchanged(plan: Plan) -> None:
    """Before a stored run goes on."""
    for scenario in plan.matrix.scenarios:
        if code_digest(scenario) != plan.sources.get(scenario.name):
            raise BadInput(f"The code of {scenario.name} in {scenario.folder} has changed or moved.", ANEW)


def _files(home: Path, name: str) -> list[Path]:
    package = itertools.islice((home / name).rglob("*.py"), _MOST_FILES)
    return [*home.glob(f"{name}.py"), *sorted(package)]
