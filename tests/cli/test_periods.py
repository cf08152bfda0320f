"""The helpers for days, weeks and months, against pandas."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from market import OHLC, PRICES, assert_close, random_bars, run

PERIODS = [("new_day", "D"), ("new_week", "W-SUN"), ("new_month", "M")]


def uneven_bars(count):
    """Bars from 1890 on, an hour to a year apart. Many have the weekday or the day of the bar before."""
    rng = np.random.default_rng(1)
    hours = rng.choice([1, 5, 24, 48, 6 * 24, 7 * 24, 8 * 24, 28 * 24, 31 * 24, 365 * 24], count)
    bars = random_bars(count, 1).assign(
        date=pd.Timestamp("1890-01-01") + pd.to_timedelta(hours.cumsum(), "h")
    )
    bars[PRICES] = bars[PRICES].mask(rng.random((count, 1)) < [0.3, 0.3, 0, 0.3])
    return bars


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize(("starts", "rule"), PERIODS)
def test_periods_across_gaps_and_missing_prices(gkrun, starts, rule, precision):
    bars = uneven_bars(1800)
    source = f"out starts = {starts}()\nout o, h, l, c = last_period(starts)"
    got = run(gkrun, source, bars, "--precision", precision)
    periods = bars.date.dt.to_period(rule)
    assert got.starts.tolist() == (periods != periods.shift()).tolist()
    assert_close(got[list("ohlc")], bars.groupby(periods)[PRICES].agg(OHLC).shift().loc[periods], 0)


@pytest.mark.parametrize("first", ["1899-12-01", "1999-12-01", "2023-12-01", "2099-12-01"])
def test_a_week_starts_on_monday_across_year_ends_and_leap_days(gkrun, first):
    bars = random_bars(500, 1).assign(date=pd.date_range(first, periods=500))
    got = run(gkrun, "out starts = new_week()", bars, "--precision", "f32")
    assert got.starts.tolist() == [True, *(bars.date.dt.day_of_week[1:] == 0)]


def test_any_condition_and_series_make_periods(gkrun):
    source = "out o, h, l, c = last_period(bar % 3 == 2, close, close, close, close)"
    got = run(gkrun, source, pd.DataFrame({"close": [5, 7, 3, 9, 4, 1]}))
    assert_close(got[list("ohlc")], [[np.nan] * 4] * 2 + [[5, 7, 5, 7]] * 3 + [[3, 9, 3, 4]], 0)


def test_data_without_times_is_refused_at_the_call(gkrun):
    error = gkrun("-", ROOT / "examples" / "prices.bin", stdin="x = 1\ny = new_day()", status=1).stderr
    assert ":2:5: error: " in error
    assert "time" in error
