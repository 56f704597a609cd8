"""The tasks and their flags. Each imports its work when called, so that `--help` is instant."""

import importlib
import pkgutil

from invoke.collection import Collection

from envlag.cli.tasks.registry import TASKS


def collection() -> Collection:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return Collection(*TASKS)
