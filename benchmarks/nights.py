"""How often a night's own rule raises an alarm, on simulated noise."""

from collections.abc import Iterator
from random import Random

from benchmarks import machines
from benchmarks.rows import Row
from envlag.model.night import Status
from envlag.model.verdict import Verdict
from envlag.stats.alarm import rule
from envlag.stats.verdict import MOST_ROUNDS, judge

NIGHTS, LOCKS = 1000, 20


def cell(noise: machines.Noise, random: Random, gap: float, known: float = 1.0, rounds: int = 0) -> Status:
    """Tonight is `gap` times slower than the accepted lock, and a known regression's lock `known` times.

    `rounds` is the cell's budget, of which the first comparison gets half. Without it there is no limit.
    """
    left = rounds or 3 * MOST_ROUNDS

    def compare(ratio: float, most: int) -> Verdict:
        nonlocal left
        launches = machines.rounds(noise, random, lambda: ratio)
        verdict = judge([next(launches) for _ in range(max(2, min(most, MOST_ROUNDS)))])
        left -= verdict.rounds
        return verdict

    def measure(stage: str) -> Verdict:
        return compare(gap if stage == "repeat" else gap / known, left // 2 if stage == "further" else left)

    return rule(compare(gap, left // 2), measure, "none" if known == 1 else "other_lock").status


def alarmed_nights(noise: machines.Noise, nights: int = NIGHTS) -> tuple[int, int]:
    """Nights with any alarm, and those that would have had one without the repeat."""
    random = Random(0)
    seen = [{cell(noise, random, 1) for _ in range(LOCKS)} for _ in range(nights)]
    return sum("regression" in s for s in seen), sum(bool(s & {"regression", "not_repeated"}) for s in seen)


def alarms(gap: float, known: float = 1.0, rounds: int = 0, nights: int = NIGHTS) -> float:
    random = Random(0)
    return (
        sum(cell(machines.recorded, random, gap, known, rounds) == "regression" for _ in range(nights))
        / nights
    )


def measure() -> Iterator[Row]:
    for noise in (machines.recorded, machines.heavy_tailed, machines.drifting):
        false, unrepeated = alarmed_nights(noise)
        what = f"nights with an alarm, {LOCKS} harmless locks, {noise.__name__.replace('_', '-')} noise"
        measured = f"{false} of {NIGHTS} ({unrepeated} without the repeat)"
        yield Row(what, measured, "at most 1%", false <= NIGHTS / 100)
    caught = alarms(2)
    yield Row("2x regression caught", f"{caught:.1%}", "at least 99%", caught >= 0.99)
    for rounds in (24, 16):
        yield Row(f"the same with a budget of {rounds} rounds", f"{alarms(2, rounds=rounds):.1%}", "", None)
    yield Row("1.25x regression caught", f"{alarms(1.25):.1%}", "", None)
    yield Row("a further 2x on top of a known 5x caught", f"{alarms(10, known=5):.1%}", "", None)
    yield Row("a known 5x raises a new alarm", f"{alarms(5, known=5):.1%}", "", None)
