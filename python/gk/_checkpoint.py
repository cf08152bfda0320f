"""The checkpoint folder, a stored format that docs/clusters.md describes.

job.json         the format's version, the number of shards, and a digest of each side of the job
shard-N.npz      a finished shard: a Part's arrays, and the rest of it as JSON under `about`
"""

import hashlib
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ._data import Data
from ._device import to_host
from ._errors import InputError, MachineError, UsageError, warn
from ._job import Job
from ._library import encode
from ._part import Part
from ._symbols import Symbol

VERSION = 1
_FORMAT = "gk checkpoint"
_TABLES = ("keys", "results", "series", "trades", "bins")
_SAME_BITS = ("mode", "threads", "device", "tile-lanes", "tile-bars", "optimize")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _describe_tables(symbols: Iterable[Symbol]) -> list[object]:
    """Names of files and labels of rows are left out: they change no number."""
    return [
        [
            [name, values.dtype.str, hashlib.sha256(to_host(values).data).hexdigest()]
            for name, values in [*symbol.columns, ("times", symbol.times), ("offsets", symbol.offsets)]
            if values is not None
        ]
        + [
            [name, symbol.only_dates, second.only_dates, _describe_tables([second])]
            for name, second in sorted(symbol.seconds.items())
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
    return [side for side in ours | theirs if side != "options" and theirs.get(side) != ours.get(side)] + [
        f"{name} ({a.get(name, 'not set')} there, {b.get(name, 'not set')} here)"
        for name in sorted(a.keys() | b.keys())
        if a.get(name) != b.get(name)
    ]


class Checkpoint:
    """Opens a job's folder, or starts it with `shards` shards."""

    def __init__(self, folder: str | os.PathLike[str], job: Job, data: Data, shards: int) -> None:
        self._folder = Path(folder)
        identity = _identify(job, data)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            present = [path.name for path in self._folder.iterdir() if not path.name.startswith(".")]
        except OSError as error:
            raise UsageError(f"{folder}: error: cannot use this as a folder: {error.strerror}") from None
        if not present:
            manifest = {"format": _FORMAT, "version": VERSION, "shards": shards, "job": identity}
            self._write("job.json", lambda file: file.write(encode(json.dumps(manifest, indent=2) + "\n")))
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
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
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

    def _write(self, name: str, write: Callable[[BinaryIO], object]) -> None:
        """The file appears whole or not at all."""
        temporary = self._folder / f".{name}.{uuid.uuid4().hex}"
        try:
            with temporary.open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(self._folder / name)
        except OSError as error:
            raise MachineError(f"{self._folder / name}: error: cannot write: {error.strerror}") from None
        finally:
            temporary.unlink(missing_ok=True)

    def save(self, shard: int, part: Part) -> None:
        about = {
            "stamp": self._stamp,
            "shard": shard,
            **{table: list(getattr(part, table)) for table in _TABLES},
            **{field: getattr(part, field) for field in ("figures", "mode", "device", "notices")},
        }
        arrays = {f"{t}.{name}": values for t in _TABLES for name, values in getattr(part, t).items()}
        arrays.update(
            about=np.frombuffer(encode(json.dumps(about)), "u1"), first_bar=part.first_bar, bars=part.bars
        )
        self._write(f"shard-{shard}.npz", lambda file: np.savez(file, **arrays))

    def load(self, shard: int) -> Part | None:
        """None for a shard that has yet to run, or must run again."""
        path = self._folder / f"shard-{shard}.npz"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                about = json.loads(stored["about"].tobytes())
                if (about["stamp"], about["shard"]) != (self._stamp, shard):
                    warn([f"{path}: warning: this is from another job or shard, so the shard runs again"])
                    return None
                about.setdefault("bins", [])  # which the first release did not have
                keys, results, series, trades, bins = (
                    {n: stored[f"{t}.{n}"] for n in about[t]} for t in _TABLES
                )
                figures, mode, device, notices = (
                    about[field] for field in ("figures", "mode", "device", "notices")
                )
                return Part(
                    keys,
                    results,
                    stored["first_bar"],
                    stored["bars"],
                    series,
                    trades,
                    figures,
                    mode,
                    device,
                    notices,
                    bins,
                )
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
            warn([f"{path}: warning: this is damaged, so the shard runs again"])
            return None
