"""A program with its options, in a form that can be sent to another machine and run there."""

import contextlib
import ctypes
import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from ._data import Data, open_table
from ._device import SeriesArrays
from ._errors import InputError, UsageError
from ._library import Array, Context, Progress, encode, lib
from ._options import Values, spell_options, spell_params
from ._part import Part, copy_part
from ._program import Program, Source, compile, open_program
from ._symbols import Symbol, as_lanes, as_table


@dataclasses.dataclass(frozen=True)
class Job:
    program: Program
    params: dict[str, str]
    lanes: Symbol | None
    options: dict[str, str]
    tables: dict[str, Array] = dataclasses.field(default_factory=dict)

    def with_options(self, options: Mapping[str, str]) -> "Job":
        return dataclasses.replace(self, options={**self.options, **options})

    @contextlib.contextmanager
    def open(self, context: Context) -> Iterator[int]:
        with open_program(context, self.program) as program:
            context.take_notices()  # gk.compile has given them
            job = context.make(lib.job_new, program)
        try:
            for name, value in self.options.items():
                status = lib.job_set(job, encode(name), encode(value))
                if status and (param := name.replace("-", "_")) in self.program.params:
                    raise UsageError(f"'{param}' is a parameter, so it goes in `params`")
                context.check(status)
            for name, value in self.params.items():
                context.check(lib.job_set_param(job, encode(name), encode(value)))
            for name, values in self.tables.items():
                context.check(lib.job_set_table(job, encode(name), values.ctypes.data, len(values)))
            if self.lanes:
                with open_table(context, self.lanes) as table:
                    context.check(lib.job_set_lanes(job, table))
            yield job
        finally:
            lib.job_free(job)

    @contextlib.contextmanager
    def _open_on(self, data: Data) -> Iterator[tuple[Context, int, "ctypes.Array[ctypes.c_void_p]"]]:
        with data._open() as (context, tables), self.open(context) as job:
            _follow_gpu_columns(context, job, self.options.get("device"), data)
            try:
                yield context, job, (ctypes.c_void_p * len(tables))(*tables)
            except InputError as error:
                raise _with_advice(error, data) from None

    def count_lanes(self, data: Data) -> int:
        """On all symbols or places, before `shard` and `top`."""
        lanes = ctypes.c_uint64()
        with self._open_on(data) as (context, job, _):
            context.wait(lib.job_lanes, job, ctypes.byref(lanes))
        return lanes.value * sum(s.places for s in data._symbols.values())

    def segment_starts(self, data: Data) -> Array:
        """For each symbol, the first bar of each segment and then their end."""
        starts = np.zeros((len(data.symbols), int(self.options["segments"]) + 1), np.intp)
        with self._open_on(data) as (context, job, tables):
            for table, row in zip(tables, starts, strict=True):
                context.check(lib.job_segments(job, table, row.ctypes.data))
        return starts

    def check(self, data: Data) -> None:
        with self._open_on(data) as (context, job, tables):
            context.wait(lib.check, job, tables, len(tables))

    def run(self, data: Data, progress: Progress | None = None, into: SeriesArrays | None = None) -> Part:
        """With `into`, the series go there, and the part has none."""
        result = ctypes.c_void_p()
        with (
            self._open_on(data) as (context, job, tables),
            into.receiving(job) if into else contextlib.nullcontext(),
        ):
            try:
                context.wait(lib.run, job, tables, len(tables), ctypes.byref(result), progress=progress)
                return copy_part(result.value or 0, context.take_notices())
            finally:
                lib.result_free(result)


def _follow_gpu_columns(context: Context, job: int, device: str | None, data: Data) -> None:
    """Has the job run on their GPU, after the work that is queued on them."""
    gpus = {device} - {None}
    for column in data._on_gpu():
        column.address()
        gpus.add(str(column.gpu))
        context.check(lib.job_set(job, b"device", b"%d" % column.gpu))
    if len(gpus) > 1:
        raise UsageError(
            f"the columns and `device` must name one GPU; they name {', '.join(sorted(map(str, gpus)))}"
        )


def _with_advice(error: InputError, data: Data) -> InputError:
    """The library cannot know why a column is missing."""
    cause, newline, underlined = str(error).partition("\n")
    for symbol in data._symbols.values():
        if symbol.advice and f" {symbol.name} has " in cause and "column" in cause:
            return InputError(f"{cause}; {symbol.advice}{newline}{underlined}")
    return error


def make_job(
    source: Source, params: Mapping[str, Values] | None, lanes: object, options: Mapping[str, object]
) -> Job:
    rows = None if lanes is None else as_lanes(lanes)
    rest = dict(options)
    given = rest.pop("tables", None)
    if not isinstance(given, Mapping | None):
        raise UsageError(f"`tables` is a dict from names to values; got {type(given).__name__}")
    tables = {str(name): as_table(name, values) for name, values in (given or {}).items()}
    return Job(compile(source), spell_params(params), rows, spell_options(rest), tables)


def with_usual_outputs(job: Job, data: Data, lanes: int) -> Job:
    """A run that keeps one lane keeps all of it, and a strategy's series include its equity."""
    program, options = job.program, {}
    best_alone = job.options.get("top") == "1" and not data._shape()
    if (lanes == 1 or best_alone) and not program.is_population:
        options["series"] = str(int(bool(program.outs) or program.is_strategy))
        options["trades"] = str(int(program.is_strategy))
        if program.bins:
            options["bins"] = "1"
    options.update(job.options)
    if program.is_strategy and options.get("series") == "1" and "equity" not in program.outs:
        options.setdefault("equity", "1")
    return job.with_options(options)
