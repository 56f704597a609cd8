"""The keys that the answer of every job with a run's folder has."""

from collections.abc import Sequence
from typing import Self

from envlag.jobs import reports
from envlag.jobs.answer import Answer, ComparisonKeys
from envlag.jobs.reports import Finished
from envlag.model.finding import Finding
from envlag.model.host import RuntimeName
from envlag.model.run import Problem
from envlag.model.verdict import Comparison
from envlag.render.blocks import Block


class StoredAnswer(Answer):
    answer: str
    skipped: list[Problem]
    failed: list[Problem]
    unequal: list[Problem]
    notices: list[str]
    findings: list[Finding]
    complete: bool
    out_of_budget: bool
    launches: int
    seconds: float
    runtime: RuntimeName
    run_dir: str
    report: str
    _finished: Finished

    @classmethod
    def _of(cls, finished: Finished, **own: object) -> Self:
        run, result = finished.run, finished.run.result
        copied = ("skipped", "failed", "unequal", "notices", "findings", "complete", "out_of_budget")
        shared = {key: getattr(result, key) for key in copied} | {
            "answer": reports.headline(run),
            "launches": len(run.trials),
            "seconds": round(result.seconds, 1),
            "runtime": run.plan.runtime,
            "run_dir": str(finished.folder),
            "report": str(finished.report),
        }
        answer = cls.model_validate(shared | own)
        answer._finished = finished
        return answer

    def view(self, program: str) -> Sequence[Block]:
        return reports.view(self._finished, program)

    def step_summary(self) -> str:
        return (self._finished.folder / "report.md").read_text(encoding="utf-8")

    def was_interrupted(self) -> bool:
        return not self.complete

    def has_failed(self) -> bool:
        return bool(self.failed)


def headline_keys(comparisons: Sequence[Comparison], *keys: str) -> dict[str, object]:
    """Those of a run's one comparison that stand at the top of its answer. Null where there is none."""
    return {key: getattr(ComparisonKeys.of(comparisons[0]), key) if comparisons else None for key in keys}
