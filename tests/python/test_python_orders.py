"""The account from Python: its options, its further results, and its orders in a stream."""

import math

import gk
import numpy as np
import pytest
from python_support import assert_same_bits, prices

FUTURES = {"point_value": 5, "fee_per_unit": 0.1, "fee_per_order": 1, "slippage_points": 0.05}
SCALING = """
    if close > open { order(3); order(-1, limit = close + 1) } else { order(-2); order(1, stop = high) }
    if abs(position) > 9 { flat() }
    out position
"""


def test_a_pending_order_shows_its_signed_units():
    stream = gk.Stream(
        "if bar < 2 { order(-3); order(2, stop = 50) } else { long(units = 4, limit = 5) }", "close"
    )
    for close in [10, 11]:
        stream.push(close)
    account = stream.account()
    assert (account.position, account.sell) == (-3, None)
    assert (account.market.size, account.market.in_units, account.market.is_target) == (-3, True, True)
    assert (account.buy.size, account.buy.is_target, account.buy.stop) == (2, True, 50)
    assert math.isnan(account.buy.limit)
    stream.push(12)
    account = stream.account()
    assert (account.position, account.buy.size, account.buy.is_target) == (-6, 4, False)


def test_a_saved_stream_goes_on_as_the_run_does():
    data = prices(120)
    want = gk.run(SCALING, data, trades=True, series=True, equity=False, **FUTURES)
    state = None
    for start in range(0, len(data), 3):
        stream = gk.Stream(SCALING, data.columns, state=state, **FUTURES)
        assert_same_bits(stream.extend(data.iloc[start : start + 3]), want.series.iloc[start : start + 3])
        state = stream.save()
    assert_same_bits(stream.results, want.results)
    assert (want.trades.reason == "partial-exit").sum() > 10
    assert (want.trades.reason != "partial-exit").sum() == want.results.trades[0]


def with_a_split(bars):
    """Halves the prices from bar 50 on, and says so in a column."""
    later = np.arange(len(bars)) >= 50
    raw = bars[["Open", "High", "Low", "Close"]].div(1 + later, axis=0)
    return raw.assign(split=1.0 + (np.arange(len(bars)) == 50))


def test_adjust_undoes_a_split_in_a_run_and_across_a_save(mode):
    bars, program = prices(100), "if close > open { long() } else { short() }"
    raw, want = with_a_split(bars), gk.run(program, bars).results
    assert_same_bits(gk.run(program, raw, adjust=True, mode=mode).results, want)
    with pytest.warns(gk.Notice, match="`adjust` allows for them"):
        unadjusted = gk.run(program, raw).results
    assert_same_bits(gk.run(program, raw, no_adjust=True).results, unadjusted)
    first = gk.Stream(program, raw.columns, adjust=True, mode=mode)
    first.extend(raw[:70])
    second = gk.Stream(program, raw.columns, adjust=True, state=first.save())
    second.extend(raw[70:])
    assert_same_bits(second.results, want)
    with pytest.raises(gk.InputError, match="adjust"):
        gk.Stream(program, raw.columns, state=first.save())


def test_the_further_results_come_by_name():
    program, bars = "param n = 2..9\nif close > sma(close, n) { long() } else { flat() }", prices(400)
    more = gk.compile(program).more_results
    assert more == ("calmar", "volatility", "turnover", "fees", "ambiguous_bars")
    results = gk.run(program, bars, metrics=more, fee=0.001).results
    assert gk.study(program, bars, by="calmar", fee=0.001).winner == results.calmar.idxmax()
    with pytest.warns(gk.Notice, match="the worst"):
        gk.study(program, bars, by="fees", fee=0.001)


def test_the_report_says_when_the_bars_leave_fills_in_doubt():
    bars = prices(400)
    with pytest.warns(gk.Notice, match="more than one way"):
        tight = gk.study("long(sl_frac = 0.012, tp_frac = 0.005)", bars)
    counts = tight.lane(0).trades.shape[0]
    with pytest.warns(gk.Notice):
        ambiguous = gk.run("long(sl_frac = 0.012, tp_frac = 0.005)", bars, metrics="ambiguous_bars").results
    assert tight.ambiguity == ambiguous.ambiguous_bars[0] / counts
    pytest.importorskip("plotly", reason="needs the extra `report`")
    from gk._report import in_words

    assert "more than one way" in in_words(tight)[1]
    assert "more than one way" not in in_words(gk.study("long(sl_frac = 0.05)", bars))[1]


def test_a_stream_gives_fractions_fills_and_further_results(mode):
    program = "param n = 1..2\nif bar == 0 { long(units = n, sl_frac = 0.5) } else { target(1, band = 9) }"
    stream = gk.Stream(program, "close", fills=True, fee_per_order=3, mode=mode)
    stream.push(10)
    assert (stream.account().market.sl_frac, stream.fills()) == (0.5, [])
    stream.push(12)
    assert (stream.account().market.band, stream.fills(1)) == (9, [gk.Fill(2, 12, "order")])
    stream.push(5)
    assert stream.fills(1) == [gk.Fill(-2, 5, "stop-loss")]
    assert stream["fees"].tolist() == [6, 6]
    plain = gk.Stream(program, "close", fee_per_order=3, state=stream.save())
    assert plain["fees"].tolist() == [6, 6]
    with pytest.raises(gk.UsageError, match="fills"):
        plain.fills()
