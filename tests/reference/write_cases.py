"""Writes random programs, with the answers of the naive reference, as a file of cases.

Each case depends only on its seed, which is in its title: `--first SEED --count 1` writes it again.
"""

import argparse
import math
import random
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import orders
import tree
from account import Account
from evaluate import evaluate
from programs import COLUMNS, Author

SPECIALS = [math.nan, math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-42, -1e30, 2.5, 16777217.0]
CROWD = 5000  # lanes enough for the engine to share values that carry state
WORK = 300_000  # the most that one case may cost, which keeps the reference quick


def crowded(seed):
    return seed % 100 == 33


def crowd(rng, program):
    """Repeats a parameter's values, which makes many lanes and costs the reference nothing."""
    param = rng.choice(program.params)
    param.values *= math.ceil(CROWD / math.prod(len(p.values) for p in program.params))
    param.text = f"[{tree.listed([float(value) for value in param.values])}]"


def shape(rng, seed):
    """Statements, lanes and bars. Most cases are small; some are wide, crowded or long."""
    if crowded(seed):
        return rng.randint(2, 6), rng.randint(20, 60), 4
    if seed % 25 == 0:
        return rng.randint(1, 5), rng.randint(150, 400), rng.randint(4, 8)
    if seed % 25 == 12:
        return rng.randint(1, 5), 1, rng.randint(150, 700)
    return rng.randint(1, 9), rng.choice([1, 2, 3, 4, 6]), rng.randint(1, 14)


def cost(body):
    """About how many nodes the reference visits on a bar."""
    nodes = list(tree.walk(body))
    calls = sum(cost(node.function.body) for node in nodes if isinstance(node, tree.Call))
    calls += sum(15 for node in nodes if isinstance(node, tree.Op) and node.name in ("interp", "fir"))
    return len(nodes) + calls + sum(2 * cost(node.body) for node in nodes if isinstance(node, tree.For))


def column(rng, name, bars, special):
    def cell():
        if name == "volume":
            return math.nan if rng.random() < special / 2 else rng.randint(1, 9)
        if rng.random() < special:
            return rng.choice(SPECIALS)
        if name == "flag":
            return rng.randint(-1, 7)
        return rng.randint(-2, 6) / 2 if rng.random() < 0.3 else round(rng.uniform(-2, 5), 2)

    return np.array([cell() for _ in range(bars)], dtype=rng.choice([np.float32, np.float64]))


def calendar(rng, bars):
    """Times, their offsets from UTC, and the fields that a program sees."""
    times = sorted(rng.sample(range(-(10**9), 4 * 10**9), bars))
    offsets = [rng.choice([0, -18000, 19800]) for _ in times]
    clocks = [datetime.fromtimestamp(sum(pair), timezone.utc) for pair in zip(times, offsets, strict=True)]
    fields = {name: [getattr(c, name) for c in clocks] for name in ["year", "month", "day", "hour", "minute"]}
    return times, offsets, {**fields, "weekday": [clock.weekday() for clock in clocks]}


def spaced(values):
    return " ".join(map(tree.number, values))


def order_rows(rng, calls):
    """Prices are multiples of 1/4, so that ties happen."""
    price, chances = 100, [rng.choice([0.1, 0.3, 0.6]) for _ in range(calls)]
    for _ in range(30):
        path = [price := price + rng.randint(-6, 6) / 4 for _ in range(4)]
        row = {"open": path[0], "high": max(path), "low": min(path), "close": path[3]}
        yield (
            row
            | {"wild": rng.choice(orders.WILD)}
            | {f"go{i}": rng.random() < p for i, p in enumerate(chances)}
        )


def strategy_case(rng, seed):
    """Its lanes place the same orders in different sizes. The naive account rounds in another order."""
    calls = [orders.random_call(rng).replace("wild", "(scale * wild)") for _ in range(rng.randint(3, 7))]
    rows, settings, scales = list(order_rows(rng, len(calls))), orders.random_settings(rng), [0.5, 1, 2]
    prices = [list(row.values())[:4] for row in rows]
    accounts = [
        Account(**settings).run(prices, orders.step_of(calls, [row | {"scale": scale} for row in rows]))
        for scale in scales
    ]
    options = settings | {"whole_units": int(settings["whole_units"]), "bars_per_year": 100}
    results = ["final_equity", "trades", "win_rate", "exposure"]
    lines = [f"## seed {seed}", "# warning: *", f"# option metrics: {','.join(results)}", "# tolerance: 1e-9"]
    lines += [f"# option {name.replace('_', '-')}: {value}" for name, value in options.items()]
    lines += [f"# input {name}: {spaced(row[name] for row in rows)}" for name in rows[0]]
    for i, name in enumerate(orders.SEEN):
        lines.append(f"# expect {name}: {' | '.join(spaced(outs[i] for outs in a.outs) for a in accounts)}")
    lines += [f"# result {name}: {spaced(a.results(100)[name] for a in accounts)}" for name in results]
    return "\n".join([*lines, f"param scale = {scales}", orders.source_of(calls), "", ""])


def case(seed):
    rng = random.Random(seed)
    if seed % 50 == 6:
        return strategy_case(rng, seed)
    size, lanes, bars = shape(rng, seed)
    special = rng.choice([0, 0, 0.1, 0.3]) / (10 if bars > 100 else 1)
    columns = {name: column(rng, name, bars, special) for name in COLUMNS}
    lines = [f"## seed {seed}", "# warning: *"]
    lines += [
        f"# {'input32' if v.dtype == np.float32 else 'input'} {name}: {spaced(v)}"
        for name, v in columns.items()
    ]
    fields = {}
    if rng.random() < 0.1:
        times, offsets, fields = calendar(rng, bars)
        lines += [f"# times: {spaced(times)}", f"# offsets: {spaced(offsets)}"]

    series = table = {}
    while not series and not table:
        program = Author(
            rng, size, lanes, stateless=rng.random() < (0.6 if bars > 100 else 0.2), calendar=bool(fields)
        ).write()
        if cost(program.body) * lanes * bars < WORK:
            if crowded(seed):
                crowd(rng, program)
            series, table = evaluate(program, columns, fields)

    lines += [f"# table {name}: {spaced(program.tables[name])}" for name in sorted(program.from_job)]
    expected = [("expect", name, " | ".join(map(spaced, rows))) for name, rows in series.items()]
    expected += [("result", name, spaced(values)) for name, values in table.items()]
    lines += [f"# {key} {name}: {text}" for key, name, text in expected if name not in program.inexact]
    for key, name, text in expected:
        if name in program.inexact:
            lines += [f"# tolerance: {6e-7 if program.single else 1.5e-15}", f"# {key} {name}: {text}"]
    return "\n".join([*lines, tree.text(program), "", ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.count)
    with ProcessPoolExecutor() as pool:
        args.output.write_text("".join(pool.map(case, seeds, chunksize=25)))


if __name__ == "__main__":
    main()
