"""What `advise` found, as lines and rows for the terminal and both reports."""

import math
from collections.abc import Iterator

from envlag.model.advice import Advice, Change
from envlag.model.matrix import Cell
from envlag.model.run import Run
from envlag.render.sentences import count, format_ratio, listed

KEY = "Estimates are of cost over the starting point's, from few launches. They are not verdicts."


def change(each: Change) -> str:
    return (
        f"{each.name}: {each.before} -> {each.after}" + " (changes what is learned)" * each.changes_learning
    )


def cautions(advice: Advice) -> Iterator[str]:
    if len(advice.changes) > 1:
        yield "These changes were confirmed together. Some of them may add nothing."
    if names := [each.name for each in advice.changes if each.changes_learning]:
        yield (
            f"Changing {listed(names)} changes what is learned, and only speed was measured."
            " Check the learning curve before you keep it."
        )


def coverage(advice: Advice) -> str:
    size = math.prod(len(setting.values) for setting in advice.space.settings)
    return f"Tried {len(advice.tried):,} of {count(size, 'combination')}."


def headings(advice: Advice) -> list[str]:
    return [*(setting.name for setting in advice.space.settings), "estimate", "launches", ""]


def rows(run: Run, advice: Advice) -> list[list[str]]:
    """Those that ran, the most promising first."""
    marks = {run.plan.matrix.cells[0].name: "now"}
    for comparison in run.result.comparisons:
        marks[comparison.candidate] = "advised" if advice.changes else "not confirmed"
    return [
        [*each.values, format_ratio(each.ratio), str(each.launches), marks.get(each.cell, "")]
        for each in advice.tried
        if not each.problem
    ]


def dropped(run: Run, advice: Advice) -> dict[str, str]:
    """Combination -> why. A starting point that fails is among the run's failures."""
    start = run.plan.matrix.cells[0].name
    return {each.cell: each.problem for each in advice.tried if each.problem and each.cell != start}


def with_winner(run: Run) -> Run:
    """The run as a comparison of the starting point and the winner, for the charts that every run has."""
    matrix = run.plan.matrix
    winners = (
        Cell(name=c.candidate, environment=matrix.cells[0].environment) for c in run.result.comparisons
    )
    matrix = matrix.model_copy(update={"cells": (*matrix.cells, *winners)})
    return run.model_copy(update={"plan": run.plan.model_copy(update={"matrix": matrix})})
