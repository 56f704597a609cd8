"""The `envlag` command."""

import inspect
import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from invoke.collection import Collection
from invoke.config import Config
from invoke.exceptions import ParseError
from invoke.program import Program

from envlag.cli.tasks import collection


class _OwnConfig(Config):
    prefix = "envlag_invoke"  # so that another project's Invoke settings do not apply


class _Program(Program):
    def parse_tasks(self) -> None:
        try:
            super().parse_tasks()
        except ParseError as error:
            from envlag.cli import misuse

            tasks = sorted(self.collection.task_names)
            raise misuse.reworded(error, self.core.unparsed, tasks, self.binary) from error

    def execute(self) -> None:
        from envlag.cli import misuse

        for task in self.tasks:
            misuse.check(task, dry=self.args.dry.value)
        super().execute()

    def print_help(self) -> None:
        print(f"Usage: {self.binary} TASK [flags]\n\nIs it slower over there, why, and what should change?\n")
        self.list_tasks()
        print(f"`{self.binary} TASK --help` lists a task's flags. `--version` prints the version.")

    def print_task_help(self, name: str) -> None:
        """Invoke's own shows a flag that may be repeated as if it took no value."""
        summary = inspect.getdoc(self.collection[name]) or ""
        print(f"Usage: {self.binary} {name} [flags]\n\n{summary}\n")
        if flags := self.parser.contexts[name].flags:
            self.print_columns([(flag + " VALUE" * it.takes_value, it.help) for flag, it in flags.items()])


def _as_value(before: str, word: str) -> str:
    """Invoke takes a script's `--json` for its own, unless a space, which splitting drops, comes first."""
    return (
        f" {word}" if before == "--args" else word.replace("--args=", "--args= ", word.startswith("--args="))
    )


@contextmanager
def _until_the_reader_leaves() -> Iterator[None]:
    """As `head` does. Any other broken pipe is a bug, and keeps its traceback."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        outputs = select.poll()
        for descriptor in (1, 2):
            outputs.register(descriptor, select.POLLERR | select.POLLHUP)
        if not (closed := outputs.poll(0)):
            raise
        for descriptor, _ in closed:  # Python flushes once more as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        sys.exit(128 + signal.SIGPIPE)


def main(namespace: Collection | None = None, binary: str = "envlag") -> None:
    words = list(map(_as_value, sys.argv, sys.argv[1:]))
    if words[:1] == ["help"]:
        words[0] = "--help"
    program = _Program(
        name="envlag",
        binary=binary,
        version=version("envlag"),
        namespace=namespace or collection(),
        config_class=_OwnConfig,
    )
    with _until_the_reader_leaves():
        program.run([sys.argv[0], *words])
