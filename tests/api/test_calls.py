"""What the public functions give beside their tables, and how their names are loaded."""

import subprocess
import sys

import pytest

import gaitbench
from gaitbench import GaitbenchError

SMALL = {"subjects": 6, "frames": 3, "views": (72, 90)}
TWO_PROTOCOLS = """
dataset = "walkers"
[protocols.first]
kind = "identification"
gallery = { condition = "nm" }
probes.bg = { condition = "bg" }
[protocols.second]
kind = "identification"
gallery = { condition = "nm" }
probes.cl = { condition = "cl" }
"""


def test_importing_gaitbench_and_its_functions_loads_no_heavy_library():
    code = "import sys, gaitbench as g; g.submit, g.results, g.doctor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "sqlalchemy"} & set(loaded)


def test_only_public_names_are_served():
    assert dir(gaitbench) == sorted(gaitbench.__all__)
    assert not hasattr(gaitbench, "sumbit")


def test_the_public_modules_need_no_import_of_their_own():
    code = "import gaitbench; print(gaitbench.metrics.__name__, gaitbench.extend.__name__)"
    names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert names == ["gaitbench.metrics", "gaitbench.extend"]


def test_callbacks_get_the_finished_results_even_if_another_protocol_fails(no_mlflow):
    gaitbench.add_walkers(**SMALL)
    entries, reports = [], []
    with pytest.raises(GaitbenchError, match="gaitbench data add"):
        gaitbench.submit(
            "gei",
            ["walkers/per-view", "casia-b/lt"],
            workers=0,
            on_result=entries.append,
            on_report=reports.append,
        )
    (report,) = reports
    assert (report.entries, list(report.failed)) == (entries, ["casia-b/lt"])
    assert [entry.id for entry in gaitbench.list_entries()] == [entry.id for entry in entries]
    assert len(entries) == 1
    assert "".join(gaitbench.follow_logs("gei")) == gaitbench.logs("gei") != ""


def test_a_failure_before_any_protocol_is_in_the_report(tmp_path):
    reports = []
    with pytest.raises(GaitbenchError, match="--truth"):
        gaitbench.score(tmp_path / "found.json", on_report=reports.append)
    assert [(report.name, list(report.failed)) for report in reports] == [("found", ["*"])]


def test_a_key_picks_one_of_a_files_protocols(tmp_path):
    gaitbench.add_walkers(**SMALL)
    (file := tmp_path / "mine.toml").write_text(TWO_PROTOCOLS)
    assert gaitbench.show_protocol(str(file), key="second").name == "walkers/second"
    with pytest.raises(GaitbenchError, match="Pick one of: first, second"):
        gaitbench.show_protocol(str(file), key="third")
