"""Portfolios and functions across symbols, through gkrun. tests/cases/ has those that run in every engine."""

import json
import random
import re
import sys

import numpy as np
import pandas as pd
import pytest
from cli_support import frame, on_terminal, put
from conftest import ROOT
from market import as_options, assert_close, assert_same_trades, backtest, random_bars

sys.path.insert(0, str(ROOT / "tests" / "reference"))  # its files import one another by their own names
import orders
import portfolio_cases

EXAMPLES = ROOT / "examples"
ROTATION = "param n = 1..3\nparam k = [2, 5, 9]\nif bar % 3 == 0 { target(xtop(roc(close, k), n) / n) }\n"
ALPHAS = (ROOT / "bench" / "workloads" / "alphas.gk").read_text()
ON_THE_PANEL = {
    "equal": ("if new_month() and close > 0 { target(0.95 / xcount(close)) }", 1e-9),
    "momentum": ("if new_month() { target(0.95 * xtop(close / close[126] - 1, 20) / 20) }", 1e-9),
    "reversal": ("r = xrank(-(close / close[5] - 1))\ntarget(nz(xscale(r - xmean(r))))", 1e-4),
}


def write_panel(gkrun, symbols, bars=60, name="panel.csv", swing=0.02):
    frames = [random_bars(bars, seed, swing).assign(symbol=f"s{seed:04}") for seed in range(symbols)]
    pd.concat(frames).to_csv(gkrun.folder / name, index=False)
    return name


def run(gkrun, program, *args):
    return frame(gkrun("-", *args, stdin=program).stdout)


def written(gkrun, name):
    return frame((gkrun.folder / name).read_text())


@pytest.fixture(scope="module")
def sp500(shared_data, tmp_path_factory):
    """The real panel, and the same without the symbols that the reference leaves out."""
    folder, answers = tmp_path_factory.mktemp("sp500"), shared_data / "reference" / "portfolios.json"
    path = shared_data / "panels" / "sp500-5yr.csv.xz"
    panel = pd.read_csv(path, dtype=str)
    panel[~panel.symbol.isin(json.loads(answers.read_text())["left_out"])].to_csv(
        folder / "some.csv", index=False
    )
    return path, folder / "some.csv"


@pytest.mark.parametrize("name", ON_THE_PANEL)
def test_against_vectorbt_on_the_real_panel(gkrun, shared_data, sp500, mode, name):
    (program, tolerance), options = ON_THE_PANEL[name], ["--cash", 1e6, "--fee", 0.0005, "--mode", mode]
    got = run(gkrun, program, sp500[1], "--portfolio", *options)
    want = json.loads((shared_data / "reference" / "portfolios.json").read_text())[name]
    for result in ["final_equity", "max_drawdown"]:
        assert_close(got[result], [want[result]], tolerance, result)


def test_six_alphas_on_the_real_panel(gkrun, shared_data, sp500, mode):
    got = run(gkrun, ALPHAS.replace("out ", "result "), sp500[0], "--mode", mode)
    want = pd.read_csv(shared_data / "reference" / "alphas-last-day.csv")
    assert list(got.symbol) == list(want.symbol)
    assert_close(got[want.columns[1:]], want[want.columns[1:]], 1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_the_trades_of_the_naive_reference(gkrun, seed):
    rng = random.Random(seed)
    with np.errstate(all="ignore"):
        program, settings, has, columns, account = portfolio_cases.random_portfolio(rng, 2 + seed % 4, 40)
    bars, numbers = np.nonzero(has)
    panel = {name: values[has] for name, values in columns.items()}
    panel |= {
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(bars, "D"),
        "symbol": [f"s{i}" for i in numbers],
    }
    pd.DataFrame(panel).to_csv(gkrun.folder / "panel.csv", index=False)
    _, series, trades = backtest(gkrun, program, "panel.csv", "--portfolio", *as_options(settings))
    for i, holding in enumerate(account.holdings):
        assert_close(series[series.symbol == f"s{i}"][orders.SEEN], holding.outs, 1e-8, program)
        assert_same_trades(trades[trades.symbol == f"s{i}"], holding.rows, program)


@pytest.mark.parametrize("seed", range(4))
def test_a_portfolio_of_one_symbol_is_the_plain_run(gkrun, seed):
    rng = random.Random(seed)
    calls, bars = [orders.random_call(rng) for _ in range(5)], random_bars(200, seed)
    bars = bars.assign(
        wild=rng.choices(orders.WILD, k=200), **{f"go{i}": rng.choices([0, 0, 1], k=200) for i in range(5)}
    )
    options = as_options(orders.random_settings(rng))
    plain, alone = (
        backtest(gkrun, orders.source_of(calls), bars, *options, *more) for more in [[], ["--portfolio"]]
    )
    for want, got in zip(plain, alone, strict=True):
        assert got.drop(columns="symbol", errors="ignore").to_csv() == want.to_csv()


def test_the_order_of_the_symbols_does_not_matter(gkrun):
    panel, program = (
        write_panel(gkrun, 4),
        "if close > open { long(0.4, sl = low) }; if bars_held > 3 { flat() }",
    )
    first, second = (
        run(
            gkrun,
            program,
            panel,
            "--portfolio",
            "--fee",
            0.001,
            "--symbols",
            ",".join(f"s000{i}" for i in order),
        )
        for order in ["0123", "2031"]
    )
    assert first.trades[0] > 20
    assert_close(first, second, 1e-12)


def test_later_bars_change_no_earlier_output(gkrun):
    program = ROTATION + "out equity, position"
    whole = pd.read_csv(gkrun.folder / write_panel(gkrun, 5))
    whole[whole.date < "2020-02-01"].to_csv(gkrun.folder / "cut.csv", index=False)
    for name in ["panel", "cut"]:
        run(gkrun, program, f"{name}.csv", "--portfolio", "--series", f"{name}-series.csv")
    long, short = written(gkrun, "panel-series.csv"), written(gkrun, "cut-series.csv")
    assert long[long.time < "2020-02-01"].to_csv(index=False) == short.to_csv(index=False)


def test_shards_and_the_best_lanes_agree_with_the_whole_run(gkrun):
    options = [write_panel(gkrun, 5), "--portfolio", "--trades", "t.csv"]
    whole, trades = run(gkrun, ROTATION, *options), written(gkrun, "t.csv")
    shards = [run(gkrun, ROTATION, *options, "--shard", f"{i}/4") for i in range(4)]
    assert pd.concat(shards).to_csv(index=False) == whole.to_csv(index=False)
    best = run(gkrun, ROTATION, *options, "--top", 2, "--by", "sharpe")
    assert best.to_csv(index=False) == whole.nlargest(2, "sharpe").to_csv(index=False)
    assert written(gkrun, "t.csv").to_csv() == best[["n", "k"]].merge(trades).to_csv()


def test_the_series_of_a_portfolio(gkrun):
    options = [write_panel(gkrun, 3, 20), "--portfolio", "-p", "k=2"]
    results = run(gkrun, ROTATION, *options, "--series", "s.csv")
    equity = written(gkrun, "s.csv")
    assert list(equity) == ["n", "k", "time", "equity"]
    assert list(equity.groupby("n").equity.last()) == list(results.final_equity)
    for name in ["s.csv", "s.npy"]:
        run(gkrun, ROTATION + "out position, close", *options, "--series", name)
    series = written(gkrun, "s.csv")
    assert list(series) == ["n", "k", "symbol", "time", "position", "close"]
    want = series[["position", "close"]].to_numpy().reshape(3, 3, 20, 2).transpose(0, 3, 1, 2)
    np.testing.assert_array_equal(np.load(gkrun.folder / "s.npy"), want)


def test_segments_compound_to_the_total_return(gkrun):
    results = run(gkrun, ROTATION, write_panel(gkrun, 4), "--portfolio", "--segments", 3)
    assert_close((1 + results.filter(regex="segment.*return")).prod(axis=1) - 1, results.total_return, 1e-12)
    assert_close(results.segment2_weight, np.ones(9), 0.1)


def test_the_summary_compares_with_equal_weights(gkrun):
    put(gkrun, "equal.gk", "if new_month() { target(1 / 4) }")
    shown = on_terminal(gkrun, "equal.gk", write_panel(gkrun, 4), "--portfolio")
    assert "equal.gk on 4 symbols: 60 bars" in shown
    assert "equal weights" in shown
    _, own, baseline = next(line for line in shown.splitlines() if line.startswith("final_equity")).split()
    assert own == baseline


def test_orders_past_the_leverage_are_explained(gkrun):
    done = gkrun(
        "-", write_panel(gkrun, 3), "--portfolio", "--max-leverage", 1, stdin="if bar == 2 { long(0.5) }"
    )
    assert "3 orders were not placed" in done.stderr
    assert "more than --max-leverage times the equity, first on bar 2 (2020-01-03)" in done.stderr


@pytest.mark.parametrize("wide", [False, True])
def test_following_a_panel_gives_the_series_of_a_run(gkrun, wide):
    panel = pd.read_csv(gkrun.folder / write_panel(gkrun, 4, 30)).sort_values("date", kind="stable")
    panel = panel.drop([0, 1, 40, 70, 71])  # a late start and holes
    if wide:
        panel = panel.pivot(index="date", columns="symbol", values="close").reset_index()
    panel.to_csv(gkrun.folder / "live.csv", index=False)
    options = ["live.csv", "--portfolio", "--symbols", "s0002,s0000,s0001", "-p", "k=2"] + ["--wide"] * wide
    program = ROTATION + "out held = position; out worth = equity"
    done = gkrun("-", *options, "--follow", stdin=program)
    run(gkrun, program, *options, "--series", "s.csv")
    got, want = (
        rows.sort_values(["n", "symbol", "time"]) for rows in [frame(done.stdout), written(gkrun, "s.csv")]
    )
    assert got[list(want)].to_csv(index=False) == want.to_csv(index=False)
    assert re.search(r"^2020-01-\d+ n=1 k=2 s000\d fill: bought ", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("rows", "symbols", "error"),
    [
        (["1,A", "1,B", "2,A"], [], "name them with --symbols"),
        (["1,A", "1,A"], ["--symbols", "A,B"], "the bar of A at 2020-01-01 is repeated or late"),
        (["1,A", "1,B", "1,B"], ["--symbols", "A,B"], "the bar of B at 2020-01-01 is repeated or late"),
        (["1,A", "2,A", "1,B"], ["--symbols", "A,B"], "the bar of B at 2020-01-01 is repeated or late"),
    ],
)
def test_a_panel_that_cannot_be_followed(gkrun, rows, symbols, error):
    put(gkrun, "live.csv", "date,symbol,close\n" + "".join(f"2020-01-0{row},5\n" for row in rows))
    assert error in gkrun("-", "live.csv", "--follow", *symbols, stdin="y = xrank(close)", status=1).stderr


def test_ten_thousand_symbols(gkrun, mode):
    closes = np.random.default_rng(0).uniform(10, 20, (4, 10_000))
    names, days = [f"s{i:05}" for i in range(10_000)], pd.date_range("2020-01-01", periods=4, name="date")
    pd.DataFrame(closes, days, names).rename_axis(columns="symbol").stack().rename("close").to_csv(
        gkrun.folder / "many.csv"
    )
    got = run(
        gkrun, "if bar == 0 { target(xtop(close, 100) / 100) }", "many.csv", "--portfolio", "--mode", mode
    )
    held = closes[0].argsort()[-100:]
    assert_close(got.final_equity, [10000 * np.mean(closes[3, held] / closes[1, held])], 1e-12)


@pytest.mark.parametrize("name", ["rotation", "pair", "sixty_forty", "scan"])
def test_an_example_trades_without_a_warning(gkrun, mode, name):
    panel = write_panel(gkrun, 60 if name in ["rotation", "scan"] else 2, 400)
    done, on_cpu = (
        gkrun(EXAMPLES / f"{name}.gk", panel, "--portfolio", "--metrics", "sharpe,turnover", "--mode", each)
        for each in [mode, "cpu"]
    )
    results = frame(done.stdout)
    assert done.stderr == ""
    assert done.stdout == on_cpu.stdout
    assert results.turnover.min() > 0.5
    assert results.sharpe.nunique() == len(results)


def test_the_scan_holds_at_most_ten(gkrun):
    program = (
        EXAMPLES / "scan.gk"
    ).read_text() + "var most = 0\nresult most = max(most, xsum(position != 0))"
    assert set(run(gkrun, program, write_panel(gkrun, 60, 400), "--portfolio").most) == {10}


def test_the_information_coefficient_is_pandas_rank_correlation(gkrun):
    panel = pd.read_csv(gkrun.folder / write_panel(gkrun, 12, 50, swing=0.2)).pivot(
        index="date", columns="symbol"
    )
    got = frame(gkrun(EXAMPLES / "alpha.gk", "panel.csv", "--portfolio", "-p", "n=10").stdout)
    gkrun("-", "panel.csv", "-o", "alpha.csv", stdin="out alpha = -correl(xrank(open), xrank(volume), 10)")
    alpha = written(gkrun, "alpha.csv").pivot(index="time", columns="symbol", values="alpha")
    ic = alpha.shift().rank(axis=1).corrwith(panel.close.pct_change().rank(axis=1), axis=1).dropna()
    assert_close(got[["mean_ic", "t_statistic"]], [[ic.mean(), ic.mean() / ic.sem()]], 1e-9)


@pytest.mark.parametrize("symbols", [600, 8192])
def test_groups_and_the_account_in_a_large_portfolio(gkrun, mode, symbols):
    """Sums of whole numbers are exact in any order."""
    rng, days = np.random.default_rng(symbols), pd.date_range("2020-01-01", periods=3, name="date")
    index = pd.MultiIndex.from_product([days, [f"s{i:04}" for i in range(symbols)]], names=["date", "symbol"])
    panel = pd.DataFrame(
        {"close": rng.integers(10, 999, len(index)), "sector": rng.integers(0, 11, len(index))}, index
    )
    panel.to_csv(gkrun.folder / "many.csv")
    program = """
        if bar == 0 and xtop(close, 2, group = sector) { long(units = 1) }
        out rank = xrank(close, group = sector); out total = xsum(close, group = sector)
        out held = xsum(position)"""
    run(gkrun, program, "many.csv", "--portfolio", "--cash", 1e5, "--mode", mode, "--series", "s.csv")
    got, groups = (
        written(gkrun, "s.csv").sort_values(["time", "symbol"]),
        panel.groupby(["date", "sector"]).close,
    )
    assert_close(got["rank"], groups.rank(pct=True), 0)
    assert_close(got.total, groups.transform("sum"), 0)
    assert_close(got.held, np.repeat([0, 22, 22], symbols), 0)
