"""The strategies in examples/ and the tutorial."""

import re
import shlex
import subprocess

import pytest
from cli_support import on_terminal, put
from conftest import ROOT
from market import random_bars, run


@pytest.mark.parametrize("name", ["reversion", "breakout", "bands", "volatility", "calendar"])
def test_an_example_trades_without_a_warning(gkrun, name):
    results = run(gkrun, (ROOT / "examples" / f"{name}.gk").read_text(), random_bars(2000, 1))
    assert results.attrs["notices"] == ""
    assert len(results) > 5
    assert results.trades.min() > 0
    assert results.sharpe.nunique() == len(results)


def shown_by(gkrun, command):
    if command.startswith("gkrun "):
        return on_terminal(gkrun, *shlex.split(command)[1:])
    return subprocess.check_output(command, shell=True, cwd=gkrun.folder, text=True)


def test_the_tutorial_shows_what_its_commands_print(gkrun, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    page = (ROOT / "docs" / "tutorial.md").read_text()
    (gkrun.folder / "examples").symlink_to(ROOT / "examples")
    for name, source in re.findall(r"`(\w+\.gk)`:\n\n```gk\n(.*?)```", page, re.DOTALL):
        put(gkrun, name, source)
    steps = re.findall(r"^\$ ([^\n]*)\n(.*?)(?=^\$ |^```)", page, re.DOTALL | re.MULTILINE)
    assert len(steps) > 5
    for command, output in steps:
        assert shown_by(gkrun, command).split() == output.split(), command
