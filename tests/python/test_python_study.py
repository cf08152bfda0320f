"""gk.study, against computations from full series of returns."""

import itertools
import math
import tracemalloc

import gk
import numpy as np
import pandas as pd
import pytest
from python_support import assert_same_bits
from study_support import TREND, walk

pytest.importorskip("scipy", reason="needs the extra `report`")


def all_returns(prices, program=TREND, **options):
    """Returns every lane's returns as [bar, lane], with NaN on the first bar."""
    equity = gk.run(program, prices, series=True, **options).arrays["equity"]
    return pd.DataFrame(equity).pct_change().to_numpy()


def sharpe(returns):
    deviation = np.nanstd(returns, axis=0, ddof=1)
    return np.nanmean(returns, axis=0) / np.where(deviation > 0, deviation, np.inf)


def test_the_results_and_the_winner_are_those_of_a_run():
    options = {"fee": 0.001, "from_": "2010-06-01", "to": "2013-01-31"}
    study, plain = gk.study(TREND, walk(), **options), gk.run(TREND, walk(), **options).results
    assert_same_bits(study.results, plain)
    assert study.winner == plain.sharpe.idxmax()
    np.testing.assert_allclose(study.stability.sharpe, plain.sharpe, rtol=1e-9)
    assert study.lane(study.winner).series.equity.iloc[-1] == plain.final_equity[study.winner]
    calmest = gk.study(TREND, walk(), by="-max_drawdown", metrics="trades", **options)
    assert calmest.winner == plain.max_drawdown.idxmin()


def test_an_expression_picks_the_winner():
    param = gk.compile(TREND).params[0]
    study = gk.study(TREND, walk(), by=f"{param} / volatility - trades")
    results = study.results
    assert study.winner == (results[param] / results.volatility - results.trades).idxmax()
    assert study.winner != results.sharpe.idxmax()


@pytest.mark.parametrize("edge", [0, 0.002])
def test_the_deflated_sharpe_ratio_is_vectorbts(monkeypatch, edge):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    pytest.importorskip("vectorbt", reason="needs vectorbt")
    prices = walk(edge=edge)
    study, returns = gk.study(TREND, prices), pd.DataFrame(all_returns(prices)[1:])
    theirs = returns.vbt.returns(freq="1D").deflated_sharpe_ratio()
    assert 0.01 < study.deflated_sharpe < 0.99
    assert study.deflated_sharpe == pytest.approx(theirs[study.winner], rel=1e-9)


def test_luck_is_the_mean_of_the_best_of_independent_trials():
    coin = "param k = 1..400; if sin(k * bar * bar) > 0 { long() } else { short() }"
    studies = [gk.study(coin, walk(300, seed), segments=4) for seed in range(30)]
    best = np.mean([study.results.sharpe.max() for study in studies])
    assert np.mean([study.luck for study in studies]) == pytest.approx(best, rel=0.06)


@pytest.mark.parametrize(
    "params", [{}, {"slow": [30, 30, 60, 150, 2000]}], ids=["plain", "ties and idle lanes"]
)
def test_overfitting_is_what_the_full_series_give(params):
    from scipy.stats import rankdata

    program, prices = TREND.replace("short()", "flat()"), walk(800, seed=2)
    returns = all_returns(prices, program, params=params, fee=0.001)
    segments, logits, pairs = np.arange(800) // 100, [], []
    for half in itertools.combinations(range(8), 4):
        inside, outside = (sharpe(returns[np.isin(segments, half) == side]) for side in (True, False))
        best = inside.round(12).argmax()  # lanes that trade alike differ by rounding
        rank = rankdata(outside.round(12))[best] / (len(outside) + 1)
        logits.append(math.log(rank / (1 - rank)))
        pairs.append((inside[best], outside[best]))
    study = gk.study(program, prices, params, segments=8, fee=0.001, bars_per_year=1)
    assert study.overfitting == pytest.approx(np.mean(np.less(logits, 0) + np.equal(logits, 0) / 2))
    got = study.splits
    np.testing.assert_allclose(np.sort(np.log(got["rank"] / (1 - got["rank"]))), sorted(logits), atol=1e-12)
    np.testing.assert_allclose(np.sort(got[["in_sample", "out_of_sample"]], 0), np.sort(pairs, 0), atol=1e-12)


def test_many_segments_get_a_sample_of_their_splits():
    study = gk.study(TREND, walk(2000, edge=0.004), segments=40)
    assert len(study.splits) == 12870 and study.splits.in_sample.nunique() > 12000
    assert study.verdict == "edge"


def test_random_walks_are_luck_and_a_planted_edge_is_not():
    def outcomes(edge, seeds):
        studies = [gk.study(TREND, walk(1500, seed, edge), segments=10) for seed in range(seeds)]
        return np.mean([s.overfitting for s in studies]), pd.Series([s.verdict for s in studies])

    overfitting, verdicts = outcomes(0, 100)
    assert 0.43 < overfitting < 0.57
    assert (verdicts == "luck").sum() >= 88 and (verdicts == "edge").sum() <= 3
    overfitting, verdicts = outcomes(0.004, 30)
    assert overfitting < 0.15
    assert (verdicts == "luck").sum() == 0 and (verdicts == "edge").sum() >= 27


def test_cross_validation_needs_little_memory():
    study = gk.study(TREND, walk(100), {"fast": "1..50", "slow": "51..150"}, segments=12)
    tracemalloc.start()
    splits = len(study.splits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert splits == 924 and peak < splits * len(study.results) * 8 / 3


@pytest.mark.parametrize("anchored", [False, True])
def test_a_walk_forward_joins_its_choices_and_pays_to_change(anchored):
    program, prices = TREND + "out weight = position * close / equity", walk(800, seed=3)
    costs = {"fee": 0.002, "slippage": 0.001, "cash": 500}
    returns = all_returns(prices, program, **costs)
    weights = gk.run(program, prices, series=True, **costs).arrays["weight"]
    curve, chosen, changes = [500], [], []
    for start in range(200, 800, 40):
        lane = sharpe(returns[0 if anchored else start - 200 : start]).argmax()
        changes.append(abs(weights[start - 1, lane] - (weights[start - 1, chosen[-1]] if chosen else 0)))
        curve += list(curve[-1] * (1 - 0.003 * changes[-1]) * np.cumprod(1 + returns[start:, lane][:40]))
        chosen.append(lane)
    got = gk.study(program, prices, segments=20, anchored=anchored, **costs).walk_forward()
    assert list(got.steps.lane) == chosen and max(changes[1:]) > 1.5
    assert list(got.steps.first_bar) == list(range(200, 800, 40))
    np.testing.assert_allclose(got.steps.cost, 0.003 * np.array(changes), atol=1e-14)
    np.testing.assert_allclose(got.equity, curve, rtol=1e-11)
    assert got.equity.index.equals(prices.index[199:])


@pytest.mark.parametrize("anchored", [False, True])
def test_later_prices_never_change_a_choice(anchored):
    before = gk.study(TREND, walk(), segments=8, fee=0.001).walk_forward(3, anchored)
    changed = 0
    for segment, start in before.steps.first_bar.items():
        prices = walk()
        prices.iloc[start:] = walk(seed=segment, edge=0.003).iloc[start:]
        after = gk.study(TREND, prices, segments=8, fee=0.001).walk_forward(3, anchored)
        known = ["lane", "in_sample", "cost"]
        assert_same_bits(after.steps.loc[:segment, known], before.steps.loc[:segment, known])
        assert after.equity[: prices.index[start - 1]].equals(before.equity[: prices.index[start - 1]])
        changed += not after.steps.lane.equals(before.steps.lane)
    assert changed >= 2


def test_neighbours_are_within_a_step_in_every_parameter():
    got = gk.study(TREND, walk(), {"slow": [70, 10, 15, 40, 100]}).stability
    steps = got[["fast", "slow"]].rank(method="dense").to_numpy()
    want = [got.sharpe[np.abs(steps - own).max(axis=1) <= 1].mean() for own in steps]
    np.testing.assert_allclose(got.neighbours, want, atol=1e-12)


def test_neighbours_in_a_sample_are_the_nearest():
    got = gk.study(TREND, walk(), {"fast": "1..200", "slow": "1..900"}, sample=60, seed=1).stability
    steps = got[["fast", "slow"]].rank(method="dense")
    places = (steps / steps.max()).to_numpy()
    want = [got.sharpe[np.hypot(*(places - own).T).argsort()[:5]].mean() for own in places]
    assert len(got) == 60 and np.isclose(got.neighbours, want).mean() > 0.9  # the rest have ties


def check_symbols(data):
    study, plain = gk.study(TREND, data, no_adjust=True), gk.run(TREND, data, no_adjust=True).results
    want = plain.groupby(["fast", "slow"]).sharpe.transform("median")
    np.testing.assert_allclose(study.stability["median"], want, rtol=1e-9)
    assert study.winner == plain.sharpe.idxmax()
    return study


def test_several_symbols():
    data = {"a": walk(600, 1), "b": walk(900, 2, 0.004), "c": walk(700, 3, freq="D")}
    study = check_symbols(data)
    alone = gk.study(TREND, data["b"])
    assert study.overfitting == alone.overfitting and study.luck > alone.luck
    assert study.walk_forward().equity.equals(alone.walk_forward().equity)
    assert study.walk_forward(symbol="c").equity.equals(gk.study(TREND, data["c"]).walk_forward().equity)
    with pytest.raises(gk.UsageError, match="there is no symbol 'd'; the study has 'a', 'b', 'c'"):
        study.walk_forward(symbol="d")


def test_a_basket_of_shares(shared_data):
    study = check_symbols(sorted((shared_data / "prices" / "basket").glob("*.csv")))
    assert study.stability.symbol.nunique() == 6


def test_a_population_with_a_faulty_line():
    lines = ["long(", *(f"if close > sma(close, {n}) {{ long() }} else {{ short() }}" for n in (5, 20, 60))]
    with pytest.warns(gk.Notice, match="<population>:1"):
        study = gk.study(lines, walk(), fee=0.01)
    steps = study.walk_forward().steps
    assert (steps.in_sample < 0).any() and (steps.program > 1).all()
    assert study.lane(study.winner).results.sharpe[0] == study.results.sharpe.max()


def test_a_lone_lane_has_no_luck_and_no_overfitting():
    study = gk.study(TREND, walk(edge=0.004), {"fast": 2, "slow": 20})
    assert study.luck == 0 and math.isnan(study.overfitting) and study.verdict == "edge"


def test_shards_and_later_changes_to_the_data_change_nothing():
    prices = walk()
    study = gk.study(TREND, prices, shards=3)
    prices.iloc[:] = 1.0
    assert study.walk_forward().equity.equals(gk.study(TREND, walk()).walk_forward().equity)


@pytest.mark.parametrize(
    ("program", "options", "kind", "message"),
    [
        (TREND, {"segments": 26}, gk.InputError, "200 bars are too few for 26 segments, which need 208"),
        (
            "param n = 300..309; if close > sma(close, n) { long() }",
            {},
            gk.InputError,
            "none of the 10 lanes traded",
        ),
        ("x = close", {}, gk.InputError, "the program places no order"),
        (TREND, {"segments": 7}, gk.UsageError, "an even number, at least 4; got 7"),
        (TREND, {"train": 16}, gk.UsageError, "from 1 to 15; got 16"),
        (TREND, {"top": 5}, gk.UsageError, "a study takes no `top`"),
        (TREND, {"by": "profit"}, gk.UsageError, "no result 'profit'"),
    ],
)
def test_what_is_refused(program, options, kind, message):
    with pytest.raises(kind, match=message):
        gk.study(program, walk(200), **options)
