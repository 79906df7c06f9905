"""A protocol, a protocol applied to a table of walks, and finding protocols by name."""

import difflib
import glob
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from ..harness.data.frame_hashes import FrameHashes
from ..harness.data.store.dataset import dataset_info, dataset_names
from ..harness.errors import GaitbenchError
from ..harness.files.toml_file import problems_error
from ..harness.hashing import fingerprint
from .dataset_protocols import MANIFEST, catalog, entry_for
from .dataset_view import DatasetView
from .datasets.spec import datasets_by_layout
from .kinds import Kind
from .leaks.audit import Audit, audit, row_noun
from .protocol_file import ProtocolFile, read_protocols
from .selection import columns, unmatched
from .split import InapplicableError, Split
from .validation_split import SUFFIX

BUILT_IN_DATA = "walkers"


@dataclass(frozen=True)
class Protocol:
    """A way to split and score one data set.

    Attributes:
        dataset: The name that the data was added under.
        key: The name of its table in a TOML file.
        kind: That table's content.
        entry: The data set's catalog file.
        file: The user's own file that it was read from, if any.
        qualifier: What tells it from another protocol with this key in the same command.
    """

    dataset: str
    key: str
    kind: Kind
    entry: ProtocolFile
    file: Path | None = None
    qualifier: str = ""

    @property
    def id(self) -> str:
        """A hash of its content. Two protocols are the same if this is, whatever their names."""
        return fingerprint(self.dataset, self.kind.definition())

    @property
    def name(self) -> str:
        """What it is called in messages and results."""
        name = f"{self.dataset}/{self.key}"
        return f"{name} ({self.qualifier})" if self.qualifier else name

    @property
    def population(self) -> str:
        """The group of people. Data sets of one population give a person the same id."""
        return self.dataset if self.entry.general else self.entry.dataset

    def over(self, walks: pd.DataFrame, duplicates: pd.DataFrame | None) -> "AppliedProtocol":
        """Split and audit some walks. Raise InapplicableError if nothing can be scored on them."""
        self._check_labels(walks)
        found = audit(self.kind, walks, self.kind.split(walks), duplicates)
        self.kind.check(walks, found.split)
        return AppliedProtocol(self, walks, found)

    def on(self, data: DatasetView) -> "AppliedProtocol":
        """Split and audit a data set."""
        unit = self.kind.unit
        applied = self.over(data.table(unit), data.duplicates(unit))
        skipped = data.name in dataset_names() and bool(dataset_info(data.name).left_out)
        return replace(applied, skipped_files=skipped)

    def _check_labels(self, walks: pd.DataFrame) -> None:
        selections = self.kind.selections()
        needed = self.kind.columns().union(*map(columns, selections.values()))
        missing = [f"this data has no column `{name}`" for name in sorted(needed - set(walks))]
        if self.file is None and missing:
            raise InapplicableError(self.kind.needs or missing[0])
        if self.file is not None:
            mistakes = [
                f"protocols.{self.key}.{key}: {sentence}"
                for key, selection in selections.items()
                for sentence in unmatched(walks, selection)
            ]
            if missing or mistakes:
                raise problems_error(
                    self.file, [f"protocols.{self.key}: {m}" for m in missing] + mistakes
                )


@dataclass(frozen=True, eq=False)
class AppliedProtocol:
    """A protocol with its split of one table of walks, and the audit of that split."""

    protocol: Protocol
    walks: pd.DataFrame
    audit: Audit
    frame_hashes: Callable[[], FrameHashes] | None = None
    """For walks that are in no stored data set, returns their hashes for the leak check."""
    skipped_files: bool = False
    """Whether bad files were left out when the data was added."""

    @property
    def split(self) -> Split:
        return self.audit.split

    def refuse_leaks(self) -> None:
        """Raise GaitbenchError if the sides share something that `shares` doesn't list."""
        if self.audit.undeclared:
            listed = "".join(f"\n  - {finding}" for finding in self.audit.undeclared)
            raise GaitbenchError(
                f"{self.protocol.file or self.protocol.name} leaks:{listed}\n"
                "Fix the split. If it is meant, list what is shared under `shares` in a protocol "
                "file, and its results are marked as leaky."
            )

    def complete(self, *, test_only: bool = False) -> bool:
        """Tell whether the data is a whole copy. With `test_only`, only test walks count."""
        if self.skipped_files:
            return False
        whole, expected = self.protocol.entry.complete, self.protocol.kind.walks
        if expected is not None and len(self.protocol.kind.split(self.walks).test) < expected:
            return False
        if whole is None or (test_only and expected is not None):
            return True
        return whole.held_by(self.walks)

    def counts(self) -> list[dict[str, Any]]:
        """Return each side's numbers of subjects and walks."""
        sides = {"train": self.split.train, "gallery": self.split.gallery}
        sides |= {f"probes {p.name}".strip(): p.probes for p in self.split.pairings}
        subjects, noun = self.walks["subject"].replace("", None), f"{row_noun(self.walks)}s"
        return [
            {"side": side, "subjects": subjects.iloc[rows].nunique(), noun: len(rows)}
            for side, rows in sides.items()
            if len(rows) or side.startswith("probes")
        ]


def protocols_of(dataset: str, entry: ProtocolFile) -> list[Protocol]:
    return [Protocol(dataset, key, kind, entry) for key, kind in entry.protocols.items()]


def entries(only: Collection[str] | None = None) -> dict[str, ProtocolFile]:
    """Return each data set's protocol file: the added data first, then the other known sets.

    With `only`, which has names in lower case, no other data set's file is read.
    """
    stored, known = (
        [name for name in names if only is None or name.lower() in only]
        for names in (dataset_names(), catalog())
    )
    added = {name: entry_for(dataset_info(name).layout) for name in stored}
    others = {name: catalog()[name] for name in known if name not in added}
    return added | {name: entry for name, entry in others.items() if not entry.general}


def all_protocols(
    only: Collection[str] | None = None, *, validation: bool = False
) -> list[Protocol]:
    known = [one for name, entry in entries(only).items() for one in protocols_of(name, entry)]
    return [*known, *filter(None, map(validation_variant, known))] if validation else known


def validation_variant(protocol: Protocol) -> Protocol | None:
    """Return a protocol's task on held-out training subjects, or None if it has none."""
    kind = protocol.kind
    if kind.train is None or kind.closed_set or kind.shares or kind.validation:
        return None
    changes = {
        name: type(kind).model_fields[name].default for name in kind.descriptive_keys - {"needs"}
    }
    description = (
        f"The task of {protocol.key} on a seeded fifth of its training subjects, after training on "
        "the rest. It is for choosing settings and checkpoints, and holds no test subject."
    )
    changes |= {"validation": True, "origin": "ours"}
    kind = kind.model_copy(update=changes | {"description": description})
    return replace(protocol, key=protocol.key + SUFFIX, kind=kind)


def available() -> set[str]:
    """Return the names of the data sets that can be scored on now."""
    return {*dataset_names(), BUILT_IN_DATA}


def default_protocols() -> list[Protocol]:
    """Return the core protocols of the data that was added, or of the built-in data if none was."""
    names = set(dataset_names()) - {BUILT_IN_DATA} or {BUILT_IN_DATA}
    return [p for p in all_protocols({name.lower() for name in names}) if p.kind.core]


def find_protocols(pattern: str, *, among: set[str] | None = None) -> list[Protocol]:
    """Return the protocols in a TOML file, or those that fit a name, a data set or a pattern.

    A pattern leaves out data sets that aren't `among` those given, unless it fits no others.
    """
    if pattern.lower().endswith(".toml"):
        return _own_protocols(Path(pattern).expanduser())
    wanted = pattern.lower()
    dataset, validation = wanted.partition("/")[0], wanted.endswith(SUFFIX)
    known = all_protocols(None if glob.has_magic(dataset) else {dataset}, validation=validation)
    found = [p for p in known if fnmatchcase(p.name.lower(), wanted)]
    found = found or [p for p in known if p.dataset.lower() == wanted and p.kind.core]
    if not found:
        _check_plugin_installed(dataset)
        known = all_protocols(validation=validation)
        near = difflib.get_close_matches(wanted, [p.name for p in known], 1)
        hint = f" The nearest is {near[0]}." if near else ""
        raise GaitbenchError(
            f"No protocol fits {pattern}.{hint} List them with: gaitbench protocols"
        )
    return [p for p in found if among is None or p.dataset in among] or found


def qualifiers(protocols: Iterable[Protocol]) -> dict[str, str]:
    """Return a qualifier, by id, for each protocol that shares its name with a different one."""
    by_name: dict[str, dict[str, str]] = {}
    for protocol in protocols:
        if protocol.file:
            by_name.setdefault(protocol.name, {}).setdefault(protocol.id, protocol.file.name)
    found: dict[str, str] = {}
    for files in by_name.values():
        if len(files) > 1:
            # Results are published, so they must not name the folders that the files are in.
            distinct = len(set(files.values())) == len(files)
            found |= {id_: file if distinct else f"{file} {id_[:6]}" for id_, file in files.items()}
    return found


def distinct_protocols(protocols: Sequence[Protocol]) -> list[Protocol]:
    """Return each different protocol once, with a name of its own."""
    first: dict[str, Protocol] = {}
    for protocol in protocols:
        first.setdefault(protocol.id, protocol)
    labels = qualifiers(first.values())
    return [replace(one, qualifier=labels.get(id_, one.qualifier)) for id_, one in first.items()]


def one_protocol(name: str) -> Protocol:
    """Return the protocol that a name fits, or raise GaitbenchError if several do."""
    found = find_protocols(name)
    if len(found) > 1:
        raise GaitbenchError(f"{name} fits several protocols: {names_of(found)}. Name one.")
    return found[0]


def names_of(protocols: Sequence[Protocol]) -> str:
    return ", ".join(protocol.name for protocol in protocols)


def _check_plugin_installed(dataset: str) -> None:
    for name in dataset_names():
        if (
            name.lower() == dataset
            and (layout := dataset_info(name).layout) not in datasets_by_layout()
        ):
            raise GaitbenchError(
                f"{name} was added with the layout {layout}, from a plug-in that is no longer "
                "installed. Install that plug-in again to use its protocols."
            )


def _own_protocols(path: Path) -> list[Protocol]:
    file = read_protocols(path, own=True)
    known = entries({file.dataset.lower()})
    name = next((name for name in known if name.lower() == file.dataset.lower()), file.dataset)
    entry = known.get(name, catalog()[MANIFEST])
    if taken := sorted(file.protocols.keys() & entry.protocols.keys()):
        raise problems_error(
            path, [f"protocols.{key}: a built-in one has that name. Pick another" for key in taken]
        )
    entry = replace(entry, conditions=entry.conditions | file.conditions)
    protocols = []
    for key, kind in file.protocols.items():
        # Boards show the description, which then tells two protocols with one key apart.
        described = {"description": kind.description or f"The protocol {key} in {path.name}."}
        protocols.append(Protocol(name, key, kind.model_copy(update=described), entry, path))
    return protocols
