"""The settings worth trying here, and a combination of them as a name, an environment and lines to paste."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import JsonValue

from envlag.model.advice import (
    DEVICE,
    THREADS,
    Change,
    Searchable,
    Setting,
    Space,
    Value,
    Wishes,
    check_size,
)
from envlag.model.environment import Environment, Limits
from envlag.model.errors import CannotRunHere
from envlag.model.lock import Lock
from envlag.model.quantities import exact_size
from envlag.model.scenario import Scenario
from envlag.model.secrets import masked, masked_args, masked_param
from envlag.model.shell import quoted

Sets = Mapping[str, JsonValue]

_UNSET = "unset"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_THREADS_OF_BLAS = {"blis": "BLIS_NUM_THREADS", "accelerate": "VECLIB_MAXIMUM_THREADS"}
_THREADS_OF_PACKAGE = {"tensorflow": "TF_NUM_INTRAOP_THREADS", "numba": "NUMBA_NUM_THREADS"}
# Of a stranger's script, only the name of a setting is known.
_CHANGES_LEARNING = re.compile(
    r"batch|epoch|precision|dtype|rollout_fragment|(^|[._-])(bs|lr|learning|passes|width|hidden|layers)", re.I
)


@dataclass
class Situation:
    scenario: Scenario
    environment: Environment
    lock: Lock
    cores: int
    gpus: int
    admit: Callable[[Environment], None]
    """Raises `CannotRunHere`."""
    _left_out: list[str] = field(default_factory=list)

    def space(self, wishes: Wishes) -> Space:
        """A setting from the command line replaces any other that sets the same thing."""
        self._left_out = []
        asked = [self._asked(key, values) for key, values in wishes.vary.items()]
        settings = list(asked)
        for setting in self._usual(wishes):
            if not any(_keys(setting) & _keys(other) for other in settings):
                settings.append(setting)
        names = [setting.name for setting in asked]
        for n, key in enumerate(wishes.vary):
            if names.count(names[n]) > 1:
                settings[n] = settings[n].but(name=key)
        # An argument's one value must still be filled in.
        settings = [s for s in map(self._admitted, settings) if len(s.values) > 1 or s.values[0].sets]
        check_size(len(setting.values) for setting in settings)
        return Space(settings=tuple(settings), left_out=tuple(self._left_out))

    def _usual(self, wishes: Wishes) -> Iterator[Setting]:
        limits = self.environment.limits
        cores = min(self.cores, limits.cores or self.cores, math.ceil(limits.cpus or self.cores))
        for name, offer in self.scenario.vary.items():
            if name in wishes.keep or f"params.{name}" in wishes.vary:
                continue
            if offer.changes_learning and not wishes.change_learning:
                self._left_out.append(f"{name}, which changes what is learned. `--change-learning` adds it.")
            elif offer.at_most == "gpus" and DEVICE in wishes.keep:
                continue
            elif offer.at_most == "gpus" and not self.gpus:
                self._left_out.append(f"{name}: this host has no GPU.")
            else:
                most = {"cores": cores, "gpus": self.gpus, None: math.inf}[offer.at_most]
                yield self._param(name, [v for v in offer.values if not offer.at_most or _number(v) <= most])
        if THREADS not in wishes.keep:
            yield self._threads([*(2**n for n in range(cores.bit_length())), cores])
        own_device = any(offer.at_most == "gpus" for offer in self.scenario.vary.values())
        if self.gpus and DEVICE not in wishes.keep and not own_device:
            counts = (limits.gpus, 0) if limits.gpus else (0, 1)
            first, other = ("gpu" if count else "cpu" for count in counts)
            yield _setting(DEVICE, Value(label=first), [Value(label=other, sets={"limits.gpus": counts[1]})])

    def _asked(self, key: str, values: Sequence[JsonValue]) -> Setting:
        group, _, name = key.partition(".")
        if key == THREADS:
            return self._threads(values)
        if group == "params":
            return self._param(name, values)
        others = [_value(key, value) for value in values]
        if group == "args":
            return _setting(name, others[0], others, bool(_CHANGES_LEARNING.search(name)))
        now = self.environment.env.get(name) if group == "env" else getattr(self.environment.limits, name)
        learning = group == "env" and bool(_CHANGES_LEARNING.search(name))
        return _setting(name, _start(key, now), others, learning)

    def _param(self, name: str, values: Iterable[JsonValue]) -> Setting:
        key, params = f"params.{name}", self.scenario.params | self.environment.params
        guessed = Searchable(values=(), changes_learning=bool(_CHANGES_LEARNING.search(name)))
        offer = self.scenario.vary.get(name, guessed)
        others: list[Value] = []
        lacking: dict[str, list[str]] = {}
        for value in values:
            each = _value(key, value, {"limits.gpus": value} if offer.at_most == "gpus" else {})
            if (package := offer.needs.get(each.label)) and not self._holds(package):
                lacking.setdefault(package, []).append(each.label)
            else:
                others.append(each)
        for package, labels in lacking.items():
            self._left_out.append(f"{name} {', '.join(labels)}: the environment has no {package}.")
        return _setting(name, _start(key, params.get(name)), others, offer.changes_learning)

    def _threads(self, counts: Sequence[JsonValue]) -> Setting:
        env = self.environment.env
        names = [*_THREAD_VARIABLES, *filter(None, [_THREADS_OF_BLAS.get(self.lock.blas or "")])]
        names += [name for package, name in _THREADS_OF_PACKAGE.items() if self._holds(package)]
        others = [
            Value(label=str(count), sets={f"env.{name}": str(count) for name in names}, number=_number(count))
            for count in counts
        ]
        given = {env[name] for name in names if name in env}
        if not given:
            return _setting(THREADS, Value(label="default"), others)
        others.append(Value(label="default", sets={f"env.{name}": None for name in names if name in env}))
        agreed = len(given) == 1 and _THREAD_VARIABLES[0] in env
        return _setting(THREADS, _start(THREADS, given.pop() if agreed else "as given"), others)

    def _holds(self, package: str) -> bool:
        return bool({package, f"{package}-cpu", f"{package}-gpu"} & self.lock.distributions.keys())

    def _admitted(self, setting: Setting) -> Setting:
        values = list(setting.values[:1])
        for value in setting.values[1:]:
            try:
                self.admit(environment_with(self.environment, value.sets))
                values.append(value)
            except CannotRunHere as error:
                self._left_out.append(f"{setting.name} {value.label}: {error.what}")
        return setting.but(values=values)


def _setting(name: str, start: Value, others: Iterable[Value], changes_learning: bool = False) -> Setting:
    by_label: dict[str, Value] = {}
    for value in (start, *others):
        by_label.setdefault(value.label, value)
    values = (_without_secret(name, value, number) for number, value in enumerate(by_label.values(), 1))
    return Setting(name=name, values=tuple(values), changes_learning=changes_learning)


def _without_secret(name: str, value: Value, number: int) -> Value:
    """Labels name the cells, so masked ones are told apart by their number."""
    label = value.label if value.label == _UNSET else masked(name, value.label)
    if value.label.startswith(("[", "{")):
        with suppress(ValueError):
            if (hidden := masked_param(name, plain := json.loads(value.label))) != plain:
                label = json.dumps(hidden)
    if label == value.label:
        return value
    return value.but(label=label if number == 1 else f"{label}-{number}", number=None)


def _keys(setting: Setting) -> set[str]:
    return {key for value in setting.values for key in value.sets}


def _start(key: str, value: JsonValue) -> Value:
    return _value(key, value).but(sets={})


def _value(key: str, value: JsonValue, also: Mapping[str, JsonValue] | None = None) -> Value:
    if value is None:
        label = _UNSET
    elif key in ("limits.memory", "limits.shm") and isinstance(value, int):
        label = exact_size(value)
    else:
        label = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
    number = _number(value)
    return Value(
        label=label,
        sets={key: value, **(also or {})},
        number=number if number < math.inf else None,
    )


def _number(value: JsonValue) -> float:
    """Infinite for anything else."""
    try:
        number = float(str(value))
    except ValueError:
        return math.inf
    return number if math.isfinite(number) else math.inf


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
    return environment.but(
        env={name: value for name, value in env.items() if value is not None},
        limits=Limits.model_validate({key: value for key, value in limits.items() if value is not None}),
        params=environment.params | _group(sets, "params"),
    )


def scenario_with(scenario: Scenario, sets: Sets) -> Scenario:
    command, args = ([_filled(word, sets) for word in words] for words in (scenario.command, scenario.args))
    return scenario.but(command=command, args=args)


def commands(settings: Sequence[Setting], point: Sequence[int], scenario: Scenario) -> tuple[str, ...]:
    changed = {k: v for s, n in zip(settings, point, strict=True) if n for k, v in s.values[n].sets.items()}
    return tuple(_commands(changed, sets_of(settings, point), scenario.words))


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
