"""The summary of a run on a cluster: each verdict with its host, and a link to that host's report."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from envlag.model.run import Run
from envlag.model.spread import Measured
from envlag.model.verdict import Comparison
from envlag.render import junit, markdown, page, run_markdown, sentences
from envlag.render.samples import Samples
from envlag.render.sharing import printable, shareable

HEADINGS = ("scenario", "environment", "verdict", "ratio", "interval", "rounds", "median", "baseline", "host")


class Row(NamedTuple):
    texts: tuple[str, ...]
    """One for each of the headings."""
    comparison: Comparison | None
    folder: str


def rows(parts: Sequence[Measured]) -> list[Row]:
    return [_row(each, each.run) for each in parts]


def _row(measured: Measured, run: Run) -> Row:
    matrix, samples = run.plan.matrix, Samples(run)
    scenario, baseline, cell = matrix.scenarios[0].name, matrix.cells[0].name, matrix.cells[-1].name
    judged = ("failed" if run.result.failed else "not compared", "", "", "")
    if comparison := next(iter(run.result.comparisons), None):
        verdict = comparison.verdict
        judged = (
            sentences.verdict_name(comparison) + (" *" if comparison.notes else ""),
            sentences.format_ratio(verdict.ratio),
            sentences.format_interval(verdict.interval),
            str(verdict.rounds),
        )
    typical = samples.typical(scenario, cell, run.plan.metric)
    against = samples.typical(scenario, baseline, run.plan.metric) if baseline != cell else ""
    return Row((scenario, cell, *judged, typical, against, measured.part.host), comparison, measured.folder)


def headline(whole: Run, parts: Sequence[Measured]) -> list[str]:
    answer, *caveats = sentences.headline_sentences(whole)
    if not whole.result.comparisons and any(each.run.trials for each in parts):
        answer = "Nothing was compared."
    return [answer, *caveats]


def extent(parts: Sequence[Measured]) -> str:
    launches = sum(len(each.run.trials) for each in parts)
    hosts = sentences.count(len({each.run.host.id for each in parts}), "host")
    return f"{sentences.count(launches, 'launch', 'es')} on {hosts}"


def write(whole: Run, parts: Sequence[Measured], folder: Path) -> Path:
    """Returns the path of the HTML."""
    run, table = shareable(whole), [_row(each, shareable(each.run)) for each in parts]
    notes = [f"* {c.candidate} in {c.scenario}: {note}" for c in run.result.comparisons for note in c.notes]
    shown = {"run": run, "headline": headline(run, parts), "extent": extent(parts), "notes": notes}
    html = page.templates().get_template("spread.html").render(headings=HEADINGS, rows=table, **shown)
    blocks = [
        f"# envlag run: {markdown.escape(run.plan.matrix.name)}",
        markdown.escape(" ".join(headline(run, parts))),
        markdown.table_of([HEADINGS, *(row.texts for row in table)]) if table else "",
        markdown.bullets([*notes, *run.result.notices]),
        *run_markdown.problem_section("Failed", run.result.failed),
        *run_markdown.problem_section("Skipped", run.result.skipped),
    ]
    texts = {
        "report.html": html,
        "report.md": "\n\n".join(filter(None, blocks)) + "\n",
        "junit.xml": junit.of_run(run),
    }
    for name, text in texts.items():
        (folder / name).write_text(printable(text), encoding="utf-8", newline="\n")
    return folder / "report.html"
