"""Shards on a Ray cluster: an actor for each GPU, and for each node that has none."""

import collections
import dataclasses
from collections.abc import Generator, Mapping
from typing import Any

from ._data import Data
from ._errors import Error, MachineError, UsageError, warn
from ._job import Job
from ._library import Progress
from ._part import Part

try:
    import ray
    from ray.exceptions import RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise MachineError('engine="ray" needs Ray: install gk with its extra, as gk[ray]') from None

_LIVES = 3  # of the worker at one place
_STARTING = -1


class Worker:
    def __init__(self, job: Job, data: Data) -> None:
        self._job, self._data = job, data

    def start(self) -> None:
        """Returns once Ray has found room for the worker."""

    def run(self, shard: str) -> Part | Error:
        """An error is returned, so that Ray does not wrap its message in a traceback."""
        try:
            return self._job.with_options({"shard": shard}).run(self._data)
        except Error as error:
            return error


@dataclasses.dataclass
class _Place:
    node: str
    host: str
    cpus: int
    gpus: int
    lives: int = _LIVES
    actor: Any = None

    def start(self, job: Job, data: Any) -> Any:
        self.lives -= 1
        here = NodeAffinitySchedulingStrategy(self.node, soft=False)
        worker = ray.remote(Worker).options(num_cpus=self.cpus, num_gpus=self.gpus, scheduling_strategy=here)
        own = {"device": "0"} if self.gpus else {"mode": "cpu"}  # Ray shows an actor only its own GPU
        own["threads"] = job.options.get("threads", str(max(self.cpus, 1)))
        self.actor = worker.remote(job.with_options(own), data)
        return self.actor.start.remote()

    def stop(self) -> None:
        if self.actor is not None:
            ray.kill(self.actor)


def _find_places(mode: str) -> list[_Place]:
    places = []
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        cpus, gpus = (int(node["Resources"].get(kind, 0)) if node["Alive"] else 0 for kind in ("CPU", "GPU"))
        where = node["NodeID"], node["NodeManagerHostname"]
        if gpus and mode != "cpu":
            places += [_Place(*where, cpus // gpus, 1) for _ in range(gpus)]
        elif cpus and mode in ("cpu", "auto"):
            places.append(_Place(*where, cpus, 0))
    return places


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
        self.places = _find_places(mode)
        if not self.places:
            kind = "CPU" if mode in ("cpu", "auto") else "GPU"
            raise MachineError(f"the Ray cluster has no {kind} for the mode {mode}")
        self._job, self._data = job, ray.put(data)
        self._calls: dict[Any, tuple[_Place, int]] = {}  # with the shard that each is running

    def _start(self, place: _Place) -> None:
        self._calls[place.start(self._job, self._data)] = place, _STARTING

    def _replace(self, place: _Place, cause: Exception) -> None:
        place.stop()
        if place.lives:
            self._start(place)
        elif self._calls:
            warn([f"{place.host}: warning: the sweep goes on without this Ray worker: {cause}"])
        else:
            raise MachineError(f"every Ray worker has failed; the last, on {place.host}: {cause}")

    def _assign(self, place: _Place, left: Mapping[int, str]) -> None:
        running = collections.Counter(number for _, number in self._calls.values())
        number = min(left, key=running.__getitem__)
        self._calls[place.actor.run.remote(left[number])] = place, number

    def run(self, shards: Mapping[int, str], tick: Progress) -> Generator[tuple[int, Part], None, None]:
        left = dict(shards)
        try:
            for place in self.places if left else ():
                self._start(place)
            while left:
                ready, _ = ray.wait(list(self._calls), timeout=0.2)
                if not ready:
                    tick(0)
                    continue
                place, number = self._calls.pop(ready[0])
                try:
                    answer = ray.get(ready[0])
                except RayError as error:
                    answer = error
                if isinstance(answer, RayError | MachineError):
                    self._replace(place, answer)
                    continue
                if isinstance(answer, Error):
                    raise answer
                is_new = left.pop(number, None)
                if left:
                    self._assign(place, left)
                if is_new:
                    yield number, answer
        finally:
            for place in self.places:
                place.stop()
