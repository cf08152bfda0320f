"""gk.study: a sweep, and how much of its winner to believe."""

import dataclasses
import math
import os
import re
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ._data import READER_OPTIONS, Data, borrow, load
from ._errors import InputError, UsageError, as_lane, expect, warn
from ._job import Job
from ._library import Array, Progress, any_context, decode, lib
from ._options import Values, spell_options
from ._part import distinct, ranking
from ._program import Program, Source, compile
from ._progress import progress_bar
from ._result import Labels, Result
from ._run import run
from ._statistics import (
    Sums,
    among_neighbours,
    confidence,
    cross_validate,
    expected_best,
    first_best,
    sharpe_of,
)
from ._symbols import Symbol

CONFIDENT, RARELY_OVERFIT, MOST_AMBIGUITY = 0.95, 0.1, 0.05  # the thresholds for passing the tests
_STATISTICS = ("return", "mean", "std", "weight")  # of each segment, as the library orders them
_OF_THE_SWEEP = ("sample", "seed", "shard", "segments")
_OF_ANY_STRATEGY = (
    *("cash", "fee", "slippage", "point-value", "fee-per-unit", "fee-per-order", "slippage-points"),
    *("cash-rate", "borrow-rate", "short-rate", "adjust", "no-adjust"),
    *("whole-units", "fill", "from", "to", "bars-per-year", "mode", "device", "portfolio", "align"),
)
_NANOSECONDS_A_YEAR = 365.25 * 86400e9


@dataclasses.dataclass(frozen=True)
class WalkForward:
    """Trading each segment with the lane that was best on those before it."""

    steps: pd.DataFrame
    """A row per segment traded: its bars, the lane chosen and its keys, and how that did."""
    equity: "pd.Series[float]"
    """From the last close of the first training span, where it is the starting cash."""
    sharpe: float
    confidence: float
    """The probabilistic Sharpe ratio of the equity's returns: that their true Sharpe ratio is above 0."""


def returns_of(equity: Array) -> Array:
    """Each bar's return. Once the equity is 0, they are 0."""
    return np.asarray(np.diff(equity) / np.maximum(equity[:-1], 1e-300))


def compile_strategy(source: Source) -> Program:
    program = compile(source)
    if not program.is_strategy:
        raise InputError(f"{program.name}: error: the program places no order, so it has no returns to test")
    return program


def baseline_job(job: Job, source: str) -> Job:
    """Another strategy in the job's account, which keeps its equity."""
    options = {name: value for name, value in job.options.items() if name in _OF_ANY_STRATEGY}
    return Job(compile(source, name="buy-and-hold"), {}, None, {**options, "equity": "1"})


def _sorted_by(by: str, columns: Mapping[str, Array]) -> pd.DataFrame:
    """The rows from best to worst by an expression over the columns. The library sorts them as the lanes of
    a program that has a parameter for each column."""
    source = "".join(f"param {name} = 0\n" for name in columns) + f"result {next(iter(columns))}"
    return run(source, [0.0], lanes=columns, by=by, mode="cpu", progress=False).results


def _named_in(expression: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in re.findall(r"\w+", expression)]


class Study:
    """What `gk.study` returns. Each test is computed when it is first asked for."""

    def __init__(
        self,
        sweep: Result,
        data: Data,
        reading: dict[str, str],
        by: str | None,
        train: int,
        anchored: bool,
        progress: bool | Progress | None,
    ) -> None:
        self._job, self._data, self._reading, self._progress = sweep._job, data, reading, progress
        self._calendar = self._job.calendar(data)  # of a portfolio, which is studied as one symbol
        self._studied = [self._calendar] if self._calendar else list(data._symbols.values())
        self._baseline_name = "equal weights" if self._calendar else "buy and hold"
        self._cash = self._option("cash", 10000)
        self._by, self._train, self._anchored = by, train, anchored
        self._starts = self._job.segment_starts(data)  # [symbol, segment], and then the end
        self._count = self._starts.shape[1] - 1
        columns = list(sweep._part.results.items())
        named = len(columns) - len(_STATISTICS) * self._count
        self._statistics = {
            name: [values for _, values in columns[named + offset :: len(_STATISTICS)]]
            for offset, name in enumerate(_STATISTICS)
        }
        self._keys, self._results = sweep._keys(), dict(columns[:named])
        self._params = dict(list(self._keys.items())[len(self._keys) - len(sweep.program.params) :])
        self._faulty_lines = sweep.figures["faulty_lines"]
        self._symbols = sweep._symbol_numbers()
        self._rerun: dict[int, Result] = {}
        self.program = sweep.program

        self._sharpe = np.zeros(len(self._symbols))  # per year
        for symbol in np.unique(self._symbols):
            self._sharpe[self._rows(symbol)] = self._sums(symbol).sharpe() * self._root_of_year(symbol)
        self._traded = np.any([values > 0 for values in self._statistics["std"]], axis=0)
        if not self._traded.any():
            raise InputError(
                f"{self.program.name}: error: none of the {len(self._symbols):,} lanes traded, so there is "
                "nothing to test; check that the orders' conditions can hold, and that the indicators need "
                "fewer bars than there are"
            )
        self.winner = int(self._ranking[0])
        """The row of the best lane."""
        self._symbol = int(self._symbols[self.winner])

    def __repr__(self) -> str:
        return f"<gk.Study of {self.program.name}: {len(self._symbols):,} lanes in {self._count} segments>"

    def _rows(self, symbol: int) -> slice:
        return slice(*self._symbols.searchsorted([symbol, symbol + 1]).tolist())

    def _winning_symbol(self) -> Symbol:
        return self._studied[self._symbol]

    def _sums(self, symbol: int) -> Sums:
        counts = np.diff(self._starts[symbol])
        counts[0] -= 1  # the first bar has no return
        means, deviations = (
            np.array([values[self._rows(symbol)] for values in self._statistics[name]])
            for name in ("mean", "std")
        )
        return Sums.of(counts, np.nan_to_num(means, copy=False), np.nan_to_num(deviations, copy=False))

    def _root_of_year(self, symbol: int) -> float:
        times = self._studied[symbol].times
        first, last = self._starts[symbol][0], self._starts[symbol][-1] - 1
        usual = 252 if times is None else (last - first) * _NANOSECONDS_A_YEAR / (times[last] - times[first])
        return math.sqrt(float(self._job.options.get("bars-per-year", usual)))

    @cached_property
    def _ranking(self) -> Array:
        """The rows from best to worst, with those that never traded last."""
        if self._by:
            known = {**self._params, **self._results}
            named = {name: known[name] for name in _named_in(self._by, known)}
            rows = {"_row": np.arange(len(self._symbols))}
            order = _sorted_by(self._by, named | rows)["_row"].to_numpy(np.intp)
        else:
            order = ranking(self._sharpe)
        return np.concatenate([order[self._traded[order]], order[~self._traded[order]]])

    def _alone(self, symbol: int, job: Job) -> Result:
        """Runs a job of one lane on one symbol."""
        data = self._data if self._calendar else Data(dict([list(self._data._symbols.items())[symbol]]))
        return Result(job, Labels(data, job), job.run(data), True)

    def lane(self, row: int) -> Result:
        """The lane in one row of `results`, run again for its equity and its trades."""
        row = as_lane(row, len(self._symbols))
        if row not in self._rerun:
            program = self.program
            if program.is_population:
                line = program.source.split("\n")[self._keys["program"][row] - 1]
                program = compile([line], name=program.name)
            values = self._params.values()
            params = {name: repr(float(v[row])) for name, v in zip(program.params, values, strict=True)}
            options = {name: value for name, value in self._job.options.items() if name not in _OF_THE_SWEEP}
            options |= {"holdings": "1"} if self._calendar else {}
            job = Job(program, params, None, {**options, "equity": "1", "trades": "1"}, self._job.tables)
            self._rerun[row] = self._alone(self._symbols[row], job)
        return self._rerun[row]

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row per lane, as from `gk.run`."""
        return pd.DataFrame({**self._keys, **self._results})

    def _baseline(self, symbol: int, source: str) -> Result:
        """Runs another strategy in the same account, and keeps its series."""
        return self._alone(symbol, baseline_job(self._job, source).with_options({"series": "1"}))

    @cached_property
    def buy_and_hold(self) -> Result:
        """`long()` on the winner's symbol, with the same costs. Its series are `price` and `equity`.
        For a portfolio it is equal weights, rebalanced each month, and has only the equity."""
        if self._calendar:
            return self._baseline(0, decode(lib.baseline(True)))
        return self._baseline(self._symbol, decode(lib.baseline(False)) + "; out price = close")

    def _sharpe_inputs(self, returns: Array, symbol: int) -> Array:
        """What returns exceed `cash_rate` by, which is what the account's own Sharpe ratio is made of."""
        excess = returns - self._option("cash-rate") / self._root_of_year(symbol) ** 2
        return np.where(abs(excess) < 1e-14, 0, excess) if self._option("cash-rate") else returns

    @cached_property
    def ambiguity(self) -> float:
        """The winner's `ambiguous_bars` for each of its trades, or NaN if the program hides that result."""
        trades = (self.lane(self.winner).trades["reason"] != "partial-exit").sum()
        return float(self._more_result("ambiguous_bars") / max(trades, 1))

    def _more_result(self, name: str) -> float:
        lane = self.lane(self.winner)
        if name not in lane.program.more_results:
            return math.nan
        job = lane._job.with_options({"metrics": name, "equity": "0", "trades": "0", "holdings": "0"})
        return float(self._alone(self._symbol, job)._part.results[name][0])

    @cached_property
    def turnover(self) -> float:
        """The winner's result of that name, or NaN if the program hides it."""
        return self._more_result("turnover")

    @cached_property
    def luck(self) -> float:
        """The yearly Sharpe ratio to expect of the best of this many lanes, if none has an edge."""
        traded = self._sharpe[self._traded]
        return expected_best(len(self._sharpe), float(traded.std(ddof=1)) if len(traded) > 1 else 0)

    @cached_property
    def deflated_sharpe(self) -> float:
        """The confidence, from 0 to 1, that the winner's true Sharpe ratio is above `luck`."""
        returns = self._sharpe_inputs(returns_of(self.lane(self.winner).arrays["equity"]), self._symbol)
        return confidence(returns, self.luck / self._root_of_year(self._symbol))

    @cached_property
    def splits(self) -> pd.DataFrame:
        """A row for each way to choose half of the segments. It has the `lane` that is best in that half on
        the winner's symbol, its Sharpe ratio there (`in_sample`) and in the other half (`out_of_sample`), and
        its `rank` in the other half, from 0 for the worst to 1."""
        with progress_bar(self._progress, "cross-validating") as show:
            best, inside, outside, ranks = cross_validate(self._sums(self._symbol), show)
        root, lanes = self._root_of_year(self._symbol), best + self._rows(self._symbol).start
        return pd.DataFrame(
            {"lane": lanes, "in_sample": inside * root, "out_of_sample": outside * root, "rank": ranks}
        )

    @cached_property
    def overfitting(self) -> float:
        """The share of `splits` whose best lane is below the median out of sample. NaN for a lone lane."""
        rows = self._rows(self._symbol)
        if rows.stop - rows.start < 2:
            return math.nan
        return float(np.heaviside(0.5 - self.splits["rank"].to_numpy(), 0.5).mean())

    @cached_property
    def _stability(self) -> dict[str, Array]:
        params = self._params.values()
        found = {"sharpe": self._sharpe, "neighbours": np.empty(len(self._sharpe))}
        for rows in map(self._rows, np.unique(self._symbols)):
            found["neighbours"][rows] = among_neighbours([p[rows] for p in params], self._sharpe[rows])
        if len(self._studied) > 1:
            param_tuple = list(self._keys.values())[1:] or [np.zeros(len(self._sharpe))]
            found["median"] = pd.Series(self._sharpe).groupby(param_tuple).transform("median").to_numpy()
        return found

    @cached_property
    def stability(self) -> pd.DataFrame:
        """A row per lane: its keys, its `sharpe`, and in `neighbours` the mean Sharpe ratio of it and the
        lanes next to it in the grid. With several symbols, `median` is that of the same parameters over all.
        """
        return pd.DataFrame(distinct([*self._keys.items(), *self._stability.items()]))

    def _option(self, name: str, default: float = 0) -> float:
        return float(self._job.options.get(name, default))

    def _costs_of_turnover(self, symbol: int) -> Array:
        """As [bar, symbol], the cost of trading at a close, as a fraction of the value traded."""
        costs = np.full((np.ptp(self._starts[symbol]), 1), self._option("fee") + self._option("slippage"))
        points = self._option("fee-per-unit") / self._option("point-value", 1)
        points += self._option("slippage-points")
        if points:
            closes = self._baseline(symbol, "flat(); out price = close").arrays["price"]
            costs = costs + points / pd.DataFrame(closes).ffill().abs().to_numpy()
        return costs

    def _weights_after(self, segment: int, row: int) -> Array:
        """What a lane holds of each of its symbols at the end of a segment."""
        if not self._calendar:
            return np.array([self._statistics["weight"][segment][row]])
        bar = self._starts[0][segment + 1] - 1 - self._starts[0][0]
        return np.asarray(self.lane(row).arrays["holdings.weight"][bar])

    def walk_forward(
        self, train: int | None = None, anchored: bool | None = None, symbol: Hashable = None
    ) -> WalkForward:
        """Trades each segment with the lane that had the best Sharpe ratio on the `train` segments before it,
        or if `anchored`, on all before it. The defaults are the study's, and the winner's symbol."""
        train = _check_train(self._train if train is None else train, self._count)
        anchored = self._anchored if anchored is None else anchored
        if self._calendar and symbol is not None:
            raise UsageError("a portfolio walks forward as a whole, so it takes no `symbol`")
        studied = {self._data.symbols[number]: number for number in np.unique(self._symbols).tolist()}
        if symbol is not None and symbol not in studied:
            raise UsageError(f"there is no symbol {symbol!r}; the study has {', '.join(map(repr, studied))}")
        number = self._symbol if symbol is None else studied[symbol]
        sums, root, starts = self._sums(number), self._root_of_year(number), self._starts[number]
        costs, equity = self._costs_of_turnover(number), self._cash
        sound = ~np.isnan(self._statistics["weight"][0][self._rows(number)])  # not a faulty line

        steps, pieces, row = [], [], None
        for segment in range(train, self._count):
            before = 0 if row is None else self._weights_after(segment - 1, row)
            trained = sums.sharpe(0 if anchored else segment - train, segment)
            best = int(first_best(np.where(sound, trained, -np.inf)))
            row = self._rows(number).start + best
            first, end = starts[segment : segment + 2]
            turnover = abs(self._weights_after(segment - 1, row) - before)
            flat_fee = self._option("fee-per-order") / max(equity, 1e-300)
            cost = min(
                float(np.sum(costs[first - 1 - starts[0]] * turnover + flat_fee, where=turnover != 0)), 1
            )
            returns = returns_of(self.lane(row).arrays["equity"][first - starts[0] - 1 : end - starts[0]])
            returns[0] -= cost * (1 + returns[0])
            pieces.append(returns)
            equity *= float(np.prod(1 + returns))
            sharpe = sharpe_of(self._sharpe_inputs(returns, number)) * root
            steps.append((first, end - 1, row, trained[best] * root, sharpe, cost))

        names = ["first_bar", "last_bar", "lane", "in_sample", "out_of_sample", "cost"]
        table = dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
        table["total_return"] = np.array([np.prod(1 + piece) - 1 for piece in pieces])
        keys = [(name, values[table["lane"]]) for name, values in self._keys.items()]
        returns = np.concatenate(pieces)
        curve = self._cash * np.cumprod(np.r_[1, 1 + returns])
        index = self._studied[number].index[starts[train] - 1 : starts[-1]]
        return WalkForward(
            pd.DataFrame(
                distinct([*table.items(), *keys]), pd.RangeIndex(train, self._count, name="segment")
            ),
            pd.Series(curve, index, name="equity"),
            sharpe_of(self._sharpe_inputs(returns, number)) * root,
            confidence(self._sharpe_inputs(returns, number)),
        )

    @cached_property
    def verdict(self) -> Literal["edge", "unclear", "luck"]:
        """`edge` if the walk forward and another test pass; `luck` if it and the deflated ratio fail."""
        walked, deflated = self.walk_forward().confidence >= CONFIDENT, self.deflated_sharpe >= CONFIDENT
        if walked and (deflated or self.overfitting <= RARELY_OVERFIT):
            return "edge"
        return "unclear" if walked or deflated else "luck"

    def plot(self, chart: str = "equity") -> Any:
        """A Plotly figure: equity, drawdown, trades, parameters, splits or walk_forward. A portfolio has
        holdings and profits in place of trades."""
        from ._charts import draw

        return draw(self, chart)

    def report(self, path: str | os.PathLike[str] | None = None, *, top: int = 20) -> str:
        """One HTML page that works offline, which is also written to `path`. It lists the `top` lanes."""
        from ._report import make_page, save

        page = make_page(self, top)
        if path is not None:
            save(page, path)
        return page


def _check_train(train: object, segments: int) -> int:
    if not (isinstance(train, int | np.integer) and 1 <= train < segments):
        raise UsageError(f"`train` takes a number of segments from 1 to {segments - 1}; got {train!r}")
    return int(train)


def study(
    source: Source,
    data: object,
    params: Mapping[str, Values] | None = None,
    *,
    segments: int = 16,
    train: int | None = None,
    anchored: bool = False,
    by: str | None = None,
    progress: bool | Progress | None = None,
    **options: Any,
) -> Study:
    """Runs a strategy's sweep as `gk.run` does, and tests whether its best lane is more than luck.

    segments: how many consecutive parts the bars are cut into, an even number from 4.
    train: how many of them the walk forward chooses on, by default a quarter.
    anchored: it chooses on all the segments so far instead, starting with `train`.
    by: an expression over results and parameters that picks the winner, in place of the Sharpe ratio.
    """
    if not (isinstance(segments, int | np.integer) and segments >= 4 and segments % 2 == 0):
        raise UsageError(f"`segments` takes an even number, at least 4; got {segments!r}")
    train = _check_train(segments // 4 if train is None else train, segments)
    for name in ("top", "series", "equity", "trades"):
        if options.get(name) is not None:
            raise UsageError(f"a study takes no `{name}`: it keeps every lane, and .lane(row) runs one again")
    for name in ("where", "search", "holdout", "shuffles"):
        if options.get(name) is not None:
            raise UsageError(
                f"a study tests every lane of a sweep, so it takes no `{name}`; use gk.study_search"
            )
    program = compile_strategy(source)
    expect(by, str | None, "by", "text")
    if by:
        known = program.results + program.more_results
        _sorted_by(by, dict.fromkeys(known + program.params, np.zeros(1)))  # so that a mistake shows at once
        names = _named_in(by, known)
        metrics = options.get("metrics") or (program.results if set(names) - set(program.results) else None)
        if metrics:
            options["metrics"] = [*([metrics] if isinstance(metrics, str) else metrics), *names]
        with any_context() as context, Job(program, {}, None, {"by": by}).open(context):
            warn(context.take_notices())  # of a result for which less is better
    reading = spell_options({name: options.get(name) for name in (*READER_OPTIONS, "tz")})
    bars = borrow(data, options, progress if isinstance(progress, bool | None) else False)
    if bars._shape():
        raise UsageError("a study takes symbols, not an array; pass its series as a dict of them")
    bars = bars if bars is data else load(bars)  # lanes run again later, when the caller's may have changed
    shared = Job(
        program, {}, None, spell_options({name: options.get(name) for name in ("portfolio", "align")})
    )
    if not shared.is_portfolio and shared.calendar(bars):
        raise UsageError(
            "a study tests each symbol alone, so symbols that share a calendar need portfolio=True"
        )
    options.update(segments=segments, series=False, trades=False)
    sweep = run(program, bars, params, progress=progress, **options)
    return Study(sweep, bars, reading, by, train, anchored, progress)
