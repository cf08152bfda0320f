"""Times gk beside its baselines, each result checked first, and writes the tables and chart of the manual.

    PYTHONPATH=python GK_LIBRARY=build/libgk.so python3 bench/run.py [--docs FOLDER] [WORKLOAD...]

A workload whose packages or GPU are missing is skipped, with a message.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import gk
from measure import WORKLOADS, Row

# Each table of docs/performance.md, with the module and function of each of its workloads.
TABLES = {
    "gpu": [("on_gpu", name) for name in ("chain", "three", "sweep", "cross", "add", "population")],
    "examples": [("on_gpu", "examples")],
    "classics": [("classics", name) for name in ("curve", "loop", "filters", "sieve")],
    "peers": [("peers", "numba_cuda"), ("peers", "jax_scan"), ("on_cpu", "sweep_on_cpu")],
    "vectorbt": [("on_cpu", "cross_on_cpu")],
    "auto": [("whole_runs", "auto")],
    "scaling": [("whole_runs", "scaling")],
}
PACKAGES = ("numpy", "numba", "jax", "vectorbt")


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
    labels = [f"{row.workload}, {row.mode}" for row in rows]
    colours = ["#1f6fb2" if row.mode == "jit" else "#e08a1e" for row in rows]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.3g}" for ratio in ratios], padding=3)
    axes.set(
        xscale="log",
        xlim=(min(ratios) / 2, max(ratios) * 2),
        xlabel="gk's time over the baseline's; left is faster",
    )
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def measure(module: str, name: str, gpu: str | None) -> list[Row]:
    try:
        if gpu or module == "on_cpu":
            return list(getattr(importlib.import_module(module), name)())
        print(f"skipped {name}: it needs a GPU", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(f"skipped {name}: {error}", file=sys.stderr)
    return []


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [name for workloads in TABLES.values() for _, name in workloads]
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of: {' '.join(known)}")
    parser.add_argument(
        "--docs", type=Path, help="rewrite the tables of performance.md here that ran in full"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(known):
        parser.error(f"no such workload: {' '.join(sorted(unknown))}")
    gpu = find_gpu()
    machine = describe_machine(gpu)
    for title, workloads in TABLES.items():
        parts = [
            measure(module, name, gpu) if name in (arguments.workloads or known) else []
            for module, name in workloads
        ]
        rows = [row for part in parts for row in part]
        if rows:
            print(table(rows, machine), end="\n\n", flush=True)
        if not arguments.docs or not all(parts):
            continue
        page, start, end = arguments.docs / "performance.md", f"<!-- {title} -->\n", f"\n<!-- /{title} -->"
        text = page.read_text()
        page.write_text(text[: text.index(start)] + start + table(rows, machine) + text[text.index(end) :])
        if title == "gpu":
            chart(rows, arguments.docs / "performance.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # so that first compiles are cold
        os.environ["GK_CACHE_DIR"] = cache
        main()
