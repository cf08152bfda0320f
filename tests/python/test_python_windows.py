"""Long windows, and the sliding median in each place that a window can stand."""

import gk
import numpy as np
import pandas as pd
import pytest

LENGTHS = [1, 2, 3, 4, 7, 64, 301]


def closes(kind):
    steps = np.random.default_rng(0).normal(0, 1, 2000)
    values = {"walk": steps.cumsum(), "ties": steps.round(), "falling": -np.arange(2000.0)}[kind]
    values[[700, 701, 1500]] = np.nan
    values[[100, 900]] = np.inf, -np.inf
    return values


def medians(values, n):
    windows = np.lib.stride_tricks.sliding_window_view(values, n)
    return np.concatenate([np.full(n - 1, np.nan), np.median(windows, axis=1)])


@pytest.mark.parametrize("kind", ["walk", "ties", "falling"])
def test_medians_of_every_length(kind):
    values = closes(kind)
    got = gk.run("param n = 1; x = median(close, n)", values, {"n": LENGTHS}, series=True).series
    np.testing.assert_array_equal(got.T, [medians(values, n) for n in LENGTHS])


def test_a_median_in_a_when_sees_only_its_bars():
    values = closes("walk")
    got = gk.run("when bar % 2 == 0 { x = median(close, 64) }; out x", values).series.x
    np.testing.assert_array_equal(got[::2], medians(values[::2], 64))


@pytest.mark.parametrize("cut", [3, 400, 720])
@pytest.mark.parametrize("body", ["x = median(close, n)", "when close != 1 { x = median(close, n) }"])
def test_a_median_goes_on_from_a_saved_stream(cut, body):
    source, values = f"param n = 1; {body}; out x; out y = highest(close, n)", closes("ties")
    first = gk.Stream(source, "close", {"n": LENGTHS})
    first.extend(values[:cut])
    got = gk.Stream(source, "close", {"n": LENGTHS}, state=first.save()).extend(values[cut:])
    np.testing.assert_array_equal(got, gk.run(source, values, {"n": LENGTHS}, series=True).series[cut:])


@pytest.mark.parametrize("function", ["median", "sma", "highest", "stddev", "linearreg"])
def test_a_window_is_nan_until_the_bars_fill_it(function):
    source = f"param n = 2; result x = {function}(close, n)"
    got = gk.run(source, [1.0, 2, 3], {"n": [3, 4, 5, 16777216]}).results.x
    assert got.isna().tolist() == [False, True, True, True]
    for n, wanted in zip([3, 4], got[:2], strict=True):
        np.testing.assert_equal(
            gk.run(f"result x = {function}(close, {n})", [1.0, 2, 3]).results.x[0], wanted
        )


def test_a_rank_too_long_to_write_out():
    values = pd.Series(closes("walk")[:600].repeat(3).clip(-99, 99))
    wanted = (values.rolling(1026).rank("max") - 1) * 100 / 1025
    np.testing.assert_allclose(gk.run("x = rank(close, 1025)", values).series.x, wanted, 1e-15)
