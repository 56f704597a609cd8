"""The table of runtimes, and which one serves which environment."""

from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from envlag.model.environment import Environment, Existing
from envlag.model.errors import BadInput, EngineLost
from envlag.model.host import Host, RuntimeName
from envlag.runtimes import hardware
from envlag.runtimes.runtime import Runtime

if TYPE_CHECKING:
    from envlag.runtimes.ssh import SshRuntime


class _Entry(NamedTuple):
    path: str
    """Its class, as text, since each is slow to import. That raises EngineLost where it cannot run."""
    opens: tuple[str, ...]
    """The kinds of existing environment."""


RUNTIMES = {
    "docker": _Entry("envlag.runtimes.docker.runtime:DockerRuntime", ("image", "dockerfile")),
    "podman": _Entry("envlag.runtimes.docker.podman:PodmanRuntime", ("image", "dockerfile")),
    "apptainer": _Entry("envlag.runtimes.apptainer:ApptainerRuntime", ("sif",)),
    "local": _Entry("envlag.runtimes.local:LocalRuntime", ("python",)),
}
"""Best first. The local one always answers, so one that comes after it is never taken unasked."""
ON_THE_HOST = "local"

_BESIDE_AN_INTERPRETER = (
    "An existing interpreter runs in no container, so neither does the rest, which can see your files."
    " `--runtime docker` puts the rest in containers."
)


def connect(name: RuntimeName) -> Runtime:
    if name not in RUNTIMES:
        raise BadInput(f"This envlag has no runtime `{name}`.", f"Use one of {', '.join(RUNTIMES)}.")
    runtime: Runtime = resolve_name(RUNTIMES[name].path)()
    return runtime


def answering() -> list[Runtime]:
    found = []
    for name in RUNTIMES:
        with suppress(EngineLost):
            found.append(connect(name))
    return found


def _kind(existing: Existing) -> str:
    if existing.kind == "ssh":
        return "python"  # whatever is built to go beside it is a folder too
    return "sif" if existing.kind == "image" and existing.name.endswith(".sif") else existing.kind


class Runtimes:
    """An existing image needs an engine and an existing interpreter the host, whatever builds the rest."""

    def __init__(self, asked: RuntimeName | None, environments: Sequence[Environment]) -> None:
        self._notices: list[str] = []
        self._connected: dict[RuntimeName, Runtime | EngineLost] = {}
        if asked and asked not in RUNTIMES:
            connect(asked)
        kinds = sorted({_kind(each.existing) for each in environments if each.existing})
        self._openers = {kind: self._opener(kind, asked) for kind in kinds}
        openers = {runtime.name for runtime in self._openers.values()}
        builds = not all(each.existing for each in environments)
        if len(openers) == 1 and not (asked and builds):  # so that the runtime is no difference between them
            self.builder = self._first(list(openers))
            if builds and self.builder.name == ON_THE_HOST:
                self._notices.append(_BESIDE_AN_INTERPRETER)
        else:
            self.builder = self._first([asked] if asked else list(RUNTIMES))
            if not asked and self.builder.name == ON_THE_HOST:
                lost = (each.what for each in self._connected.values() if isinstance(each, EngineLost))
                self._notices.append(
                    f"{' '.join(lost)} Using the local runtime, which builds folders on this host."
                )
        self.name = self.builder.name
        self._far: dict[Existing, SshRuntime] = {}
        here = (self.of(each) for each in environments if not each.is_far)
        self._used = {runtime.name: runtime for runtime in here}
        self._environments = environments

    def _opener(self, kind: str, asked: RuntimeName | None) -> Runtime:
        names = [name for name, entry in RUNTIMES.items() if kind in entry.opens]
        needs = {"image": "an `image:`", "dockerfile": "a `dockerfile:`"}.get(kind)
        return self._first([asked] if asked in names else names, needs and f"Start one: {needs} needs it.")

    def _first(self, names: Sequence[RuntimeName], fix: str | None = None) -> Runtime:
        """That answers."""
        errors = []
        for name in names:
            if name not in self._connected:
                try:
                    self._connected[name] = connect(name)
                except EngineLost as error:
                    self._connected[name] = error
            if not isinstance(found := self._connected[name], EngineLost):
                return found
            errors.append(found)
        raise BadInput(" ".join(each.what for each in errors), fix or errors[0].fix) from errors[0]

    @property
    def local(self) -> Runtime:
        return self._first([ON_THE_HOST])

    def close(self) -> None:
        """Logs out of other hosts."""
        for runtime in self._far.values():
            runtime.close()

    def of(self, environment: Environment) -> Runtime:
        if environment.existing and environment.is_far:
            from envlag.runtimes.ssh import SshRuntime

            if environment.existing not in self._far:
                self._far[environment.existing] = SshRuntime(str(environment.existing))
            return self._far[environment.existing]
        return self._openers[_kind(environment.existing)] if environment.existing else self.builder

    @property
    def notices(self) -> list[str]:
        runtimes = dict.fromkeys(map(self.of, self._environments))
        notices = self._notices + [notice for runtime in runtimes for notice in runtime.notices]
        if len(self._used) > 1:
            where = (
                "in containers and some on the host"
                if ON_THE_HOST in self._used
                else " and some ".join(f"in {name}" for name in self._used)
            )
            notices.append(f"Some trials run {where}, which is one more difference.")
        return notices

    def remove_leftovers(self) -> None:
        """A trial whose envlag was killed would otherwise run on beside ours."""
        for runtime in self._used.values():
            runtime.remove_leftovers()

    def host(self) -> Host:
        engine = next((each for each in self._used.values() if each.description), None)
        return (
            hardware.describe(engine.description, engine.virtual_machine)
            if engine
            else hardware.describe(None)
        )
