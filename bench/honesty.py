"""Three trials of whether a search finds what is there, and only that. Every series comes from a seed.

    PYTHONPATH=python GK_LIBRARY=build/libgk.so python3 bench/honesty.py

It prints a line for each trial, and the exit status is 1 if one misses its mark. The tests run smaller ones.
"""

import sys
from collections.abc import Sequence
from typing import Any

import gk
import numpy as np
from numpy.typing import NDArray

Prices = dict[str, NDArray[np.float64]]
Condition = tuple[int, int]  # its kind, as in CONDITION, and its length

SEEN, HELD, YEAR, VOLATILITY = 3500, 1300, 252, 0.01
CONDITION = """fn condition() {{
    n = between({})
    return choose(close > sma(close, n), close < sma(close, n), close > close[n], close < close[n])
}}
"""


def space(conditions: int, lengths: str) -> str:
    """Long while all of so many conditions hold."""
    test = " and ".join(["condition()"] * conditions)
    return CONDITION.format(lengths) + f"if {test} {{ long() }} else {{ flat() }}\nout held = position > 0"


PAIRS = space(2, "2, 48, 2")  # of 96 conditions


def search(source: str, prices: Prices, **options: Any) -> gk.Result:
    return gk.run(source, prices, by="sharpe", bars_per_year=YEAR, progress=False, **options)


def planted(rule: Sequence[Condition], edge: float, bars: int, seed: int) -> tuple[Prices, NDArray[np.bool_]]:
    """A random walk that gains `edge` on the bar after the rule holds, and gives that back on the others, so
    that holding it gains nothing. Also gives the bars on which the rule's position is open."""
    noise = np.random.default_rng(seed).normal(0, VOLATILITY, bars)
    close, sums, held, times_held = [100.0], [0.0, 100.0], [False], 0
    for bar in range(1, bars):
        levels = [(sums[-1] - sums[-1 - n]) / n if kind < 2 else close[-1 - n] for kind, n in rule if n < bar]
        above = [close[-1] > level for level in levels]
        held.append(above == [kind % 2 == 0 for kind, _ in rule])
        times_held += held[-1]
        share = (times_held + 1) / (bar + 4)
        close.append(close[-1] * (1 + noise[bar] + (edge if held[-1] else -edge * share / (1 - share))))
        sums.append(sums[-1] + close[-1])
    return {"open": np.r_[100, close[:-1]], "close": np.array(close)}, np.array(held)


def with_sharpe(
    rule: Sequence[Condition], sharpe: float, bars: int, seed: int
) -> tuple[Prices, NDArray[np.bool_]]:
    """A plant whose rule should have this yearly Sharpe ratio. Its edge depends on how often it holds."""
    share = 0.2
    for _ in range(3):
        prices, held = planted(rule, sharpe * VOLATILITY / np.sqrt(YEAR * share), bars, seed)
        share = held.mean()
    return prices, held


def false_alarms(series: int, bars: int = 1000, lanes: int = 512, shuffles: int = 19) -> int:
    """How many series of noise get a p-value of 0.05 or less. They drift up, which must not pass."""
    alarms = 0
    for seed in range(series):
        close = 100 * np.cumprod(1 + np.random.default_rng(seed).normal(0.0005, VOLATILITY, bars))
        prices = {"open": np.r_[100, close[:-1]], "close": close}
        found = search(PAIRS, prices, search=lanes, shuffles=shuffles, seed=seed, top=2)
        alarms += found.results["p_value"][0] <= 0.05
    return int(alarms)


def recovered(seeds: int, lanes: int = 2048) -> int:
    """For how many seeds the winner is the planted pair, or as good as: on the holdout, their positions
    have a correlation above 0.5. The rule buys a dip in a rise, with lengths that differ by seed."""
    count = 0
    for seed in range(seeds):
        short, long = 2 * np.random.default_rng(seed).integers([2, 13], [7, 25])
        prices, held = with_sharpe(
            [(1 + 2 * (seed % 2), short), (2 * (seed // 2 % 2), long)], 1.7, SEEN + HELD, seed
        )
        found = search(PAIRS, prices, search=lanes, holdout=HELD / (SEEN + HELD), seed=seed, top=1)
        replayed = search(found.winners[0], prices).arrays["held"]
        count += np.corrcoef(replayed[SEEN:], held[SEEN:])[0, 1] > 0.5
    return int(count)


DEEP = [[(1, 9), (2, 60), (0, 170)], [(3, 4), (0, 30), (3, 110), (2, 220)]]


def deep_scores(rule: Sequence[Condition], seed: int, lanes: int) -> tuple[float, float]:
    """The best Sharpe ratio of a search of so many lanes, and of a sample of ten times as many."""
    source, (prices, _) = space(len(rule), "2, 257"), with_sharpe(rule, 3, SEEN, seed)
    runs = ({"search": lanes}, {"sample": 10 * lanes})
    evolved, sampled = (search(source, prices, seed=seed, top=2, **run).results["sharpe"][0] for run in runs)
    return evolved, sampled


def main() -> int:
    alarms, found = false_alarms(100), recovered(100)
    print(f"noise: {alarms} of 100 series have a p-value of 0.05 or less; the mark is at most 10")
    print(f"a planted pair: recovered for {found} of 100 seeds; the mark is at least 90")
    passed = alarms <= 10 and found >= 90
    for rule in DEEP:
        evolved, sampled = np.array([deep_scores(rule, seed, 16_384) for seed in range(10)]).T
        print(
            f"a plant of {len(rule)} conditions: a search reaches {evolved.mean():.2f} on average, and a "
            f"sample of ten times the lanes {sampled.mean():.2f}; the search does as well for "
            f"{(evolved >= sampled).sum()} of 10 seeds"
        )
        passed &= evolved.mean() >= sampled.mean()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
