"""`history`: the recorded nights of a matrix, as trends and as a page."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from envlag.jobs.history import view
from envlag.jobs.history.answer import HistoryAnswer
from envlag.jobs.history.trends import trace
from envlag.model.errors import BadInput
from envlag.store import atomic
from envlag.store.baselines import Baselines
from envlag.store.nights import State, state_root, states
from envlag.store.runs import results_folder

_NAMED = 50


def history(
    state_text: str, matrix: str, only: Sequence[str], scenarios: Sequence[str], last: str, out: str
) -> HistoryAnswer:
    """Takes the flags as typed."""
    if last and not (last.isdecimal() and len(last) < 10 and int(last)):
        raise BadInput(f"`--last` cannot be {last!r}.", "Give a number of nights, such as 30.")
    root, nights = state_root(state_text), int(last) if last else None
    recorded = states(root)
    state = _chosen(root, matrix, recorded)
    seen: list[tuple[str, str]] = []
    damaged: list[BadInput] = []

    @cache
    def wanted(cell: str, scenario: str) -> bool:
        seen.append((cell, scenario))
        return _any(only, cell) and _any(scenarios, scenario)

    traced = trace(state.nights(damaged.append), wanted, nights, Baselines(state).earlier_names())
    traced = replace(traced, unread=len(damaged))
    if damaged and not seen:
        raise damaged[0]
    _check("only", only, "cell", [cell for cell, _ in seen])
    _check("scenario", scenarios, "scenario", [scenario for _, scenario in seen])
    notices = [f"A night was left out. {error.what}" for error in damaged[:3]]
    notices += [f"Nights left out in all: {len(damaged)}."] if len(damaged) > 3 else []
    if not matrix and (others := [other.path.name for other in recorded if other != state]):
        notices.append(f"Also recorded, for `--matrix`: {', '.join(others)}.")
    report = (
        Path(out).expanduser().absolute() if out else results_folder() / f"history-{state.path.name}.html"
    )
    report = report / "history.html" if os.path.isdir(report) else report
    blocks = view.blocks(traced, notices, report, nights)
    try:
        atomic.write_text(report, view.page(blocks))
    except OSError as error:
        raise BadInput(
            f"Cannot write {report}: {error.strerror}.", "Give `--out` a file of yours."
        ) from error
    return HistoryAnswer.of(traced, blocks, notices, report)


def _chosen(root: Path, matrix: str, recorded: Sequence[State]) -> State:
    """The matrix's file need not exist any more."""
    if not recorded:
        raise BadInput(
            f"No night is recorded in {root}.", "Run `envlag nightly`, or give its `--state` here."
        )
    if not matrix:
        return max(recorded, key=lambda state: max(file.stat().st_mtime for file in state.night_files()))
    for state in (State.of(root, matrix), State(root / matrix), State.of(root, Path(matrix).stem)):
        if state in recorded:
            return state
    raise BadInput(
        f"No night of {matrix} is recorded in {root}.",
        f"These have nights: {', '.join(state.path.name for state in recorded)}.",
    )


def _any(patterns: Sequence[str], name: str) -> bool:
    return not patterns or any(_matches(pattern, name) for pattern in patterns)


def _matches(pattern: str, name: str) -> bool:
    """A name, a glob, or some of the parts of a name. Names leave out the axis, or most of it."""
    pattern, name = pattern.lower().replace("[", "[[]"), name.lower()

    def among(part: str) -> bool:
        key, _, value = part.strip().partition("=")
        forms = (part.strip(), f"{key.rpartition('.')[2]}={value}", value)
        return any(fnmatchcase(own, form) for own in name.split(",") for form in forms)

    return fnmatchcase(name, pattern) or all(map(among, pattern.split(",")))


def _check(flag: str, patterns: Sequence[str], noun: str, names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(_matches(pattern, name) for name in names):
            known = list(dict.fromkeys(names))
            lines = "\n  ".join([*known[:_NAMED], *(["..."] if len(known) > _NAMED else [])])
            raise BadInput(
                f"`--{flag}` {pattern!r} matches no {noun} with a night.",
                f"Give a name or a glob, and repeat the flag for more. The {noun}s are:\n  {lines}",
            )
