"""Runs a job as shards, here or on Ray, and keeps the finished ones in a checkpoint.

A sweep is cut by its lanes. A search cannot be, so its shards are the real bars and each shuffle.
"""

import contextlib
import math
import numbers
import os
from collections.abc import Generator

from ._checkpoint import Checkpoint
from ._data import Data
from ._errors import InputError, UsageError, warn
from ._job import Job, Shards
from ._library import Progress
from ._merge import Merger, ShuffleMerger
from ._part import Part
from ._watch import Watch

_FEWEST, _MOST = 16, 4096
_LANE_BARS = 1e11  # in a shard: enough to keep a GPU busy for seconds
_PER_WORKER = 4  # so that workers of different speeds end together


def _resume(job: Job, data: Data, number: int, checkpoint: Checkpoint, tick: Progress, watch: Watch) -> Part:
    """Runs a search from its saved state, and saves that as it goes."""
    saved = watch.state = checkpoint.load_state(number)
    watch.keeps_state = True

    def save() -> None:
        nonlocal saved
        if (state := watch.state) and state is not saved:
            checkpoint.save_state(number, saved := state)

    def save_and_tick(done: float) -> None:
        save()
        tick(done)

    try:
        return job.run(data, save_and_tick, watch=watch)
    except InputError as error:
        if not (saved and str(error).startswith("the saved search")):
            raise
        warn([f"{checkpoint.state_path(number)}: warning: {error}, so the search starts again"])
        saved = watch.state = None
        return job.run(data, save_and_tick, watch=watch)
    finally:
        save()


def _run_here(
    job: Job, data: Data, shards: Shards, tick: Progress, checkpoint: Checkpoint | None, watch: Watch
) -> Generator[tuple[int, Part], None, None]:
    for number, options in shards.items():
        own, watch = job.with_options(options), Watch() if number else watch
        if checkpoint and "search" in job.options:
            yield number, _resume(own, data, number, checkpoint, tick, watch)
        else:
            yield number, own.run(data, tick, watch=watch)


def _cut_by_shuffles(job: Job) -> Shards:
    real = {"shuffles": "0", "by": job.by}
    best = {**real, "top": "1", **dict.fromkeys(["series", "bins", "equity", "holdings", "trades"], "0")}
    return {0: real} | {number: {**best, "shuffle": str(number)} for number in range(1, job.shuffles + 1)}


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
    watch: Watch,
) -> Part:
    """Runs the job in `count` shards. A job that is already a shard is cut further: with 4 shards, 1/2 runs
    as 4/8 to 7/8."""
    if count is not None and not (isinstance(count, numbers.Real) and count >= 1 and count % 1 == 0):
        raise UsageError(f"`shards` takes a whole number, at least 1; got {count!r}")
    job.check(data)
    is_search = "search" in job.options or job.shuffles > 0
    if is_search and count is not None:
        raise UsageError(
            "a search has a shard for the real bars and for each shuffle, so it takes no `shards`"
        )
    cluster = None
    if on_ray:
        from ._ray import Cluster

        cluster = Cluster(job, data)
    workers = len(cluster.workers) if cluster else 1
    outer, outers = (int(float(number)) for number in job.options.get("shard", "0/1").split("/"))
    lanes //= outers
    symbols = len(data.symbols)
    work = lanes * symbols if job.is_portfolio else lanes
    most = work // symbols if job.calendar(data) else lanes  # symbols on one calendar stay together
    count = max(1, min(most, int(count or _choose_count(data, work, workers))))
    count = job.shuffles + 1 if is_search else count
    checkpoint = None if folder is None else Checkpoint(folder, job, data, count)
    count = checkpoint.shards if checkpoint else count

    lane_shards = {n: {"shard": f"{outer * count + n}/{outers * count}"} for n in range(count)}
    merger, left = ShuffleMerger(job) if is_search else Merger(job), {}
    for number, options in (_cut_by_shuffles(job) if is_search else lane_shards).items():
        if checkpoint and (part := checkpoint.load(number)):
            merger.add(number, part)
        else:
            left[number] = options
    done = resumed = count - len(left)

    def tick(of_a_shard: float) -> None:
        if progress:
            progress((done + of_a_shard) / count)

    finished = cluster.run(left, tick) if cluster else _run_here(job, data, left, tick, checkpoint, watch)
    try:
        with contextlib.closing(finished):
            for number, part in finished:
                if part.figures["stopped"]:
                    if is_search and not number:
                        merger.add(number, part)
                    raise KeyboardInterrupt
                if checkpoint:
                    checkpoint.save(number, part)
                merger.add(number, part)
                done += 1
                tick(0)
    except KeyboardInterrupt:
        if not (isinstance(merger, ShuffleMerger) and merger.real):
            raise
    whole = merger.merged()
    whole.figures.update(shards=count, resumed_shards=resumed)
    return whole
