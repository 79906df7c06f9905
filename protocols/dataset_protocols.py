"""The protocols that come with each installed data set."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from .datasets.layouts import MANIFEST as MANIFEST
from .datasets.spec import DATASETS, READING_KEYS, dataset_of
from .derived_protocols import derived
from .protocol_file import ProtocolFile, read_protocols


class _Catalog(Mapping[str, ProtocolFile]):
    def __getitem__(self, name: str) -> ProtocolFile:
        if name not in self:
            raise KeyError(name)
        return _protocols_of(name)

    def __contains__(self, name: object) -> bool:
        return name in DATASETS

    def __iter__(self) -> Iterator[str]:
        return iter(DATASETS.names())

    def __len__(self) -> int:
        return len(DATASETS.names())


def catalog() -> Mapping[str, ProtocolFile]:
    """Return the protocols of every installed data set, by its name.

    Each is read when it is asked for, so a broken plug-in fails only the code that needs it.
    """
    return _Catalog()


def entry_for(layout: str) -> ProtocolFile:
    """Return the protocols of a layout's data set: those of `casia-b` for `casia-b-gei`.

    Data whose plug-in was uninstalled is treated as the user's own, so that it still opens.
    """
    spec = dataset_of(layout)
    return _protocols_of(spec.name if spec else MANIFEST)


@cache
def _protocols_of(dataset: str) -> ProtocolFile:
    file = read_protocols(DATASETS[dataset].file, own=False, ignored=READING_KEYS)
    return replace(file, protocols=file.protocols | derived(file.protocols))
