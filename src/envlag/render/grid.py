"""Verdicts laid out with one row for each environment, for the HTML and the Markdown alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from envlag.model.difference import Difference
from envlag.model.run import Run
from envlag.model.verdict import Comparison
from envlag.render.samples import Samples
from envlag.render.sentences import metric_name


@dataclass(frozen=True)
class Entry:
    comparison: Comparison | None
    state: str
    """What to say in place of a verdict: `baseline`, `skipped`, `not compared` or `not measured`."""
    typical: str
    """The median sample."""
    failed: bool = False
    """A cell can fail after enough rounds for a verdict, and then both are shown."""


@dataclass(frozen=True)
class Line:
    cell: str
    entries: Sequence[Entry]
    also_changed: Sequence[Difference] = ()


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    lines: Sequence[Line]


def by_scenario(run: Run, samples: Samples) -> Grid:
    result, matrix = run.result, run.plan.matrix
    compared = {(c.scenario, c.candidate): c for c in result.comparisons}
    baselines = {(c.scenario, c.baseline) for c in result.comparisons}
    failed, skipped = (
        {(p.scenario, p.cell if p.cell or p.scenario else p.name) for p in problems}
        for problems in (result.failed, result.skipped)
    )

    def entry(scenario: str, cell: str) -> Entry:
        covering = {(scenario, cell), (None, cell), (scenario, None)}
        typical = samples.typical(scenario, cell, run.plan.metric)
        has_failed = bool(covering & failed)
        if (scenario, cell) in baselines:
            state = "baseline"
        elif has_failed:
            state = ""
        elif covering & skipped:
            state = "skipped"
        else:
            state = "not compared" if typical else "not measured"
        return Entry(compared.get((scenario, cell)), state, typical, has_failed)

    names = [scenario.name for scenario in matrix.scenarios]
    return Grid(
        names,
        [
            Line(
                cell.name, [entry(name, cell.name) for name in names], result.also_changed.get(cell.name, ())
            )
            for cell in matrix.cells
        ],
    )


def by_metric(scenario: str, comparisons: Sequence[Comparison], samples: Samples) -> Grid:
    """One scenario's comparisons in the other metrics."""
    metrics = list(dict.fromkeys(c.metric for c in comparisons))
    baselines = dict.fromkeys(c.baseline for c in comparisons)
    compared = {(c.metric, c.candidate): c for c in comparisons}

    def entry(metric: str, cell: str) -> Entry:
        state = "baseline" if cell in baselines else "not compared"
        return Entry(compared.get((metric, cell)), state, samples.typical(scenario, cell, metric))

    cells = baselines | dict.fromkeys(c.candidate for c in comparisons)
    lines = [Line(cell, [entry(metric, cell) for metric in metrics]) for cell in cells]
    return Grid([metric_name(metric) for metric in metrics], lines)
