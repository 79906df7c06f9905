"""A Ray head and its nodes, each in a network namespace that has no route out.

The calling thread moves into the head's namespace, so what it starts can reach the cluster and
nothing else. Each node has its own home, and sees an empty folder where the driver's files are.
"""

import ctypes
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from tests.driving import wait_until
from tests.postgres import kill_family

HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
_NEW_NETWORK = 0x40000000
_RAY = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
_ALONE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def _ip(*lines):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


@contextmanager
def _own_network():
    libc = ctypes.CDLL(None)
    tools = sys.platform == "linux" and shutil.which("ip") and shutil.which("unshare")
    with ExitStack() as stack:
        before = tools and stack.enter_context(Path("/proc/thread-self/ns/net").open())
        if not tools or libc.unshare(_NEW_NETWORK):
            pytest.skip("needs ip, unshare and the right to make a network namespace")
        stack.callback(libc.setns, before.fileno(), _NEW_NETWORK)
        _ip("link set lo up", "link add lab type bridge", f"addr add {HEAD}/24 dev lab")
        _ip("link set lab up")
        yield


class Lab:
    def __init__(self, folder, hidden, autoscaling):
        self._folder, self._hidden, self._count = folder, hidden, 1
        self.nodes = {}
        # With this file in its HOME, Ray doesn't ask cloud metadata addresses who it is.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self._environment = os.environ | {
            "HOME": str(folder),
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "RAY_enable_metrics_collection": "false",
            "RAY_worker_niceness": "0",  # Otherwise the other tests starve the workers.
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_initial_delay_ms": "500",
        }
        options = ["--head", "--port=6379", "--include-dashboard=false", "--num-cpus=0"]
        options.append(f"--temp-dir={folder / 't'}")
        if autoscaling:
            (file := folder / "autoscaling.json").write_text(json.dumps(autoscaling))
            options.append(f"--autoscaling-config={file}")
            paths = [str(Path(__file__).parents[2]), *filter(None, [os.getenv("PYTHONPATH")])]
            self._environment |= {
                "RAY_enable_autoscaler_v2": "1",
                "RAY_CLOUD_INSTANCE_ID": "head",
                "AUTOSCALER_UPDATE_INTERVAL_S": "1",
                "PYTHONPATH": os.pathsep.join(paths),
            }
        else:
            options.append("--no-monitor")
        self.head = self._start("head", [], HEAD, options, {})

    def start_node(self, name, *, cores=1, gpus=0, wait=True, **environment):
        self._count += 1
        address = f"10.77.0.{self._count}"
        setup = (
            f"mount -t tmpfs none {self._hidden}; mount -t tmpfs none {self._folder / 't'}; "
            f"echo; read _; ip addr add {address}/24 dev eth; "
            # Ray gives a node a fixed time to start, which a busy machine may miss.
            'ip link set lo up; ip link set eth up; "$@" || "$@" || "$@"; exit'
        )
        options = [f"--address={ADDRESS}", f"--num-cpus={cores}", f"--num-gpus={gpus}"]
        prefix = [*_ALONE, "--net", "sh", "-ec", setup, "sh"]
        self.nodes[name] = self._start(name, prefix, address, options, environment, wait)
        return address

    def kill_node(self, name):
        kill_family(self.nodes.pop(name))

    def all_up(self):
        return all("--block" in self._log(name).read_text() for name in self.nodes)

    def home(self, name):
        return self._folder / name

    def workers(self):
        found = []
        for process in (p for node in self.nodes.values() for p in node.children(recursive=True)):
            with suppress(psutil.Error):
                found += [process] * ("::WorkerActor" in " ".join(process.cmdline()))
        return found

    def close(self):
        for process in (*self.nodes.values(), self.head):
            kill_family(process)

    def _log(self, name):
        return self._folder / f"{name}.log"

    def _start(self, name, prefix, address, options, environment, wait=True):
        log = self._log(name)
        options = [*options, f"--node-ip-address={address}", "--object-store-memory=200000000"]
        own = {"GAITBENCH_HOME": str(self.home(name)), "PYTHONUNBUFFERED": "1"}
        with log.open("w") as file:
            process = psutil.Popen(
                ["setpriv", "--pdeathsig=KILL", *prefix, *_RAY, *options],
                env=self._environment | own | environment,
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
            )
        with process.stdin:
            if prefix:
                wait_until(log.read_text)  # Its namespace is there.
                link = f"node{self._count}"
                _ip(f"link add {link} type veth peer name eth netns {process.pid}")
                _ip(f"link set {link} master lab up")
                process.stdin.write(b"\n")
        if wait:
            wait_until(lambda: "--block" in log.read_text() or process.poll() is not None, 300)
            assert process.poll() is None, log.read_text()
        return process


@contextmanager
def laboratory(hidden, autoscaling=None):
    """Give a head with no nodes yet. They won't see what is in the folder `hidden`."""
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with (
        _own_network(),
        patch.dict(os.environ, token),
        tempfile.TemporaryDirectory(prefix="lab", dir="/tmp") as folder,  # Short, for sockets.
    ):
        lab = Lab(Path(folder), hidden, autoscaling)
        try:
            yield lab
        finally:
            lab.close()
