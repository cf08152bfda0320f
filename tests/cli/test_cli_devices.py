"""--devices and --device. tests/unit/test_cards.c plays the machines that are not at hand."""

import json

import gk
import pytest
from conftest import ROOT, gpu_error

PRICES = ROOT / "examples" / "prices.bin"
SWEEP = "param n = 2..400\nif close > sma(close, n) { long() } else { flat() }\nout x = close[n]"


def test_devices_says_why_a_mode_cannot_run(gkrun):
    facts = {row["name"]: row["text"] for row in json.loads(gkrun("--devices", "--format", "json").stdout)}
    assert facts == gk.devices() and facts["cpu"] == "ready"
    lines = gkrun("--devices").stdout.splitlines()
    assert [line.split() for line in lines] == [f"{name} {text}".split() for name, text in facts.items()]
    for name, text in facts.items():
        if name.startswith(("interp", "jit")):
            mode, _, gpu = name.partition(" on gpu ")
            done = gkrun(
                "-", PRICES, "--mode", mode, "--device", gpu or 0, stdin="result x = close", status=None
            )
            assert done.returncode == 0 if text == "ready" else text in done.stderr
    assert gpu_error() or "gpu 0" in facts


def test_devices_is_not_taken_for_device(gkrun):
    assert "--device chooses" in gkrun("a.gk", PRICES, "--devices", "0,1", status=2).stderr
    assert "commas between, or all" in gkrun("-", PRICES, "--device", "0;1", stdin=SWEEP, status=2).stderr


@pytest.mark.parametrize("options", [[], ["--top", 3, "--by", "sharpe"]])
def test_several_gpus_give_the_same_files(gkrun, mode, options):
    def files(*where):
        outputs = ["--series", "series.npy", "--trades", "trades.csv"]
        printed = gkrun("-", PRICES, *options, *outputs, *where, stdin=SWEEP).stdout
        return printed, *((gkrun.folder / name).read_bytes() for name in outputs[1::2])

    wanted = files("--mode", "cpu")
    assert files("--mode", mode, "--device", "0,0,0") == wanted
    assert files("--mode", mode, "--device", "all") == wanted


def test_python_takes_a_list_of_gpus(gpu):
    spread, alone = (gk.run(SWEEP, PRICES, mode="interp", device=device) for device in ([0, 0], 0))
    assert spread.results.equals(alone.results) and spread.device == f"{alone.device} + {alone.device}"
