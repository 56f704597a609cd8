"""Orders the differences by the evidence against each. That orders the search, and decides nothing."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from envlag.differences.kind import Change, Kind
from envlag.differences.packages import Blas, OnePackage, Python
from envlag.differences.settings import Limit, System, Variable
from envlag.jobs.why.stacks import Spent, shared_name, top_of
from envlag.model.difference import Difference
from envlag.model.explanation import Lead
from envlag.model.stack import Stack
from envlag.model.survey import Profile, Survey
from envlag.model.trial import Outcome
from envlag.render.sentences import listed

_BLAS = re.compile(r"blas|lapack|mkl|blis", re.IGNORECASE)
_TUNING = re.compile(
    r"THREADS|OMP|BLAS|MKL|KMP|MALLOC|^LD_|^GLIBC|^PYTHON(?!UNBUF|PATH)|^NPY|^ATEN|DNN|^XLA|CUDA"
)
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
    def spent(self) -> Spent:
        return Spent(self.profile)

    @cached_property
    def libraries(self) -> dict[str, set[str]]:
        """A top-level name -> its libraries in the profile. A wheel's include those that it bundles."""
        homes = {shared_name(path.rpartition("/")[2]): top_of(path) for path in self.profile.libraries}
        found: dict[str, set[str]] = {}
        for name in {name for names in self.spent.beneath for name in names}:
            for top in (
                top_of(name),
                homes.get(name),
                name.startswith("lib") and _BLAS.search(name) and "<blas>",
            ):
                if top:
                    found.setdefault(top, set()).add(name)
        return found

    def tops(self, name: str) -> set[str]:
        distribution = self.survey.distributions.get(name)
        return {top_of(top) for top in distribution.tops} if distribution else set()


def rank(
    changes: Sequence[Change], fast: Evidence, slow: Evidence, stacks: Sequence[Stack] = ()
) -> list[Lead]:
    scored = []
    for change in changes:
        difference = change.difference
        clues = list(_CLUES[type(change.kind)](difference, fast, slow)) if type(change.kind) in _CLUES else []
        if isinstance(change.kind, System):
            clues = list(_system(difference, fast, slow, stacks))
        elif isinstance(change.kind, Python) and len({stack.python.build for stack in stacks}) > 1:
            clues = [(2.0, "the two were built with other options")]
        score = change.kind.prior + sum(weight for weight, _ in clues)
        # Between packages that move together, the one with code of its own is the one to name.
        score += 0.01 * any(not slot.startswith("conda:") for slot in change.slots)
        reasons = tuple(reason for _, reason in clues if reason)
        scored.append((-score, difference.key, Lead(difference=difference, reasons=reasons)))
    return [lead for *_, lead in sorted(scored)]


def _blas(difference: Difference, fast: Evidence, slow: Evidence) -> Iterator[Clue]:
    yield _hot({"<blas>"}, fast, slow)
    if "numpy" in slow.profile.modules or slow.outcome.processes:
        yield 1.0, "numpy is imported"


def _system(
    difference: Difference, fast: Evidence, slow: Evidence, stacks: Sequence[Stack]
) -> Iterator[Clue]:
    files = [each.file for stack in stacks for each in stack.libraries if each.package == difference.name]
    if files:
        yield 0.2, "its library is loaded"
        yield _hot({*map(top_of, files), *["<blas>"] * any(map(_BLAS.search, files))}, fast, slow)


def _hot(tops: set[str], fast: Evidence, slow: Evidence) -> Clue:
    """Time in what they call counts for half. Only their own time is quoted, as the report charts it."""
    extra = sum(slow.spent.stacks.values()) - sum(fast.spent.stacks.values())
    names = {name for side in (fast, slow) for top in tops for name in side.libraries.get(top, ())}
    whole = fast.profile.extent == slow.profile.extent == 1
    if not whole:
        # The totals are of unlike stretches of work. What gained all the same is still a lead.
        extra = sum(max(0, seconds - fast.spent.own.get(name, 0)) for name, seconds in slow.spent.own.items())
    if extra <= 0 or not fast.spent.stacks or not names:
        return 0.0, ""
    growth = {name: slow.spent.own.get(name, 0) - fast.spent.own.get(name, 0) for name in names}
    before, after = (
        sum(seconds for on_stack, seconds in side.spent.beneath.items() if not names.isdisjoint(on_stack))
        for side in (fast, slow)
    )
    own = sum(growth.values()) / extra
    weight = _HOT * min(1.0, max(0.0, (own + (after - before) / extra) / 2))
    if own < _WORTH_SAYING:
        return weight, ""
    grown = sorted((name for name in names if growth[name] > 0), key=lambda name: (-growth[name], name))
    if not whole:
        return weight, f"more time is in {listed(grown)}, as far as the profiles go"
    return weight, f"about {min(own, 1):.0%} of the extra time is in {listed(grown)}"


def _package(difference: Difference, fast: Evidence, slow: Evidence) -> Iterator[Clue]:
    name, sides = difference.name, (fast, slow)
    tops = fast.tops(name) | slow.tops(name)
    if not tops:
        stem = "lib" + name.removesuffix(" (conda)").removeprefix("lib")
        tops = {top_of(path) for side in sides for path in side.profile.libraries if path.startswith(stem)}
        if tops:
            yield 0.2, "its library is loaded"
    elif any(not tops.isdisjoint(side.profile.modules) for side in sides):
        yield 1.0, "it is imported"
        if _lost_compiled_code(tops, fast, slow):
            yield 1.0, "only the fast side loads its compiled code"
    yield _hot(tops, fast, slow)


def _lost_compiled_code(tops: set[str], fast: Evidence, slow: Evidence) -> bool:
    loads = [any(top_of(path) in tops for path in side.profile.libraries) for side in (fast, slow)]
    return loads == [True, False]


def _variable(difference: Difference, fast: Evidence, slow: Evidence) -> Iterator[Clue]:
    name = difference.name
    if _TUNING.search(name):
        yield 1.0, "such variables tune libraries"
        if re.search("THREADS|BLAS|MKL", name):
            yield _hot({"<blas>"}, fast, slow)[0] * 0.8, ""
    readers = {reader for side in (fast, slow) for reader in side.profile.variables.get(name, ())}
    if readers:
        yield 1.2, f"{', '.join(sorted(readers))} reads it"
        if _lost_compiled_code(readers, fast, slow):
            yield 1.0, "only the fast side loads that compiled code"
        yield _hot(readers, fast, slow)


def _limit(difference: Difference, fast: Evidence, evidence: Evidence) -> Iterator[Clue]:
    slow = evidence.outcome
    allowed = {"cpus": slow.limits.cpus, "cores": slow.limits.cores}.get(difference.name)
    if allowed and difference.after:
        yield 1.0, ""
        if slow.cpu and slow.cpu / slow.wall >= 0.7 * allowed:
            yield _HOT, "the slow side uses all the CPU that it is allowed"
    if difference.name == "memory" and (slow.peak_memory or 0) >= 0.8 * (slow.limits.memory or float("inf")):
        yield _HOT, "the slow side comes close to its memory limit"


_CLUES: dict[type[Kind], Callable[[Difference, Evidence, Evidence], Iterator[Clue]]] = {
    OnePackage: _package,
    Blas: _blas,
    Variable: _variable,
    Limit: _limit,
}
"""What a profile can say of each kind. Any other goes by its prior alone."""
