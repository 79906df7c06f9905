"""The protocols that come with each installed data set."""

from dataclasses import replace
from functools import cache

from .datasets.layouts import MANIFEST as MANIFEST
from .datasets.spec import DATASETS, READING_KEYS, datasets_by_layout
from .derived_protocols import derived
from .protocol_file import ProtocolFile, read_protocols


def catalog() -> dict[str, ProtocolFile]:
    """Return the protocols of every installed data set, by its name."""
    return {name: _protocols_of(name) for name in DATASETS.names()}


def entry_for(layout: str) -> ProtocolFile:
    """Return the protocols of a layout's data set: those of `casia-b` for `casia-b-gei`.

    Data whose plug-in was uninstalled is treated as the user's own, so that it still opens.
    """
    spec = datasets_by_layout().get(layout)
    return _protocols_of(spec.name if spec else MANIFEST)


@cache
def _protocols_of(dataset: str) -> ProtocolFile:
    file = read_protocols(DATASETS[dataset].file, own=False, ignored=READING_KEYS)
    return replace(file, protocols=file.protocols | derived(file.protocols))
