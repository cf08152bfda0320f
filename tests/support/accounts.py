"""Runs a strategy through gkrun and through the reference's account, and compares all that the two give."""

import math
import re
from collections.abc import Callable

import pandas as pd
from conftest import Gkrun
from market import PRICES, as_options, assert_close, assert_same_trades, backtest
from reference.account import Account
from reference.orders import SEEN, source_of, step_of

USUAL = "final_equity total_return cagr sharpe sortino max_drawdown trades win_rate profit_factor exposure"
EVERY_RESULT = ",".join([*USUAL.split(), "calmar", "volatility", "turnover", "fees", "ambiguous_bars"])


def likeness(series: pd.DataFrame, trades: pd.DataFrame, first_bar: int) -> Callable[[Account], tuple]:
    """How well an account agrees with gk's. It only ever chooses among paths that are equally bad."""
    listed = trades[["exit_bar", "reason", "units", "exit_price"]].to_dict("records")
    held = series[["position", "entry_price"]].fillna(0).to_numpy()

    def same(a: object, b: object) -> bool:
        return a == b or (
            isinstance(a, float) and isinstance(b, int | float) and math.isclose(a, b, rel_tol=1e-8)
        )

    def score(account: Account) -> tuple:
        rows = [
            all(same(row[key], ours[key]) for key in row)
            for row, ours in zip(listed, account.rows, strict=False)
        ]
        position = [account.position, account.entry_price if account.trade else 0]
        return all(rows), sum(map(same, held[max(account.bar - first_bar, 0)], position)), len(rows)

    return score


def compare_accounts(
    gkrun: Gkrun, calls: list[str], bars: pd.DataFrame, settings: dict, first_bar: int = 0
) -> tuple[pd.DataFrame, Account]:
    """Call i is made where the column go{i} holds. Gives gk's trades and the reference's account."""
    source, settings = source_of(calls), settings | {"bars_per_year": 100}
    options = [*as_options(settings), "--from", bars.date[first_bar].date(), "--metrics", EVERY_RESULT]
    results, series, trades = backtest(gkrun, source, bars, *options)
    program, prefer = step_of(calls, bars.to_dict("records")), likeness(series, trades, first_bar)
    account = Account(**settings).run(bars[PRICES].to_numpy().tolist(), program, first_bar, prefer)
    what = f"{options}\n{source}"
    assert_close(series[SEEN], account.outs, 1e-8, what)
    assert_same_trades(trades, account.rows, what)
    want = account.results()
    assert list(results) == list(want)
    assert_close(results.loc[0], list(want.values()), 1e-7, what)
    counts = re.findall(r"(\d+) orders? w\w+ not placed", results.attrs["notices"])
    assert sum(map(int, counts)) == account.unplaced, what
    return trades, account
