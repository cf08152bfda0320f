"""gk.run."""

import os
from collections.abc import Mapping
from typing import Literal

from ._data import borrow
from ._device import SeriesArrays
from ._errors import UsageError, warn
from ._job import make_job, with_usual_outputs
from ._library import Progress
from ._options import Values
from ._part import distinct
from ._program import Source
from ._progress import progress_bar
from ._result import Labels, Result
from ._shards import run_shards


def run(
    source: Source,
    data: object,
    params: Mapping[str, Values] | None = None,
    *,
    lanes: object = None,
    progress: bool | Progress | None = None,
    engine: Literal["local", "ray"] = "local",
    checkpoint: str | os.PathLike[str] | None = None,
    shards: int | None = None,
    **options: object,
) -> Result:
    """Runs a program on price data, in a lane for each combination of its parameters on each symbol.

    source: what `gk.compile` takes or returns.
    data: a pandas or Polars frame or series, an array, a dict of columns, a path, or what `gk.load` returns.
        A dict or list of frames or paths is several symbols.
    params: other values for parameters, each a number, an iterable, or a string such as "1..3:0.25".
    lanes: a table with a row of parameter values for each lane, in place of the grid.
    progress: whether to show a bar, by default on a terminal or in a notebook; or a function that takes the
        fraction done.
    engine: "ray" spreads shards of the lanes over the cluster that `ray.init` connected to.
    checkpoint: a folder that keeps finished shards, from which the same call resumes.
    shards: how many, for those two.
    options: gkrun's, with _ for -, as in mode="cpu", fee=0.001, top=10, by="sharpe", from_="2020-01-01".
        with_={"spy": data} adds second symbols, and tz="America/New_York" sets the calendar's clock.
        tables={"y": values} fills tables, and axis=K runs along that axis of an array.
        series=True, bins=True and trades=True keep those for every lane kept; a lone lane keeps them anyway.
    """
    if engine not in ("local", "ray"):
        raise UsageError(f"`engine` takes one of: local ray; got {engine!r}")
    bars = borrow(data, options, progress if isinstance(progress, bool | None) else False)
    job = make_job(source, params, lanes, options)
    count = job.count_lanes(bars)
    job = with_usual_outputs(job, bars, count)
    into, shape = None, bars._shape()
    with progress_bar(progress, job.program.name) as show:
        if engine == "local" and checkpoint is None and shards is None:
            columns = bars._on_gpu()
            if len(bars.symbols) == 1 and (columns or shape):
                into = SeriesArrays(columns[0] if columns else None, shape)
            part = job.run(bars, show, into)
        elif shape:
            raise UsageError("an array is run whole, so it takes no `checkpoint`, `shards` or Ray")
        else:
            part = run_shards(job, bars, count, engine == "ray", checkpoint, shards, show)
    warn(part.notices)
    one_lane = count == 1 or job.options.get("top") == "1"
    return Result(job, Labels(bars), part, one_lane, distinct(into.arrays) if into else {})
