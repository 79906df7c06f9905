"""`gaitbench doctor` names each problem with its next step, and changes nothing."""

import os
import shutil
import socket
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from types import SimpleNamespace

import psycopg
import pytest

import gaitbench
from gaitbench.harness import machine
from gaitbench.runner.doctor import importing, libraries
from tests.driving import run
from tests.postgres import postgres, postgres_server  # noqa: F401


@pytest.fixture(autouse=True)
def quick_sandbox(request, monkeypatch):
    """Starting a sandbox takes a second, so only its own test does."""
    if "sandbox" not in request.node.name:
        monkeypatch.setattr("gaitbench.harness.sandbox.probe.check_sandbox", lambda _: None)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Installs made-up libraries, here and for child processes, as all that gaitbench requires."""

    def install(requires, **installed):
        needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
        for name, code in {"gaitbench": None, **installed}.items():
            (info := tmp_path / "site" / f"{name}-1.0.dist-info").mkdir(parents=True)
            (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n{needs}")
            if code is not None:
                (tmp_path / "site" / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / "site")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    return install


@pytest.fixture
def sound(site, monkeypatch):
    site([])
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setattr(machine, "has_gpu_driver", lambda: False)


def problems(**options):
    return [(found.name, found.text) for found in gaitbench.doctor(**options) if found.problem]


def told(name):
    return " ".join(found.text for found in gaitbench.doctor() if found.name == name)


def test_a_new_home_has_no_problem_and_nothing_is_contacted_or_made(sound, home, monkeypatch):
    contacted = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: contacted.append(address))
    assert problems() == []
    assert told("home") == str(home)
    assert (contacted, list(home.iterdir())) == ([], [])


def test_the_sandbox_is_tried(sound, home, tmp_path, monkeypatch):
    assert "bwrap works" in told("sandbox")
    assert list(home.iterdir()) == []
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (problems(), "apt install bubblewrap" in told("sandbox")) == ([], True)
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    ((name, text),) = problems()
    assert (name, "No permissions" in text) == ("sandbox", True)


def test_every_real_requirement_is_tried_under_its_modules_name(monkeypatch):
    tried = []
    monkeypatch.setattr(libraries, "import_failures", lambda modules: tried.extend(modules) or [])
    list(libraries.libraries())
    assert {"torch", "cv2", "ray"} < set(tried)
    assert [module for module in tried if not find_spec(module)] == []


def test_missing_old_broken_and_crashing_libraries_are_all_named(site):
    site(
        ["gone", "old>=2", "broken", "crashing", "fine", "tool; extra == 'dev'"],
        old="",
        broken="print('noise'); raise OSError('libGL.so.1: no such file')",
        crashing="import os; os._exit(7)",
        fine="import os; assert os.environ['MLFLOW_DISABLE_TELEMETRY'] == 'true'",
        opencv_python=None,
    )
    gone, old, opencv, broken, crashing, fine = map(str, libraries.libraries())
    assert gone.startswith("gone is not installed")
    assert old.endswith("-m pip install 'old>=2'")
    assert "pip uninstall -y opencv-python " in opencv
    assert broken.startswith("broken doesn't load: OSError: libGL.so.1")
    assert crashing.startswith("crashing doesn't load: it ends Python, with status 7")
    assert fine == "fine 1.0"


def test_a_library_that_hangs_is_named(site, monkeypatch):
    site([], stuck="import time; time.sleep(600)")
    monkeypatch.setattr(importing, "SECONDS", 0.2)
    assert dict(importing.import_failures(["stuck"])) == {
        "stuck": "it was still loading after 0.2 s"
    }


def test_the_command_reports_to_the_end_without_its_libraries(site):
    names = ["numpy", "pandas", "rich", "sqlalchemy", "psutil"]
    site(names, **dict.fromkeys(names, "raise ImportError('spoilt')"))
    done = run("doctor")
    assert done.returncode == 1
    assert "PROBLEM: pandas doesn't load: ImportError: spoilt. Run: " in done.stdout
    assert "A private instance" in done.stdout
    assert "Traceback" not in done.stderr
    assert run("submit", "gei").stderr.startswith("A library doesn't load: spoilt.")


def test_a_driver_that_torch_cannot_use_is_a_problem_unless_it_is_hidden(sound, monkeypatch):
    monkeypatch.setattr(machine, "has_gpu_driver", lambda: True)
    monkeypatch.setattr(machine, "count_gpus", lambda: 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert list(dict(problems())) == ["GPUs"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert problems() == []


def test_faults_in_the_stores_are_all_named(sound, walkers, home, monkeypatch):
    shutil.copytree(home / "data/walkers", home / "data/spoilt")
    next(home.glob("data/spoilt/*/walks.parquet")).write_text("no table")
    monkeypatch.setenv("GAITBENCH_CACHE_GB", "lots")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e6))
    with closing(sqlite3.connect(home / "results.db")) as newer:
        newer.executescript("CREATE TABLE alembic_version AS SELECT 'later' AS version_num")
    found = dict(problems())
    assert "Only 5 MB" in found["disk"]
    assert "gaitbench data remove spoilt" in found["data"]
    assert "walkers; walks: 450" in told("data")
    assert "GAITBENCH_CACHE_GB" in found["cache"]
    assert "newer gaitbench" in found["database"]


def test_servers_that_are_down_are_named_without_their_passwords(sound, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("GAITBENCH_DATABASE_URL", f"postgresql://ann:hush@hush/1@{place}/gait")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hush@{place}")
        found = dict(problems(address=place))
    assert list(found) == ["database", "MLflow", "Ray"]
    assert all(place in text and "hush" not in text for text in found.values())


@pytest.mark.usefixtures("sound", "postgres")
def test_a_teams_database_is_read_and_not_set_up():
    assert told("database").endswith("will be set up on first use")
    with psycopg.connect(os.environ["GAITBENCH_DATABASE_URL"]) as connection:
        assert connection.execute("SELECT * FROM pg_stat_user_tables").fetchall() == []
    gaitbench.status()
    assert told("database").endswith("is ready")
