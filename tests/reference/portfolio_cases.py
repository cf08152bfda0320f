"""Random programs on symbols that share a calendar, with listings, holes and delistings.

The answers are those of portfolio.py. A case depends only on its seed, which is in its title.
"""

import math
import random

import numpy as np
import orders
import portfolio
from array_cases import line

DAY = 86400
# Teams that share a block or a row of lanes, that fill several rows, or give a GPU thread several lanes.
SIZES = [2, 3, 5, 33, 2, 7, 32, 70, 4, 150, 3, 40, 1, 17, 6, 530]
HUGE = 2700  # too many to meet in a GPU's shared memory
METRICS = "final_equity,sharpe,max_drawdown,trades,win_rate,profit_factor,exposure,turnover,fees"


def lives(rng, symbols, bars):
    """Whether each symbol has each bar. Every bar has a symbol, and all symbols have the middle one."""
    has = np.ones((bars, symbols), bool)
    for own in has.T:
        own[: rng.choice([0, 0, rng.randrange(bars // 2 + 1)])] = False
        own[rng.choice([bars, bars, rng.randint(bars // 2, bars)]) :] = False
        own[rng.sample(range(bars), rng.choice([0, 0, 2]))] = False
    has[bars // 2] = True
    for row in has:
        row[rng.randrange(symbols)] |= not row.any()
    return has


def data_lines(has, columns):
    for i, own in enumerate(has.T):
        yield f"# symbol: s{i}"
        yield line("times", DAY * np.flatnonzero(own))
        yield from (line(f"input {name}", values[own, i]) for name, values in columns.items())


# ---- Functions across symbols ----


def each_bar(function, *args, **named):
    rows = range(len(args[0]))
    return np.array([function(*(a[t] for a in args), **{k: v[t] for k, v in named.items()}) for t in rows])


def ago(x, n=1):
    return np.concatenate([np.full((n, x.shape[1]), math.nan), x])[: len(x)]


class Formulas:
    """Makes the text of a formula, with a function that gives its [bar][symbol] values for a parameter n.

    Inside a formula all arithmetic is exact, so that a rank cannot depend on rounding.
    """

    def __init__(self, rng, columns):
        self.rng, self.columns = rng, columns
        self.numbers = np.zeros_like(columns["a"]) + np.arange(columns["a"].shape[1])

    def call(self, name, *args):
        grouped = name != "xat" and self.rng.random() < 0.4
        named = {"group": self.columns["sector"]} if grouped else {}
        text = f"{name}({', '.join([text for text, _ in args] + ['group = sector'] * grouped)})"
        return text, lambda n: each_bar(getattr(portfolio, name), *(value(n) for _, value in args), **named)

    def exact(self, depth):
        rng, columns, numbers = self.rng, self.columns, self.numbers
        if not depth:
            return rng.choice(
                [("a", lambda n: columns["a"]), ("b", lambda n: columns["b"])] * 2
                + [("a[n]", lambda n: ago(columns["a"], n)), ("symbol() % 3", lambda n: numbers % 3)]
            )
        x, y = self.exact(depth - 1), self.exact(rng.randrange(depth))
        rank = self.call("xrank", x)

        def on_even_bars(n):
            return np.where(np.arange(len(numbers))[:, None] % 2, y[1](n), np.round(61 * rank[1](n)))

        return rng.choice(
            [self.call(name, x) for name in ["xsum", "xcount", "xmax", "xmin", "xmedian"]]
            + [self.call("xtop", x, ("n", lambda n: 0 * numbers + n)), self.call("xat", x, y)]
            + [(f"round(61 * {rank[0]})", lambda n: np.round(61 * rank[1](n)))] * 3
            + [(f"(bar % 2 == 0 ? round(61 * {rank[0]}) : {y[0]})", on_even_bars)] * 3
            + [(f"({x[0]} - {y[0]})", lambda n: x[1](n) - y[1](n))] * 3
            + [(f"sum({x[0]}, 2)", lambda n: (values := x[1](n)) + ago(values))] * 2
        )

    def rounded(self):
        name = self.rng.choice(["xmean", "xstd", "xzscore", "xscale", "xcorrel", "xrank"])
        return self.call(name, *(self.exact(self.rng.randrange(2)) for _ in range(1 + (name == "xcorrel"))))


def fed_back(a, n):
    state, rows = np.zeros(a.shape[1]), []
    for row in a:
        state = (state + portfolio.xtop(state + row, 0 * state + n) + portfolio.xmax(state)) % 5
        rows.append(state)
    return np.array(rows)


def function_case(rng, symbols):
    bars = 3 if symbols > 200 else rng.randint(4, 12)
    lengths = [1, 2] if symbols > 100 else [1, 2, 3] if symbols > 3 else list(range(1, 40))
    has = lives(rng, symbols, bars)

    def column(values):
        return np.where(has, np.array(rng.choices(values, k=has.size)).reshape(has.shape), math.nan)

    columns = {
        "a": column([k / 4 for k in range(-40, 40)] + [math.nan] * 4),
        "b": column([-1, -0.0, 0, 1, 2, 2.5]),
        "sector": column([-0.0, 0, 1, 7.5] * 3 + [math.nan]),
    }
    formulas = Formulas(rng, columns)
    outs = {"y": formulas.exact(1 if symbols == HUGE else 3), "z": formulas.rounded()}
    narrow = symbols < 50 and rng.random() < 0.2
    yield from data_lines(has, columns)
    yield f"precision {'f32' if narrow else 'f64'}\nparam n = {lengths}"
    yield f"# tolerance: {1e-5 if narrow else 1e-11}"
    for name, (text, value) in outs.items():
        yield f"out {name} = 100.1 + {text}"  # the tolerance is relative
        yield line(f"expect {name}", [100.1 + value(n).T for n in lengths])
    if rng.random() < 0.4:
        yield "var s = 0\ns = (s + xtop(s + a, n) + xmax(s)) % 5\nout s\nresult total = xsum(s)"
        states = [fed_back(columns["a"], n) for n in lengths]
        yield line("expect s", [state.T for state in states])
        yield line("result total", [[state[-1].sum()] * symbols for state in states])


# ---- The account ----


def random_portfolio(rng, symbols, bars):
    """Gives the program, the settings, who has which bar, the columns, and the reference once it has run.

    Call i is made where the column go{i} holds, and if fewer than `most` symbols have a position.
    """
    has = lives(rng, symbols, bars)
    draws = np.random.default_rng(rng.randrange(2**32))
    steps = draws.normal(0, rng.choice([0.01, 0.01, 0.04]), (4 * bars, symbols))
    path = (100 * np.exp(steps.cumsum(axis=0))).reshape(bars, 4, symbols).round(3)
    columns = {"open": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1), "close": path[:, 3]}
    columns["wild"] = draws.choice(orders.WILD, has.shape)
    calls = [orders.random_call(rng) for _ in range(rng.randint(1, 5))] + [f"target(wild / {2 * symbols})"]
    for i in range(len(calls)):
        columns[f"go{i}"] = draws.random(has.shape) < rng.choice([0.1, 0.3, 0.6]) * min(1, 4 / symbols)
    columns = {name: np.where(has, values, math.nan) for name, values in columns.items()}
    most = rng.choice([2, symbols + 1])
    source = f"room = xsum(position != 0) < {most}\n"
    source += "".join(f"if go{i} and (room or position != 0) {{ {call} }}\n" for i, call in enumerate(calls))

    def step(whole, symbol, bar):
        own, row = whole.holdings[symbol], {name: values[bar, symbol] for name, values in columns.items()}
        allowed = own.position or sum(h.position != 0 for h in whole.holdings) < most
        for i, call in enumerate(calls):
            if row[f"go{i}"] == 1 and allowed:
                eval(call, {name: getattr(own, name) for name in orders.ORDERS + orders.SEEN}, row)
        return [getattr(own, name) for name in orders.SEEN]

    settings = orders.random_settings(rng) | {"bars_per_year": 100}
    prices = np.stack([columns[name] for name in ["open", "high", "low", "close"]], axis=-1).tolist()
    rows = [
        [p if known else None for p, known in zip(*row, strict=True)] for row in zip(prices, has, strict=True)
    ]
    account = portfolio.Portfolio(symbols, **settings).run(rows, step)
    if account.had_a_choice:
        return random_portfolio(rng, symbols, bars)
    return source + f"out {', '.join(orders.SEEN)}", settings, has, columns, account


def account_case(rng, symbols):
    source, settings, has, columns, account = random_portfolio(rng, symbols, 8 if symbols > 100 else 24)
    options = settings | {
        "whole_units": int(settings["whole_units"]),
        "portfolio": 1,
        "metrics": METRICS,
    }
    yield from (f"# option {name.replace('_', '-')}: {value}" for name, value in options.items())
    yield from data_lines(has, columns)
    yield f"param copy = 1..3\n{source}\n# tolerance: 1e-7"
    outs, results = np.array([h.outs for h in account.holdings]), account.whole.results()
    yield from (line(f"expect {name}", [outs[..., i]] * 3) for i, name in enumerate(orders.SEEN))
    yield from (line(f"result {name}", [results[name]] * 3) for name in METRICS.split(","))


def random_case(seed):
    rng = random.Random(f"portfolio {seed}")
    symbols = HUGE if seed in (32, 33) else SIZES[seed // 2 % len(SIZES)]
    with np.errstate(all="ignore"):
        lines = list(account_case(rng, max(symbols, 2)) if seed % 2 else function_case(rng, symbols))
    return "\n".join([f"## seed {seed}", "# warning: *", *lines, "", ""])
