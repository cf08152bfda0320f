"""The benchmark's programs, and sweeps of the examples, give the same bits in every mode."""

import shutil
import subprocess

import numpy as np
import pytest
from conftest import ROOT

# Few enough lanes for `cpu` to take a second or two.
SWEEPS = {
    "bench/workloads/add.gk": [],
    "bench/workloads/three.gk": ["-p", "start=1..16", "-p", "a=2", "-p", "c=0,2"],
    "bench/workloads/chain.gk": ["-p", "n=1..2162688:499"],
    "bench/workloads/sweep.gk": ["-p", "fast=2..33", "-p", "slow=258..1281:8"],
    "bench/workloads/cross.gk": ["-p", "fast=2..40", "-p", "slow=10..200:3", "--fee", "0.0002"],
    "bench/workloads/stops.gk": ["-p", "fast=2..20", "-p", "slow=30..200:9", "-p", "loss=0.002,0.01,0.05"],
    "examples/bands.gk": [],
    "examples/breakout.gk": ["--precision", "f32"],
}


@pytest.fixture(scope="module")
def near_one(tmp_path_factory):
    path = tmp_path_factory.mktemp("prices") / "near_one.csv"
    prices = np.sort(np.random.default_rng(1).uniform(0.9, 1.1, (3001, 4)))[:, [1, 3, 0, 2]]
    np.savetxt(path, prices, delimiter=",", header="open,high,low,close", comments="")
    return path


def outputs(gkrun, program, data, options):
    return [gkrun(ROOT / program, data, *options, "--mode", mode).stdout for mode in ("cpu", "interp", "jit")]


@pytest.mark.parametrize("program", SWEEPS)
def test_same_bits_on_real_prices(gkrun, gpu, shared_data, program):
    cpu, interp, jit = outputs(gkrun, program, shared_data / "prices" / "BTC-PERP-1m.csv", SWEEPS[program])
    assert cpu.count("\n") > 2
    assert (interp == cpu, jit == cpu) == (True, True)


@pytest.mark.parametrize("program", SWEEPS)
def test_same_bits_where_lanes_stay_finite(gkrun, gpu, near_one, program):
    cpu, interp, jit = outputs(gkrun, program, near_one, SWEEPS[program])
    assert np.isfinite([float(line.rsplit(",", 1)[1]) for line in cpu.splitlines()[1:]]).mean() > 0.5
    assert (interp == cpu, jit == cpu) == (True, True)


@pytest.mark.parametrize("options", [[], ["--segments", "2"], ["--precision", "f32"]])
def test_lanes_that_run_in_time_slices(gkrun, gpu, near_one, options):
    """There are more lanes than a large GPU holds at once, so their bars are run in several launches."""
    grid = ["-p", "fast=2..301", "-p", "slow=302..1001", "--top", "5000", "--by", "sharpe", *options]
    cpu, interp, jit = outputs(gkrun, "bench/workloads/cross.gk", near_one, grid)
    assert cpu.count("\n") == 5001
    assert (interp == cpu, jit == cpu) == (True, True)


def test_state_is_shared_among_lanes_that_saturate_the_gpu(gkrun, gpu, near_one, tmp_path):
    program = tmp_path / "shared.gk"
    program.write_text(
        "param a = 2..601\nparam b = 2..501\nresult n = cumsum(ema(close, a) > sma(rsi(close, b), 3) / 50)"
    )
    cpu, interp, jit = outputs(gkrun, program, near_one, ["--top", "5000"])
    assert cpu.count("\n") == 5001
    assert (interp == cpu, jit == cpu) == (True, True)


@pytest.mark.parametrize("mode", ["interp", "jit"])
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("program", list(SWEEPS)[:5])
def test_compute_sanitizer_is_clean(gkrun, gpu, near_one, tmp_path, mode, tool, program):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    short = tmp_path / "short.csv"
    short.write_text("".join(near_one.read_text().splitlines(keepends=True)[:302]))
    command = gkrun.command(
        ROOT / program, short, *SWEEPS[program], "--mode", mode, "-o", tmp_path / "out.csv"
    )
    report = subprocess.run(
        ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", *command],
        capture_output=True,
        text=True,
    )
    assert report.returncode == 0, report.stdout[-2000:]
