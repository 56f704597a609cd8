"""The `envlag` command."""

from importlib.metadata import version

from invoke.collection import Collection
from invoke.config import Config
from invoke.program import Program

from envlag.cli.tasks import collection


class _OwnConfig(Config):
    prefix = "envlag_invoke"  # so that another project's Invoke settings do not apply


class _Program(Program):
    def print_help(self) -> None:
        print(f"Usage: {self.binary} TASK [flags]\n\nIs it slower over there, why, and what should change?\n")
        self.list_tasks()
        print(f"`{self.binary} TASK --help` lists a task's flags. `--version` prints the version.")


def main(namespace: Collection | None = None, binary: str = "envlag") -> None:
    _Program(
        name="envlag",
        binary=binary,
        version=version("envlag"),
        namespace=namespace or collection(),
        config_class=_OwnConfig,
    ).run()
