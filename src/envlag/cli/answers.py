"""A finished run, as the terminal shows it."""

import math
from collections.abc import Sequence
from textwrap import indent

from rich.table import Table
from rich.text import Text

from envlag.cli.tables import table
from envlag.cli.terminal import Terminal, nearby, program
from envlag.jobs.answer import StoredAnswer
from envlag.jobs.compare.answer import RunAnswer
from envlag.jobs.reports import Finished
from envlag.measure.session import spent
from envlag.model.difference import Difference
from envlag.model.finding import Finding
from envlag.model.quantities import format_duration
from envlag.model.run import Problem, Run
from envlag.model.shell import quoted
from envlag.render import causes, sentences
from envlag.render.grid import Entry, by_scenario
from envlag.render.samples import Samples

VERDICT_STYLES = {"slower": "bold red", "faster": "bold green", "same": "", "inconclusive": "yellow"}
_ANSWER_STYLES = {"headline": "bold", "cause": "bold red", "fix": "bold green"}
_DIFFERENCES_SHOWN = 4


def draw(screen: Terminal, answer: StoredAnswer) -> None:
    from envlag.cli import advice, reproductions, spread

    finished = answer._finished
    if isinstance(answer, RunAnswer) and answer.hosts is not None:
        spread.show(screen, finished, answer._parts, answer._address)
    elif finished.run.plan.thread:
        reproductions.show(screen, finished)
    elif finished.run.result.advice:
        advice.show(screen, finished)
    else:
        (show_causes if finished.run.result.explanation else show_run)(screen, finished)


def show_run(screen: Terminal, finished: Finished) -> None:
    run, result = finished.run, finished.run.result
    screen.line()
    screen.line(sentences.headline(run), "bold")
    if run.trials:
        screen.line()
        screen.out.print(_verdicts(run))
    remarks = remarks_on(run)
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    show_findings(screen, result.findings)
    show_problems(screen, result.skipped, result.failed)
    show_footer(screen, finished)


def show_causes(screen: Terminal, finished: Finished) -> None:
    result = finished.run.result
    screen.line()
    for text, style in causes.answer(finished.run):
        screen.line(text, _ANSWER_STYLES.get(style))
    if result.explanation and result.explanation.fix:
        screen.line(
            f"The slow environment with only that undone: {nearby(finished.folder / result.explanation.fix)}"
        )
    remarks = [*(note for comparison in result.comparisons for note in comparison.notes), *result.notices]
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    show_findings(screen, result.findings)
    show_problems(screen, result.skipped, result.failed)
    show_footer(screen, finished)


def show_findings(screen: Terminal, findings: Sequence[Finding]) -> None:
    if findings:
        screen.line("Hints, not proven:")
    for finding in findings:
        screen.line(f"  {finding.label}: {finding.summary}")
        screen.line(indent(finding.fix, "      "), "green")
    if findings:
        screen.line()


def show_problems(screen: Terminal, skipped: Sequence[Problem], failed: Sequence[Problem]) -> None:
    for word, problems, style in (("Skipped", skipped, "yellow"), ("Failed", failed, "red")):
        for problem in problems:
            first, _, rest = problem.reason.partition("\n")
            screen.line(f"{word}: {problem.name}. {first}", style)
            screen.line(indent(rest, "    ") + "\n" if rest else "")


def show_footer(screen: Terminal, finished: Finished) -> None:
    run = finished.run
    resume = f"{program()} {run.plan.task} --resume {quoted(nearby(finished.folder))}"
    if not run.result.complete:
        screen.line(f"Continue with: {resume}")
    elif _wants_budget(run):
        screen.line(f"For more trials: {resume} --budget {math.ceil(2 * spent(run.trials) / 60)}m")
    launches = sentences.count(len(run.trials), "launch", "es")
    screen.line(f"{launches}, {format_duration(run.result.seconds)}. Report: {nearby(finished.report)}")


def _wants_budget(run: Run) -> bool:
    result = run.result
    if result.explanation or result.advice:
        return any(
            "`--budget`" in text for text in (*result.notices, (result.advice and result.advice.reason) or "")
        )
    return not result.failed and not all(comparison.verdict.final for comparison in result.comparisons)


def _verdicts(run: Run) -> Table:
    grid = by_scenario(run, Samples(run))
    metric = sentences.metric_name(run.plan.metric)
    rows = table("scenario", "environment", "verdict", "ratio", "interval", "rounds", metric)
    for index, scenario in enumerate(grid.columns):
        for number, line in enumerate(grid.lines):
            entry = line.entries[index]
            rows.add_row(Text("" if number else scenario), Text(line.cell), *_verdict(entry), entry.typical)
    for column in rows.columns[:2]:
        column.overflow = "fold"
    return rows


def _verdict(entry: Entry) -> list[Text | str]:
    if not (comparison := entry.comparison):
        return [Text("failed", "red") if entry.failed else Text(entry.state, "dim"), "", "", ""]
    verdict = comparison.verdict
    word = sentences.verdict_name(comparison) + (" *" if comparison.notes else "")
    return [
        Text(word + (", then failed" if entry.failed else ""), VERDICT_STYLES[verdict.word]),
        sentences.format_ratio(verdict.ratio),
        sentences.format_interval(verdict.interval),
        str(verdict.rounds),
    ]


def remarks_on(run: Run) -> list[str]:
    result = run.result
    remarks = [f"* {c.candidate} in {c.scenario}: {note}" for c in result.comparisons for note in c.notes]
    remarks += [
        sentences.describe(comparison)
        for comparison in result.also_compared
        if comparison.metric in ("time", "memory", "startup")
        and comparison.verdict.word in ("slower", "faster")
    ]
    remarks += [f"{cell} also differs in: {_listed(found)}." for cell, found in result.also_changed.items()]
    if run.plan.task == "compare":
        for found in result.differences.values():
            remarks.append(
                f"They differ in: {_listed(found)}." if found else "The two environments are identical."
            )
    return remarks + list(result.notices)


def _listed(differences: Sequence[Difference]) -> str:
    ordered = sorted(differences, key=lambda difference: difference.kind == "package")
    more = len(ordered) - _DIFFERENCES_SHOWN
    return "; ".join([*map(str, ordered[:_DIFFERENCES_SHOWN]), *([f"and {more} more"] if more > 0 else [])])
