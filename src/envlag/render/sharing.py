"""Reports get attached to bug reports, so paths are shortened and secrets masked before any is rendered."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

from envlag.model.advice import Advice
from envlag.model.difference import Difference
from envlag.model.explanation import Explanation
from envlag.model.frozen import Frozen
from envlag.model.night import Night
from envlag.model.run import Problem, Run
from envlag.model.secrets import Secrets, mask_shapes, masked_args
from envlag.model.survey import Profile
from envlag.model.trial import Trial
from envlag.model.verdict import Comparison
from envlag.render.redaction import _short_names, printable, shorten_paths

_Model = TypeVar("_Model", bound=Frozen)
_Prose = Callable[[str], str]

__all__ = ["printable", "shareable", "shareable_night", "shared"]


def shared(text: str) -> str:
    """For what may be passed on: no path of the host, no secret and no terminal's codes."""
    return _without_paths(mask_shapes(_plain(text)))


def _plain(text: str) -> str:
    return (
        re.sub(r"\r\n?", "\n", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))
        if "\r" in text or "\x1b" in text
        else text
    )


def _without_paths(text: str) -> str:
    return shorten_paths(text.replace("file:///", "/")) if "/" in text else text


def shareable_night(night: Night, *, keep_names: bool = False) -> Night:
    """`keep_names` is for the state, where a name ties one night to the next."""
    kept = ("runs", "unit", "folder", *(("matrix", "cell", "scenario", "host") if keep_names else ()))
    return Night.model_validate(_shared_throughout(night.model_dump(), kept))


def _shared_throughout(value: object, kept: Collection[str]) -> object:
    if isinstance(value, dict):
        return {key: each if key in kept else _shared_throughout(each, kept) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_shared_throughout(each, kept) for each in value)
    return shared(value) if isinstance(value, str) else value


def shareable(run: Run) -> Run:
    """The run with no absolute path or secret in its text. Environments are left alone, and never shown."""
    matrix, result = run.plan.matrix, run.result
    tried = result.advice.tried if result.advice else ()
    cells = _short_names([*(cell.name for cell in matrix.cells), *(each.cell for each in tried)])
    scenarios = _short_names(scenario.name for scenario in matrix.scenarios)
    # A pattern cannot tell where a path with spaces ends, but these ones are known.
    folders = {str(scenario.folder) for scenario in matrix.scenarios}
    folders |= {source for cell in matrix.cells for source in cell.environment.mounts}
    folders |= {str(matrix.path.parent)} if matrix.path else set()
    spaced = sorted((f for f in folders if " " in f and f.startswith("/")), key=len, reverse=True)

    secrets = Secrets.of((cell.environment for cell in matrix.cells), matrix.scenarios)

    @cache
    def value(text: str) -> str:
        """A setting keeps its control characters, which a reproduction has to spell out."""
        text = secrets.mask(text)
        for folder in spaced:
            text = text.replace(folder, f"…/{Path(folder).name}")
        return _without_paths(text)

    def prose(text: str) -> str:
        return value(_plain(text))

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
            _with(
                s,
                name=scenarios[s.name],
                description=prose(s.description),
                args=tuple(map(value, masked_args(s.args))),
            )
            for s in matrix.scenarios
        ),
    )
    result = _with(
        result,
        comparisons=tuple(map(comparison, result.comparisons)),
        also_compared=tuple(map(comparison, result.also_compared)),
        differences={
            cells.get(name, name): _differences(found, value) for name, found in result.differences.items()
        },
        also_changed={
            cells.get(name, name): _differences(found, value) for name, found in result.also_changed.items()
        },
        skipped=tuple(map(problem, result.skipped)),
        failed=tuple(map(problem, result.failed)),
        notices=tuple(map(prose, result.notices)),
        claims=tuple(
            _with(c, reason=prose(c.reason), texts=tuple(map(prose, c.texts))) for c in result.claims
        ),
        findings=tuple(
            _with(
                finding,
                summary=prose(finding.summary),
                cells=tuple(cells.get(name, name) for name in finding.cells),
                scenario=finding.scenario and scenarios.get(finding.scenario, finding.scenario),
            )
            for finding in result.findings
        ),
        explanation=result.explanation and _explanation(result.explanation, cells, prose, value),
        advice=result.advice and _advice(result.advice, cells, prose),
    )
    return _with(
        run,
        plan=_with(run.plan, matrix=matrix),
        result=result,
        trials=tuple(map(trial, run.trials)),
        profiles={cells.get(name, name): _profile(profile, prose) for name, profile in run.profiles.items()},
        locks={
            cells.get(name, name): _with(lock, notes=tuple(map(prose, lock.notes)))
            for name, lock in run.locks.items()
        },
    )


def _difference(difference: Difference, prose: _Prose) -> Difference:
    before, after = (side and prose(side) for side in (difference.before, difference.after))
    return _with(difference, before=before, after=after)


def _differences(found: Iterable[Difference], prose: _Prose) -> tuple[Difference, ...]:
    return tuple(_difference(difference, prose) for difference in found)


def _explanation(
    explanation: Explanation, cells: Mapping[str, str], prose: _Prose, value: _Prose
) -> Explanation:
    moved = [d for cause in explanation.causes for d in (cause.difference, *cause.coupled, *cause.carried)]
    secrets = [difference.name for difference in moved if difference.before == "***"]

    def command(text: str) -> str:
        # The terminal's command may hold a value that the difference masks.
        for name in secrets:
            text = re.sub(rf"(?<=\b{re.escape(name)}=).*", "***", text, flags=re.S)
        return prose(text)

    return _with(
        explanation,
        reason=prose(explanation.reason),
        causes=tuple(
            _with(
                cause,
                difference=_difference(cause.difference, value),
                coupled=_differences(cause.coupled, value),
                carried=_differences(cause.carried, value),
                only_with=_differences(cause.only_with, value),
            )
            for cause in explanation.causes
        ),
        checks=tuple(
            _with(c, cell=cells.get(c.cell, c.cell), cause=c.cause and _difference(c.cause, value))
            for c in explanation.checks
        ),
        suspects=_differences(explanation.suspects, value),
        unswappable=tuple(map(prose, explanation.unswappable)),
        commands=tuple(map(command, explanation.commands)),
        leads=tuple(
            _with(
                lead, difference=_difference(lead.difference, value), reasons=tuple(map(prose, lead.reasons))
            )
            for lead in explanation.leads
        ),
        mixes=tuple(_with(mix, problem=prose(mix.problem)) for mix in explanation.mixes),
    )


def _advice(advice: Advice, cells: Mapping[str, str], prose: _Prose) -> Advice:
    return _with(
        advice,
        reason=prose(advice.reason),
        changes=tuple(_with(c, before=prose(c.before), after=prose(c.after)) for c in advice.changes),
        commands=tuple(map(prose, advice.commands)),
        space=_with(advice.space, left_out=tuple(map(prose, advice.space.left_out))),
        tried=tuple(
            _with(t, cell=cells[t.cell], values=tuple(map(prose, t.values)), problem=prose(t.problem))
            for t in advice.tried
        ),
    )


def _profile(profile: Profile, prose: _Prose) -> Profile:
    # A profile has millions of frames but few distinct ones, and hardly ever one with a path.
    frames: set[str] = set()
    for stack in profile.stacks:
        frames.update(stack.split(";"))
    short = {frame: text for frame in frames if "/" in frame and (text := prose(frame)) != frame}
    stacks = profile.stacks
    if short:
        stacks = {}
        for stack, seconds in profile.stacks.items():
            shortened = ";".join([short.get(frame, frame) for frame in stack.split(";")])
            stacks[shortened] = stacks.get(shortened, 0) + seconds
    libraries = tuple(map(prose, profile.libraries))
    return _with(profile, stacks=stacks, libraries=libraries, missing=prose(profile.missing))


def _with(model: _Model, **changes: object) -> _Model:
    return model.model_copy(update=changes)
