"""The checks of `gaitbench doctor`. Each imports what it needs, since any library may be broken."""

from collections.abc import Iterator
from functools import partial

from . import connections, devices, libraries, sandbox, stores
from .finding import Check, Finding, run_check


def findings(address: str | None) -> Iterator[Finding]:
    """Run every check, and yield what it finds."""
    # Libraries come first, so that a broken one is named even if it then crashes this process.
    checks: list[tuple[str, str, Check]] = [
        ("Versions", "gaitbench", libraries.installation),
        ("Versions", "Python", libraries.python),
        ("Versions", "libraries", libraries.libraries),
        ("Devices", "processor", devices.processor),
        ("Devices", "memory", devices.memory),
        ("Devices", "GPUs", devices.gpus),
        ("Devices", "sandbox", sandbox.sandbox),
        ("Stores", "home", stores.home_folder),
        ("Stores", "disk", stores.disk),
        ("Stores", "data", stores.data_sets),
        ("Stores", "cache", stores.cache),
        ("Connections", "database", connections.database),
        ("Connections", "MLflow", connections.mlflow),
        ("Connections", "Ray", partial(connections.ray, address)),
    ]
    for group, name, check in checks:
        yield from run_check(group, name, check)
