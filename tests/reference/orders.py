"""Random strategies: a few orders, each placed on the bars where a column of its own holds."""

import math

SEEN = ["position", "entry_price", "bars_held", "equity"]
ORDERS = ["long", "short", "flat", "target", "order", "exit", "pay"]
WILD = [math.nan, -1, 0, 0.25, 1, 1.5, 2.75, 4, 12]


def random_call(rng):
    """An order, as text that is both gk and Python. `wild` is a column that is sometimes NaN or negative."""

    def some(chance, **choices):
        return [f"{name}={rng.choice(texts)}" for name, texts in choices.items() if rng.random() < chance]

    def beyond(side):
        return [f"close + {side * k}" for k in (0.5, 1.25, 3, 6, -1)] + [f"close + {side} * wild"]

    def either(chance, **choices):
        """Each level as a price or as a fraction."""
        as_fraction = {f"{name}_frac": [0.01, 0.03, "wild / 100"] for name in choices if rng.random() < 0.3}
        return some(
            chance, **{k: v for k, v in choices.items() if f"{k}_frac" not in as_fraction}, **as_fraction
        )

    others = [(name, 0) for name in ["flat", "target", "exit", "pay", "order", "order", "order"]]
    name, side = rng.choice([("long", 1), ("short", -1)] * 3 + others)
    arguments = []
    if name == "order":
        way = rng.choice([1, -1])
        arguments = [rng.choice([f"{way} * {units}" for units in (10, 2.5, "40 * wild")] + ["-position / 2"])]
        arguments += some(0.4, limit=beyond(-way), stop=beyond(way))
    if name == "target":
        arguments = [rng.choice(["0.5", "-1", "wild", "wild / 4", "-wild"])]
        arguments += some(0.4, band=[0.02, "wild / 10"])
    if name == "pay":
        arguments = [rng.choice(["-3", "wild", "position * close / 1000", "500 * wild"])]
    if name == "exit":
        arguments = some(
            0.6, sl=["entry_price", "low", "close + wild"], tp=["high", "low"], trail=["wild", 2]
        )
    if side:
        arguments = rng.choice([some(0.7, size=[0.5, 2, 9, "wild"]), some(1, units=[30, 7.5, "300 * wild"])])
        arguments += some(0.3, limit=beyond(-side), stop=beyond(side))
        arguments += either(0.4, sl=beyond(-side), tp=beyond(side), trail=[1, 4.5, "wild"])
    return f"{name}({', '.join(arguments)})"


def crowded_calls(rng, sizes=("units=60", "units=15", "size=0.5", "size=5"), trails=True):
    """Orders that crowd the same few prices: a market entry with levels, and a resting entry of each side.

    Each price lies a whole number from the close, which one of the columns d0 to d9 gives.
    """

    def prices(chance, **ways):
        chosen = [name for name in ways if rng.random() < chance]
        return [f"{name}=close + {ways[name]} * d{rng.randrange(10)}" for name in chosen]

    def entry(side, *resting):
        levels = prices(0.6, sl=-side, tp=side) + [f"trail=2 + d{rng.randrange(10)}"] * (
            trails and rng.random() < 0.15
        )
        return f"{'long' if side > 0 else 'short'}({', '.join([rng.choice(sizes), *resting, *levels])})"

    calls = [entry(1), entry(-1), "flat()"]
    for side in [1, -1, rng.choice([1, -1])]:
        kinds = rng.choice([{"limit": -side}, {"stop": side}, {"limit": rng.choice([1, -1]), "stop": side}])
        resting = prices(1, **kinds)
        adding = f"order({', '.join([str(side * rng.choice([5, 15, 60])), *resting])})"
        calls.append(rng.choice([adding, entry(side, *resting)]))
    return calls


def random_settings(rng):
    settings = {
        "cash": rng.choice([10000, 777]),
        "fee": rng.choice([0, 0.001, 0.01]),
        "slippage": rng.choice([0, 0.002]),
        "whole_units": rng.random() < 0.4,
        "fill": rng.choice(["next-open", "next-open", "close"]),
        "max_leverage": rng.choice([10, 3]),
    }
    rarer = {
        "point_value": [0.5, 5],
        "fee_per_unit": [0.03],
        "fee_per_order": [1.7],
        "slippage_points": [0.25, 0.1],
        "cash_rate": [0.05, -0.01],
        "borrow_rate": [0.08],
        "short_rate": [0.3],
        "maintenance_margin": [0.05, 0.3],
    }
    return settings | {name: rng.choice(values) for name, values in rarer.items() if rng.random() < 0.3}


def source_of(calls):
    return "".join(f"if go{i} {{ {call} }}\n" for i, call in enumerate(calls)) + f"out {', '.join(SEEN)}"


def step_of(calls, rows):
    """The same for Account.run. `rows` has each bar's columns by name."""

    def step(account, bar):
        for i, call in enumerate(calls):
            if rows[bar][f"go{i}"]:
                eval(call, {name: getattr(account, name) for name in ORDERS + SEEN}, rows[bar])
        return [getattr(account, name) for name in SEEN]

    return step
