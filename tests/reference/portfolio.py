"""docs/portfolios.md followed step by step. It shares nothing with the prelude.

The functions take a value for each symbol, and give one. The account has one pool of cash, and lends each
symbol all of the equity in turn, so that account.py can fill its orders as if it were alone.
"""

import math
import statistics

import numpy as np
from account import Account

NAN = math.nan


# ---- Functions across symbols ----


def across(function):
    """function(values, own, place) gives one symbol's result, from the values of its group without NaN.

    `place` is how many of those belong to earlier symbols.
    """

    def of_all(x, *args, group=None):
        group = np.zeros(len(x)) if group is None else group
        known, results = ~np.isnan(x), []
        for i, own in enumerate(x):
            peers = known & (group == group[i])
            own = NAN if math.isnan(group[i]) and function.__name__ in ("xrank", "xtop") else own
            results.append(function(x[peers], own, peers[:i].sum(), *(arg[i] for arg in args)))
        return np.array(results, float)

    return of_all


def deviation(values):
    return values.std(ddof=1) if len(values) > 1 else NAN


xsum = across(lambda values, own, place: values.sum())
xcount = across(lambda values, own, place: len(values))
xmean = across(lambda values, own, place: values.mean() if len(values) else NAN)
xmax = across(lambda values, own, place: max(values, default=NAN))
xmin = across(lambda values, own, place: min(values, default=NAN))
xmedian = across(lambda values, own, place: statistics.median(values) if len(values) else NAN)
xstd = across(lambda values, own, place: deviation(values))


@across
def xrank(values, own, place):
    return NAN if math.isnan(own) else np.mean(np.flatnonzero(np.sort(values) == own) + 1) / len(values)


@across
def xtop(values, own, place, n):
    return not math.isnan(own) and n >= 1 and place in np.argsort(-values, kind="stable")[: int(n)]


def xzscore(x, group=None):
    return (x - xmean(x, group=group)) / xstd(x, group=group)


def xscale(x, group=None):
    return x / xsum(abs(x), group=group)


def xcorrel(x, y, group=None):
    x, y = x + 0 * y, y + 0 * x
    products = xzscore(x, group) * xzscore(y, group)
    count = xcount(products, group=group)
    return np.where(count > 0, xsum(products, group=group) / (count - 1), NAN)


def xat(x, i):
    return np.array([x[int(k)] if k in range(len(x)) else NAN for k in i])


# ---- The account ----


class Holding(Account):
    """One symbol's part of the account. Margin and ruin are the portfolio's business."""

    def margin_price(self):
        return -self.trade.side * math.inf

    def pay(self, amount):
        if self.accepts({"amount": amount}):
            self.cash -= amount

    def value_of(self, units):
        return units * self.last_close * self.point_value if units else 0

    def waiting(self):
        """For each order, the absolute value of the largest position that it can leave."""

        def after(side, order, start):
            size = self.value_of(order["units"]) if "units" in order else order["size"] * self.equity
            return side * size + (start if "adds" in order else 0)

        starts = [self.value_of(self.position)]
        starts += [after(*self.market, starts[0])] if self.market else []
        sizes = {s: max(abs(after(s, order, start)) for start in starts) for s, order in self.resting.items()}
        return sizes | {"market": abs(starts[-1])}


class Portfolio:
    def __init__(self, symbols, **settings):
        self.whole = Account(**settings)
        self.cash = self.whole.start = self.equity = self.whole.cash
        self.holdings = [Holding(**settings) for _ in range(symbols)]
        self.had_a_choice = False  # of paths that are equally bad, and yet fill differently
        for h in self.holdings:
            h.position, h.trade, h.market, h.resting, h.last_close, h.ruined = 0, None, None, {}, NAN, False
            h.unplaced = h.fees = h.turned_over = h.ambiguous = h.cash = 0
            h.rows, h.profits, h.outs, h.known_paths, h.prefer = [], [], [], {}, self.note_choice

    def note_choice(self, ending):
        self.choices.add(ending.fills)
        self.had_a_choice |= len(self.choices) > 1
        return 0

    def worth(self, prices=None):
        prices = prices or [None] * len(self.holdings)
        held = zip(self.holdings, prices, strict=True)
        return self.cash + sum(
            h.position * (p or h.last_close) * h.point_value for h, p in held if h.position
        )

    def lend(self, holding, cash, action, *args):
        """Has a holding act with so much cash, and books what that changes."""
        holding.cash, self.choices = cash, set()
        action(*args)
        self.cash += holding.cash - cash

    def fill(self, prices, action):
        """Each symbol with a price trades as if the others stood still."""
        equity = self.worth(prices)
        for i, (h, price) in enumerate(zip(self.holdings, prices, strict=True)):
            if price and not h.ruined:
                self.lend(h, equity - h.position * price * h.point_value, action, i)

    def accrue(self, years):
        whole = self.whole
        shorts = sum(abs(h.value_of(h.position)) for h in self.holdings if h.position < 0)
        rate = whole.cash_rate if self.cash > 0 else whole.borrow_rate
        self.cash += years * (self.cash * rate - shorts * whole.short_rate)

    def close_out(self, bar, last_bars):
        gross = sum(abs(h.value_of(h.position)) for h in self.holdings)
        called = 0 < self.worth() <= self.whole.maintenance_margin * gross
        for h, last in zip(self.holdings, last_bars, strict=True):
            if bar > last:
                h.market = None
                self.lend(h, 0, h.close, h.last_close, "delisted")
            elif called:
                self.lend(h, 0, h.close, h.slipped(-np.sign(h.position), h.last_close), "liquidation")

    def value(self):
        self.equity = self.worth()
        if self.equity <= 0:
            self.cash = self.equity = 0
            for h in self.holdings:
                paid = h.fees, h.turned_over
                h.close(h.last_close, "ruin")
                (h.fees, h.turned_over), h.ruined = paid, True
        for h in self.holdings:
            h.equity = self.equity

    def limit_leverage(self):
        gross = sum(max(h.waiting().values()) for h in self.holdings)
        if gross <= self.whole.max_leverage * self.equity * (1 + 1e-9):
            return
        for h in self.holdings:
            for kind, value in h.waiting().items():
                if value > abs(h.value_of(h.position)):
                    h.market = None if kind == "market" else h.market
                    h.resting.pop(kind, None)

    def run(self, bars, program, first_bar=0):
        """bars[bar][symbol] is (open, high, low, close) or None. program(self, symbol, bar) gives outs."""
        whole, holdings = self.whole, self.holdings
        whole.curve, whole.returns, whole.invested = [], [], []
        last_bars = [max(t for t, row in enumerate(bars) if row[i]) for i in range(len(holdings))]
        for bar, row in enumerate(bars):
            before, years = self.equity, (bar > first_bar) / whole.bars_per_year
            for h in holdings:
                h.bar, h.before = bar, before
            self.accrue(years)
            self.fill([p and p[0] for p in row], lambda i, row=row: holdings[i].live_through(*row[i]))
            for h, prices in zip(holdings, row, strict=True):
                h.last_close, h.resting = prices[3] if prices else h.last_close, {}
            self.close_out(bar, last_bars)
            self.value()
            for i, h in enumerate(holdings):
                h.trading = first_bar <= bar <= last_bars[i] and not (math.isnan(h.last_close) or h.ruined)
                self.lend(h, 0, lambda h=h, i=i, bar=bar: h.outs.append(program(self, i, bar)))
            self.value()
            self.limit_leverage()
            if whole.fill == "close":
                self.fill([p and p[3] for p in row], lambda i, row=row: holdings[i].fill_market(row[i][3]))
                self.value()
            if bar > first_bar:
                riskless = before + years * (before * whole.cash_rate)
                whole.returns.append((self.equity - riskless) / before if before else 0)
            if bar >= first_bar:
                whole.curve.append(self.equity)
                whole.invested.append(any(h.position for h in holdings))
        whole.profits = [profit for h in holdings for profit in h.profits]
        for total in ["fees", "turned_over", "ambiguous"]:
            setattr(whole, total, sum(getattr(h, total) for h in holdings))
        return self
