"""gk.run, gk.compile and gk.compare."""

import datetime
import gc
import math
import pickle
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_int, c_int32, c_int64, c_void_p, sizeof

import gk
import numpy as np
import pandas as pd
import pytest
from cli_support import frame
from conftest import ROOT
from gk import _header, _library
from python_support import (
    CROSS,
    ENDLESS,
    GRID,
    assert_same_bits,
    assert_same_run,
    prices,
    run_python,
    start_python,
)

pytestmark = pytest.mark.filterwarnings("error")


def test_a_series_comes_back_on_the_callers_index():
    data = prices()
    series = gk.run("out range = high - low; out before = close[1]", data).series
    assert_same_bits(series, pd.DataFrame({"range": data.High - data.Low, "before": data.Close.shift()}))


def test_results_series_and_trades_are_gkruns(gkrun):
    data = prices()
    data.to_csv(gkrun.folder / "p.csv")
    options = (
        "-p",
        "fast=2..8",
        "-p",
        "slow=5,12,20,30",
        "--fee",
        0.001,
        "--whole-units",
        "--from",
        "2021-03-01",
    )
    printed = gkrun("-", "p.csv", *options, "--series", "s.csv", "--trades", "t.csv", stdin=CROSS).stdout
    start = datetime.date(2021, 3, 1)
    result = gk.run(CROSS, data, GRID, fee=0.001, whole_units=True, from_=start, series=True, trades=True)

    assert_same_bits(result.results, frame(printed))
    series, trades = (frame((gkrun.folder / name).read_text()) for name in ("s.csv", "t.csv"))
    assert result.series.index.equals(data.loc["2021-03-01":].index)
    for (fast, slow), lane in series.groupby(["fast", "slow"]):
        assert result.series["equity", fast, slow].tolist() == lane.equity.tolist()
    assert list(result.trades) == list(trades)
    for name, column in result.trades.items():
        printed = pd.to_datetime(trades[name], utc=True) if name.endswith("_time") else trades[name]
        assert column.tolist() == printed.tolist()
    assert (result.results.trades == result.trades.groupby("lane").size()).all()


def test_the_reference_backtest(shared_data):
    data = pd.read_csv(shared_data / "prices" / "GOOG.csv", index_col=0, parse_dates=True)
    result = gk.run(ROOT / "bench" / "workloads" / "cross.gk", data, fee=0.002, whole_units=True)
    assert result.results.final_equity[0] == pytest.approx(56263.52, abs=0.005)
    assert len(result.trades) == 93


def test_a_lone_lane_keeps_everything_and_a_sweep_says_how_to():
    data = prices()
    best = gk.run(CROSS + "out f", data, GRID, top=1, by="sharpe")
    assert list(best.series) == ["f", "equity"]
    assert best.series.equity.iloc[-1] == best.results.final_equity[0]
    assert len(best.trades) == best.results.trades[0] > 0
    sweep = gk.run(CROSS, data, GRID)
    assert sweep.keys == ["fast", "slow"] and sweep.figures["lanes"] == 24
    for name in ("series", "trades"):
        with pytest.raises(gk.UsageError, match=f"pass {name}=True"):
            getattr(sweep, name)
    with pytest.raises(gk.UsageError, match="places no order"):
        _ = gk.run("x = close", data).trades


def test_a_lane_of_a_sweep_is_that_lane_alone():
    symbols = {"a": prices(300, 1), "b": prices(400, 2)}
    sweep = gk.run(CROSS, symbols, GRID, top=30, by="-sharpe", series=True, trades=True)
    assert set(sweep.results.symbol) == {"a", "b"} and sweep.results.sharpe.is_monotonic_increasing
    for row, (symbol, fast, slow) in enumerate(sweep.results[sweep.keys].to_numpy()):
        alone, lane = gk.run(CROSS, symbols[symbol], {"fast": fast, "slow": slow}), sweep.lane(row)
        assert_same_bits(lane.series, alone.series)
        assert_same_bits(lane.trades.drop(columns="symbol"), alone.trades)
        assert sweep.series.columns[row] == ("equity", symbol, fast, slow)
        assert sweep.series.iloc[:, row].dropna().tolist() == alone.series.equity.tolist()
    with pytest.raises(IndexError):
        sweep.lane(30)


def test_a_strategy_that_never_trades_and_an_empty_shard_give_empty_frames():
    assert gk.run("if close < 0 { long() }", prices()).trades.shape == (0, 11)
    empty = gk.run(CROSS, prices(), shard=(0, 2))
    assert empty.results.empty and empty.series.empty and empty.trades.empty


@pytest.mark.parametrize(
    ("values", "want"),
    [
        (7, [7]),
        (np.float32(0.5), [0.5]),
        (np.array(2), [2]),
        (range(1, 8, 3), [1, 4, 7]),
        (range(3, 0, -1), [3, 2, 1]),
        ("0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        (np.array([0.1 + 0.2, 1e-300]), [0.1 + 0.2, 1e-300]),
        (pd.Series([2, 1]), [2, 1]),
        ([True, False], [1, 0]),
    ],
)
def test_parameter_values(values, want):
    assert gk.run("param n = 0; result x = n", [1.0], {"n": values}).results.x.tolist() == want


def test_lanes_may_be_earlier_results_records_or_a_file(tmp_path):
    data = prices()
    best = gk.run(CROSS, data, GRID, top=3, by="sharpe").results
    best.to_csv(tmp_path / "best.csv", index=False)
    for lanes in (
        best,
        best.assign(symbol="x"),
        best[["fast", "slow"]].to_dict("records"),
        tmp_path / "best.csv",
    ):
        assert_same_bits(gk.run(CROSS, data, lanes=lanes).results, best)


def test_f32_results_are_float32():
    result = gk.run("out x = close; result y = close", prices(), precision="f32")
    assert (result.series.x.dtype, result.results.y.dtype) == (np.float32, np.float32)


def test_a_result_named_as_a_parameter_gains_a_suffix():
    results = gk.run("param n = [1, 2]; result n", [1.0]).results
    assert results.to_dict("list") == {"n": [1, 2], "n_2": [1, 2]}


def test_compile_lists_names_and_its_program_can_be_pickled():
    program = gk.compile("param n = 3; out m = sma(close, n); result last = volume", name="mine")
    assert (program.params, program.outs, program.results) == (("n",), ("m",), ("last",))
    assert set(program.columns) == {"close", "volume"} and not program.is_strategy
    assert_same_run(
        gk.run(pickle.loads(pickle.dumps(program)), prices()), gk.run(program, prices()), "series"
    )


def test_a_population_reports_a_faulty_line_and_runs_the_rest():
    with pytest.warns(gk.Notice, match="<population>:2:.*error") as notices:
        result = gk.run(["result x = close", "result x = (", "result x = 2 * close\n"], [3.0])
    assert notices[0].filename == __file__
    assert_same_bits(result.results, pd.DataFrame({"program": [1, 2, 3], "x": [3, math.nan, 6]}))
    assert result.figures["faulty_lines"] == 1
    text = gk.compile("result x = 1\n\nresult x = 2", population=True)
    assert gk.run(text, [3.0]).results.program.tolist() == [1, 3]


def test_a_mistake_in_a_program_is_underlined():
    with pytest.raises(gk.InputError) as caught:
        gk.run("x = 1\ny = clsoe", prices())
    first, line, underline = str(caught.value).split("\n")
    assert first.startswith("<program>:2:5: error:") and "'close'" in first
    assert line.index("clsoe") == underline.index("^")


@pytest.mark.parametrize(
    ("source", "arguments", "error", "message"),
    [
        (CROSS, {"fee": 2}, gk.UsageError, "`fee` takes a fraction"),
        (CROSS, {"max_leverage": "--x"}, gk.UsageError, "`max_leverage` takes .*'--x'"),
        (CROSS, {"slipage": 0}, gk.UsageError, "did you mean 'slippage'"),
        (CROSS, {"fast": 5}, gk.UsageError, "'fast' is a parameter"),
        (CROSS, {"from_": "soon"}, gk.UsageError, "`from_` takes a date"),
        (CROSS, {"params": {"fats": 1}}, gk.UsageError, "did you mean 'fast'"),
        (CROSS, {"params": {"fast": []}}, gk.UsageError, "gives fast no values"),
        (CROSS, {"params": {"fast": None}}, gk.UsageError, "fast=None"),
        (CROSS, {"params": [5]}, gk.UsageError, "`params` is a dict"),
        (CROSS, {"params": {"fast": 50}}, gk.InputError, "no lane meets"),
        (CROSS, {"lanes": {"fast": ["a"]}}, gk.InputError, "'fast' holds 'a' in row 0"),
        (CROSS, {"engine": "dask"}, gk.UsageError, "local ray"),
        (CROSS, {"mode": "jit", "device": 4000}, gk.Error, "GPU|CUDA|NVIDIA driver"),
        ("absent.gk", {}, gk.InputError, "absent.gk: error: No such file"),
        (["result x = 1", "y = 1\nresult x = y"], {}, gk.InputError, ":2: error: .* one line"),
        (prices(), {}, gk.UsageError, "a program is .* got DataFrame"),
    ],
)
def test_errors_name_the_cause(source, arguments, error, message):
    with pytest.raises(error, match=message):
        gk.run(source, prices(), **arguments)


def test_threads_share_a_program_and_loaded_data():
    program, data = gk.compile(CROSS), gk.load(prices())

    def run(slow):
        gc.collect(0)
        return gk.run(program, data, {"slow": slow})

    with ThreadPoolExecutor(6) as pool:
        for slow, result in enumerate(pool.map(run, range(11, 41)), 11):
            assert_same_run(result, run(slow), "series", "trades")


def test_python_runs_during_a_run_and_an_exception_there_cancels_it():
    fractions = []

    def watch(done):
        fractions.append(done)
        assert gk.run("result x = close", [done]).results.x[0] == done
        if len(fractions) == 3:
            raise TimeoutError

    data = gk.load(prices())
    with pytest.raises(TimeoutError):
        gk.run(ENDLESS, data, top=1, mode="cpu", threads=1, progress=watch)
    assert fractions == sorted(fractions) and 0 <= fractions[0] <= fractions[-1] < 1
    assert_same_run(gk.run(CROSS, data), gk.run(CROSS, prices()))


def test_ctrl_c_stops_a_run_that_shows_its_progress():
    pytest.importorskip("tqdm")
    process = start_python("""
import gk, signal, threading
from python_support import *
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    gk.run(ENDLESS, prices(), top=1, mode="cpu", threads=1, progress=True)
except KeyboardInterrupt:
    print("stopped", gk.run("result x = 2", [1]).results.x[0])
""")
    try:
        assert "<program>:   0%" in process.stderr.read(30)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=600)
    finally:
        process.kill()
    assert (out, process.returncode) == ("stopped 2.0\n", 0), err


FORK = """
import gk, os, sys
from python_support import *
data = gk.load(prices())
want = gk.run(CROSS, data, GRID, mode=sys.argv[1])
if os.fork() == 0:
    for mode in ("cpu", "auto", "interp"):
        for bars in (data, prices()):
            try:
                print(mode, gk.run(CROSS, bars, GRID, mode=mode).results.equals(want.results))
            except gk.MachineError as error:
                print(mode, error)
    del data
    os._exit(0)
assert os.wait()[1] == 0
assert_same_run(gk.run(CROSS, data, GRID, mode=sys.argv[1]), want)
"""


def test_a_forked_child_runs_on_the_cpu():
    assert run_python(FORK, "cpu").splitlines()[:4] == ["cpu True"] * 2 + ["auto True"] * 2


def test_a_child_forked_after_the_gpu_was_used_is_told_why_it_cannot(gpu):
    lines = run_python(FORK, "interp").splitlines()
    assert lines[:4] == ["cpu True"] * 2 + ["auto True"] * 2
    assert len(lines) == 6 and all("forked" in line for line in lines[4:])


def test_compare_has_gkruns_columns(gkrun, recwarn):
    printed = frame(
        gkrun("-", ROOT / "examples" / "prices.bin", "--compare", "--format=csv", stdin="x = close").stdout
    )
    table = gk.compare("x = close", ROOT / "examples" / "prices.bin").reset_index()
    assert list(table) == list(printed)
    for name in ("mode", "device", "lanes", "lane_bars", "differing"):
        assert table[name].tolist() == printed[name].tolist()
    assert table.auto.sum() == 1
    assert len(table) + sum("is not available" in str(notice.message) for notice in recwarn) == 3


def test_every_mode_gives_the_same_bits(gpu):
    table = gk.compare(CROSS, prices(), GRID, series=True, trades=True)
    assert table.differing.to_dict() == {"cpu": 0, "interp": 0, "jit": 0}
    assert table.jit_repays_from.isna().tolist() == [False, False, True]


def test_the_binding_matches_the_header():
    header = (ROOT / "runtime" / "include" / "gk.h").read_text()
    bare = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    for name, declared in re.findall(r"GK_API [^(]*\b(gk_\w+)\((.*?)\);", bare, re.DOTALL):
        _, *arguments = _header.signature(name)
        assert len(arguments) == (0 if declared == "void" else declared.count(",") + 1), name
    figures = re.findall(r"GK_(?:SECONDS_)?(\w+)", re.search(r"\{([^{]*)\} gk_figure;", bare)[1])
    assert tuple(name.lower() for name in figures) == _library.FIGURES
    assert f'#define GK_VERSION "{gk.__version__}"' in header
    assert _header.signature("gk_stream_push") == [c_int, c_void_p, c_void_p, c_int64, c_int32]
    assert _header.signature("gk_error") == [c_char_p, c_void_p]
    assert sizeof(_header.c_type("gk_account")) == 224


def test_arrays_are_the_series_by_bar_and_lane():
    program = "param n = [1, 10]; x = n * close"
    assert gk.run(program, [1, 2, 3]).arrays["x"].tolist() == [[1, 10], [2, 20], [3, 30]]
    several = gk.run(program, {"a": {"close": [1]}, "b": {"close": [1, 2]}})
    assert np.from_dlpack(several.lane(3).arrays["x"]).tolist() == [10, 20]
    with pytest.raises(gk.UsageError, match="several symbols"):
        _ = several.arrays
