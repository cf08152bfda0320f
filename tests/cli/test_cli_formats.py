"""What the output looks like: numbers, times and names in CSV, JSON and tables."""

import csv
import io
import json
import os
from decimal import Decimal

import numpy as np
import pytest
from cli_support import BARS, PRICES, PROG, frame, on_terminal, put


def echo(gkrun, values, *args):
    """Has gkrun print an array as it is."""
    np.save(gkrun.folder / "values.npy", values)
    precision = f"f{values.dtype.itemsize * 8}"
    return gkrun(
        "-", "values.npy", "--columns", "v", "--precision", precision, *args, stdin="out x = v"
    ).stdout


def texts_of(printed):
    return [line.partition(",")[2] for line in printed.splitlines()[1:]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbers_have_the_fewest_digits_that_read_back(gkrun, dtype):
    info = np.finfo(dtype)
    rng = np.random.default_rng(1)
    powers = np.ldexp(dtype(1), np.arange(info.minexp - info.nmant, info.maxexp))
    values = np.concatenate(
        [
            np.frombuffer(rng.bytes(400_000), dtype),
            powers,
            np.nextafter(powers, dtype(0)),
            np.nextafter(powers, dtype(np.inf)),
            np.arange(1000, dtype=dtype) * info.smallest_subnormal,
            (rng.integers(0, 10**7, 10_000) / 100).astype(dtype),
            np.array([info.max, 1e23, 2**53 - 1], dtype),
        ]
    )
    values = values[np.isfinite(values)]
    printed = [Decimal(text) for text in texts_of(echo(gkrun, values))]
    assert printed == [Decimal(np.format_float_scientific(value, unique=True)) for value in values]


def test_the_spelling_of_numbers(gkrun):
    texts = "0 -0.0 20 -1500 0.1 0.0001 1e-05 1.5e-10 1000000000000000 1e+16 -2.5e+300 nan inf -inf"
    assert texts_of(echo(gkrun, np.array([float(text) for text in texts.split()]))) == texts.split()


def test_json_keeps_every_number(gkrun):
    values = np.array([0.1, -0.0, 3, np.inf, -np.inf, 1e-300, np.nan])
    rows = json.loads(echo(gkrun, values, "--format", "json"), parse_constant=pytest.fail)
    assert [row["bar"] for row in rows] == list(range(7))
    assert rows[-1]["x"] is None
    assert np.array([row["x"] for row in rows[:-1]]).tobytes() == values[:-1].tobytes()


def test_every_format_holds_the_same_results(gkrun):
    as_csv = gkrun(PROG, PRICES).stdout
    assert json.loads(gkrun(PROG, PRICES, "--format", "json").stdout) == frame(as_csv).to_dict("records")
    table = gkrun(PROG, PRICES, "--format", "table").stdout
    assert [line.split() for line in table.splitlines()] == [line.split(",") for line in as_csv.splitlines()]
    assert on_terminal(gkrun, PROG, PRICES, "--format", "table") == table
    assert on_terminal(gkrun, PROG, PRICES, "--format", "csv") == as_csv


def test_a_terminal_rounds_all_but_the_keys(gkrun):
    values = ["1 / 3", "1e6 / 3", "-1e-9 / 3", "123456789", "1e300 / 3", "0.1 + 0.2", "nan", "1 / 0"]
    source = "param k = 0.123456789\n" + "".join(f"result r{i} = {x}\n" for i, x in enumerate(values))
    shown = on_terminal(gkrun, put(gkrun, "p.gk", source), PRICES, columns=200).splitlines()[1]
    assert (
        " ".join(shown.split())
        == "0.123456789 0.333333 333333.33 -3.33333e-10 123456789 3.33333e+299 0.3 nan inf"
    )


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("r.csv", [], "csv"),
        ("r.JSON", [], "json"),
        ("r.txt", [], "table"),
        ("r", [], "csv"),
        ("r.csv", ["--format", "json"], "json"),
    ],
)
def test_the_format_of_a_file(gkrun, name, args, expected):
    assert gkrun(PROG, PRICES, "-o", name, *args).stdout == ""
    assert (gkrun.folder / name).read_text() == gkrun(PROG, PRICES, "--format", expected).stdout


@pytest.mark.parametrize(
    "times",
    [
        ["1929-10-24", "2024-02-29"],
        ["1969-12-31T23:59:59", "2024-01-01T00:00:00"],
        ["1969-12-31T23:59:59.250", "2024-01-01T00:00:00.000"],
        ["2024-01-01T00:00:00.000001", "2024-01-01T00:00:01.000000"],
        ["2024-01-01T00:00:00.000000001", "2024-01-01T00:00:01.000000000"],
        ["2024-03-08T00:00:00-05:00", "2024-03-11T09:30:00-04:00", "2024-03-12T09:15:00+05:30"],
    ],
)
def test_times_come_back_in_iso_8601(gkrun, times):
    data = put(gkrun, "d.csv", "time,close\n" + "".join(f"{time},1\n" for time in times))
    program = put(gkrun, "p.gk", "out x = close")
    assert list(frame(gkrun(program, data).stdout).time) == times
    assert [row["time"] for row in json.loads(gkrun(program, data, "--format", "json").stdout)] == times


def test_series_of_several_lanes_and_symbols(gkrun):
    a = put(gkrun, "a.csv", "date,close\n2024-01-01,1\n2024-01-02,2\n")
    b = put(gkrun, "b.csv", "date,close\n2024-02-01,5\n")
    program = put(gkrun, "p.gk", "param k = [1, 10]\nout x = k * close")
    assert gkrun(program, a, b).stdout.split() == [
        "symbol,k,time,x",
        *["a,1,2024-01-01,1", "a,1,2024-01-02,2", "a,10,2024-01-01,10", "a,10,2024-01-02,20"],
        *["b,1,2024-02-01,5", "b,10,2024-02-01,50"],
    ]
    assert gkrun(program, b, "-p", "k=3").stdout.split() == ["time,x", "2024-02-01,15"]
    assert gkrun(program, b, "--shard", "1/2").stdout.split() == ["k,time,x", "10,2024-02-01,50"]


def test_symbols_with_and_without_times(gkrun):
    timed = put(gkrun, "a.csv", "date,close\n2024-01-01,1\n")
    done = gkrun("-", timed, put(gkrun, "b.csv", "close\n2\n"), stdin="out x = close")
    assert done.stdout.split() == ["symbol,time,bar,x", "a,2024-01-01,0,1", "b,,0,2"]


def test_series_beside_results_hold_the_winners_only(gkrun):
    program = put(gkrun, "p.gk", "param k = 1..3\nout x = k * close\nresult last = x")
    done = gkrun(program, "-", "--top", 1, "--by", "last", "--series", "s.csv", stdin="close\n1\n2\n")
    assert done.stdout.split() == ["k,last", "3,6"]
    assert (gkrun.folder / "s.csv").read_text().split() == ["k,bar,x", "3,0,3", "3,1,6"]


def test_no_two_columns_share_a_name(gkrun):
    done = gkrun("-", put(gkrun, "d.csv", BARS), "--format", "json", stdin="out time = 7")
    assert json.loads(done.stdout)[0] == {"time": "2024-01-01", "time_2": 7}


def test_files_with_one_stem_are_told_apart(gkrun):
    files = [put(gkrun, name, BARS) for name in ("x/a.csv", "y/a.csv", "y/BRK.B.csv")]
    assert list(frame(gkrun("-", *files, stdin="result r = 1").stdout).symbol) == [
        "x/a.csv",
        "y/a.csv",
        "BRK.B",
    ]


@pytest.mark.parametrize(
    ("stem", "in_csv", "in_json"),
    [
        ('a,"b"', 'a,"b"', 'a,"b"'),
        ("日経", "日経", "日経"),
        ("=1+1", "'=1+1", "=1+1"),
        (" @x", "' @x", " @x"),
        ("-1", "'-1", "-1"),
        ("a\nb", r"a\x0ab", "a\nb"),
        ("\x1b[31m\x9b", r"\x1b[31m\xc2\x9b", "\x1b[31m\x9b"),
        (os.fsdecode(b"caf\xe9"), r"caf\xe9", r"caf\xe9"),
    ],
)
def test_a_symbol_is_only_ever_text(gkrun, stem, in_csv, in_json):
    put(gkrun, f"{stem}.csv", BARS)
    args = (put(gkrun, "p.gk", "result r = 1"), f"./{stem}.csv", PRICES)
    assert list(csv.reader(io.StringIO(gkrun(*args).stdout)))[1] == [in_csv, "1"]
    as_json = gkrun(*args, "--format", "json").stdout
    assert json.loads(as_json)[0]["symbol"] == in_json
    for text in as_json, on_terminal(gkrun, *args):
        assert text.replace("\n", "").isprintable()


def test_messages_hold_no_escapes(gkrun):
    assert r"\x1b[2J.csv" in gkrun(PROG, "\x1b[2J.csv", status=1).stderr
    assert "\x1b" not in gkrun("-", PRICES, stdin="x = * # \x1b[2J", status=1).stderr


def test_a_table_lines_up_points_and_wide_characters(gkrun):
    files = put(gkrun, "日経平均.csv", "close\n1234.5\n"), put(gkrun, "b.csv", "close\n0.125\n")
    assert on_terminal(gkrun, put(gkrun, "p.gk", "result last = close"), *files).splitlines() == [
        "symbol        last",
        "日経平均  1234.5",
        "b            0.125",
    ]


def test_a_long_table_shows_its_ends_unless_asked_for(gkrun):
    program = put(gkrun, "p.gk", "out x = floor(close)")
    whole = on_terminal(gkrun, program, PRICES, "--format", "table").splitlines()
    short = on_terminal(gkrun, program, PRICES).splitlines()
    assert len(whole) == 5001
    assert [line.split() for line in short[:22]] == [
        line.split() for line in [*whole[:11], "...", *whole[-10:]]
    ]
    assert "20 of 5000 rows" in short[-1]
    ranked = on_terminal(gkrun, PROG, PRICES, "-p", "fast=1..50", "--top", 120, "--by", "wealth")
    assert len(ranked.splitlines()) == 121


def test_a_wide_table_is_cut_into_parts_that_fit(gkrun):
    source = "param k = 1..2\n" + "".join(f"result r{i} = k * {1234567890 + i}\n" for i in range(8))
    program = put(gkrun, "p.gk", source)
    shown = on_terminal(gkrun, program, PRICES, columns=60)
    assert max(map(len, shown.splitlines())) <= 60
    columns = {}
    for part in shown.split("\n\n"):
        assert part.split()[0] == "k"
        columns |= {name: values for name, *values in zip(*map(str.split, part.splitlines()), strict=True)}
    rows = csv.reader(io.StringIO(gkrun(program, PRICES).stdout))
    assert columns == {name: values for name, *values in zip(*rows, strict=True)}
