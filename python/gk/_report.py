"""A study as one HTML page. Whatever goes into report.html is escaped here, or is a chart."""

import math
import os
import string
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from ._charts import MOST_SYMBOLS, MOST_TRADES, charts_of, draw, draw_search, varied_params
from ._errors import UsageError
from ._files import as_path, write_whole
from ._library import Array
from ._search_study import SIGNIFICANT, SearchStudy
from ._statistics import sharpe_of
from ._study import CONFIDENT, MOST_AMBIGUITY, RARELY_OVERFIT, Study, WalkForward, returns_of

_MOST_ROWS = 1000
_LONGEST_OPTION, _LONGEST_PROGRAM = 500, 100_000
_CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
_FORMATS = {
    **dict.fromkeys(["total_return", "cagr", "max_drawdown", "win_rate", "exposure", "volatility"], ",.1%"),
    **dict.fromkeys(
        ["sharpe", "sortino", "profit_factor", "calmar", "turnover", "neighbours", "median"], ".2f"
    ),
    **{"in_sample": ".2f", "out_of_sample": ".2f", "cost": ".3%", "final_equity": ",.0f", "trades": ",.0f"},
}
_HEADLINES = {
    "edge": "The winner looks like more than luck",
    "unclear": "The evidence is mixed",
    "luck": "The winner cannot be told from luck",
}

Column = tuple[str, Array, str]  # its name, its values and their format


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} …"


def _td(value: object, form: str) -> str:
    if not form:
        return f"<td>{escape(str(value))}</td>"
    number = float(np.asarray(value))
    if math.isnan(number):
        return '<td data-number="">&ndash;</td>'
    return f'<td data-number="{str(number).replace("inf", "Infinity")}">{number:{form}}</td>'


def _table(columns: Iterable[Column]) -> str:
    names, values, forms = zip(*columns, strict=True)
    head = "".join(f"<th><button>{escape(name)}</button></th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_td, row, forms))}</tr>" for row in zip(*values, strict=True))
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _section(title: str, caption: str, body: str, name: str = "") -> str:
    label = f' id="{name}"' if name else ""
    return f"<section{label}><h2>{title}</h2><p>{caption}</p>{body}</section>"


def _chart(name: str, figure: Any) -> str:
    return str(figure.to_html(full_html=False, include_plotlyjs=False, div_id=name, config=_CONFIG))


def _keys(study: Study, rows: Array) -> list[Column]:
    labelled = "symbol" if len(study._studied) > 1 else None
    return [(name, values[rows], "" if name == labelled else ".12g") for name, values in study._keys.items()]


def _best_lanes(study: Study, top: int) -> str:
    rows = study._ranking[:top]
    stability = [(name, values) for name, values in study._stability.items() if name != "sharpe"]
    results = [
        (name, v[rows], _FORMATS.get(name, ".6g")) for name, v in [*study._results.items(), *stability]
    ]
    return _table([*_keys(study, rows), *results])


def _steps(study: Study, walked: WalkForward) -> str:
    steps, dates = walked.steps, study._winning_symbol().dates
    ends = [(name, steps[f"{end}_bar"].to_numpy()) for name, end in [("from", "first"), ("to", "last")]]
    spans = [
        (n, bars, ".0f") if dates is None else (n, dates[bars].astype(str).to_numpy(), "") for n, bars in ends
    ]
    figures = [
        (n, steps[n].to_numpy(), _FORMATS[n]) for n in ("in_sample", "out_of_sample", "total_return", "cost")
    ]
    return _table([*spans, *_keys(study, steps["lane"].to_numpy()), *figures])


def _winner(study: Study) -> str:
    keys = _keys(study, np.array([study.winner]))
    return ", ".join(f"{name} = {values[0]:{form}}" for name, values, form in keys)


def in_words(study: Study) -> tuple[str, str]:
    """The verdict as a headline, and a paragraph."""
    lanes, sharpe, walked = len(study._sharpe), study._sharpe[study.winner], study.walk_forward()
    holding = study._sharpe_inputs(returns_of(study.buy_and_hold.arrays["equity"]), study._symbol)
    held = sharpe_of(holding) * study._root_of_year(study._symbol)
    if lanes > 1:
        ranked = f" by {study._by}" if study._by else ""
        text = (
            f"The best of {lanes:,} lanes{ranked} ({_winner(study)}) has a Sharpe ratio of {sharpe:.2f}. "
            f"Luck alone would give the best of so many about {study.luck:.2f}. "
            f"Choosing from the past only, a segment at a time, gave {walked.sharpe:.2f}. "
        )
    else:
        text = (
            f"The one lane has a Sharpe ratio of {sharpe:.2f}, and {walked.sharpe:.2f} after the training "
            "span. If you tried other settings first, study them all together. "
        )
    baseline = "Equal weights" if study._calendar else "Buying and holding"
    text += f"{baseline} gave {held:.2f}" + (", which is no worse." if held >= sharpe else ".")
    if study.ambiguity > MOST_AMBIGUITY:
        bars = math.ceil(100 * study.ambiguity - 1e-9)
        text += (
            f" For every 100 trades, {bars} bars could have filled in more than one way. Each was taken at "
            "its worst, so shorter bars may show the strategy to be better."
        )
    return _HEADLINES[study.verdict] if sharpe > 0 else "The winner did not make money", text


def _test(title: str, value: float, passed: bool, mark: str, meaning: str) -> str:
    state, word = ("pass", "passes") if passed else ("fail", "fails")
    figure = f"{value:.1%}"
    if math.isnan(value):
        state, word, figure = "none", "not defined here", "&ndash;"
    return (
        f'<div class="test {state}"><h3>{title}</h3><b>{figure}</b> <span>{word}</span>'
        f"<p>{meaning} To pass: {mark}.</p></div>"
    )


def _tests(study: Study, walked: WalkForward) -> str:
    deflated, overfit = study.deflated_sharpe, study.overfitting
    high, low = f"{CONFIDENT:.0%} or more", f"{RARELY_OVERFIT:.0%} or less"
    beats_luck = "The confidence that the winner beats the best that luck would give."
    falls_back = "How often the best lane in half of the data is below the median in the rest."
    earns = "The confidence that choosing from the past only makes money."
    return (
        _test("Deflated Sharpe ratio", deflated, deflated >= CONFIDENT, high, beats_luck)
        + _test("Probability of overfitting", overfit, overfit <= RARELY_OVERFIT, low, falls_back)
        + _test("Walk forward", walked.confidence, walked.confidence >= CONFIDENT, high, earns)
    )


def _charts(study: Study) -> str:
    trades = len(study.lane(study.winner)._part.trades["profit"])
    marked = f"The {MOST_TRADES:,} largest of {trades:,}" if trades > MOST_TRADES else f"All {trades:,}"
    span = (
        "all earlier segments" if study._anchored else f"the last {study._train} of {study._count} segments"
    )
    sections = {
        "equity": ("Equity", "The winner was chosen on these same bars, which flatters it."),
        "walk_forward": ("Walk forward", f"Each segment is traded with the best lane of {span}."),
        "parameters": ("Parameters", "The best lane in each cell. Trust a plateau more than a spike."),
        "splits": (
            "In sample against out of sample",
            "Each point is the best lane in one half of the segments.",
        ),
        "drawdown": ("Drawdown", "How far the equity was below its peak."),
        "trades": ("Trades", f"{marked} of the winner's closed trades."),
    }
    if study._calendar:
        traded = f"It traded {study.turnover:.1f} times its equity a year."
        sections["holdings"] = ("Holdings", f"The winner's weights. {traded}")
        sections["profits"] = (
            "Profit by symbol",
            f"Up to {MOST_SYMBOLS} that earned or lost most, after fees.",
        )
    if not varied_params(study):
        del sections["parameters"]
    if math.isnan(study.overfitting):
        del sections["splits"]
    return "".join(
        _section(title, caption, _chart(name, draw(study, name)))
        for name, (title, caption) in sections.items()
        if name in charts_of(study)
    )


def _options(study: Study | SearchStudy) -> str:
    job = study._job
    rows = [("data", f"{s.name} ({len(s.index):,} bars)") for s in study._data._symbols.values()]
    rows += [(f"with {name}", s.name) for name, s in study._winning_symbol().seconds.items()]
    rows += [(f"table {name}", f"{len(values):,} values") for name, values in job.tables.items()]
    rows += [(f"param {name}", values) for name, values in job.params.items()]
    rows += [("lanes", f"{job.lanes.name} ({len(job.lanes.index):,} rows)")] if job.lanes else []
    rows += [
        (name, value) for name, value in job.options.items() if name not in ("series", "trades", "equity")
    ]
    rows += study._reading.items()
    if isinstance(study, Study):
        rows += [("train", str(study._train)), ("anchored", str(int(study._anchored)))]
        rows += [("by", study._by)] if study._by else []
    return "".join(f"<dt>{escape(n)}</dt><dd>{escape(_cut(v, _LONGEST_OPTION))}</dd>" for n, v in rows)


def check_top(top: object) -> None:
    if not (isinstance(top, int) and 1 <= top <= _MOST_ROWS):
        raise UsageError(f"`top` takes a whole number from 1 to {_MOST_ROWS}; got {top!r}")


def _fill(study: Study | SearchStudy, title: str, source: str, **parts: str) -> str:
    from plotly.offline import get_plotlyjs

    headline, words = in_words(study) if isinstance(study, Study) else search_in_words(study)
    template = string.Template(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.substitute(
        parts,
        title=escape(f"{study.program.name} on {study._winning_symbol().name}{title}"),
        verdict=study.verdict,
        headline=headline,
        words=escape(words),
        plotly=get_plotlyjs(),
        program=escape(_cut(source, _LONGEST_PROGRAM)),
        options=_options(study),
    )


def make_page(study: Study, top: int) -> str:
    check_top(top)
    walked, symbols = study.walk_forward(), len(study._studied)
    lanes = (
        "Click a heading to sort. <i>neighbours</i> is the mean Sharpe ratio of a lane and those next to it "
        "in the grid. With several symbols, <i>median</i> is that of its Sharpe ratios over them."
    )
    steps = (
        "The Sharpe ratio of each choice where it was made and where it was traded, and the cost of changing "
        "to its position."
    )
    return _fill(
        study,
        f", the best of {symbols} symbols" if symbols > 1 else "",
        study.lane(study.winner).program.source,
        tests=_tests(study, walked),
        charts=_charts(study),
        tables=_section("The best lanes", lanes, _best_lanes(study, top), "lanes")
        + _section("The walk forward's choices", steps, _steps(study, walked), "steps"),
    )


def search_in_words(study: SearchStudy) -> tuple[str, str]:
    """The verdict as a headline, and a paragraph."""
    best, (name, sign) = study.found.shuffles["best"], study._job.score
    held, by = sign * study.results[f"holdout_{name}"][0], _cut(study._job.by, _LONGEST_OPTION)
    text = (
        f"The best of {study.found.figures['lanes']:,.0f} lanes by {by} scored {study.score:.3g}, and "
        f"{held:.3g} in the holdout. The same search on {len(best):,} shuffles of the bars did as well on "
        f"{(best >= study.score).sum():,} of them."
    )
    if study.ambiguity > MOST_AMBIGUITY:
        text += " Too many of the winner's trades met a bar that could have filled in more than one way."
    return _HEADLINES[study.verdict], text


def make_search_page(study: SearchStudy) -> str:
    p, held, doubt = study.p_value, study.holdout_confidence, study.ambiguity
    by_chance = "How often the whole search does as well on shuffled bars."
    earns = "The confidence that the winner makes money on bars that the search never saw."
    in_doubt = "Bars that could have filled in more than one way, for each trade."
    charts = {
        "equity": ("Equity", "The winner was chosen before the holdout, which flatters it there."),
        "shuffles": ("Real against shuffled", "The best score of the same search on each shuffle."),
        "generations": ("Generations", "The best score so far."),
    }
    if "search" not in study._job.options:
        del charts["generations"]
    results = [
        (name, values, _FORMATS.get(name.removeprefix("holdout_"), ".4g"))
        for name, values in study.found._part.results.items()
    ]
    halves = [[c for c in results if c[0].startswith("holdout_") == is_held] for is_held in (False, True)]
    number = ("winner", np.arange(len(study.winners)) + 1, ".0f")
    programs = "".join(
        f"<h3>Winner {n}</h3><pre><code>{escape(_cut(text, _LONGEST_PROGRAM))}</code></pre>"
        for n, text in enumerate(study.winners, 1)
    )
    return _fill(
        study,
        "",
        study.program.source,
        tests=_test("Shuffles: p-value", p, p <= SIGNIFICANT, f"{SIGNIFICANT:.0%} or less", by_chance)
        + _test("Holdout", held, held >= CONFIDENT, f"{CONFIDENT:.0%} or more", earns)
        + _test("Ambiguous bars", doubt, doubt <= MOST_AMBIGUITY, f"{MOST_AMBIGUITY:.0%} or less", in_doubt),
        charts="".join(
            _section(*words, _chart(name, draw_search(study, name))) for name, words in charts.items()
        ),
        tables=_section(
            "Before the holdout", "Click a heading to sort.", _table([number, *halves[0]]), "lanes"
        )
        + _section(
            "In the holdout",
            "Choosing among the winners by these figures spends the holdout.",
            _table([number, *halves[1]]),
            "holdout",
        )
        + _section("The winners", "Each runs as it is.", programs, "winners"),
    )


def save(page: str, path: str | os.PathLike[str]) -> None:
    with write_whole(as_path(path, "path")) as file:
        file.write(page.encode("utf-8", "replace"))
