"""The answer of `run` and `compare`, on one host or on a cluster."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from envlag.differences import kinds
from envlag.jobs import details, view
from envlag.jobs.view import Judged
from envlag.model.difference import Difference
from envlag.model.run import Problem, Run
from envlag.model.spread import Measured
from envlag.model.verdict import Comparison
from envlag.render import sentences
from envlag.render.blocks import Block, Entry, Headline, Items, Paragraph, Section
from envlag.render.samples import Samples
from envlag.render.sentences import count, format_cost, listed

_DIFFERENCES_SHOWN = 4
_SCENARIOS_NAMED = 3


def headline(run: Run) -> Headline:
    result = run.result
    first, *others = _answer(result.comparisons) if result.comparisons else [_without_comparisons(run)]
    return Headline(first, " ".join(filter(None, [*others, view.caveats(result)])))


def answer(run: Run, folder: Path) -> list[Block]:
    samples = Samples(run)
    tables = [
        view.verdict_table(["environment"], rows, scenario * (len(run.plan.matrix.scenarios) > 1))
        for scenario, rows in (_rows(run, samples).items() if run.trials else ())
    ]
    return [headline(run), *tables, _key(run), *_remarks(run, samples)]


def detail(run: Run) -> list[Block]:
    return details.of(run)


def cluster_headline(whole: Run, parts: Sequence[Measured]) -> Headline:
    said = headline(whole)
    if not (whole.result.comparisons or whole.result.unequal) and any(each.run.trials for each in parts):
        return Headline("Nothing was compared.", said.more)
    return said


def cluster_answer(whole: Run, parts: Sequence[Measured]) -> list[Block]:
    """Each verdict with its host, and a link to that host's report."""
    rows = []
    for each in parts:
        row = _rows(each.run, Samples(each.run))[each.part.scenario][-1]
        cell = Entry(each.part.cell, link=f"{each.folder}/report.html")
        rows.append(row._replace(names=[each.part.scenario, cell, each.part.host]))
    apart = "Each row was measured on one host, beside the baseline. Costs on two hosts cannot be compared."
    table = view.verdict_table(["scenario", "environment", "host"], rows)
    return [cluster_headline(whole, parts), table, _key(whole, apart), *_remarks(whole, Samples(whole))]


def _rows(run: Run, samples: Samples) -> dict[str, list[Judged]]:
    """By scenario. A baseline has no row of its own, since its figure is in each candidate's."""
    result, metric = run.result, run.plan.metric
    cells = [cell.name for cell in run.plan.matrix.cells]
    compared = {(c.scenario, c.candidate): c for c in result.comparisons}
    baselines = {(c.scenario, c.baseline) for c in result.comparisons}
    failed, skipped, unequal = map(_places, (result.failed, result.skipped, result.unequal))

    def rows(scenario: str) -> Iterator[Judged]:
        for cell in cells:
            covering = {(scenario, cell), (None, cell), (scenario, None)}
            if comparison := compared.get((scenario, cell)):
                # A cell can fail after enough rounds for a verdict.
                yield view.judged([cell], comparison, samples, ", then failed" * bool(covering & failed))
            elif covering & failed:
                yield Judged([cell], Entry("failed", "failed"))
            elif covering & skipped:
                yield Judged([cell], Entry("skipped", "quiet"))
            elif covering & unequal:
                yield Judged([cell], Entry("not compared", "notice"))
            elif (scenario, cell) not in baselines:
                mean, unit = samples.mean(scenario, cell, metric), samples.unit(scenario, cell, metric)
                state = "not measured" if not mean else "baseline" if cell == cells[0] else "not compared"
                yield Judged([cell], Entry(state, "quiet"), None, (mean, None), unit if mean else "")

    return {scenario.name: list(rows(scenario.name)) for scenario in run.plan.matrix.scenarios}


def _places(problems: Sequence[Problem]) -> set[tuple[str | None, str | None]]:
    return {(p.scenario, p.cell if p.cell or p.scenario else p.name) for p in problems}


def _key(run: Run, more: str = "") -> Section:
    levels = [c.verdict.confidence for c in run.result.comparisons if c.verdict.confidence]
    parts = [
        "A ratio is the cost over the baseline's, so above 1 is worse.",
        "The figures beside it are geometric means over the same rounds.",
        f"Intervals hold at {min(levels) * 100:.5g}% or more." if levels else "",
        f'"Same" means shown to be within {run.plan.margin * 100:g}%.',
        more,
    ]
    return Section(
        "", [Paragraph(" ".join(filter(None, parts)), "quiet")] * bool(run.result.comparisons), "reports"
    )


def _remarks(run: Run, samples: Samples) -> list[Block]:
    result = run.result
    lines = [*view.notes(result.comparisons, starred=True), *view.other_gaps(run, samples)]
    lines += [f"{cell} also differs in: {_some(found)}." for cell, found in result.also_changed.items()]
    if run.plan.task == "compare":
        for found in result.differences.values():
            lines.append(
                f"They differ in: {_some(found)}." if found else "The two environments are identical."
            )
    return [view.problems(result), Items([*lines, *result.notices]), view.hints(run)]


def _some(differences: Sequence[Difference]) -> str:
    shown = [kinds.describe(each) for each in details.rarest_first(differences)[:_DIFFERENCES_SHOWN]]
    more = len(differences) - len(shown)
    return "; ".join([*shown, *([f"and {more} more"] if more else [])])


def _answer(comparisons: Sequence[Comparison]) -> list[str]:
    first = comparisons[0]
    if len(comparisons) == 1:
        return [sentences.describe(first)]
    memory = first.metric == "memory"
    slower, faster, same = (
        [comparison for comparison in comparisons if comparison.verdict.word == word]
        for word in ("slower", "faster", "same")
    )
    if slower:
        widest, *others = _candidates(slower)
        rest = [f"{_are(others, 'slower', memory)} too"] if others else []
        if faster:
            rest.append(f"{_are(_candidates(faster), 'faster', memory)} in {listed(_scenarios(faster))}")
        return [_gaps_of(widest, slower), f"{'; '.join(rest)}." if rest else ""]
    if not faster and not same:
        every = "Both" if len(comparisons) == 2 else f"All {len(comparisons)}"
        return [f"{every} comparisons with {first.baseline} are inconclusive."]
    # An open comparison may yet turn out slower, so the claim must not cover it.
    all_decided = len(faster) + len(same) == len(comparisons)
    if all_decided and not faster and len(same) == len(_candidates(same)) * len(_scenarios(same)):
        return [f"{_are(_candidates(same), 'same', memory)} {first.baseline} in {listed(_scenarios(same))}."]
    verb = "uses" if all_decided else "was shown to use"
    claim = f"{verb} more memory" if memory else "is slower" if all_decided else "was shown to be slower"
    nothing = f"Nothing {claim} than {first.baseline}."
    return [nothing, _gaps_of(_candidates(faster)[0], faster)] if faster else [nothing]


def _candidates(comparisons: Sequence[Comparison]) -> list[str]:
    """Their names, the widest gap first."""
    return list(dict.fromkeys(c.candidate for c in sorted(comparisons, key=_gap, reverse=True)))


def _scenarios(comparisons: Sequence[Comparison]) -> list[str]:
    return list(dict.fromkeys(comparison.scenario for comparison in comparisons))


def _gap(comparison: Comparison) -> float:
    return max(comparison.verdict.ratio, sentences.inverse(comparison.verdict.ratio))


def _are(names: Sequence[str], word: str, memory: bool) -> str:
    if memory:
        amount = {"slower": "more memory", "faster": "less memory", "same": "the same memory as"}[word]
        return f"{listed(names)} {'uses' if len(names) == 1 else 'use'} {amount}"
    verb = "is" if len(names) == 1 else "are"
    return f"{listed(names)} {verb} {'the same speed as' if word == 'same' else word}"


def _gaps_of(candidate: str, comparisons: Sequence[Comparison]) -> str:
    first, *others = (comparison for comparison in comparisons if comparison.candidate == candidate)
    parts = [f"{sentences.spoken(other)[0]} in {other.scenario}" for other in others]
    if len(others) >= _SCENARIOS_NAMED:
        ends = (sentences.spoken(pick(others, key=_gap))[0] for pick in (min, max))
        parts = [f"{' to '.join(dict.fromkeys(ends))} in {count(len(others), 'other scenario')}"]
    *middle, last = parts or [""]
    return ", ".join([sentences.claim(first), *middle]) + (f", and {last}." if last else ".")


def _without_comparisons(run: Run) -> str:
    if run.result.unequal:
        return f"{view.not_compared(run.result.unequal)}."
    metric, samples, matrix = run.plan.metric, Samples(run), run.plan.matrix
    costs = {
        (cell, scenario): format_cost(mean, samples.unit(scenario, cell, metric))
        for scenario in (each.name for each in matrix.scenarios)
        for cell in (each.name for each in matrix.cells)
        if (mean := samples.mean(scenario, cell, metric))
    }
    cells = {cell for cell, _ in costs}
    if len(cells) > 1:
        return "No round has samples from both the baseline and a candidate, so nothing was compared."
    if not cells:
        return "Nothing was measured."
    figures = listed([f"{cost} in {scenario}" for (_, scenario), cost in costs.items()])
    return f"Only {cells.pop()} was measured, so there is nothing to compare: {figures}."
