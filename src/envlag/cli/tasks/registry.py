"""Makes a function a task, with a flag for each parameter."""

import inspect
from collections.abc import Callable
from typing import Any

from invoke.tasks import Task

from envlag.cli.tasks.help import HELP

TASKS: list[Task[Any]] = []


def task(**own_help: str) -> Callable[[Callable[..., None]], None]:
    """A flag whose default is None may be repeated. `own_help` is for flags that HELP does not describe."""

    def register(body: Callable[..., None]) -> None:
        flags = list(inspect.signature(body).parameters.values())[1:]
        TASKS.append(
            Task(
                body,
                name=body.__name__.rstrip("_"),
                auto_shortflags=False,
                iterable=[flag.name for flag in flags if flag.default is None],
                help={flag.name: (HELP | own_help)[flag.name] for flag in flags},
            )
        )

    return register
