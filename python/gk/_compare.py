"""gk.compare: one job in every mode."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._data import borrow
from ._device import SeriesArrays
from ._errors import MachineError, UsageError, warn
from ._job import make_job, with_usual_outputs
from ._library import Array
from ._options import Values
from ._part import Part, distinct
from ._program import Source
from ._progress import progress_bar


def _arrays(part: Part) -> list[Array]:
    return [
        values
        for table in (part.keys, part.results, part.series, part.trades, part.bins)
        for values in table.values()
    ]


def difference(a: Part, b: Part) -> tuple[int, float]:
    """How many values differ in their bits, every NaN counting as equal, and by how much at most."""
    count, largest = 0, 0.0
    for x, y in zip(_arrays(a), _arrays(b), strict=True):
        if (x.shape, x.dtype) != (y.shape, y.dtype):
            count, largest = count + max(x.size, y.size), math.inf
            continue
        bits = f"u{x.itemsize}"
        differs = (x.view(bits) != y.view(bits)) & ~(np.isnan(x) & np.isnan(y))
        size = float(np.abs(x[differs].astype("f8") - y[differs]).max(initial=0))
        count, largest = count + int(differs.sum()), math.inf if math.isnan(size) else max(largest, size)
    return count, largest


def _row(part: Part, reference: Part, seconds: float) -> dict[str, Any]:
    figures = part.figures
    differing, largest = difference(reference, part)
    return {
        "device": part.device,
        **{name: figures[name] for name in ("init", "compile", "upload", "kernel", "download")},
        "wall": seconds - figures["init"],
        **{name: int(figures[name]) for name in ("lanes", "lane_bars")},
        "lane_bars_per_second": figures["lane_bars"] / figures["kernel"] if figures["kernel"] else math.nan,
        **{name: int(figures[name]) for name in ("registers", "shared_bytes", "local_bytes", "cache_misses")},
        "differing": differing,
        "largest_difference": largest,
        "jit_repays_from": math.nan,
        "estimate": reference.figures[f"estimate_{part.mode}"],
    }


def _repaid_from(jit: Mapping[str, float], other: Mapping[str, float]) -> float:
    cost, gain = max(jit["compile"] - other["compile"], 0), other["kernel"] - jit["kernel"]
    return math.ceil(cost / gain * other["lane_bars"]) if gain > 0 else math.inf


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
    rows, reference = {}, None
    for mode in ("interp", "jit") if bars._on_gpu() else ("cpu", "interp", "jit"):
        start = time.perf_counter()
        try:
            with progress_bar(progress, mode) as show:
                into = SeriesArrays(None, bars._shape()) if bars._shape() else None
                part = job.with_options({"mode": mode}).run(bars, show, into)
        except MachineError as error:
            warn([f"{mode} is not available: {error}"])
            continue
        seconds = time.perf_counter() - start
        if into:
            part.series = distinct(into.arrays)
        reference = reference or part
        rows[mode] = _row(part, reference, seconds)
    if reference is None:
        raise MachineError("no mode could run")
    warn(reference.notices)
    for mode in rows.keys() - {"jit"} if "jit" in rows else ():
        rows[mode]["jit_repays_from"] = _repaid_from(rows["jit"], rows[mode])
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("mode")
    return frame.assign(auto=frame.index == frame["estimate"].idxmin())
