"""gk.Stream."""

import math
from concurrent.futures import ThreadPoolExecutor

import gk
import numpy as np
import pytest
from python_support import CROSS, GRID, assert_same_bits, prices

pytestmark = pytest.mark.filterwarnings("error")

DATA = prices(200)
PROGRAM = CROSS + "out f; out clock = hour"


def test_bar_by_bar_gives_the_bits_of_a_run(mode):
    want = gk.run(PROGRAM, DATA, fee=0.001)
    stream = gk.Stream(PROGRAM, DATA.columns, fee=0.001, mode=mode)
    assert math.isnan(stream["f"])
    seen = []
    for _, row in DATA.iterrows():
        stream.push(row)
        seen.append([stream["f"], stream["clock"], stream.account().equity])
    np.testing.assert_array_equal(seen, want.series)
    assert_same_bits(stream.results, want.results)
    assert (stream.bars, stream["sharpe"]) == (200, want.results.sharpe[0])


def test_many_bars_and_lanes_across_a_save(mode):
    want = gk.run(PROGRAM, DATA, GRID, series=True, equity=False)
    first = gk.Stream(PROGRAM, DATA.columns, GRID, mode=mode)
    assert_same_bits(first.extend(DATA.iloc[:77]), want.series.iloc[:77])
    second = gk.Stream(PROGRAM, DATA.columns, GRID, state=first.save())
    assert_same_bits(second.extend(DATA.iloc[:76:-1]), want.series.iloc[:76:-1])
    assert_same_bits(second.results, want.results)
    assert second["f"].tolist() == want.series["f"].iloc[-1].tolist()


def test_a_bar_in_any_form():
    stream = gk.Stream("var s = 0; s += nz(high, 100) - low; out s", "high, low")
    for bar in ([3, 1], np.array([3.0, 1]), {"low": 1, "high": "3", "symbol": "A"}, (None, 98)):
        stream.push(bar)
    assert stream["s"] == 8
    alone = gk.Stream("out h = hour + close", "close")
    alone.push(0.5, "2024-01-02T09:30-05:00")
    assert alone["h"] == 9.5


def test_the_pending_orders():
    program = "if bar == 0 { long(0.5, sl = 9) }; if bar == 1 { short(units = 3, limit = 12) }"
    stream = gk.Stream(program, ["open", "high", "low", "close"], bars_per_year=252)
    stream.push([10, 10, 10, 10])
    account = stream.account()
    assert (account.position, account.buy, account.sell) == (0, None, None)
    assert (account.market.size, account.market.sl, account.market.in_units) == (0.5, 9, False)
    assert math.isnan(account.market.tp)
    stream.push([10, 11, 10, 11])
    account = stream.account()
    assert (account.position, account.entry_price, account.equity, account.sl) == (500, 10, 10500, 9)
    assert (account.market, account.sell.size, account.sell.in_units, account.sell.limit) == (
        None,
        -3,
        True,
        12,
    )


@pytest.mark.parametrize(
    ("bar", "time", "message"),
    [
        ({"Close": 1}, "2024-01-03", "no 'close'; it has 'Close'"),
        ([1, 2], "2024-01-03", "2 values"),
        (["one"], "2024-01-03", "'close' is 'one'"),
        (1, "soon", "'soon'"),
        (1, 1704240000, "a datetime or its text"),
        (1, "2024-01-01", "later"),
        (1, None, "time"),
    ],
)
def test_a_refused_bar_changes_nothing(bar, time, message):
    stream = gk.Stream("buf1 += close", "close")
    stream.push(5, "2024-01-02")
    before = stream.save()
    with pytest.raises(gk.Error, match=message):
        stream.push(bar, time)
    assert stream.save() == before


def test_what_cannot_start_or_be_read():
    stream = gk.Stream("buf1 += close", "close")
    state = stream.save()
    for source, saved in [("buf1 -= close", state), ("buf1 += close", state[:-1]), ("buf1 += close", b"")]:
        with pytest.raises(gk.InputError, match="state"):
            gk.Stream(source, "close", state=saved)
    with pytest.raises(gk.InputError, match="unknown name 'volume'"):
        gk.Stream("x = volume", "close")
    with pytest.raises(gk.UsageError, match="names of its columns"):
        gk.Stream(CROSS, DATA)
    with pytest.raises(gk.UsageError, match="top"):
        gk.Stream(CROSS, "close", top=1, by="sharpe")
    with pytest.raises(gk.UsageError, match="one symbol"):
        stream.extend({"a": DATA, "b": DATA})
    with pytest.raises(gk.UsageError, match=r"order|strategy"):
        stream.account()
    with pytest.raises(KeyError, match="buf1"):
        stream["x"]


def test_threads_take_turns():
    stream = gk.Stream("buf1 += close", "close")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.push, range(2000)))
    assert stream["buf1"] == sum(range(2000))
