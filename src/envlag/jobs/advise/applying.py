"""A combination of settings as a name, an environment, a scenario, and lines to paste."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from envlag.model.advice import Change, Setting
from envlag.model.environment import Environment, Limits
from envlag.model.quantities import exact_size
from envlag.model.scenario import Scenario
from envlag.model.secrets import masked, masked_args, masked_param
from envlag.model.shell import quoted

Sets = Mapping[str, JsonValue]


def sets_of(settings: Sequence[Setting], point: Sequence[int]) -> Sets:
    return {
        k: v for setting, n in zip(settings, point, strict=True) for k, v in setting.values[n].sets.items()
    }


def changes_of(settings: Sequence[Setting], point: Sequence[int]) -> tuple[Change, ...]:
    return tuple(
        Change(
            name=s.name,
            before=s.values[0].label,
            after=s.values[n].label,
            changes_learning=s.changes_learning,
        )
        for s, n in zip(settings, point, strict=True)
        if n
    )


def cell_name(settings: Sequence[Setting], point: Sequence[int], start: str) -> str:
    changed = (f"{s.name}={s.values[n].label}" for s, n in zip(settings, point, strict=True) if n)
    return ",".join(changed) or start


def environment_with(environment: Environment, sets: Sets) -> Environment:
    env = environment.env | _group(sets, "env")
    limits = environment.limits.model_dump() | _group(sets, "limits")
    return environment.model_copy(
        update={
            "env": {name: value for name, value in env.items() if value is not None},
            "limits": Limits.model_validate({k: value for k, value in limits.items() if value is not None}),
            "params": environment.params | _group(sets, "params"),
        }
    )


def scenario_with(scenario: Scenario, sets: Sets) -> Scenario:
    return scenario.model_copy(update={"args": tuple(_filled(arg, sets) for arg in scenario.args)})


def commands(settings: Sequence[Setting], point: Sequence[int], scenario: Scenario) -> tuple[str, ...]:
    changed = {k: v for s, n in zip(settings, point, strict=True) if n for k, v in s.values[n].sets.items()}
    return tuple(_commands(changed, sets_of(settings, point), scenario.args))


def _commands(changed: Sets, every: Sets, args: Sequence[str]) -> Iterator[str]:
    env = _group(changed, "env")
    if exported := {name: masked(name, str(value)) for name, value in env.items() if value is not None}:
        yield f"export {' '.join(f'{name}={quoted(value)}' for name, value in exported.items())}"
    if unset := [name for name, value in env.items() if value is None]:
        yield f"unset {' '.join(unset)}"
    # The script's other arguments are left out, since they may be secret.
    places = {n for n, arg in enumerate(args) if _filled(arg, changed) != arg}
    flags = {n for n, arg in enumerate(args) if arg.startswith("-") and "=" not in arg}
    places |= {n - 1 for n in places if n - 1 in flags and not args[n].startswith("-")}
    if places:
        filled = masked_args([_filled(arg, every) for arg in args])
        bare = [args[n] for n in sorted(places) if re.fullmatch(r"\{\w+\}", args[n]) and n - 1 not in places]
        where = f"for {', '.join(bare)} in" if bare else "in"
        yield f"{' '.join(quoted(filled[n]) for n in sorted(places))}  # {where} the script's arguments"
    for group in ("params", "limits"):
        pairs = [_pair(group, name, value) for name, value in _group(changed, group).items()]
        if pairs:
            yield f"{group}: {{{', '.join(pairs)}}}  # in the environment file"


def _pair(group: str, name: str, value: JsonValue) -> str:
    is_size = group == "limits" and name in ("memory", "shm")
    spelled = (
        exact_size(value) if is_size and isinstance(value, int) else json.dumps(masked_param(name, value))
    )
    key = name if re.fullmatch(r"\w[\w.-]*", name) else json.dumps(name)
    return f"{key}: {spelled}"


def _filled(arg: str, sets: Sets) -> str:
    for name, value in _group(sets, "args").items():
        arg = arg.replace(f"{{{name}}}", str(value))
    return arg


def _group(sets: Sets, group: str) -> dict[str, JsonValue]:
    return {key.partition(".")[2]: value for key, value in sets.items() if key.startswith(f"{group}.")}
