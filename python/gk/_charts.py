"""A study's charts as Plotly figures, whose size does not grow with the bars, the trades or the lanes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ._errors import MachineError, UsageError
from ._library import Array
from ._study import Study

try:
    import plotly.graph_objects as go
except ImportError:
    raise MachineError("charts need Plotly: install gk with its extra, as gk[report]") from None

_BUCKETS = 1500  # of a line, each with its lowest and highest point
MOST_TRADES = 1000
_MOST_CELLS = 100  # along a side of the heat map
_MOST_SPLITS = 1500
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


def _when(study: Study, bars: Array) -> Any:
    """The times of bars of the winner's symbol, or else their numbers."""
    dates = study._winning_symbol().dates
    return bars if dates is None else dates[bars].tz_localize(None)


def _over_time(study: Study, y_title: str) -> Any:
    return _figure("bar" if study._winning_symbol().dates is None else "", y_title)


def _add_line(figure: Any, study: Study, values: Array, name: str, colour: str, **style: object) -> None:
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
        (study.buy_and_hold.arrays["equity"], "buy and hold", _GREY),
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
    cash = float(study._job.options.get("cash", 10000))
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


def varied_params(study: Study) -> list[tuple[str, Array]]:
    """Those that vary among the lanes of the winner's symbol, the one with the most values first."""
    params = [(name, values[study._rows(study._symbol)]) for name, values in study._params.items()]
    counted = sorted(((len(np.unique(v)), name, v) for name, v in params), key=lambda param: -param[0])
    return [(name, values) for count, name, values in counted if count > 1]


def _cells(values: Array) -> tuple[Array, list[str]]:
    """Each lane's cell along an axis, and the cells' labels, which are their lowest values."""
    levels, steps = np.unique(values, return_inverse=True)
    width = -(-len(levels) // _MOST_CELLS)
    return steps // width, [f"{level:.12g}" for level in levels[::width]]


def _parameters(study: Study) -> Any:
    params, rows = varied_params(study), study._rows(study._symbol)
    if not params:
        raise UsageError("no parameter varies, so there is no heat map")
    (x_name, x), (y_name, y) = [*params, ("", np.zeros(rows.stop - rows.start))][:2]
    (x, x_labels), (y, y_labels) = _cells(x), _cells(y)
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
    "parameters": _parameters,
    "splits": _splits,
    "walk_forward": _walk_forward,
}


def draw(study: Study, chart: str) -> Any:
    if chart not in _CHARTS:
        raise UsageError(f"`chart` takes one of: {' '.join(_CHARTS)}; got {chart!r}")
    return _CHARTS[chart](study)
