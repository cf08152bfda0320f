"""Data as traders have it: JSON, archives, other languages, ticks, panels and folders."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from cli_support import frame, put

TWO = "date,close\n2024-01-02,10.5\n2024-01-03,11.5\n"
TWO_SHOWN = "time,c\n2024-01-02,10.5\n2024-01-03,11.5\n"
LAST = "result last = close; result bars = bar + 1"
DAY, NEXT_DAY = 1704153600, 1704240000


def closes(gkrun, name, content, *options, status=0):
    (gkrun.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return gkrun("-", name, *options, stdin="out c = close", status=status)


def zipped(files):
    with zipfile.ZipFile(memory := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return memory.getvalue()


def marked_as_encrypted(archive):
    """Sets the flag in the first member's own header and in the archive's directory."""
    marked = bytearray(archive)
    marked[6] |= 1
    marked[archive.index(b"PK\1\2") + 8] |= 1
    return bytes(marked)


@pytest.mark.parametrize(
    "value",
    [
        [[DAY * 1000, "10", "11", "9", "10.5", "7"], [NEXT_DAY * 1000, "10.5", "12", "10", "11.5", "7"]],
        {"code": "0", "data": [[NEXT_DAY, 10.5, 12, 10, 11.5, 7], [DAY, 10, 11, 9, 10.5, 7]]},
        [{"date": "2024-01-02", "close": 10.5}, {"close": "11.5", "date": "2024-01-03"}],
        {"s": "ok", "t": [DAY, NEXT_DAY], "h": [11, 12], "l": [9, 10], "c": [10.5, 11.5]},
        {"about": {"a": 1}, "days": {"2024-01-03": {"4. close": "11.5"}, "2024-01-02": {"4. close": "10.5"}}},
        {"candles": [{"time": DAY, "mid": {"close": 10.5}}, {"time": NEXT_DAY, "mid": {"close": 11.5}}]},
        {"result": [{"timestamp": [DAY, NEXT_DAY], "indicators": {"quote": [{"close": [10.5, 11.5]}]}}]},
    ],
)
@pytest.mark.parametrize(("name", "indent"), [("a.json", None), ("a.txt", 2)])
def test_json(gkrun, value, name, indent):
    assert closes(gkrun, name, json.dumps(value, indent=indent)).stdout == TWO_SHOWN


@pytest.mark.parametrize("orient", ["split", "index", "columns", "table", "lines"])
def test_json_from_pandas(gkrun, orient):
    bars = pd.read_csv(io.StringIO(TWO), index_col=None if orient == "lines" else 0)
    text = bars.to_json(orient="records", lines=True) if orient == "lines" else bars.to_json(orient=orient)
    assert closes(gkrun, "a.json", text).stdout == TWO_SHOWN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"close": 1},\n{"close": 2', "a.json:2: this is not JSON"),
        ("a.json", "[]", "holds no rows"),
        (
            "a.json",
            '[{"close": 1}, {"close": [2]}]',
            "row 1: error: '[...]' in column 'close' is not a number",
        ),
        ("a.json", '{"A": [[1, 2]], "B": [[3, 4]]}', "several tables, such as 'A' and 'B'"),
        ("a.json", '{"2024-01-02": {"close": 1}, "2024-01-02": {"close": 2}}', "duplicate object key"),
        ("a.json", "[[1, 2, 3], [4, 5]]", "row 0 has 3 values, and row 1 has 2"),
        (
            "a.zip",
            zipped({"b.zip": zipped({"c.csv.gz": b""})}),
            "a.zip/b.zip/c.csv.gz: error: it is packed inside",
        ),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "this is a spreadsheet"),
        ("a.rar", b"Rar!\x1a\x07", "unpack it first"),
        ("a.csv", "date,close\n01/15/2024,1\n12/31/2300,1\n", "outside the years 1678 to 2261"),
        ("a.csv.gz", gzip.compress(TWO.encode(), mtime=0)[:-12], "damaged or incomplete"),
        ("a.csv.gz", gzip.compress(TWO.encode(), 0, mtime=0).replace(b"10.5", b"10.6"), "checksum is wrong"),
        (
            "a.parquet",
            b"PAR1\x15\x04",
            "this is Parquet, which gkrun does not read: pass pandas.read_parquet",
        ),
        ("a.dat", b"ARROW1\0\0", "this is Feather"),
        ("a.zip", marked_as_encrypted(zipped({"a.csv": TWO})), "it is encrypted; unpack it first"),
        ("a.xlsx", zipped({"xl/a.xml": "<a/>"}), "this is a spreadsheet"),
        ("a.csv", "date,close\n2262-01-01,1\n", "outside the years 1678 to 2261"),
        ("a.csv", "date,close\n240115,1\n", "until --date-format gives its order"),
        ("a.csv", "time,open,close\n2024-01-02 10:00,1,2\n2024-01-02 10:00,1,3\n", "have the same time"),
        ("a.csv", "date,price\n2024-01-02,1\n2024-01-02,2\n", "have the same time"),
        ("a.csv", "date,AAA,BBB\n2024-01-02,1,2\n", "pass --wide"),
        (
            "a.csv",
            "Päivä,Päätös,Avaus,Ylin,Alin\n2024-01-02,10,9,11,8\n2024-01-03,12,10,13,9\n",
            "'Päätös', 'Avaus', 'Ylin', 'Alin': name them in that order, as in --columns close,open,high,low",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_refusals_name_the_cause(gkrun, name, content, message):
    assert message in closes(gkrun, name, content, status=1).stderr


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.csv.gz", gzip.compress),
        ("a.csv", gzip.compress),
        ("a.csv.gz", lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:])),
        ("a.zip", lambda data: zipped({"a.csv.gz": gzip.compress(data)})),
        ("a.xls", bytes),
        ("a.csv.bz2", bz2.compress),
        ("a.csv.xz", lzma.compress),
        ("a.csv.zst", lambda data: pytest.importorskip("pyarrow").compress(data, "zstd", asbytes=True)),
        ("a.zip", lambda data: zipped({"d/a.csv": data, "__MACOSX/d/._a.csv": "x", "README.txt": "Prices"})),
    ],
)
def test_compressed_files(gkrun, name, pack):
    assert closes(gkrun, name, pack(TWO.encode())).stdout == TWO_SHOWN


def test_an_array_may_be_compressed(gkrun):
    np.save(memory := io.BytesIO(), [1.5, 2.5])
    assert closes(gkrun, "a.npy.gz", gzip.compress(memory.getvalue())).stdout == "bar,c\n0,1.5\n1,2.5\n"


def test_a_file_that_unpacks_without_end_is_refused(gkrun):
    endless = gzip.compress(b"close\n") + gzip.compress((b"1" + b" " * 62 + b"\n") * 65536) * 1000
    assert "unpacks to more than 200 times its size" in closes(gkrun, "a.gz", endless, status=1).stderr
    blank = gzip.compress((b" " * 63 + b"\n") * 65536) * 1000
    assert "starts with megabytes of blank lines" in closes(gkrun, "a.gz", blank, status=1).stderr
    small = gzip.compress(b"close\n" + (b"1" + b" " * 62 + b"\n") * 65536)
    many = zipped({f"{i}.csv.gz": small for i in range(100)})
    assert "unpacks to more than 200 times its size" in closes(gkrun, "a.zip", many, status=1).stderr


@pytest.mark.parametrize(
    "header",
    [
        "Datum,Zuletzt,Eröffn.,Hoch,Tief,Vol.",
        "Datum,Schlusskurs,Erster,Hoch,Tief,Stücke",
        "Date,Clôture,Ouverture,Plus haut,Plus bas,Volume",
        "Fecha,Último,Apertura,Máximo,Mínimo,Vol.",
        "Data,Fechamento,Abertura,Máxima,Mínima,Volume",
        "Data,Preço de fechamento,Preço de abertura,Preço máximo,Preço mínimo,Volume",
        "Data,Cena zamknięcia,Cena otwarcia,Cena maksymalna,Cena minimalna,Wolumen",
        "Data,CHIUSURA,APERTURA,MASSIMO,MINIMO,VOLUMI",
        "Data,Zamknięcie,Otwarcie,Najwyższy,Najniższy,Wolumen",
        "Дата,Цена,Откр.,Макс.,Мин.,Объём",
        "Tarih,Şimdi,Açılış,Yüksek,Düşük,Hac.",  # noqa: RUF001
        "日期,收盘,开盘,最高,最低,成交量",
        "日付,終値,始値,高値,安値,出来高",
        "날짜,종가,시가,고가,저가,거래량",
    ],
)
def test_headers_in_other_languages(gkrun, header):
    put(gkrun, "a.csv", f"{header}\n16.01.2024,4,2,5,1,7\n15.01.2024,9,9,9,9,9\n")
    done = gkrun(
        "-", "a.csv", stdin="result r = 10000 * open + 1000 * high + 100 * low + 10 * close + volume"
    )
    assert (done.stdout, done.stderr) == ("r\n25147\n", "")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"ticker,close,window_start\nA,10.5,{DAY}000000000\nA,11.5,{NEXT_DAY}000000000\n", ()),
        ("<DATE>,<CLOSE>\n240102,10.5\n240103,11.5\n", ("--date-format", "ymd")),
        ("<DATE>,<CLOSE>\n020124,10.5\n030124,11.5\n", ("--date-format", "dmy")),
        ("日期,收盘\n2024年1月2日,10.5\n2024年1月3日,11.5\n", ()),
        ("日期,收盘\n2024-1-3,0.00115万\n2024-1-2,0.000000105亿\n", ()),
        ("Дата,Цена\n3 янв. 2024 г.,11.5\n2 янв. 2024 г.,10.5\n", ()),  # noqa: RUF001
        ("Fecha,Cierre\n2 ene 2024,10.5\n3 ene 2024,11.5\n", ()),
    ],
)
def test_times_in_other_forms(gkrun, text, options):
    assert closes(gkrun, "a.csv", text, *options).stdout == TWO_SHOWN


def test_a_repeated_row_is_dropped(gkrun):
    text = "date,close\n2024-01-03,11.5\n2024-01-02,10.5\n2024-01-02,10.5\n"
    done = closes(gkrun, "a.csv", text)
    assert done.stdout == TWO_SHOWN and "a.csv:4: warning: 1 repeated row is dropped" in done.stderr


def test_a_live_row_is_no_bar_and_leaving_out_the_times_reverses_nothing(gkrun):
    text = "Date,Close\n11:34,12\n2024-01-03,11.5\n2024-01-02,10.5\n"
    assert closes(gkrun, "a.csv", text).stdout == TWO_SHOWN
    done = closes(gkrun, "a.csv", text, "--columns", "_,close")
    assert frame(done.stdout).c.tolist() == [10.5, 11.5, 12] and "newest row is first" in done.stderr


@pytest.mark.parametrize("header", ["", "time,price,size\n"])
def test_ticks_share_a_time(gkrun, header):
    text = header + "1704205800,10.1,1.5\n1704205801,10.2,0.5\n1704205801,10.2,0.5\n1704205803,10.3,1\n"
    shown = closes(gkrun, "a.csv", text).stdout
    assert frame(shown).c.tolist() == [10.1, 10.2, 10.2, 10.3] and shown.count("14:30:01") == 2
    assert (
        closes(gkrun, "a.csv", text, "--follow", *(() if header else ("--columns", "close,v"))).stdout
        == shown
    )


def test_a_few_sessions_do_not_show_the_bars_in_a_year(gkrun):
    def warning(times, *options):
        pd.DataFrame({"close": 1.0}, times).to_csv(gkrun.folder / "a.csv")
        return gkrun("-", "a.csv", *options, stdin="long()").stderr

    always = pd.date_range("2024-01-01", "2024-04-01", freq="15min")
    sessions = always[always.indexer_between_time("09:30", "15:45")]
    sessions = sessions[sessions.day_of_week < 5]
    assert "--bars-per-year" in warning(sessions[:4]) and "--bars-per-year" in warning(sessions[: 5 * 26])
    assert warning(sessions) == warning(always[:200]) == warning(sessions[:4], "--bars-per-year", 6552) == ""


@pytest.mark.parametrize(
    ("day", "next_day", "before", "after"),
    [("2024-11-03", "2024-11-04", "-04:00", "-05:00"), ("2024-03-10", "2024-03-11", "-05:00", "-04:00")],
)
@pytest.mark.parametrize("known", [4, 5])
def test_a_day_on_which_the_clocks_change_ends_at_midnight(gkrun, day, next_day, before, after, known):
    days = [f"{time:%F} 00:00{before}" for time in pd.date_range(end=day, periods=4)] + [
        f"{next_day} 00:00{after}"
    ]
    put(gkrun, "d.csv", "time,close\n" + "".join(f"{time},{i}\n" for i, time in enumerate(days[:known], 1)))
    put(gkrun, "h.csv", "time,close\n" + "".join(f"{day} {hour}:00{after},1\n" for hour in range(19, 24)))
    seen = frame(gkrun("-", "h.csv", "--with", "d=d.csv", stdin="out x = d.close").stdout).x.tolist()
    assert seen[:4] == [3] * 4
    assert seen[4] == 4 or (known, before) == (
        4,
        "-05:00",
    )  # without the next bar, a short day may close late


def test_records_with_objects_get_advice(gkrun):
    np.save(gkrun.folder / "a.npy", pd.DataFrame({"name": ["a"], "close": [1.0]}).to_records())
    assert "save the frame with to_csv" in gkrun("-", "a.npy", stdin=LAST, status=1).stderr


# ---- Several symbols ----

BOTH = "symbol,last,bars\nAAA,11,2\nBBB,200,1\n"
FILES = {"BBB.csv": "date,close\n2024-01-03,200\n", "AAA.csv": "date,close\n2024-01-02,10\n2024-01-03,11\n"}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("symbol,date,close\nBBB,2024-01-03,200\nAAA,2024-01-02,10\nAAA,2024-01-03,11\n", ()),
        ("Date,Close,Name\n2024-01-03,11,AAA\n2024-01-03,200,BBB\n2024-01-02,10,AAA\n", ()),
        ("date,BBB,AAA\n2024-01-02,,10\n2024-01-03,200,11\n", ("--wide",)),
        ("Price,Close,Close\nTicker,BBB,AAA\nDate,,\n2024-01-02,,10\n2024-01-03,200,11\n", ()),
        ("Ticker,BBB,AAA\nPrice,Close,Close\nDate,,\n2024-01-02,,10\n2024-01-03,200,11\n", ()),
    ],
)
def test_panels(gkrun, text, options):
    def run(*more, status=0):
        return gkrun("-", put(gkrun, "p.csv", text), *options, *more, stdin=LAST, status=status)

    assert run().stdout == BOTH
    assert run("--symbols", "BBB,AAA").stdout == "symbol,last,bars\nBBB,200,1\nAAA,11,2\n"
    assert run("--symbols", "BBB").stdout == "last,bars\n200,1\n"
    assert "'CCC', and the data has no such symbol" in run("--symbols", "CCC", status=1).stderr


def test_folders_and_archives(gkrun):
    for name, text in (FILES | {".hidden": "x", "README.md": "x"}).items():
        put(gkrun, f"d/{name}", text)
    (gkrun.folder / "d.zip").write_bytes(zipped(FILES))
    with tarfile.open(gkrun.folder / "d.tgz", "w:gz") as archive:
        archive.add(gkrun.folder / "d", "d")
    (gkrun.folder / "zips.zip").write_bytes(
        zipped({f"{name}.zip": zipped({name: FILES[name]}) for name in FILES})
    )
    for path in ("d", "d/", "d.zip", "d.tgz", "zips.zip"):
        assert gkrun("-", path, stdin=LAST).stdout == BOTH
    assert "'AAA' is repeated" in gkrun("-", "d", "d.zip", stdin=LAST, status=1).stderr
    assert "would overwrite" in gkrun("-", "d", "-o", "d/AAA.csv", stdin=LAST, status=2).stderr
    assert "where one is needed" in gkrun("-", "d", "--with", "x=d.zip", stdin=LAST, status=1).stderr


def test_a_real_panel(gkrun, shared_data):
    path = shared_data / "panels" / "actions-12.csv.xz"
    wanted = pd.read_csv(path).groupby("symbol").close.agg(["last", "count"]).reset_index()
    assert frame(gkrun("-", path, stdin=LAST).stdout).to_numpy().tolist() == wanted.to_numpy().tolist()
