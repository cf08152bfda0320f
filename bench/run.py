"""Times gk beside its baselines, each result checked first, and writes the tables and chart of the manual.

    PYTHONPATH=python GK_LIBRARY=build/libgk.so python3 bench/run.py [OPTION...] [NAME...]

A workload that lacks a package, a GPU or --release is skipped, with a message. One whose answers are wrong is
reported, the others still run, and the exit status is 1.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import gk
from measure import CACHE, MODES, SETTINGS, WORKLOADS, Row, Skipped, WrongAnswer, chosen


class Workload(NamedTuple):
    """A function that gives rows, and the modes that those are in."""

    module: str
    name: str
    modes: tuple[str, ...]


JIT, INTERP, CPU = ("jit",), ("interp",), ("cpu",)
GPU = JIT + INTERP
# The tables of docs/performance.md. The chart draws the first.
TABLES = {
    "strategies": [
        *(Workload("strategies", name, GPU) for name in ("reversion", "breakout")),
        Workload("strategies", "rules", JIT),
        Workload("strategies", "search", JIT),
        Workload("strategies", "rule_lines", INTERP),
        *(Workload("strategies", name, GPU) for name in ("volatility", "bands", "futures", "cross")),
    ],
    "cpu_strategies": [
        Workload("on_cpu", name, CPU) for name in ("reversion_on_cpu", "breakout_on_cpu", "rules_on_cpu")
    ],
    "portfolios": [Workload("portfolios", "rotation", JIT)],
    "portfolio_scaling": [Workload("portfolios", "rotation_scaling", CPU + JIT)],
    "cpu_portfolios": [Workload("portfolios", name, CPU) for name in ("rotation_on_cpu", "alphas_on_cpu")],
    "gpu": [
        *(Workload("on_gpu", name, GPU) for name in ("chain", "three", "sweep", "add")),
        Workload("on_gpu", "population", INTERP),
    ],
    "classics": [
        Workload("classics", "curve", GPU),
        Workload("classics", "loop", JIT),
        Workload("classics", "filters", JIT),
        Workload("classics", "sieve", GPU),
    ],
    "peers": [
        Workload("peers", "numba_cuda", JIT),
        Workload("peers", "jax_scan", JIT),
        Workload("on_cpu", "sweep_on_cpu", CPU),
    ],
    "vectorbt": [Workload("on_cpu", "cross_on_cpu", CPU)],
    "symbols": [Workload("on_cpu", "symbols", CPU + GPU)],
    "auto": [Workload("whole_runs", "auto", ("auto",))],
    "scaling": [Workload("whole_runs", "cross_scaling", JIT), Workload("strategies", "rules_scaling", JIT)],
    "cliffs": [
        Workload("cliffs", name, CPU)
        for name in ("long_median", "long_rank", "unfilled_window", "many_shards", "many_trades")
    ],
}
PACKAGES = ("numpy", "numba", "jax", "vectorbt", "kunquant")


def find_gpu() -> str | None:
    try:
        return gk.run(WORKLOADS / "add.gk", {"a": [1.0], "b": [2.0]}, mode="interp").device
    except gk.MachineError as error:
        print(f"no GPU: {error}", file=sys.stderr)
        return None


def describe_machine(gpu: str | None) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [gpu or "no GPU", f"{len(os.sched_getaffinity(0))} cores" + (f" ({model[1]})" if model else "")]
    if gpu and shutil.which("nvcc"):
        parts += [
            f"CUDA {v}"
            for v in re.findall(
                r"release ([\d.]+)", subprocess.check_output(["nvcc", "--version"], text=True)
            )
        ]
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    return ", ".join(parts + [f"{name} {installed[name]}" for name in PACKAGES if name in installed])


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def table(rows: list[Row], machine: str) -> str:
    lines = [
        "| workload | mode | gk | baseline | its time | gk / baseline | notes |",
        "|---|---|--:|---|--:|--:|---|",
    ]
    for row in rows:
        cells = [
            row.workload,
            row.mode,
            duration(row.seconds),
            row.baseline,
            duration(row.baseline_seconds),
            f"{row.seconds / row.baseline_seconds:.3g}",
            row.note,
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", f"Measured on: {machine}."])


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.32 * len(rows) + 1), layout="constrained")
    axes, ratios = figure.subplots(), [row.seconds / row.baseline_seconds for row in rows]
    labels = [f"{row.workload}, {row.mode} / {row.baseline}" for row in rows]
    colours = ["#1f6fb2" if row.mode == "jit" else "#e08a1e" for row in rows]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.3g}" for ratio in ratios], padding=3)
    axes.set(
        xscale="log",
        xlim=(min(*ratios, 1) / 2, max(*ratios, 1) * 2),
        xlabel="gk's time over the baseline's; left is faster",
    )
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def measure(workload: Workload, gpu: str | None) -> list[Row]:
    try:
        if not gpu and "cpu" not in workload.modes:
            raise Skipped("it needs a GPU")
        return list(getattr(importlib.import_module(workload.module), workload.name)())
    except (ModuleNotFoundError, Skipped) as error:
        print(f"skipped {workload.name}: {error}", file=sys.stderr)
        return []


def find_table(page: Path, title: str) -> tuple[str, str]:
    """Gives the page's text before the table and after it."""
    found = re.fullmatch(f"(.*<!-- {title} -->\n).*(<!-- /{title} -->.*)", page.read_text(), re.DOTALL)
    if not found:
        raise SystemExit(f"{page} needs the lines <!-- {title} --> and <!-- /{title} --> for that table")
    return found[1], found[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = {title: [workload.name for workload in workloads] for title, workloads in TABLES.items()}
    listed = "; ".join(f"{title}: {' '.join(names)}" for title, names in known.items())
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"a table or a workload, of {listed}")
    parser.add_argument(
        "--modes", type=lambda text: text.split(","), default=MODES, help=f"some of {','.join(MODES)}"
    )
    parser.add_argument("--release", type=Path, metavar="GKRUN", help="an earlier release, as a baseline")
    parser.add_argument(
        "--docs", type=Path, help="rewrite the tables of performance.md here that ran in full"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names).difference(known, *known.values()):
        parser.error(f"no such table or workload: {' '.join(sorted(unknown))}")
    if unknown := set(arguments.modes) - set(MODES):
        parser.error(f"no such mode: {' '.join(sorted(unknown))}")
    if arguments.release and not shutil.which(arguments.release.resolve()):
        parser.error(f"--release: {arguments.release} is not a program")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    SETTINGS.modes, SETTINGS.release = arguments.modes, arguments.release and arguments.release.resolve()
    names, page = arguments.names or TABLES, arguments.docs and arguments.docs / "performance.md"
    wanted = {
        title: [w for w in workloads if (title in names or w.name in names) and chosen(*w.modes)]
        for title, workloads in TABLES.items()
    }
    for title in TABLES:
        if page and wanted[title]:
            find_table(page, title)  # so that a missing place shows before the long runs
    gpu, status = find_gpu(), 0
    machine = describe_machine(gpu)
    for title, workloads in TABLES.items():
        parts = []
        for workload in wanted[title]:
            try:
                parts.append(measure(workload, gpu))
            except WrongAnswer as error:
                print(f"WRONG: {error}", file=sys.stderr)
                status = 1
        rows = [row for part in parts for row in part]
        if rows:
            print(table(rows, machine), end="\n\n", flush=True)
        every_mode = all(mode in SETTINGS.modes for workload in workloads for mode in workload.modes)
        if page and every_mode and len(parts) == len(workloads) and all(parts):
            before, after = find_table(page, title)
            page.write_text(f"{before}{table(rows, machine)}\n{after}")
            if title == "strategies":
                chart(rows, arguments.docs / "performance.png")
    return status


if __name__ == "__main__":
    os.environ["GK_CACHE_DIR"] = str(CACHE)
    sys.exit(main())
