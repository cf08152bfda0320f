"""Joins the parts that shards computed into what one run would have given."""

import collections
import re

import numpy as np

from ._job import Job
from ._library import FIGURES
from ._part import Columns, Part, stack_bins, take_rows

_LARGEST = ("registers", "shared_bytes", "local_bytes")  # the other figures add up
_UNPLACED = re.compile(r"(.*: warning: )(\d+) orders? (?:was|were)( not placed.*)")


def _join_columns(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _join_notices(parts: list[Part]) -> list[str]:
    notices = [notice for part in parts for notice in part.notices]
    unplaced = collections.Counter[tuple[str, str]]()
    for found in filter(None, map(_UNPLACED.fullmatch, notices)):
        unplaced[found[1], found[3]] += int(found[2])
    return [
        *dict.fromkeys(notice for notice in notices if not _UNPLACED.fullmatch(notice)),
        *(f"{a}{n} {'order was' if n == 1 else 'orders were'}{b}" for (a, b), n in unplaced.items()),
    ]


def _join(parts: list[Part]) -> Part:
    trades = _join_columns([part.trades for part in parts])
    if trades:
        first_rows = np.cumsum([0, *(len(part.bars) for part in parts[:-1])])
        trades["row"] += np.repeat(first_rows, [len(part.trades["row"]) for part in parts])
    figures = {name: [part.figures.get(name, 0) for part in parts] for name in FIGURES}
    return Part(
        _join_columns([part.keys for part in parts]),
        _join_columns([part.results for part in parts]),
        np.concatenate([part.first_bar for part in parts]),
        np.concatenate([part.bars for part in parts]),
        _join_columns([part.series for part in parts]),
        trades,
        {name: max(values) if name in _LARGEST else sum(values) for name, values in figures.items()},
        " + ".join(sorted({mode for part in parts for mode in part.mode.split(" + ")})),
        " + ".join(sorted({device for part in parts for device in part.device.split(" + ")})),
        _join_notices(parts),
        {name: stack_bins([part.bins[name] for part in parts]) for name in parts[0].bins},
    )


class Merger:
    """Takes shards in any order. With `top`, it holds only the best lanes of those that are in sequence."""

    def __init__(self, job: Job) -> None:
        self._top = int(float(job.options["top"])) if "top" in job.options else None
        self._by = job.options.get("by")
        self._in_order: list[Part] = []
        self._early: dict[int, Part] = {}
        self._next = 0

    def add(self, shard: int, part: Part) -> None:
        self._early[shard] = part
        while self._next in self._early:
            self._in_order.append(self._early.pop(self._next))
            self._next += 1
        if self._top and self._in_order:
            self._in_order = [self.merged()]

    def merged(self) -> Part:
        part = _join(self._in_order)
        if not (self._top or self._by):
            return part
        by = self._by or next(iter(part.results))
        name = by.removeprefix("-")
        values = part.results[name if name in part.results else f"{name}_2"]  # a key may have taken it
        order = np.argsort(values if by.startswith("-") else -values, kind="stable")  # NaN sorts last
        return take_rows(part, order[: self._top])
