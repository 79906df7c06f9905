"""Finding the data of a recipe's protocols in this home, under any name, or generating it."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...harness.data.store.dataset import dataset_info, dataset_names, remove_dataset
from ...harness.errors import GaitbenchError
from ...harness.files.ownership import numbered
from ...harness.hashing import fingerprint
from ...harness.observer import Observer
from ...harness.results.redo.bundle import protocol_text
from ...harness.results.redo.recipe import DataRecipe, ProtocolRecipe
from ...harness.results.redo.wording import add_command
from ...protocols.dataset_protocols import entry_for
from ...protocols.dataset_view import open_dataset_view
from ...protocols.datasets import add_walkers, generated
from ...protocols.datasets.walkers import Walkers
from ...protocols.kinds import kind_class
from ...protocols.protocol import available, entries, one_protocol
from ...protocols.split import InapplicableError
from .data_recipe import applied_recipe

INTENSITY_TOLERANCE = 1e-3
MOST_GENERATED = 10
"""Walkers of up to this many times the pixels of the built-in ones are generated unasked."""


class DataFinder:
    """Turns a recipe's protocols into arguments for `-p`, and lists the data that is lacking.

    Args:
        folder: Where it writes the files of own protocols.
        accepted: Stored data sets to use even if their walks are not the recipe's.
    """

    def __init__(self, folder: Path, accepted: Collection[str], observer: Observer) -> None:
        self.lacking: list[str] = []
        self._folder, self._accepted, self._observer = folder, accepted, observer
        self._to_generate: dict[Walkers, str] = {}
        self._reported: set[str] = set()
        self._stored = {name: dataset_info(name) for name in dataset_names()}
        for name in set(accepted) - self._stored.keys():
            self.lacking.append(
                f"The data set {name}, which --data names. See: gaitbench data list"
            )

    def for_submit(self, protocol: ProtocolRecipe, *, training: bool = False) -> str:
        """Return the argument for a protocol that a model is scored on, or only trained on."""
        data = protocol.data
        copies = [
            name
            for name, info in self._stored.items()
            if entry_for(info.layout).dataset == data.catalog or name == data.name
        ]
        copies.sort(key=lambda name: (name not in self._accepted, name != data.name))
        if copies and copies[0] in self._accepted:
            name = copies[0]
        elif data.generator is not None:
            name = self._walkers(data)
        elif data.digest is None:
            name = data.name
            if name not in available():
                self.lacking.append(f"The data set {name}. Add it: {add_command(data)}")
        else:
            name = self._matching_copy(protocol, copies, training)
        self._check_joined(data, name)
        return self._argument(protocol, name)

    def for_score(self, protocol: ProtocolRecipe) -> str:
        """Return the argument for a protocol that needs only labels, which the outputs have."""
        data, known = protocol.data, entries()
        name = next((name for name in (data.name, data.catalog) if name in known), None)
        if name is None and protocol.table is None:
            self.lacking.append(f"The data set {data.name}. Add it: {add_command(data)}")
        return self._argument(protocol, name or data.name)

    @contextmanager
    def generating(self) -> Iterator[None]:
        """Generate the walkers that are needed. Left in the store, they would change later runs."""
        with ExitStack() as stack:
            for spec, name in self._to_generate.items():
                self._observer.say(f"Generating the walkers {name}, for this run only.")
                add_walkers(spec, name=name, progress=self._observer.progress)
                stack.callback(remove_dataset, name)
            yield

    def _matching_copy(self, protocol: ProtocolRecipe, copies: list[str], training: bool) -> str:
        data, differences = protocol.data, []
        for name in copies:
            if not (difference := self._difference(protocol, name, training)):
                return name
            differences.append(f" Your {name} {difference}.")
        free = f"{data.name}-2" if data.name in self._stored else data.name
        if data.name in self._reported:  # Each of its protocols may use other walks.
            return free
        self._reported.add(data.name)
        text = f"The data set {data.name}, with the {data.summary} that it used (hash "
        text += f"{data.digest}).{''.join(differences[:3])} Add it: {add_command(data, free)}"
        if copies:
            text += f"\n    Or score your copy, on another board: --data {copies[0]}"
        self.lacking.append(text)
        return free

    def _difference(self, protocol: ProtocolRecipe, name: str, training: bool) -> str | None:
        """Say how the walks that a protocol uses of a stored data set differ from the recipe's."""
        try:
            chosen = one_protocol(self._argument(protocol, name))
            applied = chosen.on(open_dataset_view(name, self._observer.progress))
        except (GaitbenchError, InapplicableError) as error:
            return f"can't be used: {str(error).rstrip('.')}"
        ours, theirs = applied_recipe(applied, training=training).data, protocol.data
        if ours.form != theirs.form:
            return f"holds {ours.form}, and not {theirs.form}"
        if ours.summary != theirs.summary:
            return f"has {ours.summary} there"
        if ours.digest != theirs.digest:
            return "has walks with other labels or lengths"
        if abs(ours.intensity - theirs.intensity) > INTENSITY_TOLERANCE:
            return "has other frames"
        return None

    def _walkers(self, data: DataRecipe) -> str:
        try:
            spec = Walkers(**data.generator or {})  # type: ignore[arg-type]
        except TypeError:
            raise GaitbenchError(
                f"{data.name} is from another generator. Upgrade gaitbench."
            ) from None
        same = [
            name
            for name, info in self._stored.items()
            if info.layout == generated.NAME and generated.spec_of(info) == spec
        ]
        if same:
            return data.name if data.name in same else same[0]
        if spec == Walkers() and generated.NAME not in self._stored:
            return generated.NAME  # It is made on first use.
        taken = {*self._stored, *self._to_generate.values()}
        if data.name != generated.NAME:
            taken |= entries().keys()
        name = f"{data.name[:50]}-{fingerprint(data.generator)[:6]}"
        name = self._to_generate.setdefault(spec, name if data.name in taken else data.name)
        if _pixels(spec) > MOST_GENERATED * _pixels(Walkers()):
            self.lacking.append(
                f"The walkers {data.name}, which are too many to generate unasked. Generate them: "
                + _generate_command(spec, name)
            )
        return name

    def _check_joined(self, data: DataRecipe, name: str) -> None:
        held = self._stored[name].inputs if name in self._stored else {}
        for lacking in sorted(data.joined.keys() - held):
            words = ["gaitbench", "data", "add", "PATH", "--to", name, *data.joined[lacking]]
            self.lacking.append(f"The input {lacking} of {name}. Join it: {shlex.join(words)}")

    def _argument(self, protocol: ProtocolRecipe, name: str) -> str:
        if protocol.table is None:
            return f"{name}/{protocol.key}"
        # An old result's table is its board's definition, which has more than a file may have.
        fields = kind_class(protocol.table.get("kind")).model_fields
        table = {key: value for key, value in protocol.table.items() if key in fields}
        text = protocol_text(protocol.model_copy(update={"table": table}), name)
        path = next(one for one in numbered(self._folder / "protocol") if not one.exists())
        path.mkdir()
        (file := (path / protocol.file).with_suffix(".toml")).write_text(text, "utf-8")
        return str(file)


def _pixels(spec: Walkers) -> int:
    return spec.subjects * len(spec.views) * sum(spec.runs) * spec.frames * spec.height**2


def _generate_command(spec: Walkers, name: str) -> str:
    words = ["--subjects", spec.subjects, "--frames", spec.frames, "--seed", spec.seed]
    words += ["--runs", *spec.runs, *(word for view in spec.views for word in ("--view", view))]
    return " ".join(map(str, ["gaitbench data generate", name, *words]))
