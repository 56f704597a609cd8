"""What `--json` prints. A key, once here, stays."""

import math
from collections.abc import Sequence

from envlag.jobs.reports import Finished
from envlag.model.difference import Difference
from envlag.model.explanation import Cause, Explanation
from envlag.model.run import Problem
from envlag.model.verdict import Comparison
from envlag.render.sentences import headline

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
        "findings": [finding.model_dump() for finding in result.findings],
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


def of_why(finished: Finished) -> Document:
    result = finished.run.result
    explanation = result.explanation
    assert explanation
    gap = of_comparison(result.comparisons[0]) if result.comparisons else {}
    return {
        "answer": headline(finished.run),
        "outcome": explanation.outcome,
        "reason": explanation.reason,
        **{key: gap.get(key) for key in ("verdict", "ratio", "interval")},
        "causes": [of_cause(cause) for cause in (*explanation.causes, *_partners(explanation))],
        "explained": explanation.explained,
        "differences": explanation.differences,
        "suspects": [_of_difference(difference) for difference in explanation.suspects],
        "unswappable": explanation.unswappable,
        "host_differences": explanation.host_differences,
        "commands": explanation.commands,
        "fix": explanation.fix and str(finished.folder / explanation.fix),
    } | common(finished)


def _partners(explanation: Explanation) -> list[Cause]:
    """A package that is in use and moves with a cause is as much to blame. The first holds their share."""
    in_use = {lead.difference for lead in explanation.leads}
    return [
        Cause(difference=partner, share=0, coupled=(cause.difference,))
        for cause in explanation.causes
        for partner in cause.coupled
        if partner in in_use and cause.difference.kind == "package"
    ]


def _of_difference(difference: Difference) -> Document:
    return {
        "kind": difference.kind,
        "name": difference.name,
        "fast": difference.before,
        "slow": difference.after,
    }


def of_cause(cause: Cause) -> Document:
    releases = cause.releases
    entry = _of_difference(cause.difference) | {"share": cause.share}
    for key in ("coupled", "carried", "only_with"):
        entry[key] = [_of_difference(difference) for difference in getattr(cause, key)]
    if cause.difference.kind == "package":
        keys = ("last_fast", "first_slow", "exact", "newest", "newest_speed")
        entry |= {key: getattr(releases, key) if releases else None for key in keys}
    return entry
