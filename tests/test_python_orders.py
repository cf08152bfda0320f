"""order() and the costs of futures in a stream."""

import math

import gk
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
