"""The answer of `advise`: what to change, and what was tried."""

import math
from collections.abc import Iterator
from pathlib import Path

from envlag.jobs import details, view
from envlag.model.advice import Advice
from envlag.model.run import Run
from envlag.render.blocks import Block, Command, Headline, Items, Link, Paragraph, Section, Table
from envlag.render.samples import Samples
from envlag.render.sentences import count, describe, format_ratio, listed

_SHOWN = 6
"""Of the combinations tried, and of those dropped. The reports hold the rest."""


def headline(run: Run) -> Headline:
    advice = _advice(run)
    if not advice.changes:
        lead = "Change nothing." if advice.outcome == "no_change" else "No change is advised."
        return Headline(lead, advice.reason)
    (comparison,) = run.result.comparisons
    confirmed = f"Confirmed in {count(comparison.verdict.rounds, 'fresh round')}."
    return Headline(describe(comparison), confirmed + " The run is unfinished." * (not run.result.complete))


def answer(run: Run, folder: Path) -> list[Block]:
    result, advice = run.result, _advice(run)
    start = run.plan.matrix.cells[0].name
    # A starting point that fails is among the run's failures.
    dropped = [f"Dropped: {t.cell}. {t.problem}" for t in advice.tried if t.problem and t.cell != start]
    remarks = [
        *view.notes(result.comparisons),
        *view.other_gaps(run, Samples(run)),
        *dropped[:_SHOWN],
        *(f"Not searched: {line}" for line in advice.space.left_out),
        *result.notices,
    ]
    more = f"{len(dropped[_SHOWN:])} more dropped"
    return [
        headline(run),
        Section("", list(_changes(advice, folder)), id="fix"),
        view.problems(result),
        Section("", list(_search(run, advice)), id="tried"),
        Items(remarks),
        Section("", [Paragraph(f"{more}, which are in the report.")] * (len(dropped) > _SHOWN), "terminal"),
        Section(more, [Items(dropped[_SHOWN:])], "reports", folded=True),
        view.hints(run),
    ]


def detail(run: Run) -> list[Block]:
    return details.of(run, with_charts=bool(run.result.comparisons))


def _advice(run: Run) -> Advice:
    assert run.result.advice
    return run.result.advice


def _changes(advice: Advice, folder: Path) -> Iterator[Block]:
    for each in advice.changes:
        learning = " (changes what is learned)" * each.changes_learning
        yield Paragraph(f"{each.name}: {each.before} -> {each.after}{learning}", label="Change")
    yield Command(advice.commands, "Paste", "text")
    if advice.file:
        yield Link("The environment with these settings, arguments aside", advice.file, folder)
    if names := [each.name for each in advice.changes if each.changes_learning]:
        caution = f"Changing {listed(names)} changes what is learned, and only speed was measured."
        yield Paragraph(f"{caution} Check the learning curve before you keep it.", "notice")


def _search(run: Run, advice: Advice) -> Iterator[Block]:
    marks = {run.plan.matrix.cells[0].name: "now"}
    for comparison in run.result.comparisons:
        marks[comparison.candidate] = "advised" if advice.changes else "not confirmed"
    rows = [
        [*each.values, format_ratio(each.ratio), str(each.launches), marks.get(each.cell, "")]
        for each in advice.tried
        if not each.problem
    ]
    if not rows:
        return
    settings = advice.space.settings
    columns = [*(setting.name for setting in settings), "estimated cost ratio", "launches", ""]
    numbers = len(settings), len(settings) + 1
    best = [row for number, row in enumerate(rows) if number < _SHOWN or row[-1]]
    size = count(math.prod(len(setting.values) for setting in settings), "combination")
    yield Table(columns, best, numbers)
    yield Paragraph(
        f"Tried {len(advice.tried):,} of {size}. An estimate is the cost over the starting point's,"
        " from few launches, and is no verdict.",
        "quiet",
    )
    if len(best) < len(rows):
        yield Section("Every combination that ran", [Table(columns, rows, numbers)], "reports", folded=True)
