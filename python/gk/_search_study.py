"""gk.study_search: a search, and how much of its winner to believe."""

import math
import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ._data import READER_OPTIONS, Data, borrow, load
from ._errors import UsageError
from ._job import Job
from ._library import Array, Progress, decode, lib
from ._options import Values, spell_options
from ._part import Part, scores_of
from ._program import Source, compile
from ._result import Result
from ._run import run
from ._statistics import confidence
from ._study import CONFIDENT, MOST_AMBIGUITY, baseline_job, compile_strategy, returns_of
from ._symbols import Symbol

SIGNIFICANT = 0.05
_OF_THE_SEARCH = (
    *("search", "sample", "seed", "by", "where", "top"),
    *("holdout", "shuffles", "metrics", "segments"),
)


class SearchStudy:
    """What `gk.study_search` returns."""

    def __init__(self, found: Result, data: Data, reading: dict[str, str]) -> None:
        self._job, self._data, self._reading = found._job, data, reading
        self._calendar = self._job.calendar(data)
        self._baseline_name = "equal weights" if self._calendar else "buy and hold"
        self.program, self.results, self.winners = found.program, found.results, found.winners
        self.found = found
        """The search's own result, whose series end where the holdout starts."""
        self.score = float(scores_of(found._part.results, *self._job.score)[0])
        """The winner's value of `by`."""
        self.p_value = float(list(found._part.results.values())[-1][0])
        winner = compile(self.winners[0], name="the winner")
        options = {name: value for name, value in self._job.options.items() if name not in _OF_THE_SEARCH}
        options |= {"series": "0", "equity": "1", "trades": "1", "holdings": "0"}
        options |= {"metrics": "ambiguous_bars"} if "ambiguous_bars" in winner.more_results else {}
        tables = {name: values for name, values in self._job.tables.items() if name in winner.tables}
        self._whole = Job(winner, {}, None, options, tables).run(data)  # through the holdout too
        self._seen = int(found._part.bars[0])
        self._symbol, self._starts = 0, np.cumsum([[self._whole.first_bar[0], self._whole.bars[0]]], axis=1)

    def __repr__(self) -> str:
        return f"<gk.SearchStudy of {self.program.name}: {self.found.figures['lanes']:,.0f} lanes>"

    def _winning_symbol(self) -> Symbol:
        return self._calendar or next(iter(self._data._symbols.values()))

    @property
    def _equity(self) -> Array:
        return self._whole.series["equity"]

    @cached_property
    def _baseline(self) -> Part:
        return baseline_job(self._job, decode(lib.baseline(self._calendar is not None))).run(self._data)

    @cached_property
    def holdout_confidence(self) -> float:
        """The confidence that the winner's true Sharpe ratio in the holdout is above 0."""
        return confidence(returns_of(self._equity[self._seen - 1 :]))

    @cached_property
    def ambiguity(self) -> float:
        """The winner's `ambiguous_bars` for each of its trades, or NaN if the program hides that result."""
        bars = self._whole.results.get("ambiguous_bars", [math.nan])[0]
        return float(bars / max(len(self._whole.trades["row"]), 1))

    @cached_property
    def verdict(self) -> Literal["edge", "unclear", "luck"]:
        """`edge` if the shuffles, the holdout and the ambiguity pass; `luck` if the first two fail."""
        passed = [self.p_value <= SIGNIFICANT, self.holdout_confidence >= CONFIDENT]
        if all(passed) and not self.ambiguity > MOST_AMBIGUITY:
            return "edge"
        return "unclear" if any(passed) else "luck"

    def plot(self, chart: str = "equity") -> Any:
        """A Plotly figure: equity, shuffles, or with `search`, generations."""
        from ._charts import draw_search

        return draw_search(self, chart)

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """One HTML page that works offline, which is also written to `path`."""
        from ._report import make_search_page, save

        page = make_search_page(self)
        if path is not None:
            save(page, path)
        return page


def study_search(
    source: Source,
    data: object,
    params: Mapping[str, Values] | None = None,
    *,
    by: str = "sharpe",
    holdout: float = 0.3,
    shuffles: int = 19,
    top: int = 10,
    progress: bool | Progress | None = None,
    **options: Any,
) -> SearchStudy:
    """Runs a strategy's search, or without `search` its sweep, as `gk.run` does. It then judges the winner by
    the holdout and the shuffles."""
    program = compile_strategy(source)
    if not (holdout and shuffles):
        raise UsageError("the verdict on a search rests on `holdout` and `shuffles`, so neither can be 0")
    reading = spell_options({name: options.get(name) for name in (*READER_OPTIONS, "tz")})
    bars = borrow(data, options, progress if isinstance(progress, bool | None) else False)
    if len(bars.symbols) > 1 and not options.get("portfolio"):
        raise UsageError("the verdict on a search is of one account, so several symbols need `portfolio`")
    bars = bars if bars is data else load(bars)  # the baseline runs later, when the caller's may have changed
    options.update(by=by, holdout=holdout, shuffles=shuffles, top=top, equity=True)
    return SearchStudy(run(program, bars, params, progress=progress, **options), bars, reading)
