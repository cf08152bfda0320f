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
    exits: list = field(default_factory=list)  # of (units, cost, price), since its last row
    order_fees: float = 0  # that no row has borne yet
    profit: float = 0  # of its rows


@dataclass
class Account:
    cash: float = 10000
    fee: float = 0
    slippage: float = 0
    whole_units: bool = False
    fill: str = "next-open"
    max_leverage: float = 10
    point_value: float = 1
    fee_per_unit: float = 0
    fee_per_order: float = 0
    slippage_points: float = 0

    def run(self, bars, program, first_bar=0):
        """`bars` holds (open, high, low, close). program(account, bar) places orders and gives its outs."""
        self.start = self.equity = self.cash
        self.position, self.trade, self.market, self.resting = 0, None, None, {}
        self.unplaced, self.ruined, self.last_close = 0, False, NAN
        self.rows, self.profits, self.curve, self.invested, self.outs = [], [], [], [], []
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

    def leverage_of(self, units):
        return units * self.point_value * self.last_close / self.equity if self.equity else 0

    def place(self, side, order, leverage):
        if self.accepts(order, leverage):
            if "limit" in order or "stop" in order:
                self.resting[side] = order
            else:
                self.market = side, order

    def enter(self, side, order):
        if self.trade and self.trade.side == side:
            return
        leverage = self.leverage_of(order["units"]) if "units" in order else order.setdefault("size", 1)
        self.place(side, order, leverage)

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

    def order(self, units, **prices):
        side = 1 if units > 0 else -1
        units = self.rounded(abs(units)) if math.isfinite(units) else abs(units)
        after = abs(self.position + side * units)
        if units:
            leverage = 0 if after <= abs(self.position) else self.leverage_of(after)
            self.place(side, {"units": units, "adds": True, **prices}, leverage)

    def exit(self, **levels):
        if self.trade and self.accepts(levels):
            self.trade.levels |= levels

    # ---- Buying and selling ----

    def slipped(self, side, price):
        return price * (1 + side * self.slippage) + side * self.slippage_points

    def rounded(self, units):
        return math.floor(units + 1e-11) if self.whole_units else units

    def fee_on(self, units, price):
        return units * (self.fee * price * self.point_value + self.fee_per_unit)

    def worth(self, price):
        return self.cash + self.position * price * self.point_value

    def units_for(self, order, wealth, price):
        if wealth <= 0 or price <= 0:
            return 0
        if "units" in order:
            return self.rounded(order["units"])
        return self.rounded(order["size"] * wealth / (price * self.point_value + self.fee_on(1, price)))

    def deal(self, units, price):
        self.position += units
        self.cash -= units * price * self.point_value + self.fee_on(abs(units), price)

    def pay(self, order_fee):
        self.cash -= order_fee
        self.trade.order_fees += order_fee

    def add(self, units, price, order_fee):
        trade, held = self.trade, abs(self.position)
        trade.cost = (held * trade.cost + units * price) / (held + units)
        self.deal(trade.side * units, price)
        self.pay(order_fee)

    def reduce(self, units, price):
        self.trade.exits.append((units, self.trade.cost, price))
        self.deal(-self.trade.side * units, price)

    def take_off(self, units, price, reason):
        """An exit with a row of its own."""
        trade = self.trade
        borne = trade.order_fees * units / abs(self.position)
        self.reduce(units, price)
        self.cash -= self.fee_per_order
        units = sum(u for u, _, _ in trade.exits)
        paid, got = (sum(leg[0] * leg[i] for leg in trade.exits) / units for i in (1, 2))
        fees = self.fee_on(units, paid) + self.fee_on(units, got) + borne + self.fee_per_order
        profit = trade.side * units * (got - paid) * self.point_value - fees
        self.rows.append(
            {
                "entry_bar": trade.bar,
                "exit_bar": self.bar,
                "side": "long" if trade.side > 0 else "short",
                "units": units,
                "entry_price": paid,
                "exit_price": got,
                "fees": fees,
                "profit": profit,
                "reason": reason,
            }
        )
        trade.exits = []
        trade.order_fees -= borne
        trade.profit += profit

    def close(self, price, reason):
        if self.trade:
            self.take_off(abs(self.position), price, reason)
            self.profits.append(self.trade.profit)
            self.trade = None

    def execute(self, side, order, price, closing_price):
        held = side * self.position  # below 0 if it is against the order
        order_fee = 0 if held else self.fee_per_order
        if "adds" in order and held > 0:
            if self.units_for(order, self.worth(price) - self.fee_per_order, price):
                self.add(order["units"], price, self.fee_per_order)
            return
        if "adds" in order:
            beyond = 0 if math.isclose(order["units"], -held, rel_tol=1e-9) else order["units"] + held
            if beyond < 0:
                self.take_off(order["units"], price, "partial-exit")
                return
            order = {"units": beyond}
        self.close(closing_price, "order")
        if units := self.units_for(order, self.cash - order_fee, price):
            self.trade = Trade(side, self.bar, {k: order[k] for k in LEVELS if k in order}, price)
            self.add(units, price, order_fee)

    def value(self, price):
        self.equity = self.worth(price)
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
            wanted = self.units_for(order, self.worth(price) - self.fee_per_order, self.slipped(side, price))
            more = wanted - abs(self.position)
            if more > 0:
                self.add(more, self.slipped(side, price), self.fee_per_order)
            elif more and wanted:
                self.reduce(-more, self.slipped(-side, price))
                self.pay(self.fee_per_order)
            if wanted:
                return
        self.execute(side, order, self.slipped(side, price), self.slipped(-np.sign(self.position), price))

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
        def nearest(sides):
            return min(sides, key=lambda side: (abs(prices[side] - o), -side), default=0)

        if self.fill != "close":
            self.fill_market(o)
        prices = {
            side: p for side, order in self.resting.items() if (p := self.reach(side, order, o, h, low, c))
        }
        adding = [side for side in prices if "adds" in self.resting[side]]
        if trade := self.trade:
            worst, best = sorted([o, prices.get(nearest(adding), o)])[:: trade.side]
            if adding and trade.side * (best - trade.levels.get("tp", NAN)) >= 0:
                worst = low if trade.side > 0 else h
            self.test_levels(o, worst, best)
        start, pulled_back = o, False
        if side := nearest([side for side in prices if side in adding or side * self.position <= 0]):
            order, before = self.resting[side], self.trade
            price = prices[side] if "limit" in order else self.slipped(side, prices[side])
            self.execute(side, order, price, price)
            if side * self.position > 0:
                start = prices[side]
                pulled_back = self.trade is not before and o != start == order.get("limit")
        if trade := self.trade:
            worst, best, better = (low, h, max) if trade.side > 0 else (h, low, min)
            self.test_levels(start, worst, best if start == o else c)
            trade.best = better(trade.best, c if pulled_back else best)
        self.last_close = c
        self.value(c)

    def results(self, bars_per_year):
        curve = np.array(self.curve)
        returns = np.array([b / a - 1 if a else 0 for a, b in pairwise(curve)])
        profits = np.array(self.profits)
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
