"""The command line, the exit statuses, and the actions that do not run a program."""

import json
import re
import runpy

import numpy as np
import pytest
from cli_support import BARS, PRICES, PROG, frame, put
from conftest import ROOT


def test_the_example_gives_what_a_plain_loop_does(gkrun):
    results = frame(gkrun(PROG, PRICES).stdout)
    closes = np.fromfile(PRICES, "<f4").tolist()
    assert list(results) == ["fast", "slow", "wealth", "switches"]
    assert len(results) == 9
    for lane in results.itertuples():
        fast = slow = switches = 0
        wealth = 1
        for bar, close in enumerate(closes):
            held = fast > slow
            if held:
                wealth *= close / closes[bar - 1]
            fast += (close - fast) / min(bar + 1, lane.fast)
            slow += (close - slow) / min(bar + 1, lane.slow)
            switches += (fast > slow) != held
        assert (lane.wealth, lane.switches) == (wealth, switches)


def test_the_example_prices_come_from_their_generator():
    generator = runpy.run_path(ROOT / "examples" / "make_prices.py")
    assert np.array(generator["closes"](generator["BARS"]), "<f4").tobytes() == PRICES.read_bytes()


def test_version(gkrun):
    assert re.fullmatch(r"gkrun \d+\.\d+\.\d+\n", gkrun("--version").stdout)


def test_help_fits_a_terminal_and_matches_the_manual(gkrun):
    text = gkrun("--help").stdout
    manual = (ROOT / "docs" / "command.md").read_text()
    assert max(map(len, text.splitlines())) <= 80
    assert set(re.findall(r"--[a-z][a-z-]+", text)) == set(re.findall(r"--[a-z][a-z-]+", manual))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "no program"),
        ([PROG], "no data"),
        ([PRICES, PROG], "the program comes first"),
        (["--programs", "many.txt", PROG, PRICES], "stands where data should"),
        (["-", "-"], "only once"),
        (["--functions", PROG], "takes no file"),
    ],
)
def test_wrong_files(gkrun, args, message):
    assert message in gkrun(*args, status=2).stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--slipage 0.1", "did you mean --slippage?"),
        ("--mdoe=cpu", "'--mdoe'; did you mean --mode?"),
        ("--leverage 2", "did you mean --max-leverage?"),
        ("-top 3", "did you mean --top?"),
        ("--de 1", "--device or --describe"),
        ("--frobnicate", "--help"),
        ("--top", "--top needs a value"),
        ("--top --by wealth", "--top needs a value"),
        ("--output=", "--output needs a value"),
        ("--whole-units=1", "takes no value"),
        ("--timings t.json", "--timings=t.json"),
        ("-p fast", "NAME=VALUES"),
        ("-p fsat=1", "fsat"),
        ("--format xml", "table, csv, json or npy"),
        ("--mode warp", "warp"),
        ("--top 2 --by welth", "welth"),
        ("--emit assembly", "assembly"),
        ("--compare --mode cpu", "cannot be used together"),
        ("--check --compare", "cannot be used together"),
        ("--trades t.csv", "needs a strategy"),
        ("--series s.csv", "needs an `out`"),
    ],
)
def test_wrong_options(gkrun, args, message):
    done = gkrun(PROG, PRICES, *args.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert list(gkrun.folder.iterdir()) == []


def test_faults_in_the_program_or_the_data(gkrun):
    assert gkrun(put(gkrun, "p.gk", "x = 1\ny = * 2\n"), PRICES, status=1).stderr.startswith(
        "p.gk:2:5: error"
    )
    assert "absent.gk: No such file" in gkrun("absent.gk", PRICES, status=1).stderr
    assert "absent.csv" in gkrun(PROG, "absent.csv", status=1).stderr
    assert "volume" in gkrun("-", PRICES, stdin="out x = volume", status=1).stderr


@pytest.mark.parametrize("mode", ["interp", "jit"])
def test_a_named_mode_is_never_swapped(gkrun, monkeypatch, mode):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = gkrun(PROG, PRICES, "--mode", mode, status=3)
    assert done.stdout == ""
    assert "error" in done.stderr


def test_options_may_stand_anywhere_and_two_dashes_end_them(gkrun):
    put(gkrun, "-d.csv", BARS)
    assert gkrun("-pfast=3", PROG, "--param", "slow=4..5", "--", "-d.csv").stdout.count("\n3,") == 2


def test_data_from_standard_input(gkrun):
    assert gkrun(put(gkrun, "p.gk", "result last = close"), "-", stdin=BARS).stdout == "last\n9\n"


def test_reader_options(gkrun):
    np.array([[1.5, 2], [3, 4.25]]).tofile(gkrun.folder / "d.bin")
    done = gkrun("-", "d.bin", "--dtype", "f64", "--columns", "a,b", stdin="out c = a + b")
    assert done.stdout == "bar,c\n0,3.5\n1,7.25\n"

    (gkrun.folder / "d.csv").write_bytes("date,clôture\n01/02/2024,1\n01/03/2024,2\n".encode("latin1"))
    reading = ("--date-format", "%d/%m/%Y", "--encoding", "latin1", "--columns", "date,close")
    assert (
        gkrun("-", "d.csv", *reading, stdin="out c = close").stdout == "time,c\n2024-02-01,1\n2024-03-01,2\n"
    )


def test_lanes_from_a_file(gkrun):
    grid = gkrun(PROG, PRICES).stdout.splitlines()
    chosen = gkrun(PROG, PRICES, "--lanes", put(gkrun, "l.csv", "slow,fast\n200,20\n50,5\n"))
    assert chosen.stdout.splitlines() == [grid[0], grid[9], grid[1]]


@pytest.mark.parametrize("by", ["wealth", "-wealth"])
def test_top(gkrun, by):
    ranked = frame(gkrun(PROG, PRICES).stdout).sort_values("wealth", ascending=by[0] == "-")
    assert frame(gkrun(PROG, PRICES, "--top", 3, "--by", by).stdout).equals(ranked[:3].reset_index(drop=True))


def test_shards_join_into_the_whole(gkrun):
    parts = [gkrun(PROG, PRICES, "--shard", f"{i}/4").stdout.splitlines()[1:] for i in range(4)]
    assert [row for part in parts for row in part] == gkrun(PROG, PRICES).stdout.splitlines()[1:]


def test_a_faulty_line_of_a_population_is_a_row_of_nan(gkrun):
    many = put(gkrun, "many.txt", "result r = close\nresult r = (\nresult r = high\n")
    done = gkrun("--programs", many, "-", stdin=BARS, status=1)
    assert done.stdout == "program,r\n1,9\n2,nan\n3,10\n"
    assert done.stderr.count("many.txt:2:") == 1
    assert "many.txt:2:" in gkrun("--programs", many, "--check", status=1).stderr


def test_check_lists_columns_without_data_and_looks_for_them_with_it(gkrun):
    program = put(gkrun, "p.gk", "out x = close * turnover")
    assert set(gkrun(program, "--check").stderr.split()) >= {"close", "turnover"}
    assert "turnover" in gkrun(program, PRICES, "--check", status=1).stderr


def test_check_leaves_outputs_alone(gkrun):
    done = gkrun(PROG, PRICES, "--check", "-o", put(gkrun, "old.csv", "old"))
    assert done.stdout + done.stderr == ""
    assert (gkrun.folder / "old.csv").read_text() == "old"


@pytest.mark.parametrize("stage", ["ast", "ir", "bytecode", "cuda"])
def test_emit(gkrun, stage):
    text = gkrun(PROG, "--emit", stage).stdout
    assert text.count("\n") > 5
    assert gkrun(PROG, "--emit", stage, "-o", "stage").stdout == ""
    assert (gkrun.folder / "stage").read_text() == text


def test_functions(gkrun):
    lines = gkrun("--functions").stdout.splitlines()
    listed = json.loads(gkrun("--functions", "--format", "json").stdout)
    assert {"sqrt", "sma", "long"} <= {line.partition("(")[0] for line in lines}
    for line, entry in zip(lines, listed, strict=True):
        assert entry["help"]
        assert re.split("  +", line, maxsplit=1) == [entry["function"], entry["help"]]


def test_describe(gkrun):
    data = put(gkrun, "d.csv", BARS.replace("2024-01-03,12,", "2024-01-03,,"))
    words = [line.split() for line in gkrun("--describe", data).stdout.splitlines()]
    assert ["bars", "6"] in words
    assert ["first", "time", "2024-01-01"] in words
    assert ["last", "time", "2024-01-08"] in words
    assert ["bar", "length", "1", "day"] in words
    assert ["open", "f64", "1", "10", "8", "8", "16"] in words


def test_describe_for_machines(gkrun):
    rows = json.loads(gkrun("--describe", put(gkrun, "d.csv", BARS), PRICES, "--format", "json").stdout)
    assert [(row["column"], row["bars"], row["bar_seconds"]) for row in rows[-2:]] == [
        ("close", 6, 86400),
        ("close", 5000, None),
    ]


PHASES = ["read", "init", "compile", "upload", "kernel", "download", "write", "other", "wall"]


def test_timings_add_up(gkrun):
    plain = gkrun(PROG, PRICES)
    shown = gkrun(PROG, PRICES, "--timings")
    filed = gkrun(PROG, PRICES, "--timings=t.json")
    assert plain.stdout == shown.stdout == filed.stdout
    assert plain.stderr == filed.stderr == ""
    printed = {line.split()[0]: float(line.split()[1]) for line in shown.stderr.splitlines()}
    for seconds in printed, json.loads((gkrun.folder / "t.json").read_text()):
        assert list(seconds) == PHASES
        assert min(seconds.values()) >= 0
        assert seconds["kernel"] > 0
        assert sum(seconds[phase] for phase in PHASES[:-1]) == pytest.approx(seconds["wall"], abs=1e-12)
