"""Launches one trial, in any runtime, and hands out the handle by which it is followed.

Paused time counts neither for wall time, phases, `for` nor the deadline, but the script's own clocks and
sleeps run on. In turns, a script waits at the end of a phase, and runs on past a line until the signal
reaches it. Outside Linux a pause reaches only the script's process group, and samples have no CPU time.

The handle talks to the trial's supervisor only through its input and output. If envlag is killed, that input
closes and the trial ends, paused or not.
"""

import json
import os
import queue
import stat
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from envlag.guest.course import PREFIX
from envlag.model.environment import Environment
from envlag.model.scenario import Scenario
from envlag.model.secrets import Secrets, passed
from envlag.model.survey import Profile
from envlag.model.trial import Outcome, Sample, Splits
from envlag.runtimes import gpu_traces, gpus, notebooks, outcomes, profiles
from envlag.runtimes.runtime import GRACE, Exit, Paths, Place, Runtime
from envlag.store import room

_Arguments = Callable[[Paths], list[str]]
_MOST_OUTPUT_LINES = 200
_STRETCHES = 12


@dataclass(frozen=True)
class Launched:
    outcome: Outcome
    log: str
    profile: Profile | None = None
    turns: int = 1
    splits: Splits = field(default_factory=dict)
    projected: float | None = None


@dataclass(frozen=True)
class Ready:
    """An environment that can be launched in."""

    runtime: Runtime
    place: Place
    environment: Environment
    is_mix: bool = False
    """A mix may pair one side's GPU with the other's CPU build, and its cost is what the search asks for."""
    cores: int | None = None
    """Its launches keep to so many cores, the idlest ones."""

    def start(
        self,
        scenario: Scenario,
        deadline: float,
        *,
        profile: float = 0,
        turns: bool = False,
        core: int | None = None,
        crowded: bool = False,
    ) -> "Launch":
        """It runs inside a `with` block. With `turns` it holds still at each mark until it is resumed.

        With `core`, any number that picks one, it is held before it begins and then runs on that core alone.
        """
        return Launch(
            self, scenario, deadline, profile, turns, core=core, unqueued=core is not None, crowded=crowded
        )

    def launch(
        self,
        scenario: Scenario,
        deadline: float,
        *,
        profile: float = 0,
        unqueued: bool = False,
        arguments: _Arguments | None = None,
    ) -> Launched:
        """`arguments` replaces the scenario's script."""
        with Launch(self, scenario, deadline, profile, unqueued=unqueued, arguments=arguments) as launch:
            return launch.wait()


@dataclass
class Launch:
    """One running trial, for use by one thread. Leaving its block ends it and removes all that it made."""

    ready: Ready
    scenario: Scenario
    deadline: float
    profile: float = 0
    """The CPU seconds that a profiler may take. 0 for a plain launch."""
    turns: bool = False
    arguments: _Arguments | None = None
    core: int | None = None
    unqueued: bool = False
    """Its times leave out those in which its main thread had no core."""
    crowded: bool = False
    """In turns: other launches start up beside it, as far as its first mark."""

    def __enter__(self) -> Self:
        runtime, environment = self.ready.runtime, self.ready.environment
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._samples: deque[Sample] = deque()
        self._output: deque[str] = deque(maxlen=_MOST_OUTPUT_LINES)
        self._totals, self._patience = (0.0, 0.0, 0.0), self.deadline + GRACE
        self.splits: Splits = {}
        self._seen = self._allowed = 0
        self._is_paused = self._is_over = False
        self._launched: Launched | None = None
        with ExitStack() as stack:
            self._scratch = stack.enter_context(runtime.scratch())
            _make_out_folder(self._scratch, self._request(runtime.paths(self._scratch, self.scenario.root)))
            self._running = stack.enter_context(ExitStack())
            self._watches = self._running.enter_context(
                gpu_traces.watched(gpus.given(environment.limits.gpus))
            )
            self._guest = self._running.enter_context(
                runtime.start(
                    self.ready.place, environment, self._scratch, self.scenario.root, self.profile > 0
                )
            )
            threading.Thread(target=self._read, daemon=True).start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *raised: Any) -> None:
        self._stack.__exit__(*raised)

    @property
    def out(self) -> Path:
        """The folder that the guest writes to."""
        return self._scratch / "out"

    def samples(self) -> Iterator[Sample]:
        """One at each progress mark, until the script ends. A later call goes on where this one was left."""
        self._guest.send(b"watch\n")
        while self._samples or not self._is_over:
            if self._samples:
                self._seen += 1
                yield self._samples.popleft()
            elif self._is_paused or (self.turns and self._seen > self._allowed):
                raise RuntimeError("A launch that is held still gives no sample until it is resumed.")
            else:
                self._hear()

    def advance(self, marks: int = 1) -> list[Sample]:
        """In turns: lets it pass so many more marks. There are fewer samples where it ends before that."""
        if self._seen:
            self.resume(marks)
        return list(islice(self.samples(), marks))

    def pause(self) -> None:
        """Returns once every process of the trial has been stopped."""
        self._is_paused = True
        self._guest.send(b"pause\n")
        self.wait_until_held()

    def wait_until_held(self) -> None:
        while not self._is_over and self._hear() != "paused":
            pass

    def resume(self, marks: int = 1) -> None:
        """After a pause, or in turns after a sample: then it is held again that many marks later."""
        self._is_paused, self._allowed = False, self._seen + marks - 1
        self._guest.send(b"resume %d\n" % self._allowed)

    def end(self) -> None:
        """Unless the script has ended already, the outcome is `stopped`."""
        self._is_paused = self.turns = False
        self._guest.send(b"end\n")

    def wait(self) -> Launched:
        """Lets it run to its end, with no more pauses or turns."""
        if self._launched is None:
            if self._is_paused or self.turns:
                self._is_paused = self.turns = False
                self._guest.send(b"finish\n")
            while not self._is_over:
                self._hear()
            with self._running:
                ended = Exit(hung=True) if self._patience <= 0 else self._guest.exit()
            self._launched = self._result(replace(ended, output=ended.output + "".join(self._output)))
        return self._launched

    def _read(self) -> None:
        partial = b""
        try:
            for chunk in self._guest.output():
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    self._lines.put(line.decode(errors="replace") + "\n")
        finally:
            self._lines.put(partial.decode(errors="replace"))
            self._lines.put(None)

    def _hear(self) -> str:
        """Takes in the guest's next line. Only waiting uses up patience, so a pause does not."""
        before = time.monotonic()
        try:
            line = self._lines.get(timeout=min(max(0, self._patience), threading.TIMEOUT_MAX))
        except queue.Empty:
            line, self._patience = None, 0
        else:
            self._patience = max(1, self._patience - (time.monotonic() - before))
        if line is None:
            self._is_over = True
            return ""
        if not line.startswith((f"{PREFIX}mark ", f"{PREFIX}paused\n")) or not line.endswith("\n"):
            self._output.append(line)
            return ""
        event, *words = line.removeprefix(PREFIX).split()
        if event == "mark":
            seconds, idle, cpu, work = (None if word == "None" else float(word) for word in words)
            last, self._totals = self._totals, (seconds or 0, idle or 0, cpu or 0)
            took, idled, used = (now - then for now, then in zip(self._totals, last, strict=True))
            self._samples.append(Sample(seconds=took, idle=idled, cpu=cpu and used, work=work))
            self.splits[len(self.splits) + 1] = self._totals[0]
        return event

    def _request(self, paths: Paths) -> dict[str, Any]:
        scenario, runtime, environment = self.scenario, self.ready.runtime, self.ready.environment
        number = outcomes.pattern_of(scenario)
        assigned = dict(word.split("=", 1) for word in scenario.assignments)
        declared = passed(environment) | environment.env
        return {
            "arguments": self.arguments(paths) if self.arguments else _arguments(scenario),
            "adapter": paths.adapter,
            "source": paths.source,
            "folder": f"{paths.work}/{scenario.root.name or 'root'}",
            "own": str(scenario.folder.relative_to(scenario.root)),
            "imports": scenario.imports,
            "checkout": scenario.checkout,
            "command": bool(scenario.command),
            "notebook": scenario.notebook and (scenario.script, notebooks.script_of(scenario.notebook)),
            "variables": {**declared, **assigned, **runtime.confining(environment.but(env=declared))},
            # The user's own environment is measured as it is.
            "find_cuda": bool(environment.limits.gpus) and not environment.existing,
            "params": scenario.params | environment.params,
            "number": number and number.text,
            "nearly": number and number.nearly,
            "marks": _mark_patterns(scenario),
            "turns": self.turns,
            "crowded": self.crowded,
            "core": self.core,
            "cores": self.ready.cores,
            "unqueued": self.unqueued,
            "until": scenario.until,
            "count": scenario.count,
            "duration": scenario.duration,
            "deadline": self.deadline,
            "memory": None if runtime.enforces_memory else environment.limits.memory,
            "profile": self.profile,
            "profiler": paths.profiler,
        }

    def _result(self, ended: Exit) -> Launched:
        out, environment = self._scratch / "out", self.ready.environment
        log, messages = _text(out / "log"), outcomes.messages(_text(out / "channel"))
        record = outcomes.Record.parse(_text(out / "record.json"))
        secrets = Secrets.of([environment], [self.scenario])
        printed = outcomes.read_numbers(self.scenario, _text(out / "numbers"), log, secrets.mask)
        if not self.arguments:
            # Before the log is cut into a reason, which could leave half of a secret.
            log, messages = secrets.mask(log), [_masked(each, secrets) for each in messages]
            ended = replace(ended, output=secrets.mask(ended.output))
        if record and record.left_running:
            names = (secrets.mask(name)[:60] for name in record.left_running)
            record = record.but(left_running=tuple(dict.fromkeys(names)))
        outcome = outcomes.interpret(self.scenario, record, messages, ended, log, printed)
        if self.unqueued:
            outcome = outcomes.unqueued(outcome)
        if self.crowded:
            outcome = outcomes.crowded(outcome, self.splits.get(1))
        if outcome.failed:
            self._check_room(record, ended)
        if record and self._watches:
            watches = [watch.without_pauses(record) for watch in self._watches]
            outcome = gpu_traces.with_gpus(outcome, watches, record.began)
            if gpu_traces.is_meant_to_use_gpus(environment) and not self.arguments and not self.ready.is_mix:
                outcome = gpu_traces.failed_if_on_cpu(outcome, watches, record.began)
        if not self.profile or not record:
            return Launched(outcome, log + ended.output, splits=_thinned(self.splits))
        stacks, complaint = _text(out / "stacks.txt"), _text(out / "profiler.log")
        return Launched(outcome, log, profiles.read(messages, record, stacks, complaint))

    def _check_room(self, record: outcomes.Record | None, ended: Exit) -> None:
        room.check(self._scratch.parent)
        # A container works on the engine's disk, and has given its room back by now.
        disk = self.ready.runtime.engine_name or self._scratch.parent
        if record is None:
            room.check_said(ended.output, disk)
        elif record.room is not None:
            room.check_left(record.room, disk)


def _thinned(splits: Splits) -> Splits:
    marks = (1 + (len(splits) - 1) * part // _STRETCHES for part in range(_STRETCHES + 1))
    return {mark: round(splits[mark], 6) for mark in marks if splits}


def _mark_patterns(scenario: Scenario) -> Sequence[str]:
    """A line that matches any of them marks progress."""
    return [pattern for pattern in (scenario.mark, scenario.until, scenario.cost, scenario.rate) if pattern]


def _arguments(scenario: Scenario) -> list[str]:
    if scenario.command:
        return list(scenario.words[len(scenario.assignments) :])
    start = scenario.folder if scenario.notebook else scenario.root
    script = os.path.relpath(scenario.folder / (scenario.script or ""), start)
    target = ["-m", scenario.module] if scenario.module else [f"./{script}"]
    return [*target, *scenario.args]


def _masked(message: outcomes.Message, secrets: Secrets) -> outcomes.Message:
    texts = {"fact": ("name", "value"), "phase": ("name", "unit")}.get(message["kind"], ())
    # A file's name may hold halves of characters, which could not be stored.
    return message | {key: secrets.mask(str(message[key])).encode(errors="replace").decode() for key in texts}


def _make_out_folder(scratch: Path, request: dict[str, Any]) -> None:
    """Open to whichever user an image runs as. The scratch folder around it is private."""
    out = scratch / "out"
    out.mkdir()
    out.chmod(0o777)
    files = {"request.json": json.dumps(request)} | dict.fromkeys(
        ("channel", "log", "numbers", "record.json"), ""
    )
    for name, text in files.items():
        (out / name).write_text(text)
        (out / name).chmod(0o666)


def _text(path: Path) -> str:
    """The trial may have put a link to any file of the host in its place, or a pipe that never ends."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file.read().decode(errors="replace") if is_file else ""
    except OSError:
        return ""
