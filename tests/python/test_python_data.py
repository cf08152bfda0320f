"""Data as users have it: each form gives the answer of the plain one, or a message that names the cause."""

import datetime
import decimal
import gc
import pickle

import gk
import numpy as np
import pandas as pd
import pytest
from python_support import CROSS, assert_same_bits, assert_same_run, prices

pytestmark = pytest.mark.filterwarnings("error")

DATA = prices()
DAILY = DATA.set_axis(DATA.index.tz_localize(None).normalize())
EPOCH = DAILY.index.as_unit("s").astype("int64")
EVERYTHING = CROSS + "out v = volume + buf0; out clock = hour + 100 * day"


def assert_same_bars(data, plain, **options):
    got, want = gk.run(EVERYTHING, data, **options), gk.run(EVERYTHING, plain)
    assert_same_bits(got.results, want.results)
    assert got.series.to_numpy().tolist() == want.series.to_numpy().tolist()
    assert got.trades.entry_time.tolist() == want.trades.entry_time.tolist()
    return got


def with_column(frame, name, values):
    return frame.reset_index(drop=True).assign(**{name: values})


@pytest.mark.parametrize(
    "data",
    [
        DATA.reset_index(),
        DATA.assign(Ticker="ABC", Note=None)[["Ticker", *DATA, "Note"]],
        DATA.convert_dtypes(),
        DATA.astype(object),
        DATA.assign(Volume=DATA.Volume.astype(str)),
        DATA.assign(Close=DATA.Close.map(decimal.Decimal)),
        DATA.assign(Close=DATA.Close.map(repr)),
        DATA.rename(columns={"Close": "Last", "Volume": "Vol."}),
        DATA.set_axis(DATA.index.astype(str)),
        DATA.set_axis(DATA.index.as_unit("s")),
        DATA.set_axis(DATA.index.astype(object)),
        DATA.assign(Ticker="ABC").set_index("Ticker", append=True).swaplevel(),
        pd.DataFrame(np.repeat(DATA.to_numpy(), 2, axis=0)[::2], DATA.index, DATA.columns, copy=False),
        pd.concat({"ABC": DATA}, axis=1).swaplevel(axis=1),
        pd.concat({"ABC": DATA}, axis=1).swaplevel(axis=1).reset_index(),
        dict(DATA.items()),
    ],
)
def test_frames_with_a_zone(data):
    assert assert_same_bars(data, DATA).series.index.equals(pd.DataFrame(data).index)


@pytest.mark.parametrize(
    "data",
    [
        DAILY.to_period("D"),
        DAILY.set_axis(DAILY.index.date),
        DAILY.to_records(),
        DAILY.reset_index().to_dict("records"),
        DAILY.reset_index().assign(Split=pd.NaT).set_index("Date"),
        with_column(DAILY, "Date", DAILY.index.strftime("%Y-%m-%d")),
        with_column(DAILY, "date", DAILY.index.strftime("%Y%m%d").astype(int)),
        with_column(DAILY, "Date", DAILY.index.strftime("%d/%m/%Y")),
        DAILY.set_axis(DAILY.index.strftime("%m/%d/%Y").rename(None)),
        with_column(DAILY, "time", EPOCH),
        with_column(DAILY, "Open time", EPOCH * 1000.0),
        with_column(DAILY, "timestamp", EPOCH * 10**9),
    ],
)
def test_times_in_other_forms(data):
    assert_same_bars(data, DAILY)


def test_rows_of_an_epoch_and_prices():
    rows = np.column_stack([EPOCH * 1000, DAILY]).tolist()
    assert_same_bars(rows, DAILY, columns="time, open, high, low, close, volume")


def test_a_column_of_occasional_dates_is_not_the_time():
    data = pd.DataFrame({"split": pd.to_datetime([None, "2020-01-01"]), "close": [1, 2]})
    assert gk.run("x = buf0", data).series.x.tolist() == [1, 2]


def test_bounds_in_another_zone_are_the_same_instants():
    first, last = DATA.index[[5, 200]].tz_convert("Asia/Tokyo")
    assert gk.run("x = close", DATA, from_=first, to=last).series.index.equals(DATA.index[5:201])
    with pytest.raises(gk.UsageError, match="zones differ"):
        gk.run("x = close", [DATA, DATA.tz_convert("UTC")], to=last)


def test_the_clock_is_the_zones_own():
    assert set(gk.run("h = hour", DATA).series.h) == {9}
    assert set(gk.run("h = hour", DATA.tz_convert("UTC")).series.h) == {13, 14}


@pytest.mark.parametrize("data", [DATA, DATA.reset_index(), DATA.set_axis(DATA.index.astype(str))])
def test_newest_first_runs_oldest_first_and_comes_back_as_given(data):
    got, want = gk.run(CROSS, data.iloc[::-1]), gk.run(CROSS, data)
    assert_same_run(got, want, "trades")
    assert_same_bits(got.series, want.series.iloc[::-1])


def test_a_series_is_close_and_its_own_name():
    series = gk.run("out a = close; out b = adj_close", DATA.Close.rename("Adj Close")).series
    assert series.a.equals(DATA.Close) and series.b.equals(DATA.Close)


@pytest.mark.parametrize(
    "data",
    [
        [1, 3, 5],
        np.arange(1, 7)[::2],
        np.array([5.0, 3, 1])[::-1],
        np.array([1, 3, 5], ">f4"),
        np.array([1, 3, 5], "f2"),
        np.array([[1], [3], [5]], "u1"),
        np.frombuffer(b"\0" + np.array([1.0, 3, 5]).tobytes(), offset=1),
    ],
)
def test_one_column_is_close(data):
    assert gk.run("x = close", data).series.x.tolist() == [1, 3, 5]


def test_missing_values_are_nan():
    for data in (np.ma.array([1, 2], mask=[0, 1]), pd.Series([1, None], dtype="Int64"), [1, None]):
        assert gk.run("x = isnan(close)", data).series.x.tolist() == [0, 1]


def test_a_matrix_has_numbered_columns_until_they_are_named():
    matrix = np.arange(6).reshape(2, 3)
    assert gk.run("buf3 = buf0 + buf2", matrix).series.buf3.tolist() == [2, 8]
    assert gk.run("x = high - buf0", matrix, columns=["_", "low", "high"]).series.x.tolist() == [1, 1]


@pytest.mark.parametrize("ticker_first", [True, False])
def test_yfinances_tickers_are_symbols_without_their_padding(ticker_first):
    apart = {"OLD": DATA, "NEW": prices(seed=2).iloc[100:]}
    joined = pd.concat(apart, axis=1, sort=True)
    got = gk.run(CROSS, joined if ticker_first else joined.swaplevel(axis=1), series=True, trades=True)
    assert got.results.symbol.tolist() == ["OLD", "NEW"]
    assert_same_run(got, gk.run(CROSS, apart, series=True, trades=True), "series", "trades")
    assert got.series.index.equals(joined.index)


def test_symbols_whose_indexes_cannot_align_still_have_lanes():
    result = gk.run("x = close", {"zoned": DATA, "naive": DAILY})
    with pytest.raises(gk.UsageError, match=r"lane\(row\)"):
        _ = result.series
    assert result.lane(1).series.x.equals(DAILY.Close)


def test_a_column_that_converts_to_a_float_is_still_a_column():
    class Tensor:  # as PyTorch's does
        ndim, shape = 1, (3,)

        def __float__(self):
            raise ValueError("only one element can be converted")

        def __len__(self):
            return 3

        def __iter__(self):
            return iter([1.0, 2.0, 3.0])

        def __array__(self, dtype=None, copy=None):
            return np.array([*self], dtype)

    result = gk.run("result x = close", {"a": {"close": Tensor()}, "b": {"close": Tensor()}})
    assert result.results[["symbol", "x"]].to_numpy().tolist() == [["a", 3], ["b", 3]]


def test_polars():
    polars = pytest.importorskip("polars")
    columns = {name: column.to_numpy() for name, column in DATA.items()}
    frame = polars.DataFrame(
        {"Date": DATA.index.tz_convert(None).to_numpy(), **columns, "Ticker": ["A"] * len(DATA)}
    )
    frame = frame.with_columns(polars.col("Date").dt.convert_time_zone("America/New_York"))
    assert assert_same_bars(frame, DATA).series.index.tolist() == DATA.index.tolist()
    assert_same_bars(frame.lazy(), DATA)
    assert_same_bars(frame.with_columns(polars.col("Date").dt.date()), DAILY)
    assert gk.run("x = nz(close)", polars.Series("n", [1, None])).series.x.tolist() == [1, 0]
    assert gk.run(CROSS, {"a": frame, "b": frame.lazy()}).results.symbol.tolist() == ["a", "b"]


def test_parquet_and_arrow(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    DATA.to_parquet(tmp_path / "a.parquet")
    DAILY.reset_index().to_parquet(tmp_path / "b.parquet")
    assert_same_bars(tmp_path / "a.parquet", DATA)
    assert_same_bars(pyarrow.Table.from_pandas(DATA), DATA)
    assert_same_bars(pd.read_parquet(tmp_path / "b.parquet", dtype_backend="pyarrow"), DAILY)
    assert gk.run(CROSS, sorted(tmp_path.iterdir())).results.symbol.tolist() == ["a", "b"]
    (tmp_path / "c.parquet").write_text("close\n1\n")
    with pytest.raises(gk.InputError, match=r"c\.parquet: error: "):
        gk.run(CROSS, tmp_path / "c.parquet")


def test_files_are_read_as_gkrun_reads_them(tmp_path):
    DATA.rename(columns={"Close": "Last"}).iloc[::-1].to_csv(tmp_path / "a.csv")
    result = assert_same_bars(str(tmp_path / "a.csv"), DATA)
    gc.collect()
    assert result.series.index.tolist() == DATA.index.tolist()
    assert set(gk.run("x = last - close", tmp_path / "a.csv").series.x) == {0}
    np.arange(4.0).tofile(tmp_path / "b.bin")
    series = gk.run("x = b - a", tmp_path / "b.bin", columns="a,b", dtype="f64").series
    assert series.x.tolist() == [1, 1] and series.index.name == "bar"


def test_every_vendors_file_has_gkruns_answer(gkrun, shared_data, recwarn):
    program = "var s = 0; s += nz(close) * (hour + day); result s"
    paths = sorted((shared_data / "dialects").glob("*.csv"))
    for path in paths:
        assert gk.run(program, path).results.s[0] == float(gkrun("-", path, stdin=program).stdout.split()[1])
    assert paths


def test_every_vendors_file_has_the_same_bars_in_every_form(shared_data):
    polars = pytest.importorskip("polars")
    program = (
        "out o = open; out h = high; out l = low; out c = close; out t = minute + 60 * (hour + 24 * day)"
    )
    paths = sorted((shared_data / "dialects").glob("*.csv"))
    for path in paths:
        first = path.read_text().partition("\n")[0]
        skip, headed = int(first.startswith("http")), not first[0].isdigit()
        separator = max(",;\t", key=first.count)
        text = pd.read_csv(path, sep=separator, header=0 if headed else None, skiprows=skip, dtype=str)
        table = polars.read_csv(path, separator=separator, has_header=headed, skip_rows=skip)
        wanted = gk.run(program, path).arrays
        columns = text.to_dict("list"), text.to_dict(), table.to_dict()
        for data in (text, table, *columns, table.to_pandas(), table.to_arrow()):
            for name, values in gk.run(program, data).arrays.items():
                assert values.tolist() == wanted[name].tolist(), (path.name, type(data))
    assert paths


@pytest.mark.parametrize("clock", [str, datetime.time.fromisoformat, lambda text: pd.Timedelta(f"{text}:00")])
@pytest.mark.parametrize("date", [str, pd.Timestamp])
def test_dates_beside_times_of_day(date, clock):
    data = {"Date": map(date, ["2024-01-02", "2024-01-03"]), "Time": map(clock, ["09:30", "11:30"])}
    frame = pd.DataFrame({name: list(values) for name, values in data.items()} | {"Close": 1})
    assert gk.run("h = hour", frame).series.h.tolist() == [9, 11]


def test_rows_without_prices_are_bars_only_in_a_series():
    holed = DAILY.iloc[:3].copy()
    holed.iloc[1] = np.nan
    assert gk.run("x = bar", holed).series.x.to_dict() == {holed.index[0]: 0, holed.index[2]: 1}
    assert gk.run("x = bar", holed.Close).series.x.tolist() == [0, 1, 2]
    assert holed.iloc[1].isna().all()


def test_panels(tmp_path):
    apart = {"AAA": DAILY.iloc[100:], "BBB": DAILY * 2}
    stacked = pd.concat(apart)
    long = stacked.rename_axis(["Ticker", "Date"]).reset_index().sort_values("Date")
    wide = stacked.Close.unstack(0)[["BBB", "AAA"]]
    long.to_csv(tmp_path / "long.csv", index=False)
    (folder := tmp_path / "folder").mkdir()
    for name, bars in apart.items():
        bars.to_csv(folder / f"{name}.csv.gz")
    source = "out x = sma(close, 3); result last = close"
    wanted = gk.run(source, apart, series=True)
    for data in (
        stacked,
        stacked.swaplevel(),
        long,
        dict(long.items()),
        wide,
        tmp_path / "long.csv",
        folder,
        apart,
    ):
        options = {"wide": True} if data is wide else {}
        got = gk.run(source, data, series=True, **options)
        assert_same_bits(got.results, wanted.results)
        assert np.array_equal(got.series, wanted.series, equal_nan=True)
        assert got.series.index.tolist() == DAILY.index.tolist()
        assert gk.load(data, symbols=["BBB", "AAA"], **options).symbols == ["BBB", "AAA"]
        assert gk.load(data, symbols="BBB", **options).symbols == ["BBB"]


def test_columns_of_polars_and_arrow_keep_their_zone_and_may_be_nested():
    polars = pytest.importorskip("polars")
    table = polars.from_pandas(DATA.reset_index()).with_columns(extra=polars.struct("Open"), more=[1, 2])
    for data in (table, table.to_dict(), dict(zip(table.columns, table.to_arrow().columns, strict=True))):
        assert_same_bars(data, DATA)


def test_feather_and_a_folder_of_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    DATA.reset_index().to_feather(tmp_path / "a.feather")
    DATA.to_parquet(tmp_path / "b.parquet")
    assert_same_bars(tmp_path / "a.feather", DATA)
    assert gk.load(tmp_path).symbols == ["a", "b"]


@pytest.mark.parametrize(("minutes", "hour"), [(330, 19), (-90, 12), (0, 14)])
def test_a_fixed_offset_is_a_zone(minutes, hour):
    zone = datetime.timezone(datetime.timedelta(minutes=minutes), "Mine")
    data = pd.Series([1.0], pd.to_datetime(["2024-01-02 14:00"]))
    assert gk.run("h = hour", data, tz=zone).series.h.tolist() == [hour]


def test_a_masked_entry_of_a_table_is_nan():
    values = np.ma.array([1, 2], mask=[0, 1])
    assert gk.run("table t; x = nz(t[bar], -1)", [0, 0], tables={"t": values}).series.x.tolist() == [1, -1]


def test_loaded_data_is_a_snapshot():
    values = np.array([1.0, 2.0])
    data = gk.load(values)
    values[:] = 0
    for copy in (data, pickle.loads(pickle.dumps(data))):
        assert gk.run("x = close", copy).series.x.tolist() == copy.frame().close.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.iloc[:0], {}, "no rows"),
        ([], {}, "no rows"),
        ({}, {}, "no rows"),
        (None, {}, "got NoneType"),
        ("absent.csv", {}, "absent.csv: .*No such file"),
        (DATA.iloc[:3].set_axis(DATA.index[[0, 1, 1]]), {}, "row 2: .*same time: 2021-01-05"),
        (DATA.iloc[[0, 2, 1, 3]], {}, "row 2: .*out of order: 2021-01-05"),
        (
            DAILY.iloc[:2].set_axis(pd.DatetimeIndex(["2020-01-01", None])),
            {},
            "row 1: error: the row has no date",
        ),
        (DAILY.iloc[:1].set_axis(np.array(["1500-01-01"], "M8[s]")), {}, "1678 to 2261"),
        (pd.DataFrame({"Date": ["01/02/2024", "02/02/2024"], "Close": 1}), {}, "`date_format`"),
        (pd.DataFrame({"Close": ["1", "x2"], "Adj Close": [1, 2]}), {}, "row 1: .*'x2' in column 'Close'"),
        (pd.DataFrame({"Note": ["a"]}), {}, "no such column.*left out.*'Note'"),
        (pd.DataFrame({"AAA": [1], "BBB": [2]}), {}, "'AAA', 'BBB'.*`columns`.*`wide`"),
        (np.array([1j]), {}, "not a number"),
        ("a\0.csv", {}, "takes a path"),
        (DATA, {"tz": "UTC\0"}, "NUL"),
        ({"a": DATA}, {"symbols": ["b"]}, "'b', and the data has no such symbol"),
        (np.ones((4, 3)), {}, "name its columns with `columns`"),
        (np.ones((4, 3)), {"columns": "a,b"}, "all 3 columns.*names 2"),
        (np.ones((2, 2, 2)).tolist(), {}, r"\(2, 2, 2\)"),
        ([[1, 2], [3]], {}, "differ in length"),
        ({"open": [1, 2], "close": [1]}, {}, "do not make a table"),
        (pd.concat({"a": DATA.Open.to_frame("x")}, axis=1), {}, "2 levels"),
        ({"good": DATA, "bad": DATA[["Open"]]}, {}, "bad has no such column"),
        (DATA, {"encoding": "latin1"}, "`encoding` is for reading files"),
    ],
)
def test_errors_name_the_cause(data, options, message):
    with pytest.raises(gk.Error, match=message):
        gk.run("x = close", data, **options)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_a_dict_of_arrays_reads_as_its_frame(order, dtype):
    columns = {name: column.to_numpy().astype(dtype)[order] for name, column in DAILY.items()}
    loaded = gk.load({"time": DAILY.index.to_numpy()[order], **columns}).frame()
    assert loaded.index.tolist() == DAILY.index.tolist()
    assert loaded.to_numpy().tolist() == DAILY.to_numpy().tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: gk.run("x = close", [1]).lane("a"),
        lambda: gk.run("x = close", [1]).lane(1),
        lambda: gk.run("x = close", [1], checkpoint=3),
        lambda: gk.run("x = close", [1], fee=10**400),
        lambda: gk.run("x = close", [1], progress=np.ones(2)),
        lambda: gk.run("x = close", np.zeros(2, [("close", "f8", (2,))])),
        lambda: gk.run("table t; x = t[0]", [1], tables={"t": [1j]}),
        lambda: gk.compile("x = close", name=3),
        lambda: gk.compile("a\0.gk"),
        lambda: gk.load([1]).frame("absent"),
        lambda: gk.Stream("x = close", None),
        lambda: gk.Stream("x = close", "close", state="text"),
        lambda: gk.Stream("x = close", "close").push([[1, 2], [3]]),
        lambda: gk.Stream("long()", "close").account(0.5),
        lambda: gk.Stream("x = close", "close")["absent"],
    ],
)
def test_bad_arguments_raise_gks_own_errors(call):
    with pytest.raises(gk.Error):
        call()
