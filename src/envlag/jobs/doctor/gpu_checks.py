"""The checks of `doctor --gpu`. Each is a pure function, which says whether it holds and what was seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from envlag.jobs import reports
from envlag.jobs.doctor.answer import CheckKeys
from envlag.measure.standing import Standing
from envlag.model.host import Gpu
from envlag.model.quantities import format_size
from envlag.model.run import Plan, Run
from envlag.model.trial import Outcome, Trial
from envlag.render.sentences import count
from envlag.runtimes.gpu_traces import RAN_ON_CPU
from envlag.stats.ranges import InRange, place

CPU, GPU = "cpu", "gpu"
PLANTED = "CUDA_LAUNCH_BLOCKING"
_GAIN = 0.8
NETWORKS = {"dense": (_GAIN, None), "convolutional": (None, _GAIN)}
"""The range in which each one's cost on the card should lie, over its cost on the CPU."""
_BUSY, _IDLE = 0.5, 0.1
_USABLE = 0.9  # of the card's memory. CUDA leaves out what the driver keeps for itself
_MOST_SAMPLING = 0.02

Judgement = tuple[bool | None, str]
"""None where it cannot be told."""


class _Unseen(Exception):
    """A launch that the check needs gave nothing. Its arguments are the judgement."""


@dataclass(frozen=True)
class Seen:
    cases: Run
    card: Gpu
    driver_cuda: str | None
    hunt: Run | None = None

    def launched(self, case: str, cell: str = GPU) -> Outcome:
        """Its last launch, since none follows a failed one."""
        for trial in reversed(self.cases.trials):
            if (trial.scenario, trial.cell) == (case, cell):
                return trial.outcome
        raise _Unseen(None, f"The budget was spent before the case `{case}`.")

    def done(self, case: str, cell: str = GPU) -> Outcome:
        if (outcome := self.launched(case, cell)).failed:
            raise _Unseen(False, _failure(case, cell, outcome))
        return outcome

    @property
    def sees_the_card(self) -> bool:
        return any(trial.cell == GPU and "name" in trial.outcome.facts for trial in self.cases.trials)


def _failure(case: str, cell: str, outcome: Outcome) -> str:
    first, *log = outcome.reason.splitlines()
    return f"The case `{case}` failed in the {cell.upper()} cell. {' '.join([first, *log[-1:]])}"


def _identity(seen: Seen) -> Judgement:
    if seen.launched("cards").facts.get("cards") == "0":
        return (
            False,
            f"NVML lists {seen.card.name}, and torch sees no card. The driver may be too old for it.",
        )
    facts, card = seen.done("cards").facts, seen.card
    told = {"name": card.name, "UUID": card.uuid, "driver's CUDA": seen.driver_cuda}
    both = {key: value for key, value in told.items() if value and key in facts}
    wrong = [f"{key} {value} against {facts[key]}" for key, value in both.items() if value != facts[key]]
    if card.memory:
        both["memory"], usable = format_size(card.memory), int(facts["memory"])
        if not _USABLE * card.memory <= usable <= card.memory:
            wrong.append(f"memory {both['memory']} against {format_size(usable)}")
    if wrong:
        return False, f"NVML and torch differ: {'; '.join(wrong)}."
    return True, f"NVML and torch agree: {', '.join(f'{key} {value}' for key, value in both.items())}."


def _readings(seen: Seen) -> Judgement:
    outcome = seen.done("use")
    trace, peaks = outcome.gpus[0], {}
    for phase in outcome.phases:
        # The second half, since a reading at the edge may be the other phase's.
        points = (p for p in trace.usage if phase.seconds / 2 <= p.at - phase.start <= 0.9 * phase.seconds)
        if levels := [point.memory for point in points if point.memory is not None]:
            peaks[phase.name] = max(levels)
    if not {"sleep", "products"} <= trace.busy.keys() & peaks.keys():
        if any(p.busy is not None and p.memory is not None for p in trace.usage) or not trace.usage:
            return False, f"The sampler took too few readings: {len(trace.usage)} in {outcome.wall:.0f}s."
        return None, "The driver does not give this card's use and memory, as under MIG."
    rise, allocated = max(0, peaks["products"] - peaks["sleep"]), int(outcome.facts["allocated"])
    busy, idle = trace.busy["products"], trace.busy["sleep"]
    detail = (
        f"Use was {idle:.0%} in a sleep and {busy:.0%} in matrix products. Memory rose by"
        f" {format_size(rise)}, and torch allocated {format_size(allocated)}."
    )
    holds = busy >= _BUSY and idle < _IDLE and rise >= allocated / 2
    if trace.others and not holds:
        return None, f"Another process is on the card. {detail}"
    return holds, detail


def _isolation(seen: Seen) -> Judgement:
    without, given = (seen.done("cards", cell).facts for cell in (CPU, GPU))
    uuid, host = given.get("UUID"), seen.cases.host
    return (without["cards"], given["cards"]) == ("0", "1") and uuid in (None, seen.card.uuid), (
        f"Of {count(len(host.gpus), 'card')}, a CPU cell saw {without['cards']} and a GPU cell"
        f" {given['cards']}" + (f": {uuid}, and it was given {seen.card.uuid}." if uuid else ".")
    )


def _fall_back(seen: Seen) -> Judgement:
    idle = {finding.scenario for finding in seen.cases.result.findings if finding.id == "gpu-idle"}
    ends, missed = [], []
    for case in ("unopened", "opened"):
        if seen.launched(case).reason.startswith(RAN_ON_CPU):
            ends.append("failed")
        elif (outcome := seen.done(case)) and case in idle:
            ends.append("got `gpu-idle`")
        else:
            ends.append("went unnoticed")
            missed.append(outcome)
    detail = f"A GPU cell that computed on the CPU {ends[0]}. One that opened the card first {ends[1]}."
    if missed and all(each.gpu_busy is None or each.gpus[0].others for each in missed):
        return None, f"The card is shared, or the driver does not give its use. {detail}"
    return not missed, detail


def _queued_work(seen: Seen) -> Judgement:
    outcome = seen.done("queued")
    timed, own = outcome.value("phase:queued") or 0, float(outcome.facts["card's seconds"])
    return timed >= 0.9 * own, f"A phase that queued {own:.3f}s of work for the card took {timed:.3f}s."


def _sampling_cost(seen: Seen) -> Judgement:
    seen.done("use")
    watched = [trial.outcome for trial in seen.cases.trials if trial.outcome.gpus]
    spent, wall = sum(each.gpus[0].sampling or 0 for each in watched), sum(each.wall for each in watched)
    return spent < _MOST_SAMPLING * wall, (
        f"Reading the card took {spent:.3f}s of CPU time in {wall:.0f}s of trials, or {spent / wall:.2%}."
    )


def _planted_cause(seen: Seen) -> Judgement:
    if not seen.hunt:
        return None, "There was no search, since torch did not see the card."
    explanation = seen.hunt.result.explanation
    assert explanation
    named = [cause.difference.name for cause in explanation.causes]
    return named == [PLANTED], (
        f"{PLANTED}=1 was among {explanation.differences} variables, and `why` named"
        f" {' and '.join(named) or 'none'} in {len(seen.hunt.trials)} launches. {reports.headline(seen.hunt)}"
    )


def speed_up(plan: Plan, trials: Sequence[Trial], network: str) -> InRange | None:
    pairs = Standing(plan, "training", (CPU, GPU), trials).pairs(GPU, f"phase:{network}")
    return place([gpu / cpu for cpu, gpu in pairs], *NETWORKS[network], ratios=True) if pairs else None


def _training(seen: Seen) -> Judgement:
    for cell in (CPU, GPU):
        seen.done("training", cell)
    found = {
        name: claim for name in NETWORKS if (claim := speed_up(seen.cases.plan, seen.cases.trials, name))
    }
    ratios = " and ".join(f"{claim.value:.2f}x for a {name} network" for name, claim in found.items())
    detail = f"On the card a step cost {ratios}, against the CPU. Only the second should be under {_GAIN}x."
    held = {claim.inside for claim in found.values()}
    if held == {True} or False in held:
        return False not in held, detail
    return None, f"The launches varied too much to tell. {detail}"


_CHECKS: dict[str, Callable[[Seen], Judgement]] = {
    "identity": _identity,
    "readings": _readings,
    "isolation": _isolation,
    "fall-back": _fall_back,
    "queued-work": _queued_work,
    "sampling-cost": _sampling_cost,
    "planted-cause": _planted_cause,
    "training": _training,
}


def judged(seen: Seen) -> list[CheckKeys]:
    checks = []
    for name, check in _CHECKS.items():
        try:
            holds, detail = check(seen)
        except _Unseen as unseen:
            holds, detail = unseen.args
        status = "skipped" if holds is None else "passed" if holds else "failed"
        checks.append(CheckKeys(id=name, status=status, detail=detail))
    return checks


def skipped(reason: str) -> list[CheckKeys]:
    return [CheckKeys(id=name, status="skipped", detail=reason) for name in _CHECKS]
