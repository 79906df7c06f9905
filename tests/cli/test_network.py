"""Nothing listens or connects beyond loopback, traced where there is no route out."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gaitbench.runner.results.stored import stored_entries
from tests.driving import COMMAND, submit

VISITOR = Path(__file__).with_name("visitor.py")
ADDRESS = re.compile(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')


@pytest.fixture
def traced(tmp_path, walkers, monkeypatch):
    """Runs a command in a network namespace of its own, and returns the addresses that it used."""
    tools = all(map(shutil.which, ["unshare", "strace", "ip"]))
    if not tools or subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, strace, ip and the right to make a network namespace")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    # Libraries keep quiet under pytest and CI, which would hide what they do for users.
    plain = {k: v for k, v in os.environ.items() if k in ("PATH", "HOME", "GAITBENCH_HOME")}

    def trace(*command):
        log = tmp_path / "trace"
        inside = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        calls = ["-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", "--seccomp-bpf"]
        words = [*inside, "strace", "-f", "-qq", "-s", "0", *calls, "-o", log, *command]
        done = subprocess.run(words, env=plain, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return [line for line in log.read_text().splitlines() if ADDRESS.search(line)]

    return trace


def beyond_loopback(lines):
    def local(line):
        address = ipaddress.ip_address(ADDRESS.search(line)[1])
        # A name look-up would go to the resolver, even if that is on loopback.
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback and "(53)" not in line

    return [line for line in lines if not local(line)]


def test_the_trace_notices_a_server_on_every_interface(traced):
    assert beyond_loopback(
        traced(sys.executable, "-c", "import socket; socket.create_server(('', 0))")
    )


def test_submit_and_both_servers_stay_on_loopback(traced, home):
    lines = traced(*COMMAND, "submit", "gei")
    assert any("bind(" in line for line in lines)
    assert not beyond_loopback(lines)
    assert (home / "mlflow" / "mlflow.db").exists()
    for server in ("leaderboard", "mlflow"):
        lines = traced(sys.executable, VISITOR, server)
        assert any("bind(" in line and "(8600)" in line for line in lines)
        assert not beyond_loopback(lines)


def test_a_fit_on_two_workers_stays_on_loopback_and_follows_one_worker(traced, home, tmp_path):
    guide = (Path(__file__).parents[2] / "docs/guides/several-gpus.md").read_text()
    (file := tmp_path / "net.py").write_text(re.search(r"```python\n(.*?)```", guide, re.S)[1])
    options = ["-p", "walkers/per-view", "--set", "steps=3", "--fit-workers", "2"]
    lines = traced(
        "env", "MLFLOW_TRACKING_URI=http://127.0.0.1:9", *COMMAND, "submit", file, *options
    )
    assert not beyond_loopback(lines)
    (two,) = stored_entries()
    assert two.submission.parameters == {"steps": 3, "fit workers": 2}
    assert two.first.command.endswith("--fit-workers 2")

    submit(file, parameters={"steps": 3})
    (one,) = (entry for entry in stored_entries() if entry.id != two.id)
    losses = [np.array(entry.details[0].curves["loss"]) for entry in (one, two)]
    assert np.allclose(*losses, rtol=1e-3)
    assert len(list(home.glob("cache/fits/*/"))) == 2
