"""Aux symbols and time zones, against bars whose true closing times are known."""

import zoneinfo

import gk
import numpy as np
import pandas as pd
import pytest
from python_support import CROSS, GRID, assert_same_bits, assert_same_run, prices

SEEN = "out seen = other.close"
NEW_YORK = "America/New_York"
DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)


def session(days, *openings):
    """Closing times of bars on weekdays. Each bar lasts until the next, and the last time ends the day."""
    clock = pd.to_timedelta([f"{time}:00" for time in openings])
    dates = pd.bdate_range("2024-03-01", periods=days).to_numpy()[:, None]
    return pd.Series((dates + clock[1:].to_numpy()).ravel(), (dates + clock[:-1].to_numpy()).ravel())


def regular(start, periods, freq, length):
    opens = pd.date_range(start, periods=periods, freq=freq)
    return pd.Series(opens + length, opens)


# Each series has the bars' closing times, indexed by their opening times. March 1, 2024 is a Friday.
KINDS = {
    "minutes": regular("2024-03-01", 3000, "15min", HOUR / 4),
    "hours": regular("2024-03-01", 3000, "h", HOUR),
    "days": regular("2024-03-01", 200, "D", DAY),
    "weekdays": regular("2024-03-01", 200, "B", DAY).drop(pd.to_datetime(["2024-03-05", "2024-03-29"])),
    "weeks": regular("2024-03-04", 30, "W-MON", 7 * DAY),
    "months": regular("2024-03-01", 14, "MS", pd.offsets.MonthBegin()),
    "short first hour": session(40, "09:30", *(f"{hour}:00" for hour in range(10, 17))),
    "half days": session(40, "08:00", "12:00", "16:00"),
}


def closing(kind):
    """Returns bars whose `close` is their closing time in seconds, so a test can tell which bar was read."""
    return pd.DataFrame({"close": (KINDS[kind] - pd.Timestamp(0)).dt.total_seconds()})


def seen(first, second, **options):
    return gk.run(SEEN, first, with_={"other": second}, **options).series["seen"]


@pytest.mark.parametrize("first", KINDS)
def test_no_bar_is_seen_before_it_closes(first):
    for second in KINDS:
        got = seen(closing(first), closing(second))
        assert not (got > closing(first).close).any() and got.notna().any(), second


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *((kind, kind) for kind in KINDS),
        *(("hours", second) for second in ("minutes", "days", "weekdays", "weeks")),
        *(("weekdays", second) for second in ("hours", "days", "weeks", "short first hour")),
        *((first, "weekdays") for first in ("minutes", "days", "weeks", "months", "half days")),
        ("weeks", "hours"),
    ],
)
def test_once_the_lengths_are_known_it_is_the_latest_closed_bar(first, second):
    ours, theirs = closing(first), closing(second)
    want = pd.merge_asof(ours, theirs.assign(seen=theirs.close), on="close").set_axis(ours.index).seen
    known = ours.index >= max(ours.index[4], theirs.index[4])
    assert known.sum() > 5
    pd.testing.assert_series_equal(seen(ours, theirs)[known], want[known], check_freq=False)


@pytest.mark.parametrize(
    ("first", "second"), [("hours", "weekdays"), ("weekdays", "hours"), ("days", "weeks"), ("weeks", "days")]
)
def test_cutting_either_off_changes_no_earlier_output(first, second):
    ours, theirs = closing(first), closing(second)
    whole = seen(ours, theirs)
    start = max(ours.index[1], theirs.index[1])
    for cut in sorted({*ours[start:].index[:8], *theirs[start:].index[:8]}):
        assert seen(ours[:cut], theirs).equals(whole[:cut])
        before = KINDS[first] <= cut
        assert seen(ours, theirs[:cut])[before].equals(whole[before])


@pytest.mark.parametrize(("first", "second"), [("hours", "weekdays"), ("weekdays", "hours")])
def test_a_stream_sees_what_a_run_does_across_a_restart(first, second):
    ours, theirs = closing(first)[:100], closing(second)
    source = SEEN + "; out h = hour"
    want = gk.run(source, ours, with_={"other": theirs}, tz=NEW_YORK).series
    stream = gk.Stream(source, ["close"], with_={"other": theirs[:30]}, tz=NEW_YORK)
    stream.join({"other": theirs})
    assert_same_bits(stream.extend(ours[:40]), want[:40])
    stream = gk.Stream(source, ["close"], state=stream.save(), tz=NEW_YORK)
    for time, bar in ours[40:].iterrows():
        stream.join({"other": theirs[: time + 2 * DAY][-150:]})
        stream.push(bar)
        np.testing.assert_array_equal([stream["seen"], stream["h"]], want.loc[time])


def test_a_stream_knows_dates_from_its_first_bar():
    stream = gk.Stream(SEEN, ["close"])
    with pytest.raises(gk.InputError, match="needs a second symbol: `with_`"):
        stream.push(1, "2024-04-02")
    with pytest.raises(gk.InputError, match="no such column"):
        stream.join({"other": closing("days").rename(columns={"close": "x"})})
    stream.join({"other": closing("days")})
    stream.push(1, "2024-04-02")
    assert stream["seen"] == closing("days").close["2024-04-02"]


def test_days_in_two_zones_end_in_their_own_time():
    tokyo, new_york = (closing("days").tz_localize(zone) for zone in ("Asia/Tokyo", NEW_YORK))
    assert (seen(tokyo, new_york)[3:] == tokyo.close.shift()[3:]).all()
    assert (seen(new_york, tokyo)[3:] == new_york.close[3:]).all()


def test_a_date_is_a_day_on_the_clock_of_the_other():
    got = seen(closing("hours"), closing("days"), tz=NEW_YORK)
    changes = got.index[got.diff() > 0].tz_localize("UTC").tz_convert(NEW_YORK)
    assert len(changes) > 100 and (changes[2:].hour == 23).all()


def test_only_one_with_a_zone_gets_a_warning():
    with pytest.warns(gk.Notice, match="other: warning: the times have no zone"):
        seen(closing("hours").tz_localize("UTC"), closing("minutes"))


def test_its_columns_answer_to_their_usual_names_and_hide_none():
    ours = closing("days").rename(columns={"close": "Last"})
    theirs = pd.DataFrame({"Last": np.float32(1), "High": 2.0, "Close Time Left": 3.0}, ours.index)
    source = "result a = close; result b = x.close; result c = x.last; result d = x.close_time_left"
    assert list(gk.run(source, ours, with_={"x": theirs}).results.iloc[0]) == [ours.Last.iloc[-1], 1, 1, 3]
    with pytest.raises(gk.InputError, match="has 1 column"):
        gk.run("out y = buf1", ours, with_={"x": theirs})


@pytest.mark.parametrize(
    ("with_", "error", "message"),
    [
        (None, gk.InputError, 'needs a second symbol: `with_`={"other"'),
        ({"other": closing("days")[-50:]}, gk.InputError, "does not overlap"),
        ({"other": closing("days").shift(-200, "D")}, gk.InputError, "does not overlap"),
        ({"other": [1.0, 2.0]}, gk.InputError, "needs the bars' times"),
        ({"other": closing("days").rename(columns={"close": "clse"})}, gk.InputError, "mean 'other.clse'"),
        ({"S&P": closing("days")}, gk.UsageError, "a name that a program can use"),
        ({"other": [closing("days")] * 2}, gk.UsageError, "one symbol for each name"),
        (closing("days"), gk.UsageError, "is a dict"),
    ],
)
def test_second_symbols_that_are_refused(with_, error, message):
    with pytest.raises(error, match=message):
        gk.run(SEEN, closing("hours"), with_=with_)


def test_sweeps_carry_second_symbols(tmp_path):
    data, index = {"a": prices(), "b": prices(seed=2)}, prices(seed=3)
    source = CROSS + "\nif index.close < sma(index.close, 20) { flat() }"
    whole = gk.run(source, data, GRID, with_={"index": index})
    loaded = gk.load(data, with_={"index": index})
    assert_same_run(gk.run(source, loaded, GRID, checkpoint=tmp_path, shards=3), whole)
    with pytest.raises(gk.InputError, match="differs in data"):
        gk.run(source, data, GRID, with_={"index": index * 2}, checkpoint=tmp_path)
    study = gk.study(source, data, GRID, with_={"index": index})
    assert study.lane(study.winner).results.sharpe[0] == whole.results.sharpe[study.winner]


def test_a_walk_forward_pays_fixed_costs():
    costs = {"point_value": 5, "fee_per_unit": 0.5, "slippage_points": 0.02, "fee_per_order": 3}
    study = gk.study(CROSS, prices(), GRID, **costs)
    step = study.walk_forward().steps.iloc[0]
    lane, bar = study.lane(int(step.lane)), int(step.first_bar) - 1
    held = gk.run(CROSS + "\nout position", prices(), lane.results[["fast", "slow"]].to_dict("list"), **costs)
    units, equity = held.series.iloc[bar][["position", "equity"]]
    assert units and step.cost == pytest.approx(abs(units) * (0.5 + 5 * 0.02) / equity + 3 / 10000)


@pytest.mark.parametrize(
    "zone",
    [
        *(NEW_YORK, "Europe/London", "Europe/Dublin", "Australia/Lord_Howe", "Asia/Kolkata", "UTC"),
        *("America/Santiago", "America/Nuuk", "Asia/Jerusalem", "Africa/Casablanca", "Pacific/Chatham"),
    ],
)
def test_the_calendar_follows_the_zone_also_past_its_listed_changes(zone):
    years = [
        pd.date_range(f"{year}-01-01", periods=8800, freq="h") for year in (1950, 2006, 2024, 2040, 2200)
    ]
    times = years[0].append(years[1:])
    source = "out clock = ((year * 100 + month) * 100 + day) * 1440 + hour * 60 + minute"
    got = gk.run(source, pd.Series(1.0, times), tz=zone).arrays["clock"]
    clock = zoneinfo.ZoneInfo(zone)
    local = (time.astimezone(clock) for time in times.tz_localize("UTC").to_pydatetime())
    assert list(got) == [
        (t.year * 10000 + t.month * 100 + t.day) * 1440 + t.hour * 60 + t.minute for t in local
    ]


def test_a_zone_leaves_dates_and_the_callers_labels_alone():
    days = gk.run("out d = day", closing("days"), tz=NEW_YORK).series.d
    assert (days == days.index.day).all()
    hours = gk.run(
        "out h = hour", closing("hours"), tz=zoneinfo.ZoneInfo(NEW_YORK), from_="2024-03-02"
    ).series.h
    assert (hours.index[0], hours.iloc[0]) == (pd.Timestamp("2024-03-02 05:00"), 0)
    with pytest.raises(gk.UsageError, match="unknown time zone 'Mars/Olympus'"):
        gk.run("out d = day", closing("days"), tz="Mars/Olympus")


@pytest.mark.parametrize("step", ["h", "D"])
@pytest.mark.parametrize("has_frequency", [False, True])
def test_a_stream_that_starts_with_one_midnight_sees_no_later_price(step, has_frequency):
    days = pd.Series(range(60), pd.date_range("2024-01-01", periods=60), float)
    times = pd.date_range("2024-01-10", periods=30, freq=step)
    bars = pd.DataFrame({"close": 1.0}, times if has_frequency else pd.DatetimeIndex(times.to_numpy()))
    source = "out x = d.close; var s = 0; s += x; out total = s"
    wanted = gk.run(source, bars, with_={"d": days}).series
    stream = gk.Stream(source, ["close"], with_={"d": days})
    got = pd.concat([stream.extend(bars.iloc[first:end]) for first, end in ((0, 1), (1, 2), (2, 30))])
    known = int(step == "D" and not has_frequency)  # only the second bar shows that these are dates
    assert got.iloc[known:].equals(wanted.iloc[known:]) and got.x.iloc[0] <= wanted.x.iloc[0]


def test_a_stream_takes_ticks():
    stream = gk.Stream("out x = close", ["price", "size"])
    for price in (1, 2):
        stream.push([price, 5], "2024-01-02 10:00")
    assert (stream.bars, stream["x"]) == (2, 2)
