"""The flags of `nightly`, as typed -> checked values."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Self

from envlag.config import values
from envlag.config.keys import read_value
from envlag.config.selection import select
from envlag.jobs.flags import Flags
from envlag.jobs.nightly.answer import FAILING
from envlag.measure.options import Options
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.store.night_folders import PLAN, NightFolder
from envlag.store.nights import state_root
from envlag.store.runs import without_credentials
from envlag.text.nodes import argument

_EARLIEST_ZONE = timedelta(hours=14)


@dataclass(frozen=True)
class Settings:
    subject: Matrix | NightFolder
    """This shard's cells, or the night to resume."""
    options: Options
    state: Path
    accept: bool = False
    as_of: date | None = None
    shard: tuple[int, int] | None = None
    keep: int | None = None
    cluster: str = ""
    junit: Path | None = None
    failing: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, flags: Flags, *, accept: bool, as_of: str, state: str, shard: str, keep: str, junit: str
    ) -> Self:
        if keep and not re.fullmatch(r"0*[1-9][0-9]{0,8}", keep.strip()):
            raise BadInput(f"`--keep` cannot be {keep!r}.", "Give a number of nights, 1 or more.")
        if accept and flags.resume:
            raise BadInput("`--accept` measures nothing, so `--resume` does not go with it.")
        day, part, root = _day(as_of) if as_of else None, _shard(shard) if shard else None, state_root(state)
        given = {"as_of": day, "shard": part, "state": root if state else None}
        return cls(
            options=flags.options(),
            failing=flags.failing(list(FAILING)),
            junit=_junit_file(junit) if junit else None,
            subject=_resumed(flags, given) if flags.resume else _chosen(flags, part),
            state=root,
            accept=accept,
            as_of=day,
            shard=part,
            keep=int(keep) if keep else None,
            cluster=flags.cluster,
        )


def _junit_file(text: str) -> Path:
    """Checked in the evening, so that the morning does not find it missing."""
    file = Path(text).expanduser().absolute()
    nearest = next(parent for parent in file.parents if os.path.exists(parent))
    if os.path.isdir(file) or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"`--junit` cannot write {file}.", "Give a file in a folder of yours.")
    return file


def _chosen(flags: Flags, shard: tuple[int, int] | None) -> Matrix:
    matrix = replace(flags, only=()).chosen_matrix()
    # `select` always keeps the first cell as a baseline, and a night has no use for one.
    forwards, also = (
        select(each, flags.only).cells for each in (matrix, matrix.but(cells=matrix.cells[::-1]))
    )
    index, shards = shard or (1, 1)
    return matrix.but(
        cells=[cell for cell in forwards if cell in also][index - 1 :: shards],
        scenarios=[each.but(same_work=True) if flags.same_work else each for each in matrix.scenarios],
    )


def _resumed(flags: Flags, given: Mapping[str, object]) -> NightFolder:
    """Flags may be repeated, but may not contradict the stored night."""
    if not (folder := NightFolder.find(text := flags.resume)):
        raise BadInput(
            f"{text} is not a night's folder: it has no {PLAN}.", "`envlag list` shows the nights."
        )
    plan, options = folder.plan(), flags.options()
    typed = {key: getattr(options, key) for key in ("runtime", "metric", "margin") if getattr(flags, key)}
    others = [key for key, value in {**given, **typed}.items() if value not in (None, getattr(plan, key))]
    if flags.same_work and not all(scenario.same_work for scenario in plan.matrix.scenarios):
        others.append("same_work")
    if others:
        flag = f"`--{others[0].replace('_', '-')}`"
        raise BadInput(f"{text} was run with another {flag}.", f"Leave out {flag}, or start a new night.")
    if flags.matrix or flags.only:
        matrix = without_credentials(_chosen(flags, plan.shard))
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
