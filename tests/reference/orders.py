"""Random strategies: a few orders, each placed on the bars where a column of its own holds."""

import math

SEEN = ["position", "entry_price", "bars_held", "equity"]
WILD = [math.nan, -1, 0, 0.25, 1, 1.5, 2.75, 4, 12]


def random_call(rng):
    """An order, as text that is both gk and Python. `wild` is a column that is sometimes NaN or negative."""

    def some(chance, **choices):
        return [f"{name}={rng.choice(texts)}" for name, texts in choices.items() if rng.random() < chance]

    def beyond(side):
        return [f"close + {side * k}" for k in (0.5, 1.25, 3, 6, -1)] + [f"close + {side} * wild"]

    others = [(name, 0) for name in ["flat", "target", "exit", "order", "order", "order"]]
    name, side = rng.choice([("long", 1), ("short", -1)] * 3 + others)
    arguments = []
    if name == "order":
        way = rng.choice([1, -1])
        arguments = [rng.choice([f"{way} * {units}" for units in (10, 2.5, "40 * wild")] + ["-position / 2"])]
        arguments += some(0.4, limit=beyond(-way), stop=beyond(way))
    if name == "target":
        arguments = [rng.choice(["0.5", "-1", "wild", "wild / 4", "-wild"])]
    if name == "exit":
        arguments = some(
            0.6, sl=["entry_price", "low", "close + wild"], tp=["high", "low"], trail=["wild", 2]
        )
    if side:
        arguments = rng.choice([some(0.7, size=[0.5, 2, 9, "wild"]), some(1, units=[30, 7.5, "300 * wild"])])
        arguments += some(0.3, limit=beyond(-side), stop=beyond(side))
        arguments += some(0.4, sl=beyond(-side), tp=beyond(side), trail=[1, 4.5, "wild"])
    return f"{name}({', '.join(arguments)})"


def random_settings(rng):
    settings = {
        "cash": rng.choice([10000, 777]),
        "fee": rng.choice([0, 0.001, 0.01]),
        "slippage": rng.choice([0, 0.002]),
        "whole_units": rng.random() < 0.4,
        "fill": rng.choice(["next-open", "next-open", "close"]),
        "max_leverage": rng.choice([10, 3]),
    }
    futures = {
        "point_value": [0.5, 5],
        "fee_per_unit": [0.03],
        "fee_per_order": [1.7],
        "slippage_points": [0.25, 0.1],
    }
    return settings | {name: rng.choice(values) for name, values in futures.items() if rng.random() < 0.3}


def source_of(calls):
    return "".join(f"if go{i} {{ {call} }}\n" for i, call in enumerate(calls)) + f"out {', '.join(SEEN)}"


def step_of(calls, rows):
    """The same for Account.run. `rows` has each bar's columns by name."""

    def step(account, bar):
        orders = {
            name: getattr(account, name) for name in ["long", "short", "flat", "target", "order", "exit"]
        }
        seen = {name: getattr(account, name) for name in SEEN}
        for i, call in enumerate(calls):
            if rows[bar][f"go{i}"]:
                eval(call, orders, rows[bar] | seen)
        return list(seen.values())

    return step
