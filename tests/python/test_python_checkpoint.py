"""Shards on one machine, and the checkpoint folder that keeps them."""

import json
import shutil
import signal

import gk
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from python_support import CROSS, GRID, assert_same_run, prices, start_python

pytestmark = pytest.mark.filterwarnings("error")

SYMBOLS = {"a": prices(200, 1), "b": prices(300, 2)}
WHOLE = {"series": True, "trades": True}


@pytest.mark.parametrize("shards", [1, 5, 1000])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top": 7, "by": "sharpe"},
        {"top": 30, "by": "-trades"},  # some lanes tie
        {"by": "win_rate", "from_": "2021-07-10"},  # some lanes have NaN
        {"top": 100, "metrics": "cagr", "precision": "f32"},
        {"shard": (2, 7)},
    ],
)
def test_shards_give_the_bits_of_one_run(shards, options):
    got = gk.run(CROSS, SYMBOLS, GRID, shards=shards, **options, **WHOLE)
    want = gk.run(CROSS, SYMBOLS, GRID, **options, **WHOLE)
    assert_same_run(got, want, "series", "trades")
    assert got.figures["lane_bars"] == want.figures["lane_bars"]


def test_zeros_of_either_sign_tie_as_in_one_run():
    program = "param n = 1..9; result x = n % 3 == 0 ? nan : 0 * (n % 2 - 0.5)"
    for by in ("x", "-x"):
        assert_same_run(gk.run(program, [1], top=8, by=by, shards=4), gk.run(program, [1], top=8, by=by))


def test_shards_give_the_warnings_of_one_run():
    def notices(source, **options):
        with pytest.warns(gk.Notice) as caught:
            result = gk.run(source, [1.0, 2, 3], **options)
        texts = [str(notice.message) for notice in caught]  # but only a whole run looks for an order's bar
        return result.results.to_csv(), [text for text in texts if "first on bar" not in text]

    for source in ("param n = 1..30; long(n)", ["result x = 1", "(", "result x = close", ")"]):
        assert notices(source, shards=4) == notices(source)


def test_a_killed_sweep_resumes_from_its_finished_shards(tmp_path):
    process = start_python(
        """
import gk, os, signal, sys
from python_support import *
def die_midway(done):
    if done >= 0.5:
        os.kill(os.getpid(), signal.SIGKILL)
gk.run(CROSS, prices(), GRID, top=5, by="sharpe", trades=True,
       checkpoint=sys.argv[1], shards=8, progress=die_midway)
""",
        tmp_path,
    )
    _, err = process.communicate(timeout=600)
    assert process.returncode == -signal.SIGKILL, err
    finished = {path: path.stat().st_ino for path in tmp_path.glob("shard-*")}
    assert len(finished) in (3, 4)

    options = {"top": 5, "by": "sharpe", "trades": True}
    resumed = gk.run(CROSS, prices(), GRID, checkpoint=tmp_path, threads=1, **options)
    assert (resumed.figures["resumed_shards"], resumed.figures["shards"]) == (len(finished), 8)
    assert finished == {path: path.stat().st_ino for path in finished}
    assert_same_run(resumed, gk.run(CROSS, prices(), GRID, **options), "trades")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"source": CROSS.replace("sma", "ema")}, "program"),
        ({"params": {"fast": range(2, 10)}}, "params"),
        ({"lanes": {"fast": [2], "slow": [9]}}, "lanes"),
        ({"fee": 0.002}, r"fee \(0.001 there, 0.002 here\)"),
        ({"trades": True}, r"trades \(not set there"),
        ({"data": prices().assign(Close=prices().Close.mask(lambda c: c == c.iloc[-1], 1.0))}, "data"),
        ({"data": prices().tz_convert("UTC")}, "data"),
    ],
)
def test_a_folder_from_another_job_is_refused_and_left_alone(tmp_path, change, named):
    job = {
        "source": CROSS,
        "data": prices(),
        "params": GRID,
        "fee": 0.001,
        "checkpoint": tmp_path,
        "shards": 2,
    }
    gk.run(**job)
    before = contents(tmp_path)
    with pytest.raises(gk.InputError, match=f"another job, which differs in {named}"):
        gk.run(**{**job, **change})
    assert contents(tmp_path) == before


def test_damaged_and_misplaced_shards_run_again(tmp_path):
    want = gk.run(CROSS, prices(), GRID, checkpoint=tmp_path, shards=6)
    sound = (tmp_path / "shard-0.npz").read_bytes()
    number = want.results.sharpe.to_numpy()[:1].tobytes()
    assert number in sound
    for shard, damaged in enumerate([sound.replace(number, bytes(8)), sound[:-30], b"", b"text", sound]):
        (tmp_path / f"shard-{shard}.npz").write_bytes(damaged)
    with pytest.warns(gk.Notice, match="runs again") as caught:
        got = gk.run(CROSS, prices(), GRID, checkpoint=tmp_path)
    assert len(caught) == 5 and got.figures["resumed_shards"] == 1
    assert_same_run(got, want)


def test_folders_that_cannot_serve(tmp_path):
    def run(folder, **options):
        gk.run(CROSS, prices(), checkpoint=folder, **options)

    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(gk.UsageError, match=r"not a checkpoint, and holds notes\.txt"):
        run(tmp_path)
    with pytest.raises(gk.UsageError, match="cannot use this as a folder"):
        run(tmp_path / "notes.txt")
    with pytest.raises(gk.UsageError, match="no result 'sharp'"):
        run(tmp_path / "new", by="sharp")
    with pytest.raises(gk.UsageError, match="`shards` takes"):
        run(tmp_path / "new", shards=0)
    assert contents(tmp_path) == {"notes.txt": b"mine"}

    run(tmp_path / "new")
    path = tmp_path / "new" / "job.json"
    manifest = json.loads(path.read_text())
    for text, message in [
        (json.dumps({**manifest, "version": 2}), "version 2"),
        (json.dumps({**manifest, "shards": 0}), "damaged"),
        ("[]", "damaged"),
        ("{", "damaged"),
    ]:
        path.write_text(text)
        with pytest.raises(gk.InputError, match=message):
            run(tmp_path / "new")


def run_the_sample(**options):
    """tests/checkpoint/version-1 is this job with shards=3, with shard 1 removed."""
    days = pd.date_range("2024-01-01", periods=8, tz="UTC")
    program = "param n = 1..3; if close > close[n] { long() } else { flat() }"
    data = pd.Series([10, 12, 15, 14, 8, 9, 13, 7], days)
    return gk.run(program, data, fee=0.001, metrics="final_equity", **WHOLE, **options)


def test_a_folder_of_version_1_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "checkpoint" / "version-1", tmp_path / "copy")
    resumed = run_the_sample(checkpoint=folder)
    assert resumed.figures["resumed_shards"] == 2
    assert_same_run(resumed, run_the_sample(), "series", "trades")


def test_a_damaged_header_in_a_shard_makes_it_run_again(tmp_path):
    def run():
        return gk.run("param n = 1..4; result r = n", [1], checkpoint=tmp_path, shards=np.int64(2))

    wanted, path = run(), tmp_path / "shard-1.npz"
    whole = path.read_bytes()
    start = whole.index(b"{'descr'", whole.index(b"results.r"))
    for at in range(start, start + 60, 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 7]) + whole[at + 1 :])
        with pytest.warns(gk.Notice, match="runs again"):
            assert_same_run(run(), wanted)


@pytest.mark.parametrize("options", [{}, {"sample": 70000, "seed": 1}])
def test_shards_of_large_grids_that_differ_only_in_their_requirements(options):
    source = (
        "table t; param a = 1..400; param b = 1..300; require (a + b) % t[0] == 0; result r = 1000 * a + b"
    )
    for divisor, last in ((2, 400), (3, 400), (3, 390)):
        job = {"params": {"a": range(1, last + 1)}, "tables": {"t": [divisor]}, **options}
        wanted = {1000 * a + b for a in range(1, last + 1) for b in range(1, 301) if (a + b) % divisor == 0}
        whole = gk.run(source, [1], **job)
        assert set(whole.results.r) == wanted
        assert_same_run(gk.run(source, [1], shards=7, **job), whole)
        late, early = (gk.run(source, [1], shard=(i, 2), **job).results.r.tolist() for i in (1, 0))
        assert early + late == whole.results.r.tolist()
