"""Writes the files of cases that are not kept in the repository, with answers that do not come from gk.

random.gk has random programs, and populations.gk has random populations, both with the answers of the naive
reference. arrays.gk and portfolios.gk have the cases of array_cases.py and portfolio_cases.py. Files that are
up to date are left alone.

A random case depends only on its seed, which is in its title.
"""

import argparse
import fcntl
import hashlib
import math
import os
import random
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timezone
from pathlib import Path

import array_cases
import numpy as np
import orders
import portfolio_cases
import tree
from account import Account
from evaluate import evaluate
from programs import COLUMNS, Author, LineAuthor

SPECIALS = [math.nan, math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-42, -1e30, 2.5, 16777217.0]
SATURATION_LANES = 5000  # enough lanes for gk to compute values with state once, and share them among lanes
MAX_COST = 300_000  # of one case, which keeps the reference quick
METRICS = ["final_equity", "trades", "win_rate", "exposure"]
SCALES = [0.5, 1, 2]
OUTCOMES = {"<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal, ">": np.greater}


def saturates(seed):
    return seed % 100 == 33


def saturate(rng, program):
    """Repeats a parameter's values, which makes many lanes and costs the reference nothing."""
    param = rng.choice(program.params)
    param.values *= math.ceil(SATURATION_LANES / math.prod(len(p.values) for p in program.params))
    param.text = f"[{tree.listed([float(value) for value in param.values])}]"


def shape(rng, seed):
    """Returns the numbers of statements, lanes and bars. Most cases are small."""
    if saturates(seed):
        return rng.randint(2, 6), rng.randint(20, 60), 4
    if seed % 25 == 0:
        return rng.randint(1, 5), rng.randint(150, 400), rng.randint(4, 8)
    if seed % 25 == 12:
        return rng.randint(1, 5), 1, rng.randint(150, 700)
    return rng.randint(1, 9), rng.choice([1, 2, 3, 4, 6]), rng.randint(1, 14)


def cost(body):
    """Estimates how many nodes the reference visits on a bar."""
    nodes = list(tree.walk(body))
    calls = sum(cost(node.function.body) for node in nodes if isinstance(node, tree.Call))
    calls += sum(15 for node in nodes if isinstance(node, tree.Op) and node.name in ("interp", "fir"))
    return len(nodes) + calls + sum(2 * cost(node.body) for node in nodes if isinstance(node, tree.For))


def column(rng, name, bars, special):
    def value():
        if name == "volume":
            return math.nan if rng.random() < special / 2 else rng.randint(1, 9)
        if rng.random() < special:
            return rng.choice(SPECIALS)
        if name == "flag":
            return rng.randint(-1, 7)
        return rng.randint(-2, 6) / 2 if rng.random() < 0.3 else round(rng.uniform(-2, 5), 2)

    return np.array([value() for _ in range(bars)], dtype=rng.choice([np.float32, np.float64]))


def calendar(rng, bars):
    """Returns times, their offsets from UTC, and the calendar fields that a program sees."""
    times = sorted(rng.sample(range(-(10**9), 4 * 10**9), bars))
    offsets = [rng.choice([0, -18000, 19800]) for _ in times]
    clocks = [datetime.fromtimestamp(sum(pair), timezone.utc) for pair in zip(times, offsets, strict=True)]
    fields = {name: [getattr(c, name) for c in clocks] for name in ["year", "month", "day", "hour", "minute"]}
    return times, offsets, {**fields, "weekday": [clock.weekday() for clock in clocks]}


def spaced(values):
    return " ".join(map(tree.number, values))


def order_rows(rng, calls):
    """Yields a strategy's bars. Prices are multiples of 1/4, so that ties happen."""
    price, chances = 100, [rng.choice([0.1, 0.3, 0.6]) for _ in range(calls)]
    for _ in range(30):
        path = [price := price + rng.randint(-6, 6) / 4 for _ in range(4)]
        row = {"open": path[0], "high": max(path), "low": min(path), "close": path[3]}
        yield (
            row
            | {"wild": rng.choice(orders.WILD)}
            | {f"go{i}": rng.random() < p for i, p in enumerate(chances)}
        )


def strategy_head(rows, settings):
    """The lines of a strategy's case that give its options and data."""
    options = settings | {"whole_units": int(settings["whole_units"]), "bars_per_year": 100}
    lines = [f"# option metrics: {','.join(METRICS)}"]
    lines += [f"# option {name.replace('_', '-')}: {value}" for name, value in options.items()]
    return lines + [f"# input {name}: {spaced(row[name] for row in rows)}" for name in rows[0]]


def strategy_answers(rows, settings, lanes):
    """A lane is (its order calls, its `scale`). The naive account does not round as gk does."""
    prices = [list(row.values())[:4] for row in rows]
    accounts = [
        Account(**settings, bars_per_year=100).run(
            prices, orders.step_of(calls, [row | {"scale": scale} for row in rows])
        )
        for calls, scale in lanes
    ]
    lines = ["# tolerance: 1e-9"]
    for i, name in enumerate(orders.SEEN):
        lines.append(f"# expect {name}: {' | '.join(spaced(outs[i] for outs in a.outs) for a in accounts)}")
    return lines + [f"# result {name}: {spaced(a.results()[name] for a in accounts)}" for name in METRICS]


def scaled_calls(rng):
    return [orders.random_call(rng).replace("wild", "(scale * wild)") for _ in range(rng.randint(3, 7))]


def strategy_case(rng):
    """Its lanes place the same orders in different sizes."""
    calls = scaled_calls(rng)
    rows, settings = list(order_rows(rng, len(calls))), orders.random_settings(rng)
    answers = strategy_answers(rows, settings, [(calls, scale) for scale in SCALES])
    return [*strategy_head(rows, settings), *answers, f"param scale = {SCALES}", orders.source_of(calls)]


def strategy_population_case(rng):
    """Its lines place different orders on the same bars."""
    rows, settings = list(order_rows(rng, 7)), orders.random_settings(rng)
    lanes, sources = [], []
    for _ in range(rng.randint(2, 5)):
        calls, scales = (
            scaled_calls(rng),
            rng.sample(SCALES, rng.randint(1, 3)),
        )
        lanes += [(calls, scale) for scale in scales]
        sources.append(tree.one_line(f"param scale = {scales}\n{orders.source_of(calls)}"))
    return [*strategy_head(rows, settings), *strategy_answers(rows, settings, lanes), *sources]


def random_data(rng, bars):
    """Returns the columns, the calendar's fields if the bars have times, and the case's lines for them."""
    special = rng.choice([0, 0, 0.1, 0.3]) / (10 if bars > 100 else 1)
    columns = {name: column(rng, name, bars, special) for name in COLUMNS}
    lines = [
        f"# {'input32' if v.dtype == np.float32 else 'input'} {name}: {spaced(v)}"
        for name, v in columns.items()
    ]
    fields = {}
    if rng.random() < 0.1:
        times, offsets, fields = calendar(rng, bars)
        lines += [f"# times: {spaced(times)}", f"# offsets: {spaced(offsets)}"]
    return columns, fields, lines


def job_tables(program):
    return [f"# table {name}: {spaced(program.tables[name])}" for name in sorted(program.from_job)]


def program_case(rng, seed):
    size, lanes, bars = shape(rng, seed)
    columns, fields, lines = random_data(rng, bars)
    series = table = {}
    while not series and not table:
        program = Author(
            rng, size, lanes, stateless=rng.random() < (0.6 if bars > 100 else 0.2), calendar=bool(fields)
        ).write()
        if cost(program.body) * lanes * bars < MAX_COST:
            if saturates(seed):
                saturate(rng, program)
            series, table = evaluate(program, columns, fields)

    lines += job_tables(program)
    expected = [("expect", name, " | ".join(map(spaced, rows))) for name, rows in series.items()]
    expected += [("result", name, spaced(values)) for name, values in table.items()]
    lines += [f"# {key} {name}: {text}" for key, name, text in expected if name not in program.inexact]
    for key, name, text in expected:
        if name in program.inexact:
            lines += [f"# tolerance: {6e-7 if program.single else 1.5e-15}", f"# {key} {name}: {text}"]
    text = tree.text(program)
    # An order changes none of the answers, but a GPU then runs the program in its strategy interpreter. A
    # strategy has no default out, and must not look ahead.
    if seed % 5 == 2 and ("out " in text or not series) and "fir(" not in text:
        return [*lines, *never_trades(len(next(iter((series or table).values())))), text]
    return [*lines, text]


def never_trades(lanes):
    return ["# option metrics: trades", f"# result trades: {spaced([0] * lanes)}", "flat()"]


def long_strategy_case(rng, size):
    """Has more tests, shared series or variables than the strategy interpreter has quick places for."""
    bars, (tests, sums) = 70, [(5, 2), (14, 9), (45, 9), (14, 2), (45, 20), (5, 260)][size % 6]
    close = np.array([rng.randint(1, 9) for _ in range(bars)], float)
    lags, levels = np.arange(1, 9)[:, None, None], np.arange(1.0, 10)[None, :, None]
    text = ["param lag = 1..8", "param level = 1..9", "var turns = 0", "turns += position == 0"]
    turns, truths, totals = np.arange(1.0, bars + 1), [], np.zeros((sums, 8, 9, bars))
    for i in range(tests):
        back, sign = rng.randint(0, 5), rng.choice([*OUTCOMES])
        past = np.array([np.append([np.nan] * (lag + back), close)[:bars] for lag in lags.flat])[:, None]
        right, values = rng.choice(
            [("close", close), ("level", levels), (f"turns % {i + 2}", turns % (i + 2))]
        )
        text.append(f"t{i} = highest(close, 1)[lag + {back}] + {i % 3} {sign} {right}")
        truths.append(OUTCOMES[sign](past + i % 3, values) & ~np.isnan(past))

    def condition(depth):
        if not depth:
            i = rng.randrange(tests)
            return f"t{i}", truths[i]
        (a, x), (b, y) = condition(depth - 1), condition(rng.randrange(depth))
        return rng.choice(
            [(f"({a} and {b})", x & y), (f"({a} or {b})", x | y), (f"(not {a} and {b})", ~x & y)]
        )

    text += [f"var s{i} = 0" for i in range(sums)]
    for i in [*range(sums), *rng.choices(range(sums), k=tests)]:
        (outer, x), (inner, y) = condition(rng.randint(0, 4)), condition(rng.randint(0, 1))
        text.append(f"if {outer} {{ if {inner} {{ s{i} += 1 }} else {{ s{i} -= 3 }} }}")
        totals[i] += np.where(x, np.where(y, 1, -3), 0)
    text += ["result total = " + " + ".join(f"{i % 7 + 1} * s{i}" for i in range(sums))]
    total = sum((i % 7 + 1) * totals[i].sum(axis=2) for i in range(sums))
    return [
        f"# input close: {spaced(close)}",
        f"# result total: {spaced(total.flat)}",
        *never_trades(72),
        *text,
    ]


def random_line(rng, size, columns, fields):
    """Returns a program that has lanes, with its series and results."""
    while True:
        program = LineAuthor(rng, rng.randint(1, size), calendar=bool(fields)).write()
        if cost(program.body) * len(columns["close"]) < MAX_COST / 10:
            series, table = evaluate(program, columns, fields)
            if series:
                return program, series, table


def population_shape(rng, seed):
    """Returns the numbers of statements, different lines, lines and bars. Most populations are small."""
    if seed % 20 == 3:
        return 3, 40, 300, rng.randint(4, 8)
    if seed % 20 == 12:
        return 4, 4, 4, rng.randint(150, 400)
    different = rng.randint(1, 16)
    return 9, different, different + rng.randint(0, 2), rng.randint(1, 14)


def population_case(rng, seed):
    """Some lines occur twice, and blank lines lie between some, which count in the line numbers."""
    size, different, count, bars = population_shape(rng, seed)
    columns, fields, lines = random_data(rng, bars)
    members = [random_line(rng, size, columns, fields) for _ in range(different)]
    lines += [line for program, _, _ in members for line in job_tables(program)]
    members += rng.choices(members, k=count - different)
    rng.shuffle(members)
    sources, numbers = [], []
    for program, _, table in members:
        sources += [""] * (rng.random() < 0.1) + [tree.one_line(tree.text(program))]
        numbers += [len(sources)] * len(table["r"])
    for name in "ab":
        rows = [row for _, series, _ in members for row in series[name]]
        lines.append(f"# expect {name}: {' | '.join(map(spaced, rows))}")
    results = [value for _, _, table in members for value in table["r"]]
    return [*lines, f"# result program: {spaced(numbers)}", f"# result r: {spaced(results)}", *sources]


def random_program(seed):
    rng = random.Random(seed)
    if seed % 100 == 31:
        lines = long_strategy_case(rng, seed // 100)
    else:
        lines = strategy_case(rng) if seed % 50 == 6 else program_case(rng, seed)
    return "\n".join([f"## seed {seed}", "# warning: *", *lines, "", ""])


def random_population(seed):
    rng = random.Random(f"population {seed}")
    lines = strategy_population_case(rng) if seed % 10 == 6 else population_case(rng, seed)
    return "\n".join([f"## seed {seed}", "# population:", "# warning: *", *lines, "", ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--populations", type=int, default=80)
    parser.add_argument("--portfolios", type=int, default=64)
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(args.folder, os.O_RDONLY), fcntl.LOCK_EX)  # tests that run side by side all call this

    # A file's first line records what it was made from.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    counts = args.programs, args.populations, args.portfolios
    stamp = f"# {hashlib.sha256(sources).hexdigest()} {args.first} {counts}\n"
    seeds = range(args.first, args.first + max(counts))
    with ProcessPoolExecutor() as pool:
        files = {
            "random.gk": lambda: pool.map(random_program, seeds[: args.programs], chunksize=5),
            "populations.gk": lambda: pool.map(random_population, seeds[: args.populations]),
            "arrays.gk": array_cases.lines,
            "portfolios.gk": lambda: pool.map(portfolio_cases.random_case, seeds[: args.portfolios]),
        }
        for name, texts in files.items():
            path = args.folder / name
            if not (path.is_file() and path.read_text().startswith(stamp)):
                path.write_text(stamp + "".join(texts()))


if __name__ == "__main__":
    main()
