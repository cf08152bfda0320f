"""--compare. unit/test_compare.c covers answers that differ, which the real modes never give."""

import json

import pytest
from cli_support import BARS, PRICES, PROG, frame, put


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_a_missing_mode_is_explained_and_passed_over(gkrun, no_gpu):
    shown = gkrun(PROG, PRICES, "--compare").stdout
    for mode in "interp", "jit":
        reason = gkrun(PROG, PRICES, "--mode", mode, status=3).stderr.removeprefix("gkrun: error: ")
        assert f"{mode:6}  is not available: {reason}" in shown
    assert "9 lanes, 45 thousand lane-bars" in shown
    assert "no answers to compare" in shown
    assert "auto would choose cpu" in shown


def test_for_machines(gkrun, no_gpu):
    done = gkrun(PROG, PRICES, "--compare", "--format", "json")
    (row,) = json.loads(done.stdout)
    assert "jit is not available" in done.stderr
    assert (row["mode"], row["lanes"], row["lane_bars"], row["differing"], row["auto"]) == (
        "cpu",
        9,
        45000,
        0,
        1,
    )
    assert row["lane_bars_per_second"] == row["lane_bars"] / row["kernel"]
    assert row["compile"] + row["kernel"] <= row["wall"]
    assert row["jit_repays_from"] is None
    gkrun(PROG, PRICES, "--compare", "-o", "c.csv")
    assert list(frame((gkrun.folder / "c.csv").read_text())) == list(row)


def test_a_fault_in_the_input_is_not_a_missing_mode(gkrun):
    done = gkrun("-", PRICES, "--compare", stdin="out x = volume", status=1)
    assert "volume" in done.stderr
    assert done.stdout == ""


def test_series_are_written_as_in_a_plain_run(gkrun):
    job = put(gkrun, "p.gk", "out x = close[1]"), put(gkrun, "d.csv", BARS)
    gkrun(*job, "--compare", "--series", "s.csv")
    assert (gkrun.folder / "s.csv").read_text() == gkrun(*job).stdout


def test_all_modes_agree(gkrun, gpu):
    rows = json.loads(gkrun(PROG, PRICES, "-p", "fast=1..200", "--compare", "--format", "json").stdout)
    assert [row["mode"] for row in rows] == ["cpu", "interp", "jit"]
    assert [(row["differing"], row["largest_difference"]) for row in rows] == [(0, 0)] * 3
    assert [row["registers"] > 0 for row in rows] == [False, True, True]
    assert [row for row in rows if row["auto"]] == [min(rows, key=lambda row: row["estimate"])]
    assert rows[0]["jit_repays_from"] >= 0


def test_the_page_with_all_modes(gkrun, gpu):
    shown = gkrun("-", PRICES, "--compare", stdin="out x = log(close / close[3])").stdout
    assert "interp gave the same bits as cpu in all 5000 values" in shown
    assert "jit gave the same bits as cpu in all 5000 values" in shown
    assert "Starting CUDA took" in shown
    assert "Against interp, jit" in shown
    assert "auto would choose" in shown
