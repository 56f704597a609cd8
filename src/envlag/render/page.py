"""The HTML report: gathers what each part shows, and fills in the templates."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup, escape

from envlag.model.quantities import format_size
from envlag.model.run import Run
from envlag.model.scenario import Scenario
from envlag.model.trial import BUSY_CORES, Trial
from envlag.model.verdict import Comparison
from envlag.render import (
    advice,
    causes,
    charts,
    claims,
    excerpt,
    facts,
    flames,
    grid,
    reproduction,
    search,
    sentences,
    timelines,
)
from envlag.render.charts import Chart
from envlag.render.samples import Samples, is_disturbed


@dataclass(frozen=True)
class Section:
    """All that is shown of one scenario. A plain script leaves most of it empty."""

    scenario: Scenario
    unit: str
    comparisons: Sequence[Comparison]
    ratios: Chart | None
    samples: Chart | None
    other_metrics: grid.Grid
    representatives: Mapping[str, Trial]
    phase_table: timelines.PhaseTable
    phases: Chart | None
    cpu: Chart | None
    memory: Chart | None
    gpus: Mapping[str, Chart]


def render(run: Run) -> str:
    run = advice.with_winner(run) if run.result.advice else run
    samples, drawn = Samples(run), excerpt.of(run)
    compared, also_compared = _by_scenario(drawn.result.comparisons), _by_scenario(drawn.result.also_compared)
    sections = [
        _section(
            drawn, scenario, samples, compared.get(scenario.name, []), also_compared.get(scenario.name, [])
        )
        for scenario in run.plan.matrix.scenarios
    ]
    levels = {c.verdict.confidence for c in run.result.comparisons if c.verdict.confidence}
    why = run.plan.task == "why"
    template = templates().get_template("report.html")
    return template.render(
        run=run,
        headline=sentences.headline_sentences(run),
        drawn=drawn,
        grid=grid.by_scenario(drawn, samples),
        whole_grid=None if drawn is run else grid.by_scenario(run, samples),
        sections=sections,
        confidence=min(levels, default=None),
        why=why,
        explanation=run.result.explanation,
        profiles=flames.profiles(run) if why else None,
        search=search.path(run) if why else None,
        reproduction=reproduction.render(run),
    )


def _by_scenario(comparisons: Iterable[Comparison]) -> dict[str, list[Comparison]]:
    grouped: dict[str, list[Comparison]] = {}
    for comparison in comparisons:
        grouped.setdefault(comparison.scenario, []).append(comparison)
    return grouped


def _section(
    run: Run,
    scenario: Scenario,
    samples: Samples,
    compared: list[Comparison],
    also_compared: list[Comparison],
) -> Section:
    name, metric = scenario.name, run.plan.metric
    cells = [cell.name for cell in run.plan.matrix.cells]
    trials = {cell: trial for cell in cells if (trial := samples.representative(name, cell, metric))}
    unit = samples.unit(name, metric)
    phase_table = timelines.phase_table(trials)
    return Section(
        scenario=scenario,
        unit=unit,
        comparisons=compared,
        ratios=charts.ratios(compared, samples, run.plan.margin),
        samples=charts.every_sample({cell: samples.of(name, cell, metric) for cell in cells}, unit),
        other_metrics=grid.by_metric(name, also_compared, samples),
        representatives=trials,
        phase_table=phase_table,
        phases=timelines.phases(trials, phase_table),
        cpu=timelines.cpu(trials),
        memory=timelines.memory(trials),
        gpus=timelines.gpus(trials),
    )


def _with_code(text: str) -> Markup:
    """Messages put flags and commands in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def templates() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("envlag.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(
        ratio=sentences.format_ratio,
        interval=sentences.format_interval,
        cost=sentences.format_cost,
        code=_with_code,
        share=sentences.format_share,
        listed=sentences.listed,
        counted=sentences.count,
        metric_name=sentences.metric_name,
        verdict_name=sentences.verdict_name,
        size=format_size,
    )
    jinja.tests["disturbed"] = is_disturbed
    jinja.globals.update(advice=advice, causes=causes, claims=claims, facts=facts, busy_cores=BUSY_CORES)
    return jinja
