"""The cells of a large matrix that its page draws. A chart of a thousand rows tells nobody anything."""

from envlag.model.run import Run
from envlag.model.verdict import Verdict

_WHOLE_UP_TO = 60
_AT_EACH_END = 20


def of(run: Run) -> Run:
    """The baselines, the costliest cells and the cheapest, in that order. A small run is returned itself."""
    matrix, result = run.plan.matrix, run.result
    if len(matrix.cells) <= _WHOLE_UP_TO or run.plan.thread:
        return run
    names = _chosen(run)
    cells = {cell.name: cell for cell in matrix.cells}
    matrix = matrix.model_copy(update={"cells": tuple(cells[name] for name in names if name in cells)})
    place = {name: number for number, name in enumerate(names)}
    compared = {
        key: tuple(sorted((c for c in found if c.candidate in place), key=lambda c: place[c.candidate]))
        for key, found in (("comparisons", result.comparisons), ("also_compared", result.also_compared))
    }
    differences = {name: result.differences[name] for name in names if name in result.differences}
    return run.model_copy(
        update={
            "plan": run.plan.model_copy(update={"matrix": matrix}),
            "result": result.model_copy(update={**compared, "differences": differences}),
            "trials": tuple(trial for trial in run.trials if trial.cell in place),
        }
    )


def _chosen(run: Run) -> list[str]:
    ranked = [c.candidate for c in sorted(run.result.comparisons, key=lambda c: _rank(c.verdict))]
    # A budget can end before any two cells have been compared.
    ranked = ranked or [trial.cell for trial in run.trials]
    costliest = list(dict.fromkeys(ranked))[:_AT_EACH_END]
    cheapest = list(dict.fromkeys(reversed(ranked)))[:_AT_EACH_END]
    baselines = [run.plan.matrix.cells[0].name, *(c.baseline for c in run.result.comparisons)]
    return list(dict.fromkeys([*baselines, *costliest, *reversed(cheapest)]))


def _rank(verdict: Verdict) -> tuple[int, float]:
    """A gap that was shown counts for more than a larger one that may be noise."""
    return {"slower": 0, "faster": 2}.get(verdict.word, 1), -verdict.ratio
