"""Joins the parts that shards computed into what one run would have given."""

import numpy as np

from ._errors import InputError
from ._job import Job
from ._library import FIGURES, any_context, encode, lib
from ._part import Columns, Part, distinct, ranking, scores_of, stack_bins, take_rows

_LARGEST = ("registers", "shared_bytes", "local_bytes")  # the other figures add up


def _join_columns(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _unplaced_warning(program: str, count: float) -> list[str]:
    """The library's warning of this many orders that were not placed. For none, the list is empty."""
    with any_context() as context:
        lib.warn_unplaced(context.handle, encode(program), count)
        return context.take_notices()


def _join_notices(parts: list[Part], program: str) -> list[str]:
    """Each warning once. Those of unplaced orders, under any program name, give way to one of the total."""
    counts = [part.figures["unplaced"] for part in parts]
    endings = tuple(warning for count in set(counts) for warning in _unplaced_warning("", count))
    others = (notice for part in parts for notice in part.notices if not notice.endswith(endings))
    return [*dict.fromkeys(others), *_unplaced_warning(program, sum(counts))]


def _join(every: list[Part], program: str) -> Part:
    parts = [part for part in every if len(part.bars)] or every[:1]  # `where` may leave a shard no lanes
    trades = _join_columns([part.trades for part in parts])
    if trades:
        first_rows = np.cumsum([0, *(len(part.bars) for part in parts[:-1])])
        trades["row"] += np.repeat(first_rows, [len(part.trades["row"]) for part in parts])
    figures = {name: [part.figures.get(name, 0) for part in every] for name in FIGURES}
    return Part(
        _join_columns([part.keys for part in parts]),
        _join_columns([part.results for part in parts]),
        np.concatenate([part.first_bar for part in parts]),
        np.concatenate([part.bars for part in parts]),
        _join_columns([part.series for part in parts]),
        trades,
        {name: max(values) if name in _LARGEST else sum(values) for name, values in figures.items()},
        " + ".join(sorted({mode for part in every for mode in part.mode.split(" + ")})),
        " + ".join(sorted({device for part in every for device in part.device.split(" + ")})),
        _join_notices(every, program),
        {name: stack_bins([part.bins[name] for part in parts]) for name in parts[0].bins},
    )


class Merger:
    """Takes shards in any order, and joins each once all earlier ones have arrived. With `top`, it then keeps
    only the best lanes so far."""

    def __init__(self, job: Job) -> None:
        self._top = int(float(job.options["top"])) if "top" in job.options else None
        self._job = job
        self._in_order: list[Part] = []
        self._early: dict[int, Part] = {}
        self._next = 0

    def add(self, shard: int, part: Part) -> None:
        self._early[shard] = part
        while self._next in self._early:
            self._in_order.append(self._early.pop(self._next))
            self._next += 1
        if self._top and self._in_order:
            self._in_order = [self._joined()]

    def _joined(self) -> Part:
        part = _join(self._in_order, self._job.program.name)
        if not (self._top or "by" in self._job.options):
            return part
        return take_rows(part, ranking(scores_of(part.results, *self._job.score))[: self._top])

    def merged(self) -> Part:
        part, options = self._joined(), self._job.options
        if not len(part.bars) and "where" in options and "shard" not in options:
            where, lanes = options["where"], part.figures["lanes"]
            raise InputError(f"no lane meets `where` '{where:.200}', of the {lanes:.0f} that ran")
        return part


class ShuffleMerger:
    """Takes the parts of a job that is cut by its shuffles. Part 0 is the run on the real bars."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.real: Part | None = None
        self._best: dict[int, float] = {}

    def add(self, shuffle: int, part: Part) -> None:
        if shuffle:
            self._best[shuffle] = next(iter(scores_of(part.results, *self._job.score)), np.nan)
        else:
            self.real = part

    def merged(self) -> Part:
        part, wanted = self.real, self._job.shuffles
        assert part
        if not wanted:
            return part
        best = np.array([self._best[shuffle] for shuffle in sorted(self._best)], "f8")
        scores = scores_of(part.results, *self._job.score)
        p_values = np.array([lib.p_value(score, best.ctypes.data, len(best)) for score in scores])
        columns = list(distinct([*part.keys.items(), *part.results.items(), ("p_value", p_values)]).items())
        part.results, part.shuffles = dict(columns[len(part.keys) :]), {"best": best}
        if len(best) < wanted:
            part.notices.append(
                f"warning: only {len(best)} of the {wanted} shuffles ran, and p_value counts those"
            )
            part.figures["stopped"] = 1
        return part
