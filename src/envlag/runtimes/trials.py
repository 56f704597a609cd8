"""Launches one trial, in either runtime."""

import json
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from envlag.model.environment import Environment
from envlag.model.scenario import Scenario
from envlag.model.secrets import Secrets
from envlag.model.survey import Profile
from envlag.model.trial import Outcome
from envlag.runtimes import gpu_load, gpu_traces, gpus, outcomes, profiles
from envlag.runtimes.runtime import GRACE, Paths, Place, Runtime
from envlag.store import room


@dataclass(frozen=True)
class Launched:
    outcome: Outcome
    log: str
    profile: Profile | None = None


@dataclass(frozen=True)
class Ready:
    """An environment that can be launched in."""

    runtime: Runtime
    place: Place
    environment: Environment
    is_mix: bool = False
    """A mix may pair one side's GPU with the other's CPU build, and its cost is what the search asks for."""

    def launch(
        self,
        scenario: Scenario,
        deadline: float,
        *,
        profile: bool = False,
        arguments: Callable[[Paths], list[str]] | None = None,
    ) -> Launched:
        """`arguments` replaces the scenario's script."""
        runtime, environment = self.runtime, self.environment
        hiding = gpus.confining(environment.limits.gpus, environment.env) if runtime.name == "local" else {}
        with runtime.scratch() as scratch:
            paths = runtime.paths(scratch, scenario.folder)
            request = {
                "arguments": arguments(paths) if arguments else _arguments(scenario),
                "adapter": paths.adapter,
                "source": paths.source,
                "folder": f"{paths.work}/{scenario.folder.name or 'root'}",
                "variables": environment.env | hiding,
                # The user's own environment is measured as it is.
                "find_cuda": bool(environment.limits.gpus) and not environment.existing,
                "params": scenario.params | environment.params,
                "number": scenario.cost or scenario.rate,
                "until": scenario.until,
                "count": scenario.count,
                "duration": scenario.duration,
                "deadline": deadline,
                "memory": None if runtime.enforces_memory else environment.limits.memory,
                "profile": profile,
                "profiler": paths.profiler,
            }
            out = _out_folder(scratch, json.dumps(request))
            with gpu_load.watched(gpus.given(environment.limits.gpus)) as watches:
                ended = runtime.supervise(
                    self.place, environment, scratch, scenario.folder, deadline + GRACE, profile
                )
            log, messages = _text(out / "log"), outcomes.messages(_text(out / "channel"))
            record = outcomes.Record.parse(_text(out / "record.json"))
            if not arguments:
                # Before the log is cut into a reason, which could leave half of a secret.
                secrets = Secrets.of([environment], [scenario])
                log, messages = secrets.mask(log), [_masked(each, secrets) for each in messages]
                ended = replace(ended, output=secrets.mask(ended.output))
                names = [secrets.mask(name)[:60] for name in record.left_running] if record else []
                record = record and record.but(left_running=tuple(dict.fromkeys(names)))
            outcome = outcomes.interpret(scenario, record, messages, ended, log)
            if outcome.ending != "done":
                room.check(scratch.parent)
                # A container works on the engine's disk, and has given its room back by now.
                disk = "the Docker engine" if runtime.name == "docker" else scratch.parent
                if record is None:
                    room.check_said(ended.output, disk)
                elif record.room is not None:
                    room.check_left(record.room, disk)
            if record and watches:
                outcome = gpu_traces.with_gpus(outcome, watches, record.began)
                if gpu_traces.is_meant_to_use_gpus(environment) and not arguments and not self.is_mix:
                    outcome = gpu_traces.failed_if_on_cpu(outcome, watches, record.began)
            if not profile or not record:
                return Launched(outcome, log + ended.output)
            stacks, complaint = _text(out / "stacks.txt"), _text(out / "profiler.log")
            return Launched(outcome, log, profiles.read(messages, record.libraries, stacks, complaint))


def _arguments(scenario: Scenario) -> list[str]:
    target = ["-m", scenario.module] if scenario.module else [f"./{scenario.script}"]
    return [*target, *scenario.args]


def _masked(message: outcomes.Message, secrets: Secrets) -> outcomes.Message:
    texts = {"fact": ("name", "value"), "phase": ("name", "unit")}.get(message["kind"], ())
    # A file's name may hold halves of characters, which could not be stored.
    return message | {key: secrets.mask(str(message[key])).encode(errors="replace").decode() for key in texts}


def _out_folder(scratch: Path, request: str) -> Path:
    """Open to whichever user an image runs as. The scratch folder around it is private."""
    out = scratch / "out"
    out.mkdir()
    out.chmod(0o777)
    for name, text in (("request.json", request), ("channel", ""), ("log", ""), ("record.json", "")):
        (out / name).write_text(text)
        (out / name).chmod(0o666)
    return out


def _text(path: Path) -> str:
    """The trial may have put a link to any file of the host in its place, or a pipe that never ends."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file.read().decode(errors="replace") if is_file else ""
    except OSError:
        return ""
