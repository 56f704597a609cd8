"""The body of `advise`, and its answer as the terminal and `--json` show it."""

from collections.abc import Sequence
from dataclasses import replace

from invoke.exceptions import Exit
from rich.text import Text

from envlag.cli import answers, documents, flags, step_summary, tables
from envlag.cli.terminal import FAIL_ON_MET, FAILED, INTERRUPTED, Terminal, nearby
from envlag.config.environments import environment_name, load_environment
from envlag.config.scenarios import ScriptFlags, scenario_from_flags
from envlag.config.searchables import read_wishes
from envlag.jobs.reports import Finished
from envlag.measure.opening import Options
from envlag.model.errors import BadInput
from envlag.model.matrix import Cell, Matrix
from envlag.model.verdict import Word
from envlag.render import advice as wording
from envlag.render import sentences
from envlag.store.runs import RunFolder

_ROWS_SHOWN = _DROPPED_SHOWN = 6


def starting_point(
    env: str, scenario: str, script: ScriptFlags, options: Options, trust_paste: bool
) -> Matrix:
    flags.required(env=env)
    chosen = scenario_from_flags(scenario, script, options.metric)
    cell = Cell(name=environment_name(env), environment=load_environment(env, trust_paste=trust_paste))
    return Matrix(name=cell.name, cells=(cell,), scenarios=(chosen,))


def with_wishes(
    options: Options, subject: Matrix | RunFolder, vary: Sequence[str], keep: Sequence[str], learning: bool
) -> Options:
    matrix = subject if isinstance(subject, Matrix) else subject.plan().matrix
    wishes = read_wishes(vary, keep, learning, matrix.scenarios[0], matrix.cells[0].environment)
    if isinstance(subject, RunFolder) and (vary or keep or learning) and wishes != subject.plan().wishes:
        raise BadInput(
            f"The flags describe another search than {subject.path} began.",
            "Give `--resume` alone, with `--budget` if you like, or start a new run.",
        )
    return replace(options, wishes=wishes)


def end(screen: Terminal, finished: Finished, failing: set[Word]) -> None:
    show(screen, finished)
    step_summary.append_report(finished.folder, screen)
    result = finished.run.result
    assert result.advice
    if not result.complete:
        raise Exit(code=INTERRUPTED)
    if result.failed:
        raise Exit(code=FAILED)
    # A winner that fresh trials reject is a clear "no change", whatever its own verdict.
    met = {"change": "faster", "inconclusive": "inconclusive"}.get(result.advice.outcome)
    if met in failing or "slower" in failing & {each.verdict.word for each in result.comparisons}:
        raise Exit(code=FAIL_ON_MET)


def show(screen: Terminal, finished: Finished) -> None:
    run, result, advice = finished.run, finished.run.result, finished.run.result.advice
    assert advice
    screen.line()
    screen.line(sentences.headline(run), "bold")
    if advice.changes:
        screen.line()
        for number, change in enumerate(advice.changes):
            screen.line(f"{'' if number else 'Change:':8}{wording.change(change)}")
        for number, command in enumerate(advice.commands):
            screen.line(f"{'' if number else 'Paste:':8}{command}", "bold green")
        if advice.file:
            file = nearby(finished.folder / advice.file)
            screen.line(f"The environment with these settings, arguments aside: {file}")
    for caution in wording.cautions(advice):
        screen.line(caution, "yellow")
    if rows := wording.rows(run, advice):
        table = tables.table(*wording.headings(advice))
        for row in (row for number, row in enumerate(rows) if number < _ROWS_SHOWN or row[-1]):
            table.add_row(*map(Text, row))
        screen.line()
        screen.out.print(table)
        screen.line(f"{wording.coverage(advice)} {wording.KEY}", "dim")
    remarks = _remarks(finished)
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    answers.show_findings(screen, result.findings)
    answers.show_problems(screen, result.skipped, result.failed)
    answers.show_footer(screen, finished)
    screen.emit(_document(finished))


def _remarks(finished: Finished) -> list[str]:
    result = finished.run.result
    assert result.advice
    dropped = [
        f"Dropped: {cell}. {why}" for cell, why in wording.dropped(finished.run, result.advice).items()
    ]
    if (more := len(dropped) - _DROPPED_SHOWN) > 0:
        dropped[_DROPPED_SHOWN:] = [f"Dropped: {more} more, which are in the report."]
    side_effects = [
        sentences.describe(each)
        for each in result.also_compared
        if each.metric in ("time", "memory", "startup") and each.verdict.word in ("slower", "faster")
    ]
    return [
        *(note for comparison in result.comparisons for note in comparison.notes),
        *side_effects,
        *dropped,
        *(f"Not searched: {line}" for line in result.advice.space.left_out),
        *result.notices,
    ]


def _document(finished: Finished) -> documents.Document:
    run, advice = finished.run, finished.run.result.advice
    assert advice
    confirmation = documents.of_comparison(run.result.comparisons[0]) if run.result.comparisons else {}
    names = [setting.name for setting in advice.space.settings]
    return {
        "answer": sentences.headline(run),
        "outcome": advice.outcome,
        "reason": advice.reason,
        **{key: confirmation.get(key) for key in ("verdict", "ratio", "interval", "rounds")},
        "changes": [change.model_dump() for change in advice.changes],
        "commands": advice.commands,
        "environment": advice.file and str(finished.folder / advice.file),
        "searched": {each.name: [value.label for value in each.values] for each in advice.space.settings},
        "left_out": advice.space.left_out,
        "tried": [
            {"settings": dict(zip(names, each.values, strict=True)), "launches": each.launches}
            | {"estimate": each.ratio, "dropped": each.problem or None}
            for each in advice.tried
        ],
        "also_compared": [documents.of_comparison(each) for each in run.result.also_compared],
    } | documents.common(finished)
