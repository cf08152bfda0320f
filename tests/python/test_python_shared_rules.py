"""What Python gets from the library: lanes in JSON, the column of times, and the count of unplaced orders."""

import json
import math

import gk
import numpy as np
import pandas as pd
import pytest

PROGRAM = "param a = 0; param b = 0; result r = a + b"


@pytest.mark.parametrize(
    "text",
    [
        '[{"a": 1, "b": 5}, {"b": 5, "a": 2}]',
        '{"a": [1, 2], "b": [5, 5]}',
        '{"a": {"7": 1, "3": 2}, "b": 5}',
        '\ufeff[{"a": true, "b": "5"}, {"a": 2, "b": 5}]',
        '{"symbol": ["7203", "NaN \\" 1e999"], "a": [1, 2], "b": 5, "r": [-1e999, 1e999]}',
        json.dumps({"a": [1, 2], "b": 5, "r": [math.nan, -math.inf]}),
    ],
)
def test_lanes_in_json(gkrun, text):
    (path := gkrun.folder / "lanes.json").write_text(text, "utf-8")
    (data := gkrun.folder / "d.csv").write_text("close\n1\n")
    done = gkrun("-", data, "--lanes", path, stdin=PROGRAM)
    assert (done.stdout, done.stderr) == ("a,b,r\n1,5,6\n2,5,7\n", "")
    assert gk.run(PROGRAM, data, lanes=path).results.r.tolist() == [6, 7]


@pytest.mark.parametrize("text", ["a,b", '[{"a": info}]', '[{"a": "1\\', "[\0]"])
def test_what_is_not_json(tmp_path, text):
    (path := tmp_path / "lanes.json").write_text(text)
    with pytest.raises(gk.InputError, match=r"lanes\.json:1: this is not JSON"):
        gk.run(PROGRAM, [1.0], lanes=path)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Time stamp", [1706659200, 1706745600]),
        ("Open time", [1706659200000, 1706745600000]),
        ("date", [20240131, 20240201]),
        ("when", ["2024-01-31", "2024-02-01"]),
    ],
)
def test_a_frame_has_the_times_of_its_file(tmp_path, name, values):
    frame = pd.DataFrame({"close": [1.5, 2.5], name: values})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in (frame, frame.to_dict("list"), tmp_path / "a.csv"):
        assert gk.run("d = day", data).series.d.tolist() == [31, 1]


def test_a_frame_is_not_guessed_at():
    frame = pd.DataFrame({"close_time": [1706659200, 1706745600], "time": [1, 2], "expiry": "Mar 2024"})
    assert gk.run("x = close_time + time", frame).series.x.tolist() == [1706659201, 1706745602]


@pytest.mark.parametrize(
    ("name", "values"), [("date", [20241231, 20241301]), ("when", ["2024-13-01", "2024-12-31"])]
)
def test_a_faulty_date_is_refused_and_not_left_out(name, values):
    with pytest.raises(gk.InputError, match=r"'2024-?13-?01' is not a date"):
        gk.run("x = close", pd.DataFrame({name: values, "close": 1}))


def test_unplaced_orders_add_up_over_shards_old_and_new(tmp_path):
    source, data = "param n = 1..3; if bar < n { long(nan) }", [1.0, 2.0, 3.0, 4.0]

    def warned(name, **options):
        with pytest.warns(gk.Notice) as seen:
            assert gk.run(gk.compile(source, name=name), data, **options).figures["unplaced"] == 6
        return [str(warning.message) for warning in seen if "first on bar" not in str(warning.message)]

    assert warned("a", checkpoint=tmp_path) == warned("a")
    with np.load(tmp_path / "shard-1.npz") as stored:  # as a release without the figure wrote it
        arrays, about = dict(stored), json.loads(stored["about"].tobytes())
    del about["figures"]["unplaced"]
    np.savez(tmp_path / "shard-1.npz", **arrays | {"about": np.frombuffer(json.dumps(about).encode(), "u1")})
    assert warned("b", checkpoint=tmp_path) == warned("b")
