"""Random strategies whose indicators read prices, parameters and the account, so that they are cut into many
stages. However the work is divided, the bits must be the same."""

import random

import gk
import numpy as np
import pandas as pd
import pytest
from market import random_bars

pytestmark = pytest.mark.filterwarnings("ignore::gk.Notice")

INDICATORS = ["sma", "ema", "highest", "stddev", "rsi", "median", "roc"]
ORDERS = ["short(0.3)", "flat()", "target(0.2)", "long(0.3, stop = high, trail = 3)", "order(3)"]
OPTIONS = {"fee": 0.001, "cash_rate": 0.02, "fill": "close", "from_": "2020-01-20"}


def expression(rng, depth, leaves, across=()):
    if depth == 0:
        return rng.choice(leaves)
    a, b = (expression(rng, depth - 1, leaves, across) for _ in range(2))
    n = rng.choice(["n", "n", "3", "7"])
    window = f"{rng.choice(INDICATORS)}({a}, {n})"
    forms = [window, window, f"({a})[{n}]", f"log(abs({a}) + 1)", f"({a} - {b})", f"correl({a}, {b}, {n})"]
    return rng.choice(forms + [f"{name}({a})" for name in across])


def random_job(seed, across=()):
    """A program, some symbols that differ in their first bars, lengths and bars in a year, and options."""
    rng, prices = random.Random(seed), ["close", "high", "volume"]
    lines = [f"param n = 2..{rng.choice([2, 3, 12])}"]
    for order in ["long(0.3)", rng.choice(ORDERS)]:
        signal = expression(rng, rng.randint(0, 2), prices, across)
        lines.append(f"if {signal} > sma({signal}, n) {{ {order} }}")
    lines.append(f"out x = {expression(rng, rng.randint(1, 3), ['close', 'equity', 'position'], across)}")
    symbols = {}
    for number in range(rng.choice([2, 3, 9])):
        bars = random_bars(rng.randint(60, 90), seed + number)
        start = pd.Timestamp("2020-01-01") + pd.Timedelta(days=rng.choice([0, 5, 25]))
        symbols[f"s{number}"] = bars.assign(
            date=pd.date_range(start, periods=len(bars), freq=rng.choice("DB"))
        )
    options = {name: value for name, value in OPTIONS.items() if rng.random() < 0.4}
    return "\n".join(lines), symbols, options | {"mode": "cpu", "series": True, "trades": rng.random() < 0.5}


@pytest.mark.parametrize("seed", range(40))
def test_a_symbol_beside_others_gives_what_it_does_alone(seed):
    source, symbols, options = random_job(seed)
    together = gk.run(source, symbols, **options)
    name = [*symbols][-1]
    alone = gk.run(source, symbols[name], optimize=False, **options)
    got, want = together.lane(len(together.results) - 1), alone.lane(len(alone.results) - 1)
    np.testing.assert_array_equal(got.results[want.results.columns], want.results, source)
    np.testing.assert_array_equal(got.series.loc[want.series.index], want.series, source)


@pytest.mark.parametrize("lanes", [1, 3, 5, 16, 37])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_long_symbols_side_by_side_give_what_each_does_alone(lanes, dtype):
    """The lanes of a vector are on neighbouring symbols, on some of each, or all on one."""
    source = f"param n = 5..{4 + lanes}\nif close > sma(close, n) {{ long(trail = 2) }} else {{ flat() }}"
    symbols = {f"s{i}": random_bars(400 - 11 * i, i).set_index("date").astype(dtype) for i in range(19)}
    together = gk.run(source, symbols, mode="cpu").results
    alone = pd.concat(gk.run(source, bars, mode="cpu").results for bars in symbols.values())
    assert alone["trades"].min() > 5
    np.testing.assert_array_equal(together[alone.columns], alone)


@pytest.mark.parametrize("count, bars", [(64, 40_000), (2_500, 900)])
def test_columns_that_take_several_uploads_arrive_whole(mode, count, bars):
    """Each column is more than 16 MB once it is packed."""
    closes = np.random.default_rng(count).random((count, bars))
    symbols = {f"s{i}": {"close": row[: bars - i % 7]} for i, row in enumerate(closes)}
    source = "var sum = 0; sum += close * bar; result sum"
    result = gk.run(source, symbols, mode=mode, tile_bars=bars, precision="f64")
    wanted = [np.cumsum(own["close"] * np.arange(len(own["close"])))[-1] for own in symbols.values()]
    np.testing.assert_array_equal(result.results["sum"], wanted)


@pytest.mark.parametrize("by", ["x", "-x"])
def test_the_top_lanes_are_the_same_in_any_tiles_when_many_tie(mode, by):
    rng = np.random.default_rng(0)
    keys = [np.nan, -np.inf, -1, -5e-324, -0.0, 0.0, 5e-324, 1, np.nextafter(1, 2), np.inf]
    for _ in range(30):
        values = rng.choice(rng.choice(keys, 3), 60, p=[0.85, 0.1, 0.05])
        top, tile_lanes = int(rng.integers(1, 20)), int(rng.integers(1, 30))
        options = {"top": top, "by": by, "tile_lanes": tile_lanes, "mode": mode, "precision": "f64"}
        got = gk.run("param n = 0..59; result x = close[n]", values[::-1].copy(), **options).results
        np.testing.assert_array_equal(
            got.n, np.argsort(values if by == "-x" else -values, kind="stable")[:top]
        )


@pytest.mark.parametrize("align", ["union", "common"])
def test_symbols_with_the_same_times_each_count_in_the_calendar(align):
    days = pd.date_range("2020-01-01", periods=30)
    spans = [days[:20], days[:20], days[:20], days[5:25], days[5:], days[5:], days[:20]]
    closes = {f"s{i}": pd.Series(np.arange(len(span)) + 100.0 * i, span) for i, span in enumerate(spans)}
    symbols = {name: close.to_frame("close") for name, close in closes.items()}
    result = gk.run("out x = close", symbols, mode="cpu", series=True, portfolio=True, align=align)
    wanted = pd.concat(closes, axis=1, join="outer" if align == "union" else "inner", sort=True)
    np.testing.assert_array_equal(result.arrays["x"], wanted)


@pytest.mark.parametrize("seed", range(15))
def test_a_portfolio_is_the_same_in_stages_and_tiles_as_in_one_piece(seed):
    source, symbols, options = random_job(seed, ["xrank", "xmean"])
    got = gk.run(source, symbols, portfolio=True, tile_lanes=17, tile_bars=12, threads=3, **options)
    want = gk.run(source, symbols, portfolio=True, optimize=False, **options)
    np.testing.assert_array_equal(got.results, want.results, source)
    np.testing.assert_array_equal(got.series, want.series, source)


DELAYED = """param a = 1..8; param b = 1..32; var last = 5; var total = 0
total += b * sqrt(abs(last - close))
out y = total
last = a * high + low"""


def test_a_stage_whose_only_state_is_a_delay_runs_its_bars_in_parallel(gkrun):
    stages = gkrun("-", "-p", "b=1..65536", "--emit=bytecode", stdin=DELAYED).stdout.split("\nstage ")
    assert ["bars in any order" in stage for stage in stages[1:]] == [True, False]


@pytest.mark.parametrize("tile_bars", [1, 7, 100])
def test_a_shared_delay_keeps_its_start_and_crosses_time_tiles(tile_bars):
    bars = random_bars(40, 1)
    a, b = np.arange(1, 9)[:, None, None], np.arange(1, 33)[:, None]
    last = np.roll(a * bars.high.to_numpy() + bars.low.to_numpy(), 1, axis=2)
    last[..., 0] = 5
    wanted = np.cumsum(b * np.sqrt(abs(last - bars.close.to_numpy())), axis=2)
    got = gk.run(DELAYED, bars, mode="cpu", threads=1, series=True, tile_bars=tile_bars)
    np.testing.assert_array_equal([got.lane(i).series.y for i in range(256)], wanted.reshape(256, 40))
