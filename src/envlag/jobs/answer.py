"""What a job returns. Its attributes are the keys that `--json` prints, and a key, once here, stays."""

import json
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, SerializerFunctionWrapHandler, model_serializer

from envlag.model.frozen import Frozen
from envlag.model.trial import Method
from envlag.model.verdict import Comparison, Verdict, Word
from envlag.render.blocks import Block

FAILED, FAIL_ON_MET, INTERRUPTED = 3, 4, 130
_WIDEST = 1e300  # JSON has no infinity

Interval = Annotated[list[float], AfterValidator(lambda ends: [max(-_WIDEST, min(e, _WIDEST)) for e in ends])]


class Keys(Frozen):
    """One JSON object. A field that has a default is a key only where it was given."""

    @model_serializer(mode="wrap")
    def _given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if key in self.model_fields_set}


class Answer(Keys):
    """A job's own subclass adds its keys and its view, and overrides whatever else applies to it."""

    _fail_on: frozenset[str] = frozenset()

    @property
    def format(self) -> int:
        return 1

    def to_json(self) -> str:
        """What `--json` prints."""
        return json.dumps(
            {"format": self.format, **self.model_dump()}, indent=2, allow_nan=False, default=str
        )

    def to_dict(self) -> dict[str, Any]:
        """The same, as plain dicts and lists."""
        return dict(json.loads(self.to_json()))

    @property
    def exit_code(self) -> int:
        """What the task exits with."""
        if self.was_interrupted():
            return INTERRUPTED
        if self.has_failed():
            return FAILED
        return FAIL_ON_MET if self._fail_on & self.meets() else 0

    def failing_on(self, words: Collection[str]) -> Self:
        answer = self.model_copy()
        answer._fail_on = frozenset(words)
        return answer

    def view(self, program: str) -> Sequence[Block]:
        """For the terminal. `program` starts a command that the user may paste."""
        raise NotImplementedError

    def step_summary(self) -> str:
        """Markdown for the page of a CI job."""
        return ""

    def was_interrupted(self) -> bool:
        return False

    def has_failed(self) -> bool:
        """A build or a trial did."""
        return False

    def meets(self) -> set[str]:
        """The words of `--fail-on` that are true of it."""
        return set()


class VerdictKeys(Keys):
    verdict: Word
    ratio: float
    interval: Interval | None

    @classmethod
    def of_verdict(cls, verdict: Verdict, **more: object) -> Self:
        return cls(verdict=verdict.word, ratio=verdict.ratio, interval=verdict.interval, **more)


class ComparisonKeys(VerdictKeys):
    scenario: str
    metric: str
    baseline: str
    candidate: str
    confidence: float | None
    rounds: int
    within: float | None
    method: Method
    samples: int
    contended: bool
    free_cores: int | None
    notes: list[str]
    host: str | None = None
    """On a cluster: where it was measured."""
    run_dir: str | None = None
    """On a cluster: the folder with its trials."""

    @classmethod
    def of(cls, comparison: Comparison, **more: object) -> Self:
        """`more` are a subclass's keys."""
        verdict = comparison.verdict
        named = comparison.model_dump(
            include={"scenario", "metric", "baseline", "candidate", "notes", "method", "contended"}
        )
        named |= {"samples": comparison.samples or verdict.rounds, "within": verdict.within}
        named |= {"free_cores": comparison.cores}
        return cls.of_verdict(verdict, **named, confidence=verdict.confidence, rounds=verdict.rounds, **more)
