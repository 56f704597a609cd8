"""Comparisons and trials as CSV, with every digit kept."""

import csv
import io
from collections.abc import Iterable, Sequence

from envlag.model.run import Run

_COMPARISON_COLUMNS = (
    "scenario,metric,baseline,candidate,verdict,ratio,interval_low,interval_high,confidence,rounds,notes"
)
_TRIAL_COLUMNS = (
    "number,scenario,cell,purpose,round,started,ending,exit_code,cost,unit,"
    "wall_seconds,startup_seconds,cpu_seconds,peak_memory_bytes,other_load_cores,work,reason"
)


def comparisons(run: Run) -> str:
    """Those in the run's own metric come first."""
    return _sheet(
        _COMPARISON_COLUMNS,
        (
            (
                c.scenario,
                c.metric,
                c.baseline,
                c.candidate,
                c.verdict.word,
                c.verdict.ratio,
                *(c.verdict.interval or (None, None)),
                c.verdict.confidence,
                c.verdict.rounds,
                "; ".join(c.notes),
            )
            for c in run.result.comparisons + run.result.also_compared
        ),
    )


def trials(run: Run) -> str:
    return _sheet(
        _TRIAL_COLUMNS,
        (
            (
                trial.number,
                trial.scenario,
                trial.cell,
                trial.purpose,
                trial.round,
                trial.started.isoformat(),
                trial.outcome.ending,
                trial.outcome.exit_code,
                trial.outcome.value("time"),
                trial.outcome.unit,
                trial.outcome.wall,
                trial.outcome.value("startup"),
                trial.outcome.cpu,
                trial.outcome.peak_memory,
                trial.outcome.other_load,
                trial.outcome.work,
                trial.outcome.reason.partition("\n")[0],
            )
            for trial in run.trials
        ),
    )


def _sheet(columns: str, rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns.split(","))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str):
        text = value.replace("\r", "\n")
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return value
