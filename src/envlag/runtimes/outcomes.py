"""From what the guest wrote down to how the trial ended and what it cost."""

import json
import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import ValidationError

from envlag.model.frozen import Frozen
from envlag.model.quantities import format_duration
from envlag.model.scenario import Scenario
from envlag.model.trial import Ending, Outcome, Phase, ProcessFacts, SeenLimits, Usage
from envlag.runtimes.runtime import Exit

Message = dict[str, Any]

_LAST_LINES = 15
_OUT_OF_MEMORY = re.compile(r"^[\w.]*(?:MemoryError|OutOfMemoryError)\b", re.MULTILINE)
_SHORTEST_FOR_LOAD = 0.3  # the kernel counts the host's load in ticks of 10 ms


class Record(Frozen):
    ended_by: Literal["exit", "until", "for", "deadline", "memory"]
    exit_code: int
    began: float
    wall: float
    pid: int
    number: float | None
    matches: int
    exit_at: str | None
    missing_imports: tuple[str, ...]
    left_running: tuple[str, ...]
    lines_wanted: int
    cpu: float
    others_cpu: float | None
    peak_memory: int
    usage: tuple[Usage, ...]
    libraries: tuple[str, ...]
    limits: SeenLimits
    throttled: float | None = None
    unplaced: str = ""
    room: int | None = None
    """Bytes left on the disk of the script's folder."""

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


def log_tail(log: str) -> str:
    lines = [line.rstrip()[:300] for line in re.split(r"[\r\n]+", log[-20_000:]) if line.strip()]
    return "".join(f"\n{line}" for line in lines[-_LAST_LINES:])


def interpret(
    scenario: Scenario, record: Record | None, sent: Sequence[Message], ended: Exit, log: str
) -> Outcome:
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
    phases = tuple(
        Phase(
            name=str(m["name"]), start=max(0, m["start"] - record.began), seconds=m["seconds"], work=m["work"]
        )
        for m in reported
    )
    work_unit = next((m["unit"] for m in reported if m["work"]), "step")
    cost, unit = _cost(scenario, record, phases, work_unit)
    ending, reason = _ending(scenario, record, ended, log, cost)
    load = None if record.others_cpu is None else round(record.others_cpu / record.wall, 2)
    return Outcome(
        ending=ending,
        reason=reason and reason + log_tail(log),
        exit_code=record.exit_code if record.ended_by == "exit" else None,
        wall=record.wall,
        cost=cost if ending == "done" else None,
        unit=unit,
        matches=record.matches if scenario.cost or scenario.rate else None,
        exit_at=record.exit_at,
        missing_imports=record.missing_imports,
        left_running=record.left_running,
        cpu=record.cpu,
        peak_memory=record.peak_memory,
        other_load=load if record.wall >= _SHORTEST_FOR_LOAD else None,
        throttled=record.throttled,
        phases=phases,
        usage=record.usage,
        processes=_processes(sent, record.pid),
        limits=record.limits,
        facts={str(m["name"]): m["value"] for m in sent if m["kind"] == "fact"},
    )


def _cost(scenario: Scenario, record: Record, phases: Sequence[Phase], unit: str) -> tuple[float | None, str]:
    number = record.number if record.number and record.number > 0 else None
    if scenario.cost:
        return number, "cost"
    if scenario.rate:
        return number and 1 / number, "1/rate"
    if steady := [phase for phase in phases if phase.work and phase.work > 0]:
        return sum(phase.seconds for phase in steady) / sum(phase.work or 0 for phase in steady), f"s/{unit}"
    return (None if scenario.phases or record.ended_by == "for" else record.wall), "s"


def _ending(
    scenario: Scenario, record: Record, ended: Exit, log: str, cost: float | None
) -> tuple[Ending, str]:
    crashed = record.ended_by == "exit" and record.exit_code != 0
    if ended.out_of_memory or record.ended_by == "memory" or (crashed and _OUT_OF_MEMORY.search(log[-3000:])):
        return "out_of_memory", "It ran out of memory."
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
    if crashed:
        return "failed", f"It exited with code {record.exit_code}."
    if record.ended_by == "exit" and record.lines_wanted > 0:
        seen = scenario.count - record.lines_wanted
        return "failed", f"It ended after {seen} of the {scenario.count} lines that match `{scenario.until}`."
    if cost is None and (pattern := scenario.cost or scenario.rate):
        if record.number is None:
            return "failed", f"Nothing in its output matches `{pattern}` with a number."
        return "failed", f"`{pattern}` read {record.number:g}, and a ratio needs a number above zero."
    if cost is None and record.ended_by != "for":
        return "failed", "It reported no phase with work done, though its scenario file says `phases: true`."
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
