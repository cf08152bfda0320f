"""Expressions in --by and --where, and --search, --winners, --holdout and --shuffles."""

import signal

import numpy as np
import pandas as pd
import pytest
from cli_support import ON_ONE_CORE, PRICES, PROG, frame, on_terminal, put, read_screen, terminal
from conftest import ROOT
from market import random_bars

RULES, ALPHAS = (ROOT / "examples" / name for name in ("rules.gk", "alphas.gk"))
CROSS = (
    "param fast = 2..6; param slow = 8..13\nif sma(close, fast) > sma(close, slow) { long() } else { flat() }"
)
SEARCH = ("--search", 512, "--by", "sharpe", "--where", "trades >= 5", "--top", 3)
PORTFOLIO = (ALPHAS, "panel.csv", "--portfolio")


@pytest.fixture(autouse=True)
def files(gkrun):
    put(gkrun, "cross.gk", CROSS)
    random_bars(300, 1).to_csv(gkrun.folder / "bars.csv", index=False)
    # One symbol ends before the holdout, and one starts in it.
    spans = [(0, 400)] * 5 + [(0, 200), (30, 400), (350, 400)]
    symbols = [random_bars(400, i).iloc[a:b].assign(symbol=f"S{i}") for i, (a, b) in enumerate(spans)]
    pd.concat(symbols).to_csv(gkrun.folder / "panel.csv", index=False)


def rows(gkrun, *args):
    return frame(gkrun(*args).stdout)


def assert_same(got, want):
    pd.testing.assert_frame_equal(got, want.reset_index(drop=True), check_exact=True)


def test_by_and_where_take_expressions_over_results_and_parameters(gkrun, mode):
    every = rows(gkrun, "cross.gk", "bars.csv", "--metrics", "cagr,calmar,trades")
    every["score"] = np.minimum(every["calmar"], 1) - every["cagr"] / every["fast"]
    kept = every[(every["trades"] >= every["trades"].median()) & (every["slow"] != 9)]
    where = ("--where", f"trades >= {every['trades'].median()} and slow != 9", "--mode", mode)
    by = ("--by", "min(calmar, 1) - cagr / fast", "--top", 4, "--metrics", "cagr")
    assert 4 < len(kept) < len(every)
    assert_same(rows(gkrun, "cross.gk", "bars.csv", *by, *where), kept.nlargest(4, "score"))
    in_order = rows(gkrun, "cross.gk", "bars.csv", "--metrics", "cagr,calmar", *where)
    assert_same(in_order, kept.drop(columns="score"))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--where", "trades > 1000"], 1, "no lane meets --where 'trades > 1000', of the 30 that ran"),
        (["--search", 9, "--by", "sharpe", "--where", "trades < 0"], 1, "no lane meets --where"),
        (["--where", "trade > 1"], 2, "no result 'trade'; did you mean 'trades'?"),
        (["--where", "trades = 1"], 2, "a test for equality is '=='"),
        (["--by", "sharpe +"], 2, "--by:1:"),
        (["--by", "sma(sharpe, 3)"], 2, "only functions of single numbers"),
        (["--by", "sharpe[1]"], 2, "has no history"),
        (["--search", 9], 2, "--search needs --by"),
        (["--search", 9, "--by", "sharpe", "--sample", 3], 2, "takes no --sample"),
        (["--search", 9, "--by", "sharpe", "panel.csv"], 2, "one symbol, or --portfolio"),
        (["--holdout", 0.05], 1, "leaves 15 in the holdout, which are too few to measure"),
        (["--holdout", 0.95], 1, "leaves 15 before the holdout"),
        (["--holdout", 1], 2, "--holdout takes a share of the bars"),
        (["--shuffles", 3, "--by", "sharpe", "--shard", "0/2"], 2, "--shuffles takes no --shard"),
        (["--follow", "--holdout", 0.3], 2, "a stream does not take"),
        (["--winners", "bars.csv"], 2, "cannot write bars.csv/1.gk"),
        (["--winners", "best", "-p", "fast=1..9999"], 2, "--winners writes at most 10000"),
    ],
)
def test_mistakes_are_named(gkrun, options, status, message):
    assert message in gkrun("cross.gk", "bars.csv", *options, status=status).stderr


@pytest.mark.parametrize("job", [(RULES, "bars.csv"), PORTFOLIO])
def test_a_winner_replays_to_the_same_bits_in_any_mode(gkrun, job, mode):
    tests = ("--holdout", 0.3, "--shuffles", 2)
    found = rows(gkrun, *job, *SEARCH, *tests, "--winners", "best", "--mode", mode)
    assert_same(found, rows(gkrun, *job, *SEARCH, *tests, *ON_ONE_CORE))
    assert found["final_equity"].nunique() == 3
    assert found["holdout_trades"].sum() > 0
    for row in range(3):
        assert "choose" not in (gkrun.folder / f"best/{row + 1}.gk").read_text()
        alone = rows(gkrun, f"best/{row + 1}.gk", *job[1:], "--holdout", 0.3)
        assert_same(alone, found.loc[[row], alone.columns])


@pytest.mark.parametrize("job", [(RULES, "bars.csv"), PORTFOLIO])
def test_a_generation_scores_its_lanes_as_a_plain_run_does(gkrun, job, mode):
    """A search that covers a grid has the winners of the sweep, less those that trade alike."""
    fixed = {RULES: "n_1=5 n_2=20 n_3=3 choice_4=9 sl_frac=0.05", ALPHAS: "n_1=5 n_2=10,20 choice_6=0.2"}[
        job[0]
    ]
    job = (*job, *(f"-p{pair}" for pair in fixed.split()), "--by", "sharpe", "--mode", mode)
    swept = rows(gkrun, *job).drop_duplicates(["final_equity", "sharpe"])
    assert_same(rows(gkrun, *job, "--search", 10**6, "--top", 40), swept[:40])


def test_the_holdout_is_the_run_from_its_first_bar_and_cannot_change_a_winner(gkrun):
    bars = random_bars(300, 1)
    bars.iloc[210:, 1:] = random_bars(300, 2).iloc[210:, 1:]
    bars.to_csv(gkrun.folder / "other.csv", index=False)
    options = (*SEARCH, "--holdout", 0.3, "--shuffles", 3)
    found = rows(gkrun, RULES, "bars.csv", *options, "--winners", "best")
    other = rows(gkrun, RULES, "other.csv", *options)
    held = [name for name in found if name.startswith("holdout_")]
    assert_same(found.drop(columns=held), other.drop(columns=held))
    assert not found[held].equals(other[held])
    later = rows(gkrun, "best/1.gk", "bars.csv", "--from", bars["date"][210].date())
    assert_same(later.add_prefix("holdout_"), found.loc[[0], held])


def test_a_holdout_counts_only_its_own_bars_for_a_program_that_is_no_strategy(gkrun):
    put(gkrun, "count.gk", "param k = 1..2; var n = 0; n += k * xcount(close); result n")
    for options in ([], ["--portfolio"]):
        found = rows(gkrun, "count.gk", "panel.csv", "--holdout", 0.25, "--by", "n", *options)
        assert (found["n"] == found["k"] * (5 * 300 + 200 + 270)).all()
        assert (found["holdout_n"] == found["k"] * (6 * 100 + 50)).all()


def test_each_symbol_and_line_gets_its_own_holdout(gkrun):
    put(gkrun, "lines.txt", "param k = 1..2; result x = k * close\nresult x = -close")
    options = ("--symbols", "S0,S5", "--holdout", 0.5, "--by", "x", "--winners", "best")
    found = rows(gkrun, "--programs", "lines.txt", "panel.csv", *options)
    closes = {"S0": random_bars(400, 0)["close"], "S5": random_bars(400, 5)["close"][:200]}
    for row in found.itertuples():
        close, factor = closes[row.symbol], row.k if row.program == 1 else -1
        assert (row.x, row.holdout_x) == (factor * close[len(close) // 2 - 1], factor * close.iloc[-1])
    assert (gkrun.folder / "best/1.gk").read_text() == "param k = 2\n\nresult x = k * close\n"


def test_a_search_finds_a_formula_in_a_grid_of_more_than_64_choices(gkrun, mode):
    terms = " + ".join(f"abs(between(0, 7) - {i % 8})" for i in range(70))
    put(gkrun, "wide.gk", f"result miss = {terms} + 0 * close")
    put(gkrun, "few.csv", "close\n1\n2\n")
    found = rows(gkrun, "wide.gk", "few.csv", "--search", 200_000, "--by=-miss", "--top", 1, "--mode", mode)
    sampled = rows(gkrun, "wide.gk", "few.csv", "--sample", 200_000, "--by=-miss", "--top", 1)
    assert found["miss"][0] < 0.7 * sampled["miss"][0]


def test_a_search_for_the_wiring_of_buffers(gkrun, mode):
    found = rows(
        gkrun, PROG, PRICES, "--search", 300, "--by", "wealth", "--top", 1, "--winners", ".", "--mode", mode
    )
    assert rows(gkrun, "1.gk", PRICES)["wealth"][0] == found["wealth"][0]
    done = gkrun("1.gk", PRICES, "--winners", ".", status=2)
    assert "would overwrite the input" in done.stderr


def test_a_lone_winner_is_shown_beside_the_baseline(gkrun):
    shown = on_terminal(gkrun, RULES, "bars.csv", *SEARCH, "--top", 1, "--holdout", 0.3, "--shuffles", 1)
    figures = {line.split()[0]: line.split()[1:] for line in shown.split("\n") if line}
    assert "210 bars" in shown
    assert (len(figures["holdout_sharpe"]), len(figures["p_value"])) == (2, 1)


def test_ctrl_c_gives_the_winners_so_far(gkrun):
    endless = (RULES, "bars.csv", "--search", 10**12, "--by", "sharpe", "-o", "out.csv", "--winners", "best")
    with terminal(gkrun, *endless, "--shuffles", 9, *ON_ONE_CORE) as (process, screen):
        assert ", best " in read_screen(screen, ", best ")
        process.send_signal(signal.SIGINT)
        assert "these are the winners so far" in read_screen(screen)
        assert process.wait() == -signal.SIGINT
    found = frame((gkrun.folder / "out.csv").read_text())
    assert found["p_value"].isna().all()
    assert rows(gkrun, "best/10.gk", "bars.csv")["sharpe"][0] == found["sharpe"][9]
