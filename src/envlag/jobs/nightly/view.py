"""A night as blocks, and as the reports in its folder. The most pressing comes first."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from envlag.differences.kinds import describe
from envlag.jobs.why.view import cause_paragraph
from envlag.model.explanation import Cause
from envlag.model.matrix import Matrix
from envlag.model.night import SLOWER, CellNight, Night, ScenarioNight, Status
from envlag.model.quantities import format_duration
from envlag.model.run import Metric
from envlag.model.secrets import Secrets
from envlag.model.shell import nearby, quoted
from envlag.render import html, junit, markdown
from envlag.render.blocks import (
    Block,
    Command,
    Entry,
    Headline,
    Items,
    Link,
    Log,
    Paragraph,
    Private,
    Section,
    Table,
    Title,
    Tone,
)
from envlag.render.sentences import count, format_cost, format_interval, format_ratio, listed
from envlag.store.night_folders import NightFolder

REPORT, SUMMARY, JUNIT = "report.html", "summary.md", "junit.xml"
_CHANGES_SHOWN = 8
_STATUSES: dict[Status, tuple[str, Tone]] = {
    "first": ("first night", "plain"),
    "unchanged": ("unchanged", "plain"),
    "same": ("same", "same"),
    "faster": ("faster", "faster"),
    "inconclusive": ("inconclusive", "inconclusive"),
    "not_repeated": ("not repeated", "inconclusive"),
    "regression": ("new regression", "slower"),
    "known": ("known regression", "slower"),
    "broken": ("broken", "failed"),
    "skipped": ("skipped", "notice"),
}
_ENDINGS: dict[Status, junit.CaseEnding] = {
    "regression": "failure",
    "known": "failure",
    "broken": "error",
    "skipped": "skipped",
    "inconclusive": "skipped",
}


def title(night: Night) -> str:
    shard = ", shard {} of {}".format(*night.shard) if night.shard else ""
    return f"{night.matrix}, {'as of ' if night.as_of else ''}{night.day}{shard}"


def status_entry(status: Status, metric: Metric) -> Entry:
    label, tone = _STATUSES[status]
    return Entry("less memory" if (status, metric) == ("faster", "memory") else label, tone)


def changed(changes: Sequence[str]) -> str:
    more = [f"and {len(changes) - _CHANGES_SHOWN} more"] if len(changes) > _CHANGES_SHOWN else []
    named = "; ".join([*changes[:_CHANGES_SHOWN], *more])
    return f"Changed since the accepted lock: {named}." if changes else ""


def private(matrix: Matrix) -> Private:
    secrets = Secrets.of([cell.environment for cell in matrix.cells], matrix.scenarios)
    folders = [str(scenario.root) for scenario in matrix.scenarios]
    names = [cell.name for cell in matrix.cells] + [scenario.name for scenario in matrix.scenarios]
    return Private(secrets, folders, names)


def headline(night: Night) -> Headline:
    new, known = night.having("regression"), night.having("known")
    undecided = len(night.having("inconclusive"))
    if new:
        cell, worst = max(new, key=lambda pair: pair[1].verdict.ratio if pair[1].verdict else 0)
        lead = _slower(cell, worst, night.metric, worst.causes)
    elif known:
        lead = f"Nothing new, but {count(len(known), 'known regression')}."
    else:
        lead = _calm(night, undecided)
    broken, skipped = (
        listed(list(dict.fromkeys(cell.cell for cell, _ in pairs))) if pairs else ""
        for pairs in (night.having("broken"), night.having("skipped"))
    )
    rest = [
        f"{count(len(new) - 1, 'more new regression')}." if len(new) > 1 else "",
        f"{count(len(known), 'known regression')} too." if new and known else "",
        f"{count(undecided, 'comparison')} raised no alarm and gave no verdict." if undecided and new else "",
        f"Broken: {broken}." if broken else "",
        f"Skipped in whole or part: {skipped}." if skipped and night.complete else "",
        "" if night.complete else "The night is unfinished.",
    ]
    return Headline(lead, " ".join(filter(None, rest)))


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


def blocks(night: Night, folder: Path, program: str = "envlag") -> list[Block]:
    effort = f"{count(night.launches, 'launch', 'es')}, {format_duration(night.seconds)}"
    resume = [f"{program} nightly --resume {quoted(nearby(folder))}"] * (not night.complete)
    changes = [
        Section(f"{count(len(cell.changes), 'change')} in {cell.cell}", [Items(cell.changes)], folded=True)
        for cell in night.cells
    ]
    return [
        Title("envlag nightly", title(night)),
        headline(night),
        *(_regression(*pair, night.metric, folder) for status in SLOWER for pair in night.having(status)),
        *_problems(night, "broken", folder),
        *_problems(night, "skipped", folder),
        *(
            Section("", [Paragraph(said, "inconclusive", "Not repeated"), _evidence(each.runs, folder)])
            for cell, each in night.having("not_repeated")
            if (said := f"{each.scenario} in {cell.cell}: {each.reason}")
        ),
        Paragraph(_next_step(night, program)),
        Section("", [_table(night)], id="cells"),
        Items(notes(night)),
        Section("Changes since the accepted locks", changes, "reports", id="changes"),
        Section("Runs", [_runs(night)], "page", folded=True),
        Section(
            "",
            [Command(resume, "Continue with"), Link(f"{title(night)}: {effort}. Report", REPORT, folder)],
            "terminal",
        ),
        Section("", [Paragraph(f"{effort}.", "quiet")], "reports"),
    ]


def write(night: Night, folder: NightFolder, hidden: Private) -> None:
    drawn = [hidden, *blocks(night, folder.path)]
    folder.write_text(SUMMARY, markdown.render(drawn))
    folder.write_text(JUNIT, junit_of(night, hidden))
    folder.write_text(REPORT, html.render(drawn))


def junit_of(night: Night, hidden: Private | None = None) -> str:
    """A case for each scenario in each cell, under names that stay the same from night to night."""
    cases = [
        junit.Case(
            cell.cell,
            each.scenario,
            each.status,
            _ENDINGS.get(each.standing),
            list(_case_lines(cell, each)),
            cell.seconds / len(cell.scenarios),
        )
        for cell in night.cells
        for each in cell.scenarios
    ]
    cases += [] if night.complete else [junit.INTERRUPTED]
    # A shard beyond the last cell has none, and many CI systems take a file with no case for a broken one.
    cases = cases or [junit.Case("envlag", "nightly", "empty", "skipped", ["It had no cell to measure."])]
    return junit.render(f"envlag nightly: {night.matrix}", night.started, night.seconds, cases, hidden)


def _case_lines(cell: CellNight, each: ScenarioNight) -> Iterator[str]:
    said = each.status.replace("_", " ")
    if verdict := each.verdict:
        said += (
            f", {format_ratio(verdict.ratio)} the accepted lock's cost ({format_interval(verdict.interval)})"
        )
    if each.causes:
        said += f", because of {'; '.join(describe(cause.difference) for cause in each.causes)}"
    if each.since:
        said += f", first seen on {each.since}"
    yield f"{each.scenario} in {cell.cell}: {said}. {each.reason or cell.problem}".rstrip()
    if each.fix:
        yield from ("Fix:", *each.fix)
    yield from (*each.notes, *cell.notes)
    if cell.changes:
        yield from ("Changes from the accepted lock:", *cell.changes)


def _calm(night: Night, undecided: int) -> str:
    first = len({cell.cell for cell, _ in night.having("first")})
    if undecided:
        return f"No regression was shown, but {count(undecided, 'comparison')} gave no verdict."
    if night.having("same", "faster", "not_repeated"):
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


def _slower(cell: CellNight, each: ScenarioNight, metric: Metric, causes: Sequence[Cause] = ()) -> str:
    on_top = each.status == "regression" and each.further and each.further.word == "slower"
    verdict = each.further if on_top else each.verdict
    assert verdict
    subject, memory = f"{each.scenario} in {cell.cell}", metric == "memory"
    worse = f"{'a further ' if on_top else ''}{format_ratio(verdict.ratio)}"
    worse += f" {'the memory' if memory else 'slower'} ({format_interval(verdict.interval)})"
    if causes:
        return f"{listed([_turn(cause) for cause in causes])} made {subject} {'use ' * memory}{worse}."
    return f"{subject} {'uses' if memory else 'is'} {worse}."


def _turn(cause: Cause) -> str:
    """The very release at which it turned, where that is known."""
    difference, releases = cause.difference, cause.releases
    if releases and releases.exact:
        difference = difference.but(before=releases.last_fast, after=releases.first_slow)
    return describe(difference)


def _regression(cell: CellNight, each: ScenarioNight, metric: Metric, folder: Path) -> Section:
    is_new, details = each.status == "regression", [each.reason, "" if each.causes else changed(cell.changes)]
    if is_new and each.since and each.verdict:
        total = format_ratio(each.verdict.ratio)
        details.insert(
            0, f"It lies on top of the regression known since {each.since}. Together they come to {total}."
        )
    if not is_new and each.further and each.further.word == "inconclusive":
        details.insert(0, "The lock has changed again since, and a further regression is not ruled out.")
    label = "New regression" if is_new else f"Known since {each.since}"
    said = Paragraph(
        _slower(cell, each, metric), "slower" if is_new else "notice", label, [*filter(None, details)]
    )
    causes = [cause_paragraph(cause, metric) for cause in each.causes]
    return Section("", [said, *causes, Command(each.fix, "Fix"), _evidence(each.runs, folder)])


def _problems(night: Night, status: Status, folder: Path) -> Iterator[Section]:
    """A cell that is broken as a whole is named once, and so are cells that share their reason."""
    about: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for cell, each in night.having(status):
        key = each.reason, changed(cell.changes) if status == "broken" else "", each.runs[-1:]
        about.setdefault(key, []).append(cell.cell if cell.problem else f"{each.scenario} in {cell.cell}")
    for (reason, changes, runs), names in about.items():
        first, _, log = reason.partition("\n")
        said = Paragraph(
            f"{listed(list(dict.fromkeys(names)))}: {first}", _STATUSES[status][1], status.capitalize()
        )
        yield Section("", [said, Log(log.rstrip()), Paragraph(changes), _evidence(runs, folder)])


def _evidence(runs: Sequence[str], folder: Path) -> Section | None:
    """Not in the Markdown, which is read on a CI job's page, away from the folder."""
    if not runs:
        return None
    link = Link("Evidence", f"{runs[-1]}/{REPORT}", folder)
    return Section("", [Section("", [link], "terminal"), Section("", [link], "page")])


def _next_step(night: Night, program: str) -> str:
    command = f"{program} nightly --accept" + (f" --as-of {night.as_of}" if night.as_of else "")
    return (
        f"Fix it in the matrix, or live with it: `{command}`,"
        " with this night's `--matrix` and `--state`, moves the accepted locks."
    ) * bool(night.having(*SLOWER))


def _table(night: Night) -> Table:
    def row(cell: CellNight, each: ScenarioNight) -> list[str | Entry]:
        verdict = each.verdict
        figures = (format_ratio(verdict.ratio), format_interval(verdict.interval)) if verdict else ("", "")
        costs = (
            "" if cost is None else format_cost(cost, each.unit) for cost in (each.accepted_cost, each.cost)
        )
        status = status_entry(each.status, night.metric)
        return [cell.cell, each.scenario, status, *figures, *costs, str(len(cell.changes) or "")]

    columns = [
        "cell",
        "scenario",
        "status",
        "cost ratio",
        "interval",
        "accepted median",
        "tonight's median",
        "changes",
    ]
    rows = [row(cell, each) for cell in night.cells for each in cell.scenarios]
    return Table(columns, rows, range(3, len(columns)), kind="verdicts")


def _runs(night: Night) -> Table:
    rows: list[list[str | Entry]] = [
        [cell.cell, each.scenario, Entry(Path(run).name, link=f"{run}/{REPORT}")]
        for cell in night.cells
        for each in cell.scenarios
        for run in each.runs
    ]
    return Table(["cell", "scenario", "run"], rows)
