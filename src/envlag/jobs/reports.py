"""A finished run as blocks, and as the reports in its folder."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from envlag.jobs.advise import view as advise
from envlag.jobs.compare import view as compare
from envlag.jobs.repro import view as repro
from envlag.jobs.why import reproduction
from envlag.jobs.why import view as why
from envlag.model.quantities import format_duration
from envlag.model.run import Result, Run
from envlag.model.secrets import Secrets
from envlag.model.shell import nearby, quoted
from envlag.model.spread import Measured
from envlag.model.trial import Trial
from envlag.model.verdict import Comparison
from envlag.render import html, junit, markdown, sheets
from envlag.render.blocks import Block, Command, Headline, Link, Log, Paragraph, Private, Section, Title
from envlag.render.junit import Case, CaseEnding
from envlag.render.sentences import count, describe
from envlag.store import atomic
from envlag.store.runs import RunFolder

_REPORT = "report.html"
_COMPARISON_COLUMNS = (
    "scenario,metric,baseline,candidate,verdict,ratio,interval_low,interval_high,confidence,rounds,notes"
)
_TRIAL_COLUMNS = (
    "number,scenario,cell,purpose,round,started,ending,exit_code,cost,unit,"
    "wall_seconds,startup_seconds,cpu_seconds,peak_memory_bytes,other_load_cores,work,reason"
)
_ENDINGS: dict[str, CaseEnding] = {
    "slower": "failure",
    "not_reproduced": "failure",
    "inconclusive": "skipped",
    "skipped": "skipped",
}


@dataclass(frozen=True)
class Finished:
    run: Run
    folder: Path
    report: Path


class _View(Protocol):
    """What each job's `view.py` offers."""

    def headline(self, run: Run) -> Headline: ...

    def answer(self, run: Run, folder: Path) -> list[Block]: ...

    def detail(self, run: Run) -> list[Block]:
        """What only the reports show. It is apart so that the terminal need not wait for the charts."""


def _view_of(run: Run) -> _View:
    """A job that was killed before it concluded anything has only its comparisons."""
    result = run.result
    return why if result.explanation else advise if result.advice else repro if result.claims else compare


def headline(run: Run) -> str:
    return _view_of(run).headline(run).whole


def view(finished: Finished, program: str = "envlag") -> list[Block]:
    """The answer, with which each report begins too. `program` starts a command that the user may paste."""
    run, folder = finished.run, finished.folder
    answer, extent = _view_of(run).answer(run, folder), count(len(run.trials), "launch", "es")
    return _framed(run, folder, answer, extent, f"{program} {run.plan.task}")


def cluster_headline(whole: Run, parts: Sequence[Measured]) -> str:
    return compare.cluster_headline(whole, parts).whole


def cluster_view(
    whole: Finished, parts: Sequence[Measured], program: str = "envlag", address: str = "ADDRESS"
) -> list[Block]:
    launches = count(sum(len(each.run.trials) for each in parts), "launch", "es")
    extent = f"{launches} on {count(len({each.run.host.id for each in parts}), 'host')}"
    answer = compare.cluster_answer(whole.run, parts)
    return _framed(whole.run, whole.folder, answer, extent, f"{program} run --cluster {quoted(address)}")


def _framed(run: Run, folder: Path, answer: Sequence[Block], extent: str, task: str) -> list[Block]:
    matrix, result = run.plan.matrix, run.result
    effort = f"{extent}, {format_duration(result.seconds)}"
    resume = f"{task} --resume {quoted(nearby(folder))}"
    more = []
    if not result.complete:
        more = [Command([resume], "Continue with")]
    elif result.out_of_budget:
        spent = sum(trial.elapsed for trial in run.trials) or run.plan.budget
        more = [Command([f"{resume} --budget {math.ceil(2 * spent / 60)}m"], "For more trials")]
    footer: list[Block] = [
        *more,
        Section("", [Link(f"{effort}. Report", _REPORT, folder)], "terminal"),
        Section("", [Paragraph(f"{effort}. {matrix.description}".strip(), "quiet")], "reports"),
    ]
    return [_private(run), Title(f"envlag {run.plan.task}", matrix.name), *answer, Section("", footer)]


def _private(run: Run) -> Private:
    matrix, advice = run.plan.matrix, run.result.advice
    environments = [cell.environment for cell in matrix.cells]
    folders = {str(scenario.root) for scenario in matrix.scenarios}
    folders |= {source for environment in environments for source in environment.mounts}
    folders |= {str(matrix.path.parent)} if matrix.path else set()
    names = [each.name for each in matrix.cells] + [each.name for each in matrix.scenarios]
    names += [each.cell for each in advice.tried] if advice else []
    return Private(Secrets.of(environments, matrix.scenarios), sorted(folders), names)


def rendered(folder: RunFolder, result: Result) -> Finished:
    run = folder.load(result)
    return Finished(run, folder.path, write(run, folder.path))


def write(run: Run, folder: Path) -> Path:
    """Returns the path of the HTML."""
    private, result = _private(run), run.result
    blocks = view(_as_shared(run, folder))
    comparisons = [_comparison_row(each) for each in result.comparisons + result.also_compared]
    texts = {
        "comparisons.csv": sheets.render(_COMPARISON_COLUMNS.split(","), comparisons, private),
        "trials.csv": sheets.render(_TRIAL_COLUMNS.split(","), list(map(_trial_row, run.trials)), private),
    }
    if upstream := reproduction.blocks(run):
        texts["reproduction.md"] = markdown.render([private, *upstream])
        text = Section(
            "The reproduction, which one click selects",
            [Log(texts["reproduction.md"], "markdown")],
            folded=True,
        )
        link = Link("To report it upstream, paste", "reproduction.md")
        blocks.append(Section("", [link, Section("", [text], "page")], "reports", id="reproduction"))
    else:
        # A resumed run may conclude less than it did before.
        (folder / "reproduction.md").unlink(missing_ok=True)
    return _write(run, folder, [*blocks, *_view_of(run).detail(run)], texts)


def write_cluster(whole: Run, parts: Sequence[Measured], folder: Path) -> Path:
    """Returns the path of the HTML."""
    return _write(whole, folder, cluster_view(_as_shared(whole, folder), parts), {})


def _as_shared(run: Run, folder: Path) -> Finished:
    """A report is read elsewhere, so it knows only its folder's name."""
    elsewhere = Path("…", folder.name)
    return Finished(run, elsewhere, elsewhere / _REPORT)


def _write(run: Run, folder: Path, blocks: Sequence[Block], others: Mapping[str, str]) -> Path:
    plan = run.plan
    # Many CI systems take a file with no case for a broken one.
    cases = list(_cases(run)) or [Case("envlag", plan.task, "uncompared", "skipped", [headline(run)])]
    title = f"envlag {plan.task}: {plan.matrix.name}"
    texts = {
        **others,
        "junit.xml": junit.render(title, plan.started, run.result.seconds, cases, _private(run)),
        "report.md": markdown.render(blocks),
        _REPORT: html.render(blocks),
    }
    for name, text in texts.items():
        atomic.write_text(folder / name, text)
    return folder / _REPORT


def _cases(run: Run) -> Iterator[Case]:
    result = run.result
    for judgement in result.claims:
        claim, status = judgement.claim, judgement.status
        lines = [f"{status.replace('_', ' ').capitalize()}: {claim.says}", judgement.reason]
        yield Case(run.plan.matrix.name, claim.id, status, _ENDINGS.get(status), lines)
    for comparison in result.comparisons:
        word, lines = comparison.verdict.word, [describe(comparison)]
        if explanation := result.explanation:
            lines = [headline(run), *explanation.reason.splitlines()]
            for said in why.causes(run):
                lines += [f"{said.label}: {said.text}" if said.label else said.text, *said.details]
            lines += ["Fix:", *explanation.commands] if explanation.commands else []
        # `advise` tries slow settings on purpose.
        ending = None if run.plan.task == "advise" else _ENDINGS.get(word)
        yield Case(comparison.candidate, comparison.scenario, word, ending, [*lines, *comparison.notes])
    for kind, problems in (
        ("unequal", result.unequal),
        ("failed", result.failed),
        ("skipped", result.skipped),
    ):
        for each in problems:
            ending = "skipped" if kind == "skipped" else "error"
            yield Case(each.cell or "envlag", each.name, kind, ending, [each.reason])
    if not result.complete:
        yield junit.INTERRUPTED


def _comparison_row(each: Comparison) -> list[object]:
    verdict = each.verdict
    figures = [verdict.ratio, *(verdict.interval or (None, None)), verdict.confidence, verdict.rounds]
    names = [each.scenario, each.metric, each.baseline, each.candidate]
    return [*names, verdict.word, *figures, "; ".join(each.notes)]


def _trial_row(trial: Trial) -> list[object]:
    outcome = trial.outcome
    return [
        *(trial.number, trial.scenario, trial.cell, trial.purpose, trial.round, trial.started.isoformat()),
        *(outcome.ending, outcome.exit_code, outcome.value("time"), outcome.unit),
        *(outcome.wall, outcome.value("startup"), outcome.cpu, outcome.peak_memory, outcome.other_load),
        *(outcome.work, outcome.reason.partition("\n")[0]),
    ]
