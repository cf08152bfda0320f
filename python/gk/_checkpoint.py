"""The checkpoint folder, a stored format that docs/clusters.md describes.

job.json         the format's version, the number of shards, and a digest of each input of the job
shard-N.npz      a finished shard: a Part's arrays, and the rest of it as JSON under `about`
shard-N.state    a search that is under way, from gk_job_save_search
"""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ._data import Data
from ._device import to_host
from ._errors import InputError, UsageError, warn
from ._files import make_folder, write_whole
from ._job import Job
from ._library import encode
from ._part import Part
from ._symbols import Symbol

VERSION = 1
_FORMAT = "gk checkpoint"
_TABLES = ("keys", "results", "series", "trades", "bins", "generations")
_ABOUT = ("figures", "mode", "device", "notices")
_SAME_BITS = ("mode", "threads", "device", "tile-lanes", "tile-bars", "optimize")  # may change on resuming


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _describe_tables(symbols: Iterable[Symbol]) -> list[object]:
    """What identifies the data. File names and row labels are left out, since they change no result."""
    return [
        [
            [name, values.dtype.str, hashlib.sha256(to_host(values).data).hexdigest()]
            for name, values in [*symbol.columns, ("times", symbol.times), ("offsets", symbol.offsets)]
            if values is not None
        ]
        + [
            [name, symbol.only_dates, aux.only_dates, _describe_tables([aux])]
            for name, aux in sorted(symbol.seconds.items())
        ]
        for symbol in symbols
    ]


def _identify(job: Job, data: Data) -> dict[str, Any]:
    tables = {name: hashlib.sha256(values.data).hexdigest() for name, values in job.tables.items()}
    return {
        "program": _digest([job.program.source, job.program.is_population]),
        "params": _digest(job.params),
        "lanes": _digest(_describe_tables([job.lanes] if job.lanes else [])),
        "options": {name: value for name, value in job.options.items() if name not in _SAME_BITS},
        "data": _digest(_describe_tables(data._symbols.values())),
        **({"tables": _digest(tables)} if tables else {}),
    }


def _differences(theirs: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    a, b = theirs["options"], ours["options"]
    return [key for key in ours | theirs if key != "options" and theirs.get(key) != ours.get(key)] + [
        f"{name} ({a.get(name, 'not set')} there, {b.get(name, 'not set')} here)"
        for name in sorted(a.keys() | b.keys())
        if a.get(name) != b.get(name)
    ]


def _upgrade(about: dict[str, Any]) -> None:
    """Adds what shards from earlier releases lack. They counted unplaced orders only in a warning."""
    about.setdefault("bins", [])
    about.setdefault("generations", [])
    about["figures"].setdefault("stopped", 0.0)
    causes = [text.rpartition(": warning: ")[2] for text in about["notices"] if " not placed, for " in text]
    about["figures"].setdefault("unplaced", sum(float(cause.split()[0]) for cause in causes))


def _read_arrays(path: Path) -> dict[str, Any]:
    """Each array is read whole before it is parsed, since only then is its checksum verified. np.load stops
    where the array's header says, and that header may be what is damaged."""
    with zipfile.ZipFile(path) as stored:
        return {
            name.removesuffix(".npy"): np.load(io.BytesIO(stored.read(name)), allow_pickle=False)
            for name in stored.namelist()
        }


class Checkpoint:
    """Opens a job's folder, or starts it with `shards` shards."""

    def __init__(self, folder: str | os.PathLike[str], job: Job, data: Data, shards: int) -> None:
        self._folder = make_folder(folder, "checkpoint")
        identity = _identify(job, data)
        try:
            present = [path.name for path in self._folder.iterdir() if not path.name.startswith(".")]
        except OSError as error:
            raise UsageError(f"{folder}: error: cannot use this as a folder: {error.strerror}") from None
        if not present:
            manifest = {"format": _FORMAT, "version": VERSION, "shards": shards, "job": identity}
            with write_whole(self._folder / "job.json") as file:
                file.write(encode(json.dumps(manifest, indent=2) + "\n"))
        elif "job.json" not in present:
            raise UsageError(f"{folder}: error: this is not a checkpoint, and holds {min(present)}")
        self.shards = self._read_manifest(identity)
        self._stamp = _digest([identity, self.shards])

    def _read_manifest(self, identity: dict[str, Any]) -> int:
        path = self._folder / "job.json"
        try:
            manifest = json.loads(path.read_bytes())
            newer = manifest["format"] == _FORMAT and manifest["version"] > VERSION
            differences = [] if newer else _differences(manifest["job"], identity)
            sound = newer or (manifest["format"] == _FORMAT and 0 in range(manifest["shards"]))
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            sound = False
        if not sound:
            raise InputError(f"{path}: error: this is damaged, or not from a gk checkpoint")
        if newer:
            raise InputError(f"{path}: error: this is of version {manifest['version']}, and needs a newer gk")
        if differences:
            raise InputError(
                f"{self._folder}: error: the checkpoint is of another job, which differs in "
                f"{', '.join(differences)}; name another folder, or delete this one"
            )
        return int(manifest["shards"])

    def save(self, shard: int, part: Part) -> None:
        about = {
            "stamp": self._stamp,
            "shard": shard,
            **{table: list(getattr(part, table)) for table in _TABLES},
            **{field: getattr(part, field) for field in _ABOUT},
        }
        arrays = {f"{t}.{name}": values for t in _TABLES for name, values in getattr(part, t).items()}
        arrays.update(
            about=np.frombuffer(encode(json.dumps(about)), "u1"), first_bar=part.first_bar, bars=part.bars
        )
        with write_whole(self._folder / f"shard-{shard}.npz") as file:
            np.savez(file, **arrays)
        self.state_path(shard).unlink(missing_ok=True)

    def state_path(self, shard: int) -> Path:
        return self._folder / f"shard-{shard}.state"

    def save_state(self, shard: int, state: bytes) -> None:
        with write_whole(self.state_path(shard)) as file:
            file.write(state)

    def load_state(self, shard: int) -> bytes | None:
        try:
            return self.state_path(shard).read_bytes()
        except OSError:
            return None

    def load(self, shard: int) -> Part | None:
        """None for a shard that has yet to run, or must run again."""
        path = self._folder / f"shard-{shard}.npz"
        try:
            stored = _read_arrays(path)
            about = json.loads(stored["about"].tobytes())
            _upgrade(about)
            fields: dict[str, Any] = {name: about[name] for name in _ABOUT}
            fields |= {t: {name: stored[f"{t}.{name}"] for name in about[t]} for t in _TABLES}
            part = Part(first_bar=stored["first_bar"], bars=stored["bars"], **fields)
            is_ours = (about["stamp"], about["shard"]) == (self._stamp, shard)
        except FileNotFoundError:
            return None
        except Exception:  # zipfile and NumPy raise a dozen kinds for damage
            warn([f"{path}: warning: this is damaged, so the shard runs again"])
            return None
        if not is_ours:
            warn([f"{path}: warning: this is from another job or shard, so the shard runs again"])
        return part if is_ours else None
