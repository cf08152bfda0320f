"""docs/orders.md followed step by step, in cash and units. It shares nothing with the prelude."""

import copy
import math
from dataclasses import dataclass, field

import numpy as np

NAN = math.nan
LEVELS = ("sl", "tp", "trail", "trail_frac")
NOT_NEGATIVE = ("size", "units", "band", "trail", "sl_frac", "tp_frac", "trail_frac")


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
    cash_rate: float = 0
    borrow_rate: float = 0
    short_rate: float = 0
    maintenance_margin: float = 0
    bars_per_year: float = 252

    def run(self, bars, program, first_bar=0, prefer=None, known_paths=None):
        """`bars` holds (open, high, low, close). program(account, bar) places orders and gives its outs.

        Of equally bad paths, the one with the highest prefer(account) is taken. known_paths[bar], where
        there is one, is taken in place of the worst.
        """
        self.start = self.equity = self.cash
        self.position, self.trade, self.market, self.resting = 0, None, None, {}
        self.unplaced, self.ruined, self.last_close = 0, False, NAN
        self.fees = self.turned_over = self.ambiguous = 0
        self.rows, self.profits, self.curve, self.returns, self.invested, self.outs = [], [], [], [], [], []
        self.prefer, self.known_paths = prefer or (lambda account: 0), known_paths or {}
        for self.bar, prices in enumerate(bars):
            o, h, low, c = (p if p and math.isfinite(p) else None for p in prices)
            halted = not any(prices[:3])
            self.before, years = self.equity, (self.bar > first_bar) / self.bars_per_year
            self.accrue(years)
            if (o or c) and not halted:
                o, h, low, end = (o, h or o, low or o, c or o) if o else (c, c, c, c)
                self.live_through(o, max(o, h, end), min(o, low, end), end)
            if o or c:
                self.last_close = c or o
                self.value(self.last_close)
            self.resting = {}
            self.trading, self.has_paid = self.bar >= first_bar and not self.ruined, False
            outs = program(self, self.bar)
            if self.has_paid:
                self.value(self.last_close if self.position else 0)
            if self.fill == "close" and c and not halted:
                self.fill_market(c)
                self.value(c)
            if self.bar > first_bar:
                riskless = self.before + years * (self.before * self.cash_rate)
                self.returns.append((self.equity - riskless) / self.before if self.before else 0)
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
        sound = sound and all(order.get(name, 0) >= 0 for name in NOT_NEGATIVE)
        self.unplaced += self.trading and self.equity > 0 and not sound
        return self.trading and sound

    def leverage_of(self, units):
        return units * self.point_value * abs(self.last_close) / self.equity if self.equity else 0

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

    def target(self, w, band=0):
        if self.accepts({"w": w, "band": band}, abs(w)):
            self.market = (1 if w > 0 else -1), {"size": abs(w), "band": band}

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
            if "trail" in levels:
                self.trade.levels.pop("trail_frac", None)

    def pay(self, amount):
        if self.accepts({"amount": amount}):
            self.cash -= amount
            self.equity -= amount
            self.has_paid = True

    # ---- Buying and selling ----

    def slipped(self, side, price):
        return price * (1 + side * np.sign(price) * self.slippage) + side * self.slippage_points

    def rounded(self, units):
        return math.floor(units + 1e-11) if self.whole_units else units

    def fee_on(self, units, price):
        return units * (self.fee * abs(price) * self.point_value + self.fee_per_unit)

    def worth(self, price):
        return self.cash + self.position * price * self.point_value

    def units_for(self, order, wealth, price):
        if wealth <= 0 or (price <= 0 and ("units" not in order or self.low > 0)):
            return 0
        if "units" in order:
            return self.rounded(order["units"])
        return self.rounded(order["size"] * wealth / (price * self.point_value + self.fee_on(1, price)))

    def deal(self, units, price):
        self.position += units
        self.cash -= units * price * self.point_value + self.fee_on(abs(units), price)
        self.fees += self.fee_on(abs(units), price)
        self.turned_over += abs(units * price) * self.point_value / self.before

    def charge(self, order_fee):
        self.cash -= order_fee
        self.fees += order_fee
        self.trade.order_fees += order_fee

    def add(self, units, price, order_fee):
        trade, held = self.trade, abs(self.position)
        trade.cost = (held * trade.cost + units * price) / (held + units)
        self.deal(trade.side * units, price)
        self.charge(order_fee)

    def reduce(self, units, price):
        self.trade.exits.append((units, self.trade.cost, price))
        self.deal(-self.trade.side * units, price)

    def take_off(self, units, price, reason):
        """An exit with a row of its own."""
        trade = self.trade
        borne = trade.order_fees * units / abs(self.position)
        self.reduce(units, price)
        self.cash -= self.fee_per_order
        self.fees += self.fee_per_order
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
            levels = {name: order[name] for name in LEVELS if name in order}
            for name, way in [("sl", -side), ("tp", side)]:
                if f"{name}_frac" in order:
                    levels[name] = price + way * order[f"{name}_frac"] * abs(price)
            self.trade = Trade(side, self.bar, levels, price)
            self.add(units, price, order_fee)

    def value(self, price):
        self.equity = self.worth(price)
        if self.equity <= 0:
            paid = self.fees, self.turned_over  # nothing is left to trade or to pay with
            self.close(price, "ruin")
            self.fees, self.turned_over = paid
            self.cash = self.equity = 0
            self.ruined = True

    def accrue(self, years):
        interest = self.cash * (self.cash_rate if self.cash > 0 else self.borrow_rate)
        if self.position < 0:
            interest -= abs(self.position * self.last_close) * self.point_value * self.short_rate
        self.cash += years * interest
        self.equity += years * interest

    # ---- The market order ----

    def is_near_target(self, side, order, price):
        worth, value = self.worth(price), self.position * price * self.point_value
        if worth <= 0:
            return False
        if order["band"] and abs(value / worth - side * order["size"]) <= order["band"] + 1e-12:
            return True
        sizes = (
            self.units_for(order, worth - fee, self.slipped(side, price)) for fee in [0, self.fee_per_order]
        )
        units = min(abs(side * size - self.position) for size in sizes)
        return units * abs(price) * self.point_value <= self.fee_on(units, price) + self.fee_per_order

    def fill_market(self, price):
        if not self.market:
            return
        (side, order), self.market = self.market, None
        if "band" in order and self.is_near_target(side, order, price):
            return
        if "band" in order and self.trade and self.trade.side == side:
            wanted = self.units_for(order, self.worth(price) - self.fee_per_order, self.slipped(side, price))
            more = wanted - abs(self.position)
            if more > 0:
                self.add(more, self.slipped(side, price), self.fee_per_order)
            elif more and wanted:
                self.reduce(-more, self.slipped(-side, price))
                self.charge(self.fee_per_order)
            if wanted:
                return
        self.execute(side, order, self.slipped(side, price), self.slipped(-np.sign(self.position), price))

    # ---- What happens at one price inside a bar ----

    def margin_price(self):
        """The price, above 0 or else below, where the equity is the margin's share of the position."""
        for sign in [1, -1]:
            slope = self.point_value * (self.position - sign * self.maintenance_margin * abs(self.position))
            if sign * (price := -self.cash / slope) >= 0:
                break
        return price

    def stop(self):
        """The tightest of the open trade's stops, and its reason."""
        trade = self.trade
        side, levels = trade.side, trade.levels
        stops = [(levels["sl"], "stop-loss")] if "sl" in levels else []
        if "trail" in levels or "trail_frac" in levels:
            distance = levels["trail"] if "trail" in levels else levels["trail_frac"] * abs(trade.best)
            stops.append((trade.best - side * distance, "trailing-stop"))
        own = max(stops, key=lambda stop: side * stop[0], default=(NAN, ""))
        if side * (own[0] - self.margin_price()) > self.slack:
            return own
        return self.margin_price(), "liquidation" if self.maintenance_margin else "ruin"

    def triggers(self):
        prices = [
            order[name] for order in self.resting.values() for name in ["limit", "stop"] if name in order
        ]
        return prices + ([self.stop()[0], self.trade.levels.get("tp", NAN)] if self.trade else [])

    def has_reached(self, price, way, level):
        return way * (price - level) >= -self.slack

    def level_at(self, price):
        """The price and the reason of the exit that is due here, or None."""
        if not self.trade:
            return None
        side, (stop, reason) = self.trade.side, self.stop()
        if self.has_reached(price, -side, stop):
            return self.slipped(-side, price), reason
        return (
            (price, "take-profit")
            if self.has_reached(price, side, self.trade.levels.get("tp", NAN))
            else None
        )

    def leave(self, price, reason):
        self.close(price, reason)
        self.fills += (reason,)
        if reason == "ruin":
            self.cash = 0

    def branch(self):
        other = copy.copy(self)
        other.resting, other.rows, other.profits = dict(self.resting), self.rows[:], self.profits[:]
        if self.trade:
            other.trade = copy.copy(self.trade)
            other.trade.exits = self.trade.exits[:]
        return other

    def arrive(self, price):
        """The account once the path has come to this price. This one stays as it is."""
        new = self.branch()
        for side, order in sorted(self.resting.items(), reverse=True):
            if "stop" in order and not self.has_reached(price, side, order["stop"]):
                continue
            new.resting[side] = {name: value for name, value in order.items() if name != "stop"}
            if "limit" not in order or self.has_reached(price, -side, order["limit"]):
                got, old_trade = price if "limit" in order else self.slipped(side, price), new.trade
                new.execute(side, order, got, got)
                new.resting, new.fills = {}, (*new.fills, side)
                if new.trade is not old_trade:
                    new.seen = None
                break
        if due := new.level_at(price):
            new.leave(*due)
        if new.trade:  # the best price that the trade has seen on this path
            new.seen = price if new.seen is None or new.trade.side * (price - new.seen) > 0 else new.seen
        return new

    def story(self):
        """All that can differ between two paths through one bar."""
        return self.fills, tuple("stop" in order for order in self.resting.values()), self.trade and self.seen

    # ---- One bar ----

    def live_through(self, o, h, low, c):
        self.low, self.slack = low, 1e-12 * max(abs(h), abs(low))
        self.fills, self.seen = (), None
        if self.fill != "close":
            self.fill_market(o)
        if due := self.level_at(o):
            self.leave(*due)
        self.resting = {
            side: order
            for side, order in self.resting.items()
            if "adds" in order or side * self.position <= 0
        }
        if not (self.resting or self.level_at(h) or self.level_at(low)):  # every path ends alike
            self.seen = h if self.position > 0 else low
            endings = [self]
        elif self.bar in self.known_paths:
            endings = [follow(self, self.known_paths[self.bar])]
        else:
            endings = every_ending(self, o, h, low, c)
        least = max(min(ending.worth(c) for ending in endings), 0)
        worst = [ending for ending in endings if ending.worth(c) <= least + 1e-10 * self.before]
        fills = max(worst, key=self.prefer).fills
        taken = min(
            (e for e in worst if e.fills == fills), key=lambda e: e.trade.side * e.seen if e.trade else 0
        )
        vars(self).update(vars(taken))
        self.ambiguous += len({ending.fills for ending in endings}) > 1 and not self.ruined
        if trade := self.trade:
            trade.best = max(trade.best, self.seen, key=lambda price: trade.side * price)

    def results(self):
        curve, returns, bars_per_year = np.array(self.curve), np.array(self.returns), self.bars_per_year
        profits = np.array(self.profits)
        deviation, downside = returns.std(ddof=1), math.sqrt(np.mean(np.minimum(returns, 0) ** 2))
        yearly, losses = returns.mean() * math.sqrt(bars_per_year), -profits[profits < 0].sum()
        cagr = (curve[-1] / self.start) ** (bars_per_year / len(returns)) - 1
        drawdown = max(1 - curve / np.maximum(np.maximum.accumulate(curve), self.start))
        return {
            "final_equity": curve[-1],
            "total_return": curve[-1] / self.start - 1,
            "cagr": cagr,
            "sharpe": yearly / deviation if deviation else NAN,
            "sortino": yearly / downside if downside else NAN,
            "max_drawdown": drawdown,
            "trades": len(profits),
            "win_rate": np.mean(profits > 0) if len(profits) else NAN,
            "profit_factor": profits[profits > 0].sum() / losses if losses else NAN,
            "exposure": np.mean(self.invested),
            "calmar": cagr / drawdown if drawdown else NAN,
            "volatility": deviation * math.sqrt(bars_per_year),
            "turnover": self.turned_over * bars_per_year / len(returns),
            "fees": self.fees,
            "ambiguous_bars": self.ambiguous,
        }


# ---- Every path through a bar, by brute force ----
#
# A path moves between neighbouring stations: the open, high, low and close, and each price at which the
# account would act. It is complete when it stands at the close, having been to the high and the low.


def stations(account, prices):
    low, high = min(prices), max(prices)
    return {*prices, *(price for price in account.triggers() if low < price < high)}


def every_ending(account, o, h, low, c):
    """The account at the close, once for each way that the bar can go."""
    start = account.arrive(o)
    waiting, known, endings = [(start, o, o == h, o == low)], set(), {}
    while waiting:
        account, price, seen_high, seen_low = waiting.pop()
        state = account.story()
        if (state, price, seen_high, seen_low) in known:
            continue
        known.add((state, price, seen_high, seen_low))
        if price == c and seen_high and seen_low:
            endings[state] = account
        points = stations(account, (o, h, low, c))
        lower, higher = [p for p in points if p < price], [p for p in points if p > price]
        for to in ([max(lower)] if lower else []) + ([min(higher)] if higher else []):
            waiting.append((account.arrive(to), to, seen_high or to == h, seen_low or to == low))
    return list(endings.values())


def follow(account, path):
    """The account after one path, which runs straight from each of its prices to the next."""
    price = path[0]
    account = account.arrive(price)
    for goal in path[1:]:
        while price != goal:
            ahead = stations(account, (price, goal)) - {price}
            price = min(ahead) if goal > price else max(ahead)
            account = account.arrive(price)
    return account
