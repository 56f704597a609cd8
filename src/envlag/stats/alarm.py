"""When a night raises an alarm. Pure, so that a simulated machine can be given the real rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from envlag.model.explanation import Cause
from envlag.model.night import Status
from envlag.model.nightly import Known
from envlag.model.verdict import Verdict

Stage = Literal["repeat", "further", "further-repeat"]
"""Tonight against the accepted lock again, against a known regression's lock, and against that again."""
Measure = Callable[[Stage], Verdict | None]
"""Compares on fresh trials. None where a side did not run."""
Memory = Literal["none", "doubted", "same_lock", "other_lock", "cause_moved"]


@dataclass(frozen=True)
class Ruling:
    status: Status
    verdict: Verdict
    further: Verdict | None = None
    hunt_from: Literal["accepted", "known"] | None = None
    """The fast side of the search for a cause."""


def memory(known: Known | None, code: str, tonight: str, changed: Mapping[str, str | None]) -> Memory:
    """How far a known regression can stand for tonight's. `changed` has tonight's side of each difference."""
    if not known:
        return "none"
    if known.code != code or any(cause.difference.key not in changed for cause in known.causes):
        return "doubted"
    if known.slow.identity == tonight:
        return "same_lock"
    blamed = {cause.difference.key: cause.difference.after for cause in known.causes}
    return "other_lock" if blamed.items() <= changed.items() else "cause_moved"


def rule(first: Verdict, measure: Measure, remembered: Memory = "none") -> Ruling:
    """`first` is tonight's lock against the accepted one."""
    if first.word != "slower":
        return Ruling(first.word, first)
    if remembered == "same_lock":
        return Ruling("known", first)
    if remembered in ("other_lock", "cause_moved") and (further := measure("further")):
        if further.word == "slower":
            further = measure("further-repeat") or _undecided(further)
        if further.word == "slower":
            return Ruling("regression", first, further, "known")
        # A newer release or a smaller gap may mean that a known cause has gone, and another holds the rest.
        in_doubt = further.word == "faster" or remembered == "cause_moved"
        return Ruling("known", first, further, "accepted" if in_doubt else None)
    again = measure("repeat") or _undecided(first)
    if again.word == "slower":
        return Ruling("regression", again, hunt_from="accepted")
    return Ruling("not_repeated", again)


def after_hunt(ruling: Ruling, found: Sequence[Cause], known: Known | None) -> Status:
    """A search from the accepted lock settles whether tonight's regression is the known one."""
    if ruling.hunt_from != "accepted" or not (found and known and known.causes):
        return ruling.status
    earlier = {cause.difference.key for cause in known.causes}
    return "known" if all(cause.difference.key in earlier for cause in found) else "regression"


def stacked(
    earlier: Sequence[Cause], later: Sequence[Cause], total: float, further: float
) -> tuple[Cause, ...]:
    """The causes of a regression and of a `further` one on top, each with its share of the `total` gap."""
    lower = min(max((total / further - 1) / (total - 1), 0), 1)
    parts = ((earlier, lower), (later, 1 - lower))
    return tuple(c.but(share=c.share * part, share_interval=None) for causes, part in parts for c in causes)


def _undecided(verdict: Verdict) -> Verdict:
    return verdict.but(word="inconclusive", final=False)
