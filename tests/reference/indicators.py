"""The indicators from their textbook definitions: slow, plain, and sharing nothing with the prelude.

Each takes and gives NumPy arrays. A window is evaluated afresh on every bar. A recurrence is run over the
bars that have all of its inputs, as if the others had been cut out.
"""

import functools
import math

import numpy as np

NAN = math.nan


def over(function, n, *inputs):
    out = np.full(len(inputs[0]), NAN)
    for end in range(n, len(out) + 1):
        windows = [x[end - n : end] for x in inputs]
        if not np.isnan(windows).any():
            out[end - 1] = function(*windows)
    return out


def recurrence(function):
    @functools.wraps(function)
    def skipping_gaps(*args):
        usable = np.all([np.isfinite(a) for a in args if isinstance(a, np.ndarray)], axis=0)
        dense = np.asarray(function(*(a[usable] if isinstance(a, np.ndarray) else a for a in args)))
        out = np.full((*dense.shape[:-1], len(usable)), NAN)
        out[..., usable] = dense
        return out

    return skipping_gaps


def ago(x, n=1):
    return np.concatenate([np.full(n, NAN), x])[: len(x)]


def share(a, b, otherwise=0.0):
    with np.errstate(all="ignore"):
        return np.where((b == 0) & ~np.isnan(a), otherwise, np.divide(a, b))


def exact_mean(window):
    return window[0] if np.ptp(window) == 0 else math.fsum(window) / len(window)


def co_moment(a, b):
    return np.mean((a - exact_mean(a)) * (b - exact_mean(b)))


# ---- Averages ----


@recurrence
def exponential(x, n, weight):
    out = np.full(len(x), NAN)
    for i in range(n - 1, len(x)):
        out[i] = exact_mean(x[:n]) if i == n - 1 else weight * x[i] + (1 - weight) * out[i - 1]
    return out


def sma(x, n):
    return over(exact_mean, n, x)


def ema(x, n):
    return exponential(x, n, 2 / (n + 1))


def rma(x, n):
    return exponential(x, n, 1 / n)


def nested(x, n, depth):
    return [x := ema(x, n) for _ in range(depth)]


def wma(x, n):
    return over(lambda w: np.average(w, weights=range(1, n + 1)), n, x)


def dema(x, n):
    return np.dot([2, -1], nested(x, n, 2))


def tema(x, n):
    return np.dot([3, -3, 1], nested(x, n, 3))


def trima(x, n):
    return over(lambda w: np.average(w, weights=[min(i + 1, n - i) for i in range(n)]), n, x)


def hma(x, n):
    return wma(2 * wma(x, max(n // 2, 1)) - wma(x, n), math.isqrt(n))


def kama(x, n):
    if n == 1:
        return x
    efficiency = over(lambda w: share(abs(w[-1] - w[0]), np.abs(np.diff(w)).sum(), 1), n + 1, x)
    out, mean = np.full(len(x), NAN), None
    for i in np.flatnonzero(~np.isnan(efficiency)):
        weight = (efficiency[i] * 2 / 3 + (1 - efficiency[i]) * 2 / 31) ** 2
        out[i] = mean = weight * x[i] + (1 - weight) * (x[i - 1] if mean is None else mean)
    return out


def t3(x, n, vfactor):
    return np.dot(np.polynomial.polynomial.polypow([1 + vfactor, -vfactor], 3), nested(x, n, 6)[2:])


def vwma(x, volume, n):
    return over(lambda w, v: np.average(w, weights=v), n, x, volume)


# ---- Statistics ----


def sum(x, n):
    return over(math.fsum, n, x)


def highest(x, n):
    return over(max, n, x)


def lowest(x, n):
    return over(min, n, x)


def midpoint(x, n):
    return over(lambda w: (max(w) + min(w)) / 2, n, x)


def midprice(high, low, n):
    return over(lambda a, b: (max(a) + min(b)) / 2, n, high, low)


def variance(x, n):
    return over(co_moment, n, x, x)


def stddev(x, n, nbdev=1):
    return np.sqrt(variance(x, n)) * nbdev


def zscore(x, n):
    return share(x - sma(x, n), stddev(x, n))


def correl(x, y, n):
    return over(lambda a, b: np.corrcoef(a, b)[0, 1] if np.ptp(a) and np.ptp(b) else 0, n, x, y)


def beta(x, y, n):
    return over(lambda a, b: share(co_moment(a, b), co_moment(a, a)), n, x / ago(x) - 1, y / ago(y) - 1)


def linearreg(x, n):
    return x if n == 1 else over(lambda w: np.polyfit(range(1 - n, 1), w, 1)[1], n, x)


def linearreg_slope(x, n):
    return over(lambda w: np.polyfit(range(n), w, 1)[0] if n > 1 else NAN, n, x)


def median(x, n):
    return over(np.median, n, x)


def rank(x, n):
    return over(lambda w: 100 * np.mean(w[:-1] <= w[-1]), n + 1, x)


# ---- For formula alphas ----


def argmax(x, n):
    return over(np.argmax, n, x) + 1


def argmin(x, n):
    return over(np.argmin, n, x) + 1


def ts_rank(x, n):
    return over(lambda w: np.mean(np.flatnonzero(np.sort(w) == w[-1]) + 1) / n, n, x)


def quantile(x, n, q):
    return over(lambda w: np.quantile(w, q), n, x)


def product(x, n):
    return over(np.prod, n, x)


def covariance(x, y, n):
    return over(co_moment, n, x, y)


def sample_stddev(x, n):
    return over(lambda w: np.std(w, ddof=1) if n > 1 else NAN, n, x)


def rsquared(x, n):
    return over(lambda w: NAN if n == 1 else np.corrcoef(range(n), w)[0, 1] ** 2 if np.ptp(w) else 0, n, x)


def standard_moment(window, power):
    return np.mean(((window - window.mean()) / window.std()) ** power)


def skew(x, n):
    factor = math.sqrt(n * (n - 1)) / (n - 2) if n > 2 else NAN
    return factor * over(lambda w: standard_moment(w, 3) if np.ptp(w) else 0, n, x)


def kurtosis(x, n):
    factor = (n - 1) / ((n - 2) * (n - 3)) if n > 3 else NAN
    return factor * over(lambda w: (n + 1) * (standard_moment(w, 4) - 3) + 6 if np.ptp(w) else 0, n, x)


# ---- Oscillators ----


@recurrence
def rsi(x, n):
    move = x - ago(x)
    return 50 + 50 * share(rma(move, n), rma(abs(move), n))


def cmo(x, n):
    return 2 * rsi(x, n) - 100


def fast_k(high, low, close, n):
    return 100 * share(close - lowest(low, n), highest(high, n) - lowest(low, n))


def with_signal(line, signal):
    return np.where(np.isnan(signal), NAN, line), signal


def stoch(high, low, close, fastk, slowk, slowd):
    k = sma(fast_k(high, low, close, fastk), slowk)
    return with_signal(k, sma(k, slowd))


def stochrsi(x, n, fastk, fastd):
    strength = np.round(rsi(x, n), 11)
    return stoch(strength, strength, strength, fastk, 1, fastd)


def willr(high, low, close, n):
    return -100 * share(highest(high, n) - close, highest(high, n) - lowest(low, n))


@recurrence
def macd(x, fast, slow, signal):
    fast, slow = sorted([fast, slow])
    line = ema(np.where(np.arange(len(x)) < slow - fast, NAN, x), fast) - ema(x, slow)
    line, mean = with_signal(line, ema(line, signal))
    return line, mean, line - mean


def apo(x, fast, slow):
    return ema(x, min(fast, slow)) - ema(x, max(fast, slow))


def ppo(x, fast, slow):
    return 100 * apo(x, fast, slow) / ema(x, max(fast, slow))


@recurrence
def trix(x, n):
    return roc(nested(x, n, 3)[-1], 1)


def roc(x, n):
    return 100 * (x / ago(x, n) - 1)


def mom(x, n):
    return x - ago(x, n)


change = mom


def cci(high, low, close, n):
    def index(w):
        return share(w[-1] - exact_mean(w), 0.015 * np.abs(w - exact_mean(w)).mean())

    return over(index, n, (high + low + close) / 3)


def ultosc(high, low, close, *lengths):
    bought, ranges = close - np.minimum(low, ago(close)), trange(high, low, close)
    return np.dot([4, 2, 1], [share(sum(bought, n), sum(ranges, n)) for n in sorted(lengths)]) * 100 / 7


def mfi(high, low, close, volume, n):
    def index(move, flow):
        return 100 * share(flow[move > 0].sum(), flow[move != 0].sum())

    typical = (high + low + close) / 3
    return over(index, n, typical - ago(typical), typical * volume)


@recurrence
def obv(x, volume):
    return np.cumsum(np.sign(np.diff(x, prepend=-math.inf)) * volume)


@recurrence
def ad(high, low, close, volume):
    return np.cumsum(share(2 * close - high - low, high - low) * volume)


@recurrence
def adosc(high, low, close, volume, fast, slow):
    line = ad(high, low, close, volume)
    out = exponential(line, 1, 2 / (fast + 1)) - exponential(line, 1, 2 / (slow + 1))
    out[: max(fast, slow) - 1] = NAN
    return out


# ---- Ranges and trends ----


def trange(high, low, close):
    return np.max([high - low, abs(high - ago(close)), abs(low - ago(close))], axis=0)


@recurrence
def atr(high, low, close, n):
    return rma(trange(high, low, close), n)


def natr(high, low, close, n):
    return 100 * atr(high, low, close, n) / close


def bbands(x, n, up, down):
    return sma(x, n) + stddev(x, n, up), sma(x, n), sma(x, n) - stddev(x, n, down)


@recurrence
def keltner(high, low, close, n, mult):
    middle, width = ema(close, n), mult * ema(trange(high, low, close), n)
    return middle + width, middle, middle - width


def donchian(high, low, n):
    return highest(high, n), midprice(high, low, n), lowest(low, n)


def aroon(high, low, n):
    return [100 - 100 * over(lambda w: np.argmax(w[::-1]), n + 1, x) / n for x in (-low, high)]


def wilder_total(x, n):
    out, total = np.full(len(x), NAN), x[1:n].sum()
    for i in range(n, len(x)):
        out[i] = total = total * (n - 1) / n + x[i]
    return out


@recurrence
def plus_di(high, low, close, n):
    up, down = high - ago(high), ago(low) - low
    movement = np.where((up > down) & (up > 0), up, 0)
    return 100 * share(wilder_total(movement, n), wilder_total(trange(high, low, close), n))


def minus_di(high, low, close, n):
    return plus_di(-low, -high, -close, n)


def adx(high, low, close, n):
    plus, minus = plus_di(high, low, close, n), minus_di(high, low, close, n)
    return rma(100 * share(abs(plus - minus), plus + minus), n)


@recurrence
def sar(high, low, acceleration, maximum):
    """Follows a rise only. A fall is a rise of the prices turned upside down."""
    out, rate = np.full(len(high), NAN), acceleration
    side = -1 if low[0] - low[1] > max(high[1] - high[0], 0) else 1
    tops, bottoms = {1: high, -1: -low}, {1: low, -1: -high}
    stop, extreme = bottoms[side][0], tops[side][1]
    for i in range(1, len(high)):
        recent = slice(max(i - 1, 1), i + 1)
        if bottoms[side][i] <= stop:
            side = -side
            stop, extreme, rate = min(-extreme, *bottoms[side][recent]), tops[side][i], acceleration
        if tops[side][i] > extreme:
            extreme, rate = tops[side][i], min(rate + acceleration, maximum)
        out[i] = side * stop
        stop = min(stop + rate * (extreme - stop), *bottoms[side][recent])
    return out


@recurrence
def supertrend(high, low, close, n, mult):
    width = mult * atr(high, low, close, n)
    upper, lower = (high + low) / 2 + width, (high + low) / 2 - width
    trend, rises = np.full(len(close), NAN), True
    for i in range(n, len(close)):
        if upper[i] > upper[i - 1] >= close[i - 1]:
            upper[i] = upper[i - 1]
        if lower[i] < lower[i - 1] <= close[i - 1]:
            lower[i] = lower[i - 1]
        rises = close[i] >= lower[i] if rises else close[i] > upper[i]
        trend[i] = 1 if rises else -1
    return np.where(trend > 0, lower, upper), trend


# ---- Events ----


@recurrence
def cumsum(x):
    return np.cumsum(x)


def crossover(a, b):
    return over(lambda d: d[0] <= 0 < d[1], 2, a - b) == 1


def crossunder(a, b):
    return crossover(b, a)


def rising(x, n):
    return over(lambda w: all(np.diff(w) > 0), n + 1, x) == 1


def falling(x, n):
    return rising(-x, n)


def barssince(condition):
    bars = np.arange(len(condition))
    return bars - valuewhen(condition, bars, 0)


def valuewhen(condition, x, occurrence):
    seen = [x[: i + 1][condition[: i + 1]] for i in range(len(x))]
    return np.array([values[-1 - occurrence] if len(values) > occurrence else NAN for values in seen])


def highest_since(condition, x):
    starts = valuewhen(condition, np.arange(len(x)), 0)
    usable = np.isfinite(x) & ~np.isnan(starts)
    return np.array([np.nanmax(x[int(starts[i]) : i + 1]) if usable[i] else NAN for i in range(len(x))])


def lowest_since(condition, x):
    return -highest_since(condition, -x)


def pivothigh(x, left, right):
    def pivot(w):
        return w[left] if w[left] >= max(w[:left]) and w[left] > max(w[left + 1 :]) else NAN

    return over(pivot, left + right + 1, x)


def pivotlow(x, left, right):
    return -pivothigh(-x, left, right)


# ---- Prices ----


def hl2(*prices):
    return np.mean(prices, axis=0)


hlc3 = ohlc4 = hl2


def hlcc4(high, low, close):
    return hl2(high, low, close, close)


def vwap(x, starts, volume):
    out, sessions, usable = np.full(len(x), NAN), np.cumsum(starts), np.isfinite(x + volume)
    for i in np.flatnonzero(usable):
        so_far = usable & (sessions == sessions[i]) & (np.arange(len(x)) <= i)
        if volume[so_far].sum() > 0:
            out[i] = np.average(x[so_far], weights=volume[so_far])
    return out
