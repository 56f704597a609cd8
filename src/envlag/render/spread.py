"""The summary of a run on a cluster: each verdict with its host, and a link to that host's report."""

from collections.abc import Sequence
from typing import NamedTuple

from envlag.model.run import Run
from envlag.model.spread import Measured
from envlag.model.verdict import Comparison
from envlag.render import sentences
from envlag.render.samples import Samples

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
