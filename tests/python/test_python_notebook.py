"""Runs examples/tour.ipynb. The tests have no network, so a stand-in for yfinance gives random walks."""

import sys
from types import SimpleNamespace

import gk
import pandas as pd
import pytest
from conftest import ROOT
from python_support import prices

BARS = 1000


def download(tickers, start, auto_adjust):
    """As yfinance does it: a level of prices above a level of tickers, both sorted."""
    dates = pd.bdate_range(start, periods=BARS, name="Date")
    frames = {name: prices(BARS, seed).set_axis(dates) for seed, name in enumerate(tickers)}
    frame = pd.concat(frames, axis="columns", names=["Ticker", "Price"])
    return frame.rename(columns=str.title, level="Price").swaplevel(axis="columns").sort_index(axis="columns")


def test_the_tour(tmp_path, monkeypatch):
    pytest.importorskip("plotly", reason="needs the extra `report`")
    nbformat = pytest.importorskip("nbformat", reason="needs the extra `test`")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "yfinance", SimpleNamespace(download=download))
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    nbformat.validate(notebook)
    names = {}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, names)

    sweep, portfolio, search, study = (names[name] for name in ("sweep", "portfolio", "search", "study"))
    assert len(sweep.results) == 5 and sweep.results.sharpe.is_monotonic_decreasing
    assert sorted(portfolio.weights) == sorted(names["tickers"])
    assert (portfolio.weights.iloc[-1] > 0).sum() == portfolio.results.n[0]
    winner = gk.run(search.winners[0], names["spy"][: BARS * 7 // 10], fee=0.0005)
    assert winner.results.trades[0] == search.results.trades[0] >= 30
    assert study.verdict in (tmp_path / "report.html").read_text().lower()
