"""Lookups, ndarrays and bins in Python."""

import tracemalloc

import gk
import numpy as np
import pandas as pd
import pytest
from python_support import assert_same_bits, assert_same_run, prices

SUM = "var s = 0; s += close; out s"
VOLUME = np.random.default_rng(0).integers(-99, 99, (5, 7, 3))
PROFILE = """
param n = 2..9
table weight
bins h[n] = 0
h[bar % n] += weight[bar % 2]
result last = close * (n % 3)
"""


def test_a_table_in_any_form(tmp_path):
    np.savetxt(tmp_path / "y.txt", [3, 1, 2])
    program = gk.compile("table y; out v = y[bar]")
    assert program.tables == ("y",)
    for values in ([3, 1, 2], np.float32([[3, 1, 2]]), pd.DataFrame({"y": [3, 1, 2]}), tmp_path / "y.txt"):
        assert list(gk.run(program, np.ones(3), tables={"y": values}).arrays["v"]) == [3, 1, 2]
    assert list(gk.Stream(program, "close", tables={"y": range(5)}).extend(np.ones(2)).v) == [0, 1]


@pytest.mark.parametrize(
    ("tables", "error", "message"),
    [
        (None, gk.InputError, '`tables`={"y"'),
        ({"y": np.ones((2, 2))}, gk.InputError, "one row or one column"),
        ({"y": ["a"]}, gk.InputError, "takes numbers"),
        ({"y": []}, gk.InputError, "0 values"),
        ({"z": [1]}, gk.UsageError, "no table 'z'"),
        ([1, 2], gk.UsageError, "is a dict"),
    ],
)
def test_tables_that_are_refused(tables, error, message):
    with pytest.raises(error, match=message):
        gk.run("table y; out v = y[bar]", np.ones(3), tables=tables)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_an_array_keeps_its_shape(axis, tmp_path):
    np.save(tmp_path / "v.npy", VOLUME)
    for data in (VOLUME, np.asfortranarray(VOLUME, ">f4"), tmp_path / "v.npy"):
        np.testing.assert_array_equal(gk.run(SUM, data, axis=axis).arrays["s"], VOLUME.cumsum(axis or 0))
    np.testing.assert_array_equal(
        gk.run(SUM, gk.load(VOLUME, axis=axis)).arrays["s"], VOLUME.cumsum(axis or 0)
    )


def test_the_lanes_of_an_array():
    columns = {"a": VOLUME, "b": VOLUME[::-1]}
    got = gk.run("param k = [1, 2]; out y = a * k + b; result r = a", columns, axis=1, series=True)
    want = np.multiply.outer([1, 2], VOLUME) + VOLUME[::-1]
    np.testing.assert_array_equal(got.arrays["y"], want)
    assert got.keys == ["k", "place"] and list(got.results.r) == list(VOLUME[:, -1].ravel()) * 2
    assert list(got.series["y", 2, 7]) == list(want[1, 2, :, 1])
    assert list(got.lane(15 + 7).arrays["y"]) == list(got.lane(15 + 7).series.y) == list(want[1, 2, :, 1])
    best = gk.run("result r = close; out y = close", VOLUME[0], axis=1, top=1).results
    assert best.place[0] == VOLUME[0, :, -1].argmax()


def test_an_array_is_not_copied():
    volume = np.ones((200, 50, 100), "f4")
    tracemalloc.start()
    got = gk.run("out y = close * 2", volume, precision="f32").arrays["y"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (got == 2).all() and peak < 1.2 * volume.nbytes


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (VOLUME, {"axis": 3}, "no `axis` 3"),
        (VOLUME, {"shards": 2}, "run whole"),
        (prices(), {"axis": 0}, "is a frame"),
        ({"a": VOLUME, "b": VOLUME.T}, {}, "their shapes are"),
        (VOLUME * 1j, {}, "not real numbers"),
        (VOLUME, {"with_": {"x": prices()}}, "needs the bars' times"),
    ],
)
def test_arrays_that_are_refused(data, options, message):
    with pytest.raises(gk.Error, match=message):
        gk.run(SUM, data, **options)


def test_bins_are_a_frame():
    got = gk.run("bins h[3] = 0; bins g[2] = 1; h[close] += 1", [2, 0, 2])
    want = pd.DataFrame({"h": [1.0, 0, 2], "g": [1, 1, np.nan]}, pd.RangeIndex(3, name="bin"))
    assert_same_bits(got.bins, want)
    assert repr(got) == repr(want) and got.program.bins == ("h", "g")
    with pytest.raises(gk.UsageError, match="pass bins=True"):
        gk.run(PROFILE, np.ones(4), tables={"weight": [1, 2]}).bins  # noqa: B018


@pytest.mark.parametrize("top", [None, 3])
def test_shards_and_checkpoints_carry_bins_and_tables(top, tmp_path):
    job = {"tables": {"weight": [1, 0.5]}, "bins": True, "top": top}
    whole = gk.run(PROFILE, np.ones(12), **job)
    assert list(whole.bins["h", 2][:3].fillna(-1)) == [6, 3, -1]
    assert list(whole.lane(0).bins.h.dropna()) == [6, 3]
    for resumed in (0, 4):
        parts = gk.run(PROFILE, np.ones(12), checkpoint=tmp_path, shards=4, **job)
        assert parts.figures["resumed_shards"] == resumed
        assert_same_run(parts, whole, "bins")
    with pytest.raises(gk.InputError, match="differs in tables"):
        gk.run(PROFILE, np.ones(12), checkpoint=tmp_path, **job | {"tables": {"weight": [1, 1]}})


def test_a_study_runs_its_winner_with_the_tables():
    source = "param k = 0..2; table n; if close > sma(close, 10) * n[k] { long() } else { flat() }"
    study = gk.study(source, prices(), tables={"n": [0.99, 1, 1.01]})
    assert study.lane(study.winner).results.sharpe[0] == study.results.sharpe[study.winner]
