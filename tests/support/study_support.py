"""A sweep and prices shared by the tests of gk.study and its report."""

import numpy as np
import pandas as pd

TREND = """
param fast = 2..20 step 3
param slow = 10..100 step 15
require fast < slow
if sma(close, fast) > sma(close, slow) { long() } else { short() }
"""


def walk(bars: int = 1000, seed: int = 0, edge: float = 0, freq: str = "B") -> pd.DataFrame:
    """Prices whose returns deviate by 1% from a drift of `edge`, which flips every 50 bars or so."""
    random = np.random.default_rng(seed)
    drift = edge * (-1.0) ** (random.random(bars) < 0.02).cumsum()
    close = 100 * np.cumprod(1 + drift + random.normal(0, 0.01, bars))
    times = pd.date_range("2010-01-04", periods=bars, freq=freq, name="date")
    return pd.DataFrame({"open": np.r_[100, close[:-1]], "close": close}, times)
