"""The built-in protocols: one TOML file for each data set or general format."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from .derived_protocols import derived
from .protocol_file import ProtocolFile, read_protocols

MANIFEST = "manifest"


@cache
def catalog() -> dict[str, ProtocolFile]:
    paths = sorted(Path(__file__).with_name("catalog").glob("*.toml"))
    files = [read_protocols(path, own=False) for path in paths]
    return {f.dataset: replace(f, protocols=f.protocols | derived(f.protocols)) for f in files}


def entry_for(layout: str) -> ProtocolFile:
    """Return a layout's file. `casia-b-gei` and `casia-b-video` are forms of `casia-b`."""
    names = [name for name in catalog() if f"{layout}-".startswith(f"{name}-")]
    return catalog()[max(names, key=len, default=MANIFEST)]
