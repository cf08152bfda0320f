"""The indicators against TA-Lib and the naive reference, and the properties that hold for all of them."""

import re

import numpy as np
import pandas as pd
import pytest
from cli_support import frame
from conftest import ROOT
from market import assert_close, assert_same_bits_however_run, random_bars, read_prices, run
from reference import indicators as naive

HLC = "high, low, close"
ON_CLOSE = """sma ema rma wma dema tema trima hma kama sum highest lowest midpoint variance zscore linearreg
    linearreg_slope median rank rsi cmo trix roc mom change rising falling"""
OF_ALPHAS = "argmax argmin ts_rank sample_stddev rsquared skew kurtosis"

# Every indicator, as a call that is both gk and Python, with the number of values that it gives.
CALLS = {
    **{f"{name}(close, n)": 1 for name in ON_CLOSE.split()},
    **{f"{name}(close, n)": 1 for name in OF_ALPHAS.split()},
    "quantile(close, n, 0.3)": 1,
    "product(close / open, n)": 1,
    "covariance(high, low, n)": 1,
    **{f"{name}({HLC}, n)": 1 for name in ["willr", "cci", "atr", "natr", "plus_di", "minus_di", "adx"]},
    **{f"{name}(high, low, n)": 1 for name in ["midprice", "correl", "beta"]},
    "t3(close, n, 0.6)": 1,
    "vwma(close, volume, n)": 1,
    "stddev(close, n, 1.5)": 1,
    f"stoch({HLC}, n, 3, 4)": 2,
    "stochrsi(close, n + 5, n + 1, 3)": 2,
    "macd(close, n, 12, 4)": 3,
    "apo(close, n, 12)": 1,
    "ppo(close, n, 12)": 1,
    f"ultosc({HLC}, 9, 4, n)": 1,
    f"mfi({HLC}, volume, n)": 1,
    "obv(close, volume)": 1,
    f"ad({HLC}, volume)": 1,
    f"adosc({HLC}, volume, n, 10)": 1,
    f"trange({HLC})": 1,
    "bbands(close, n, 2, 1.5)": 3,
    f"keltner({HLC}, n, 1.5)": 3,
    "donchian(high, low, n)": 3,
    "aroon(high, low, n)": 2,
    "sar(high, low, n / 256, 0.25)": 1,
    f"supertrend({HLC}, n, 1.3)": 2,
    "cumsum(close)": 1,
    "crossover(close, open)": 1,
    "crossunder(close, open)": 1,
    "barssince(close > open + 1)": 1,
    "valuewhen(close > open, volume, (n - 1) % 8)": 1,
    "highest_since(close > open + 1, high)": 1,
    "lowest_since(close > open + 1, low)": 1,
    "pivothigh(high, n, 2)": 1,
    "pivotlow(low, 3, n)": 1,
    "hl2(high, low)": 1,
    f"hlc3({HLC})": 1,
    f"hlcc4({HLC})": 1,
    f"ohlc4(open, {HLC})": 1,
    "vwap(close, close > open + 1, volume)": 1,
}

# TA-Lib's name where it is not gk's in capitals. Its PERCENTRANK and KC are not Pine's, which gk follows.
TALIB_NAMES = {"highest": "MAX", "lowest": "MIN", "variance": "VAR"}
TALIB_NAMES |= {"hl2": "MEDPRICE", "hlc3": "TYPPRICE", "hlcc4": "WCLPRICE", "ohlc4": "AVGPRICE"}
NOT_IN_TALIB = """zscore rank change rising falling keltner crossover crossunder barssince valuewhen
    highest_since lowest_since pivothigh pivotlow vwap quantile product covariance """
NOT_IN_TALIB += OF_ALPHAS
TESTED_ELSEWHERE = "long short flat target order exit pay new_day new_week new_month last_period"
TESTED_ELSEWHERE += " symbol xat xsum xcount xmean xmax xmin xmedian xstd xzscore xscale xcorrel xrank xtop"

WITH_MATYPE = {
    "bbands(close, n, 2, 2, matype=kind)": 3,
    "apo(close, n, 12, matype=kind)": 1,
    "ppo(close, n, 12, matype=kind)": 1,
    f"stoch({HLC}, 9, slowk=n, slowd=3, slowk_matype=kind, slowd_matype=kind)": 2,
    "stochrsi(close, 14, 9, n, fastd_matype=kind)": 2,
}


def name_of(call):
    return call.partition("(")[0]


def outs_of(call, count):
    return [f"{name_of(call)}_{i}" for i in range(count)]


def program(calls, **params):
    lines = [f"param {name} = {values}" for name, values in params.items()]
    return "\n".join(lines + [f"out {', '.join(outs_of(*call))} = {call[0]}" for call in calls.items()])


def evaluate(call, function, bars, **params):
    columns = {name: bars[name].to_numpy() for name in bars}
    return np.atleast_2d(eval(call, {name_of(call): function, **columns, **params}))


def listed(gkrun):
    return frame(gkrun("--functions", "--format", "csv").stdout)


def with_holes(bars):
    bars = bars.copy()
    bars.loc[:2, "close"] = bars.loc[60, "close"] = bars.loc[130:132, ["high", "low", "close"]] = np.nan
    bars.loc[90, "high"] = bars.loc[170, "low"] = bars.loc[200, "volume"] = np.nan
    return bars


def test_every_function_is_documented(gkrun):
    """Those of the language's own page are described there in its words."""
    manual = "".join(
        (ROOT / "docs" / page).read_text() for page in ["indicators.md", "orders.md", "portfolios.md"]
    )
    documented = dict(re.findall(r"^\| `(\w+\([^`]*\))` \| (.*) \|$", manual, re.MULTILINE))
    basic = re.findall(r"^fn (\w+)", (ROOT / "lang" / "prelude" / "basic.gk").read_text(), re.MULTILINE)
    basic += ["len", "interp", "fir"]
    functions = {call: text for call, text in listed(gkrun).to_numpy() if name_of(call) not in basic}
    assert documented == functions
    assert set(map(name_of, functions)) - set(map(name_of, CALLS)) == set(TESTED_ELSEWHERE.split())


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize("n", [1, 2, 7, 16])
def test_against_the_naive_reference(gkrun, n, holes):
    bars = with_holes(random_bars(260, n)) if holes else random_bars(260, n)
    got = run(gkrun, program(CALLS, n=n), bars)
    for call, count in CALLS.items():
        want = evaluate(call, getattr(naive, name_of(call)), bars, n=n)
        assert_close(got[outs_of(call, count)].T, want, 1e-8, call)


def test_against_stored_talib_values(gkrun, shared_data):
    source = f"""
        out sma20 = sma(close, 20); out ema20 = ema(close, 20); out wma20 = wma(close, 20)
        out rsi14 = rsi(close, 14); out atr14 = atr({HLC}, 14); out stddev20 = stddev(close, 20)
        out max20 = highest(close, 20); out min20 = lowest(close, 20)
        out bb_upper, bb_middle, bb_lower = bbands(close, 20, 2, 2)
        out macd, macd_signal, macd_hist = macd(close, 12, 26, 9)
        out stoch_k, stoch_d = stoch({HLC}, 14, 3, 3)
        out adx14 = adx({HLC}, 14); out cci20 = cci({HLC}, 20); out willr14 = willr({HLC}, 14)
        out roc10 = roc(close, 10); out mom10 = mom(close, 10); out obv = obv(close, volume)
        out mfi14 = mfi({HLC}, volume, 14); out kama30 = kama(close, 30); out tema20 = tema(close, 20)
        out linearreg_slope14 = linearreg_slope(close, 14); out correl30 = correl(high, low, 30)
        out sar = sar(high, low, 0.02, 0.2)
    """
    got = run(gkrun, source, shared_data / "prices" / "GOOG.csv")
    want = pd.read_csv(shared_data / "reference" / "talib-GOOG.csv")
    assert list(got) == list(want)
    for column in want.columns[1:]:
        assert_close(got[column], want[column], 1e-9, column)


@pytest.mark.parametrize("n", [4, 9])
def test_against_pandas(gkrun, n):
    bars = with_holes(random_bars(240, n))
    window = bars.close.rolling(n)
    wanted = {
        "skew(close, n)": window.skew(),
        "kurtosis(close, n)": window.kurt(),
        "ts_rank(close, n)": window.rank(pct=True),
        "sample_stddev(close, n)": window.std(),
        **{f"quantile(close, n, {q})": window.quantile(q) for q in [0, 0.5, 0.8, 1]},
    }
    got = run(gkrun, f"n = {n}\n" + "\n".join(f"out y{i} = {call}" for i, call in enumerate(wanted)), bars)
    for i, (call, want) in enumerate(wanted.items()):
        assert_close(got[f"y{i}"], want, 1e-5, call)


def test_the_share_of_a_quantile_cannot_change(gkrun):
    error = gkrun("-", "--check", stdin="y = quantile(close, 5, open)", status=1).stderr
    assert ":1:24: error: 'share' of quantile must be made of constants and parameters" in error


@pytest.fixture
def talib():
    return pytest.importorskip("talib", "0.8.3", reason="needs TA-Lib")


@pytest.mark.parametrize("file", ["EURUSD.csv", "BTC-PERP-1m.csv"])
@pytest.mark.parametrize(("n", "rows"), [(2, 5000), (5, 5000), (14, 20000), (50, 5000)])
def test_against_talib(gkrun, shared_data, talib, file, n, rows):
    bars = read_prices(shared_data / "prices" / file)[:rows]
    calls = {call: count for call, count in CALLS.items() if name_of(call) not in NOT_IN_TALIB.split()}
    got = run(gkrun, program(calls, n=n), bars)
    for call, count in calls.items():
        function = getattr(talib, TALIB_NAMES.get(name_of(call), name_of(call).upper()))
        want = evaluate(call.replace("n, 3, 4", "n, 3, 0, 4"), function, bars, n=n)
        want[:, np.isnan(want[0])] = np.nan  # supertrend's direction is an integer there, and warms up as 0
        assert_close(got[outs_of(call, count)].T, want, 1e-7, call)


@pytest.mark.parametrize("kind", [0, 1, 2, 3, 4, 5, 6, 8, 9])
def test_each_kind_of_average_against_talib(gkrun, talib, kind):
    bars = random_bars(300, kind)
    got = run(gkrun, program(WITH_MATYPE, n=5, kind=kind), bars)
    for call, count in WITH_MATYPE.items():
        spelt = re.sub(r"(slow[kd])=", r"\1_period=", call)
        want = evaluate(spelt, getattr(talib, name_of(call).upper()), bars, n=5, kind=kind)
        assert_close(got[outs_of(call, count)].T, want, 1e-8, call)


def test_f32_stays_near_f64(gkrun):
    bars = with_holes(random_bars(260, 1))
    narrow, wide = (run(gkrun, program(CALLS, n=9), bars, "--precision", p) for p in ["f32", "f64"])
    for column in wide.columns[1:]:
        scale = max(wide[column].abs().max(), 1)
        assert_close(narrow[column] / scale, wide[column] / scale, 1e-4, column)


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_flat_prices_are_their_own_average(gkrun, precision):
    averages = "sma ema rma wma dema tema trima hma kama t3 vwma midpoint linearreg median bbands keltner"
    averages += " hl2 hlc3 hlcc4 ohlc4 vwap quantile"
    zeros = "stddev variance zscore correl beta linearreg_slope macd apo ppo trix cci cmo atr adx"
    zeros += " sample_stddev covariance rsquared skew kurtosis"
    bars = random_bars(80, 0).assign(open=19.99, high=19.99, low=19.99, close=19.99)
    got = run(gkrun, program(CALLS, n=7) + "\nout close", bars, "--precision", precision).iloc[45:]
    for call, count in CALLS.items():
        for names, want in [(averages, got.close.iloc[0]), (zeros, 0), ("rsi", 50)]:
            if name_of(call) in names.split():
                assert (got[outs_of(call, count)] == want).all(axis=None), call


def test_an_infinite_input_does_not_outlast_its_window(gkrun):
    bars = random_bars(120, 2)
    bars.loc[50, "volume"] = 0
    source = re.sub(r"\b(high|low|close)\b", r"(\1 / sign(volume))", program(CALLS, n=4))
    got = run(gkrun, source, bars).iloc[70:, 1:]
    pivots = got.filter(like="pivot").ffill().iloc[-1]  # which are NaN on most bars
    assert np.isfinite(got.drop(columns=pivots.index)).all(axis=None)
    assert np.isfinite(pivots).all()


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_later_bars_change_no_earlier_output(gkrun, precision):
    bars = random_bars(150, 3)
    other = pd.concat([bars[:101], random_bars(170, 4)[101:]])
    first, second = (run(gkrun, program(CALLS, n=6), b, "--precision", precision) for b in [bars, other])
    pd.testing.assert_frame_equal(first[:101], second[:101], check_exact=True)


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_a_lane_of_a_sweep_equals_the_lane_alone(gkrun, precision):
    bars = with_holes(random_bars(210, 5))
    for calls, params in [(CALLS, {"kind": [1, 6, 8]}), (WITH_MATYPE, {"kind": [0, 1, 2, 3, 4, 5, 6, 8, 9]})]:
        source = program(calls, n="1..9", **params)
        sweep = run(gkrun, source, bars, "--precision", precision)
        for n, kind in [(1, 6), (4, 1), (9, 8)]:
            alone = run(gkrun, source, bars, "--precision", precision, "-p", f"n={n}", "-p", f"kind={kind}")
            lane = sweep[(sweep.n == n) & (sweep.kind == kind)][alone.columns]
            np.testing.assert_array_equal(lane.iloc[:, 1:], alone.iloc[:, 1:])


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_tiles_and_threads_change_no_bit(gkrun, precision):
    source = program(CALLS, n="1..9")
    assert_same_bits_however_run(gkrun, source, with_holes(random_bars(210, 6)), {"precision": precision})


@pytest.mark.parametrize(("length", "rule"), [(0, "at least 1"), (2.5, "a whole number")])
def test_a_faulty_length_is_pointed_at(gkrun, length, rule):
    lengths = {"n", "fast", "slow", "signal", "fastk", "fastd", "slowk", "slowd", "short", "middle", "long"}
    lengths |= {"left", "right"}
    counts = {name_of(call): count for call, count in CALLS.items()}
    for signature in listed(gkrun).function:
        formals = re.findall(r"[(,] ?(\w+)", signature.partition("*")[0])
        for faulty in lengths.intersection(formals if name_of(signature) != "xtop" else []):
            usual = dict.fromkeys(lengths, "3") | {"share": "0.5", faulty: "bad"}
            given = ", ".join(usual.get(formal, "close") for formal in formals)
            line = f"{', '.join('abc'[: counts[name_of(signature)]])} = {name_of(signature)}({given})"
            error = gkrun("-", "--check", stdin=f"param bad = [4, {length}]\n{line}", status=1).stderr
            assert f":2:{line.index('bad') + 1}: error: " in error
            assert f"of {name_of(signature)} must be {rule}, got {length}" in error


@pytest.mark.parametrize("kind", [-1, 0.5, 7, 10])
def test_an_unknown_kind_of_average_is_refused(gkrun, kind):
    error = gkrun("-", "--check", stdin=f"y = apo(close, matype = {kind})", status=1).stderr
    assert f":1:25: error: 'matype' of apo {'cannot be 7' if kind == 7 else 'must be'}" in error
