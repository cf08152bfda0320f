"""Populations through the command. cases/populations.gk and the random populations check their values."""

import numpy as np
import pytest
from cli_support import BARS, frame, put


def test_lines_with_different_kinds_of_order_keep_their_trades(gkrun):
    lines = ["if bar % 2 { flat() } else { long() }", "long(sl = close - 1)", "order(bar % 2 ? -2 : 2)"]
    bars = put(gkrun, "bars.csv", BARS)
    gkrun("--programs", put(gkrun, "lines.txt", "\n".join(lines)), bars, "--trades", "together.csv")
    together = frame((gkrun.folder / "together.csv").read_text())
    for number, line in enumerate(lines, 1):
        gkrun("-", bars, "--trades", "alone.csv", stdin=line)
        alone = frame((gkrun.folder / "alone.csv").read_text())
        assert (
            len(alone)
            and together[together.program == number][alone.columns].to_numpy().tolist()
            == alone.to_numpy().tolist()
        )


@pytest.mark.parametrize("ranking", [(), ("--by=-x",)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_lane_has_its_own_digits_whatever_runs_beside_it(gkrun, ranking, order):
    lines = put(
        gkrun,
        "lines.txt",
        "\n".join(["precision f32; result x = close / 3", "result x = close / 3"][::order]),
    )
    np.save(gkrun.folder / "b.npy", np.ones(1))
    program = put(gkrun, "p.gk", "result x = close")
    np.save(gkrun.folder / "c.npy", np.array([0.1], "f4"))
    np.save(gkrun.folder / "d.npy", np.array([1 / 3]))
    for job in (("--programs", lines, "b.npy"), (program, *["c.npy", "d.npy"][::order])):
        whole = gkrun(*job, *ranking).stdout.split()[1:]
        shards = [gkrun(*job, *ranking, "--shard", f"{i}/2").stdout.split()[1] for i in range(2)]
        assert sorted(whole) == sorted(shards) and any(row.endswith(",0.3333333333333333") for row in whole)


def test_the_best_lines_keep_their_trades(gkrun):
    lines = put(gkrun, "lines.txt", "if bar % 2 { flat() } else { long() }\nlong(sl = close - 1)")
    done = gkrun(
        "--programs", lines, put(gkrun, "a.csv", BARS), "--top", 2, "--by=trades", "--trades", "t.csv"
    )
    listed = frame((gkrun.folder / "t.csv").read_text()).program.value_counts().to_dict()
    assert listed == frame(done.stdout).set_index("program").trades.to_dict()


def test_a_line_that_lacks_an_out_is_faulty_before_it_can_win(gkrun):
    lines = put(gkrun, "lines.txt", "result x = close; out y = close\nresult x = open")
    done = gkrun(
        "--programs", lines, put(gkrun, "a.csv", BARS), "--top", 1, "--by=-x", "--series", "s.csv", status=1
    )
    assert "lines.txt:2:1: error: this program lacks an output" in done.stderr
    assert frame((gkrun.folder / "s.csv").read_text()).y.notna().all()


def test_lines_that_read_other_columns_pass_a_check_without_data(gkrun):
    lines = put(
        gkrun, "lines.txt", "result x = close\nresult x = close + open\nresult x = sma(buf7, 3) + hour"
    )
    assert "error" not in gkrun("--programs", lines, "--check").stderr
