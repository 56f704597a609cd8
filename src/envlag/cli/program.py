"""The `envlag` command."""

import inspect
import json
import os
import re
import select
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from invoke.collection import Collection
from invoke.config import Config
from invoke.exceptions import Exit, ParseError
from invoke.parser.context import ParserContext
from invoke.program import Program

from envlag import api
from envlag.cli.tasks import collection
from envlag.model.errors import BadInput


class _OwnConfig(Config):
    prefix = "envlag_invoke"  # so that another project's Invoke settings do not apply


class _Program(Program):
    def parse_tasks(self) -> None:
        try:
            super().parse_tasks()
        except ParseError as error:
            tasks = sorted(self.collection.task_names)
            raise _reworded(error, self.core.unparsed, tasks, self.binary) from error

    def execute(self) -> None:
        try:
            api.check_system()
        except BadInput as error:  # `terminal`, which says every other error, needs what Windows lacks
            if any(task.as_kwargs.get("json") for task in self.tasks):
                print(json.dumps({"format": 1, "error": error.what, "fix": error.fix}, indent=2))
            raise Exit(f"Error: {error}", error.exit_code) from error
        for task in self.tasks:
            _check(task, dry=self.args.dry.value)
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


def _reworded(error: ParseError, words: Sequence[str], tasks: Sequence[str], binary: str) -> ParseError:
    """`words` are as typed. Invoke's error holds nothing but its text and the task that it was reading."""
    from envlag.text.nodes import suggest

    context, said = error.context, str(error)
    task = context.name if context else None
    usage = f"`{binary} {task or 'TASK'} --help` lists the flags."
    if lacking := re.match(r"Flag <Argument: ([\w-]+)", said):
        flag = lacking[1].rstrip("_").replace("_", "-")
        return ParseError(f"Error: `--{flag}` needs a value.\n{usage}")
    if not (unknown := re.fullmatch(r"No idea what ['\"](.*)['\"] is!", said)):
        return error
    word = unknown[1]
    if not context or not task:
        if word.startswith("-"):
            return ParseError(f"Error: `{word}` must come after a task.\n{usage}")
        return ParseError(f"Error: There is no task `{word}`.\n{suggest(word, tasks, 'tasks')}")
    flags = list(context.flags)
    if word.startswith("--"):
        return ParseError(f"Error: `{task}` has no flag `{word}`.\n{suggest(word, flags, 'flags')}")
    typed = [each.partition("=")[0] for each in words]
    before = next((one for one, other in zip(typed, words[1:], strict=False) if other == word), "")
    if before in flags and context.flags[before].takes_value and typed.count(before) > 1:
        return ParseError(f"Error: `{before}` is given twice.\nKeep one of them.")
    fix = "Each value follows its flag, and one with spaces needs quotes."
    return ParseError(f"Error: `{word}` is the value of no flag of `{task}`.\n{fix} {usage}")


def _check(task: ParserContext, dry: bool) -> None:
    """An empty value is mostly an unset variable, and the default in its place may build for minutes."""
    from envlag.cli.terminal import terminal

    with terminal(bool(task.as_kwargs.get("json"))):
        if dry:
            raise BadInput(
                "envlag has no `--dry`.", "`plan` says what `run` would do, and `clean` takes `--dry-run`."
            )
        for flag, given in task.flags.items():
            values = given.value if isinstance(given.value, list) else [given.raw_value]
            if "" in values:
                raise BadInput(f"`{flag}` is empty.", "Give it a value, or leave it out.")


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
