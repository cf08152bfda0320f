"""gk.run, and gk.compare, which runs one job in every mode."""

import contextlib
import ctypes
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import pandas as pd

from ._data import borrow
from ._device import SeriesArrays
from ._errors import MachineError, UsageError, warn
from ._files import make_folder, write_whole
from ._header import constant
from ._job import Job, make_job, with_usual_outputs
from ._library import Progress, columns_of, decode, encode, lib
from ._options import Values
from ._part import distinct
from ._program import Source
from ._progress import progress_bar
from ._result import Labels, Result
from ._shards import run_shards
from ._watch import Watch

_MOST_WINNERS = constant("GK_MOST_WINNERS")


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
    winners: str | os.PathLike[str] | None = None,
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
    engine: "ray" runs shards of the lanes on the cluster that `ray.init` connected to.
    checkpoint: a folder that keeps finished shards, from which the same call resumes.
    shards: how many, when Ray or a checkpoint is used.
    winners: a folder to write each lane kept to, as a plain program: 1.gk, 2.gk and so on.
    options: gkrun's, with _ for -, as in mode="cpu", fee=0.001, top=10, by="sharpe", from_="2020-01-01".
        with_={"spy": data} adds second symbols, and tz="America/New_York" sets the calendar's clock.
        tables={"y": values} fills tables, and axis=K runs along that axis of an array.
        search=N evolves N lanes toward `by`, and holdout=0.3 and shuffles=99 test its winners.
        portfolio=True gives the symbols one account, and holdings=True keeps its positions and weights.
        series=True, bins=True and trades=True keep those for every lane kept; a lone lane keeps them anyway.
    """
    if not isinstance(engine, str) or engine not in ("local", "ray"):
        raise UsageError(f"`engine` takes one of: local ray; got {engine!r}")
    bars = borrow(data, options, progress if isinstance(progress, bool | None) else False)
    job = make_job(source, params, lanes, options)
    count = job.count_lanes(bars)
    job = with_usual_outputs(job, bars, count)
    folder = None if winners is None else _folder_for_winners(winners, job, count)
    into, shape, watch = None, bars._shape(), Watch()
    with progress_bar(progress, job.program.name, watch.note) as show:
        if engine == "local" and checkpoint is None and shards is None:
            columns = bars._on_gpu()
            if len(bars.symbols) == 1 and (columns or shape):
                into = SeriesArrays(columns[0] if columns else None, shape)
            part = job.run(bars, show, into, watch)
        elif shape:
            raise UsageError("an array is run whole, so it takes no `checkpoint`, `shards` or Ray")
        else:
            part = run_shards(job, bars, count, engine == "ray", checkpoint, shards, show, watch)
    warn(part.notices)
    one_lane = count == 1 or job.options.get("top") == "1"
    result = Result(job, Labels(bars, job), part, one_lane, distinct(into.arrays) if into else {})
    if folder:
        _write_winners(folder, result)
    return result


def _folder_for_winners(path: object, job: Job, lanes: int) -> Path:
    """Refuses before the run what should not be written after it."""
    rows = min(lanes, float(job.options.get("top", 1 if "search" in job.options else lanes)))
    if rows > _MOST_WINNERS:
        raise UsageError(
            f"`winners` writes at most {_MOST_WINNERS} programs, and this run may keep {rows:.0f}"
        )
    folder, source = make_folder(path, "winners"), Path(job.program.name)
    if re.fullmatch(r"\d+\.gk", source.name) and source.resolve().parent == folder.resolve():
        raise UsageError(f"{source}: error: the winners could overwrite this program")
    return folder


def _write_winners(folder: Path, result: Result) -> None:
    for number, program in enumerate(result.winners, 1):
        with write_whole(folder / f"{number}.gk") as file:
            file.write(encode(program))
    if (stale := folder / f"{len(result.winners) + 1}.gk").exists():
        warn([f"{stale}: warning: this and any after it are left from an earlier run"])


def compare(
    source: Source,
    data: object,
    params: Mapping[str, Values] | None = None,
    *,
    lanes: object = None,
    progress: bool | None = None,
    **options: object,
) -> pd.DataFrame:
    """Runs a job in every mode, and gives a row for each with the columns of `gkrun --compare`.

    The arguments are `gk.run`'s. A mode that cannot run here is left out, with a warning that says why.
    """
    if "mode" in options:
        raise UsageError("compare runs every mode, so it takes no `mode`")
    bars = borrow(data, options, progress)
    job = make_job(source, params, lanes, options)
    job = with_usual_outputs(job, bars, job.count_lanes(bars))
    devices: dict[str, str] = {}
    runs, first, later = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    with job.open_on(bars) as (context, handle, tables), contextlib.ExitStack() as cleanup:
        cleanup.callback(lib.table_free, runs)
        cleanup.callback(lib.result_free, first)
        cleanup.callback(lib.result_free, later)
        for mode in ("interp", "jit") if bars._on_gpu() else ("cpu", "interp", "jit"):
            context.check(lib.job_set(handle, b"mode", mode.encode()))
            result = later if first else first
            arguments = handle, tables, len(tables), first.value, ctypes.byref(runs), ctypes.byref(result)
            try:
                with progress_bar(progress, mode) as show:
                    context.wait(lib.compare, *arguments, progress=show)
            except MachineError as error:
                warn([f"{mode} is not available: {error}"])
                continue
            devices[mode] = decode(lib.result_device(result))
            lib.result_free(later)
            later.value = None
        if not first:
            raise MachineError("no mode could run")
        warn(context.take_notices())
        columns = {"device": list(devices.values()), **dict(columns_of(runs.value or 0))}
        frame = pd.DataFrame(columns, pd.Index(list(devices), name="mode"), copy=True)
    return frame.drop(columns="compared").astype({"auto": bool})
