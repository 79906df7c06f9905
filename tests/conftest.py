import gc
import os
import shutil
import signal
import socket
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

# Tests run side by side, and torch's threads spin while they wait for a busy core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

SLOW_FIRST = (
    "tests/cluster/test_cluster.py",
    "tests/harness/results/mlflow/",
    "tests/runner/",
    "tests/cli/",
    "tests/submissions/",
    "tests/leaderboard/",
    "tests/cluster/",  # After the other cluster has ended. A busy machine can't start Ray's nodes.
    "tests/test_",
    "tests/harness/execution/",
    "tests/harness/files/",
    "tests/protocols/",
    "tests/cuda/",
    "tests/harness/identity/",
    "tests/harness/results/",  # These run sixteen commands at once, so no cluster must be left.
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would leave the files with few tests until last.


def pytest_collection_modifyitems(items):
    """Start with the slow files, so that no process is left with one when the others are done."""
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in SLOW_FIRST])


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full garbage collection walks through all that torch imported.


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty home of its own."""
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "home"))
    for setting in ("GAITBENCH_DATABASE_URL", "GAITBENCH_CACHE_GB"):
        monkeypatch.delenv(setting, raising=False)
    return tmp_path / "home"


def outside(name):
    path = Path(os.environ.get("GAITBENCH_TEST_DATA", os.devnull)) / name
    if not path.exists():
        pytest.skip(f"GAITBENCH_TEST_DATA holds no {name}")
    return path


@pytest.fixture(scope="session")
def casia_a():
    return outside("GaitDatasetA-silh")


@pytest.fixture(scope="session")
def casia_c():
    return outside("GaitDatasetC-silh")


@pytest.fixture(scope="session")
def opengait():
    """A checkout of OpenGait."""
    return outside("OpenGait")


@pytest.fixture(scope="session")
def torchreid():
    """A checkout of torchreid."""
    return outside("deep-person-reid")


@pytest.fixture(scope="session")
def small_walkers(tmp_path_factory):
    """A home that holds fifteen walkers from three views. xdist's processes share it."""
    from gaitbench.protocols.datasets import add_walkers
    from gaitbench.protocols.datasets.walkers import Walkers

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "small-walkers"
    with FileLock(folder.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
        if not (folder / "data" / "walkers" / "info.json").exists():
            patch.setenv("GAITBENCH_HOME", str(folder))
            add_walkers(Walkers(subjects=15, views=(0, 54, 90), frames=20))
    return folder


@pytest.fixture(autouse=True)
def no_mlflow(home, monkeypatch):
    """MLflow's address is a port of ours that refuses connections, which saves seconds a run.

    A test of MLflow sets or deletes MLFLOW_TRACKING_URI.
    """
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        refusing = f"http://127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", refusing)
        with suppress(ImportError):  # The GPU tests run without the database's libraries.
            from tests.shortcuts import take_shortcuts

            take_shortcuts(monkeypatch, refusing)
        yield


@pytest.fixture
def walkers(home, small_walkers):
    """The test's home holds 450 walks: nine subjects to train on, and six to test."""
    shutil.copytree(small_walkers, home, dirs_exist_ok=True)


@pytest.fixture
def model(tmp_path):
    """Writes a submission, below a line of imports."""

    def write(body, name="my_model.py"):
        path = tmp_path / "project" / name
        path.parent.mkdir(exist_ok=True)
        imports = "import os, time, pathlib, numpy as np; from gaitbench import *"
        path.write_text(imports + textwrap.dedent(body))
        return path

    return write
