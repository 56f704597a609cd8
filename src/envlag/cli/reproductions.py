"""The body of `repro`, and a thread's run as the terminal and `--json` show it."""

import shlex
from dataclasses import replace

from invoke.exceptions import Exit

from envlag.cli import documents, flags, step_summary
from envlag.cli.answers import show_findings, show_footer, show_problems
from envlag.cli.terminal import FAIL_ON_MET, FAILED, INTERRUPTED, Terminal, nearby, program
from envlag.config import thread_inputs
from envlag.config.threads import load_thread
from envlag.jobs.reports import Finished
from envlag.jobs.repro import stages as repro
from envlag.measure.opening import Options
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.thread import Judgement, Role
from envlag.render import claims
from envlag.render.sentences import headline
from envlag.store.runs import RunFolder

_FAILING = ("not_reproduced", "inconclusive", "skipped", "slower", "faster")
_STYLES = {
    "reproduced": "green",
    "mechanism_shown": "cyan",
    "not_reproduced": "red",
    "inconclusive": "yellow",
    "skipped": "dim",
}


def failing_words(text: str) -> set[str]:
    words = {word.strip().lower().replace("-", "_") for word in text.split(",")} if text else set()
    if unknown := words - set(_FAILING):
        raise BadInput(
            f"`--fail-on` cannot be {min(unknown)!r}.", f"Give {', '.join(_FAILING[:-1])} or {_FAILING[-1]}."
        )
    return words


def chosen(
    text: str, full: bool, inputs: list[str], resume: str, options: Options, trust_paste: bool
) -> tuple[Matrix | RunFolder, Options]:
    if not resume:
        thread, matrix = load_thread(text, full=full, inputs=inputs, trust_paste=trust_paste)
        return matrix, replace(options, thread=thread)
    folder = flags.resumed(resume, options, {})
    if stored := folder.plan().thread:
        if full and not stored.full:
            raise BadInput(f"{resume} was run without `--full`.", "Leave out `--full`, or start a new run.")
        thread_inputs.check_unchanged(stored.inputs, inputs, resume)
    return folder, options


def new(screen: Terminal, name: str, *, measures: bool) -> None:
    if measures:
        raise BadInput("`--new` measures nothing, so `--thread`, `--input` and `--resume` do not go with it.")
    folder = repro.new_thread(name)
    screen.line(f"Made {nearby(folder)}, an example that runs as it is.")
    screen.line("Put the code in main.py, the environments in matrix.yaml and the claims in thread.yaml.")
    # Without `./`, a bundled thread of the same name would win.
    path = nearby(folder) if "/" in nearby(folder) else f"./{nearby(folder)}"
    screen.line(f"Then: {program()} repro --thread {shlex.quote(path)}")
    screen.emit({"folder": str(folder)})


def end(screen: Terminal, finished: Finished, failing: set[str]) -> None:
    show(screen, finished)
    step_summary.append_report(finished.folder, screen)
    result, margin = finished.run.result, finished.run.plan.margin
    if not result.complete:
        raise Exit(code=INTERRUPTED)
    if result.failed:
        raise Exit(code=FAILED)
    own = (judgement for judgement in result.claims if judgement.claim.role == "claim")
    if any(failing & {judgement.status, _direction(judgement, margin)} for judgement in own):
        raise Exit(code=FAIL_ON_MET)


def _direction(judgement: Judgement, margin: float) -> str:
    """Of a claim that holds one cell's time against another's."""
    experiment, ratio, interval = judgement.claim.experiment, judgement.value, judgement.interval
    if not (experiment and ratio and interval and experiment.against and len(experiment.cells) == 2):
        return ""
    if (experiment.figure.metric, experiment.against.metric) != ("time", "time"):
        return ""
    if interval[0] > 1 and ratio > 1 + margin:
        return "slower"
    return "faster" if interval[1] < 1 and ratio < 1 / (1 + margin) else ""


def show(screen: Terminal, finished: Finished) -> None:
    run, tables = finished.run, claims.tables(finished.run)
    screen.line()
    screen.line(headline(run), "bold")
    for title in ("Claims", "Controls"):
        _show_rows(screen, title, tables.get(title, []))
    if explanation := claims.explanation(run):
        screen.line("\nExplanation", "bold")
        screen.line("\n".join(f"  {sentence}" for sentence in explanation))
    _show_rows(screen, "Remedy", tables.get("Remedy", []))
    remarks = [*claims.notes(run), *run.result.notices]
    screen.line("\n".join(["", *remarks, ""]) if remarks else "")
    show_findings(screen, run.result.findings)
    show_problems(screen, (), run.result.failed)  # a skipped cell is in the rows of its claims
    show_footer(screen, finished)
    screen.emit(_document(finished))


def _show_rows(screen: Terminal, title: str, rows: list[claims.Row]) -> None:
    if rows:
        screen.line(f"\n{title}", "bold")
    width = max((len(row.id) for row in rows), default=0)
    for row in rows:
        margin = " " * (width + 4)
        figures = {"reported": row.reported, "measured": row.measured, "holds if": row.expected}
        screen.line(f"  {row.id:<{width}}  {row.says}")
        if line := "; ".join(f"{name}: {text}" for name, text in figures.items() if text):
            screen.line(margin + line)
        plain = row.status in ("reproduced", "not_reproduced")
        screen.line(margin + (row.status if plain else f"{row.status}. {row.reason}"), _STYLES[row.status])


def _document(finished: Finished) -> documents.Document:
    run = finished.run
    assert run.plan.thread

    def having(role: Role) -> list[documents.Document]:
        return [_of_judgement(each) for each in run.result.claims if each.claim.role == role]

    return {
        "answer": headline(run),
        "thread": run.plan.thread.name,
        "source": run.plan.thread.source,
        "full": run.plan.thread.full,
        "inputs": {each.name: each.path and str(each.path) for each in run.plan.thread.inputs},
        "claims": having("claim"),
        "controls": having("control"),
        "explanation": [inference.says for inference in run.result.supported],
        "remedies": having("remedy"),
    } | documents.common(finished)


def _of_judgement(judgement: Judgement) -> documents.Document:
    claim, row = judgement.claim, claims.row(judgement)
    return {
        "id": claim.id,
        "says": claim.says,
        "reported": claim.reported,
        "measured": row.measured or None,
        "status": judgement.status,
        "reason": judgement.reason,
        "value": judgement.value,
        "interval": judgement.interval,
        "unit": judgement.unit,
        "rounds": judgement.rounds,
        "expected": claim.experiment and claim.experiment.expected.model_dump(exclude_none=True),
        "notes": judgement.notes,
    }
