import shutil

import pytest

import gaitbench

PROTOCOLS = """dataset = "few"
[protocols.runs]
kind = "identification"
train = { subject = "first 2" }
test = { subject = "not first 2" }
gallery = { run = "01" }
probe = { run = "02" }
[protocols.swapped]
like = "runs"
train = { subject = "not first 2" }
test = { subject = "first 2" }
"""


@pytest.fixture(scope="session")
def few_walks(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(home := tmp_path_factory.mktemp("few-walks")))
        gaitbench.add_walkers("few", subjects=6, frames=6, views=(54, 90), runs=(2, 0, 0), seed=3)
    return home


@pytest.fixture
def protocol(home, few_walks, tmp_path):
    """The home holds 24 walks. This is a file with one protocol on them, beside `both.toml`."""
    shutil.copytree(few_walks, home, dirs_exist_ok=True)
    (tmp_path / "both.toml").write_text(PROTOCOLS)
    (file := tmp_path / "one.toml").write_text(PROTOCOLS.partition("[protocols.swapped]")[0])
    return str(file)


def failure(file, protocol, **limits):
    """Submit a model that must fail in a sandbox, and return its error."""
    reports, sandbox = [], gaitbench.Sandbox(**limits)
    with pytest.raises(gaitbench.GaitbenchError):
        gaitbench.submit(file, protocol, sandbox=sandbox, on_report=reports.append, quiet=True)
    assert not reports[0].entries
    return next(iter(reports[0].failed.values()))
