"""A provider for Ray's autoscaler, whose nodes are processes beside the head."""

import os
import sys
import uuid
from pathlib import Path

import psutil
from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_NODE_KIND, TAG_RAY_USER_NODE_TYPE


class LocalProcesses(NodeProvider):
    """Each node is a `ray start`, and has a file in the folder `nodes` while it lives."""

    def __init__(self, provider_config, cluster_name):
        super().__init__(provider_config, cluster_name)
        self._tags = {"head": {TAG_RAY_NODE_KIND: NODE_KIND_HEAD, TAG_RAY_USER_NODE_TYPE: "head"}}
        self._processes, self._folder = {}, Path(provider_config["nodes"])

    def non_terminated_nodes(self, tag_filters):
        return [n for n, tags in list(self._tags.items()) if tag_filters.items() <= tags.items()]

    def is_running(self, node_id):
        return node_id in self._tags

    def node_tags(self, node_id):
        return self._tags[node_id]

    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        address = self.provider_config["address"]
        command = [
            *("unshare", "--pid", "--fork", "--kill-child", "--mount-proc"),
            *(sys.executable, "-m", "ray.scripts.scripts", "start", "--block"),
            *(f"--address={address}", f"--node-ip-address={address.partition(':')[0]}"),
            *(f"--num-cpus={resources['CPU']}", "--object-store-memory=200000000"),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
        ]
        for _ in range(count):
            node = uuid.uuid4().hex
            own = {"RAY_CLOUD_INSTANCE_ID": node, "RAY_NODE_TYPE_NAME": "worker"}
            self._processes[node] = psutil.Popen(command, env=os.environ | own)
            self._tags[node] = tags
            (self._folder / node).touch()

    def terminate_node(self, node_id):
        del self._tags[node_id]
        self._processes.pop(node_id).kill()
        (self._folder / node_id).unlink()
