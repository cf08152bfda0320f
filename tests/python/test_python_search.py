"""Searches from Python: winners as programs, shuffles, checkpoints, the report, and trials of honesty."""

import random
import re
import shutil
import sys

import gk
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from gk._report_command import main
from python_support import CROSS, GRID, assert_same_bits, assert_same_run, prices

sys.path += [str(ROOT / "bench"), str(ROOT / "tests" / "reference")]
import honesty
import tree
from programs import Author
from write_cases import random_data

pytestmark = pytest.mark.filterwarnings("ignore::gk.Notice")

RULES, ALPHAS = (ROOT / "examples" / name for name in ("rules.gk", "alphas.gk"))
SEARCH = {"search": 512, "by": "sharpe - max_drawdown", "where": "trades >= 3", "top": 3, "holdout": 0.3}
PANEL = {f"S{seed}": prices(200, seed) for seed in range(6)}

SPACES = [
    "fn f(x, n = between(1, 3)) { y = choose(x, -x, x[n]); return y[1] + y }\nout a = f(close) - f(open, 2)",
    "x = close; x = choose(x * 2, x[1], x)[choose(0, 1)]; out x",
    "var s = 0; t = 0; if choose(0, 1) { s += close; t = 1 } else if choose(0, 1, close > 100) { t = 2 }\n"
    "out s; out t",
    "k = between(1, 3); s = 0; for i in 0..k { s += close[i] * (k > 1 ? 2 : -i) }\nout s",
    "param p = 1..2; table w = [3, -4.5]; require p > 0; unused = w[0]\n"
    "out y = choose(w[p - 1], 1e-30) - -(1 - p)",
    "buf5 = sma(buf0, 2); buf6 = buf5 * 2; out y = buf[choose(0, 5, 6)] / buf[between(1, 2)]",
    "a = close - (open - low); b = -(a % choose(2, 3))\ny = choose(not a > b, (a or 0) + 1, a > 1 ? b : 2)",
    "fn act(x) { if x > choose(90, 110) { long(sl_frac = choose(0.01, 0.1)) } }\n"
    "if choose(0, 1) { act(close) }\nif choose(1, close > open) and bars_held > 2 { flat() }",
    "when close > open { m = sma(close, between(2, 3)) }\nout m",
    "fn two(x) { return x + choose(1, 2), x * choose(close, 2) }\n"
    "a, b = two(open); out y = choose(a, b, 0.1)",
    "when close > open { if choose(0, 1) { w = 1 } }\nout y = w; w = nz(w) + 2",
    "bins h[4]; h[choose(0, 2)] += 1; result r = choose(bar, nan, xrank(close))",
]


def assert_same_outputs(alone, lane):
    if lane.program.results:
        assert_same_bits(alone.results.drop(columns=alone.keys), lane.results.drop(columns=lane.keys))
    if lane.program.outs or lane.program.is_strategy:
        assert_same_bits(alone.series, lane.series)


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("source", SPACES)
def test_each_lane_as_a_plain_program_gives_the_same_bits(source, precision):
    bars, program = prices(30), gk.compile(source)
    kept = {"series": bool(program.outs) or program.is_strategy}
    every = gk.run(program, bars, sample=12, precision=precision, **kept)
    for row, text in enumerate(every.winners):
        assert "choose" not in text and "between" not in text and "unused" not in text
        assert_same_outputs(gk.run(text, bars), every.lane(row))


class Chooser(Author):
    """Writes random programs in which some values are choices."""

    def value(self, scope, depth):
        if depth > 0 and not (scope.counters or scope.data_counters) and self.chance(0.15):
            return tree.Op("choose", [self.value(scope, depth - 1) for _ in range(self.rng.randint(2, 3))])
        return super().value(scope, depth)


def replays(seed):
    """Checks some lanes of a random program, and gives whether it ran. Not all are valid with choices."""
    rng = random.Random(seed)
    program = Chooser(rng, rng.choice([3, 8, 20]), 4, stateless=False, calendar=False).write()
    bars = random_data(rng, 20)[0]
    options = {"tables": {name: program.tables[name] for name in program.from_job}, "mode": "cpu"}
    try:
        space = gk.compile(re.sub(r"(?m)^require.*", "", tree.text(program)))
        every = gk.run(space, bars, sample=3, series=bool(space.outs), **options)
    except gk.InputError:
        return False
    for row, text in enumerate(every.winners):
        assert_same_outputs(gk.run(text, bars, mode="cpu"), every.lane(row))
    return True


def test_so_does_each_lane_of_random_programs():
    assert sum(map(replays, range(200))) > 100


def test_a_plain_program_has_the_users_names_and_nothing_else():
    source = """
fn condition(n) { return choose(close > sma(close, n), rsi(close, n) < choose(20, 30)) }
trend = ema(close, 100)
dip = condition(between(2, 9))
if choose(close > trend, 1) and dip { long() }
"""
    found = gk.run(
        source, prices(), lanes={"choice_1": [5], "choice_2": [1], "choice_3": [30], "choice_4": [1]}
    )
    assert found.winners == ["dip = rsi(close, 5) < 30\nif dip != 0 { long() }\n"]


def test_a_shuffle_keeps_each_bars_shape_and_gap_with_one_order_for_all_symbols():
    source = "out gap = open / close[1]; out reach = high / low; out v = volume; out c = close; result r = 0"
    options = {"series": True, "portfolio": True, "holdout": 0.25}
    real, shuffled = (gk.run(source, PANEL, shuffle=k, **options).arrays for k in (0, 1))
    order = [list(real["v"][:, 0]).index(volume) for volume in shuffled["v"][:, 0]]
    assert sorted(order) == list(range(150)) != order
    for name in ("gap", "reach", "v"):
        np.testing.assert_allclose(shuffled[name], real[name][order], 1e-12)
    np.testing.assert_allclose(shuffled["c"][-1], real["c"][-1], 1e-12)


def test_the_p_value_counts_the_searches_that_did_as_well(tmp_path):
    found = gk.run(RULES, prices(), shuffles=4, winners=tmp_path / "best", **SEARCH)
    best = [gk.run(RULES, prices(), shuffle=k, **SEARCH).results["score"][0] for k in range(1, 5)]
    assert list(found.shuffles["best"]) == best
    assert list(found.results["p_value"]) == [
        (1 + (np.array(best) >= s).sum()) / 5 for s in found.results["score"]
    ]
    assert found.generations.iloc[-1].tolist() == [512, found.results["score"][0]]
    assert (tmp_path / "best" / "3.gk").read_text() == found.winners[2]
    with pytest.raises(gk.UsageError, match="could overwrite this program"):
        gk.run(tmp_path / "best" / "3.gk", prices(), winners=tmp_path / "best")
    with pytest.raises(gk.UsageError, match="at most 10000 programs"):
        gk.run(RULES, prices(), winners=tmp_path / "best")


@pytest.mark.parametrize("options", [{}, {"by": "cagr / max_drawdown", "top": 4, "holdout": 0.3}])
def test_shards_merge_by_an_expression_even_where_some_keep_no_lane(options):
    options = {"where": "fast > 4 and fast < 8", "series": True, "trades": True, **options}
    whole = gk.run(CROSS, prices(), GRID, **options)
    assert_same_run(gk.run(CROSS, prices(), GRID, shards=8, **options), whole, "series", "trades")
    with pytest.raises(gk.InputError, match="no lane meets `where` 'fast > 8', of the 24 that ran"):
        gk.run(CROSS, prices(), GRID, shards=8, where="fast > 8")


def interrupt_at(fraction):
    def watch(done):
        if done >= fraction:
            raise KeyboardInterrupt

    return watch


def test_a_search_gives_its_winners_so_far_and_resumes_from_a_checkpoint(tmp_path):
    bars, options = prices(1500), {**SEARCH, "search": 2**15, "mode": "cpu", "threads": 1}
    early = gk.run(RULES, bars, checkpoint=tmp_path, progress=interrupt_at(0.02), optimize=False, **options)
    assert early.figures["stopped"] and len(early.results) == 3
    assert 0 < early.figures["lanes"] < 2**15
    resumed, whole = gk.run(RULES, bars, checkpoint=tmp_path, **options), gk.run(RULES, bars, **options)
    assert_same_run(resumed, whole, "generations")
    assert resumed.figures["lane_bars"] < whole.figures["lane_bars"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.json", "shard-0.npz"]


@pytest.mark.parametrize(("source", "data", "options"), [
    (RULES, prices(), SEARCH),
    (ALPHAS, PANEL, {"search": 64, "by": "-max_drawdown", "portfolio": True}),
    (CROSS, prices(), {"params": GRID, "by": "sharpe", "where": "sharpe > 0"}),
])  # fmt: skip
def test_shuffles_as_shards_give_the_same_p_values(tmp_path, source, data, options):
    whole = gk.run(source, data, shuffles=3, **options)
    for resumed in (0, 4):
        parts = gk.run(source, data, shuffles=3, checkpoint=tmp_path, **options)
        assert_same_run(parts, whole, "shuffles")
        assert parts.figures["resumed_shards"] == resumed


STORED = ROOT / "tests" / "checkpoint" / "search-1"


def stored_search(**options):
    bars = {"close": 100.0 + np.arange(2000) ** 2 % 37}
    source = (
        "if close > sma(close, between(2, 999)) and close < close[between(1, 999)] { long() } else { flat() }"
    )
    return gk.run(source, bars, search=2**14, by="sharpe", bars_per_year=252, **options)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stored_search_resumes_or_else_starts_again(tmp_path, recwarn, damaged):
    state = shutil.copytree(STORED, tmp_path / "search") / "shard-0.state"
    if damaged:
        state.write_bytes(state.read_bytes()[:-9])
    resumed, whole = stored_search(checkpoint=state.parent), stored_search()
    assert resumed.figures["lanes"] == 2**14 and resumed.generations["best"].is_monotonic_increasing
    assert resumed.generations["best"].iloc[-1] == resumed.results["sharpe"][0]
    assert (resumed.figures["lane_bars"] == whole.figures["lane_bars"]) == damaged
    assert any("so the search starts again" in str(notice.message) for notice in recwarn) == damaged


def test_noise_seldom_passes_and_a_plant_is_found():
    """bench/honesty.py runs these at full size."""
    assert honesty.false_alarms(10) <= 2
    assert honesty.recovered(5) >= 4
    evolved, sampled = honesty.deep_scores(honesty.DEEP[0], 0, 4096)
    assert evolved >= sampled


def test_the_verdict_rests_on_the_shuffles_and_the_holdout():
    plant, _ = honesty.with_sharpe([(1, 6), (2, 30)], 4, 2000, 0)
    noise, _ = honesty.planted([(1, 6), (2, 30)], 0, 2000, 0)
    studies = [gk.study_search(honesty.PAIRS, bars, search=512) for bars in (plant, noise)]
    assert [study.verdict for study in studies] == ["edge", "luck"]
    studies[0].ambiguity = 0.2
    del studies[0].verdict
    assert studies[0].verdict == "unclear"


@pytest.mark.parametrize("job", [[str(RULES), "bars.csv"], [str(ALPHAS), "panel.csv", "--portfolio"]])
def test_gk_report_takes_a_search(tmp_path, monkeypatch, capsys, job):
    pytest.importorskip("plotly")
    monkeypatch.chdir(tmp_path)
    prices().to_csv("bars.csv")
    pd.concat(PANEL, names=["symbol"]).to_csv("panel.csv")
    options = [
        "--search",
        "256",
        "--where",
        "trades > 2 # <b>",
        "--shuffles",
        "3",
        "--winners",
        "best",
        "--top",
        "2",
    ]
    assert main([*job, *options]) == 0
    assert "on 3 shuffles of the bars" in capsys.readouterr().out
    page = (tmp_path / "report.html").read_text().rpartition("</head>")[2]
    for part in ("equity", "shuffles", "generations", "holdout", "winners"):
        assert f'id="{part}"' in page
    assert "Winner 2" in page and "holdout_sharpe" in page and "# &lt;b&gt;" in page
    assert (tmp_path / "best" / "2.gk").exists()
    assert main([*job, *options, "--train", "2"]) == 2
