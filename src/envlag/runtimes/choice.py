"""Which runtime serves which environment."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from envlag.model.environment import Environment
from envlag.model.errors import BadInput, EngineLost
from envlag.model.host import Host, RuntimeName
from envlag.runtimes import hardware
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.runtime import Runtime

if TYPE_CHECKING:
    from envlag.runtimes.docker.runtime import DockerRuntime

_BESIDE_AN_INTERPRETER = (
    "A `python:` runs on this host, so the rest does too, and can see your files."
    " `--runtime docker` puts the rest in containers."
)


class Runtimes:
    """An existing image needs Docker and an existing interpreter the host, whatever builds the rest."""

    def __init__(self, asked: RuntimeName | None, environments: Sequence[Environment]) -> None:
        self._notices: list[str] = []
        kinds = {environment.existing.kind for environment in environments if environment.existing}
        self.name: RuntimeName = asked or ("local" if kinds == {"python"} else "docker")
        if kinds == {"python"} and all(environment.existing for environment in environments):
            self.name = "local"
        elif kinds == {"python"} and not asked:
            self._notices.append(_BESIDE_AN_INTERPRETER)
        try:
            if self.name == "docker" or "image" in kinds:
                _ = self.docker
        except EngineLost as error:
            if asked == "docker" or "image" in kinds:
                fix = "Start one: an `image:` needs it." if "image" in kinds else error.fix
                raise BadInput(error.what, fix) from error
            self.name = "local"
            self._notices.append(f"{error.what} Using the local runtime, which builds folders on this host.")
        if kinds == {"image"} and all(environment.existing for environment in environments):
            self.name = "docker"
        self._used = {self.of(environment).name: self.of(environment) for environment in environments}

    @cached_property
    def docker(self) -> "DockerRuntime":
        from envlag.runtimes.docker.engine import Engine
        from envlag.runtimes.docker.runtime import DockerRuntime

        return DockerRuntime(Engine())

    @cached_property
    def local(self) -> LocalRuntime:
        return LocalRuntime()

    @property
    def builder(self) -> Runtime:
        return self.docker if self.name == "docker" else self.local

    def of(self, environment: Environment) -> Runtime:
        if environment.existing:
            return self.docker if environment.existing.kind == "image" else self.local
        return self.builder

    @property
    def notices(self) -> list[str]:
        notices = self._notices + [notice for runtime in self._used.values() for notice in runtime.notices]
        if len(self._used) > 1:
            notices.append(
                "Some trials run in containers and some on the host, which is one more difference."
            )
        return notices

    def remove_leftovers(self) -> None:
        """A trial whose envlag was killed would otherwise run on beside ours."""
        if "docker" in self._used:
            from envlag.runtimes.docker.containers import remove_leftovers

            remove_leftovers(self.docker.engine)

    def host(self) -> Host:
        return hardware.describe(self.docker.description if "docker" in self._used else None)
