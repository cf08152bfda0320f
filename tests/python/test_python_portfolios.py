"""Portfolios and functions across symbols, from Python."""

import gk
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from market import assert_close, random_bars

ROTATION = "param n = 1..3\nparam k = [2, 5, 9]\nif bar % 3 == 0 { target(xtop(roc(close, k), n) / n) }\n"
NAMES = ["A", "<b>B", "C", "D"]


@pytest.fixture
def frames():
    """One symbol starts late, and another ends early."""
    frames = {name: random_bars(160, seed).set_index("date") for seed, name in enumerate(NAMES)}
    return frames | {"A": frames["A"][10:], "D": frames["D"][:120]}


def closes_of(frames):
    return pd.concat({name: bars.close for name, bars in frames.items()}, axis=1, sort=True)


def test_a_lone_portfolio_has_its_holdings(frames):
    result = gk.run(ROTATION, frames, {"n": 3, "k": 5}, portfolio=True, fee=0.001)
    closes, equity = closes_of(frames), result.series["equity"]
    assert list(result.weights) == list(result.positions) == NAMES
    assert list(result.weights.index) == list(closes.index)
    assert_close(result.weights, (result.positions * closes).fillna(0).div(equity, axis=0), 1e-12)
    assert_close(10000 + result.profits.sum(axis=1), equity, 1e-12)
    assert equity.iloc[-1] == result.results.final_equity[0]
    assert result.arrays["holdings.weight"].shape == (160, 4)
    assert result.arrays["equity"].shape == (160,)
    trades = result.trades
    assert set(trades.symbol) == set(NAMES)
    assert list(trades.exit_time) == list(closes.index[trades.exit_bar])
    assert_close(trades[trades.symbol == "D"].profit.sum(), result.profits["D"].iloc[-1], 1e-9)


def test_a_dict_a_long_frame_and_yfinance_agree(frames):
    frames = dict(sorted(frames.items()))
    long = pd.concat(frames, names=["symbol"]).reset_index()
    wide = pd.concat(frames, axis=1, names=["Ticker", "Price"], sort=True).swaplevel(axis=1)
    first, *others = (gk.run(ROTATION, data, portfolio=True).results for data in [frames, long, wide])
    assert len(first) == 9
    for other in others:
        pd.testing.assert_frame_equal(other, first, check_exact=True)


def test_each_lane_of_a_sweep_is_the_lane_alone(frames):
    source = ROTATION + "out position"
    sweep = gk.run(source, frames, portfolio=True, series=True, holdings=True, trades=True)
    alone = gk.run(source, frames, {"n": 2, "k": 9}, portfolio=True)
    assert sweep.series.columns.names == [None, "n", "k", "symbol"]
    pd.testing.assert_frame_equal(sweep.weights[2, 9], alone.weights)
    for name in ["series", "weights", "profits"]:
        pd.testing.assert_frame_equal(getattr(sweep.lane(5), name), getattr(alone, name))
    assert sweep.lane(5).trades.to_csv() == alone.trades.to_csv()
    with pytest.raises(gk.UsageError, match="pass holdings=True"):
        gk.run(source, frames, portfolio=True).weights  # noqa: B018


def test_functions_across_symbols_are_those_of_pandas(frames):
    series, closes = (
        gk.run("out rank = xrank(close); out z = xzscore(close)", frames).series,
        closes_of(frames),
    )
    assert_close(series["rank"], closes.rank(axis=1, pct=True), 0)
    assert_close(series["z"], closes.sub(closes.mean(axis=1), axis=0).div(closes.std(axis=1), axis=0), 1e-12)
    assert list(series.index) == list(closes.index)


def test_the_calendar_keeps_the_zone(frames):
    zoned = {name: bars.shift(freq="16h").tz_localize("America/New_York") for name, bars in frames.items()}
    series = gk.run("out h = hour + 0 * xcount(close)", zoned).series
    assert list(series.index) == list(closes_of(zoned).index)
    assert (series == 16).all(axis=None)


def test_days_in_two_zones_never_meet(frames):
    zoned = {zone: frames["C"].tz_localize(zone) for zone in ("America/New_York", "Asia/Tokyo")}
    with pytest.raises(gk.InputError, match="give the dates without a zone"):
        gk.run(ROTATION, zoned, portfolio=True)


@pytest.mark.parametrize("portfolio", [False, True])
@pytest.mark.parametrize("top", [None, 4])
def test_shards_and_a_checkpoint_give_the_whole_run(frames, tmp_path, portfolio, top):
    options = {"portfolio": portfolio, "series": True, "holdings": True, "trades": True}
    options |= {"top": top, "by": top and "sharpe"}
    whole = gk.run(ROTATION, frames, **options)
    for resumed in [0, 9]:
        parts = gk.run(ROTATION, frames, shards=20, checkpoint=tmp_path / "run", **options)
        assert parts.figures["resumed_shards"] == resumed
        for name in ["results", "series", "weights", "trades"]:
            pd.testing.assert_frame_equal(getattr(parts, name), getattr(whole, name), check_exact=True)


def test_a_study_of_a_portfolio(frames):
    study = gk.study(ROTATION, frames, portfolio=True, segments=4, fee=0.001)
    results = gk.run(ROTATION, frames, portfolio=True, fee=0.001).results
    pd.testing.assert_frame_equal(study.results, results)
    assert study.winner == results.sharpe.idxmax()
    steps, before = study.walk_forward().steps, 0
    for step in steps.itertuples():
        weights = study.lane(step.lane).weights
        assert_close(step.cost, 0.001 * np.abs(weights.iloc[step.first_bar - 1] - before).sum(), 1e-12)
        before = weights.iloc[step.last_bar]
    with pytest.raises(gk.UsageError, match="need portfolio=True"):
        gk.study(ROTATION, frames, segments=4)


def test_the_report_on_a_portfolio(frames):
    pytest.importorskip("plotly")
    study = gk.study(ROTATION, frames, portfolio=True, segments=4)
    page, winner = study.report(), study.lane(study.winner)
    for words in [
        "on 4 symbols",
        "Equal weights gave",
        "Holdings",
        "Profit by symbol",
        "times its equity a year",
    ]:
        assert words in page
    bars = study.plot("profits").data[0]
    assert_close(sum(bars.y), winner.results.final_equity[0] - 10000, 1e-9)
    assert "&lt;b&gt;B" in bars.x
    assert_close(np.sum(study.plot("holdings").data[0].z, axis=0), winner.weights.sum(axis=1), 1e-12)


# ---- Streams ----

COLUMNS = ["open", "high", "low", "close"]
STOPS = (
    ROTATION
    + """
if xsum(position != 0) < 3 and close > sma(close, 4) { long(0.2, limit = low, sl_frac = 0.02) }
out position; out z = xzscore(ema(close, 3))"""
)


def bars_on(frames, day):
    return {name: bars.loc[day] for name, bars in frames.items() if day in bars.index}


@pytest.mark.filterwarnings("ignore::gk.Notice")
@pytest.mark.parametrize("portfolio", [False, True])
@pytest.mark.parametrize("copies", [1, 10])
def test_a_stream_of_symbols_has_the_bits_of_a_run(frames, mode, portfolio, copies):
    frames |= {f"s{i}": random_bars(160, i).set_index("date") for i in range(4, 4 * copies)}
    frames["C"] = frames["C"].drop(frames["C"].index[[30, 31, 140]])
    options, days = {"portfolio": portfolio, "fee": 0.001, "params": {"k": [2, 9]}}, closes_of(frames).index
    want = gk.run(STOPS, frames, series=True, equity=False, mode="cpu", **options)
    stream = gk.Stream(STOPS, COLUMNS, symbols=frames, mode=mode, **options)
    series = stream.extend({name: bars[: days[119]] for name, bars in frames.items()})
    pd.testing.assert_frame_equal(
        series,
        want.series.reorder_levels(series.columns.names, axis=1)[series.columns][:120],
        check_exact=True,
    )
    stream.delist("D")
    stream = gk.Stream(STOPS, COLUMNS, symbols=frames, state=stream.save(), mode=mode, **options)
    for day in days[120:]:
        stream.push(bars_on(frames, day), day)
    pd.testing.assert_frame_equal(
        stream.results, want.results, check_exact=True, check_dtype=False, check_categorical=False
    )
    assert_close(stream["z"], want.series["z"].iloc[-1].unstack("symbol")[list(frames)], 0)


STORED = ROOT / "tests" / "state" / "portfolio.state"


def stored_symbols():
    """The stored stream has had the first 42 days of these, and has then delisted D."""
    days, frames = np.arange(80), {}
    for i, name in enumerate(NAMES):
        start, close = (50.0 + 9 * i + (days + shift) ** 2 * (i + 2) % 23 / 4 for shift in (0, 5))
        columns = [start, np.maximum(start, close) + 0.5, np.minimum(start, close) - 0.25, close]
        frames[name] = pd.DataFrame(
            dict(zip(COLUMNS, columns, strict=True)), pd.date_range("2020", periods=80)
        )
    return frames | {"A": frames["A"][10:], "D": frames["D"][:42]}


def test_a_stored_portfolio_resumes(mode):
    """If this fails, streams that users have saved no longer open: see docs/library.md."""
    program, frames, options = STORED.with_suffix(".gk"), stored_symbols(), {"portfolio": True, "fee": 0.001}
    want = gk.run(program, frames, series=True, equity=False, mode="cpu", **options)
    stream = gk.Stream(program, COLUMNS, symbols=frames, state=STORED.read_bytes(), mode=mode, **options)
    assert stream.bars == 42
    series = stream.extend({name: frames[name]["2020-02-12":] for name in NAMES[:3]})
    wanted = want.series.reorder_levels(series.columns.names, axis=1)[series.columns][42:]
    pd.testing.assert_frame_equal(series, wanted, check_exact=True, check_freq=False)
    pd.testing.assert_frame_equal(stream.results, want.results, check_exact=True, check_dtype=False)
    assert (want.results.trades > 10).all()


def test_a_stream_closes_a_symbol_once_it_is_delisted():
    stream = gk.Stream("if bar == 0 { target(0.5) }", "close", symbols="A,B", portfolio=True, fills=True)
    stream.push({"A": 10, "B": 50}, "2020-01-01")
    assert stream.account(symbol="B").market.size == 0.5
    stream.push(pd.DataFrame({"close": [50, 10]}, ["B", "A"]), "2020-01-02")
    assert stream.fills(symbol="A") == [gk.Fill(500, 10, "order")]
    stream.push({"A": 20, "B": 25}, "2020-01-03")
    stream.push({"A": 20}, "2020-01-04")
    assert stream.account(symbol="B").position == 100
    stream.delist("B")
    stream.push({"A": 40}, "2020-01-05")
    assert stream.fills(symbol="B") == [gk.Fill(-100, 25, "delisted")]
    assert stream["final_equity"] == 22500


def test_a_stream_adjusts_and_joins_each_symbol(frames):
    for i, bars in enumerate(frames.values()):
        frames[NAMES[i]] = bars.assign(split=np.where(np.arange(len(bars)) == 20 + i, 2 + i, 1))
    source = "out y = xmean(close) + close / spy.close; out z = spy.close"
    options = {"adjust": True, "with_": {"spy": random_bars(160, 9).set_index("date")}}
    series = gk.Stream(source, [*COLUMNS, "split"], symbols=NAMES, **options).extend(frames)
    assert_close(series, gk.run(source, frames, **options).series, 0)


def test_a_stream_finds_each_symbols_columns_as_a_run_does(frames):
    frames["C"] = frames["C"].rename(columns={"close": "Last", "open": "Open Price"})
    source = "out y = xmean(close); out z = close - open"
    series = gk.Stream(source, ["Open", "Close"], symbols=NAMES).extend(frames)
    assert series["z", "C"].notna().all()
    assert_close(series, gk.run(source, frames).series, 0)


def test_what_a_stream_of_symbols_refuses():
    source = "target(xtop(close, 1))"
    stream = gk.Stream(source, "close", symbols="A,B", portfolio=True)
    with pytest.raises(gk.UsageError, match="'C' is not among"):
        stream.push({"A": 1, "C": 2})
    with pytest.raises(gk.InputError, match="a dict from symbols to bars"):
        stream.push([1, 2])
    with pytest.raises(gk.UsageError, match="say which"):
        stream.account()
    assert stream.bars == 0
    with pytest.raises(gk.InputError, match="in another order"):
        gk.Stream(source, "close", symbols="B,A", portfolio=True, state=stream.save())
    with pytest.raises(gk.InputError, match="option portfolio"):
        gk.Stream(source, "close", symbols="A,B", state=stream.save())
    with pytest.raises(gk.InputError, match="given twice"):
        gk.Stream(source, "close", symbols="A,A")
