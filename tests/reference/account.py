"""docs/orders.md followed step by step, in cash and units. It shares nothing with the prelude."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

NAN = math.nan
LEVELS = ("sl", "tp", "trail")


@dataclass
class Trade:
    side: int
    bar: int
    levels: dict
    best: float
    cost: float = 0
    entries: list = field(default_factory=list)  # of (units, price)
    exits: list = field(default_factory=list)


@dataclass
class Account:
    cash: float = 10000
    fee: float = 0
    slippage: float = 0
    whole_units: bool = False
    fill: str = "next-open"
    max_leverage: float = 10

    def run(self, bars, program, first_bar=0):
        """`bars` holds (open, high, low, close). program(account, bar) places orders and gives its outs."""
        self.start = self.equity = self.cash
        self.position, self.trade, self.market, self.resting = 0, None, None, {}
        self.unplaced, self.ruined, self.last_close = 0, False, NAN
        self.closed, self.curve, self.invested, self.outs = [], [], [], []
        for self.bar, prices in enumerate(bars):
            o, h, low, c = (p if p > 0 else None for p in prices)
            if o or c:
                seen = [p for p in (o, h, low, c) if p] if o else [c]
                self.live_through(o or c, max(seen), min(seen), c or o)
            self.resting = {}
            self.trading = self.bar >= first_bar and not self.ruined
            outs = program(self, self.bar)
            if self.fill == "close" and c:
                self.fill_market(c)
                self.value(c)
            if self.bar >= first_bar:
                self.outs.append(outs)
                self.curve.append(self.equity)
                self.invested.append(self.position != 0)
        return self

    # ---- What a program sees and calls ----

    @property
    def entry_price(self):
        return self.trade.cost if self.trade else NAN

    @property
    def bars_held(self):
        return self.bar - self.trade.bar if self.trade else NAN

    def accepts(self, order, leverage=0):
        sound = not any(map(math.isnan, order.values())) and leverage <= self.max_leverage
        sound = sound and all(order.get(name, 0) >= 0 for name in ("size", "units", "trail"))
        self.unplaced += self.trading and not sound
        return self.trading and sound

    def enter(self, side, order):
        if self.trade and self.trade.side == side:
            return
        if "units" in order:
            leverage = order["units"] * self.last_close / self.equity if self.equity else 0
        else:
            leverage = order.setdefault("size", 1)
        if self.accepts(order, leverage):
            if "limit" in order or "stop" in order:
                self.resting[side] = order
            else:
                self.market = side, order

    def long(self, **order):
        self.enter(1, order)

    def short(self, **order):
        self.enter(-1, order)

    def flat(self):
        if self.trading:
            self.market = 1, {"size": 0}

    def target(self, w):
        if self.accepts({"w": w}, abs(w)):
            self.market = (1 if w > 0 else -1), {"size": abs(w), "target": True}

    def exit(self, **levels):
        if self.trade and self.accepts(levels):
            self.trade.levels |= levels

    # ---- Buying and selling ----

    def slipped(self, side, price):
        return price * (1 + self.slippage if side > 0 else 1 - self.slippage)

    def units_for(self, order, wealth, price):
        units = order["units"] if "units" in order else order["size"] * wealth / (price * (1 + self.fee))
        return 0 if wealth <= 0 else math.floor(units + 1e-11) if self.whole_units else units

    def add(self, units, price):
        trade, held = self.trade, abs(self.position)
        trade.cost = (held * trade.cost + units * price) / (held + units)
        trade.entries.append((units, price))
        self.position += trade.side * units
        self.cash -= units * price * (trade.side + self.fee)

    def reduce(self, units, price):
        self.trade.exits.append((units, price))
        self.position -= self.trade.side * units
        self.cash += units * price * (self.trade.side - self.fee)

    def close(self, price, reason):
        trade = self.trade
        if not trade:
            return
        self.reduce(abs(self.position), price)
        units = sum(u for u, _ in trade.entries)
        paid, got = (sum(u * p for u, p in legs) for legs in (trade.entries, trade.exits))
        fees = self.fee * (paid + got)
        self.closed.append(
            {
                "entry_bar": trade.bar,
                "exit_bar": self.bar,
                "side": "long" if trade.side > 0 else "short",
                "units": units,
                "entry_price": paid / units,
                "exit_price": got / units,
                "fees": fees,
                "profit": trade.side * (got - paid) - fees,
                "reason": reason,
            }
        )
        self.trade = None

    def open(self, side, order, price):
        units = self.units_for(order, self.cash, price)
        if units:
            self.trade = Trade(side, self.bar, {k: order[k] for k in LEVELS if k in order}, price)
            self.add(units, price)

    def value(self, price):
        self.equity = self.cash + self.position * price
        if self.equity <= 0:
            self.close(price, "ruin")
            self.cash = self.equity = 0
            self.ruined = True

    # ---- One bar ----

    def fill_market(self, price):
        if not self.market:
            return
        (side, order), self.market = self.market, None
        if "target" in order and self.trade and self.trade.side == side:
            wanted = self.units_for(order, self.cash + self.position * price, self.slipped(side, price))
            more = wanted - abs(self.position)
            if more > 0:
                return self.add(more, self.slipped(side, price))
            if wanted:
                return self.reduce(-more, self.slipped(-side, price))
        if self.trade:
            self.close(self.slipped(-self.trade.side, price), "order")
        self.open(side, order, self.slipped(side, price))

    @staticmethod
    def reach(side, order, o, h, low, c):
        def dearer(a, b):
            return a > b if side > 0 else a < b

        price, dearest, cheapest = (o, h, low) if side > 0 else (o, low, h)
        if "stop" in order and dearer(order["stop"], dearest):
            return None
        if "stop" in order and dearer(order["stop"], o):
            price, cheapest = order["stop"], c
        if "limit" in order and dearer(price, order["limit"]):
            return None if dearer(cheapest, order["limit"]) else order["limit"]
        return price

    def test_levels(self, start, worst, best):
        trade = self.trade
        side, levels = trade.side, trade.levels
        stops = [(levels["sl"], "stop-loss")] if "sl" in levels else []
        stops += [(trade.best - side * levels["trail"], "trailing-stop")] if "trail" in levels else []
        stop, reason = max(stops, key=lambda s: side * s[0], default=(NAN, ""))
        tp = levels.get("tp", NAN)
        if side * (start - stop) <= 0:
            self.close(self.slipped(-side, start), reason)
        elif side * (start - tp) >= 0:
            self.close(start, "take-profit")
        elif side * (worst - stop) <= 0:
            self.close(self.slipped(-side, stop), reason)
        elif side * (best - tp) >= 0:
            self.close(tp, "take-profit")

    def live_through(self, o, h, low, c):
        if self.fill != "close":
            self.fill_market(o)
        if self.trade:
            self.test_levels(o, o, o)
        start, order = o, {}
        prices = {
            side: price
            for side, order in self.resting.items()
            if side * self.position <= 0 and (price := self.reach(side, order, o, h, low, c))
        }
        if prices:
            side = min(prices, key=lambda side: (abs(prices[side] - o), -side))
            start, order = prices[side], self.resting[side]
            price = start if "limit" in order else self.slipped(side, start)
            self.close(price, "order")
            self.open(side, order, price)
        if trade := self.trade:
            worst, best, better = (low, h, max) if trade.side > 0 else (h, low, min)
            self.test_levels(start, worst, best if start == o else c)
            trade.best = better(trade.best, c if o != start == order.get("limit") else best)
        self.last_close = c
        self.value(c)

    def results(self, bars_per_year):
        curve = np.array(self.curve)
        returns = np.array([b / a - 1 if a else 0 for a, b in pairwise(curve)])
        profits = np.array([trade["profit"] for trade in self.closed])
        deviation, downside = returns.std(ddof=1), math.sqrt(np.mean(np.minimum(returns, 0) ** 2))
        yearly, losses = returns.mean() * math.sqrt(bars_per_year), -profits[profits < 0].sum()
        return {
            "final_equity": curve[-1],
            "total_return": curve[-1] / self.start - 1,
            "cagr": (curve[-1] / self.start) ** (bars_per_year / len(returns)) - 1,
            "sharpe": yearly / deviation if deviation else NAN,
            "sortino": yearly / downside if downside else NAN,
            "max_drawdown": max(1 - curve / np.maximum(np.maximum.accumulate(curve), self.start)),
            "trades": len(profits),
            "win_rate": np.mean(profits > 0) if len(profits) else NAN,
            "profit_factor": profits[profits > 0].sum() / losses if losses else NAN,
            "exposure": np.mean(self.invested),
        }
