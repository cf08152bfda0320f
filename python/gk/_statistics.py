"""The tests of a sweep, on plain arrays. Sharpe ratios here are per bar, not per year."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from ._errors import MachineError
from ._library import Array, Progress

_MOST_SPLITS = math.comb(16, 8)
_TIE = 1e-9  # scores closer than this differ by rounding
_SPARSEST_GRID = 10  # points for each lane


@dataclasses.dataclass(frozen=True)
class Sums:
    """Sums by segment, from which a Sharpe ratio follows for any set of segments."""

    counts: Array  # [segment]: how many returns
    totals: Array  # [segment, lane]: their sum
    squares: Array  # and the sum of their squares

    @classmethod
    def of(cls, counts: Array, means: Array, deviations: Array) -> "Sums":
        n = counts[:, None]
        return cls(counts, n * means, (n - 1) * deviations**2 + n * means**2)

    def sharpe(self, first: int = 0, end: int | None = None) -> Array:
        """Of each lane, over the segments from `first` to before `end`."""
        parts = (self.counts, self.totals, self.squares)
        return _sharpe(*(part[first:end].sum(axis=0) for part in parts))


def _sharpe(count: Array, total: Array, squares: Array) -> Array:
    """0 for returns that never vary, as when a lane stays out of the market."""
    spread = squares - total**2 / count
    deviation = np.sqrt(np.where(spread > 1e-10 * squares, spread, np.inf) / (count - 1))
    return np.asarray(total / count / deviation)


def sharpe_of(returns: Array) -> float:
    return float(_sharpe(np.asarray(len(returns)), returns.sum(), (returns**2).sum()))


def first_best(scores: Array) -> Array:
    """Along the last axis, the first that ties with the largest."""
    return np.asarray((scores >= scores.max(axis=-1, keepdims=True) - _TIE).argmax(axis=-1))


def expected_best(trials: int, deviation: float) -> float:
    """The largest Sharpe ratio to expect of so many trials with no edge, whose ratios have that deviation."""
    if trials < 2:
        return 0.0
    quantile = NormalDist().inv_cdf
    gamma = np.euler_gamma
    return -deviation * ((1 - gamma) * quantile(1 / trials) + gamma * quantile(1 / (trials * math.e)))


def confidence(returns: Array, benchmark: float = 0) -> float:
    """The probability that the true Sharpe ratio is above `benchmark`, allowing for skew and fat tails."""
    sharpe = sharpe_of(returns)
    if not sharpe:
        return math.nan
    standard = (returns - returns.mean()) / returns.std()
    variance = 1 - np.mean(standard**3) * sharpe + (np.mean(standard**4) - 1) / 4 * sharpe**2
    return NormalDist().cdf((sharpe - benchmark) * math.sqrt((len(returns) - 1) / max(variance, 1e-300)))


def _halves(segments: int) -> Array:
    """A row of 0 and 1 for each split of the segments into halves, or for a sample if there are too many."""
    if math.comb(segments, segments // 2) > _MOST_SPLITS:
        rows = np.tile(np.arange(segments) % 2.0, (_MOST_SPLITS // 2, 1))
        return np.random.default_rng(0).permuted(rows, axis=1)
    chosen = np.array(list(itertools.combinations(range(1, segments), segments // 2)))
    rows = np.zeros((len(chosen), segments))
    np.put_along_axis(rows, chosen, 1, axis=1)
    return rows


def cross_validate(sums: Sums, progress: Progress | None = None) -> tuple[Array, Array, Array, Array]:
    """For each half of the segments: its best lane, that lane's Sharpe ratio there and in the other half,
    and its rank in the other half, between 0 and 1. Lanes that tie share the mean of their ranks."""
    halves, lanes = _halves(len(sums.counts)), sums.totals.shape[1]
    block = max(8, (1 << 17) // lanes)
    found = []
    for first in range(0, len(halves), block):
        weights = np.concatenate([halves[first : first + block], 1 - halves[first : first + block]])
        # Over the same bars, this orders the lanes as the Sharpe ratio does, for half the arithmetic.
        scores, roots = weights @ sums.totals, weights @ sums.squares
        roots += 1e-300
        scores /= np.sqrt(roots, out=roots)
        rows = np.arange(len(weights))
        best = np.roll(first_best(scores), len(weights) // 2)  # of each row's complement
        own = scores[rows, best]
        above = np.array([np.count_nonzero(scores[row] > own[row] + _TIE) for row in rows])
        below = np.array([np.count_nonzero(scores[row] < own[row] - _TIE) for row in rows])
        inside, outside = (
            _sharpe(w @ sums.counts, (w * sums.totals.T[best]).sum(1), (w * sums.squares.T[best]).sum(1))
            for w in (1 - weights, weights)
        )
        found.append((best, inside, outside, (lanes + 1 + below - above) / (2 * (lanes + 1))))
        if progress and block < len(halves) // 64:
            progress(first / len(halves))
    best, inside, outside, ranks = map(np.concatenate, zip(*found, strict=True))
    return best, inside, outside, ranks


def among_neighbours(params: Sequence[Array], values: Array) -> Array:
    """The mean over each lane and those within a step of it in every parameter. Where the lanes are too few
    to fill a grid, its neighbours are the nearest, two for each parameter."""
    try:
        from scipy import ndimage, spatial
    except ImportError:
        raise MachineError("stability needs SciPy: install gk with its extra, as gk[report]") from None
    steps = [step for param in params if (step := np.unique(param, return_inverse=True)[1]).any()]
    shape = [int(step.max()) + 1 for step in steps]
    if not steps:
        return values
    if math.prod(shape) <= _SPARSEST_GRID * len(values):
        points = np.ravel_multi_index(steps, shape)
        grids = (
            np.bincount(points, w, math.prod(shape)).reshape(shape) for w in (values, np.ones(len(values)))
        )
        total, count = (ndimage.uniform_filter(grid, 3, mode="constant").ravel()[points] for grid in grids)
        return np.asarray(total / count)
    coords = np.column_stack(steps) / shape
    _, nearest = spatial.KDTree(coords).query(coords, min(2 * len(steps) + 1, len(values)), workers=-1)
    return np.asarray(values[nearest].mean(axis=1))
