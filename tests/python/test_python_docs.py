"""Runs the examples in the manual. Those fenced as `py` need a GPU or a cluster, and are left out."""

import os
import re
import subprocess

import pytest
from conftest import ROOT
from gk._report_command import main
from python_support import assert_same_bits


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_the_python_page(folder, recwarn):
    names = {}
    exec(examples("python.md", "python"), names)
    assert names["stream"].bars == 2001 and names["prices"].rsi.iloc[14:].between(0, 100).all()
    assert all("is not available" in str(notice.message) for notice in recwarn)


def test_the_overfitting_page(folder):
    pytest.importorskip("plotly", reason="needs the extra `report`")
    prepare, report = examples("overfitting.md", "sh").splitlines()
    subprocess.run(prepare, shell=True, check=True)
    assert main(report.split()[1:]) == 0
    names = {}
    exec(examples("overfitting.md", "python"), names)
    assert names["figure"].data[0].z.shape == (4, 18) and (folder / "report.html").is_file()


def test_the_search_page(folder, gkrun):
    (folder / "gkrun").symlink_to(gkrun.path)
    environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", examples("search.md", "sh")], check=True, env=environment)
    names = {}
    exec(examples("search.md", "python"), names)
    assert len(names["found"].winners) == 10 and names["study"].verdict != "edge"


def test_a_slurm_array_gives_what_python_does(folder, gkrun):
    (folder / "gkrun").symlink_to(gkrun.path)
    for task in range(8):
        environment = {**os.environ, "SLURM_ARRAY_TASK_ID": str(task), "PATH": f"{folder}:{os.defpath}"}
        subprocess.run(examples("clusters.md", "sh"), shell=True, check=True, env=environment)
    names = {}
    exec(examples("clusters.md", "python"), names)
    assert_same_bits(
        names["merged"].reset_index(drop=True).astype(object).astype(float), names["best"].results
    )
