"""The table of runtimes, and which one serves which environment."""

from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name

from envlag.model.environment import Environment
from envlag.model.errors import BadInput, EngineLost
from envlag.model.host import Host, RuntimeName
from envlag.runtimes import hardware
from envlag.runtimes.runtime import Runtime

RUNTIMES = {
    "docker": "envlag.runtimes.docker.runtime:DockerRuntime",
    "local": "envlag.runtimes.local:LocalRuntime",
}
"""As text, since each is slow to import. A class raises EngineLost where its engine does not answer."""
DEFAULT, ON_THE_HOST = "docker", "local"
_OPENED_BY = {"image": DEFAULT, "dockerfile": DEFAULT, "python": ON_THE_HOST}

_BESIDE_AN_INTERPRETER = (
    "A `python:` runs on this host, so the rest does too, and can see your files."
    " `--runtime docker` puts the rest in containers."
)


def connect(name: RuntimeName) -> Runtime:
    if name not in RUNTIMES:
        raise BadInput(f"This envlag has no runtime `{name}`.", f"Use one of {', '.join(RUNTIMES)}.")
    runtime: Runtime = resolve_name(RUNTIMES[name])()
    return runtime


def answering() -> list[Runtime]:
    found = []
    for name in RUNTIMES:
        with suppress(EngineLost):
            found.append(connect(name))
    return found


class Runtimes:
    """An existing image needs an engine and an existing interpreter the host, whatever builds the rest."""

    def __init__(self, asked: RuntimeName | None, environments: Sequence[Environment]) -> None:
        self._notices: list[str] = []
        self._connected: dict[RuntimeName, Runtime] = {}
        kinds = {environment.existing.kind for environment in environments if environment.existing}
        self.name: RuntimeName = asked or DEFAULT
        if len({_OPENED_BY[kind] for kind in kinds}) == 1 and all(
            environment.existing for environment in environments
        ):
            self.name = _OPENED_BY[min(kinds)]
        elif kinds == {"python"} and not asked:
            self.name = ON_THE_HOST
            self._notices.append(_BESIDE_AN_INTERPRETER)
        try:
            for name in (self.name, *(_OPENED_BY[kind] for kind in kinds)):
                self._named(name)
        except EngineLost as error:
            if (images := kinds - {"python"}) or asked:
                needs = "an `image:`" if "image" in images else "a `dockerfile:`"
                fix = f"Start one: {needs} needs it." if images else error.fix
                raise BadInput(error.what, fix) from error
            self.name = ON_THE_HOST
            self._notices.append(f"{error.what} Using the local runtime, which builds folders on this host.")
        self._used = {runtime.name: runtime for runtime in map(self.of, environments)}

    def _named(self, name: RuntimeName) -> Runtime:
        if name not in self._connected:
            self._connected[name] = connect(name)
        return self._connected[name]

    @property
    def builder(self) -> Runtime:
        return self._named(self.name)

    def of(self, environment: Environment) -> Runtime:
        return self._named(_OPENED_BY[environment.existing.kind]) if environment.existing else self.builder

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
        for runtime in self._used.values():
            runtime.remove_leftovers()

    def host(self) -> Host:
        return hardware.describe(next(filter(None, (each.description for each in self._used.values())), None))
