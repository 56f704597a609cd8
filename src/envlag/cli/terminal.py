"""Where output goes, how progress looks, and the one place where errors become exit codes."""

import io
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from invoke.exceptions import Exit
from rich import progress as bars
from rich.console import Console
from rich.table import Column

from envlag.jobs.answer import INTERRUPTED, Answer
from envlag.model.errors import EnvlagError
from envlag.model.progress import Advance, Progress
from envlag.model.quantities import format_duration, format_size
from envlag.model.verdict import Comparison
from envlag.render.redaction import printable
from envlag.render.sentences import describe
from envlag.render.terminal import draw

_LONGEST_SILENCE = 4  # seconds, in a log
_MOST_BYTES = 1024**2
"""GitHub drops the whole of a step's summary that is larger."""
_TOO_LONG = "\n\nThe rest is too long for this page. It is in the report.\n"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich's own exits with 1, which here means a bug."""
        self.quiet = True
        sys.exit(128 + signal.SIGPIPE)


def _console(stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # an ASCII terminal must not cost the answer
    width = None if stream.isatty() or "COLUMNS" in os.environ else 160
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def program() -> str:
    """What the user typed, for a command to paste. A checkout has no `envlag` on the PATH."""
    return "./inv" if Path(sys.argv[0]).name == "tasks.py" else "envlag"


class Terminal(Progress):
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.log = _console(stderr=True)
        self.out = self.log if as_json else _console(stderr=False)
        self._spoke = time.monotonic()
        self._steps: list[threading.Event] = []
        """In a log: those under way, the innermost last. Each is set as it ends."""
        self._bars = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False, table_column=Column(overflow="ellipsis")),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=self.log,
            transient=True,
            refresh_per_second=2,  # drawing competes with the trial for the host
            redirect_stdout=False,
        )

    @contextmanager
    def step(self, what: str, size: int | None = None, *, quiet: bool = False) -> Iterator[Advance]:
        label, start = printable(what + (f" {format_size(size)}" if size else "")), time.monotonic()
        if not self.log.is_terminal:
            with self._logged(label, at_once=not quiet or bool(size)):
                yield lambda done: None
            return
        task = self._bars.add_task(label, total=size)
        self._bars.start()
        try:
            yield lambda done: self._bars.advance(task, done)
        finally:
            self._bars.remove_task(task)
            if not self._bars.tasks:
                self._bars.stop()
        if not quiet:
            self.log.print(f"{label}: {format_duration(time.monotonic() - start)}", style="dim")

    @contextmanager
    def _logged(self, label: str, at_once: bool) -> Iterator[None]:
        """A quiet step gets its line, once, when the log has been silent for a while."""

        def is_due() -> bool:
            return self._steps[-1:] == [ended] and time.monotonic() - self._spoke > _LONGEST_SILENCE

        def say_when_due() -> None:
            while not ended.wait(_LONGEST_SILENCE / 4):
                if is_due():
                    self.say(f"{label} ...")
                    return

        self._steps.append(ended := threading.Event())
        try:
            if at_once or is_due():
                self.say(f"{label} ...")
            else:
                threading.Thread(target=say_when_due, daemon=True).start()
            yield
        finally:
            ended.set()
            self._steps.remove(ended)

    def say(self, text: str) -> None:
        self._spoke = time.monotonic()
        self.log.print(printable(text), soft_wrap=True)

    def decided(self, comparison: Comparison) -> None:
        self.say(describe(comparison))

    def show(self, answer: Answer) -> None:
        draw(self.out, answer.view(program()))
        if self.as_json:
            print(answer.to_json())

    def emit_error(self, what: str, fix: str = "") -> None:
        if self.as_json:
            print(json.dumps({"format": 1, "error": what, "fix": fix}, indent=2))


def add_to_step_summary(markdown: str, progress: Progress) -> None:
    """For the page of a job in GitHub Actions. One that cannot be written does not cost the answer."""
    if not markdown or not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    content = printable(markdown).encode() + b"\n"
    try:
        with open(path, "ab") as file:
            room = _MOST_BYTES - (file.tell() if file.seekable() else 0)
            if len(content) > room:
                kept = content[: max(room - len(_TOO_LONG), 0)].rpartition(b"\n")[0]
                content = kept and kept + _TOO_LONG.encode()
            file.write(content)
    except OSError as error:
        progress.say(f"Cannot add to GITHUB_STEP_SUMMARY, {path}: {error.strerror}.")


@contextmanager
def terminal(as_json: bool = False) -> Iterator[Terminal]:
    screen = Terminal(as_json)
    # A stopped CI job and a closed terminal get the same clearing up as Ctrl-C.
    stops = [
        number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in stops:
        signal.signal(number, signal.default_int_handler)
    try:
        yield screen
    except EnvlagError as error:
        screen.log.print(printable(f"Error: {error.what}"), style="red", soft_wrap=True)
        fix = f"{error.fix} Then continue with: {program()} {error.resume}" if error.resume else error.fix
        if fix:
            screen.say(fix)
        screen.emit_error(error.what, fix)
        raise Exit(code=error.exit_code) from error
    except KeyboardInterrupt as interrupt:
        screen.say("Interrupted.")
        screen.emit_error("Interrupted.")
        raise Exit(code=INTERRUPTED) from interrupt
    finally:
        for number in stops:
            signal.signal(number, signal.SIG_DFL)
