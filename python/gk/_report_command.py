"""gk-report."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._errors import Error, InputError, UsageError
from ._program import compile
from ._search_study import study_search
from ._study import study

# gkrun's options whose values go to the library as they are.
_PASSED_ON = (
    *("lanes", "sample", "seed", "shard", "mode", "precision", "threads", "device"),
    *("cash", "fee", "slippage", "fill", "from", "to", "bars-per-year", "max-leverage", "metrics", "align"),
    *("point-value", "fee-per-unit", "fee-per-order", "slippage-points"),
    *("cash-rate", "borrow-rate", "short-rate", "maintenance-margin"),
    *("columns", "dtype", "date-format", "encoding", "tz", "axis", "symbols"),
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gk-report",
        usage="%(prog)s PROGRAM DATA... [options]",
        description="Tests whether a sweep's or search's winner is luck, and writes one HTML page.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", nargs="+", help=argparse.SUPPRESS)
    add("-o", "--output", default="report.html", metavar="FILE", help="the page (default report.html)")
    add("--segments", type=int, metavar="S", help="parts to cut the bars into (default 16)")
    add("--train", type=int, metavar="N", help="segments that the walk forward chooses on (default S / 4)")
    add("--anchored", action="store_true", default=None, help="choose on all the segments so far")
    add("--top", type=int, default=20, metavar="K", help="lanes to list (default 20)")
    add("--by", metavar="SCORE", help="pick the winner by this expression (default: the Sharpe ratio)")
    add = parser.add_argument_group("a search, which is judged by a holdout and shuffles").add_argument
    add("--search", metavar="N", help="run at most N lanes, evolved toward the expression in --by")
    add("--where", metavar="EXPR", help="keep only the lanes where this holds")
    add("--holdout", type=float, metavar="F", help="the share of the bars to hide (default 0.3)")
    add("--shuffles", type=int, metavar="K", help="how often to repeat it on shuffled bars (default 19)")
    add("--winners", metavar="DIR", help="write each winner as a plain program")
    add = parser.add_argument_group("as in gkrun, whose --help explains them").add_argument
    add("-p", "--param", action="append", default=[], metavar="NAME=VALUES")
    add("--with", action="append", default=[], metavar="NAME=FILE")
    add("--table", action="append", default=[], metavar="NAME=FILE")
    add("--programs", metavar="FILE")
    for name in ("whole-units", "adjust", "no-adjust", "wide", "portfolio"):
        add(f"--{name}", action="store_true", default=None)
    for name in _PASSED_ON:
        add(f"--{name}", metavar="VALUE")
    return parser


def _pairs(arguments: Sequence[str], usage: str) -> dict[str, str]:
    pairs = {}
    for argument in arguments:
        name, equals, pairs[name] = argument.partition("=")
        if not equals:
            raise UsageError(f"{usage}; got {argument!r}")
    return pairs


def _run(options: dict[str, Any]) -> int:
    # Importing it here finds a missing Plotly before the sweep runs.
    from ._report import check_top, in_words, search_in_words

    files, population, output, top = (options.pop(name) for name in ("files", "programs", "output", "top"))
    path = population or files.pop(0)
    if not files:
        raise UsageError("there is no DATA to run on")
    if not Path(output).resolve().parent.is_dir():
        raise UsageError(f"{output}: error: there is no such folder")
    params = _pairs(options.pop("param"), "-p takes NAME=VALUES")
    seconds = options["with_"] = _pairs(options.pop("with"), "--with takes NAME=FILE")
    tables = options["tables"] = _pairs(options.pop("table"), "--table takes NAME=FILE")
    inputs = (path, *files, options["lanes"], *seconds.values(), *tables.values())
    if Path(output).resolve() in [Path(name).resolve() for name in inputs if name]:
        raise UsageError(f"{output}: error: the page would overwrite an input")
    check_top(top)
    source, name = (sys.stdin.read(), "<stdin>") if path == "-" else (Path(path), path)
    program = compile(source, name=name, population=bool(population))
    data = files if len(files) > 1 else files[0]
    options = {name: value for name, value in options.items() if value is not None}
    if options.keys() & {"search", "where", "holdout", "shuffles", "winners"}:
        if of_sweep := options.keys() & {"segments", "train", "anchored"}:
            raise UsageError(
                f"a search is judged by its holdout and shuffles, so it takes no `{min(of_sweep)}`"
            )
        searched = study_search(program, data, params, top=top, **options)
        searched.report(output)
        print("{}. {}".format(*search_in_words(searched)))
        return int(searched.found.figures["faulty_lines"] > 0)
    found = study(program, data, params, **options)
    found.report(output, top=top)
    print("{}. {}".format(*in_words(found)))
    return int(found._faulty_lines > 0)


def _say(message: object, *_: object) -> None:
    """Respells the keyword `max_leverage` as --max-leverage."""
    cause, newline, underlined = str(message).partition("\n")
    cause = re.sub(r'`(with|table)[_s]`={"(\w+)": ...}', r"--\1 \2=FILE", cause)
    cause = re.sub(r"`([a-z_]+?)_?`", lambda found: f"--{found[1].replace('_', '-')}", cause)
    prefix = "" if ": error: " in cause or ": warning: " in cause else "gk-report: "
    print(prefix + cause.replace("--params", "-p") + newline + underlined, file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns an exit status as gkrun's."""
    options = vars(_parser().parse_intermixed_args(arguments))
    with warnings.catch_warnings():
        warnings.showwarning = _say  # type: ignore[assignment]
        try:
            return _run(options)
        except Error as error:
            _say(error)
            return 1 if isinstance(error, InputError) else 2 if isinstance(error, UsageError) else 3
        except KeyboardInterrupt:
            return 130
