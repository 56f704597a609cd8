"""`history` over years of nights, as a whole command. Tests use the made-up nights too."""

import itertools
import statistics
import tempfile
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks import machines
from benchmarks.program import timed
from benchmarks.rows import Row
from envlag.model.difference import Difference
from envlag.model.explanation import Cause
from envlag.model.frozen import digest
from envlag.model.host import Gpu, Host
from envlag.model.night import CellNight, Changed, Night, ScenarioNight
from envlag.model.verdict import Verdict
from envlag.store.nights import State

START = datetime(2023, 1, 1, 2, 17, tzinfo=UTC)


def _host(number: int, night: int) -> Host:
    return Host(
        id=digest(number),
        system="Linux",
        kernel=f"6.8.0-{40 + night // 150}",
        machine="x86_64",
        cpu=("Made-up CPU A", "Made-up CPU B")[number],
        cores=32,
        memory=128 * 1024**3,
        engine="Docker 27.3, overlay2",
        gpus=(Gpu(name="Made-up GPU", uuid=f"GPU-{number}", memory=24 * 1024**3),),
        driver="550.54" if night < 640 else "570.86",
    )


def _cell(number: int, scenarios: int, random: Random) -> Iterator[CellNight]:
    """Packages change on half of the nights, and are accepted on every 60th. A new driver costs 1.6x."""
    changes: dict[str, Changed] = {}
    cause: Cause | None = None
    since: date | None = None
    for night in itertools.count():
        if night % 60 == 0:
            changes, cause, since = {}, None, None
        elif random.random() < 0.5:
            name = f"package-{random.randrange(80)}"
            changes[name] = ("package", name, f"1.{night // 60}.0", f"1.{night // 60}.{night % 60}")
            if not cause and random.random() < 0.01:
                before, after = changes[name][2:]
                found = Difference(kind="package", name=name, before=before, after=after)
                cause, since = Cause(difference=found, share=1), (START + timedelta(night)).date()
        host, today = int(random.random() < 0.3), (START + timedelta(night)).date()
        each = []
        for scenario in range(scenarios):
            noise = statistics.median(itertools.islice(machines.recorded(random), 3))
            cost = (1 + scenario + number / 10) * (1 + host / 2) * (1.6 if night >= 640 else 1) * noise
            slow = bool(cause) and scenario == 0
            ratio = (2.5 if slow else 1) * random.lognormvariate(0, 0.03) if changes else 1
            interval = (ratio / 1.05, ratio * 1.05)
            word, status = ("slower", "regression" if since == today else "known") if slow else ("same",) * 2
            verdict = Verdict(
                word=word, ratio=ratio, interval=interval, confidence=0.99, rounds=12, final=True
            )
            each.append(
                ScenarioNight(
                    scenario=f"scenario-{scenario}",
                    status=status if changes else "unchanged" if night else "first",
                    code=digest(scenario),
                    verdict=verdict if changes else None,
                    accepted_cost=cost,
                    cost=cost * ratio,
                    causes=(cause,) if slow else (),
                    since=since if slow else None,
                    runs=(f"cells/cell-{number}/{today}T0217-nightly",),
                )
            )
        yield CellNight(
            cell=f"cell-{number}",
            host=_host(host, night),
            runtime="docker",
            accepted=digest(number, night // 60),
            lock=digest(number, changes),
            differences=tuple(changes.values()),
            scenarios=tuple(each),
            launches=24,
            seconds=300,
        )


def record(root: Path, nights: int, cells: int, scenarios: int = 1) -> None:
    random, state = Random(0), State.of(root, "made-up")
    series = [_cell(number, scenarios, random) for number in range(cells)]
    for night in range(nights):
        records = tuple(map(next, series))
        state.write_night(Night(matrix="made-up", started=START + timedelta(night), cells=records))


def measure() -> Iterator[Row]:
    for scenarios, variants in ((1, [(), ("--json",)]), (3, [()])):
        with tempfile.TemporaryDirectory(prefix="envlag-bench-") as root:
            record(Path(root), 1000, 50, scenarios)
            words = "history", "--state", root, "--out", f"{root}/history.html"
            for flags in variants:
                seconds, memory = sorted(timed(*words, *flags) for _ in range(3))[1]
                what = f"{' '.join(['history', *flags])}, 1,000 nights of 50 cells x {scenarios}, median of 3"
                target = (
                    ("under 5s and 500 MB", seconds < 5 and memory < 500) if scenarios == 1 else ("", None)
                )
                yield Row(what, f"{seconds:.1f}s, {memory:.0f} MB", *target)
