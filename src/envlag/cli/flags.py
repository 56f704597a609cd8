"""Flags as typed -> checked values. Invoke hands over text, and its own conversions end in tracebacks."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from envlag.measure.opening import Options
from envlag.model.errors import BadInput
from envlag.model.host import RuntimeName
from envlag.model.matrix import Matrix
from envlag.model.quantities import parse_duration
from envlag.model.run import Metric
from envlag.model.verdict import Word
from envlag.store.runs import RunFolder, without_credentials
from envlag.store.spread import open_run

_Choice = TypeVar("_Choice", bound=str)
_RUNTIMES: tuple[RuntimeName, ...] = ("docker", "local")
_METRICS: tuple[Metric, ...] = ("time", "memory")
_WORDS: tuple[Word, ...] = ("slower", "faster", "inconclusive")


def _choice(flag: str, text: str, choices: Sequence[_Choice]) -> _Choice:
    for choice in choices:
        if choice == text.strip().lower():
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


def options(
    *,
    runtime: str = "",
    budget: str = "",
    metric: str = "",
    margin: str = "",
    refresh: bool = False,
    min_gap: str = "",
    newest: bool = False,
) -> Options:
    try:
        seconds = parse_duration(budget) if budget else None
    except ValueError as error:
        raise BadInput(f"`--budget`: {error}.") from error
    usual = Options()
    return Options(
        runtime=_choice("runtime", runtime, _RUNTIMES) if runtime else None,
        budget=seconds,
        metric=_choice("metric", metric, _METRICS) if metric else usual.metric,
        margin=_number("margin", margin, 0, 1, "a share, such as 0.05 or 5%") if margin else usual.margin,
        refresh=refresh,
        min_gap=_number("min-gap", min_gap, 1, 1e6, "a ratio above 1, such as 1.25")
        if min_gap
        else usual.min_gap,
        newest=newest,
    )


def failing_words(text: str) -> set[Word]:
    return {_choice("fail-on", word, _WORDS) for word in text.split(",")} if text else set()


def required(**flags: str) -> None:
    if missing := [f"`--{name}`" for name, text in flags.items() if not text]:
        raise BadInput(
            f"{' and '.join(missing)} must be given.",
            f"{'Each' if missing[1:] else 'It'} takes an environment file, a paste such as `pip freeze`,"
            " `image:TAG` or `python:PATH`.",
        )


def resumed(
    text: str, given: Options, typed: Mapping[str, object], described: Callable[[], Matrix] | None = None
) -> RunFolder:
    """The stored run says what is measured. Flags may be repeated, but may not contradict it.

    `typed` holds the flags that are fields of the plan, and `described` reads those that make its matrix.
    """
    folder = open_run(text)
    plan = folder.plan()
    for field in ("runtime", *(field for field, flag in typed.items() if flag)):
        if getattr(given, field) not in (None, stored := getattr(plan, field)):
            flag = f"--{field.replace('_', '-')}"
            was = f"with `{flag} {stored}`" if stored else f"without `{flag}`"
            raise BadInput(f"{text} was run {was}.", f"Leave out `{flag}`, or start a new run.")
    if described and not _describes(described, plan.matrix):
        raise BadInput(
            f"The flags describe other environments or another scenario than {text} measured.",
            "Give `--resume` alone, with `--budget` if you like, or start a new run.",
        )
    return folder


def _describes(described: Callable[[], Matrix], stored: Matrix) -> bool:
    try:
        matrix = without_credentials(described())
    except BadInput:
        return False
    # A capture is stored as it was fitted to this host.
    cells = ([cell.environment.host or cell for cell in each.cells] for each in (matrix, stored))
    return matrix.scenarios == stored.scenarios and next(cells) == next(cells)
