"""Shards on a Ray cluster: an actor for each GPU, and for each node that has none."""

import collections
import dataclasses
from collections.abc import Generator, Mapping
from typing import Any

from ._data import Data
from ._errors import Error, MachineError, UsageError, warn
from ._job import Job, Shards
from ._library import Progress
from ._part import Part

try:
    import ray
    from ray.exceptions import RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise MachineError('engine="ray" needs Ray: install gk with its extra, as gk[ray]') from None

_MOST_STARTS = 3  # of each worker
_STARTING = -1


class Worker:
    def __init__(self, job: Job, data: Data) -> None:
        self._job, self._data = job, data

    def start(self) -> None:
        """Returns once Ray has found room for the worker."""

    def run(self, options: Mapping[str, str]) -> Part | Error:
        """An error is returned, so that Ray does not wrap its message in a traceback."""
        try:
            return self._job.with_options(options).run(self._data)
        except Error as error:
            return error


@dataclasses.dataclass
class _WorkerHandle:
    """Where a worker runs, and its current actor, which is replaced if it dies."""

    node: str
    host: str
    cpus: int
    gpus: int
    starts_left: int = _MOST_STARTS
    actor: Any = None

    def start(self, job: Job, data: Any) -> Any:
        self.starts_left -= 1
        here = NodeAffinitySchedulingStrategy(self.node, soft=False)
        actor = ray.remote(Worker).options(num_cpus=self.cpus, num_gpus=self.gpus, scheduling_strategy=here)
        own = {"device": "0"} if self.gpus else {"mode": "cpu"}  # Ray shows an actor only its own GPU
        own["threads"] = job.options.get("threads", str(max(self.cpus, 1)))
        self.actor = actor.remote(job.with_options(own), data)
        return self.actor.start.remote()

    def stop(self) -> None:
        if self.actor is not None:
            ray.kill(self.actor)


def _plan_workers(mode: str) -> list[_WorkerHandle]:
    workers = []
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        cpus, gpus = (int(node["Resources"].get(kind, 0)) if node["Alive"] else 0 for kind in ("CPU", "GPU"))
        where = node["NodeID"], node["NodeManagerHostname"]
        if gpus and mode != "cpu":
            workers += [_WorkerHandle(*where, cpus // gpus, 1) for _ in range(gpus)]
        elif cpus and mode in ("cpu", "auto"):
            workers.append(_WorkerHandle(*where, cpus, 0))
    return workers


class Cluster:
    """A free worker takes the unfinished shard that the fewest are running.

    So a shard whose worker died is run again, and at the end a fast worker can overtake a slow one.
    """

    def __init__(self, job: Job, data: Data) -> None:
        if not ray.is_initialized():
            raise UsageError('engine="ray" needs a cluster: call ray.init first')
        if data._on_gpu():
            raise UsageError(
                'engine="ray" sends the data to other machines, so it must be in the host\'s memory'
            )
        mode = job.options.get("mode", "auto")
        self.workers = _plan_workers(mode)
        if not self.workers:
            kind = "CPU" if mode in ("cpu", "auto") else "GPU"
            raise MachineError(f"the Ray cluster has no {kind} for the mode {mode}")
        self._job, self._data = job, ray.put(data)
        self._calls: dict[Any, tuple[_WorkerHandle, int]] = {}  # with the shard that each is running

    def _start(self, worker: _WorkerHandle) -> None:
        self._calls[worker.start(self._job, self._data)] = worker, _STARTING

    def _replace(self, worker: _WorkerHandle, cause: Exception) -> None:
        worker.stop()
        if worker.starts_left:
            self._start(worker)
        elif self._calls:
            warn([f"{worker.host}: warning: the sweep goes on without this Ray worker: {cause}"])
        else:
            raise MachineError(f"every Ray worker has failed; the last, on {worker.host}: {cause}")

    def _assign(self, worker: _WorkerHandle, left: Shards) -> None:
        running = collections.Counter(number for _, number in self._calls.values())
        number = min(left, key=running.__getitem__)
        self._calls[worker.actor.run.remote(left[number])] = worker, number

    def run(self, shards: Shards, tick: Progress) -> Generator[tuple[int, Part], None, None]:
        left = dict(shards)
        try:
            for worker in self.workers if left else ():
                self._start(worker)
            while left:
                ready, _ = ray.wait(list(self._calls), timeout=0.2)
                if not ready:
                    tick(0)
                    continue
                worker, number = self._calls.pop(ready[0])
                try:
                    answer = ray.get(ready[0])
                except RayError as error:
                    answer = error
                if isinstance(answer, RayError | MachineError):
                    self._replace(worker, answer)
                    continue
                if isinstance(answer, Error):
                    raise answer
                is_new = left.pop(number, None)
                if left:
                    self._assign(worker, left)
                if is_new:
                    yield number, answer
        finally:
            for worker in self.workers:
                worker.stop()
