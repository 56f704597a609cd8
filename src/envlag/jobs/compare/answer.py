"""What `run` and `compare` return."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from envlag.jobs import reports
from envlag.jobs.answer import ComparisonKeys, Interval
from envlag.jobs.reports import Finished
from envlag.jobs.stored_answer import StoredAnswer
from envlag.model.difference import Difference
from envlag.model.spread import Measured
from envlag.model.verdict import Word
from envlag.render.blocks import Block
from envlag.stats.verdict import LARGE_GAP

COMPARING = ("slower", "faster", "inconclusive", "maybe_slower")
"""The words of `--fail-on`."""


class RunAnswer(StoredAnswer):
    comparisons: list[ComparisonKeys]
    also_compared: list[ComparisonKeys]
    also_changed: dict[str, list[Difference]]
    hosts: list[str] | None = None
    """On a cluster."""

    @classmethod
    def of(cls, finished: Finished, **own: object) -> Self:
        result = finished.run.result
        keys: dict[str, object] = {
            "comparisons": [ComparisonKeys.of(each) for each in result.comparisons],
            "also_compared": [ComparisonKeys.of(each) for each in result.also_compared],
            "also_changed": result.also_changed,
        }
        return cls._of(finished, **keys | own)

    def meets(self) -> set[str]:
        words: set[str] = {each.verdict for each in self.comparisons}
        if any(_may_be_slower(each.verdict, each.interval) for each in self.comparisons):
            words.add("maybe_slower")
        return words | {"inconclusive", "maybe_slower"} if self.unequal or self._lacks_a_verdict() else words

    def _lacks_a_verdict(self) -> bool:
        """No comparison is planned for a cell that cannot run here."""
        matrix = self._finished.run.plan.matrix
        unable = {(each.scenario, each.cell) for each in self.skipped}
        judged = Counter(each.scenario for each in self.comparisons)
        for name in (scenario.name for scenario in matrix.scenarios):
            able = [cell for cell in matrix.cells if not {(None, cell.name), (name, cell.name)} & unable]
            if judged[name] < len(able) - 1:
                return True
        return False


class ClusterAnswer(RunAnswer):
    _parts: Sequence[Measured]
    _address: str

    @classmethod
    def of_parts(cls, whole: Finished, parts: Sequence[Measured], address: str = "ADDRESS") -> Self:
        def compared(key: str) -> list[ComparisonKeys]:
            return [
                ComparisonKeys.of(comparison, host=each.part.host, run_dir=str(whole.folder / each.folder))
                for each in parts
                for comparison in getattr(each.run.result, key)
            ]

        runtimes = {each.run.plan.runtime for each in parts}
        answer = cls.of(
            whole,
            answer=reports.cluster_headline(whole.run, parts),
            comparisons=compared("comparisons"),
            also_compared=compared("also_compared"),
            launches=sum(len(each.run.trials) for each in parts),
            runtime=runtimes.pop() if len(runtimes) == 1 else whole.run.plan.runtime,
            hosts=sorted({each.part.host for each in parts}),
        )
        answer._parts, answer._address = parts, address
        return answer

    def view(self, program: str) -> Sequence[Block]:
        return reports.cluster_view(self._finished, self._parts, program, self._address)


class CompareAnswer(RunAnswer):
    """Its one comparison's keys stand at the top too. Where there is none, only the first three do."""

    verdict: Word
    ratio: float | None
    interval: Interval | None
    scenario: str | None = None
    metric: str | None = None
    baseline: str | None = None
    candidate: str | None = None
    confidence: float | None = None
    rounds: int = 0
    within: float | None = None
    method: str | None = None
    samples: int = 0
    contended: bool = False
    free_cores: int | None = None
    notes: list[str] = []

    @classmethod
    def of(cls, finished: Finished, **own: object) -> Self:
        top: dict[str, object] = {"verdict": "inconclusive", "ratio": None, "interval": None}
        if comparisons := finished.run.result.comparisons:
            top = ComparisonKeys.of(comparisons[0]).model_dump()
        return super().of(finished, **top, **own)

    def meets(self) -> set[str]:
        return {self.verdict, *["maybe_slower"] * _may_be_slower(self.verdict, self.interval)}


def _may_be_slower(verdict: Word, interval: Interval | None) -> bool:
    """It is undecided, and a large gap is not ruled out."""
    return verdict == "inconclusive" and (not interval or interval[1] >= LARGE_GAP)
