"""The built-in protocols: one TOML file for each data set."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ..kinds import Identification, Kind, Robustness
from ..reading import ProtocolFile, read_protocols

MANIFEST = "manifest"
"""The file for users' own data. Each such data set is a population of its own."""


@cache
def catalog() -> dict[str, ProtocolFile]:
    files = (
        read_protocols(path, own=False) for path in sorted(Path(__file__).parent.glob("*.toml"))
    )
    return {
        file.dataset: replace(file, protocols=_with_robustness(file.protocols)) for file in files
    }


def entry_for(layout: str) -> ProtocolFile:
    """Return a layout's file. `casia-b-gei` and `casia-b-video` are forms of `casia-b`."""
    names = [name for name in catalog() if f"{layout}-".startswith(f"{name}-")]
    return catalog()[max(names, key=len, default=MANIFEST)]


def _with_robustness(protocols: dict[str, Kind]) -> dict[str, Kind]:
    for name, kind in protocols.items():
        if kind.core and isinstance(kind, Identification):
            keys = kind.model_dump(exclude={"core", "primary"}, exclude_defaults=True)
            keys["kind"] = "robustness"
            keys["description"] = (
                f"Rank-1 on the split of {name}, as probes lose frames or are occluded, eroded, "
                "dilated or shrunk. The gallery stays clean."
            )
            return {**protocols, "robustness": Robustness.model_validate(keys)}
    return protocols
