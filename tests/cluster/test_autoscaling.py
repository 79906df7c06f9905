"""A run on a cluster that has Ray's real autoscaler, and no node to begin with."""

import re

from tests.cluster.lab import ADDRESS, laboratory
from tests.driving import MEAN, run, wait_until

WAITS_FOR_ANOTHER = """
    def fit(self, train):
        print("fitting in", os.stat("/proc/self/ns/pid").st_ino)
        fits = pathlib.Path.home() / "fits"
        with fits.open("a") as file:
            file.write("x")
        while os.path.getsize(fits) < 2:
            time.sleep(0.1)
"""


def test_a_cluster_grows_from_no_workers_and_shrinks_again(walkers, model, tmp_path):
    (nodes := tmp_path / "nodes").mkdir()
    provider = {"type": "external", "module": "tests.cluster.node_provider.LocalProcesses"}
    provider |= {"disable_node_updaters": True, "address": ADDRESS, "nodes": str(nodes)}
    autoscaling = {
        "cluster_name": "lab",
        "provider": provider,
        "max_workers": 2,
        "cluster_synced_files": [],
        "file_mounts": {},
        "worker_start_ray_commands": [],
        **{f"{kind}setup_commands": [] for kind in ("", "head_", "worker_")},
        "idle_timeout_minutes": 0.15,
        "head_node_type": "head",
        "available_node_types": {
            name: {"resources": {"CPU": cores}, "node_config": {}, "max_workers": 2 * cores}
            for name, cores in {"head": 0, "worker": 1}.items()
        },
    }
    file = model(MEAN + WAITS_FOR_ANOTHER)
    with laboratory(tmp_path, autoscaling):
        done = run("submit", file, "-p", "walkers/per-view", "--seeds", 2, "--address", ADDRESS)
        assert done.returncode == 0, done.stderr
        assert len(set(re.findall(r"fitting in (\w+)", done.stderr))) == 2
        wait_until(lambda: not any(nodes.iterdir()))
