"""What would mislead the author of a strategy gets a message, which says what to write."""

import re

import pandas as pd
import pytest
from cli_support import BARS, put
from market import run


@pytest.fixture
def notices(gkrun):
    """Runs a program, by default over BARS, and gives its standard error."""

    def of(program, *args, bars=BARS, status=0):
        paths = put(gkrun, "p.gk", program), put(gkrun, "b.csv", bars)
        return gkrun(*paths, *args, status=status).stderr

    return of


@pytest.mark.parametrize(
    ("program", "hint"),
    [
        ("out x = true", "write 1"),
        ("out x = na(close)", "write isnan(x)"),
        ("out x = na", "a missing value is nan"),
        ("out x = hl2", "write hl2()"),
        ("out x = ta.vwap", "write vwap()"),
        ("out x = rsi", "write rsi(...)"),
        ("out x = time", "year, month, day"),
        ("out x = dayofweek", "write weekday"),
        ("out x = ta.stdev(close, 5)", "write stddev"),
        ("out x = math.abs(close)", "write abs, with no prefix"),
        ("strategy.entry(1)", "write long() or short()"),
        ("out x = strategy.position_size", "write position"),
        ("out x = pivothigh(5, 5)", "pivothigh(x, left, right)"),
        ("long(); out x = highest(high, bars_held + 1)", "write highest_since(condition, x)"),
        ("long(); out x = lowest(low, bar + 1)", "write lowest_since(condition, x)"),
        ("long(); equity -= 3", "pay(amount)"),
        ("long(); position += 1", "only orders change the position"),
    ],
)
def test_an_error_says_what_to_write(notices, program, hint):
    assert hint in notices(program, status=1)


def test_a_hidden_column_is_named(notices):
    bars = "date,close,position,equity,day,bar\n2024-01-01,5,1,1,1,1\n2024-01-02,5,1,1,1,1\n"
    pattern = r"gk's own '(\w+)', which hides the column .* write (buf\d)"
    for follow in [], ["--follow"]:
        said = notices("target(position)\nout x = equity + day + bar", *follow, bars=bars)
        assert dict(re.findall(pattern, said)) == {
            "position": "buf1",
            "equity": "buf2",
            "day": "buf3",
            "bar": "buf4",
        }
    assert notices("target(buf1)", bars=bars) == ""
    assert notices("out x = position + equity", bars=bars) == ""  # with no account, they are the columns


@pytest.mark.parametrize(
    ("program", "advice"),
    [
        ("long(); exit(sl = 5)", "long(sl = ...)"),
        ("if position == 0 { short(sl = 50); exit(tp = 1) }", "short(tp = ...)"),
        ("fn go() { long(); exit(5) }\ngo()", "long(sl = ...)"),
        ("long(sl = 5); exit(sl = 6)", None),
        ("long(sl_frac = 0.5); exit(sl = 6)", None),
        ("long(); if position > 0 { exit(sl = 5) }", None),
        ("exit(sl = 5); long()", None),
    ],
)
def test_an_exit_beside_an_entry(notices, program, advice):
    said = notices(program)
    assert advice in said if advice else said == ""


@pytest.mark.parametrize(
    "calls",
    [
        "order(1, limit = 9)\norder(1, limit = 8)",
        "short(stop = 5)\norder(-1, limit = 30)",
        "order(1)\norder(2)",
        "for i in 1..2 {\norder(1, limit = i) }",
    ],
)
def test_an_order_that_replaces_another(notices, mode, calls):
    said = notices(f"if bar >= 2 {{ {calls} }}", "--mode", mode)
    assert "p.gk:2:1: warning: this order replaced an earlier one of the same bar" in said
    assert "first on bar 2 (2024-01-03) of b.csv" in said


@pytest.mark.parametrize(
    "program",
    [
        "order(1, limit = 1); order(-1, limit = 30); order(1)",
        "if bar % 2 { long(limit = 1) }; if not bar % 2 { long(limit = 2) }",
        "long(); if bar == 3 { flat() }",
    ],
)
def test_orders_that_all_stand_get_no_warning(notices, program):
    assert notices(program) == ""


def test_each_cause_of_unplaced_orders_has_its_call_and_bar(notices, mode):
    program = "param n = 2..4\nshort(limit = 9 * sma(close, n))\nif bar == 4 { target(11) }"
    said = notices(program, "--mode", mode)
    assert "9 orders were not placed" in said
    pattern = r"p.gk:(\d+:\d+): warning: (\d+) orders? in the lane with n = 4 (.*), first on bar (\d+)"
    assert re.findall(pattern, said) == [
        ("2:1", "3", "had an argument that is NaN or negative", "0"),
        ("3:15", "1", "asked for more than --max-leverage times the equity", "4"),
    ]


@pytest.mark.parametrize("late", [5, 19_000])
def test_an_order_is_found_anywhere_in_a_long_file(gkrun, late):
    bars = pd.DataFrame({"close": [5.0] * 20_000})
    said = run(gkrun, f"target(bar == 2 ? nan : bar == {late} ? 20 : 1)", bars).attrs["notices"]
    assert re.findall(r"1 order (\w+).* first on bar (\d+)", said) == [("had", "2"), ("asked", str(late))]


def test_a_population_names_the_line(gkrun):
    lines = "long()\nlong(); if bar == 3 { short(-1) }\n"
    said = gkrun("--programs", put(gkrun, "p.pop", lines), put(gkrun, "b.csv", BARS)).stderr
    assert "p.pop:2:23: warning: 1 order had an argument" in said


def test_ambiguous_bars_are_warned_of_above_a_share_of_the_trades(gkrun, mode):
    def warns(every):
        wide = [bar % every == 1 for bar in range(400)]
        bars = pd.DataFrame(
            {"open": 100.0, "high": 102.0, "low": [98.0 if w else 100 for w in wide], "close": 100.0}
        )
        got = run(gkrun, "long(units = 1, sl = 99, tp = 101)", bars, "--metrics", "trades", "--mode", mode)
        return "could have filled in more than one way" in got.attrs["notices"]

    assert warns(19)
    assert not warns(21)


def test_ranking_by_a_result_where_less_is_better(notices):
    program = "param w = 1..2\nlong(w)"
    assert "--by=-max_drawdown" in notices(program, "--by", "max_drawdown", "--top", 1)
    assert notices(program, "--by=-max_drawdown", "--top", 1) == ""
    assert notices(program + "\nresult fees = w", "--by", "fees", "--top", 1) == ""
