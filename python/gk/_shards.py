"""Runs a job as shards, here or on Ray, and keeps the finished ones in a checkpoint."""

import contextlib
import math
import os
from collections.abc import Generator, Mapping

from ._checkpoint import Checkpoint
from ._data import Data
from ._errors import UsageError
from ._job import Job
from ._library import Progress
from ._merge import Merger
from ._part import Part

_FEWEST, _MOST = 16, 4096
_LANE_BARS = 1e11  # in a shard: enough to keep a GPU busy for seconds
_PER_WORKER = 4  # so that workers of different speeds end together


def _run_here(
    job: Job, data: Data, shards: Mapping[int, str], tick: Progress
) -> Generator[tuple[int, Part], None, None]:
    for number, shard in shards.items():
        yield number, job.with_options({"shard": shard}).run(data, tick)


def _choose_count(data: Data, lanes: int, workers: int) -> int:
    bars = sum(len(symbol.index) for symbol in data._symbols.values()) / len(data.symbols)
    return max(_FEWEST, _PER_WORKER * workers, min(math.ceil(lanes * bars / _LANE_BARS), _MOST))


def run_shards(
    job: Job,
    data: Data,
    lanes: int,
    on_ray: bool,
    folder: str | os.PathLike[str] | None,
    count: int | None,
    progress: Progress | None,
) -> Part:
    """The job's own `shard` is cut further: part i of n of shard I/N is shard (I * n + i)/(N * n)."""
    if count is not None and not (isinstance(count, int) and count >= 1):
        raise UsageError(f"`shards` takes a whole number, at least 1; got {count!r}")
    job.check(data)
    cluster = None
    if on_ray:
        from ._ray import Cluster

        cluster = Cluster(job, data)
    workers = len(cluster.places) if cluster else 1
    outer, outers = (int(float(number)) for number in job.options.get("shard", "0/1").split("/"))
    lanes //= outers
    count = max(1, min(lanes, count or _choose_count(data, lanes, workers)))
    checkpoint = None if folder is None else Checkpoint(folder, job, data, count)
    count = checkpoint.shards if checkpoint else count

    merger, left = Merger(job), {}
    for number in range(count):
        if checkpoint and (part := checkpoint.load(number)):
            merger.add(number, part)
        else:
            left[number] = f"{outer * count + number}/{outers * count}"
    done = resumed = count - len(left)

    def tick(of_a_shard: float) -> None:
        if progress:
            progress((done + of_a_shard) / count)

    finished = cluster.run(left, tick) if cluster else _run_here(job, data, left, tick)
    with contextlib.closing(finished):
        for number, part in finished:
            if checkpoint:
                checkpoint.save(number, part)
            merger.add(number, part)
            done += 1
            tick(0)
    whole = merger.merged()
    whole.figures.update(shards=count, resumed_shards=resumed)
    return whole
