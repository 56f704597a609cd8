"""What each report holds after its answer: each scenario's charts, the differences, host and trials."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from envlag.differences import kinds
from envlag.jobs import view
from envlag.model.difference import Difference
from envlag.model.quantities import format_duration, format_size
from envlag.model.run import Run
from envlag.model.scenario import Scenario
from envlag.model.trial import ProcessFacts, SeenLimits, Trial
from envlag.model.verdict import Verdict
from envlag.render import charts, timelines
from envlag.render.blocks import Block, Entry, Items, Link, Paragraph, Section, Table
from envlag.render.samples import Samples
from envlag.render.sentences import count, format_cost, metric_name

_WHOLE_UP_TO = 60
_AT_EACH_END = 20
_FEW_CELLS = 8
_SHORT_LIST = 12


def of(run: Run, with_charts: bool = True) -> list[Block]:
    samples, cells, every = Samples(run), drawn_cells(run), len(run.plan.matrix.cells)
    excerpt = (
        f"The charts show {len(cells)} of the {count(every, 'environment')}:"
        " the baseline, the costliest and the cheapest."
    )
    scenarios = [
        _scenario(run, scenario, cells, samples, f"scenario-{number}")
        for number, scenario in enumerate(run.plan.matrix.scenarios if with_charts else (), 1)
    ]
    return [
        Section("", [Paragraph(excerpt, "quiet") if len(cells) < every else None], "page"),
        *scenarios,
        Section("Differences", list(_differences(run, cells)), id="differences"),
        Section("Host and run", [Items([*host(run), *_settings(run)])], id="host"),
        _trials(run, set(cells) if len(cells) < every else None),
    ]


def drawn_cells(run: Run) -> list[str]:
    """Of many, the baselines, the costliest and the cheapest. A chart of a thousand rows tells nothing."""
    names, compared = [cell.name for cell in run.plan.matrix.cells], run.result.comparisons
    if len(names) <= _WHOLE_UP_TO or run.plan.thread:
        # The winner of `advise` is no cell of its matrix.
        return list(dict.fromkeys([*names, *(c.candidate for c in compared)]))
    ranked = [c.candidate for c in sorted(compared, key=lambda c: _rank(c.verdict))]
    # A budget can end before any two cells have been compared.
    ranked = ranked or [trial.cell for trial in run.trials]
    costliest = list(dict.fromkeys(ranked))[:_AT_EACH_END]
    cheapest = list(dict.fromkeys(reversed(ranked)))[:_AT_EACH_END]
    return list(dict.fromkeys([names[0], *(c.baseline for c in compared), *costliest, *reversed(cheapest)]))


def _rank(verdict: Verdict) -> tuple[int, float]:
    """A gap that was shown counts for more than a larger one that may be noise."""
    return {"slower": 0, "faster": 2}.get(verdict.word, 1), -verdict.ratio


def _scenario(run: Run, scenario: Scenario, cells: Sequence[str], samples: Samples, anchor: str) -> Section:
    name, metric = scenario.name, run.plan.metric
    place = {cell: number for number, cell in enumerate(cells)}
    compared, others = (
        sorted(
            (c for c in found if c.scenario == name and c.candidate in place),
            key=lambda c: place[c.candidate],
        )
        for found in (run.result.comparisons, run.result.also_compared)
    )
    other_rows = [
        view.judged([each.candidate, metric_name(each.metric)], each, samples)
        for each in others
        if each.metric.startswith("phase:") or view.is_real_gap(each, samples)
    ]
    trials = {cell: trial for cell in cells if (trial := samples.representative(name, cell, metric))}
    parts: dict[str, Sequence[Block | None]] = {
        "Every sample": charts.every_sample(samples, name, list(trials), metric),
        "Phases and other gaps": [view.verdict_table(["environment", "metric"], other_rows)],
        "Time by phase": timelines.phases(trials),
        "Use of the host over time": timelines.usage(trials),
        "What really ran": [_what_ran(trials)],
    }
    blocks: list[Block] = [Paragraph(scenario.description, "quiet")]
    if compared:
        ratios = charts.ratios(compared, samples, run.plan.margin)
        blocks.append(Section(f"Ratio to {compared[0].baseline}", [ratios]))
    blocks += [Section(title, inner, folded=len(trials) > _FEW_CELLS) for title, inner in parts.items()]
    blocks += [] if trials else [Paragraph("No trial gave a sample.", "quiet")]
    return Section(name, blocks, "page", id=anchor)


def _what_ran(trials: Mapping[str, Trial]) -> Table:
    def row(cell: str, trial: Trial) -> list[str | Entry]:
        outcome = trial.outcome
        alike = Counter((process.role, _blas(process)) for process in outcome.processes)
        blas = [f"{role}{f' ({n})' * (n > 1)}: {said}" for (role, said), n in alike.items()]
        facts = [f"{name}: {value}" for name, value in outcome.facts.items()]
        lists = (Entry(detail="\n".join(lines)) for lines in (blas, _limits(outcome.limits), facts))
        return [cell, *lists, log_link(trial)]

    columns = ["environment", "BLAS and threads", "limits seen inside", "facts", "trial"]
    return Table(columns, [row(cell, trial) for cell, trial in trials.items()], prose=True, kind="ran")


def _blas(process: ProcessFacts) -> str:
    # `pip 0.3.31` would read as a version of pip.
    word = "the wheel's BLAS" if process.blas == "pip" else PurePosixPath(process.blas).name
    name = " ".join(filter(None, [word, process.blas_version]))
    files = ", ".join(filter(None, [process.blas_kernel, PurePosixPath(process.library or "").name]))
    counts = {
        "BLAS threads ": process.blas_threads,
        "torch threads ": process.torch_threads,
        "OMP_NUM_THREADS=": process.omp_num_threads,
    }
    threads = [f"{what}{number}" for what, number in counts.items() if number is not None]
    return ", ".join([f"{name} ({files})" if files else name, *threads])


def _limits(seen: SeenLimits) -> list[str]:
    parts = [
        seen.cores and count(seen.cores, "core"),
        seen.cpus and f"CPU quota {seen.cpus:g}",
        seen.memory and f"memory {format_size(seen.memory)}",
        seen.shm and f"shm {format_size(seen.shm)}",
    ]
    return [part for part in parts if part]


def rarest_first(differences: Sequence[Difference]) -> list[Difference]:
    """One BLAS or one variable says more than the first few of sixty packages."""
    number = Counter(difference.kind for difference in differences)
    return sorted(differences, key=lambda difference: number[difference.kind])


def _differences(run: Run, drawn: Sequence[str]) -> Iterator[Block]:
    found = {cell: run.result.differences[cell] for cell in drawn if cell in run.result.differences}
    if found:
        baseline = run.plan.matrix.cells[0].name
        yield Paragraph(
            f"All that differs from {baseline}. None is a cause until it is shown to be.", "quiet"
        )
    for cell, differences in found.items():
        lines = Items([kinds.describe(each) for each in rarest_first(differences)] or ["None found."])
        folded = len(differences) > _SHORT_LIST or len(found) > _FEW_CELLS
        yield Section(f"{cell}: {count(len(differences), 'difference')}", [lines], folded=folded)
    cells: dict[str, list[str]] = {}
    for cell, lock in run.locks.items():
        for note in lock.notes:
            cells.setdefault(note, []).append(cell)
    every = len(run.plan.matrix.cells)
    notes = [
        f"{'Every environment' if len(names) == every > 1 else '; '.join(names)}: {note}"
        for note, names in cells.items()
    ]
    yield Section("Lock notes", [Items(notes)])


def host(run: Run) -> list[str]:
    machine = run.host
    cards = Counter(
        gpu.name + (f" with {format_size(gpu.memory)}" if gpu.memory else "") for gpu in machine.gpus
    )
    gpus = ", ".join(f"{number} x {card}" for card, number in cards.items())
    return [
        f"CPU: {machine.cpu}, {count(machine.cores, 'core')}",
        f"Memory: {format_size(machine.memory)}",
        *([f"GPU: {gpus}; driver {machine.driver or 'unknown'}"] if gpus else []),
        f"System: {machine.system}, kernel {machine.kernel}, {machine.machine}",
        f"Runtime: {run.plan.runtime}" + (f" ({machine.engine})" if machine.engine else ""),
    ]


def _settings(run: Run) -> list[str]:
    plan, used = run.plan, sum(trial.elapsed for trial in run.trials)
    return [
        f"Compared: {metric_name(plan.metric)}, with a margin of {plan.margin * 100:g}%",
        f"Budget: {format_duration(used)} used of {format_duration(plan.budget)}",
        f"Started: {plan.started:%Y-%m-%d %H:%M %Z}".strip()
        + f", with envlag {plan.envlag} and seed {plan.seed}",
    ]


def log_link(trial: Trial) -> Entry:
    return Entry(str(trial.number), link=f"trials/{trial.number:04}.log")


def _trials(run: Run, only: set[str] | None) -> Section:
    def row(trial: Trial) -> list[str | Entry]:
        outcome = trial.outcome
        is_sound = not outcome.failed
        load = "" if outcome.other_load is None else f"{outcome.other_load:.2f}"
        return [
            log_link(trial),
            trial.scenario,
            trial.cell,
            trial.purpose,
            Entry(outcome.ending.replace("_", " "), "plain" if is_sound else "failed"),
            "" if trial.round is None else str(trial.round),
            "" if outcome.value("time") is None else format_cost(outcome.cost, outcome.unit),
            format_cost(outcome.wall, "s"),
            "" if outcome.cpu is None else format_cost(outcome.cpu, "s"),
            "" if outcome.peak_memory is None else format_size(outcome.peak_memory),
            Entry(load, "notice" if outcome.disturbed else "plain"),
        ]

    rows = [row(trial) for trial in run.trials if only is None or trial.cell in only]
    columns = ["trial", "scenario", "environment", "purpose", "ending", "round", "cost", "wall time"]
    columns += ["CPU time", "peak memory", "other load, in cores"]
    title = f"{count(len(rows), 'trial')}{' of the environments shown' * bool(only)}, each linked to its log"
    blocks: list[Block] = [
        Link("Every trial", "trials.csv"),
        Link("Every comparison, in every metric", "comparisons.csv"),
        Section(title, [Table(columns, rows, range(5, len(columns)), kind="dense")], folded=True),
    ]
    return Section("Trials", blocks, "page", id="trials")
