"""Lookups, ndarrays and bins, as gkrun reads and writes them."""

import json

import numpy as np
import pandas as pd
import pytest
from cli_support import BARS, frame, on_terminal, put

LOOK_UP = "table y; out v = y[bar]"
SUM = "var s = 0; s += close; out s"
COUNT = "bins h[4] = 0; h[floor(close / 4)] += 1"
VOLUME = np.random.default_rng(0).integers(-99, 99, (3, 37, 4, 21))


def npy(gkrun, program, data, *args, option="-o"):
    np.save(gkrun.folder / "in.npy", data)
    gkrun(put(gkrun, "p.gk", program), "in.npy", option, "out.npy", *args)
    return np.load(gkrun.folder / "out.npy")


def looked_up(gkrun, name, *args, status=0):
    program, bars = put(gkrun, "p.gk", LOOK_UP), put(gkrun, "d.csv", BARS)
    return gkrun(program, bars, "--table", f"y={name}", *args, status=status)


VALUES = [200000000, 0.25, np.nan, -3]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("y.txt", lambda path: np.savetxt(path, VALUES)),
        ("y.txt", lambda path: np.savetxt(path, VALUES, header="a curve")),
        ("y.txt", lambda path: np.savetxt(path, [VALUES])),
        ("y.csv", lambda path: path.write_text("200000000, 0.25, nan, -3,")),
        ("y.csv", lambda path: path.write_text("time\n200000000\n25%\n\nNA\n-3\n")),
        ("y.csv", lambda path: path.write_text("a;b;c;d\n200000000;0,25;;-3\n")),
        ("y.csv", lambda path: pd.Series(VALUES).to_csv(path)),
        ("y.csv", lambda path: pd.Series(VALUES, name="rate").to_csv(path)),
        ("y.npy", lambda path: np.save(path, VALUES)),
        ("y.npy", lambda path: np.save(path, np.float32(VALUES).reshape(1, 4, 1))),
        ("y.bin", lambda path: np.float64(VALUES).tofile(path)),
    ],
)
def test_a_table_as_users_save_it(gkrun, name, save):
    save(gkrun.folder / name)
    done = looked_up(gkrun, name, "--dtype=f64")
    np.testing.assert_array_equal(frame(done.stdout).v, [*VALUES, np.nan, np.nan])
    assert not done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "x,y\n1,2\n3,4\n5,6\n",
            "y.csv: error: a table is one row or one column of numbers, and this has 3 rows",
        ),
        ("1\n2\nthree\n", "y.csv:3: error: 'three' in column 1 is not a number"),
        ("1\n2 3\n", "y.csv:2: error: the row has 2 cells"),
        ("rate\n", "no rows follow the header"),
        ("", "the file is empty"),
    ],
)
def test_tables_that_are_refused(gkrun, text, message):
    assert message in looked_up(gkrun, put(gkrun, "y.csv", text), status=1).stderr


def test_tables_and_their_names(gkrun):
    np.save(gkrun.folder / "y.npy", np.ones((2, 3)))
    assert "and this is 2 x 3" in looked_up(gkrun, "y.npy", status=1).stderr
    put(gkrun, "y.csv", "1,2")
    assert "no table 'z'" in looked_up(gkrun, "y.csv", "--table=z=y.csv", status=2).stderr
    assert "overwrite the input" in looked_up(gkrun, "y.csv", "-o", "y.csv", status=2).stderr
    assert "--table y=FILE" in gkrun("p.gk", "d.csv", status=1).stderr
    assert looked_up(gkrun, "y.csv", "--follow").stdout == looked_up(gkrun, "y.csv").stdout
    listed = gkrun("-", "--check", stdin=f"table y = [1]; {COUNT}; h[0] += y[0]").stderr
    assert "tables that - reads: y\n" in listed and "bins that - fills: h\n" in listed


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i2"])
@pytest.mark.parametrize("order", "CF")
def test_every_axis_in_either_order(gkrun, order, dtype):
    data = np.asarray(VOLUME, dtype, order)
    for axis in (0, 1, 2, -1):
        np.testing.assert_array_equal(npy(gkrun, SUM, data, "--axis", axis), VOLUME.cumsum(axis))


def test_a_long_last_axis_in_fortran_order(gkrun):
    data = np.asfortranarray(np.arange(70 * 80 * 37.0).reshape(70, 80, 37))
    np.testing.assert_array_equal(npy(gkrun, "out y = close", data), data)


def test_an_axis_is_needed_only_for_a_matrix(gkrun):
    matrix = VOLUME[0, :, 0]
    np.testing.assert_array_equal(npy(gkrun, SUM, VOLUME), VOLUME.cumsum(0))
    np.testing.assert_array_equal(npy(gkrun, "out y = buf1", matrix), matrix[:, 1])
    np.testing.assert_array_equal(npy(gkrun, SUM, matrix, "--axis=0"), matrix.cumsum(0))
    np.testing.assert_array_equal(npy(gkrun, "out y = x", matrix[0], "--axis=-1", "--columns=x"), matrix[0])


def test_parameter_tuples_and_outs_lead_the_shape(gkrun):
    program = "param k = 1..3; out a = close * k; out b = bar; result r = close"
    got = npy(gkrun, program, VOLUME.astype("f4"), "--axis=2", "--precision=f32", option="--series")
    assert got.shape == (3, 2, *VOLUME.shape)
    np.testing.assert_array_equal(got[:, 0], np.multiply.outer([1, 2, 3], VOLUME))
    assert (got[:, 1] == np.arange(4)[:, None]).all()
    assert npy(gkrun, "out y = close", VOLUME, "--precision=f32").dtype == "f4"
    results = npy(gkrun, program, VOLUME, "--axis=2")
    assert results.dtype.names == ("k", "place", "r")
    np.testing.assert_array_equal(results["r"], np.tile(VOLUME[:, :, -1].ravel(), 3))


def test_text_has_a_row_per_position_and_bar(gkrun):
    np.save(gkrun.folder / "in.npy", VOLUME)
    got = frame(gkrun("-", "in.npy", "--axis=1", stdin="param k = [1, 2]; out y = close * k").stdout)
    assert list(got) == ["k", "place", "bar", "y"]
    by_place = np.moveaxis(VOLUME, 1, -1).reshape(-1, 37)
    assert len(got) == 2 * VOLUME.size
    assert (got.y == got.k * by_place[got.place.astype(int), got.bar.astype(int)]).all()
    assert "3 x 37 x 4 x 21, along axis 1" in gkrun("--describe", "in.npy", "--axis=1").stdout


def test_ordinary_series_and_trades_as_arrays(gkrun):
    program = put(
        gkrun, "p.gk", "param k = [1, 2]; if bar == k { long() } else { flat() }; out y = close * k"
    )
    args = (program, put(gkrun, "a.csv", BARS), put(gkrun, "b.csv", BARS))
    gkrun(*args, "--from=2024-01-02", "--series=s.npy", "--trades=t.npy")
    assert np.load(gkrun.folder / "s.npy").tolist() == [[12, 15, 14, 8, 9], [24, 30, 28, 16, 18]] * 2
    assert np.load(gkrun.folder / "t.npy")["entry_price"].tolist() == [12, 16] * 2
    put(gkrun, "b.csv", BARS + "2024-01-09,1,1,1,1\n")
    assert "a has 6 bars and b has 7" in gkrun(*args, "--series=x.npy", status=1).stderr
    assert not (gkrun.folder / "x.npy").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["in.npy", "--axis=4"], "in.npy has 4 axes, so --axis takes -4 to 3; got 4"),
        (["in.npy", "--axis=-5"], "takes -4 to 3"),
        (["in.npy", "--axis=z"], "--axis takes a whole number"),
        (["d.csv", "--axis=0"], "--axis is for .npy files"),
        (["in.npy", "in.npy"], "is an array"),
        (["in.npy", "--compare", "-o", "x.npy"], "--compare writes text"),
        (["d.csv", "--follow", "--format=npy"], "--follow writes text"),
        (["d.csv", "--bins=x.csv"], "has no 'bins'"),
    ],
)
def test_what_is_refused(gkrun, args, message):
    np.save(gkrun.folder / "in.npy", VOLUME)
    put(gkrun, "d.csv", BARS)
    assert message in gkrun(put(gkrun, "p.gk", SUM), *args, status=2).stderr


def test_bins_are_the_output_when_there_is_no_other(gkrun):
    bars = put(gkrun, "d.csv", BARS)
    assert gkrun("-", bars, stdin=COUNT).stdout == "bin,h\n0,0\n1,0\n2,3\n3,3\n"
    assert on_terminal(gkrun, put(gkrun, "p.gk", COUNT), bars).split()[:4] == ["bin", "h", "0", "0"]
    done = gkrun("-", bars, "--bins=h.json", stdin=COUNT + "; result r = close")
    assert done.stdout == "r\n9\n"
    assert [row["h"] for row in json.loads((gkrun.folder / "h.json").read_text())] == [0, 0, 3, 3]
    assert npy(gkrun, COUNT, [1.0, 5, 6]).tolist() == [1, 2, 0, 0]


def test_bins_of_several_lanes_and_lengths(gkrun):
    program = "param n = [1, 3]; bins a[n] = 0; bins b[2] = n; a[bar] += close; b[1] -= 1"
    want = [[[5, np.nan, np.nan], [1, -2, np.nan]], [[5, 6, 7], [3, 0, np.nan]]]
    np.testing.assert_array_equal(npy(gkrun, program, [5.0, 6, 7]), want)
    rows = ["n,bin,a,b", "1,0,5,1", "1,1,nan,-2", "3,0,5,3", "3,1,6,0", "3,2,7,nan"]
    assert gkrun("p.gk", "in.npy").stdout.splitlines() == rows
    assert gkrun("p.gk", "in.npy", "--shard=1/2").stdout.splitlines() == [rows[0], *rows[3:]]
