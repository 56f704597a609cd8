"""What `advise` returns."""

from typing import Literal, Self

from envlag.jobs.answer import ComparisonKeys, Interval, Keys
from envlag.jobs.reports import Finished
from envlag.jobs.stored_answer import StoredAnswer, headline_keys
from envlag.model.advice import Change
from envlag.model.verdict import Word


class TriedKeys(Keys):
    settings: dict[str, str]
    launches: int
    estimate: float | None
    dropped: str | None


class AdviseAnswer(StoredAnswer):
    outcome: Literal["change", "no_change", "inconclusive"]
    reason: str
    verdict: Word | None
    ratio: float | None
    interval: Interval | None
    rounds: int | None
    changes: list[Change]
    commands: list[str]
    environment: str | None
    searched: dict[str, list[str]]
    left_out: list[str]
    tried: list[TriedKeys]
    also_compared: list[ComparisonKeys]

    @classmethod
    def of(cls, finished: Finished) -> Self:
        result = finished.run.result
        advice = result.advice
        assert advice
        searched = {each.name: [value.label for value in each.values] for each in advice.space.settings}
        names = [setting.name for setting in advice.space.settings]
        tried = [
            TriedKeys(
                settings=dict(zip(names, each.values, strict=True)),
                launches=each.launches,
                estimate=each.ratio,
                dropped=each.problem or None,
            )
            for each in advice.tried
        ]
        return cls._of(
            finished,
            **headline_keys(result.comparisons, "verdict", "ratio", "interval", "rounds"),
            outcome=advice.outcome,
            reason=advice.reason,
            changes=advice.changes,
            commands=advice.commands,
            environment=advice.file and str(finished.folder / advice.file),
            searched=searched,
            left_out=advice.space.left_out,
            tried=tried,
            also_compared=[ComparisonKeys.of(each) for each in result.also_compared],
        )

    def meets(self) -> set[str]:
        """A winner that fresh trials reject is a clear "no change", whatever its own verdict."""
        met = {
            "faster": self.outcome == "change",
            "inconclusive": self.outcome == "inconclusive",
            "slower": self.verdict == "slower",
        }
        return {word for word, true in met.items() if true}
