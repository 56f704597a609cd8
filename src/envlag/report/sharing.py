"""Reports get attached to bug reports, so the host's paths are shortened before anything is rendered."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from envlag.model.frozen import Frozen
from envlag.model.run import Problem, Run
from envlag.model.trial import Trial
from envlag.model.verdict import Comparison

_Model = TypeVar("_Model", bound=Frozen)

# The kernel's folders are the same everywhere, and advice names them (/dev/shm).
_PATH = re.compile(r"""(?<![\w./~<)\]…-])/(?!(?:dev|proc|sys)/)(?:[^\s/"'`<>|:,;()]+/)+[^\s/"'`<>|:,;()]*""")
# An installer's error may quote an index's address, or conda's `/t/TOKEN/` form of a channel's.
_CREDENTIALS = re.compile(r"(?<=://)[^\s/]+(?=@)|(?<=/t/)[\w-]+(?=/)")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Control characters, overrides of the writing direction, and halves of characters that UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Replaces and never removes, so that it is safe on text that is already escaped."""
    return _UNPRINTABLE.sub("\ufffd", text)


def shorten_paths(text: str, keep: int = 1) -> str:
    """Every absolute path becomes its last `keep` parts, or what follows `site-packages`."""

    def shorten(match: re.Match[str]) -> str:
        _, inside, module = match[0].rpartition("/site-packages/")
        return "…/" + (module if inside else "/".join(match[0].strip("/").split("/")[-keep:]))

    return _PATH.sub(shorten, text)


def shareable(run: Run) -> Run:
    """The run with no absolute path in its names or prose. Environments are left alone, and never shown."""
    matrix, result = run.plan.matrix, run.result
    cells = _short_names(cell.name for cell in matrix.cells)
    scenarios = _short_names(scenario.name for scenario in matrix.scenarios)
    # A pattern cannot tell where a path with spaces ends, but these ones are known.
    folders = {str(scenario.folder) for scenario in matrix.scenarios}
    folders |= {source for cell in matrix.cells for source in cell.environment.mounts}
    folders |= {str(matrix.path.parent)} if matrix.path else set()
    spaced = sorted((f for f in folders if " " in f and f.startswith("/")), key=len, reverse=True)

    def prose(text: str) -> str:
        for folder in spaced:
            text = text.replace(folder, f"…/{Path(folder).name}")
        text = re.sub(r"\r\n?", "\n", _COLOUR.sub("", text))
        return _CREDENTIALS.sub("***", shorten_paths(text.replace("file:///", "/")))

    def trial(trial: Trial) -> Trial:
        outcome = trial.outcome
        facts = {key: prose(value) for key, value in outcome.facts.items()}
        return _with(
            trial,
            cell=cells.get(trial.cell, trial.cell),
            scenario=scenarios.get(trial.scenario, trial.scenario),
            outcome=_with(outcome, reason=prose(outcome.reason), facts=facts),
        )

    def comparison(comparison: Comparison) -> Comparison:
        return _with(
            comparison,
            scenario=scenarios.get(comparison.scenario, comparison.scenario),
            baseline=cells.get(comparison.baseline, comparison.baseline),
            candidate=cells.get(comparison.candidate, comparison.candidate),
            notes=tuple(map(prose, comparison.notes)),
        )

    def problem(problem: Problem) -> Problem:
        return Problem(
            name=cells.get(problem.name) or prose(problem.name),
            reason=prose(problem.reason),
            cell=problem.cell and cells.get(problem.cell, problem.cell),
            scenario=problem.scenario and scenarios.get(problem.scenario, problem.scenario),
        )

    matrix = _with(
        matrix,
        name=prose(matrix.name),
        description=prose(matrix.description),
        cells=tuple(_with(cell, name=cells[cell.name]) for cell in matrix.cells),
        scenarios=tuple(
            _with(s, name=scenarios[s.name], description=prose(s.description)) for s in matrix.scenarios
        ),
    )
    result = _with(
        result,
        comparisons=tuple(map(comparison, result.comparisons)),
        also_compared=tuple(map(comparison, result.also_compared)),
        differences={cells.get(name, name): found for name, found in result.differences.items()},
        also_changed={cells.get(name, name): found for name, found in result.also_changed.items()},
        skipped=tuple(map(problem, result.skipped)),
        failed=tuple(map(problem, result.failed)),
        notices=tuple(map(prose, result.notices)),
    )
    return _with(
        run,
        plan=_with(run.plan, matrix=matrix),
        result=result,
        trials=tuple(map(trial, run.trials)),
        locks={
            cells.get(name, name): _with(lock, notes=tuple(map(prose, lock.notes)))
            for name, lock in run.locks.items()
        },
    )


def _with(model: _Model, **changes: object) -> _Model:
    return model.model_copy(update=changes)


def _short_names(names: Iterable[str]) -> dict[str, str]:
    """Two interpreters both end in `bin/python`, so each keeps as much of its path as tells them apart."""
    short = {name: shorten_paths(name) for name in names}
    for keep in range(2, 32):
        uses = Counter(short.values())
        if len(uses) == len(short):
            return short
        short = {name: shorten_paths(name, keep) if uses[text] > 1 else text for name, text in short.items()}
    return {name: f"{text} ({number})" for number, (name, text) in enumerate(short.items(), 1)}
