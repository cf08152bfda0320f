"""gk-report, the charts, and the page in Chromium."""

import importlib.util
import io
import re
import resource
import shutil

import gk
import numpy as np
import pytest
from conftest import ROOT
from gk._report_command import main
from study_support import TREND, walk

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("plotly"), reason="needs the extra `report`")

CHARTS = ["equity", "walk_forward", "parameters", "splits", "drawdown", "trades"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "trend.gk").write_text(TREND)
    walk(edge=0.004).to_csv(tmp_path / "prices.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (path := shutil.which("chromium")):
        pytest.skip("needs Chromium, as from Debian's package chromium")
    with playwright.sync_playwright() as driver:
        # No name resolves, so that the browser itself stays off the network.
        yield driver.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a study's page. Afterwards it checks that the page logged no error and made no request."""
    page, path, events = browser.new_page(offline=True), tmp_path / "page.html", []
    page.set_default_timeout(600_000)
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: events.append(request.url))

    def open_page(study):
        study.report(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert events == [path.as_uri()]


def test_the_page_draws_its_charts_and_sorts_its_table(show):
    study = gk.study(TREND, walk(edge=0.004), fee=0.001)
    page = show(study)
    assert page.inner_text("h1") == "The winner looks like more than luck"
    assert f"{study.deflated_sharpe:.1%}" in page.inner_text(".tests")
    for chart in CHARTS:
        assert page.locator(f"#{chart} :is(.js-line, .point, .hm image)").count() > 0, chart
    assert page.locator("#trades .point").count() == 2 * study.results.trades[study.winner]
    assert page.text_content("code") == TREND and "fee\n0.001" in page.inner_text("dl")
    buttons = page.eval_on_selector_all(".modebar-btn", "all => all.map(button => button.dataset.title)")
    assert "Zoom" in buttons and not re.search("cloud|share|studio", " ".join(buttons), re.IGNORECASE)

    best = study.results.nlargest(20, "sharpe").slow.astype(int)
    for want in (list(best), sorted(best, reverse=True), sorted(best)):
        assert list(map(int, page.locator("#lanes td:nth-child(2)").all_inner_texts())) == want
        page.click("#lanes th:nth-child(2) button")


def test_the_users_text_stays_text(show):
    names = ["<script>", "</script><img src=x onerror=alert(1)> $title &amp;"]
    source = f"# </code></pre><script>alert(2)</script>\n{TREND}"
    program = gk.compile(source, name="</title><b>.gk")
    page = show(gk.study(program, {name: walk(400, seed=1) for name in names}, segments=4))
    assert page.title() == "</title><b>.gk on <script>, the best of 2 symbols"
    assert set(page.locator("#lanes td:first-child").all_text_contents()) == set(names)
    assert page.text_content("code") == source and page.locator("img").count() == 0
    assert names[1] in page.inner_text("dl")


def test_the_page_of_one_lane_that_is_ruined_on_bars_without_times(show):
    close = np.r_[np.linspace(10, 40, 100), np.nan, np.full(99, 40.0)]
    page = show(gk.study("short()", close, bars_per_year=252))
    assert page.inner_text("h1") == "The winner did not make money"
    assert page.locator(".js-plotly-plot").count() == 4


def test_a_million_bars_make_a_small_page_that_keeps_the_extremes():
    prices = 100 + walk(1_000_000, freq="min").diff().fillna(0).clip(-1, 1)
    study = gk.study(TREND, prices, {"fast": [2, 3], "slow": 30}, segments=4)
    assert study.results.trades.min() > 10_000 and len(study.report().encode()) < 6e6
    deepest = study.plot("drawdown").data[1].y.min()
    assert -deepest == pytest.approx(study.results.max_drawdown[study.winner])


def test_a_large_grid_makes_a_small_heat_map_that_keeps_the_best():
    program = "param a = 1..330; param b = 1..250; param c = 1..2; target(sin(a * bar + b) / c)"
    study = gk.study(program, walk(40), segments=4)
    cells = study.plot("parameters").data[0].z
    assert cells.shape == (84, 83) and cells.max() == pytest.approx(study.results.sharpe.max())
    assert len(study.report().encode()) < 6e6


def test_plot():
    study = gk.study(TREND, walk(), {"fast": 2}, fee=0.001, from_="2011-01-01")
    held, winner = study.plot().data
    assert held.y[-1] == gk.run("long()", walk(), fee=0.001, from_="2011-01-01").results.final_equity[0]
    assert winner.y[-1] == study.results.final_equity[study.winner]
    assert winner.x[0] == np.datetime64("2011-01-03")
    assert study.plot("parameters").data[0].z.shape == (1, 7)
    with pytest.raises(gk.UsageError, match="`chart` takes one of: equity"):
        study.plot("pie")


def test_the_command_writes_what_python_does(folder, capsys):
    words = "trend.gk --fee 0.001 prices.csv -p fast=2,3 --sample 9 --from 2010-03-01 --anchored --top 5"
    assert main([*words.split(), "--by=-trades", "-o", "out.html"]) == 0
    options = {"sample": 9, "fee": 0.001, "from_": "2010-03-01", "anchored": True, "by": "-trades"}
    study = gk.study("trend.gk", "prices.csv", {"fast": [2, 3]}, **options)
    same = (folder / "out.html").read_text("utf-8") == study.report(top=5)
    assert same and "The best of 9 lanes by -trades" in capsys.readouterr().out


def test_the_command_takes_gkruns_options(capsys):
    table = (ROOT / "cli" / "options.def").read_text()
    names = re.findall(r'OPTION\(\w+, +(?:JOB|ACCOUNT|READER), +\S+ +"([a-z-]+)"', table)
    with pytest.raises(SystemExit):
        main(["--help"])
    assert len(names) > 20 and set(names) <= set(re.findall(r"--([a-z-]+)", capsys.readouterr().out))


def test_the_command_reports_a_populations_faulty_line(folder, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("long(\n\nlong(0.5)\nshort(0.5)\n"))
    assert main(["--programs", "-", "prices.csv"]) == 1
    assert capsys.readouterr().err.startswith("<stdin>:1:")
    assert re.search(r"<code>(long|short)\(0.5\)</code>", (folder / "report.html").read_text("utf-8"))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "gk-report: there is no DATA"),
        ("missing.csv", 1, "missing.csv: error: "),
        (
            "prices.csv --to 2010-02-01",
            1,
            "21 bars are too few for 16 segments, which need 128; use more data or fewer --segments",
        ),
        ("prices.csv --max-leverage 0.1", 1, "trend.gk: error: none of the 45 lanes traded"),
        ("prices.csv --max-leverage x", 2, "gk-report: --max-leverage takes a number above 0"),
        ("prices.csv -p fast", 2, "-p takes NAME=VALUES"),
        ("prices.csv --top 0", 2, "--top takes a whole number from 1 to 1000"),
        ("prices.csv -o missing/out.html", 2, "missing/out.html: error: there is no such folder"),
        ("prices.csv -o prices.csv", 2, "the page would overwrite an input"),
    ],
)
def test_what_the_command_refuses(folder, capsys, words, status, message):
    assert main(["trend.gk", *words.split()]) == status
    assert message in capsys.readouterr().err and not (folder / "report.html").exists()


def test_a_page_that_does_not_fit_leaves_the_old_one(tmp_path):
    found = gk.study(TREND, walk())
    (path := tmp_path / "r.html").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(gk.MachineError, match="cannot write"):
            found.report(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
