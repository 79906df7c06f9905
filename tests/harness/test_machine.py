"""Unusual machines: containers, Slurm jobs, network disks and other installers."""

import errno
import fcntl
import io
import os
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import loky.backend.context
import pytest
import threadpoolctl

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.execution.worker import worker
from gaitbench.harness.machine import count_cores
from gaitbench.harness.metrics.distances import backends
from tests.driving import MEAN, submit


@pytest.fixture
def large_node(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)


def limit_container(monkeypatch, quota):
    """Make the control group's file say what `docker --cpus` or Kubernetes writes there."""
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda p: p == "/sys/fs/cgroup/cpu.max" or exists(p))
    text = f"{quota} 100000"
    monkeypatch.setattr(loky.backend.context, "open", lambda _: io.StringIO(text), raising=False)


@pytest.mark.parametrize(("quota", "cores"), [("max", 64), (300000, 3), (50000, 1)])
def test_a_containers_limit_decides_the_cores(large_node, monkeypatch, quota, cores):
    limit_container(monkeypatch, quota)
    assert count_cores() == cores


@pytest.mark.parametrize("name", ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_a_slurm_job_uses_only_its_cores(large_node, monkeypatch, name):
    limit_container(monkeypatch, "max")
    monkeypatch.setenv(name, "4")
    assert count_cores() == 4


def test_a_model_and_the_scoring_keep_to_a_containers_limit(
    large_node, walkers, model, monkeypatch
):
    limit_container(monkeypatch, 300000)
    limits = []
    monkeypatch.setattr(worker, "_limit_threads", limits.append)
    submit(model(MEAN))
    assert set(limits) == {3}
    with threadpoolctl.threadpool_limits(8):
        assert backends._cores() == 3


@pytest.mark.parametrize("call", ["flock", "lockf"])
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_home_with_no_file_locks_is_refused_at_once(home, monkeypatch, call, code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, call, fail)
    with pytest.raises(GaitbenchError, match=r"no file locks.*Set GAITBENCH_HOME"):
        gaitbench.add_walkers(subjects=2)
    assert not list(home.iterdir())


def test_pip_is_installed_with_gaitbench():
    """`needs.requirements` runs it, and an environment that uv made has none of its own."""
    assert any(line.startswith("pip>=") for line in requires("gaitbench"))


def test_a_clone_without_symbolic_links_says_what_to_do(tmp_path):
    (package := tmp_path / "gaitbench").mkdir()
    shutil.copy(gaitbench.__file__, package)
    shutil.copy(Path(gaitbench.__file__).with_name("lazy_imports.py"), package)
    (package / "harness").write_text("../../harness")  # What git writes in place of a link.
    command = [sys.executable, "-c", "import gaitbench"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "no symbolic links" in done.stderr
    assert "pip install ." in done.stderr
