"""A guest that is a child process, for any runtime that is started by a command."""

import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from envlag.runtimes.runtime import Exit, Guest, Unstarted


@dataclass(frozen=True)
class _Child:
    process: subprocess.Popen[bytes]

    def send(self, text: bytes) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):
            self.process.stdin.write(text)

    def output(self) -> Iterator[bytes]:
        assert self.process.stdout
        with suppress(OSError, ValueError):  # it was closed, as the launch was left early
            while chunk := self.process.stdout.read(65536):
                yield chunk

    def exit(self) -> Exit:
        wait(self.process, 5)
        return Exit()


@contextmanager
def spawned(command: Sequence[str], variables: Mapping[str, str], folder: Path) -> Iterator[Guest]:
    with ExitStack() as stack:
        try:
            process = stack.enter_context(
                running(command, variables, folder, subprocess.PIPE, subprocess.PIPE)
            )
            guest: Guest = _Child(process)
        except OSError as error:
            guest = Unstarted(Exit(f"{command[0]}: {error.strerror}"))
        yield guest


@contextmanager
def running(
    command: Sequence[str], variables: Mapping[str, str], folder: Path, stdin: int, stdout: int
) -> Iterator[subprocess.Popen[bytes]]:
    """Ends it at the end of the block, with all that it has started."""
    with subprocess.Popen(
        command,
        bufsize=0,
        env=variables,
        cwd=folder,
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(psutil.Error):
                    children = psutil.Process(process.pid).children(recursive=True)
                    for child in children:
                        with suppress(psutil.Error):
                            child.kill()
                process.kill()
            process.wait()


def run(
    command: Sequence[str], variables: Mapping[str, str], folder: Path, timeout: float
) -> tuple[int | None, str]:
    """The exit code, or None if it had to be ended, and its output."""
    with tempfile.TemporaryFile() as output:
        try:
            with running(command, variables, folder, subprocess.DEVNULL, output.fileno()) as process:
                code = wait(process, timeout)
        except OSError as error:
            return 127, f"{command[0]}: {error.strerror}"
        output.seek(0)
        return code, output.read().decode(errors="replace")


def wait(process: subprocess.Popen[bytes], timeout: float) -> int | None:
    # With a time-out, `Popen.wait` polls, and notices the end up to 50 ms late.
    waiting = threading.Thread(target=process.wait, daemon=True)
    waiting.start()
    waiting.join(min(timeout, threading.TIMEOUT_MAX))
    return process.returncode
