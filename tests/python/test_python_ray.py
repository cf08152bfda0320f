"""Sweeps on a real Ray cluster of two nodes, both on this machine."""

import os
import signal

import gk
import pytest
from python_support import CROSS, GRID, assert_same_run, prices

pytestmark = pytest.mark.slow

SYMBOLS = {"a": prices(200, 1), "b": prices(300, 2)}
TOP = {"top": 9, "by": "-trades", "series": True, "trades": True}


@pytest.fixture(scope="module")
def ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # use the loopback address, on any system
        patch.setenv("PYTHONPATH", os.path.dirname(os.path.dirname(gk.__file__)))
        module = pytest.importorskip("ray")
        # With statistics and the dashboard off, this process would still probe for a cloud and report it.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        yield module


@pytest.fixture(scope="module")
def cluster(ray):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
        ray.init(address=cluster.address, log_to_driver=False)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def workers(ray, state="ALIVE"):
    return [actor for actor in ray._private.state.actors().values() if actor["State"] == state]


def once(condition, act):
    """Returns a progress function that calls `act` once, and a list that then gets the fraction done."""
    acted = []

    def watch(done):
        if not acted and condition(done):
            acted.append(done)
            act()

    return watch, acted


def test_a_cluster_is_needed(ray):
    with pytest.raises(gk.UsageError, match=r"ray\.init"):
        gk.run(CROSS, prices(), engine="ray")


def test_workers_get_tables_and_second_symbols_and_give_bins(cluster):
    source = "param n = 2..9; table w; bins h[n] = 0; h[hour % n] += w[bar % 2] * other.close"
    job = {"tables": {"w": [1, 0.5]}, "with_": {"other": prices(seed=3)}, "tz": "Asia/Tokyo"}
    whole = gk.run(source, SYMBOLS, **job)
    assert whole.bins.max().min() > 0
    assert_same_run(gk.run(source, SYMBOLS, engine="ray", shards=3, **job), whole, "bins")


def test_a_portfolio_is_never_parted(cluster):
    source = "param k = 2..9; param n = 1..2; target(xtop(roc(close, k), n) / n)"
    symbols = {name: prices(200, seed) for seed, name in enumerate("abc")}
    job = TOP | {"portfolio": True, "holdings": True}
    whole = gk.run(source, symbols, **job)
    assert whole.results.trades.min() > 0
    assert_same_run(
        gk.run(source, symbols, engine="ray", shards=5, **job), whole, "series", "trades", "weights"
    )


@pytest.mark.parametrize("options", [{}, TOP])
def test_the_cluster_gives_the_bits_of_one_machine(cluster, options):
    got = gk.run(CROSS, SYMBOLS, GRID, engine="ray", **options)
    assert got.figures["shards"] == 16
    assert_same_run(got, gk.run(CROSS, SYMBOLS, GRID, **options), *(["series", "trades"] if options else []))


def test_the_shuffles_of_a_search_are_spread_over_the_workers(cluster):
    options = {"search": 16, "by": "sharpe", "holdout": 0.3, "shuffles": 5, "top": 3}
    spread = gk.run(CROSS, prices(), GRID, engine="ray", **options)
    assert_same_run(spread, gk.run(CROSS, prices(), GRID, **options), "shuffles", "generations")
    assert spread.figures["shards"] == 6


def test_workers_killed_midway_are_replaced(ray, cluster):
    def kill_all():
        for actor in workers(ray):
            os.kill(actor["Pid"], signal.SIGKILL)
            killed.append(actor)

    killed = []
    watch, acted = once(lambda done: done > 0.3, kill_all)
    got = gk.run(CROSS, SYMBOLS, GRID, engine="ray", progress=watch, **TOP)
    assert killed and acted[0] < 0.5
    assert_same_run(got, gk.run(CROSS, SYMBOLS, GRID, **TOP), "series", "trades")


def test_a_stopped_sweep_resumes_on_the_cluster_or_off_it(cluster, tmp_path):
    def stop():
        raise KeyboardInterrupt

    for engine, share in (("ray", 0.25), ("local", 0.5)):
        watch, _ = once(lambda done, share=share: done >= share, stop)
        with pytest.raises(KeyboardInterrupt):
            gk.run(CROSS, SYMBOLS, GRID, engine=engine, checkpoint=tmp_path, progress=watch, **TOP)
    got = gk.run(CROSS, SYMBOLS, GRID, engine="ray", checkpoint=tmp_path, **TOP)
    assert got.figures["resumed_shards"] in (7, 8)
    assert_same_run(got, gk.run(CROSS, SYMBOLS, GRID, **TOP), "series", "trades")


def test_errors_are_as_on_one_machine(cluster):
    with pytest.raises(gk.InputError, match=r"^<program>:1:5: error: unknown name"):
        gk.run("x = clsoe", prices(), engine="ray")
    with pytest.raises(gk.MachineError, match="no GPU for the mode jit"):
        gk.run(CROSS, prices(), engine="ray", mode="jit")
    with (
        pytest.raises(gk.MachineError, match=r"every Ray worker has failed.*would take"),
        pytest.warns(gk.Notice),
    ):
        gk.run("param a = 1..1e6; param b = 1..1e6; result x = a * b", [1], engine="ray")


@pytest.mark.filterwarnings("ignore::gk.Notice")
def test_a_node_lost_midway_leaves_its_shards_to_the_other(ray, cluster):
    def remove_node():
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)

    grid = {"fast": range(2, 50), "slow": range(50, 99)}
    watch, acted = once(lambda done: done > 0 and len(workers(ray)) == 2, remove_node)
    got = gk.run(CROSS, SYMBOLS, grid, engine="ray", shards=300, progress=watch)
    assert acted[0] < 1
    assert_same_run(got, gk.run(CROSS, SYMBOLS, grid))
