"""Turns a confirmation into the answer: each cause's share of the gap, and the arms behind it."""

from collections.abc import Iterator, Mapping, Sequence

from envlag.jobs.why.search.answers import Arm, Cause, Hunt, Mix, Role
from envlag.jobs.why.search.arms import Arms
from envlag.jobs.why.search.ledger import FAST, Ledger
from envlag.jobs.why.search.locate import Lead
from envlag.jobs.why.search.staircase import LEAST_STEP


def apportion(ledger: Ledger, arms: Arms, fresh: Mapping[Mix, Sequence[int]]) -> Hunt:
    only_with = {key: _only_with(ledger, arms, key) for key in arms.leads}

    def ratio(mix: Mix) -> float:
        if mix in fresh:
            # A mix leaves the rounds once its claim is settled, and the host may change after that.
            beside = fresh[FAST][: len(fresh[mix])]
            return ledger.noise.level(fresh[mix]).over(ledger.noise.level(beside))
        return ledger.ratio(mix)

    def added(pair: Lead) -> float:
        return max(ratio(pair.high) - ratio(pair.low), 1e-9)

    # Added first and added last, averaged: for two causes that is the Shapley value.
    effects = {key: added(arms.alone(key)) + added(arms.left_out(key)) for key in arms.leads}
    gap = added(Lead(FAST, ledger.everything))
    directions = (Lead(FAST, arms.fast_with), Lead(arms.slow_without, ledger.everything))
    explained = sum(min(added(pair) / gap, 1) for pair in directions) / 2
    causes = [
        Cause(
            key=key,
            carries=tuple(arms.mixes.ordered(arms.fast_plus(key).difference(arms.leads))),
            share=explained * effects[key] / sum(effects.values()),
            only_with=only_with[key],
        )
        for key in sorted(effects, key=lambda key: -effects[key])
    ]
    listed = tuple(
        Arm(role=role, key=key, mix=mix, ratio=ratio(mix), rounds=len(fresh.get(mix) or ledger.readings[mix]))
        for role, key, mix in _roles(arms)
    )
    return Hunt(outcome="found", causes=tuple(causes), explained=explained, arms=listed)


def _only_with(ledger: Ledger, arms: Arms, key: str) -> tuple[str, ...]:
    last = arms.left_out(key)
    still_slow = max(LEAST_STEP, ledger.ratio(last.high, last.low) ** 0.25)

    def slows(pair: Lead) -> bool:
        return pair == last or ledger.exceeds(pair.high, pair.low, still_slow)

    if slows(arms.alone(key)):
        return ()
    others = {other: arms.left_out(other).low for other in arms.leads if other != key}
    return tuple(other for other, rest in others.items() if not slows(arms.toggled(key, rest)))


def _roles(arms: Arms) -> Iterator[tuple[Role, str | None, Mix]]:
    yield "fast", None, FAST
    yield "slow", None, arms.mixes.everything
    yield "fast_with", None, arms.fast_with
    yield "slow_without", None, arms.slow_without
    for key in arms.leads:
        last, first = arms.left_out(key), arms.alone(key)
        yield "left_out", key, last.low
        if last.high != arms.fast_with:
            yield "control", key, last.high
        if first != last:
            yield "alone", key, first.high
            if first.low != FAST:
                yield "control", key, first.low
