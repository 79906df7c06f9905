"""Checks of the database, MLflow and Ray that the user has named. They write nothing."""

from collections.abc import Iterator

from ...harness.errors import GaitbenchError
from ...harness.observer import Observer


def database() -> Iterator[str]:
    from ...harness.results.db.database import backend, is_up_to_date

    state = "is ready" if is_up_to_date() else "will be set up on first use"
    yield f"{backend().name} {state}"


def mlflow() -> Iterator[str]:
    from ...harness.results.mlflow import tracking_store

    uri = tracking_store.tracking_uri()
    if uri == tracking_store.local_uri():
        yield "The store in the home. `gaitbench mlflow` serves it"
    elif not tracking_store.answers(uri):
        raise GaitbenchError(
            f"{uri} doesn't answer. Start its server, or correct or unset MLFLOW_TRACKING_URI. "
            "Meanwhile runs go on, and their results are copied later."
        )
    else:
        yield f"{uri} answers" if tracking_store.is_server(uri) else uri


def ray(address: str | None) -> Iterator[str]:
    if address is None:
        yield "A private instance for each run. To check a cluster, give --address"
        return
    from ...harness.execution.ray.cluster import Cluster, joined_ray
    from ...harness.execution.ray.node_registry import NodeRegistry

    with joined_ray(address):
        cluster = Cluster(local=False)
        usable, nodes = NodeRegistry(cluster, Observer()).nodes, cluster.nodes()
    for node, (name, resources) in sorted(nodes.items(), key=lambda item: item[1][0]):
        if node not in usable:
            raise GaitbenchError(f"The node {name} doesn't answer. Restart its Ray.")
        yield (
            f"{name}; cores: {resources.cores:g}; GPUs: {resources.gpus:g}; "
            f"memory: {resources.memory:.0f} GB"
        )
