"""What `repro` returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from envlag.jobs.answer import Answer, Interval, Keys
from envlag.jobs.reports import Finished
from envlag.jobs.repro.view import measured
from envlag.jobs.stored_answer import StoredAnswer
from envlag.model.shell import nearby, quoted
from envlag.model.thread import Judgement, Role, Status
from envlag.render.blocks import Block, Items
from envlag.stats.verdict import direction

FAILING = ("not_reproduced", "inconclusive", "skipped", "slower", "faster")


class ClaimKeys(Keys):
    id: str
    says: str
    reported: str | None
    measured: str | None
    status: Status
    reason: str
    value: float | None
    interval: Interval | None
    unit: str
    rounds: int
    expected: dict[str, float | str | bool] | None
    notes: list[str]

    @classmethod
    def of(cls, judgement: Judgement) -> Self:
        claim = judgement.claim
        return cls(
            **claim.model_dump(include={"id", "says", "reported"}),
            **judgement.model_dump(
                include={"status", "reason", "value", "interval", "unit", "rounds", "notes"}
            ),
            measured=measured(judgement) or None,
            expected=claim.experiment and claim.experiment.expected.model_dump(exclude_none=True),
        )


class ReproAnswer(StoredAnswer):
    thread: str
    source: str
    full: bool
    inputs: dict[str, str | None]
    claims: list[ClaimKeys]
    controls: list[ClaimKeys]
    explanation: list[str]
    remedies: list[ClaimKeys]

    @classmethod
    def of(cls, finished: Finished) -> Self:
        thread, result = finished.run.plan.thread, finished.run.result
        assert thread

        def having(role: Role) -> list[ClaimKeys]:
            return [ClaimKeys.of(each) for each in result.claims if each.claim.role == role]

        return cls._of(
            finished,
            thread=thread.name,
            source=thread.source,
            full=thread.full,
            inputs={each.name: each.path and str(each.path) for each in thread.inputs},
            claims=having("claim"),
            controls=having("control"),
            explanation=[inference.says for inference in result.supported],
            remedies=having("remedy"),
        )

    def meets(self) -> set[str]:
        run = self._finished.run
        own = [each for each in run.result.claims if each.claim.role == "claim"]
        return {word for each in own for word in (each.status, _direction(each, run.plan.margin)) if word}


class NewThreadAnswer(Answer):
    folder: str

    def view(self, program: str) -> Sequence[Block]:
        folder = nearby(Path(self.folder))
        path = folder if "/" in folder else f"./{folder}"  # or a bundled thread of that name would win
        lines = [
            f"Made {folder}, an example that runs as it is.",
            "Put the code in main.py, the environments in matrix.yaml and the claims in thread.yaml.",
            f"Then: {program} repro --thread {quoted(path)}",
        ]
        return [Items(lines)]


def _direction(judgement: Judgement, margin: float) -> str | None:
    """Of a claim that holds one cell's time against another's."""
    experiment, ratio, interval = judgement.claim.experiment, judgement.value, judgement.interval
    if not (experiment and ratio and interval and experiment.against and len(experiment.cells) == 2):
        return None
    if (experiment.figure.metric, experiment.against.metric) != ("time", "time"):
        return None
    return direction(ratio, interval, margin)
