"""The body of `advise`, and its answer as the terminal and `--json` show it."""

from rich.text import Text

from envlag.cli import answers, tables
from envlag.cli.terminal import Terminal, nearby
from envlag.jobs.reports import Finished
from envlag.render import advice as wording
from envlag.render import sentences

_ROWS_SHOWN = _DROPPED_SHOWN = 6


def show(screen: Terminal, finished: Finished) -> None:
    run, result, advice = finished.run, finished.run.result, finished.run.result.advice
    assert advice
    screen.line()
    screen.line(sentences.headline(run), "bold")
    if advice.changes:
        screen.line()
        for number, change in enumerate(advice.changes):
            screen.line(f"{'' if number else 'Change:':8}{wording.change(change)}")
        for number, command in enumerate(advice.commands):
            screen.line(f"{'' if number else 'Paste:':8}{command}", "bold green")
        if advice.file:
            file = nearby(finished.folder / advice.file)
            screen.line(f"The environment with these settings, arguments aside: {file}")
    for caution in wording.cautions(advice):
        screen.line(caution, "yellow")
    if rows := wording.rows(run, advice):
        table = tables.table(*wording.headings(advice))
        for row in (row for number, row in enumerate(rows) if number < _ROWS_SHOWN or row[-1]):
            table.add_row(*map(Text, row))
        screen.line()
        screen.out.print(table)
        screen.line(f"{wording.coverage(advice)} {wording.KEY}", "dim")
    remarks = _remarks(finished)
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    answers.show_findings(screen, result.findings)
    answers.show_problems(screen, result.skipped, result.failed)
    answers.show_footer(screen, finished)


def _remarks(finished: Finished) -> list[str]:
    result = finished.run.result
    assert result.advice
    dropped = [
        f"Dropped: {cell}. {why}" for cell, why in wording.dropped(finished.run, result.advice).items()
    ]
    if (more := len(dropped) - _DROPPED_SHOWN) > 0:
        dropped[_DROPPED_SHOWN:] = [f"Dropped: {more} more, which are in the report."]
    side_effects = [
        sentences.describe(each)
        for each in result.also_compared
        if each.metric in ("time", "memory", "startup") and each.verdict.word in ("slower", "faster")
    ]
    return [
        *(note for comparison in result.comparisons for note in comparison.notes),
        *side_effects,
        *dropped,
        *(f"Not searched: {line}" for line in result.advice.space.left_out),
        *result.notices,
    ]
