"""The limits of docs/limits.md that take a large input. cases/limits.gk has the small ones.

Each run has a cap on its memory and its processor time, far above what it needs and far below what a
quadratic pass would take.
"""

import resource
import subprocess

import pytest
from cli_support import put

MIB = 1 << 20


@pytest.fixture
def capped(gkrun):
    """Runs a program on three bars, or with the arguments given."""
    put(gkrun, "bars.csv", "close\n1\n2\n3\n")

    def run(source, *args, memory=4096 * MIB):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
            resource.setrlimit(resource.RLIMIT_STACK, (2 * MIB, 2 * MIB))

        command = gkrun.command(
            put(gkrun, "p.gk", source), *(args or ["bars.csv"]), "--mode=cpu", "--threads=1"
        )
        return subprocess.run(command, cwd=gkrun.folder, preexec_fn=cap, capture_output=True, text=True)

    return run


def lines(count, line):
    return "".join(line.format(i=i, next=i + 1) + "\n" for i in range(count))


def doubling(levels):
    """Returns a program in which a call of f0 is inlined 2 ** levels times."""
    calls = lines(levels, "fn f{next}(x) {{ return f{i}(f{i}(x)) }}")
    return f"fn f0(x) {{ return x{' + 1' * 16} }}\n{calls}"


def operations(count):
    """Returns a program whose calls expand to that many sets of 16 additions."""
    calls = "".join(f"y = f{bit}(y)\n" for bit in range(count.bit_length()) if count >> bit & 1)
    return f"{doubling(count.bit_length() - 1)}y = close\n{calls}out y"


def nested_calls(count):
    """Each call counts as two levels of nesting: a statement and an expression."""
    return (
        "fn f0() { return 1 }\n"
        + lines(count - 1, "fn f{next}() {{ return -f{i}() }}")
        + f"y = f{count - 1}()"
    )


def held(count):
    """Returns a program in which that many values are live at once."""
    made = lines(count, "x{next} = x{i} + 1")
    return f"x0 = close\n{made}y = x{count}\n" + "".join(f"y -= x{i}\n" for i in reversed(range(1, count)))


# For each limit: the program of size n, the largest legal n, its last value then, and the error at n + 1.
LIMITS = {
    "source": (lambda n: "y = 1".ljust(n, "#"), 4 * MIB, 1, "at most 4 MiB"),
    "expression": (lambda n: "y = 1" + " + 1" * n, 997, 998, "more than 1000 levels"),
    "blocks": (lambda n: "y = 0\n" + "if 1 {" * n + "y = 1" + "}" * n, 498, 1, "more than 1000 levels"),
    "brackets": (lambda n: "y = " + "(" * n + "1" + ")" * n, 7994, 1, "more than 1000 levels"),
    "calls": (nested_calls, 666, -1, "more than 2000 levels"),
    "operations": (operations, 65535, 3 + 16 * 65535, "too large"),
    "values": (held, 65533, 65536 - sum(range(4, 65536)), "65535 values at once"),
    "outs": (lambda n: lines(n, "out x{i} = {next}"), 4000, 4000, "at most 4000 outs"),
    "results": (lambda n: lines(n, "result x{i} = {next}") + "long()", 4000, 4000, "as many results"),
    "buffer": (lambda n: f"buf{n} = 1", 4095, 1, "the highest buffer is buf4095"),
    "history": (lambda n: f"y = nz(close[{n}])", 1 << 24, 0, "at most 16777216"),
    "window": (lambda n: f"y = nz(sma(close, {n}))", 1 << 24, 0, "at most 16777216"),
    "passes": (lambda n: f"y = 0; for j in 1..{n} {{ y += 1 }}", 1 << 24, 1 << 24, "at most 16777216"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_the_last_legal_size_runs_and_the_next_is_refused(capped, name):
    program, most, last_value, refusal = LIMITS[name]
    done = capped(program(most))
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.rpartition(",")[2]) == last_value
    done = capped(program(most + 1))
    assert done.returncode == 1
    assert refusal in done.stderr


def test_the_size_of_a_grid(capped):
    def check(a, b):
        return capped(f"param a = 1..{a}; param b = 1..{b}; result y = a", "--check")

    assert check(10**12, 10).returncode == 0
    assert "more than 1e12 values" in check(10**12 + 1, 1).stderr
    assert "the limit is 1e+13" in check(11, (10**13 + 1) // 11).stderr


def test_results_that_cannot_fit_are_refused_before_the_run(capped):
    done = capped("param a = 1..1e12; result y = a")
    assert done.returncode == 3
    assert "keep fewer lanes with --top or --shard" in done.stderr


def test_the_state_of_a_lane(capped):
    def program(count):
        return "var y = 1\n" + lines(count, "y += (y + {i})[16777215]")

    assert capped(program(127), "--check").returncode == 0
    assert "over 2^31 values in a lane" in capped(program(129), "--check").stderr


def test_too_little_memory_is_said(capped):
    done = capped(operations(60_000), memory=64 * MIB)
    assert done.returncode == 3
    assert "out of memory" in done.stderr


BUFFERS = lines(4095, "buf{next} = close")
NAMES = lines(100_000, "x{i} = {i}")


@pytest.mark.parametrize(
    "source",
    [
        doubling(60) + "y = f60(close)",
        doubling(60) + "y = close",
        BUFFERS + "y = buf[close]\n" * 200_000,
        "".join(f"if close > {i} {{" for i in range(400)) + NAMES + "}" * 400,
    ],
    ids=["calls", "calls that are never made", "buffers by index", "names under many conditions"],
)
def test_a_text_that_multiplies_is_refused_early(capped, source):
    assert "the program is too large" in capped(source).stderr


@pytest.mark.parametrize(
    "source",
    [
        "y = 0\n" + lines(60_000, "y += column{i}"),
        "buf1 = 0\n" + NAMES + "for j in 1..2 {\n" + "buf[1] = j\n" * 100_000 + "}",
        lines(80_000, "fn f{i}(x) {{ return x * {i} }}") + "y = close",
        lines(50_000, "x{i} = x{next}[1]") + "x50000 = close\ny = x0",
    ],
    ids=["columns", "writes by index", "functions", "histories"],
)
def test_a_long_program_compiles(capped, source):
    done = capped(source, "--check")
    assert done.returncode == 0, done.stderr[:1000]
