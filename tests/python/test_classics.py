"""The examples of lookups, loops, filters and bins, against NumPy and SciPy, in every mode."""

import re

import gk
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from python_support import prices
from scipy.ndimage import correlate1d

EXAMPLES = ROOT / "examples"
rng = np.random.default_rng(1)


def routines(gkrun, name, *options):
    """The generated code, without gk's own functions after it."""
    text = gkrun(EXAMPLES / name, "--emit", "cuda", *options).stdout
    return text[text.index("void gk_routine_0") : text.index("GK_KERNEL")]


def test_the_curve(mode):
    nodes = -3.05 + 0.0025 * np.arange(2021)
    values = (10 ** rng.uniform(-4, 3, 5000)).astype("f4")
    got = gk.run(EXAMPLES / "curve.gk", values, tables={"y": np.sin(nodes)}, mode=mode).arrays["value"]
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, np.interp(np.log10(values, dtype="f8"), nodes, np.sin(nodes)), atol=2e-6)


def test_the_curve_is_one_kernel_in_f32(gkrun):
    code = routines(gkrun, "curve.gk")
    assert "gk_log10_f32" in code
    assert not re.search("double|f64|gk_routine_1", code)


@pytest.mark.parametrize("n", [1, 10, 1000])
def test_the_loop(mode, n):
    x = values = rng.normal(size=300).astype("f4")
    for j in range(n):
        x = x + np.float32(np.sqrt(j))
    got = gk.run(EXAMPLES / "loop.gk", values, params={"N": n}, mode=mode).arrays["y"]
    np.testing.assert_allclose(got, np.sqrt(np.abs(x)) + np.sin(x) + np.cos(x), rtol=1e-6, atol=1e-6)


def test_the_loop_is_left_with_its_additions(gkrun):
    code = routines(gkrun, "loop.gk", "-p", "N=1000")
    assert [code.count(f"gk_{name}_") for name in ("add", "sqrt", "sin")] == [1002, 1, 1]
    swept = gkrun(EXAMPLES / "loop.gk", "--emit", "bytecode", "-p", "N=10,1000").stdout
    assert swept.index("jump") < swept.index("sin")


@pytest.mark.parametrize("axis", range(3))
def test_the_filter(mode, axis):
    volume = rng.random((15, 53, 34), "f4")
    taps = [0.006, 0.019, 0.053, 0.101, 0.147, 0.174]
    wanted = correlate1d(volume, taps + taps[::-1], axis, mode="constant", cval=np.nan)
    got = gk.run(EXAMPLES / "filter.gk", volume, axis=axis, mode=mode).arrays["y"]
    np.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize(("bins", "unit"), [(300_001, 1), (9_000_001, 1), (9_000_001, 0.25)])
def test_the_sieve(mode, bins, unit):
    primes = [n for n in range(2, 9000) if all(n % d for d in range(2, int(n**0.5) + 1))]
    rows = pd.DataFrame(
        {"p": primes, "logp": unit * np.rint(np.log2(primes)), "offset": rng.integers(primes)}
    )
    wanted = np.zeros(bins)
    for p, logp, offset in rows.itertuples(index=False):
        wanted[offset::p] -= logp
    got = gk.run(EXAMPLES / "sieve.gk", rows, params={"N": len(wanted)}, mode=mode).bins["h"]
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("name", ["sieve.gk", "profile.gk"])
def test_a_loop_over_bins_becomes_a_histogram(gkrun, name):
    code = gkrun(EXAMPLES / name, "--emit", "bytecode").stdout
    assert "gather into" in code
    assert not re.search("tally|jump", code)


def test_the_volume_profile(mode):
    bars, wanted = prices(3000), np.zeros(1000)
    for low, high, volume in zip(bars.Low // 2, bars.High // 2, bars.Volume, strict=True):
        wanted[int(low) : int(high) + 1] += volume / (high - low + 1)
    got = gk.run(EXAMPLES / "profile.gk", bars, params={"tick": 2}, mode=mode).bins["traded"]
    assert got.sum() > 0
    np.testing.assert_allclose(got, wanted[:100], rtol=1e-12)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bins h[2]; h[close] += 1", "cannot have bins"),
        ("table t = [1, 1]; y = fir(close, t, 1)", "later bars"),
    ],
)
def test_what_a_stream_refuses(source, message):
    with pytest.raises(gk.Error, match=message):
        gk.Stream(gk.compile(source), "close")


@pytest.mark.parametrize("line", ["bins h[1]", "for j in 0..close { k = j }"])
def test_a_population_goes_on_past_a_line_that_needs_more(gkrun, line):
    (gkrun.folder / "lines.txt").write_text(f"result x = 1\n{line}; result x = 2\n")
    done = gkrun("--programs", "lines.txt", EXAMPLES / "prices.bin", status=1)
    assert done.stdout.split() == ["program,x", "1,1", "2,nan"]
    assert re.search(r"lines.txt:2:\d+: error: a line of a population cannot have", done.stderr)
