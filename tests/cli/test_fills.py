"""A bar fills the worst that any path allows, so that no strategy profits from what a bar hides."""

import collections
import random

import numpy as np
import pandas as pd
import pytest
from accounts import compare_accounts
from cli_support import frame
from market import OHLC, PRICES, backtest, read_prices
from reference.account import Account
from reference.orders import crowded_calls, random_settings, source_of, step_of


def with_choices(bars, calls, numbers, distances):
    """Adds the columns that crowded_calls reads: when each call is made, and how far its prices lie."""
    go = {f"go{i}": numbers.random(len(bars)) < (0.2 if i < 3 else 0.7) for i in range(len(calls))}
    far = {f"d{i}": numbers.choice(distances, len(bars)) for i in range(10)}
    return bars.assign(date=pd.date_range("1900-01-01", periods=len(bars)), **go, **far).astype(
        dict.fromkeys(go, float)
    )


def crowded_case(seed):
    """Bars of a few whole steps, so that orders meet each other and the open, high, low and close."""
    rng, numbers, count = random.Random(seed), np.random.default_rng(seed), 60
    close = rng.choice([100, 100, 100, -40]) + numbers.integers(-3, 4, count).cumsum()
    opens = np.r_[close[0], close[:-1]] + numbers.choice([0, 0, 0, 0, 1, -2], count)
    high = np.maximum(opens, close) + numbers.integers(0, 6, count)
    low = np.minimum(opens, close) - numbers.integers(0, 6, count)
    calls = [
        *crowded_calls(rng),
        "pay(0.9 * (equity - 1000))",
    ]  # so the account neither dies nor outgrows its margin
    bars = pd.DataFrame({"open": opens, "high": high, "low": low, "close": close}, dtype=float)
    bars = with_choices(bars, calls, numbers, [-1, 0, 1, 1, 2, 2, 3, 3, 4, 5, 7]).assign(
        **{f"go{len(calls) - 1}": 1.0}
    )
    settings = random_settings(rng) if seed % 2 else {}
    return (
        calls,
        bars,
        settings | {"cash": 1000, "max_leverage": 50, "maintenance_margin": rng.choice([0, 0.13])},
    )


def test_a_bar_ends_as_its_worst_path_does(gkrun):
    reasons, ambiguous = collections.Counter(), 0
    for seed in range(100):
        trades, account = compare_accounts(gkrun, *crowded_case(seed))
        reasons.update(trades.reason)
        ambiguous += account.ambiguous
    assert ambiguous > 500
    assert {"order", "stop-loss", "trailing-stop", "take-profit", "liquidation", "partial-exit"} <= set(
        reasons
    )


def fair_bars(count, seed):
    """Each is 100 steps of one tick, up or down by a fair coin, and one step more lies between two bars."""
    ticks = 20_000.0 + np.random.default_rng(seed).choice([-1, 1], (count, 101)).cumsum().reshape(count, -1)
    return pd.DataFrame(
        {"open": ticks[:, 0], "high": ticks.max(1), "low": ticks.min(1), "close": ticks[:, -1]}
    )


def fair_program(rng):
    """Every kind of order. Prices are whole ticks: between two, a stop would fill where nothing traded."""
    calls = crowded_calls(rng, sizes=["units=1", "units=10", "size=0.001"])
    calls += ["target(0.001)", "order(-position, limit=close + sign(position) * d0)"]
    calls += [
        "exit(sl=close - sign(position) * d1)",
        "exit(tp=close + sign(position) * d2)",
        "exit(trail=abs(d3))",
    ]
    calls += ["long(units=3, sl_frac=abs(d4) / close, tp_frac=abs(d5) / close, limit=close - d6)"] * (
        rng.random() < 0.2
    )
    guards = ["1", "1", "position == 0", "position != 0", "bars_held >= 1", "close > open"]
    lines = [f"if {rng.choice(guards)} {{ {call} }}" for call in rng.sample(calls, rng.randint(2, 6))]
    distances = [f"d{i} = {rng.choice([-2, 1, 2, 3, 5, 8, 12, 18])}" for i in range(10)]
    return "; ".join(distances + lines)


def test_no_program_profits_from_a_fair_coin(gkrun):
    rng, bars = random.Random(0), fair_bars(10_000, 0)
    programs = [fair_program(rng) for _ in range(400)]
    bars.to_csv(gkrun.folder / "coin.csv", index=False)
    options = ["--cash", "1e9", "--bars-per-year", 1, "--metrics", "sharpe,trades", "--mode", "cpu"]
    results = frame(gkrun("--programs", "-", "coin.csv", *options, stdin="\n".join(programs)).stdout)
    t = results.sharpe * np.sqrt(
        len(bars)
    )  # with a year of one bar, it is the mean return over its deviation
    assert (results.trades > 100).sum() > 200
    assert t.max() < 4.5, programs[t.idxmax()]  # chance passes that once in 700 such tests


@pytest.mark.parametrize("seed", range(8))
def test_an_hour_is_never_better_than_its_minutes(gkrun, shared_data, seed):
    minutes = read_prices(shared_data / "prices" / "BTC-PERP-1m.csv")[seed * 5400 :][:5400].reset_index(
        drop=True
    )
    # An hour cannot show a gap between its minutes, so each minute opens where the last one closed.
    minutes["open"] = minutes.close.shift().fillna(minutes.open)
    minutes["high"], minutes["low"] = minutes[PRICES].max(axis=1), minutes[PRICES].min(axis=1)
    hours = minutes.groupby(minutes.index // 60).agg(OHLC)

    # Before each hour stands a bar at its open. It closes the last position, and places the orders.
    still = pd.DataFrame(dict.fromkeys(PRICES, hours.open))
    bars = pd.concat([still, hours]).sort_index(kind="stable").reset_index(drop=True)
    rng, worse = random.Random(seed), 0
    for _ in range(4):
        calls = crowded_calls(rng, sizes=["units=60", "units=15"], trails=False)
        bars = with_choices(bars, calls, np.random.default_rng(seed), [-20, 15, 30, 60, 100, 150, 250])
        bars.loc[1::2, [f"go{i}" for i in range(len(calls))]] = [float(call == "flat()") for call in calls]
        series = backtest(gkrun, source_of(calls), bars, "--cash", "1e8", "--fee", 0.0002)[1]
        hourly = np.diff(series.equity)[::2]
        for order in [PRICES, ["open", "low", "high", "close"]]:  # a minute hides its path too
            paths = minutes[order].to_numpy().reshape(len(hours), -1).tolist()
            replay = Account(cash=1e8, fee=0.0002).run(
                bars[PRICES].to_numpy().tolist(),
                step_of(calls, bars.to_dict("records")),
                known_paths={2 * hour + 1: path for hour, path in enumerate(paths)},
            )
            shortfall = np.diff(replay.curve)[::2] - hourly
            assert shortfall.min() > -1e-6, calls
            worse += (shortfall > 1e-6).sum()
    assert 0 < worse < 8 * len(hours) / 2
