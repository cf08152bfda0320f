"""The README's first screen."""

import re

from cli_support import on_terminal
from conftest import ROOT

PROGRAM, PRICES = ROOT / "examples" / "buffers.gk", ROOT / "examples" / "prices.bin"
PAGE = (ROOT / "README.md").read_text()
SHOWN = dict(re.findall(r"^\$ ([^\n]*)\n(.*?)(?=^\$ |^```)", PAGE, re.DOTALL | re.MULTILINE))


def test_it_shows_the_example_and_what_that_prints(gkrun):
    assert SHOWN["cat prog.gk"] == PROGRAM.read_text()
    printed = on_terminal(gkrun, PROGRAM, PRICES, "--top", 1, "--by", "buf2")
    assert SHOWN["gkrun prog.gk prices.bin --top 1 --by buf2"].split() == printed.split()


def test_its_comparison_has_the_rows_that_gkrun_prints(gkrun):
    """The figures and the modes depend on the machine."""
    printed = gkrun(PROGRAM, PRICES, "--compare").stdout
    table = printed[printed.index("\ncompile time") :].split("\n\n")[0]
    labels = re.findall(r"^(\S.*?)  ", table, re.MULTILINE)
    assert len(labels) > 5
    for text in [printed.splitlines()[0], *labels]:
        assert text in SHOWN["gkrun prog.gk prices.bin --compare"]
