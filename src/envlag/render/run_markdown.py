"""The report as Markdown, for a bug report or a pull request."""

from collections.abc import Iterator, Sequence

from envlag.model.advice import Advice
from envlag.model.explanation import Explanation
from envlag.model.run import Problem, Run
from envlag.render import advice, causes, claims, facts, grid, sentences
from envlag.render.markdown import bullets, escape, fenced, table_of
from envlag.render.samples import Samples

_FOLD_ABOVE = 12


def render(run: Run) -> str:
    return "\n\n".join(filter(None, _blocks(run))) + "\n"


def _blocks(run: Run) -> Iterator[str]:
    result = run.result
    yield f"# envlag {run.plan.task}: {escape(run.plan.matrix.name)}"
    yield escape(sentences.headline(run))
    if explanation := result.explanation:
        yield escape(explanation.reason)
        yield from findings(run, explanation)
        if explanation.commands:
            yield "## Fix"
            yield fenced("\n".join(explanation.commands), "sh")
    yield bullets(result.notices)
    yield from problem_section("Failed", result.failed)
    yield from problem_section("Skipped", result.skipped)
    if result.advice:
        yield from _advice(run, result.advice)
    else:
        yield from _claims(run) if result.claims else _verdicts(run)
    if result.findings:
        yield "## Findings"
        yield "Hints, not proven."
    for finding in result.findings:
        yield escape(f"{finding.label}: {finding.summary}")
        yield fenced(finding.fix, "sh")
    if result.also_compared:
        yield "## Other metrics"
        yield _folded("comparison", [sentences.describe(comparison) for comparison in result.also_compared])
    if result.differences:
        yield "## Differences"
    for candidate, differences in result.differences.items():
        yield f"### {escape(run.plan.matrix.cells[0].name)} -> {escape(candidate)}"
        yield _folded("difference", [str(difference) for difference in differences]) or "None found."
    if notes := facts.lock_notes(run):
        yield "## Lock notes"
        yield bullets(f"{cells}: {note}" for note, cells in notes.items())
    yield "## Host and run"
    yield bullets(f"{name}: {value}" for name, value in (facts.host(run) | facts.settings(run)).items())
    yield escape(", ".join(facts.summary(run)) + ".")


def _verdicts(run: Run) -> Iterator[str]:
    result = run.result
    yield "## Verdicts"
    verdicts = grid.by_scenario(run, Samples(run))
    yield _grid(verdicts)
    yield "A ratio is cost over the baseline's cost, so above 1 is worse. Its interval is in brackets."
    yield bullets(f"{c.candidate} in {c.scenario}: {note}" for c in result.comparisons for note in c.notes)
    yield bullets(
        f"In {line.cell}, this also changed: {'; '.join(map(str, line.also_changed))}"
        for line in verdicts.lines
        if line.also_changed
    )


def _advice(run: Run, found: Advice) -> Iterator[str]:
    if found.changes:
        yield "## What to change"
        yield bullets(map(advice.change, found.changes))
        yield from map(escape, advice.cautions(found))
        yield fenced("\n".join(found.commands), "text")
    yield bullets(note for comparison in run.result.comparisons for note in comparison.notes)
    if rows := advice.rows(run, found):
        yield "## Search"
        yield escape(f"{advice.coverage(found)} {advice.KEY}")
        yield table_of([advice.headings(found), *rows])
    yield bullets(f"Dropped: {cell}. {why}" for cell, why in advice.dropped(run, found).items())
    yield bullets(f"Not searched: {line}" for line in found.space.left_out)


def _claims(run: Run) -> Iterator[str]:
    tables = claims.tables(run)
    for title in claims.TITLES.values():
        if title == "Remedy" and (explanation := claims.explanation(run)):
            yield "## Explanation"
            yield bullets(explanation)
        if title in tables:
            yield f"## {title}"
            head = ["Id", "Statement", "Reported", "Holds if", "Measured", "Status", "Reason"]
            rows = (
                [r.id, r.says, r.reported, r.expected, r.measured, r.status, r.reason] for r in tables[title]
            )
            yield table_of([head, *rows])
    yield escape(f"From: {run.plan.thread.source}") if run.plan.thread else ""
    yield claims.KEY
    yield bullets(claims.notes(run))


def findings(run: Run, explanation: Explanation) -> Iterator[str]:
    """The causes with their confirmation, and what stays open."""
    yield bullets(
        f"{cause.difference} explains {sentences.format_share(cause.share)} of the gap. "
        + " ".join(causes.details(run, cause))
        for cause in explanation.causes
    )
    yield escape(causes.remainder(explanation))
    if arms := causes.arms(run):
        head = ["Environment", f"Against {causes.sides(run)[0]}", "Rounds"]
        yield table_of([head, *([arm.label, arm.effect, str(arm.check.rounds)] for arm in arms)])
    if explanation.suspects:
        yield "Suspects, not proven, likeliest first:"
        yield _folded("suspect", [str(suspect) for suspect in explanation.suspects])
    if explanation.unswappable:
        yield "Cannot be swapped, so not tested:"
        yield bullets(explanation.unswappable)


def _folded(noun: str, lines: Sequence[str]) -> str:
    if len(lines) <= _FOLD_ABOVE:
        return bullets(lines)
    return (
        f"<details><summary>{sentences.count(len(lines), noun)}</summary>\n\n{bullets(lines)}\n\n</details>"
    )


def problem_section(title: str, problems: Sequence[Problem]) -> Iterator[str]:
    if problems:
        yield f"## {title}"
    for problem in problems:
        first, _, log = problem.reason.partition("\n")
        yield escape(f"{problem.name}: {first}")
        if log.strip():
            yield fenced(log.rstrip(), "text")


def _grid(verdicts: grid.Grid) -> str:
    lines = ([line.cell, *map(_entry, line.entries)] for line in verdicts.lines)
    return table_of([["Environment", *verdicts.columns], *lines])


def _entry(entry: grid.Entry) -> str:
    parts = [entry.state, entry.typical]
    if comparison := entry.comparison:
        verdict = comparison.verdict
        ratio = f"{sentences.format_ratio(verdict.ratio)} ({sentences.format_interval(verdict.interval)})"
        rounds = sentences.count(verdict.rounds, "round")
        parts = [
            f"{sentences.verdict_name(comparison)}: {ratio}",
            rounds,
            "see below" if comparison.notes else "",
        ]
    return ", ".join(filter(None, ["failed" if entry.failed else "", *parts]))
