"""The parts of a night's `--json` that other tasks have too."""

from collections.abc import Sequence

from envlag.jobs.answer import ComparisonKeys
from envlag.jobs.why.answer import CauseKeys
from envlag.model.explanation import Cause
from envlag.model.run import Problem
from envlag.model.verdict import Comparison

Document = dict[str, object]


def of_comparison(comparison: Comparison) -> Document:
    return ComparisonKeys.of(comparison).model_dump()


def of_problems(skipped: Sequence[Problem], failed: Sequence[Problem]) -> Document:
    return {
        "skipped": [problem.model_dump() for problem in skipped],
        "failed": [problem.model_dump() for problem in failed],
    }


def of_cause(cause: Cause) -> Document:
    return CauseKeys.of(cause).model_dump()
