"""A task's flags, as typed or as Python values -> what to measure, and its options."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from pathlib import Path, PurePath
from typing import Any, Self, TypeVar, get_args

from envlag.config import thread_inputs
from envlag.config.environments import EnvironmentReader
from envlag.config.matrices import load_matrix
from envlag.config.scenarios import ScriptFlags, apply_flags, scenario_from_flags
from envlag.config.selection import select
from envlag.config.sides import read_sides
from envlag.config.threads import load_thread
from envlag.config.wishes import read_wishes
from envlag.measure.options import Options
from envlag.model.advice import Wishes
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.quantities import parse_duration
from envlag.model.run import Metric
from envlag.model.scenario import Scenario
from envlag.model.trial import Method
from envlag.store import bundled
from envlag.store.checkouts import Repository
from envlag.store.runs import RunFolder, without_credentials
from envlag.store.spread import SpreadFolder, open_run

_Choice = TypeVar("_Choice", bound=str)
_RESUME_ALONE = "Give `--resume` alone, with `--budget` if you like, or start a new run."


@dataclass(frozen=True)
class Flags:
    """As text, and empty when absent. Invoke's own conversions end in tracebacks."""

    matrix: str = ""
    only: Sequence[str] = ()
    env: str = ""
    baseline: str = ""
    candidate: str = ""
    fast: str = ""
    slow: str = ""
    scenario: Sequence[str] = ()

    args: str = ""
    module: str = ""
    command: str = ""
    cost: str = ""
    rate: str = ""
    until: str = ""
    count: str = ""
    for_: str = ""
    deadline: str = ""
    mark: str = ""

    vary: Sequence[str] = ()
    keep: Sequence[str] = ()
    change_learning: bool = False

    metric: str = ""
    method: str = ""
    margin: str = ""
    min_gap: str = ""
    newest: bool = False
    source: str = ""
    same_work: bool = False
    budget: str = ""
    runtime: str = ""
    cluster: str = ""
    build: bool = False
    gpu: bool = False
    refresh: bool = False
    trust_paste: bool = False
    extra: Sequence[str] = ()
    group: Sequence[str] = ()
    cpu_builds: bool = False
    resume: str = ""
    fail_on: str = ""
    json: bool = False

    @classmethod
    def of(cls, **values: object) -> Self:
        """From the API's keywords, of which None is absent."""
        given: dict[str, Any] = {
            name: _as_typed(name, value, type(getattr(cls, name)))
            for name, value in values.items()
            if value is not None
        }
        return cls(**given)

    def options(self) -> Options:
        given: dict[str, Any] = {}
        if self.budget:
            try:
                given["budget"] = parse_duration(self.budget)
            except ValueError as error:
                raise BadInput(f"`--budget`: {error}.") from error
        if self.runtime:
            from envlag.runtimes.choice import RUNTIMES  # slow to load, and `show` has no use for it

            given["runtime"] = _choice("runtime", self.runtime, tuple(RUNTIMES))
        if self.metric:
            given["metric"] = _choice("metric", self.metric, get_args(Metric))
        if self.method:
            given["method"] = _choice("method", self.method, get_args(Method))
            if given["method"] != "whole" and (self.cost or self.rate or self.for_):
                raise BadInput(
                    "With that `--method` a script waits for the others, which its own clock would count.",
                    "Leave out `--method`, or `--cost`, `--rate` and `--for`.",
                )
        if self.margin:
            given["margin"] = _number("margin", self.margin, 0, 1, "a share, such as 0.05 or 5%")
        if self.min_gap:
            given["min_gap"] = _number("min-gap", self.min_gap, 1, 1e6, "a ratio above 1, such as 1.25")
        if self.source:
            given["source"] = Repository.around(Path(self.source).expanduser().absolute()).top
        return Options(refresh=self.refresh, newest=self.newest, same_work=self.same_work, **given)

    def failing(self, words: Sequence[str] = ("slower", "faster", "inconclusive")) -> frozenset[str]:
        """Those of `words` that `--fail-on` names."""
        named = self.fail_on.split(",") if self.fail_on else ()
        return frozenset(_choice("fail-on", word, words) for word in named)

    def required(self, *names: str) -> None:
        """Of flags that take an ENV."""
        if missing := [f"`--{name}`" for name in names if not getattr(self, name)]:
            raise BadInput(
                f"{' and '.join(missing)} must be given.",
                f"{'Each' if missing[1:] else 'It'} takes an environment file, a paste such as `pip freeze`,"
                " the folder of a project or a venv, `image:TAG` or `python:PATH`.",
            )

    def reader(self) -> EnvironmentReader:
        return EnvironmentReader(self.trust_paste, self.extra, self.group, self.cpu_builds)

    def cells(self) -> Matrix:
        """What to lock or build: `--env`, or the cells of `--matrix` that `--only` keeps."""
        if not self.env:
            matrix = load_matrix(self.matrix or bundled.DEFAULT_MATRIX, self.reader())
            self.reader().check_used([cell.environment for cell in matrix.cells])
            return select(matrix, self.only)
        if self.matrix or self.only:
            raise BadInput("`--env` names one environment, so `--matrix` and `--only` do not go with it.")
        return self._of_sides("env")

    def chosen_matrix(self) -> Matrix:
        """With `--scenario` in place of its own scenarios, and the script's flags laid over them."""
        matrix, script, metric = self.cells(), self._script(), self.options().metric
        own = {scenario.name: scenario for scenario in matrix.scenarios}
        chosen = [
            apply_flags(own[text], script, metric)
            if text in own
            else scenario_from_flags(text, script, metric)
            for text in dict.fromkeys(self.scenario or ([""] if self.module or self.command else own))
        ]
        if len({scenario.name for scenario in chosen}) < len(chosen):
            raise BadInput(
                "Two of the scenarios have the same name.", "List them in a matrix file, each with a `name`."
            )
        return matrix.but(scenarios=chosen)

    def subject(self, *sides: str) -> Matrix | RunFolder:
        """What to measure, or the run to resume. `sides` names the flags that stand in for a matrix."""

        def chosen() -> Matrix:
            if not sides:
                return self.chosen_matrix()
            self.required(*sides)
            return self._of_sides(*sides, scenarios=(self._scenario(),))

        if not self.resume:
            return chosen()
        folder = self.resumed()
        describing = [self.matrix, self.only, self.scenario, self.extra, self.group, self.cpu_builds]
        describing += [self.env]
        describing += [getattr(self, side) for side in sides]
        if (any(describing) or self._script() != ScriptFlags()) and not _describes(chosen, folder):
            raise BadInput(
                f"The flags describe other environments or another scenario than {self.resume} measured.",
                _RESUME_ALONE,
            )
        return folder

    def resumed(self) -> RunFolder:
        """The stored run says what is measured. Flags may be repeated, but may not contradict it."""
        folder, given, text = open_run(self.resume), self.options(), self.resume
        plan = folder.plan()
        for field in ("runtime", "metric", "method", "margin", "min_gap", "newest", "source"):
            if getattr(self, field) and getattr(given, field) != (stored := getattr(plan, field)):
                was = f"with `{_flag(field)} {stored}`" if stored else f"without `{_flag(field)}`"
                raise BadInput(f"{text} was run {was}.", f"Leave out `{_flag(field)}`, or start a new run.")
        if isinstance(folder, SpreadFolder) and not self.cluster:
            raise BadInput(f"{text} was run on a cluster.", "Use `envlag run --cluster ADDRESS --resume`.")
        if self.cluster and not isinstance(folder, SpreadFolder):
            raise BadInput(f"{text} was run on one host.", "Leave out `--cluster`, or start a new run.")
        return folder

    def thread(self, text: str, full: bool, inputs: Sequence[str]) -> tuple[Matrix | RunFolder, Options]:
        """What `repro` measures or resumes. A new run's thread is in the options."""
        options = self.options()
        if not self.resume:
            thread, matrix = load_thread(text, full=full, inputs=inputs, trust_paste=self.trust_paste)
            return matrix, replace(options, thread=thread)
        folder = self.resumed()
        if stored := folder.plan().thread:
            if full and not stored.full:
                raise BadInput(
                    f"{self.resume} was run without `--full`.", "Leave out `--full`, or start a new run."
                )
            thread_inputs.check_unchanged(stored.inputs, inputs, self.resume)
        return folder, options

    def wishes(self, subject: Matrix | RunFolder) -> Wishes:
        """What `advise` may vary."""
        matrix = subject if isinstance(subject, Matrix) else subject.plan().matrix
        given = self.vary, self.keep, self.change_learning
        wishes = read_wishes(*given, matrix.scenarios[0], matrix.cells[0].environment)
        if isinstance(subject, RunFolder) and any(given) and wishes != subject.plan().wishes:
            raise BadInput(f"The flags describe another search than {subject.path} began.", _RESUME_ALONE)
        return wishes

    def _script(self) -> ScriptFlags:
        return ScriptFlags(
            self.args,
            self.module,
            self.cost,
            self.rate,
            self.until,
            self.count,
            self.for_,
            self.deadline,
            self.mark,
            self.command,
        )

    def _scenario(self) -> Scenario:
        text, *others = self.scenario or [""]
        if others:
            raise BadInput("`--scenario` takes one scenario here.", "`run` measures several.")
        return scenario_from_flags(text, self._script(), self.options().metric)

    def _of_sides(self, *sides: str, scenarios: Sequence[Scenario] = ()) -> Matrix:
        texts = [getattr(self, side) for side in sides]
        cells = read_sides(texts, self.reader(), self.env if sides[1:] else "")
        if len({cell.name for cell in cells}) < len(cells):
            cells = [cell.but(name=side) for cell, side in zip(cells, sides, strict=True)]
        return Matrix(name=" and ".join(cell.name for cell in cells), cells=cells, scenarios=scenarios)


def _describes(described: Callable[[], Matrix], folder: RunFolder) -> bool:
    try:
        matrix, stored = without_credentials(described()), folder.plan().matrix
    except BadInput:
        return False
    # A capture is stored as it was fitted to this host.
    cells = ([cell.environment.host or cell for cell in each.cells] for each in (matrix, stored))
    # A run goes on in its own working folder, from wherever its script is named now.
    scenarios = (
        [scenario.but(working_folder=None) for scenario in each.scenarios] for each in (matrix, stored)
    )
    return next(scenarios) == next(scenarios) and next(cells) == next(cells)


def _flag(name: str) -> str:
    return f"--{name.rstrip('_').replace('_', '-')}"


def _choice(flag: str, text: str, choices: Sequence[_Choice]) -> _Choice:
    for choice in choices:
        if choice == text.strip().lower().replace("-", "_"):
            return choice
    raise BadInput(f"`--{flag}` cannot be {text!r}.", f"Give {', '.join(choices[:-1])} or {choices[-1]}.")


def _number(flag: str, text: str, low: float, high: float, example: str) -> float:
    try:
        number = float(text.strip().rstrip("x%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not low < number <= high:
        raise BadInput(f"`--{flag}` cannot be {text!r}.", f"Give {example}.")
    return number


def _as_typed(name: str, value: object, kind: type) -> object:
    """A Python value is spelled as its flag would be, so that one reader checks both."""
    if kind is bool:
        if value not in (True, False):
            raise BadInput(f"`{name}` cannot be {value!r}.", "Give True or False.")
        return bool(value)
    if name == "args":  # the space tells no arguments from an absent flag
        return " " + (
            value if isinstance(value, str) and "\0" not in value else shlex.join(_words(name, value))
        )
    if name == "command" and not isinstance(value, str):
        value = shlex.join(_words(name, value))
    if name == "vary" and isinstance(value, Mapping):
        value = [f"{key}={','.join(map(_varied, _items(each)))}" for key, each in value.items()]
    texts = _words(name, value) if kind is tuple or name == "fail_on" else [_text(name, value)]
    if "" in texts:
        raise BadInput(f"`{_flag(name)}` is empty.", "Give it a value, or leave it out.")
    return tuple(texts) if kind is tuple else ",".join(texts)


def _items(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return [value]


def _words(name: str, value: object) -> list[str]:
    return [_text(name, each) for each in _items(value)]


def _varied(value: object) -> str:
    """One field of a line of CSV."""
    text = (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else _text("vary", value)
    )
    return '"' + text.replace('"', '""') + '"'


def _text(name: str, value: object) -> str:
    text: object = value
    if isinstance(value, os.PathLike):
        text = os.fsdecode(value)
        if name in ("matrix", "scenario") and PurePath(text).stem == text:
            text = f"./{text}"  # or a bundled one of that name would win
    elif isinstance(value, timedelta):
        return _text(name, value.total_seconds())
    elif isinstance(value, re.Pattern) and value.flags == re.UNICODE:
        text = value.pattern
    elif isinstance(value, Real) and not isinstance(value, bool):
        text = str(value)
        text = f"{Decimal(text):f}" if "e" in text else text  # a duration has no exponent
    if not isinstance(text, str) or "\0" in text:
        raise BadInput(f"`{name}` cannot be {value!r}.", f"Give the text that `{_flag(name)}` takes.")
    return text
