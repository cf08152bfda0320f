"""gkrun --follow."""

import json
import subprocess

import pytest
from cli_support import BARS, PRICES, frame, put, started
from conftest import Gkrun

MEAN = "out m = sma(close, 2)\nout d = weekday"


def test_rows_are_those_of_a_batch_run(gkrun: Gkrun) -> None:
    program = put(gkrun, "mean.gk", MEAN)
    assert gkrun(program, "-", "--follow", stdin=BARS).stdout == gkrun(program, "-", stdin=BARS).stdout


def test_a_row_comes_before_the_next_bar(gkrun: Gkrun) -> None:
    program = put(gkrun, "mean.gk", MEAN)
    wanted = gkrun(program, "-", stdin=BARS).stdout.encode().splitlines(keepends=True)
    header, *bars = BARS.encode().splitlines(keepends=True)
    with started(
        gkrun, program, "-", "--follow", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as run:
        run.stdin.write(header)
        for index, bar in enumerate(bars):
            run.stdin.write(bar[:7])
            run.stdin.write(bar[7:])
            if index == 0:
                assert run.stdout.readline() == wanted[0]
            assert run.stdout.readline() == wanted[index + 1]
        run.stdin.close()
        assert run.wait() == 0


def test_a_strategy_shows_its_account_in_each_lane(gkrun: Gkrun) -> None:
    program = put(gkrun, "hold.gk", "param n = [1, 2]\nif bar == 1 { long(units = n) }")
    rows = frame(gkrun(program, "-", "--follow", "--cash", 100, stdin=BARS).stdout)
    assert list(rows) == ["n", "time", "position", "equity", "order"]
    lane = rows[rows.n == 2]
    assert list(lane.order.fillna(0)) == [0, 2, 0, 0, 0, 0]
    assert list(lane.position) == [0, 0, 2, 2, 2, 2]
    assert list(lane.equity) == [100, 100, 106, 104, 92, 94]


def test_json_is_an_object_a_line(gkrun: Gkrun) -> None:
    program = put(gkrun, "total.gk", "result total = cumsum(close)")
    lines = gkrun(program, "-", "--follow", "--format", "json", stdin="1\n2.5\n").stdout.splitlines()
    assert [json.loads(line) for line in lines] == [{"bar": 0, "total": 1}, {"bar": 1, "total": 3.5}]


def test_a_vendors_file(gkrun: Gkrun) -> None:
    text = 'Date;Last;Note\r\n01/02/2024;"1,5";x\r\n02/02/2024;;y\r\n05/02/2024;2,5;z\r\n'
    program = put(gkrun, "mean.gk", MEAN)
    done = gkrun(program, "-", "--follow", "--date-format", "dmy", stdin=text)
    assert done.stdout == "time,m,d\n2024-02-01,nan,3\n2024-02-05,2,0\n"
    assert "pass --date-format" in gkrun(program, "-", "--follow", stdin=text, status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [("2024-01-08,1,1,1,1", "bar 6 is not later"), ("2024-01-09,1,1,1,x", "stdin:8: error")],
)
def test_a_bad_bar_ends_it_after_the_rows_so_far(gkrun: Gkrun, line: str, message: str) -> None:
    done = gkrun(put(gkrun, "mean.gk", MEAN), "-", "--follow", stdin=BARS + line, status=1)
    assert len(frame(done.stdout)) == 6
    assert message in done.stderr


def test_no_bars(gkrun: Gkrun) -> None:
    assert (
        "no bars"
        in gkrun(put(gkrun, "mean.gk", MEAN), "-", "--follow", stdin="date,close\n", status=1).stderr
    )


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([PRICES], "reads CSV"),
        (["-", "other.csv"], "one file"),
        (["-", "-o", "out.csv"], "cannot be used together"),
        (["-", "--top", 1], "does not take --top"),
    ],
)
def test_refusals(gkrun: Gkrun, args: list[object], message: str) -> None:
    assert message in gkrun(put(gkrun, "mean.gk", MEAN), *args, "--follow", stdin=BARS, status=2).stderr


@pytest.mark.parametrize(
    ("program", "options", "story"),
    [
        (
            "if bar == 0 { long(units = 2, stop = 11, sl_frac = 0.2); short(0.5, limit = 20) }",
            [],
            """01 order: long units 2 stop 11 sl_frac 0.2
               01 order: short size 0.5 limit 20
               02 fill: bought 2 at 11 (order)
               02 levels: sl 8.8
               05 fill: sold 2 at 8.8 (stop-loss)""",
        ),
        (
            "if bar == 0 { order(3) }; if bar == 1 { order(-1, limit = 14) }\n"
            "if bar == 2 { short(units = 1, tp = 13) }",
            [],
            """01 order: buy 3
               02 fill: bought 3 at 10 (order)
               02 order: sell 1 limit 14
               03 fill: sold 1 at 14 (order)
               03 order: short units 1 tp 13
               04 fill: sold 2 at 16 (order)
               04 fill: sold 1 at 16 (order)
               04 fill: bought 1 at 13 (take-profit)""",
        ),
        (
            "if bar == 0 { target(1) }; if bar == 1 { target(0.5) }; if bar == 3 { flat() }",
            ["--fill", "close"],
            """01 fill: bought 1000 at 10 (order)
               02 fill: sold 500 at 12 (order)
               04 fill: sold 500 at 14 (order)""",
        ),
        (
            "if bar == 3 { long(10) }",
            ["--cash", 14],
            """04 order: long size 10
               05 fill: bought 10 at 14 (order)
               05 fill: sold 10 at 12.6 (ruin)""",
        ),
    ],
)
def test_it_tells_of_each_order_and_fill(
    gkrun: Gkrun, mode: str, program: str, options: list, story: str
) -> None:
    said = gkrun(put(gkrun, "p.gk", program), "-", "--follow", "--mode", mode, *options, stdin=BARS).stderr
    assert said.splitlines() == [f"2024-01-{line.strip()}" for line in story.splitlines()]
