"""What the launches so far suggest of every combination's cost, tried or not: a Gaussian process.

It only steers the search. Nothing is advised on its word.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from envlag.model.advice import Setting

Point = tuple[int, ...]
"""For each setting, the position of a value. All zeros is the starting point."""
_Array = NDArray[np.float64]

# Standard deviations, in log cost: of one setting's effect, of two together, and of what is left.
_ALONE, _IN_PAIRS, _REST = 0.3, 0.35, 0.2
_SCALES = (0.7, 1.4)
_REACH = 1.4  # how many steps apart two numbers still behave alike
# Most launches jitter a little. Some fall in a slow spell, and none in a fast one.
_JITTER, _DRIFT = 0.06, 0.015
_SPELL_SHARE, _SPELL, _SPELL_SPREAD = 0.2, 0.3, 0.22


class Belief:
    def __init__(self, settings: Sequence[Setting], seen: Sequence[tuple[Point, float]]) -> None:
        """`seen` holds points with their costs, in the order of launch."""
        self._likeness = [_likeness(setting) for setting in settings]
        self._points = [point for point, _ in seen]
        logs = np.log([cost for _, cost in seen])
        logs -= logs.mean()
        order = np.arange(len(seen))
        level = 1 + _DRIFT**2 * np.minimum.outer(order, order)
        shape = self._covariance(self._points, self._points)
        fits = {scale**2: _fit(scale**2 * shape + level, logs) for scale in _SCALES}
        self._scale = max(fits, key=lambda scale: fits[scale][0])
        _, self._inverse, self._weights = fits[self._scale]

    def log_ratios(self, points: Sequence[Point], against: Point) -> tuple[_Array, _Array]:
        """The mean and the standard deviation of each point's log cost, less that of `against`."""
        cross = self._covariance(points, self._points) - self._covariance([against], self._points)
        cross *= self._scale
        apart = self._covariance([against], [against])[0, 0] - self._covariance(points, [against])[:, 0]
        variance = 2 * self._scale * apart - ((cross @ self._inverse) * cross).sum(axis=1)
        return cross @ self._weights, np.sqrt(np.maximum(variance, 1e-12))

    def hopes(self, points: Sequence[Point], leader: Point) -> list[float]:
        """By how much each point is expected to beat the leader, counting a loss as nothing."""
        mean, spread = self.log_ratios(points, leader)
        return list(map(float, -mean * ndtr(-mean / spread) + spread**2 * _density(mean, spread**2)))

    def _covariance(self, rows: Sequence[Point], columns: Sequence[Point]) -> _Array:
        one, other = np.array(rows), np.array(columns)
        each = np.array([table[np.ix_(one[:, n], other[:, n])] for n, table in enumerate(self._likeness)])
        alone = each.sum(axis=0)
        pairs = (alone**2 - (each**2).sum(axis=0)) / 2 / max(1, len(each) - 1)
        total: _Array = _ALONE**2 * alone + _IN_PAIRS**2 * pairs + _REST**2 * each.prod(axis=0)
        return total


def _likeness(setting: Setting) -> _Array:
    """Numbers count by their rank, since values mostly double. Words are unrelated."""
    numbers = sorted({value.number for value in setting.values if value.number is not None})
    ranks = [None if value.number is None else numbers.index(value.number) for value in setting.values]
    table = np.eye(len(ranks))
    for row, one in enumerate(ranks):
        for column, other in enumerate(ranks):
            if one is not None and other is not None:
                steps = 3**0.5 * abs(one - other) / _REACH
                table[row, column] = (1 + steps) * np.exp(-steps)  # Matérn 3/2
    return table


def _fit(prior: _Array, logs: _Array) -> tuple[float, _Array, _Array]:
    """The fit's score, inverse covariance and weights. Each launch is judged by the others for a spell."""
    spell = np.full(len(logs), _SPELL_SHARE)
    for _ in range(4):
        noise = _JITTER**2 + spell * _SPELL_SPREAD**2 + spell * (1 - spell) * _SPELL**2
        inverse = np.linalg.inv(prior + np.diag(noise))
        weights = inverse @ (logs - spell * _SPELL)
        surprise = weights / np.diag(inverse) + spell * _SPELL
        doubt = np.maximum(1 / np.diag(inverse) - noise, 0) + _JITTER**2
        calm = np.log(1 - _SPELL_SHARE) + _log_density(surprise, doubt)
        slow = np.log(_SPELL_SHARE) + _log_density(surprise - _SPELL, doubt + _SPELL_SPREAD**2)
        spell = expit(slow - calm)
    return float(np.logaddexp(calm, slow).sum()), inverse, weights


def _log_density(value: _Array, variance: _Array) -> _Array:
    return -(value**2 / variance + np.log(2 * np.pi * variance)) / 2


def _density(value: _Array, variance: _Array) -> _Array:
    return np.exp(_log_density(value, variance))
