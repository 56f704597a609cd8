"""From what the guest wrote down to how the trial ended and what it cost."""

import json
import re
import signal
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

from pydantic import ValidationError

from envlag.model.frozen import Frozen
from envlag.model.quantities import format_duration
from envlag.model.scenario import Scenario
from envlag.model.trial import Ending, Outcome, Phase, ProcessFacts, SeenLimits, Usage
from envlag.runtimes.numbers import OwnCost, Pattern, Unreadable
from envlag.runtimes.runtime import Exit

Message = dict[str, Any]

_LAST_LINES = 15
_OUT_OF_MEMORY = re.compile(r"^[\w.]*(?:MemoryError|OutOfMemoryError)\b", re.MULTILINE)
_NO_COMPILER = re.compile(
    r"No working C\+\+ compiler found|Failed to find C compiler"
)  # torch's and Triton's
_SHORTEST_FOR_LOAD = 0.3  # the kernel counts the host's load in ticks of 10 ms


class Record(Frozen):
    ended_by: Literal["exit", "until", "for", "deadline", "memory", "asked"]
    exit_code: int
    began: float
    wall: float
    pid: int
    pauses: tuple[tuple[float, float], ...]
    """Each one's start, in seconds since `began`, and its length."""
    exit_at: str | None
    missing_imports: tuple[str, ...]
    left_running: tuple[str, ...]
    lines_wanted: int
    cpu: float
    main_cpu: float | None = None
    queued: float | None = None
    idle: float | None = None
    others_cpu: float | None
    peak_memory: int
    usage: tuple[Usage, ...]
    profiler_left_at: float | None = None
    libraries: tuple[str, ...]
    limits: SeenLimits
    throttled: float | None = None
    unplaced: str = ""
    room: int | None = None
    """Bytes left on the disk of the script's folder."""

    @cached_property
    def _paused_before(self) -> list[float]:
        return [0, *accumulate(length for _, length in self.pauses)]

    def running(self, moment: float) -> tuple[float, bool]:
        """The seconds that the script had run by that time of day, and whether it was paused then."""
        since = moment - self.began
        if not (begun := bisect(self.pauses, (since,))):
            return since, False
        start, length = self.pauses[begun - 1]
        return since - self._paused_before[begun - 1] - min(since - start, length), since < start + length

    @staticmethod
    def parse(text: str) -> "Record | None":
        """None where the guest did not live to write it."""
        try:
            return Record.model_validate_json(text)
        except ValidationError:
            return None


def messages(channel: str) -> list[Message]:
    found = []
    for line in channel.splitlines():
        with suppress(ValueError):  # a process that was killed may leave half a line
            found.append(json.loads(line))
    return found


def pattern_of(scenario: Scenario) -> Pattern | None:
    text = scenario.cost or scenario.rate
    return Pattern(text, is_rate=not scenario.cost) if text else None


def read_numbers(scenario: Scenario, kept: str, log: str, mask: Callable[[str], str]) -> OwnCost | str | None:
    """The script's own number, or why it has none that can be used. None where none was asked for."""
    pattern = pattern_of(scenario)
    lines = [
        (int(weight), line) for weight, line in re.findall(r"^([1-9]\d{0,8}) (.*)\n", kept, re.MULTILINE)
    ]
    try:
        return pattern.read(lines, log) if pattern else None
    except Unreadable as error:
        quoted = " and ".join(f"`{mask(line).strip()[:200]}`" for line in error.lines[:3])
        return error.what + (f" It printed {quoted}." if quoted else "")


def read_again(scenario: Scenario, stored: Outcome, log: str) -> Outcome:
    """A stored outcome with the script's own number as it is read from its log, where it can be."""
    pattern = scenario.cost or scenario.rate
    lines = "".join(f"1 {line}\n" for line in log.splitlines() if pattern and re.search(pattern, line))
    if not isinstance(number := read_numbers(scenario, lines, log, str), OwnCost):
        return stored
    return stored.but(cost=number.cost, dimension=number.dimension, comma=number.comma)


def log_tail(log: str) -> str:
    lines = [line.rstrip()[:300] for line in re.split(r"[\r\n]+", log[-20_000:]) if line.strip()]
    return "".join(f"\n{line}" for line in lines[-_LAST_LINES:])


def interpret(
    scenario: Scenario,
    record: Record | None,
    sent: Sequence[Message],
    ended: Exit,
    log: str,
    printed: OwnCost | str | None,
) -> Outcome:
    """`printed` is what `read_numbers` gave."""
    if refusal := next((str(m["reason"]) for m in sent if m["kind"] == "refusal"), ""):
        return Outcome(ending="failed", reason=refusal + log_tail(log))
    if record is None:
        tail = log_tail(log + "\n" + ended.output)
        if ended.out_of_memory:
            return Outcome(ending="out_of_memory", reason=f"It ran out of memory.{tail}")
        if ended.refusal:
            return Outcome(ending="failed", reason=ended.refusal + tail)
        if ended.hung:
            return Outcome(ending="timed_out", reason=f"It did not end at its deadline.{tail}")
        return Outcome(ending="failed", reason=f"Python could not launch the script.{tail}")
    reported = [message for message in sent if message["kind"] == "phase"]
    phases = tuple(_phase(message, record) for message in reported)
    work_unit = next((m["unit"] for m in reported if m["work"]), "step")
    number = printed if isinstance(printed, OwnCost) else None
    cost, unit = _cost(scenario, record, phases, work_unit, number)
    ending, reason = _ending(scenario, record, ended, log)
    if ending == "done" and isinstance(printed, str):
        ending, reason = "failed", printed
    elif ending == "done" and cost is None and record.ended_by != "for":
        ending = "failed"
        reason = "It reported no phase with work done, though its scenario file says `phases: true`."
    is_short = record.wall < _SHORTEST_FOR_LOAD
    load = None if record.others_cpu is None or is_short else round(record.others_cpu / record.wall, 2)
    return Outcome(
        ending=ending,
        reason=reason + log_tail(log) if ending not in ("done", "stopped") else reason,
        exit_code=record.exit_code if record.ended_by == "exit" else None,
        wall=record.wall,
        cost=cost if ending == "done" else None,
        unit=unit,
        paused=sum(length for _, length in record.pauses),
        dimension=number.dimension if number else None,
        comma=number.comma if number else None,
        matches=number.matches if number else None,
        exit_at=record.exit_at,
        missing_imports=record.missing_imports,
        left_running=record.left_running,
        cpu=record.cpu,
        main_cpu=record.main_cpu,
        queued=record.queued,
        idle=record.idle,
        peak_memory=record.peak_memory,
        other_load=load,
        throttled=record.throttled,
        phases=phases,
        usage=record.usage,
        processes=_processes(sent, record.pid),
        limits=record.limits,
        facts={str(m["name"]): m["value"] for m in sent if m["kind"] == "fact"},
    )


def unqueued(outcome: Outcome) -> Outcome:
    """As if its main thread had never waited for a core. Phases have timed themselves that way."""
    if not outcome.queued:
        return outcome
    wall = max(outcome.wall - outcome.queued, outcome.main_cpu or 0)
    share = wall / outcome.wall
    return outcome.but(
        wall=wall,
        cost=wall if outcome.cost and outcome.unit == "s" else outcome.cost,
        other_load=None,
        phases=[phase.but(start=phase.start * share) for phase in outcome.phases],
        usage=[
            point.but(at=point.at * share, cores=round(point.cores / share, 2)) for point in outcome.usage
        ],
    )


def crowded(outcome: Outcome, until: float | None) -> Outcome:
    """It had the host to itself only after so many seconds, and other load was counted from then."""
    alone = outcome.wall - (until or outcome.wall)
    load = None if alone < _SHORTEST_FOR_LOAD else outcome.other_load
    return outcome.but(crowded=True, other_load=load and round(load * outcome.wall / alone, 2))


def _phase(message: Message, record: Record) -> Phase:
    start, end = (record.running(message["start"] + after)[0] for after in (0, message["seconds"]))
    # The time of day is coarser than the script's own clock, so it serves only where a pause fell inside.
    seconds = end - start if message["seconds"] - (end - start) > 1e-5 else message["seconds"]
    return Phase(name=str(message["name"]), start=max(0, start), seconds=seconds, work=message["work"])


def _cost(
    scenario: Scenario, record: Record, phases: Sequence[Phase], unit: str, number: OwnCost | None
) -> tuple[float | None, str]:
    if scenario.cost or scenario.rate:
        return number.cost if number else None, "cost" if scenario.cost else "1/rate"
    if steady := [phase for phase in phases if phase.work and phase.work > 0]:
        return sum(phase.seconds for phase in steady) / sum(phase.work or 0 for phase in steady), f"s/{unit}"
    return (None if scenario.phases or record.ended_by == "for" else record.wall), "s"


def _ending(scenario: Scenario, record: Record, ended: Exit, log: str) -> tuple[Ending, str]:
    crashed = record.ended_by == "exit" and record.exit_code != 0
    if ended.out_of_memory or record.ended_by == "memory" or (crashed and _OUT_OF_MEMORY.search(log[-3000:])):
        return "out_of_memory", "It ran out of memory."
    if record.ended_by == "asked":
        return "stopped", f"envlag ended it early, after {format_duration(record.wall)}."
    if record.ended_by == "deadline" and record.unplaced:
        return "timed_out", (
            f"It had not ended after {format_duration(record.wall)},"
            f" and Ray had not placed {record.unplaced}."
            " Ask for fewer workers, CPUs or GPUs, or give `ray.init` more."
            " If that work was only waiting its turn, allow more with `--deadline`."
        )
    if record.ended_by == "deadline":
        return "timed_out", (
            f"It had not ended after {format_duration(record.wall)}."
            " Allow more with `--deadline`, or end it with `--until` or `--for`."
        )
    if crashed and record.exit_code == -signal.SIGKILL:
        return "failed", "It was killed by a signal: Killed. The kernel does that when memory runs out."
    if crashed and record.exit_code < 0:
        return "failed", f"It was killed by a signal: {signal.strsignal(-record.exit_code)}."
    if crashed and "Read-only file system" in log[-3000:]:
        return "failed", (
            f"It exited with code {record.exit_code}. Large files, folders of data and mounts are read-only"
            " in a trial: move away what it overwrites, or let it write elsewhere."
        )
    if crashed and _NO_COMPILER.search(log[-20_000:]):
        return "failed", (
            f"It exited with code {record.exit_code}, as it needs a compiler and found none."
            " Add `conda: [gcc, gxx]` to the environment."
        )
    if crashed:
        return "failed", f"It exited with code {record.exit_code}."
    if record.ended_by == "exit" and record.lines_wanted > 0:
        seen = scenario.count - record.lines_wanted
        return "failed", f"It ended after {seen} of the {scenario.count} lines that match `{scenario.until}`."
    return "done", ""


def _processes(sent: Sequence[Message], driver: int) -> tuple[ProcessFacts, ...]:
    latest = {message["pid"]: message for message in sent if message["kind"] == "process"}
    roles = {
        pid: "driver" if pid == driver else "ray worker" if message["ray_worker"] else "child"
        for pid, message in latest.items()
        if pid == driver or not message["ray_service"]
    }
    # Ray's idle workers import numpy too, and would be listed beside those that did the work.
    used = {role for pid, role in roles.items() if latest[pid]["in_use"]}
    found = (
        ProcessFacts(role=role, **latest[pid]["facts"])
        for pid, role in roles.items()
        if latest[pid]["in_use"] or role not in used
    )
    return tuple(dict.fromkeys(found))
