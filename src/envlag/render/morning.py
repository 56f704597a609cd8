"""A night in a colleague's words. The terminal, the Markdown and the page all say the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envlag.model.explanation import Cause
from envlag.model.night import CellNight, Night, ScenarioNight, Status
from envlag.model.verdict import Verdict
from envlag.render.sentences import count, format_cost, format_interval, format_ratio, listed

_CHANGES_SHOWN = 8
_LABELS: dict[Status, str] = {
    "first": "first night",
    "not_repeated": "not repeated",
    "regression": "new regression",
    "known": "known regression",
}
_TONES: dict[Status, str] = {
    "regression": "slower",
    "known": "notice",
    "broken": "failed",
    "faster": "faster",
    "same": "same",
}
COLUMNS = ("cell", "scenario", "status", "ratio", "interval", "accepted", "tonight", "changes")


@dataclass(frozen=True)
class Item:
    """Something that needs reading in the morning."""

    kind: str
    tone: str
    sentence: str
    details: tuple[str, ...] = ()
    log: str = ""
    fix_lead: str = ""
    fix: tuple[str, ...] = ()
    run: str = ""
    """The folder with the evidence, relative to the night's."""


def title(night: Night) -> str:
    shard = ", shard {} of {}".format(*night.shard) if night.shard else ""
    return f"{night.matrix}, {'as of ' if night.as_of else ''}{night.day}{shard}"


def tone(status: Status) -> str:
    return _TONES.get(status, "inconclusive")


def headline(night: Night) -> list[str]:
    """The night's answer, then what it leaves open."""
    new, known = night.having("regression"), night.having("known")
    undecided = len(night.having("inconclusive"))
    if new:
        worst = max(new, key=lambda pair: pair[1].verdict.ratio if pair[1].verdict else 0)
        lead = sentence(*worst, night.metric)
    elif known:
        lead = f"Nothing new, but {count(len(known), 'known regression')}."
    else:
        lead = _calm(night, undecided)
    broken, skipped = ([cell.cell for cell, _ in night.having(each)] for each in ("broken", "skipped"))
    rest = [
        f"{count(len(new) - 1, 'more new regression')}." if len(new) > 1 else "",
        f"{count(len(known), 'known regression')} too." if new and known else "",
        f"{count(undecided, 'comparison')} raised no alarm and gave no verdict." if undecided and new else "",
        f"Broken: {listed(list(dict.fromkeys(broken)))}." if broken else "",
        f"Skipped in whole or part: {listed(list(dict.fromkeys(skipped)))}."
        if skipped and night.complete
        else "",
        "" if night.complete else "The night is unfinished.",
    ]
    return [lead, *filter(None, rest)]


def sentence(cell: CellNight, each: ScenarioNight, metric: str = "time") -> str:
    """Of a regression, new or known."""
    on_top = each.status == "regression" and each.further and each.further.word == "slower"
    verdict = each.further if on_top else each.verdict
    assert verdict
    subject, ratio = f"{each.scenario} in {cell.cell}", format_ratio(verdict.ratio)
    interval, further = format_interval(verdict.interval), "a further " if on_top else ""
    worse = f"{further}{ratio} " + ("the memory" if metric == "memory" else "slower")
    if each.causes:
        causes = listed([_turn(cause) for cause in each.causes])
        return f"{causes} made {subject} {'use ' if metric == 'memory' else ''}{worse} ({interval})."
    return f"{subject} {'uses' if metric == 'memory' else 'is'} {worse} ({interval})."


def items(night: Night) -> list[Item]:
    """The most pressing first."""
    slower = [
        _regression(cell, each, night.metric)
        for status in ("regression", "known")
        for cell, each in night.having(status)
    ]
    problems = [item for status in ("broken", "skipped") for item in _problems(night, status)]
    doubts = [
        Item(
            "Not repeated",
            "inconclusive",
            f"{each.scenario} in {cell.cell}: {each.reason}",
            run=each.runs[-1],
        )
        for cell, each in night.having("not_repeated")
    ]
    return [*slower, *problems, *doubts]


def notes(night: Night) -> list[str]:
    """One that holds for every cell is said once."""
    about: dict[str, list[str]] = {}
    for cell in night.cells:
        for note in cell.notes:
            about.setdefault(note, []).append(cell.cell)
        for each in cell.scenarios:
            for note in each.notes:
                about.setdefault(note, []).append(f"{each.scenario} in {cell.cell}")
    every = [cell.cell for cell in night.cells]
    return [note if names == every else f"{listed(names)}: {note}" for note, names in about.items()]


def row(cell: CellNight, each: ScenarioNight, metric: str) -> tuple[str, ...]:
    """Under `COLUMNS`."""
    label = _LABELS.get(each.status, each.status)
    return (
        cell.cell,
        each.scenario,
        "less memory" if (label, metric) == ("faster", "memory") else label,
        *_figures(each.verdict),
        *("" if cost is None else format_cost(cost, each.unit) for cost in (each.accepted_cost, each.cost)),
        str(len(cell.changes) or ""),
    )


def next_step(night: Night) -> str:
    if night.having("regression", "known"):
        command = "envlag nightly --accept" + (f" --as-of {night.as_of}" if night.as_of else "")
        return (
            f"Fix it in the matrix, or live with it: `{command}`,"
            " with this night's `--matrix` and `--state`, moves the accepted locks."
        )
    return ""


def _figures(verdict: Verdict | None) -> tuple[str, str]:
    return (format_ratio(verdict.ratio), format_interval(verdict.interval)) if verdict else ("", "")


def _calm(night: Night, undecided: int) -> str:
    first = len({cell.cell for cell, _ in night.having("first")})
    decided = night.having("same", "faster", "not_repeated")
    if undecided:
        return f"No regression was shown, but {count(undecided, 'comparison')} gave no verdict."
    if decided:
        some = " that was compared" if night.having("broken", "skipped") else ""
        worse = "uses more memory" if night.metric == "memory" else "is slower"
        return f"Nothing{some} {worse} than its accepted lock."
    if first:
        locks = "lock is" if first == 1 else "locks are"
        return f"First night for {count(first, 'cell')}: tonight's {locks} now accepted."
    if night.having("unchanged"):
        some = " that ran" if night.having("broken", "skipped") else ""
        return f"No lock{some} has changed, so they were only timed."
    return "Nothing was compared." if night.cells else "This shard has no cells."


def _turn(cause: Cause) -> str:
    """The very release at which it turned, where that is known."""
    if (releases := cause.releases) and releases.exact:
        return f"{cause.difference.name} {releases.last_fast} -> {releases.first_slow}"
    return str(cause.difference)


def _regression(cell: CellNight, each: ScenarioNight, metric: str) -> Item:
    new = each.status == "regression"
    packages = all(cause.difference.kind == "package" for cause in each.causes)
    return Item(
        kind="New regression" if new else f"Known since {each.since}",
        tone=tone(each.status),
        sentence=sentence(cell, each, metric),
        details=tuple(filter(None, _details(cell, each))),
        fix_lead="Pin it like this:" if packages else "Undo it like this:",
        fix=each.fix,
        run=each.runs[-1] if each.runs else "",
    )


def _details(cell: CellNight, each: ScenarioNight) -> Iterator[str]:
    for cause in each.causes:
        if _turn(cause) != str(cause.difference):
            yield f"The locks themselves differ by {cause.difference}."
        if cause.coupled:
            yield f"{cause.difference.name} moves only together with {listed(list(map(str, cause.coupled)))}."
    if each.status == "regression" and each.since and each.verdict:
        total = format_ratio(each.verdict.ratio)
        yield f"It lies on top of the regression known since {each.since}. Together they come to {total}."
    if each.status == "known" and each.further and each.further.word == "inconclusive":
        yield "The lock has changed again since, and a further regression is not ruled out."
    yield each.reason
    if not each.causes:
        yield changed(cell.changes)


def _problems(night: Night, status: Status) -> Iterator[Item]:
    """A cell that is broken as a whole is named once, and so are cells that share their reason."""
    about: dict[tuple[str, str, str], list[str]] = {}
    for cell, each in night.having(status):
        key = each.reason, changed(cell.changes) if status == "broken" else "", "".join(each.runs[-1:])
        about.setdefault(key, []).append(cell.cell if cell.problem else f"{each.scenario} in {cell.cell}")
    for (reason, changes, run), names in about.items():
        first, _, log = reason.partition("\n")
        said = f"{listed(list(dict.fromkeys(names)))}: {first}"
        yield Item(
            status.capitalize(), tone(status), said, (changes,) if changes else (), log.rstrip(), run=run
        )


def changed(changes: Sequence[str]) -> str:
    more = [f"and {len(changes) - _CHANGES_SHOWN} more"] if len(changes) > _CHANGES_SHOWN else []
    return (
        f"Changed since the accepted lock: {'; '.join([*changes[:_CHANGES_SHOWN], *more])}."
        if changes
        else ""
    )
