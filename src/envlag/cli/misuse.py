"""Mistakes on the command line that Invoke words poorly, or lets pass."""

import re
from collections.abc import Collection, Sequence

from invoke.exceptions import ParseError
from invoke.parser.context import ParserContext

from envlag.cli.terminal import terminal
from envlag.config.nodes import suggest
from envlag.model.errors import BadInput


def reworded(error: ParseError, words: Sequence[str], tasks: Collection[str], binary: str) -> ParseError:
    """`words` are as typed. Invoke's error holds nothing but its text and the task that it was reading."""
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


def check(task: ParserContext, dry: bool) -> None:
    """An empty value is mostly an unset variable, and the default in its place may build for minutes."""
    with terminal(bool(task.as_kwargs.get("json"))):
        if dry:
            raise BadInput(
                "envlag has no `--dry`.", "`plan` says what `run` would do, and `clean` takes `--dry-run`."
            )
        for flag, given in task.flags.items():
            values = given.value if isinstance(given.value, list) else [given.raw_value]
            if "" in values:
                raise BadInput(f"`{flag}` is empty.", "Give it a value, or leave it out.")
