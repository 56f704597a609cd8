"""What `why` returns."""

from collections.abc import Iterable
from typing import Literal, Self

from envlag.jobs.answer import Interval, Keys, VerdictKeys
from envlag.jobs.reports import Finished
from envlag.jobs.stored_answer import StoredAnswer, headline_keys
from envlag.model.difference import Difference, KindName
from envlag.model.explanation import Cause, Explanation, HostSpeed, Split
from envlag.model.verdict import Word

_OF_RELEASES = ("last_fast", "first_slow", "exact", "newest", "newest_speed", "last_fast_ratio", "pinned")


class DifferenceKeys(Keys):
    kind: KindName
    name: str
    fast: str | None
    slow: str | None

    @classmethod
    def of_difference(cls, difference: Difference, **more: object) -> Self:
        sides = {"fast": difference.before, "slow": difference.after}
        return cls(kind=difference.kind, name=difference.name, **sides, **more)


class OpposedKeys(DifferenceKeys):
    ratio: float


class CauseKeys(DifferenceKeys):
    share: float
    share_interval: Interval | None
    coupled: list[DifferenceKeys]
    carried: list[DifferenceKeys]
    only_with: list[DifferenceKeys]
    undo_with: list[DifferenceKeys]
    # Only of a package, or of a commit.
    last_fast: str | None = None
    first_slow: str | None = None
    exact: bool | None = None
    newest: str | None = None
    newest_speed: Literal["fast", "slow", "unknown"] | None = None
    last_fast_ratio: float | None = None
    pinned: str | None = None
    subject: str | None = None
    unusable: list[str] = []

    @classmethod
    def of(cls, cause: Cause) -> Self:
        keys: dict[str, object] = {"share": cause.share, "share_interval": cause.share_interval}
        keys |= {key: _each(getattr(cause, key)) for key in ("coupled", "carried", "only_with", "undo_with")}
        if cause.difference.kind == "package":
            keys |= {key: cause.releases and getattr(cause.releases, key) for key in _OF_RELEASES}
        if cause.commits:
            keys |= cause.commits.model_dump(
                include={"last_fast", "first_slow", "exact", "subject", "unusable"}
            )
        return cls.of_difference(cause.difference, **keys)


class HostsKeys(Keys):
    software: VerdictKeys | None
    host: VerdictKeys | None
    both_ways: bool
    fast: HostSpeed | None
    slow: HostSpeed | None

    @classmethod
    def of(cls, split: Split) -> Self:
        software, host = (each and VerdictKeys.of_verdict(each) for each in (split.software, split.host))
        fast, slow = split.speeds or (None, None)
        return cls(software=software, host=host, both_ways=split.is_both_ways, fast=fast, slow=slow)


class WhyAnswer(StoredAnswer):
    outcome: Literal["found", "no_gap", "inconclusive"]
    reason: str
    verdict: Word | None
    ratio: float | None
    interval: Interval | None
    method: str | None
    samples: int | None
    contended: bool | None
    free_cores: int | None
    causes: list[CauseKeys]
    explained: float
    explained_interval: Interval | None
    remainder: VerdictKeys | None
    opposed: list[OpposedKeys]
    differences: int
    suspects: list[DifferenceKeys]
    unswappable: list[str]
    host_differences: list[str] | None
    split: HostsKeys | None
    commands: list[str]
    fix: str | None

    @classmethod
    def of(cls, finished: Finished) -> Self:
        result = finished.run.result
        found = result.explanation
        assert found
        keys = "verdict", "ratio", "interval", "method", "samples", "contended", "free_cores"
        gap = headline_keys(result.comparisons, *keys)
        if result.unequal and not result.comparisons:
            gap["verdict"] = "inconclusive"
        copied = {"outcome", "reason", "explained", "explained_interval", "differences", "unswappable"}
        return cls._of(
            finished,
            **gap,
            **found.model_dump(include=copied | {"host_differences", "commands"}),
            causes=[CauseKeys.of(cause) for cause in (*found.causes, *_partners(found))],
            remainder=found.remainder and VerdictKeys.of_verdict(found.remainder),
            opposed=[OpposedKeys.of_difference(each.difference, ratio=each.ratio) for each in found.opposed],
            split=found.split and HostsKeys.of(found.split),
            suspects=_each(found.suspects),
            fix=found.fix and str(finished.folder / found.fix),
        )

    def meets(self) -> set[str]:
        """Identical sides need no verdict."""
        if self.verdict:
            return {self.verdict}
        return set() if self.outcome == "no_gap" else {"inconclusive"}


def _each(differences: Iterable[Difference]) -> list[DifferenceKeys]:
    return [DifferenceKeys.of_difference(each) for each in differences]


def _partners(explanation: Explanation) -> list[Cause]:
    """A package that is in use and moves with a cause is as much to blame. The first holds their share."""
    in_use = {lead.difference for lead in explanation.leads}
    return [
        Cause(difference=partner, share=0, coupled=(cause.difference,))
        for cause in explanation.causes
        for partner in cause.coupled
        if partner in in_use and cause.difference.kind == "package"
    ]
