"""Output files, pipes and signals: nothing is lost, and nothing is left behind."""

import os
import re
import resource
import signal
import time
from subprocess import PIPE

import pytest
from cli_support import BARS, ENDLESS, ON_ONE_CORE, PRICES, PROG, put, read_screen, started, terminal

STRATEGY = "out x = close\nif bar == 0 { long() }\n"
FILE_OPTIONS = ["--output", "--series", "--trades", "--timings"]


def contents(gkrun):
    return {path.name: path.read_text() for path in gkrun.folder.iterdir()}


def test_a_file_is_replaced_and_keeps_its_mode(gkrun):
    path = gkrun.folder / put(gkrun, "r.csv", "old")
    path.chmod(0o640)
    gkrun(PROG, PRICES, "-o", "r.csv")
    assert contents(gkrun) == {"r.csv": gkrun(PROG, PRICES).stdout}
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_new_file_follows_the_umask(gkrun):
    with started(gkrun, PROG, PRICES, "-o", "r.csv", umask=0o002) as process:
        assert process.wait() == 0
    assert (gkrun.folder / "r.csv").stat().st_mode & 0o777 == 0o664


def test_a_link_is_written_through(gkrun):
    (gkrun.folder / "runs").mkdir()
    link = gkrun.folder / "runs" / "latest"
    link.symlink_to("r.csv")
    for fast in 3, 4:
        gkrun(PROG, PRICES, "-p", f"fast={fast}", "-o", "runs/latest")
        assert link.is_symlink()
        assert f"\n{fast},50," in link.with_name("r.csv").read_text()


@pytest.mark.parametrize("option", FILE_OPTIONS)
def test_a_failed_run_keeps_the_old_file(gkrun, option):
    program, old = put(gkrun, "p.gk", STRATEGY), put(gkrun, "old", "old")
    before = contents(gkrun)
    gkrun(program, "absent.csv", f"{option}={old}", status=1)
    assert contents(gkrun) == before


@pytest.mark.parametrize("option", FILE_OPTIONS)
@pytest.mark.parametrize("path", ["p.gk", "./d.csv", "lanes.csv", "soft", "hard"])
def test_an_input_is_never_overwritten(gkrun, option, path):
    args = (
        put(gkrun, "p.gk", STRATEGY),
        put(gkrun, "d.csv", BARS),
        "--lanes",
        put(gkrun, "lanes.csv", "k\n1\n"),
    )
    (gkrun.folder / "soft").symlink_to("d.csv")
    (gkrun.folder / "hard").hardlink_to(gkrun.folder / "d.csv")
    before = contents(gkrun)
    assert "would overwrite the input" in gkrun(*args, f"{option}={path}", status=2).stderr
    assert contents(gkrun) == before


def test_a_redirected_input_is_never_overwritten(gkrun):
    data = gkrun.folder / put(gkrun, "d.csv", BARS)
    with data.open() as source, started(gkrun, PROG, "-", "-o", data, stdin=source) as process:
        assert process.wait() == 2
    with data.open("a") as sink, started(gkrun, PROG, data, stdout=sink) as process:
        assert process.wait() == 2
    assert data.read_text() == BARS


@pytest.mark.parametrize("option", FILE_OPTIONS[1:])
def test_outputs_never_overwrite_each_other(gkrun, option):
    program = put(gkrun, "p.gk", STRATEGY)
    assert "an output too" in gkrun(program, PRICES, "-o", "r.csv", f"{option}=./r.csv", status=2).stderr
    assert list(contents(gkrun)) == ["p.gk"]
    with (
        (gkrun.folder / "r.csv").open("w") as sink,
        started(gkrun, program, PRICES, f"{option}=r.csv", stdout=sink) as process,
    ):
        assert process.wait() == 2


@pytest.mark.parametrize("option", FILE_OPTIONS)
@pytest.mark.parametrize("path", ["absent/r.csv", ".", "/dev/fd/3", "x" * 300])
def test_an_unwritable_path_is_found_before_any_input_is_read(gkrun, option, path):
    assert f"cannot write {path}: " in gkrun("absent.gk", PRICES, f"{option}={path}", status=2).stderr
    assert contents(gkrun) == {}


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_respected(gkrun):
    (gkrun.folder / put(gkrun, "r.csv", "old")).chmod(0o444)
    assert "Permission denied" in gkrun(PROG, PRICES, "-o", "r.csv", status=2).stderr


@pytest.mark.parametrize("path", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_by_name_is_appended_to(gkrun, path):
    log = gkrun.folder / put(gkrun, "log", "old\n")
    with log.open("a") as sink, started(gkrun, PROG, PRICES, "-o", path, stdout=sink) as process:
        assert process.wait() == 0
    assert log.read_text() == "old\n" + gkrun(PROG, PRICES).stdout


def test_outputs_may_share_a_stream(gkrun):
    program = put(gkrun, "p.gk", "out x = close\nresult r = 5")
    assert gkrun(program, "-", "--series", "/dev/stdout", stdin="close\n2\n").stdout == "bar,x\n0,2\nr\n5\n"
    assert gkrun(program, PRICES, "--series", "/dev/null", "-o", "/dev/null").stdout == ""


def test_a_named_pipe(gkrun):
    pipe = gkrun.folder / "pipe"
    os.mkfifo(pipe)
    with started(gkrun, PROG, PRICES, "-o", pipe) as process:
        assert pipe.read_text() == gkrun(PROG, PRICES).stdout
        assert process.wait() == 0
    assert pipe.is_fifo()


def test_messages_stay_out_of_a_file_when_standard_error_is_closed(gkrun):
    many = put(gkrun, "many.txt", "result r = 1\nresult r = (\n")
    with started(gkrun, "--programs", many, PRICES, "-o", "r.csv", preexec_fn=lambda: os.close(2)) as process:
        assert process.wait() == 1
    assert contents(gkrun)["r.csv"] == "program,r\n1,1\n2,nan\n"


@pytest.mark.parametrize("args", [["--help"], [PROG, PRICES], [PROG, PRICES, "-p", "fast=1..1000"]])
def test_a_full_disk(gkrun, args):
    with open("/dev/full", "w") as full, started(gkrun, *args, stdout=full, stderr=PIPE) as process:
        assert b"standard output: No space left on device" in process.stderr.read()
        assert process.wait() == 3


def test_a_write_that_fails_halfway_keeps_the_old_file(gkrun):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    args = put(gkrun, "p.gk", "out x = close"), PRICES, "-o", put(gkrun, "r.csv", "old"), *ON_ONE_CORE
    before = contents(gkrun)
    with started(gkrun, *args, preexec_fn=limit, stderr=PIPE) as process:
        assert b"cannot write r.csv: File too large" in process.stderr.read()
        assert process.wait() == 3
    assert contents(gkrun) == before


def test_a_closed_pipe_ends_the_run_quietly_and_spares_the_files(gkrun):
    program = put(gkrun, "p.gk", "out x = close\nresult r = 5")
    reader, writer = os.pipe()
    os.close(reader)
    args = program, PRICES, "--series", "s.csv", "--timings=t.json"
    with started(gkrun, *args, stdout=writer, stderr=PIPE) as process:
        os.close(writer)
        assert process.stderr.read() == b""
        assert process.wait() == -signal.SIGPIPE
    assert contents(gkrun).keys() == {"p.gk", "s.csv"}
    assert contents(gkrun)["s.csv"].count("\n") == 5001


def heeding(number):
    """Returns a function that restores a signal's default action, since a background job ignores some."""
    return lambda: signal.signal(number, signal.SIG_DFL)


def wait_for_temporary(gkrun, process):
    while not list(gkrun.folder.glob(".gkrun-*")):
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("args", [ENDLESS, (PROG, "-")], ids=["running", "waiting for input"])
def test_a_signal_leaves_no_partial_file(gkrun, args, number):
    old = put(gkrun, "r.csv", "old")
    with started(gkrun, *args, *ON_ONE_CORE, "-o", old, stdin=PIPE, preexec_fn=heeding(number)) as process:
        wait_for_temporary(gkrun, process)
        process.send_signal(number)
        assert process.wait(60) == -number
    assert contents(gkrun) == {"r.csv": "old"}


def test_nohup_is_respected(gkrun):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with started(gkrun, PROG, "-", "-o", "r.csv", stdin=PIPE, preexec_fn=nohup) as process:
        wait_for_temporary(gkrun, process)
        process.send_signal(signal.SIGHUP)
        process.communicate(BARS.encode())
        assert process.returncode == 0


def test_a_long_run_shows_progress_on_a_terminal_only(gkrun):
    with (
        started(gkrun, *ENDLESS, *ON_ONE_CORE, stderr=PIPE) as piped,
        terminal(gkrun, *ENDLESS, *ON_ONE_CORE) as (process, screen),
    ):
        assert re.search(r"\rrunning \[[#-]+\] +\d+%, .* left", read_screen(screen, until="left"))
        process.terminate()
        assert re.search(r"\r +\r$", read_screen(screen))
        piped.terminate()
        assert piped.stderr.read() == b""
