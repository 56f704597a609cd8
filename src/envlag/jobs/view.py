"""The blocks that the answers of several jobs share: verdicts, remarks, hints and failures."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envlag.model.finding import Finding
from envlag.model.run import Problem, Result, Run
from envlag.model.verdict import Comparison
from envlag.render import sentences
from envlag.render.blocks import Block, Command, Entry, Log, Paragraph, Section, Table, Tone
from envlag.render.redaction import shorten_paths
from envlag.render.samples import Samples
from envlag.render.sentences import format_cost, format_interval, format_ratio

_LEAST_GAP = {"time": 0.0, "startup": 0.25, "memory": 16 * 1024**2}
"""In a metric that nobody asked about, a smaller gap is not worth a remark, however certain it is."""
_ON_NUMPY = ("no-optimised-blas", "wrong-blas-kernel")
_FRAMEWORKS = ("torch", "tensorflow", "jax")
_THREADED = ("numpy", "numba", "sklearn", "xgboost", "lightgbm", *_FRAMEWORKS)
_ON_MODULES = {
    "too-many-threads": _THREADED,
    "two-openmp-runtimes": _THREADED,
    "small-shm": ("ray", "torch", "multiprocessing"),
    "cpu-only-framework": _FRAMEWORKS,
    "pure-python-protobuf": ("google",),
    "pure-python-msgpack": ("msgpack",),
    "pure-python-pyyaml": ("yaml",),
}
"""A finding -> the modules of which the scenario must import one for it to matter."""


class Judged(NamedTuple):
    """One row of a table of verdicts."""

    names: Sequence[str | Entry]
    """The cells that come before the verdict."""
    verdict: Entry
    comparison: Comparison | None = None
    costs: tuple[float | None, float | None] = (None, None)
    """Its own, and the baseline's."""
    unit: str = ""


def judged(names: Sequence[str | Entry], comparison: Comparison, samples: Samples, more: str = "") -> Judged:
    word = sentences.verdict_name(comparison) + " *" * bool(comparison.notes) + more
    unit = samples.unit(comparison.scenario, comparison.candidate, comparison.metric)
    return Judged(names, Entry(word, comparison.verdict.word), comparison, samples.means(comparison), unit)


def verdict_table(names: Sequence[str], rows: Sequence[Judged], title: str = "") -> Table:
    """Each row has the baseline's figure too, since each rests on rounds of its own."""
    held = {sentences.quantity_name(row.unit) for row in rows if row.unit}
    what = held.pop() if len(held) == 1 else "cost"
    baselines = {row.comparison.baseline for row in rows if row.comparison}
    baseline = baselines.pop() if len(baselines) == 1 else "the baseline"
    ratio = f"{'cost' if what == 'rate' else what} ratio"

    def cells(row: Judged) -> list[str | Entry]:
        figures = ["", "", ""]
        if verdict := row.comparison and row.comparison.verdict:
            figures = [format_ratio(verdict.ratio), format_interval(verdict.interval), str(verdict.rounds)]
        costs = (
            "" if cost is None else format_cost(cost, row.unit).removeprefix(f"{what} ") for cost in row.costs
        )
        return [*row.names, row.verdict, *figures, *costs]

    columns = [*names, "verdict", ratio, "interval", "rounds", what, f"{what} in {baseline}"]
    return Table(
        columns, list(map(cells, rows)), range(len(names) + 1, len(columns)), kind="verdicts", title=title
    )


def caveats(result: Result) -> str:
    """What a headline leaves open."""
    clauses = [] if result.complete else ["The run is unfinished"]
    total = len(result.comparisons)
    undecided = sum(comparison.verdict.word == "inconclusive" for comparison in result.comparisons)
    if 0 < undecided < total:
        clauses.append(f"{undecided} of {total} comparisons {'is' if undecided == 1 else 'are'} inconclusive")
    if result.unequal and (result.comparisons or result.claims):
        clauses.append(not_compared(result.unequal))
    if result.failed:
        clauses.append(f"{sentences.listed(_names(result.failed))} failed")
    if result.skipped and not (result.comparisons or result.claims):
        clauses.append(f"{_were(_names(result.skipped))} skipped")
    return f"{'; '.join(clauses)}." if clauses else ""


def not_compared(unequal: Sequence[Problem]) -> str:
    cells = list(dict.fromkeys(problem.cell or problem.name for problem in unequal))
    return f"{_were(cells)} not compared, since the sides did not do the same work"


def _were(names: Sequence[str]) -> str:
    return f"{sentences.listed(names)} {'was' if len(names) == 1 else 'were'}"


def _names(problems: Sequence[Problem]) -> list[str]:
    return list(dict.fromkeys(problem.name for problem in problems))


def is_real_gap(comparison: Comparison, samples: Samples) -> bool:
    """For a metric other than the run's own."""
    if comparison.metric not in _LEAST_GAP or comparison.verdict.word not in ("slower", "faster"):
        return False
    ours, theirs = samples.means(comparison)
    return ours is None or theirs is None or abs(ours - theirs) >= _LEAST_GAP[comparison.metric]


def other_gaps(run: Run, samples: Samples) -> list[str]:
    return [sentences.describe(each) for each in run.result.also_compared if is_real_gap(each, samples)]


def notes(comparisons: Sequence[Comparison], starred: bool = False) -> list[str]:
    """`starred` ties each to its rows in a table of verdicts."""
    places: dict[str, list[str]] = {}
    for comparison in comparisons:
        for note in comparison.notes:
            places.setdefault(note, []).append(f"{comparison.candidate} in {comparison.scenario}")
    if not starred:
        return list(places)
    return [f"* {sentences.listed(names)}: {note}" for note, names in places.items()]


def hints(run: Run) -> Section:
    blocks: list[Block] = []
    for finding in run.result.findings:
        if _is_involved(finding, run):
            blocks += [Paragraph(f"{finding.label}: {finding.summary}"), Command(finding.fix.splitlines())]
    return Section("Hints, not proven", blocks, id="findings")


def _is_involved(finding: Finding, run: Run) -> bool:
    """Where nothing shows what the scenario imports, it is taken to import everything."""
    if finding.id == "python-without-pgo":  # many have one, and it is no lead where every side does
        return not 1 < len(run.plan.matrix.cells) == len(finding.cells)
    if finding.id in _ON_NUMPY:
        # Each process that imports numpy reports its BLAS, unless that BLAS crashes it.
        outcomes = [trial.outcome for trial in run.trials if trial.cell in finding.cells]
        return not outcomes or any(each.processes or each.failed for each in outcomes)
    imported = {module for profile in run.profiles.values() for module in profile.modules}
    return not imported or finding.id not in _ON_MODULES or not imported.isdisjoint(_ON_MODULES[finding.id])


def problems(result: Result) -> Section:
    kinds: list[tuple[str, Tone, Sequence[Problem]]] = [
        ("Not compared", "notice", result.unequal),
        # A thread's skipped cell is in the rows of its claims.
        ("Skipped", "notice", () if result.claims else result.skipped),
        ("Failed", "failed", result.failed),
    ]
    return Section("", [block for kind in kinds for block in _once_each(*kind)], id="problems")


def _once_each(label: str, tone: Tone, problems: Sequence[Problem]) -> Iterator[Block]:
    """One failure in two cells differs in its log's number, its paths and whatever was printed on the way."""
    alike: dict[str, list[Problem]] = {}
    for problem in problems:
        lines = problem.reason.strip().splitlines()
        gist = shorten_paths(re.sub(r"trials/\d+\.log", "", "\n".join(lines[:1] + lines[1:][-1:])))
        alike.setdefault(gist, []).append(problem)
    for group in alike.values():
        first, _, log = group[0].reason.partition("\n")
        yield Paragraph(f"{'; '.join(_names(group))}. {first}", tone, label)
        yield Log(log.rstrip())
