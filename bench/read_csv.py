"""Loads one large CSV file with gkrun and with pandas.read_csv, and compares their time and memory.

    python bench/read_csv.py build/gkrun [--megabytes 1000] [--repeats 3]

The exit status is 1 if the two disagree, if gkrun is slower, or if it needs twice the memory of the columns.
"""

import argparse
import csv
import datetime
import io
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

COLUMNS = ("time", "open", "high", "low", "close", "volume")
STYLES: dict[str, Callable[[float], str]] = {"2 decimals": "{:.2f}".format, "17 digits": repr}

# In a process of its own, for its peak memory. Importing pandas is not timed.
PANDAS = """
import json, sys, time, pandas
start, cpu = time.perf_counter(), time.process_time()
frame = pandas.read_csv(sys.argv[1], parse_dates=["time"])
seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
print(json.dumps({"seconds": seconds, "cpu": cpu, "bars": len(frame), "version": pandas.__version__,
                  "last_time": frame["time"].iloc[-1].isoformat(), "last": float(frame["close"].iloc[-1])}))
"""


def write_prices(path: Path, size: int, spell: Callable[[float], str]) -> None:
    """Writes whole days of minute bars, which cycle through a random walk."""
    rng = random.Random(1)
    price, bars = 4000.0, []
    for _ in range(100_003):
        close = price * math.exp(rng.gauss(0, 0.001))
        prices = (price, max(price, close) + rng.random(), min(price, close) - rng.random(), close)
        bars.append(f"{','.join(map(spell, prices))},{rng.randrange(1_000_000)}\n")
        price = close
    clocks = [f" {minute // 60:02}:{minute % 60:02}:00," for minute in range(1440)]
    cycle, day = itertools.cycle(bars), datetime.date(1990, 1, 1)
    with path.open("w") as file:
        written = file.write(",".join(COLUMNS) + "\n")
        while written < size:
            date = day.isoformat()
            written += file.write("".join(date + clock + next(cycle) for clock in clocks))
            day += datetime.timedelta(days=1)


def run(*command: str | Path) -> tuple[str, float, int, float]:
    """Returns the output, the wall seconds, the peak resident bytes and the CPU seconds."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def compare(gkrun: Path, data: Path, program: Path, repeats: int) -> bool:
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(run(gkrun, "--check", program, data)[1:])
        output, _, peak, _ = run(sys.executable, "-c", PANDAS, data)
        frame = json.loads(output)
        theirs.append((frame["seconds"], peak, frame["cpu"]))

    described = csv.DictReader(io.StringIO(run(gkrun, "--format", "csv", "--describe", data)[0]))
    close = next(row for row in described if row["column"] == "close")
    same_bars = (int(close["bars"]), close["last_time"]) == (frame["bars"], frame["last_time"])
    if not same_bars or not math.isclose(float(close["last"]), frame["last"], rel_tol=1e-14):
        sys.exit(f"gkrun read {close}, and pandas {frame}")

    columns = 8 * len(COLUMNS) * frame["bars"]
    print(f"  {data.stat().st_size / 1e6:.0f} MB, {frame['bars']} bars, {columns / 1e6:.0f} MB of columns")
    for name, runs in (("gkrun", ours), (f"pandas {frame['version']}", theirs)):
        seconds, peak, cpu = min(runs)
        print(f"  {name:14}{seconds:6.2f} s ({cpu:.2f} s CPU) {peak / 1e6:5.0f} MB, {peak / columns:.2f} x")
    return bool(min(ours)[0] <= min(theirs)[0] and min(ours)[1] < 2 * columns)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("gkrun", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as folder:
        data, program = Path(folder, "prices.csv"), Path(folder, "last.gk")
        program.write_text("result last = close\n")
        for style, spell in STYLES.items():
            print(f"prices with {style}")
            write_prices(data, args.megabytes * 1_000_000, spell)
            met &= compare(args.gkrun.resolve(), data, program, args.repeats)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
