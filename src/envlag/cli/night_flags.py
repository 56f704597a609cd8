"""The flags of `nightly`, as typed -> checked values."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from envlag.config import values
from envlag.config.keys import read_value
from envlag.config.selection import select
from envlag.jobs.flags import Flags
from envlag.jobs.nightly.night import Settings, sharded
from envlag.measure.options import Options
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.night import SLOWER, Status
from envlag.store.night_folders import PLAN, NightFolder
from envlag.store.nights import state_root
from envlag.store.runs import without_credentials
from envlag.text.nodes import argument

_FAILING: dict[str, tuple[Status, ...]] = {
    "slower": SLOWER,
    "new": ("regression",),
    "faster": ("faster",),
    "inconclusive": ("inconclusive",),
}
_EARLIEST_ZONE = timedelta(hours=14)


def settings(options: Options, *, state: str, as_of: str, shard: str, keep: str) -> Settings:
    if keep and not re.fullmatch(r"0*[1-9][0-9]{0,8}", keep.strip()):
        raise BadInput(f"`--keep` cannot be {keep!r}.", "Give a number of nights, 1 or more.")
    return Settings(
        options=options,
        state=state_root(state),
        as_of=_day(as_of) if as_of else None,
        shard=_shard(shard) if shard else None,
        keep=int(keep) if keep else None,
    )


def failing(text: str) -> set[Status]:
    words = [word.strip().lower() for word in text.split(",")] if text else []
    if unknown := [word for word in words if word not in _FAILING]:
        raise BadInput(f"`--fail-on` cannot be {unknown[0]!r}.", "Give slower, new, faster or inconclusive.")
    return {status for word in words for status in _FAILING[word]}


def junit_file(text: str) -> Path | None:
    """Checked in the evening, so that the morning does not find it missing."""
    if not text:
        return None
    file = Path(text).expanduser().absolute()
    nearest = next(parent for parent in file.parents if os.path.exists(parent))
    if os.path.isdir(file) or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"`--junit` cannot write {file}.", "Give a file in a folder of yours.")
    return file


def chosen(name: str, only: list[str], options: Options, trust_paste: bool) -> Matrix:
    matrix = Flags(matrix=name, metric=options.metric, trust_paste=trust_paste).chosen_matrix()
    # `select` always keeps the first cell as a baseline, and a night has no use for one.
    backwards = matrix.model_copy(update={"cells": matrix.cells[::-1]})
    forwards, also = select(matrix, only).cells, select(backwards, only).cells
    return matrix.model_copy(update={"cells": tuple(cell for cell in forwards if cell in also)})


def resumed(
    text: str, given: Settings, typed: Mapping[str, object], described: Callable[[], Matrix] | None
) -> NightFolder:
    """Flags may be repeated, but may not contradict the stored night."""
    if typed["accept"]:
        raise BadInput("`--accept` measures nothing, so `--resume` does not go with it.")
    if not (folder := NightFolder.find(text)):
        raise BadInput(
            f"{text} is not a night's folder: it has no {PLAN}.", "`envlag list` shows the nights."
        )
    plan, options = folder.plan(), given.options
    values = {"runtime": options.runtime, "as_of": given.as_of, "shard": given.shard}
    usual = {"metric": options.metric, "margin": options.margin, "state": given.state}
    for field, value in (values | {key: value for key, value in usual.items() if typed[key]}).items():
        if value not in (None, getattr(plan, field)):
            flag = f"`--{field.replace('_', '-')}`"
            raise BadInput(f"{text} was run with another {flag}.", f"Leave out {flag}, or start a new night.")
    if described:
        matrix = without_credentials(sharded(described(), plan.shard))
        if (matrix.cells, matrix.scenarios) != (plan.matrix.cells, plan.matrix.scenarios):
            raise BadInput(
                f"The flags describe other cells or scenarios than {text} measured.",
                "Give `--resume` alone, or start a new night.",
            )
    return folder


def _day(text: str) -> date:
    day = read_value(values.day, argument(text, flag="--as-of"))
    if day > (datetime.now(UTC) + _EARLIEST_ZONE).date():
        raise BadInput(f"`--as-of` is {day}, which has not come yet.", "Give a past night, or leave it out.")
    return day


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(f"`--shard` cannot be {text!r}.", "Give I/N, with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])
