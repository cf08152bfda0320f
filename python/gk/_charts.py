"""A study's charts as Plotly figures, whose size does not grow with the bars, the trades or the lanes."""

import html
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ._errors import MachineError, UsageError
from ._library import Array
from ._search_study import SearchStudy
from ._study import Study

try:
    import plotly.graph_objects as go
except ImportError:
    raise MachineError("charts need Plotly: install gk with its extra, as gk[report]") from None

_BUCKETS = 1500  # a long line is cut into this many, and keeps the lowest and highest point of each
MOST_TRADES = 1000
_MOST_TILES = 100  # along a side of the heat map
_MOST_SPLITS = 1500
MOST_SYMBOLS = 30  # in a chart of a portfolio
_MOST_DAYS = 400  # across its holdings
_BLUE, _GREY, _GREEN, _RED = "#1f63b5", "#8b949e", "#1a7f5a", "#c7402d"


def _figure(x_title: str, y_title: str) -> Any:
    return go.Figure(
        layout={
            "template": "plotly_white",
            "height": 320,
            "margin": {"l": 60, "r": 10, "t": 30, "b": 45},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "xaxis_title": x_title,
            "yaxis_title": y_title,
        }
    )


def _when(study: Study | SearchStudy, bars: Array) -> Any:
    """The times of bars of the winner's symbol, or else their numbers."""
    dates = study._winning_symbol().dates
    return bars if dates is None else dates[bars].tz_localize(None)


def _over_time(study: Study | SearchStudy, y_title: str) -> Any:
    return _figure("bar" if study._winning_symbol().dates is None else "", y_title)


def _add_line(
    figure: Any, study: Study | SearchStudy, values: Array, name: str, colour: str, **style: object
) -> None:
    """`values` end on the last bar studied. A long line keeps its ends, its peaks and its troughs."""
    kept = np.arange(len(values))
    if len(values) > 2 * _BUCKETS:
        known = pd.Series(values).dropna()
        buckets = known.groupby(known.index * _BUCKETS // len(values))
        kept = np.unique(np.r_[0, buckets.idxmin(), buckets.idxmax(), len(values) - 1])
    bars = kept + study._starts[study._symbol][-1] - len(values)
    line = {"color": colour, "width": 1.5}
    figure.add_scatter(x=_when(study, bars), y=values[kept], name=name, mode="lines", line=line, **style)


def _curves(study: Study) -> list[tuple[Array, str, str]]:
    return [
        (study.buy_and_hold.arrays["equity"], study._baseline_name, _GREY),
        (study.lane(study.winner).arrays["equity"], "winner", _BLUE),
    ]


def _fit_scale(figure: Any) -> Any:
    """Growth of many times over is easier to read in logarithms."""
    values = np.concatenate([line.y for line in figure.data])
    return figure.update_yaxes(type="log" if values.max() > 20 * values.min() > 0 else "linear")


def _equity(study: Study) -> Any:
    figure = _over_time(study, "equity")
    for curve in _curves(study):
        _add_line(figure, study, *curve)
    return _fit_scale(figure)


def _drawdown(study: Study) -> Any:
    figure = _over_time(study, "below the peak")
    cash = study._cash
    for equity, name, colour in _curves(study):
        peak = np.maximum(np.maximum.accumulate(equity), cash)
        _add_line(
            figure, study, equity / peak - 1, name, colour, fill="tozeroy" if name == "winner" else None
        )
    return figure.update_yaxes(tickformat=".0%")


def _trades(study: Study) -> Any:
    figure = _over_time(study, "price")
    _add_line(figure, study, study.buy_and_hold.arrays["price"], "close", _GREY)
    trades = study.lane(study.winner)._part.trades
    shown = np.zeros(len(trades["profit"]), bool)
    shown[np.argsort(-np.abs(trades["profit"]))[:MOST_TRADES]] = True
    for name, end, chosen, symbol, colour in [
        ("long", "entry", shown & (trades["side"] > 0), "triangle-up", _GREEN),
        ("short", "entry", shown & (trades["side"] < 0), "triangle-down", _RED),
        ("exit", "exit", shown, "circle-open", _BLUE),
    ]:
        figure.add_scatter(
            x=_when(study, trades[f"{end}_bar"][chosen]),
            y=trades[f"{end}_price"][chosen],
            customdata=trades["profit"][chosen],
            hovertemplate="%{x}<br>at %{y:.6g}<br>profit %{customdata:,.2f}",
            name=name,
            mode="markers",
            marker={"symbol": symbol, "color": colour, "size": 7},
        )
    return figure


def _label(symbol: object) -> str:
    """Plotly reads tags in a label, and a symbol's name is the user's text."""
    return html.escape(str(symbol), quote=False)


def _holdings(study: Study) -> Any:
    """The symbols that were held most, and all the others as one row."""
    weights = study.lane(study.winner).weights
    most = weights.abs().sum().nlargest(MOST_SYMBOLS).index
    shown = np.unique(np.linspace(0, len(weights) - 1, _MOST_DAYS).astype(int))
    rows, labels = weights[most].to_numpy()[shown].T, list(map(_label, most))
    if len(most) < weights.shape[1]:
        others = weights.drop(columns=most)
        rows = np.vstack([rows, others.sum(axis=1).to_numpy()[shown]])
        labels.append(f"{others.shape[1]} others")
    reach = max(float(np.abs(rows[: len(most)]).max()), 1e-9)
    figure = _over_time(study, "")
    figure.add_heatmap(
        x=_when(study, shown + study._starts[0][0]),
        y=labels,
        z=rows,
        zmin=-reach,
        zmax=reach,
        colorscale="RdBu",
        colorbar={"title": "weight", "thickness": 12, "tickformat": ".0%"},
        hovertemplate="%{y}<br>%{x}<br>%{z:.1%}<extra></extra>",
    )
    return figure.update_yaxes(type="category", autorange="reversed", tickfont={"size": 8}, dtick=1)


def _profits(study: Study) -> Any:
    """The symbols that earned or lost most."""
    profits = study.lane(study.winner).profits.iloc[-1].fillna(0)
    shown = profits[profits.abs().nlargest(MOST_SYMBOLS).index].sort_values(ascending=False)
    figure = _figure("", "profit")
    figure.add_bar(
        x=list(map(_label, shown.index)),
        y=shown.to_numpy(),
        customdata=shown.to_numpy() / (profits.sum() or np.nan),
        marker={"color": [_GREEN if profit > 0 else _RED for profit in shown]},
        hovertemplate="%{x}<br>%{y:,.2f}, or %{customdata:.1%} of the total<extra></extra>",
    )
    return figure.update_xaxes(type="category", tickfont={"size": 9}, dtick=1)


def varied_params(study: Study) -> list[tuple[str, Array]]:
    """Those that vary among the lanes of the winner's symbol, the one with the most values first."""
    params = [(name, values[study._rows(study._symbol)]) for name, values in study._params.items()]
    counted = sorted(((len(np.unique(v)), name, v) for name, v in params), key=lambda param: -param[0])
    return [(name, values) for count, name, values in counted if count > 1]


def _heat_map_axis(values: Array) -> tuple[Array, list[str]]:
    """Groups a parameter's values into tiles. Gives each lane's tile, and each tile's lowest value."""
    levels, steps = np.unique(values, return_inverse=True)
    width = -(-len(levels) // _MOST_TILES)
    return steps // width, [f"{level:.12g}" for level in levels[::width]]


def _parameters(study: Study) -> Any:
    params, rows = varied_params(study), study._rows(study._symbol)
    if not params:
        raise UsageError("no parameter varies, so there is no heat map")
    (x_name, x), (y_name, y) = [*params, ("", np.zeros(rows.stop - rows.start))][:2]
    (x, x_labels), (y, y_labels) = _heat_map_axis(x), _heat_map_axis(y)
    best = np.full((len(y_labels), len(x_labels)), np.nan)
    np.fmax.at(best, (y, x), study._sharpe[rows])
    figure = _figure(x_name, y_name)
    figure.add_heatmap(
        x=x_labels,
        y=y_labels,
        z=best,
        zmid=0,
        colorscale="RdBu",
        colorbar={"title": "Sharpe", "thickness": 12},
        hoverongaps=False,
        hovertemplate="%{x}, %{y}<br>Sharpe %{z:.2f}<extra></extra>",
    )
    figure.add_scatter(
        x=[x_labels[x[study.winner - rows.start]]],
        y=[y_labels[y[study.winner - rows.start]]],
        name="winner",
        mode="markers",
        marker={"symbol": "star", "size": 13, "color": "gold", "line": {"width": 1, "color": "black"}},
    )
    figure.update_xaxes(type="category", nticks=10, showgrid=False, range=[-0.5, len(x_labels) - 0.5])
    return figure.update_yaxes(
        type="category", nticks=8, showgrid=False, range=[-0.5, len(y_labels) - 0.5], visible=bool(y_name)
    )


def _splits(study: Study) -> Any:
    splits = study.splits.sample(min(len(study.splits), _MOST_SPLITS), random_state=0)
    figure = _figure("Sharpe ratio in the half where it was best", "in the other half")
    below = splits["rank"] < 0.5
    for name, part, colour in [
        ("at or above the median", splits[~below], _BLUE),
        ("below", splits[below], _RED),
    ]:
        marker = {"color": colour, "size": 4, "opacity": 0.5}
        figure.add_scatter(
            x=part["in_sample"], y=part["out_of_sample"], name=name, mode="markers", marker=marker
        )
    return figure.update_layout(showlegend=True, yaxis={"rangemode": "tozero", "zerolinecolor": _GREY})


def _walk_forward(study: Study) -> Any:
    figure, walked = _over_time(study, "equity"), study.walk_forward().equity.to_numpy()
    for equity, name, colour in _curves(study):
        if start := equity[-len(walked)]:
            name = "winner, with hindsight" if name == "winner" else name
            _add_line(figure, study, equity[-len(walked) :] * walked[0] / start, name, colour)
    _add_line(figure, study, walked, "walk forward", _GREEN)
    return _fit_scale(figure)


_CHARTS: dict[str, Callable[[Study], Any]] = {
    "equity": _equity,
    "drawdown": _drawdown,
    "trades": _trades,
    "holdings": _holdings,
    "profits": _profits,
    "parameters": _parameters,
    "splits": _splits,
    "walk_forward": _walk_forward,
}


def charts_of(study: Study) -> list[str]:
    return [
        name for name in _CHARTS if name not in (["trades"] if study._calendar else ["holdings", "profits"])
    ]


def draw(study: Study, chart: str) -> Any:
    if chart not in charts_of(study):
        raise UsageError(f"`chart` takes one of: {' '.join(charts_of(study))}; got {chart!r}")
    return _CHARTS[chart](study)


def _equity_into_holdout(study: SearchStudy) -> Any:
    figure = _over_time(study, "equity")
    _add_line(figure, study, study._baseline.series["equity"], study._baseline_name, _GREY)
    _add_line(figure, study, study._equity, "winner", _BLUE)
    _add_line(figure, study, study._equity[study._seen - 1 :], "winner, in the holdout", _GREEN)
    return _fit_scale(figure)


def _generations(study: SearchStudy) -> Any:
    figure, steps = _figure("lanes run", "best score"), study.found.generations
    return figure.add_scatter(
        x=steps["lanes"], y=steps["best"], mode="lines", line={"color": _BLUE, "shape": "hv"}
    )


def _shuffles(study: SearchStudy) -> Any:
    figure, best = _figure("best score", "shuffles"), study.found.shuffles["best"]
    counts, edges = np.histogram(best[np.isfinite(best)], 20)
    figure.add_bar(x=(edges[:-1] + edges[1:]) / 2, y=counts, name="shuffled bars", marker={"color": _GREY})
    line = {"color": _BLUE, "width": 3}
    return figure.add_scatter(
        x=[study.score] * 2, y=[0, max(counts.max(), 1)], name="real bars", mode="lines", line=line
    )


_SEARCH_CHARTS = {"equity": _equity_into_holdout, "shuffles": _shuffles, "generations": _generations}


def draw_search(study: SearchStudy, chart: str) -> Any:
    if chart not in list(_SEARCH_CHARTS):
        raise UsageError(f"`chart` takes one of: {' '.join(_SEARCH_CHARTS)}; got {chart!r}")
    return _SEARCH_CHARTS[chart](study)
