"""What `--json` prints. A key, once here, stays."""

import math
from collections.abc import Sequence

from envlag.model.run import Problem
from envlag.model.verdict import Comparison
from envlag.report.sentences import headline
from envlag.workflows.concluding import Finished

Document = dict[str, object]

_WIDEST = 1e300  # JSON has no infinity


def of_comparison(comparison: Comparison) -> Document:
    verdict = comparison.verdict
    return {
        "scenario": comparison.scenario,
        "metric": comparison.metric,
        "baseline": comparison.baseline,
        "candidate": comparison.candidate,
        "verdict": verdict.word,
        "ratio": verdict.ratio,
        "interval": verdict.interval and [end if math.isfinite(end) else _WIDEST for end in verdict.interval],
        "confidence": verdict.confidence,
        "rounds": verdict.rounds,
        "notes": comparison.notes,
    }


def of_problems(skipped: Sequence[Problem], failed: Sequence[Problem]) -> Document:
    return {
        "skipped": [problem.model_dump() for problem in skipped],
        "failed": [problem.model_dump() for problem in failed],
    }


def common(finished: Finished) -> Document:
    run, result = finished.run, finished.run.result
    return of_problems(result.skipped, result.failed) | {
        "notices": result.notices,
        "complete": result.complete,
        "launches": len(run.trials),
        "seconds": round(result.seconds, 1),
        "runtime": run.plan.runtime,
        "run_dir": str(finished.folder),
        "report": str(finished.report),
    }


def of_run(finished: Finished) -> Document:
    result = finished.run.result
    document: Document = {"answer": headline(finished.run)}
    if finished.run.plan.task == "compare":
        unmeasured: Document = {"verdict": "inconclusive", "ratio": None, "interval": None}
        document |= of_comparison(result.comparisons[0]) if result.comparisons else unmeasured
    document["comparisons"] = [of_comparison(comparison) for comparison in result.comparisons]
    document["also_compared"] = [of_comparison(comparison) for comparison in result.also_compared]
    document["also_changed"] = {
        cell: [difference.model_dump() for difference in found] for cell, found in result.also_changed.items()
    }
    return document | common(finished)
