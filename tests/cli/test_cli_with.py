"""--with, --tz, and the zones of --from and --to."""

import subprocess

import pandas as pd
import pytest
from cli_support import BARS, PRICES, frame, put, started

NEW_YORK = ("--tz", "America/New_York")
HOURS = pd.date_range("2024-03-08", "2024-03-13", freq="h")


def numbered(times):
    return pd.Series(range(len(times)), times, name="close").rename_axis("time").to_csv()


def test_a_stock_reads_the_index_of_the_same_day(gkrun, shared_data):
    prices = shared_data / "prices"
    stocks = [prices / "basket" / f"{name}.csv" for name in ("IBM", "MSFT")]
    program = put(gkrun, "p.gk", "out spy = spy.close; out spx = spx.high")
    with_ = ("--with", f"spy={prices / 'SPY-daily.csv'}", "--with", f"spx={prices / 'SPX-daily.csv'}")
    got = frame(gkrun(program, *stocks, *with_).stdout)
    spy = frame((prices / "SPY-daily.csv").read_text()).set_index("date").close
    spx = frame((prices / "SPX-daily.csv").read_text()).set_index("Timestamp").High.sort_index()
    assert got.symbol.nunique() == 2
    assert list(got.spy) == list(spy.reindex(got.time, method="ffill"))
    assert list(got.spx) == list(spx.reindex(got.time, method="ffill"))


def test_a_first_hour_at_midnight_is_not_taken_for_a_day(gkrun):
    program = put(gkrun, "p.gk", "out x = d.close")
    days = put(gkrun, "d.csv", numbered(pd.date_range("2024-03-01", "2024-03-20")))
    whole = gkrun(program, "-", "--with", f"d={days}", stdin=numbered(HOURS)).stdout
    assert list(frame(whole).x[:25]) == [6] * 23 + [7] * 2
    lone = gkrun(program, "-", "--with", f"d={days}", stdin="time,close\n2024-03-08 00:00,1\n").stdout
    assert list(frame(lone).x) == [6]


@pytest.mark.parametrize("zone", [(), NEW_YORK])
def test_follow_gives_what_a_run_does(gkrun, zone):
    program = put(gkrun, "p.gk", "out x = other.close; out h = hour")
    hours = put(gkrun, "h.csv", numbered(HOURS))
    days = put(gkrun, "d.csv", numbered(pd.bdate_range("2024-03-06", periods=6)))
    for first, second in ((hours, days), (days, hours)):
        args = (program, first, "--with", f"other={second}", *zone)
        followed, whole = frame(gkrun(*args, "--follow").stdout), frame(gkrun(*args).stdout)
        assert followed[["x", "h"]].equals(whole[["x", "h"]]) and whole.x.nunique() > 2


def test_follow_reads_a_second_file_as_it_grows(gkrun):
    program = put(gkrun, "p.gk", "out x = other.close")
    other = gkrun.folder / put(gkrun, "o.csv", "date,close\n2024-01-01,1\n2024-01-02,2\n")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with started(gkrun, program, "-", "--with", f"other={other}", "--follow", **pipes) as process:
        process.stdin.write(b"date,close\n2024-01-02,9\n")
        assert [process.stdout.readline() for _ in range(2)] == [b"time,x\n", b"2024-01-02,2\n"]
        for more, day, want in (("2024-01-03,3\n", 3, 3), ("2024-01-04,4", 4, 3), ("4\n", 5, 44)):
            with other.open("a") as file:
                file.write(more)
            process.stdin.write(b"2024-01-0%d,9\n" % day)
            assert process.stdout.readline() == b"2024-01-0%d,%d\n" % (day, want)


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["bars.csv"], 1, "p.gk:1:9: error: 'spy.close' needs a second symbol: --with spy=FILE"),
        (["bars.csv", "--check"], 1, "needs a second symbol"),
        (["bars.csv", "--follow"], 1, "needs a second symbol"),
        (["bars.csv", "--with=spy=h.csv"], 1, "it has 2024-03-08 to 2024-03-13, and that has 2024-01-01 to"),
        (["h.csv", "--with=spy=bars.csv"], 1, "bars.csv: error: it does not overlap h.csv in time"),
        (["bars.csv", f"--with=spy={PRICES}"], 1, "prices.bin: error: --with needs the bars' times"),
        ([PRICES, "--with=spy=bars.csv"], 1, "prices.bin: error: --with needs the bars' times"),
        (["bars.csv", "--with=bars.csv"], 2, "--with takes NAME=FILE"),
        (["bars.csv", "--with=spy=bars.csv", "--with=spy=h.csv"], 2, "names 'spy' twice"),
        (["bars.csv", "--with=spy=h.csv", "-o", "h.csv"], 2, "would overwrite the input"),
        (["h.csv", "--tz=America/Newark"], 2, "unknown time zone 'America/Newark'"),
        (["h.csv", "--tz=America"], 2, "unknown time zone"),
        ([PRICES, *NEW_YORK], 1, "--tz needs the bars' times"),
    ],
)
def test_what_is_refused(gkrun, args, status, message):
    put(gkrun, "bars.csv", BARS)
    put(gkrun, "h.csv", numbered(HOURS))
    assert message in gkrun(put(gkrun, "p.gk", "out x = spy.close"), *args, status=status).stderr


def test_a_zone_sets_the_calendar_and_the_times_that_are_printed(gkrun):
    program, want = put(gkrun, "p.gk", "out h = hour"), HOURS.tz_localize("UTC").tz_convert(NEW_YORK[1])
    for times in (HOURS, want.tz_convert("Asia/Tokyo"), HOURS.as_unit("s").astype("int64")):
        got = frame(gkrun(program, "-", *NEW_YORK, stdin=numbered(times)).stdout)
        assert list(got.h) == list(want.hour) and list(got.time) == [time.isoformat() for time in want]
    assert gkrun(program, "-", *NEW_YORK, stdin=BARS).stdout == gkrun(program, "-", stdin=BARS).stdout
    midnights = "time,close\n2024-01-02 00:00:00,1\n2024-01-03 00:00:00,2\n"
    assert "every bar is at midnight UTC" in gkrun(program, "-", *NEW_YORK, stdin=midnights).stderr


def test_a_damaged_or_absent_database(gkrun, monkeypatch):
    args = (put(gkrun, "p.gk", "out h = hour"), put(gkrun, "h.csv", numbered(HOURS)), "--tz=Here")
    with open("/usr/share/zoneinfo/Europe/Paris", "rb") as file:
        whole = file.read()
    monkeypatch.setenv("TZDIR", str(gkrun.folder))
    for size in (0, 43, 200, len(whole) - 40, len(whole) - 1, len(whole)):
        (gkrun.folder / "Here").write_bytes(whole[:size])
        done = gkrun(*args, status=0 if size == len(whole) else 2)
        assert ("damaged" in done.stderr) == (size < len(whole))
    monkeypatch.setenv("TZDIR", str(gkrun.folder / "absent"))
    assert "install tzdata" in gkrun(*args, status=3).stderr


def test_from_and_to_heed_their_offsets(gkrun):
    args = (put(gkrun, "p.gk", "out x = close"), put(gkrun, "h.csv", numbered(HOURS)))
    for zone in ((), NEW_YORK):
        got = frame(gkrun(*args, *zone, "--from=2024-03-08T09:00+02:00", "--to=2024-03-08T09:00Z").stdout)
        assert list(got.x) == [7, 8, 9]
    assert frame(gkrun(*args, *NEW_YORK, "--from=2024-03-08T09:00").stdout).x[0] == 14
    for follow in ((), ("--follow",)):
        got = gkrun(put(gkrun, "s.gk", "long()"), "-", "--from=2024-01-03T00:00-05:00", *follow, stdin=BARS)
        assert got.stdout == gkrun("s.gk", "-", "--from=2024-01-03", *follow, stdin=BARS).stdout
