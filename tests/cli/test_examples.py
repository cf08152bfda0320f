"""The strategies in examples/ and the tutorial."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from cli_support import on_terminal, put
from conftest import ROOT
from market import OHLC, PRICES, as_options, assert_close, assert_same_trades, backtest, random_bars, run
from reference import strategies
from reference.account import Account

E_MINI = {"cash": 100000, "point_value": 50, "fee_per_unit": 2.5, "slippage_points": 0.25}

# For each example: its prices, parameters and account options, and the exit reasons that must occur.
ON_REAL_PRICES = {
    "turtle": ("GOOG", {"enter": 55, "leave": 20}, {"cash": 1e6, "fee_per_order": 5}, "stop-loss"),
    "reversion": ("SPY-daily", {"oversold": 10, "trend": 200}, {"fee": 0.0005, "whole_units": True}, "order"),
    "opening_range": ("BTC-PERP-1m", {"minutes": 30}, {"fee": 0.0004}, "order stop-loss"),
    "break_even": ("basket/AMZN", {"n": 20, "atrs": 2}, {"slippage": 0.001}, "stop-loss trailing-stop"),
    "daily_trend": ("EURUSD", {"days": 50, "hours": 24}, {"slippage_points": 0.00005}, "order"),
    "volatility": ("SPY-daily", {"lookback": 120, "risk": 0.1}, {"fee": 0.0005}, "order"),
    "regime": ("basket/MSFT", {"n": 50}, {"fee_per_unit": 0.005, "fee_per_order": 1}, "order"),
    "futures": ("SPX-daily", {"fast": 20, "slow": 100}, E_MINI, "order"),
}


def source_of(name):
    return (ROOT / "examples" / f"{name}.gk").read_text()


def timed_prices(path):
    """Reads a price file with pandas, oldest bar first."""
    table = pd.read_csv(path).rename(columns=str.lower)
    times = pd.to_datetime(table["date"] if "date" in table else table.iloc[:, 0])
    return table[PRICES].assign(time=times).sort_values("time", ignore_index=True)


class Example:
    def __init__(self, gkrun, shared_data, name):
        stem, self.params, self.settings, self.reasons = ON_REAL_PRICES[name]
        self.gkrun, self.name, self.source = gkrun, name, source_of(name)
        self.files = {"bars": shared_data / "prices" / f"{stem}.csv"}
        if "spy." in self.source:
            self.files["spy"] = shared_data / "prices" / "SPY-daily.csv"
        self.prices = {key: timed_prices(path) for key, path in self.files.items()}

    def run(self, **files):
        files = self.files | files
        options = [f"-p{name}={value}" for name, value in self.params.items()] + as_options(self.settings)
        options += [f"--with={key}={path}" for key, path in files.items() if key != "bars"]
        return backtest(self.gkrun, self.source, files["bars"], *options, "--no-adjust")


@pytest.fixture(params=ON_REAL_PRICES)
def example(request, gkrun, shared_data):
    return Example(gkrun, shared_data, request.param)


def test_an_example_makes_the_trades_of_the_naive_reference(example):
    results, series, trades = example.run()
    step = getattr(strategies, example.name)(**example.prices, **example.params)
    account = Account(**example.settings).run(example.prices["bars"][PRICES].to_numpy().tolist(), step)
    assert_same_trades(trades, account.rows)
    assert_close(series.equity, account.curve, 1e-9)
    assert results.attrs["notices"] == ""
    assert len(trades) > 15
    assert set(trades.reason) == set(example.reasons.split())
    assert len(example.source.splitlines()) <= 25


def test_cutting_a_file_off_changes_no_earlier_output(example):
    _, series, trades = example.run()
    times = example.prices["bars"].time
    for key, prices in example.prices.items():
        for kept in [2, int(trades.entry_bar[3]) + 1, int(trades.exit_bar[9]) + 1]:
            prices[prices.time <= times[kept - 1]].to_csv(example.gkrun.folder / "cut.csv", index=False)
            _, cut_series, cut_trades = example.run(**{key: Path("cut.csv")})
            assert cut_series[:kept].to_csv() == series[:kept].to_csv()
            assert cut_trades.query("exit_bar < @kept").to_csv() == trades.query("exit_bar < @kept").to_csv()


def test_the_daily_series_is_pandas_resample_a_day_later(gkrun, shared_data):
    example = Example(gkrun, shared_data, "daily_trend")
    example.source += "out o, h, l, c, trend"
    series, bars = example.run()[1], example.prices["bars"]
    daily = bars.resample("D", on="time").agg(OHLC).dropna().shift()
    daily["trend"] = daily.close.rolling(example.params["days"]).mean()
    want = daily.loc[bars.time.dt.normalize()]
    assert_close(series[list("ohlc")], want[PRICES], 0)
    assert_close(series.trend, want.trend, 1e-13)
    assert series.trend.nunique() > 150


@pytest.mark.parametrize("name", ["reversion", "breakout", "bands", "volatility", "calendar", "break_even"])
def test_an_example_trades_without_a_warning(gkrun, name):
    results = run(gkrun, source_of(name), random_bars(2000, 1))
    in_doubt = name == "bands"  # its two limits lie within one bar's range in some lanes
    assert ["more than one way" in line for line in results.attrs["notices"].splitlines()] == [
        True
    ] * in_doubt
    assert len(results) > 5
    assert results.trades.min() > 0
    assert results.sharpe.nunique() == len(results)


def shown_by(gkrun, command):
    if command.startswith("gkrun "):
        return on_terminal(gkrun, *shlex.split(command)[1:])
    return subprocess.check_output(command, shell=True, cwd=gkrun.folder, text=True)


def test_the_tutorial_shows_what_its_commands_print(gkrun, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    page = (ROOT / "docs" / "tutorial.md").read_text()
    (gkrun.folder / "examples").symlink_to(ROOT / "examples")
    for name, source in re.findall(r"`(\w+\.gk)`:\n\n```gk\n(.*?)```", page, re.DOTALL):
        put(gkrun, name, source)
    steps = re.findall(r"^\$ ([^\n]*)\n(.*?)(?=^\$ |^```)", page, re.DOTALL | re.MULTILINE)
    assert len(steps) > 5
    for command, output in steps:
        assert shown_by(gkrun, command).split() == output.split(), command
