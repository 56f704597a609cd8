"""Orders the differences by the evidence against each. That orders the search, and decides nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from envlag.differences.changes import Change
from envlag.model.difference import Difference
from envlag.model.explanation import Lead
from envlag.model.survey import Profile, Survey
from envlag.model.trial import Outcome

_FILE = re.compile(r"\(([^()]*)\)$")
_BLAS = re.compile(r"blas|lapack|mkl|blis", re.IGNORECASE)
_TUNING = re.compile(
    r"THREADS|OMP|BLAS|MKL|KMP|MALLOC|^LD_|^GLIBC|^PYTHON(?!UNBUF|PATH)|^NPY|^ATEN|DNN|^XLA|CUDA"
)
_PRIOR = {"param": 2.0, "cuda": 1.5, "python": 1.2, "base": 1.0, "blas": 0.5, "limit": 0.6, "env": 0.3}
_HOT = 6.0  # the score of code that holds all the extra time
_WORTH_SAYING = 0.1

Clue = tuple[float, str]


@dataclass(frozen=True)
class Evidence:
    """Of one side."""

    survey: Survey
    profile: Profile
    outcome: Outcome

    @cached_property
    def seconds(self) -> defaultdict[str, float]:
        """Top-level module or library -> time: half for being innermost, half for being on the stack."""
        homes = {path.rpartition("/")[2]: _top(path) for path in self.profile.libraries}
        seconds: defaultdict[str, float] = defaultdict(float)
        for stack, time in self.profile.stacks.items():
            files = [match[1] for frame in stack.split(";") if (match := _FILE.search(frame))]
            owners = [homes.get(file) or _top(file) for file in files]
            for owner in [*set(owners), *owners[-1:]]:
                seconds[owner] += time / 2
            if any(_BLAS.search(file) for file in files if ".so" in file):
                seconds["<blas>"] += time
        return seconds

    def tops(self, name: str) -> set[str]:
        distribution = self.survey.distributions.get(name)
        return {_top(top) for top in distribution.tops} if distribution else set()


def _top(path: str) -> str:
    return re.split(r"[/.]", path, maxsplit=1)[0]


def rank(changes: Sequence[Change], fast: Evidence, slow: Evidence) -> list[Lead]:
    scored = []
    for change in changes:
        difference = change.difference
        clues = list(_clues(change, fast, slow))
        score = _PRIOR.get(difference.kind, 0.0) + sum(weight for weight, _ in clues)
        # Between packages that move together, the one with code of its own is the one to name.
        score += 0.01 * any(not slot.startswith("conda:") for slot in change.slots)
        reasons = tuple(reason for _, reason in clues if reason)
        scored.append((-score, difference.key, Lead(difference=difference, reasons=reasons)))
    return [lead for *_, lead in sorted(scored)]


def _clues(change: Change, fast: Evidence, slow: Evidence) -> Iterator[Clue]:
    difference = change.difference
    if difference.kind == "package":
        yield from _package(difference.name, fast, slow)
    elif difference.kind == "blas":
        yield _hot({"<blas>"}, "the BLAS", fast, slow)
        if "numpy" in slow.profile.modules or slow.outcome.processes:
            yield 1.0, "numpy is imported"
    elif difference.kind == "env":
        yield from _variable(difference.name, fast, slow)
    elif difference.kind == "limit":
        yield from _limit(difference, slow.outcome)


def _hot(owners: set[str], what: str, fast: Evidence, slow: Evidence) -> Clue:
    extra = sum(slow.profile.stacks.values()) - sum(fast.profile.stacks.values())
    if extra <= 0 or not fast.profile.stacks:
        return 0.0, ""
    share = min(1.0, max(0.0, sum(slow.seconds[owner] - fast.seconds[owner] for owner in owners) / extra))
    return _HOT * share, f"about {share:.0%} of the extra time is in {what}" if share >= _WORTH_SAYING else ""


def _package(name: str, fast: Evidence, slow: Evidence) -> Iterator[Clue]:
    sides = fast, slow
    tops = fast.tops(name) | slow.tops(name)
    if not tops:
        stem = "lib" + name.removesuffix(" (conda)").removeprefix("lib")
        tops = {_top(path) for side in sides for path in side.profile.libraries if path.startswith(stem)}
        if tops:
            yield 0.2, "its library is loaded"
    elif any(not tops.isdisjoint(side.profile.modules) for side in sides):
        yield 1.0, "it is imported"
        if _lost_compiled_code(tops, fast, slow):
            yield 1.0, "only the fast side loads its compiled code"
    yield _hot(tops, "it", fast, slow)


def _lost_compiled_code(tops: set[str], fast: Evidence, slow: Evidence) -> bool:
    loads = [any(_top(path) in tops for path in side.profile.libraries) for side in (fast, slow)]
    return loads == [True, False]


def _variable(name: str, fast: Evidence, slow: Evidence) -> Iterator[Clue]:
    if _TUNING.search(name):
        yield 1.0, "such variables tune libraries"
        if re.search("THREADS|BLAS|MKL", name):
            yield _hot({"<blas>"}, "", fast, slow)[0] * 0.8, ""
    readers = {reader for side in (fast, slow) for reader in side.profile.variables.get(name, ())}
    if readers:
        yield 1.2, f"{', '.join(sorted(readers))} reads it"
        if _lost_compiled_code(readers, fast, slow):
            yield 1.0, "only the fast side loads that compiled code"
        yield _hot(readers, "the code that reads it", fast, slow)


def _limit(difference: Difference, slow: Outcome) -> Iterator[Clue]:
    allowed = {"cpus": slow.limits.cpus, "cores": slow.limits.cores}.get(difference.name)
    if allowed and difference.after:
        yield 1.0, ""
        if slow.cpu and slow.cpu / slow.wall >= 0.7 * allowed:
            yield _HOT, "the slow side uses all the CPU that it is allowed"
    if difference.name == "memory" and (slow.peak_memory or 0) >= 0.8 * (slow.limits.memory or float("inf")):
        yield _HOT, "the slow side comes close to its memory limit"
