"""A file of results can be given back as --lanes, whether gkrun or pandas wrote it."""

import gk
import pandas as pd
import pytest
from cli_support import frame, put
from python_support import assert_same_bits, prices

# Its results hold NaN and infinities, one has a parameter's name, and two names are not in lower case.
PROGRAM = """
param fastLen = 2..6
param _level = [0.1, 1e-7]
param trades = 20
if sma(close, fastLen) > sma(close, trades) + _level { long() } else { flat() }
result none = nan; result high_end = 1 / 0; result low_end = -1 / 0; result myScore = equity
"""
EARLY, LATE = ("--to", "2021-08-01"), ("--from", "2021-08-02")
KEYS = ["fastLen", "_level", "trades"]


@pytest.fixture
def job(gkrun):
    prices().to_csv(gkrun.folder / "7203.csv")
    prices(seed=2).to_csv(gkrun.folder / "b, c.csv")
    return put(gkrun, "p.gk", PROGRAM), "7203.csv", "b, c.csv"


@pytest.mark.parametrize("name", ["best.csv", "best.json", "best.npy"])
def test_winners_are_replayed_on_later_dates(gkrun, job, name, monkeypatch):
    sweep = (*job, *EARLY, "--top=4", "--by=sharpe", "--segments=2")
    gkrun(*sweep, "-o", name)
    winners = frame(gkrun(*sweep).stdout)[KEYS]
    want = winners.merge(frame(gkrun(*job[:2], *LATE).stdout))
    replay = gkrun(*job[:2], *LATE, "--lanes", name)
    assert_same_bits(frame(replay.stdout), want)
    assert not replay.stderr

    monkeypatch.chdir(gkrun.folder)
    assert_same_bits(gk.run(*job[:2], lanes=name, from_=LATE[1]).results, want)


def test_a_table_for_people_will_do_too(gkrun, job):
    gkrun(*job[:2], "-o", "all.txt")
    assert gkrun(*job[:2], "--lanes", "all.txt").stdout == gkrun(*job[:2]).stdout


def test_what_python_gives_and_pandas_writes(gkrun, job, monkeypatch):
    monkeypatch.chdir(gkrun.folder)
    best = gk.run(job[0], job[1:], top=3, by="sharpe", segments=2)
    results, want = best.results, gk.run(*job[:2], lanes=best.results[KEYS]).results
    results.to_csv("index.csv")
    results.set_index(best.keys).to_csv("keys.csv")
    results.to_json("columns.json")
    results.to_json("records.json", orient="records", indent=2)
    for name in ("index.csv", "keys.csv", "columns.json", "records.json"):
        assert_same_bits(frame(gkrun(*job[:2], "--lanes", name).stdout), want)
        assert_same_bits(gk.run(*job[:2], lanes=name).results, want)
    for lanes in (best, results, pd.read_csv("index.csv"), results.assign(note=1.0)):
        assert_same_bits(gk.run(*job[:2], lanes=lanes).results, want)
    assert_same_bits(gk.run(*job[:2], lanes=results.iloc[0]).results, want[:1])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "fastLen,_level,trade\n1,2,3\n", "no parameter 'trade'; did you mean 'trades'"),
        ("l.csv", "fastLen,_level,trades,fee\n1,2,3,4\n", "no parameter 'fee'"),
        ("l.csv", "fastLen,sharpe\n1,2\n", "no column of numbers for the parameter '_level'"),
        (
            "l.json",
            '[{"fastLen": 1, "_level": 2}, {"fastLen": 1}]',
            "row 1: warning: column '_level' is left out",
        ),
        ("l.json", '[{"fastLen": 1,\n]', "l.json:2: this is not JSON"),
        ("l.json", "[]", "holds no rows"),
        ("l.json", '{"fastLen": 1}', "no column of numbers for the parameter '_level'"),
    ],
)
def test_lanes_that_are_refused(gkrun, job, name, text, message):
    assert message in gkrun(*job[:2], "--lanes", put(gkrun, name, text), status=1).stderr
