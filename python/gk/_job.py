"""A program with its options, in a form that can be sent to another machine and run there."""

import contextlib
import ctypes
import dataclasses
import functools
from collections.abc import Iterator, Mapping

import numpy as np

from ._data import Data, open_table
from ._device import SeriesArrays
from ._errors import InputError, UsageError
from ._forms import as_lanes, as_table
from ._library import FIGURES, Array, Context, Progress, any_context, decode, encode, lib, view
from ._options import Values, spell_options, spell_params
from ._part import Part, copy_part
from ._program import Program, Source, compile, open_program
from ._symbols import Symbol
from ._watch import Watch

Shards = Mapping[int, Mapping[str, str]]  # the options that make a job each of its parts


@dataclasses.dataclass(frozen=True)
class Job:
    program: Program
    params: dict[str, str]
    lanes: Symbol | None
    options: dict[str, str]
    tables: dict[str, Array] = dataclasses.field(default_factory=dict)

    @property
    def is_portfolio(self) -> bool:
        return self.options.get("portfolio") == "1"

    @property
    def shuffles(self) -> int:
        return int(float(self.options.get("shuffles", 0)))

    @property
    def by(self) -> str:
        """What ranks the lanes. Without the option, a job that ranks has only one result."""
        return self.options.get("by") or self.score[0]

    @functools.cached_property
    def score(self) -> tuple[str, int]:
        """The column of the results that ranks the lanes, and -1 if its smallest is best, or else 1."""
        name, sign = ctypes.c_char_p(), ctypes.c_int()
        with any_context() as context, self.open(context) as job:
            context.check(lib.job_score(job, ctypes.byref(name), ctypes.byref(sign)))
            return decode(name.value or b""), sign.value

    def with_options(self, options: Mapping[str, str]) -> "Job":
        return dataclasses.replace(self, options={**self.options, **options})

    @contextlib.contextmanager
    def open(self, context: Context) -> Iterator[int]:
        with open_program(context, self.program) as program:
            context.take_notices()  # gk.compile has already warned of these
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
    def open_on(self, data: Data) -> Iterator[tuple[Context, int, "ctypes.Array[ctypes.c_void_p]"]]:
        with data._open() as (context, tables), self.open(context) as job:
            _follow_gpu_columns(context, job, self.options.get("device"), data)
            try:
                yield context, job, (ctypes.c_void_p * len(tables))(*tables)
            except InputError as error:
                raise _with_advice(error, data) from None

    def count_lanes(self, data: Data) -> int:
        """Counts the lanes on all symbols and positions, before `shard` and `top` leave any out. A
        portfolio's symbols are one lane."""
        lanes = ctypes.c_uint64()
        with self.open_on(data) as (context, job, _):
            context.wait(lib.job_lanes, job, ctypes.byref(lanes))
        return lanes.value * (1 if self.is_portfolio else sum(s.positions for s in data._symbols.values()))

    def calendar(self, data: Data) -> Symbol | None:
        """The bars that several symbols share, as a symbol without columns; None if each has its own."""
        first, *others = data._symbols.values()
        if not others:
            return None
        with self.open_on(data) as (context, job, tables):
            table = ctypes.c_void_p()
            context.check(lib.job_calendar(job, tables, len(tables), ctypes.byref(table)))
            if not table:
                return None
            times = view(lib.table_times(table), "i8", lib.table_rows(table)).copy()
            lib.table_free(table)
        dates = first.dates_at(times, None if first.dates is None else first.dates.name)
        return Symbol(f"{len(others) + 1} symbols", [], dates, dates, times)

    def segment_starts(self, data: Data) -> Array:
        """For each symbol, the first bar of each segment and then their end."""
        starts = np.zeros((len(data.symbols), int(self.options["segments"]) + 1), np.intp)
        with self.open_on(data) as (context, job, tables):
            calendar = ctypes.c_void_p()
            context.check(lib.job_calendar(job, tables, len(tables), ctypes.byref(calendar)))
            try:
                for table, row in zip(tables, starts, strict=True):
                    context.check(lib.job_segments(job, calendar or table, row.ctypes.data))
            finally:
                lib.table_free(calendar)
        return starts

    def check(self, data: Data) -> None:
        with self.open_on(data) as (context, job, tables):
            context.wait(lib.check, job, tables, len(tables))

    def run(
        self,
        data: Data,
        progress: Progress | None = None,
        into: SeriesArrays | None = None,
        watch: Watch | None = None,
    ) -> Part:
        """With `into`, the series are written there and not to the part. After Ctrl-C, a search gives its
        winners so far."""
        result = ctypes.c_void_p()
        with (
            self.open_on(data) as (context, job, tables),
            into.receiving(job) if into else contextlib.nullcontext(),
        ):
            if watch and watch.state:
                context.check(lib.job_resume_search(job, watch.state, len(watch.state)))
            look = functools.partial(watch.look, job) if watch and "search" in self.options else None
            arguments = job, tables, len(tables), ctypes.byref(result)
            try:
                try:
                    context.wait(lib.run, *arguments, progress=progress, look=look)
                except KeyboardInterrupt:
                    if not (result and lib.result_figure(result, FIGURES.index("stopped"))):
                        raise
                return copy_part(result.value or 0, context.take_notices())
            finally:
                lib.result_free(result)

    def plain_programs(self, keys: Array) -> list[str]:
        """A program for each row of keys[lane, key]. A faulty line of a population gives a comment."""
        programs, text = [], ctypes.c_char_p()
        with any_context() as context, self.open(context) as job:
            for row in np.ascontiguousarray(keys, "f8"):
                try:
                    context.check(lib.plain_program(job, row.ctypes.data, ctypes.byref(text)))
                    programs.append(decode(text.value or b""))
                except InputError:
                    programs.append("# This line of the population is faulty.\n")
        return programs


def _follow_gpu_columns(context: Context, job: int, device: str | None, data: Data) -> None:
    """Makes the job run on the GPU that holds the columns, after the work that is queued on them."""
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
    """Adds to the error for a missing column why it may be missing, which only Python knows."""
    cause, newline, underlined = str(error).partition("\n")
    for symbol in data._symbols.values():
        lacks_column = f" {symbol.name} has " in cause and "column" in cause
        if lacks_column and symbol.advice and symbol.advice not in cause:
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
    """Sets the defaults for what a run keeps. A lone lane keeps its series, trades and bins, and a strategy's
    series include its equity. A lone portfolio also keeps its holdings."""
    program, options = job.program, {}
    best_alone = job.options.get("top") == "1" and not data._shape()
    if (lanes == 1 or best_alone) and not program.is_population:
        options["series"] = str(int(bool(program.outs) or program.is_strategy))
        options["trades"] = str(int(program.is_strategy))
        if job.is_portfolio and program.is_strategy:
            options["holdings"] = "1"
        if program.bins and not job.is_portfolio:
            options["bins"] = "1"
    options.update(job.options)
    if program.is_strategy and options.get("series") == "1" and "equity" not in program.outs:
        options.setdefault("equity", "1")
    return job.with_options(options)
