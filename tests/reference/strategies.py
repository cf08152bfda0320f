"""The strategies of examples/ in Python, for the naive account.

Each takes a frame of bars with their times, and the parameters. It gives what Account.run calls on each bar.
"""

import math

import numpy as np

from . import indicators as naive


def columns(bars):
    return (bars[name].to_numpy() for name in ["high", "low", "close"])


def turtle(bars, enter, leave):
    high, low, close = columns(bars)
    ranges = naive.atr(high, low, close, 20)
    tops, bottoms = naive.highest(high, enter), naive.lowest(low, enter)
    channel = {1: naive.lowest(low, leave), -1: naive.highest(high, leave)}
    n = lot = first_fill = None

    def step(account, t):
        nonlocal n, lot, first_fill
        if account.trade:
            first_fill = first_fill if account.bars_held else account.entry_price
            side, lots = account.trade.side, round(abs(account.position) / lot)
            ladder = [first_fill + side * k * n / 2 for k in range(5)]
            if lots < 4:
                account.order(side * lot, stop=ladder[lots])
            account.exit(sl=side * max(side * ladder[lots - 1] - 2 * n, side * channel[side][t]))
        elif t >= max(20, enter - 1):
            n = ranges[t]
            lot = math.floor(0.01 * account.equity / n)
            account.long(units=lot, stop=tops[t], sl=tops[t] - 2 * n)
            account.short(units=lot, stop=bottoms[t], sl=bottoms[t] + 2 * n)

    return step


def reversion(bars, oversold, trend):
    close = bars.close.to_numpy()
    dips = (close > naive.sma(close, trend)) & (naive.rsi(close, 2) < oversold)
    bounces = close > naive.sma(close, 5)

    def step(account, t):
        if bounces[t] or account.bars_held >= 5:
            account.flat()
        elif dips[t]:
            account.long()

    return step


def opening_range(bars, minutes):
    days = bars.time.dt.normalize()
    since_open = (bars.time - days).dt.total_seconds().to_numpy() / 60 - 570
    ranges = bars[(since_open >= 0) & (since_open < minutes)].groupby(days).agg({"high": "max", "low": "min"})
    tops, bottoms = ranges.reindex(days).to_numpy().T
    first_of_day = days.searchsorted(days)

    def step(account, t):
        traded = account.trade or (account.rows and account.rows[-1]["entry_bar"] >= first_of_day[t])
        if since_open[t] >= 384:
            account.flat()
        elif since_open[t] >= minutes - 1 and not traded:
            account.long(stop=tops[t], sl=bottoms[t])
            account.short(stop=bottoms[t], sl=tops[t])

    return step


def break_even(bars, n, atrs):
    high, low, close = columns(bars)
    risks = atrs * naive.atr(high, low, close, 14)

    def step(account, t):
        if account.trade:
            risk = risks[account.trade.bar - 1]
            if close[t] - account.entry_price >= risk:
                account.exit(sl=account.entry_price)
            if close[t] - account.entry_price >= 2 * risk:
                account.exit(trail=risk)
        elif t >= n and close[t] > max(high[t - n : t]):
            account.long(sl=close[t] - risks[t])

    return step


def yesterdays(bars, days):
    """For each bar, the last daily close before its day, and the mean of the last few."""
    daily = bars.set_index("time").close.resample("D").last().dropna().shift()
    return (series[bars.time.dt.normalize()].to_numpy() for series in [daily, daily.rolling(days).mean()])


def daily_trend(bars, days, hours):
    close = bars.close.to_numpy()
    mean = naive.sma(close, hours)
    crossings = naive.crossover(close, mean) * 1.0 - naive.crossunder(close, mean)
    daily, trend = yesterdays(bars, days)

    def step(account, t):
        if crossings[t] * (daily[t] - trend[t]) > 0:
            account.enter(int(crossings[t]), {})
        elif crossings[t]:
            account.flat()

    return step


def volatility(bars, lookback, risk):
    yearly = bars.close.pct_change().rolling(40).std(ddof=0) * math.sqrt(252)
    weights = (np.sign(bars.close.diff(lookback)) * np.minimum(2, risk / yearly)).to_numpy()
    new_weeks = (bars.time.dt.day_of_week.diff() < 0).to_numpy()

    def step(account, t):
        if new_weeks[t] and t >= lookback:
            account.target(weights[t])

    return step


def regime(bars, spy, n):
    close = bars.close.to_numpy()
    index = spy.set_index("time").close.asof(bars.time).to_numpy()
    wanted = (index > naive.sma(index, 200)) & (close > naive.sma(close, n))
    return lambda account, t: account.long() if wanted[t] else account.flat()


def futures(bars, fast, slow):
    close = bars.close.to_numpy()
    sides = np.sign(np.nan_to_num(naive.ema(close, fast) - naive.ema(close, slow)))

    def step(account, t):
        if sides[t]:
            account.enter(int(sides[t]), {"units": 2})

    return step
