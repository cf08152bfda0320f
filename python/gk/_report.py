"""A study as one HTML page. Whatever goes into report.html is escaped here, or is a chart."""

import math
import os
import string
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from ._charts import MOST_TRADES, draw, varied_params
from ._errors import MachineError, UsageError
from ._library import Array
from ._statistics import sharpe_of
from ._study import CONFIDENT, RARELY_OVERFIT, Study, WalkForward, returns_of

_MOST_ROWS = 1000
_LONGEST_OPTION, _LONGEST_PROGRAM = 500, 100_000
_CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
_FORMATS = {
    **dict.fromkeys(["total_return", "cagr", "max_drawdown", "win_rate", "exposure"], ",.1%"),
    **dict.fromkeys(["sharpe", "sortino", "profit_factor", "neighbours", "median"], ".2f"),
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


def _cell(value: object, form: str) -> str:
    if not form:
        return f"<td>{escape(str(value))}</td>"
    number = float(np.asarray(value))
    if math.isnan(number):
        return '<td data-number="">&ndash;</td>'
    return f'<td data-number="{str(number).replace("inf", "Infinity")}">{number:{form}}</td>'


def _table(columns: Iterable[Column]) -> str:
    names, values, forms = zip(*columns, strict=True)
    head = "".join(f"<th><button>{escape(name)}</button></th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, row, forms))}</tr>" for row in zip(*values, strict=True))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _keys(study: Study, rows: Array) -> list[Column]:
    labelled = "symbol" if len(study._data.symbols) > 1 else None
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
    held = sharpe_of(returns_of(study.buy_and_hold.arrays["equity"])) * study._root_of_year(study._symbol)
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
    text += f"Buying and holding gave {held:.2f}" + (", which is no worse." if held >= sharpe else ".")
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
    deflated, overfit, high = study.deflated_sharpe, study.overfitting, f"{CONFIDENT:.0%} or more"
    beats_luck = "The confidence that the winner beats the best that luck would give."
    falls_back = "How often the best lane in half of the data is below the median in the rest."
    earns = "The confidence that choosing from the past only makes money."
    return (
        _test("Deflated Sharpe ratio", deflated, deflated >= CONFIDENT, high, beats_luck)
        + _test(
            "Probability of overfitting",
            overfit,
            overfit <= RARELY_OVERFIT,
            f"{RARELY_OVERFIT:.0%} or less",
            falls_back,
        )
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
    if not varied_params(study):
        del sections["parameters"]
    if math.isnan(study.overfitting):
        del sections["splits"]
    return "".join(
        f"<section><h2>{title}</h2><p>{caption}</p>"
        + draw(study, name).to_html(full_html=False, include_plotlyjs=False, div_id=name, config=_CONFIG)
        + "</section>"
        for name, (title, caption) in sections.items()
    )


def _options(study: Study) -> str:
    job = study._job
    rows = [("data", f"{s.name} ({len(s.index):,} bars)") for s in study._data._symbols.values()]
    rows += [(f"with {name}", s.name) for name, s in study._winning_symbol().seconds.items()]
    rows += [(f"table {name}", f"{len(values):,} values") for name, values in job.tables.items()]
    rows += [(f"param {name}", values) for name, values in job.params.items()]
    rows += [("lanes", f"{job.lanes.name} ({len(job.lanes.index):,} rows)")] if job.lanes else []
    rows += [(name, value) for name, value in job.options.items() if name not in ("series", "trades")]
    rows += study._reading.items()
    rows += [("train", str(study._train)), ("anchored", str(int(study._anchored)))]
    rows += [("by", study._by)] if study._by else []
    return "".join(f"<dt>{escape(n)}</dt><dd>{escape(_cut(v, _LONGEST_OPTION))}</dd>" for n, v in rows)


def check_top(top: object) -> None:
    if not (isinstance(top, int) and 1 <= top <= _MOST_ROWS):
        raise UsageError(f"`top` takes a whole number from 1 to {_MOST_ROWS}; got {top!r}")


def make_page(study: Study, top: int) -> str:
    from plotly.offline import get_plotlyjs

    check_top(top)
    walked, (headline, words) = study.walk_forward(), in_words(study)
    title = f"{study.program.name} on {study._winning_symbol().name}"
    if (others := len(study._data.symbols) - 1) > 0:
        title += f", the best of {others + 1} symbols"
    template = string.Template(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.substitute(
        title=escape(title),
        verdict=study.verdict,
        headline=headline,
        words=escape(words),
        tests=_tests(study, walked),
        plotly=get_plotlyjs(),
        charts=_charts(study),
        lanes=_best_lanes(study, top),
        steps=_steps(study, walked),
        program=escape(_cut(study.lane(study.winner).program.source, _LONGEST_PROGRAM)),
        options=_options(study),
    )


def save(page: str, path: str | os.PathLike[str]) -> None:
    try:
        Path(path).write_text(page, "utf-8", "replace")
    except OSError as error:
        kind = UsageError if isinstance(error, FileNotFoundError | IsADirectoryError) else MachineError
        raise kind(f"{os.fspath(path)}: error: {error.strerror}") from None
