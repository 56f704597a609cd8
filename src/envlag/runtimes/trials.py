"""Launches one trial, in either runtime."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from envlag.model.environment import Environment
from envlag.model.scenario import Scenario
from envlag.model.survey import Profile
from envlag.model.trial import Outcome
from envlag.runtimes import gpu_load, outcomes, profiles
from envlag.runtimes.runtime import GRACE, Paths, Place, Runtime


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

    def launch(
        self,
        scenario: Scenario,
        deadline: float,
        *,
        profile: bool = False,
        arguments: Callable[[Paths], list[str]] | None = None,
    ) -> Launched:
        """`arguments` replaces the scenario's script."""
        runtime = self.runtime
        with runtime.scratch() as scratch:
            paths = runtime.paths(scratch, scenario.folder)
            request = {
                "arguments": arguments(paths) if arguments else _arguments(scenario),
                "adapter": paths.adapter,
                "source": paths.source,
                "folder": f"{paths.work}/{scenario.folder.name or 'root'}",
                "variables": self.environment.env,
                "params": scenario.params | self.environment.params,
                "number": scenario.cost or scenario.rate,
                "until": scenario.until,
                "count": scenario.count,
                "duration": scenario.duration,
                "deadline": deadline,
                "memory": None if runtime.enforces_memory else self.environment.limits.memory,
                "profile": profile,
                "profiler": paths.profiler,
            }
            out = _out_folder(scratch, json.dumps(request))
            with gpu_load.watched(self.environment.limits.gpus) as readings:
                ended = runtime.supervise(
                    self.place, self.environment, scratch, scenario.folder, deadline + GRACE, profile
                )
            log, messages = _text(out / "log"), outcomes.messages(_text(out / "channel"))
            record = outcomes.Record.parse(_text(out / "record.json"))
            outcome = outcomes.interpret(scenario, record, messages, ended, log)
            if record and readings:
                outcome = outcome.model_copy(
                    update={"gpu_busy": gpu_load.busy(readings, record.began, outcome)}
                )
            if not profile or not record:
                return Launched(outcome, log + ended.output)
            stacks, complaint = _text(out / "stacks.txt"), _text(out / "profiler.log")
            return Launched(outcome, log, profiles.read(messages, record.libraries, stacks, complaint))


def _arguments(scenario: Scenario) -> list[str]:
    target = ["-m", scenario.module] if scenario.module else [f"./{scenario.script}"]
    return [*target, *scenario.args]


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
    try:
        return path.read_bytes().decode(errors="replace")
    except OSError:
        return ""
