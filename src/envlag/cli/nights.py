"""A night, as the terminal and `--json` show it."""

from pathlib import Path
from textwrap import indent

from invoke.exceptions import Exit
from rich.text import Text

from envlag.cli import documents, step_summary
from envlag.cli.documents import Document
from envlag.cli.tables import table
from envlag.cli.terminal import Terminal, program
from envlag.jobs.answer import FAIL_ON_MET, FAILED, INTERRUPTED
from envlag.jobs.nightly import accepting
from envlag.jobs.nightly.night import Morning, Settings, render_again
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.night import CellNight, Night, ScenarioNight, Status
from envlag.model.run import Problem
from envlag.model.shell import nearby, quoted
from envlag.model.verdict import Comparison
from envlag.render import morning, morning_files
from envlag.render.sentences import count, listed
from envlag.store import atomic
from envlag.store.night_folders import NightFolder, all_nights
from envlag.store.spread import every_run

_STYLES = {"slower": "bold red", "failed": "red", "faster": "bold green", "notice": "yellow"}


def meant(run: str) -> NightFolder | None:
    """The night that `report --run` means, if it means one."""
    if run:
        return NightFolder.find(run)
    if not (nights := all_nights()):
        return None
    runs = every_run()
    return None if runs and runs[-1].plan().started > nights[-1].plan().started else nights[-1]


def report(screen: Terminal, folder: NightFolder) -> None:
    show(screen, render_again(folder))


def end(screen: Terminal, done: Morning, failing: set[Status], junit: Path | None) -> None:
    step_summary.append((done.folder / morning_files.SUMMARY).read_text(encoding="utf-8"), screen)
    if junit:
        try:
            atomic.write_text(junit, (done.folder / morning_files.JUNIT).read_text(encoding="utf-8"))
        except OSError as error:
            screen.say(f"Cannot write {junit}: {error.strerror}. It is in {nearby(done.folder)} too.")
    show(screen, done)
    if not done.night.complete:
        raise Exit(code=INTERRUPTED)
    # A runner that has lost its GPU skips every cell, and a gate must not stay green on that.
    if done.night.having("broken") or (failing and done.night.having("skipped") and not done.night.launches):
        raise Exit(code=FAILED)
    if done.night.having(*failing):
        raise Exit(code=FAIL_ON_MET)


def show(screen: Terminal, done: Morning) -> None:
    night = done.night
    headline, items = morning.headline(night), morning.items(night)
    screen.line()
    # The worst regression heads the page, but here it would be said twice in a row.
    opening = headline[1:] if night.having("regression") else headline
    screen.line(" ".join([f"{morning.title(night)}.", *opening]), "bold")
    for item in items:
        screen.line()
        screen.line(f"{item.kind}: {item.sentence}", _STYLES.get(item.tone))
        for text in filter(None, (item.log, *item.details)):
            screen.line(indent(text, "  "))
        if item.fix:
            screen.line(f"  {item.fix_lead}")
            screen.line(indent("\n".join(item.fix), "    "), "bold green")
        if item.run:
            screen.line(f"  Evidence: {nearby(done.folder / item.run / 'report.html')}", "dim")
    if night.cells:
        screen.line()
        _show_table(screen, night)
    screen.line("\n".join(["", *filter(None, [*morning.notes(night), morning.next_step(night)])]))
    if not night.complete:
        screen.line(f"Continue with: {program()} nightly --resume {quoted(nearby(done.folder))}")
    screen.line(f"{morning_files.effort(night)}. Report: {nearby(done.report)}")
    screen.emit(_document(done))


def accept(screen: Terminal, matrix: Matrix, settings: Settings) -> None:
    results = accepting.accept(matrix, settings.state, settings.as_of)
    refused = [Problem(name=r.cell, reason=r.reason, cell=r.cell) for r in results if r.result == "refused"]
    if refused and len(refused) == len(results):
        what = f"No lock can be accepted. {refused[0].name}: {refused[0].reason}"
        raise BadInput(what, "Run `envlag nightly` without `--accept` until the cell works.")
    for each in results:
        if each.result == "accepted":
            changes = f": {listed([str(change) for change in each.changes])}" if each.changes else ""
            screen.line(f"{each.cell}: accepted the lock of {each.day}{changes}.")
        elif each.result == "unchanged":
            screen.line(f"{each.cell}: the lock of {each.day} is the accepted one already.")
        else:
            screen.line(f"{each.cell}: not accepted. {each.reason}", "yellow")
    moved = [each for each in results if each.result == "accepted"]
    screen.line(f"{count(len(moved), 'lock')} accepted in {nearby(settings.state)}.", "bold")
    if moved:
        screen.line("`history` shows that from the next night on.")
    accepted = [{"cell": r.cell, "night": r.day, "changes": list(map(str, r.changes))} for r in moved]
    nothing_measured = {"comparisons": [], "launches": 0, "runtime": None, "run_dir": None, "report": None}
    screen.emit({"accepted": accepted, **documents.of_problems(refused, []), **nothing_measured})


def _show_table(screen: Terminal, night: Night) -> None:
    rows = table(*morning.COLUMNS)
    for cell in night.cells:
        for number, each in enumerate(cell.scenarios):
            name, scenario, status, *figures = morning.row(cell, each, night.metric)
            styled = Text(status, _STYLES.get(morning.tone(each.status), ""))
            rows.add_row(Text("" if number else name), Text(scenario), styled, *figures)
    for column in rows.columns[:2]:
        column.overflow = "fold"
    screen.out.print(rows)


def _document(done: Morning) -> Document:
    night = done.night
    compared = [(cell, each) for cell in night.cells for each in cell.scenarios if each.verdict]
    return {
        "answer": " ".join(morning.headline(night)),
        "night": night.day,
        "shard": night.shard,
        "comparisons": [_comparison(night, cell, each) | _scenario(done, each) for cell, each in compared],
        "cells": [
            cell.model_dump(mode="json") | {"scenarios": [_scenario(done, each) for each in cell.scenarios]}
            for cell in night.cells
        ],
        **documents.of_problems(_problems(night, "skipped"), _problems(night, "broken")),
        "notices": morning.notes(night),
        "complete": night.complete,
        "launches": night.launches,
        "seconds": night.seconds,
        "runtime": next((cell.runtime for cell in night.cells if cell.runtime), done.runtime),
        "run_dir": str(done.folder),
        "report": str(done.report),
    }


def _comparison(night: Night, cell: CellNight, each: ScenarioNight) -> Document:
    assert each.verdict
    comparison = Comparison(
        scenario=each.scenario,
        metric=night.metric,
        baseline=f"{cell.cell} (accepted)",
        candidate=cell.cell,
        verdict=each.verdict,
        notes=each.notes,
    )
    return documents.of_comparison(comparison) | {"cell": cell.cell}


def _scenario(done: Morning, each: ScenarioNight) -> Document:
    plain = each.model_dump(
        include={"scenario", "status", "accepted_cost", "cost", "unit", "fix", "since", "reason"}
    )
    causes = [documents.of_cause(cause) for cause in each.causes]
    return plain | {"causes": causes, "runs": [str(done.folder / run) for run in each.runs]}


def _problems(night: Night, status: Status) -> list[Problem]:
    problems = []
    for cell, each in night.having(status):
        changed = morning.changed(cell.changes) if status == "broken" else ""
        problems.append(
            Problem(
                name=cell.cell if cell.problem else f"{each.scenario} in {cell.cell}",
                reason=f"{each.reason}\n{changed}".rstrip(),
                cell=cell.cell,
                scenario=None if cell.problem else each.scenario,
            )
        )
    return list(dict.fromkeys(problems))
