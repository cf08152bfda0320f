"""Seeded cases with NumPy's answers: filters along each axis, bins, and long loops."""

import itertools
from fractions import Fraction

import numpy as np

rng = np.random.default_rng(8)


def line(key, values):
    return f"# {key}: " + " ".join(repr(float(x)) for x in np.ravel(values))


def filtered(x, taps, center, axis):
    """Computes fir. It adds the taps in gk's order, so the bits are the same."""
    x = np.moveaxis(x, axis, -1)
    margin = [(0, 0)] * (x.ndim - 1) + [(len(taps), center)]
    padded = np.pad(x, margin, constant_values=np.nan)
    total = -np.zeros_like(x)
    for j, tap in enumerate(taps.astype(x.dtype)):
        total = total + tap * padded[..., len(taps) + center - j :][..., : x.shape[-1]]
    return np.moveaxis(total, -1, axis)


def filter_cases():
    shapes = [(70,), (5, 41), (45, 3, 2), (3, 37, 35), (2, 300, 1, 3)]
    for number, (shape, axis) in enumerate((s, a) for s in shapes for a in range(len(s))):
        dtype = [np.float32, np.float64][number % 2]
        x = rng.normal(size=shape).astype(dtype)
        taps = rng.normal(size=[12, 3, 40][number % 3])
        centers = [[0], [2], [0, 1]][number % 4 % 3]
        yield f"## a filter along axis {axis} of {shape}"
        yield f"# shape: {' '.join(map(str, shape))} {axis}"
        yield line("input32 x" if dtype == np.float32 else "input x", x)
        yield line("table taps", taps)
        yield f"precision f{8 * x.itemsize}\ntable taps\nparam c = {centers}"
        yield "out y = fir(x, taps, center = c)"
        yield line("expect y", [filtered(x, taps, c, axis) for c in centers])
        if number % 3:
            continue
        yield "var sum = 0\nsum += x\nout z = fir(sum, taps, center = c)"
        yield "out top = highest(x, 2)\nresult sum"
        sums, ends = np.cumsum(x, axis, dtype), np.arange(shape[axis])
        top = np.maximum(x, np.take(x, ends - 1, axis))
        np.moveaxis(top, axis, 0)[0] = np.nan
        yield line("expect z", [filtered(sums, taps, c, axis) for c in centers])
        yield line("expect top", [top for _ in centers])
        yield line("result sum", [np.take(sums, -1, axis) for _ in centers])


def histogram_cases():
    for bins, scale, lanes in [(7, 1, 1), (300, 1e9, 2), (40000, 1, 1), (5, 1e-3, 70), (70000, 1e12, 1)]:
        rows = 3000
        index = rng.uniform(-0.1 * bins, 1.1 * bins, rows)
        weight = np.where(rng.random(rows) < 0.5, rng.integers(-9, 9, rows), rng.normal(size=rows) * scale)
        totals = [Fraction(0)] * bins
        for i, w in zip(index, weight, strict=True):
            if 0 <= i < bins:
                totals[int(i)] += Fraction(int(Fraction(w) * 2**64), 2**64)
        yield f"## {bins} bins in {lanes} lanes"
        yield line("input i", index)
        yield line("input w", weight)
        yield f"param start = 1..{lanes}\nbins h[{bins}] = start\nh[i] += w"
        yield line("bins h", [[float(total + start + 1) for total in totals] for start in range(lanes)])


def sieve_cases():
    for bins, rows, unit in [(150000, 400, 1), (900, 600, 0.25), (140000, 30, 0.5)]:
        step = np.concatenate([np.arange(1, rows - 9), rng.integers(1, 2 * bins, 10)])
        first, last = rng.integers(-50, bins // 2, rows), rng.integers(bins // 3, bins + 50, rows)
        weight = rng.integers(1, 20, rows) * unit
        totals = np.zeros(bins)
        for a, b, p, w in zip(first, last, step, weight, strict=True):
            k = np.arange(a, b + 1, p)
            totals[k[(k >= 0) & (k < bins)]] -= w
        yield f"## {rows} runs over {bins} bins"
        for name, values in [("a", first), ("b", last), ("p", step), ("w", weight)]:
            yield line(f"input {name}", values)
        yield f"bins h[{bins}]\nfor k in a..b step p {{ h[k] -= w }}"
        yield line("bins h", totals)


def odd_run_cases():
    """Loops whose steps have fractions, over enough bins for several tiles."""
    bins, rows = 270000, 12
    first, step = rng.uniform(-1e3, bins + 1e3, rows), rng.uniform(20, 90, rows) * rng.choice([-1, 1], rows)
    last = first + step * (rng.integers(0, 9000, rows) + 0.5)
    k = np.concatenate(
        [a + np.arange(int((b - a) / s) + 1) * s for a, b, s in zip(first, last, step, strict=True)]
    )
    yield "## runs with fractions"
    yield from (line("input a", first), line("input b", last), line("input s", step))
    yield f"bins h[{bins}]\nfor k in a..b step s {{ h[k] += 1 }}"
    yield line("bins h", np.bincount(k[(k >= 0) & (k < bins)].astype(int), minlength=bins))


def loop_cases():
    """Loops short enough to be unrolled, loops too long for that, and one whose count differs by lane."""
    for counts, dtype in itertools.product(
        [[0], [1], [90], [1000], [5000], [0, 7, 3]], [np.float32, np.float64]
    ):
        close = rng.normal(size=21).astype(dtype)
        expected = []
        for count in counts:
            x = close
            for j in range(count):
                x = x + dtype(np.sqrt(j))
            expected.append(np.sqrt(np.abs(x)) / dtype(count) if count else -np.ones_like(x))
        yield f"## work that only the last of {counts} passes needs"
        yield line("input close", close)
        yield f"precision f{8 * close.itemsize}\nparam n = {counts}\nx = close\ny = -1"
        yield "for j in 0..n - 1 { x += sqrt(j); y = sqrt(abs(x)) / (j + 1) }\nout y"
        yield line("expect y", expected)


def lines():
    for cases in filter_cases, histogram_cases, sieve_cases, odd_run_cases, loop_cases:
        yield from (text + "\n" for text in cases())
