"""The kinds of difference that are set at launch: the base, variables, limits, mounts and parameters."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import TypeVar

from envlag.differences.kind import Change, Fix, Kind, Undo
from envlag.differences.slots import Locked
from envlag.model.difference import Difference
from envlag.model.environment import FROM_HOST, Environment
from envlag.model.quantities import exact_size
from envlag.model.secrets import masked, masked_param
from envlag.model.shell import comment, quoted

_Value = TypeVar("_Value")
_DOCKER_FLAGS = {"cpus": "--cpus", "memory": "--memory", "shm": "--shm-size", "gpus": "--gpus"}


class Setting(Kind):
    """Named values, each of which is a difference of its own."""

    @abstractmethod
    def values(self, environment: Environment) -> Mapping[str, str]: ...

    def is_secret(self, name: str, value: str) -> bool:
        return self.shown(name, value) != value

    def shown(self, name: str, value: str) -> str:
        return masked(name, value)

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        old, new = self.values(before.environment), self.values(after.environment)
        for name in sorted(old.keys() | new.keys()):
            if old.get(name) != new.get(name):
                one, other = (self.shown(name, side[name]) if name in side else None for side in (old, new))
                yield self.change(name, one, other)

    def setting(self, name: str, value: str | None) -> str:
        return f"{name} unset" if value is None else f"{name}={value}" if value else f'{name}=""'

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        name, value = change.difference.name, self.values(fix.fast.environment).get(change.difference.name)
        if value is not None and self.is_secret(name, value):
            yield Undo(
                comment(f"give {name} its value from the fast side, which looks secret and is not shown")
            )
        else:
            yield Undo(self.command(name, change.difference.before, change.difference.after))

    def command(self, name: str, fast: str | None, slow: str | None) -> str:
        return comment(
            f"leave out {self.label(name)}" if fast is None else f"set {self.label(name)} to {fast}"
        )


class Base(Setting):
    """An existing environment brings a system of its own, with whatever no package list shows."""

    name, prior = "base", 1.0

    def values(self, environment: Environment) -> Mapping[str, str]:
        base = environment.existing or environment.base
        return {"base": str(base)} if base else {}

    def shown(self, name: str, value: str) -> str:
        return value

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        return mix.but(base=slow.base, existing=slow.existing, apt=slow.apt)

    def setting(self, name: str, value: str | None) -> str:
        return f"base {value}" if value else "no base"

    def command(self, name: str, fast: str | None, slow: str | None) -> str:
        return comment(f"start from {fast or f'another base than {slow}'}")


class System(Setting):
    """A package of the operating system, under `apt`. Those that two bases hold are found by `stacks`."""

    name, prior, absent = "system", 1.0, "absent"

    def values(self, environment: Environment) -> Mapping[str, str]:
        return {
            name: version or "installed"
            for name, _, version in (each.partition("=") for each in environment.apt)
        }

    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        if Base().values(before.environment) == Base().values(after.environment):
            yield from super().list(before, after, claimed)

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        ours, theirs = ({each.partition("=")[0]: each for each in side.apt} for side in (mix, slow))
        return mix.but(apt=sorted(_taking(change.difference.name, ours, theirs).values()))

    def setting(self, name: str, value: str | None) -> str:
        return f"no {name}" if value is None else name if value == "installed" else f"{name} {value}"

    def in_originals(self, difference: Difference, originals: Mapping[str, Difference]) -> Difference:
        return originals.get(difference.key, difference)

    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        name = change.difference.name
        wanted = next((each for each in fix.fast.environment.apt if each.partition("=")[0] == name), None)
        yield Undo("sudo apt install", wanted) if wanted else Undo("sudo apt remove", name)


class Variable(Setting):
    name, prior = "env", 0.3

    def values(self, environment: Environment) -> Mapping[str, str]:
        return dict.fromkeys(environment.pass_env, FROM_HOST) | environment.env

    def shown(self, name: str, value: str) -> str:
        return value if value == FROM_HOST else masked(name, value)

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        name = change.difference.name
        names = set(mix.pass_env) - {name} | {name} & set(slow.pass_env)
        return mix.but(env=_taking(name, mix.env, slow.env), pass_env=sorted(names))

    def command(self, name: str, fast: str | None, slow: str | None) -> str:
        if fast == FROM_HOST:
            return comment(f"give {name} the value that it has on this host")
        return f"unset {quoted(name)}" if fast is None else f"export {quoted(name)}={quoted(fast)}"


class Limit(Setting):
    name, prior = "limit", 0.6

    def values(self, environment: Environment) -> Mapping[str, str]:
        limits = {name: value for name, value in environment.limits.model_dump().items() if value}
        return {name: exact_size(v) if name in ("memory", "shm") else f"{v:g}" for name, v in limits.items()}

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        name = change.difference.name
        return mix.but(limits=mix.limits.but(**{name: getattr(slow.limits, name)}))

    def label(self, name: str) -> str:
        return f"limit {name}"

    def setting(self, name: str, value: str | None) -> str:
        return f"no {name} limit" if value is None else super().setting(name, value)

    def command(self, name: str, fast: str | None, slow: str | None) -> str:
        flag = _DOCKER_FLAGS.get(name, "--cpuset-cpus")
        if fast is None:
            return "docker run --ipc host ..." if name == "shm" else f"docker run ...  # without {flag}"
        return f"docker run {flag} {fast if name in _DOCKER_FLAGS else f'0-{int(fast) - 1}'} ..."


class Mount(Setting):
    """It decides what a trial may use, so it is stored as a limit. So is the network."""

    name, prior = "limit", 0.6

    def values(self, environment: Environment) -> Mapping[str, str]:
        return {f"mount {target}": source for source, target in environment.mounts.items()}

    def shown(self, name: str, value: str) -> str:
        return "…/" + "/".join(value.split("/")[-2:]).lstrip("/")

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        ours, theirs = ({f"mount {to}": (at, to) for at, to in each.mounts.items()} for each in (mix, slow))
        return mix.but(mounts=dict(_taking(change.difference.name, ours, theirs).values()))


class Network(Setting):
    name, prior = "limit", 0.6

    def values(self, environment: Environment) -> Mapping[str, str]:
        return {"network": "true"} if environment.network else {}

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        return mix.but(network=slow.network)


class Parameter(Setting):
    name, prior = "param", 2.0

    def values(self, environment: Environment) -> Mapping[str, str]:
        return {key: json.dumps(value, sort_keys=True) for key, value in environment.params.items()}

    def is_secret(self, name: str, value: str) -> bool:
        return bool(masked_param(name, json.loads(value)) != json.loads(value))

    def shown(self, name: str, value: str) -> str:
        param = masked_param(name, json.loads(value))
        return param if isinstance(param, str) else json.dumps(param)

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        return mix.but(params=_taking(change.difference.name, mix.params, slow.params))

    def label(self, name: str) -> str:
        return f"parameter {name}"


def _taking(name: str, ours: Mapping[str, _Value], theirs: Mapping[str, _Value]) -> dict[str, _Value]:
    others = {key: value for key, value in ours.items() if key != name}
    return others | ({name: theirs[name]} if name in theirs else {})
