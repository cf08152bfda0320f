"""The interpreters run the account as native code, which has to give the bits of the account as bytecode."""

import re

import pytest
from market import random_bars

SIGNAL = "param n = 2..36\nup = close > sma(close, n); near = 0.005 * close\n"
MARKET = "if up { long() } else { short(units = 3) }; if bars_held > 4 { flat() }"
LEVELS = "if up { long(sl = close - 3 * near, tp_frac = 0.02) } else { target(-0.5) }"
STOPS = "if up { long(stop = close + near, trail = 4 * near) } else { short(stop = close - near) }"
LIMITS = "long(limit = close - near, sl_frac = 0.02); if up { order(-5, limit = close + near) }"
FUTURES = ["--point-value=5", "--fee-per-order=1", "--maintenance-margin=0.1", "--cash-rate=0.03"]
FORMS = [(MARKET, []), (LEVELS, []), (STOPS, []), (LEVELS, FUTURES), (LIMITS, FUTURES)]


@pytest.fixture
def strategy(gkrun):
    bars = random_bars(400, 5)
    bars.loc[50:52, ["open", "close"]] = float("nan")
    bars.to_csv(gkrun.folder / "bars.csv", index=False)
    return lambda orders, *flags: gkrun("-", "bars.csv", "--fee=0.001", *flags, stdin=SIGNAL + orders).stdout


def forms_in(bytecode):
    return [int(number) for number in re.findall(r" account #(\d+)", bytecode)]


@pytest.mark.parametrize("form", range(len(FORMS)))
def test_a_strategy_takes_the_first_form_that_fits(strategy, form):
    orders, options = FORMS[form]
    assert forms_in(strategy(orders, *options, "--emit=bytecode")) == [form]


@pytest.mark.parametrize(("orders", "options"), FORMS)
def test_every_form_gives_the_results_of_the_bytecode(gkrun, strategy, mode, orders, options):
    """A run that lists trades keeps the account as bytecode."""
    listed = strategy(orders, *options, "--mode=cpu", "--trades=trades.csv")
    assert len((gkrun.folder / "trades.csv").read_text().splitlines()) > 100
    assert strategy(orders, *options, f"--mode={mode}") == listed


@pytest.mark.parametrize(("orders", "flags"), [(MARKET, ["--fill=close"]), (MARKET + "; pay(1)", [])])
def test_what_no_form_can_do_stays_bytecode(strategy, orders, flags):
    assert forms_in(strategy(orders, *flags, "--emit=bytecode")) == []


def test_a_shared_truth_is_read_as_a_bit(strategy):
    bytecode = strategy("param weight = 1..8\nif up { long(weight / 8) } else { flat() }", "--emit=bytecode")
    assert "= the bits of series" in bytecode and " = bit #" in bytecode
