"""The identity of a trained model: its code, its parameters, its trace and its training data."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..hashing import fingerprint
from .libraries import plain_version
from .places import HUB_FILE, Places
from .trace import Trace, TracedInput


@dataclass(frozen=True)
class ModelIdentity:
    """Everything that identifies a trained model, without its seed, folders or secrets.

    Every value is a hash, except for the versions of libraries and the revisions of hub models.
    """

    files: dict[str, str]
    """The submission and the files that it read or named, by the names of `file_names`."""
    parameters: dict[str, str] = field(default_factory=dict)
    """The parameters that differ from their defaults. The defaults are part of the code."""
    folders: dict[str, str] = field(default_factory=dict)
    """What it found when it listed a folder, or looked for a file that it didn't read."""
    variables: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    hub_models: dict[str, str] = field(default_factory=dict)
    training: dict[str, str] = field(default_factory=dict)
    """The training data of each role that was fitted."""
    also_read: dict[str, str] = field(default_factory=dict)
    """Files and variables that only some test walks made it read. They are not in the id."""
    loads_weights: bool = False
    """Whether it read a file that is neither code nor text."""
    weights: dict[str, str] = field(default_factory=dict)
    """The weights that gaitbench loaded into it, under the option's name, such as `--weights`."""

    @classmethod
    def of(
        cls,
        script: Mapping[str, str],
        parameters: Mapping[str, str],
        trace: Trace,
        places: Places,
        training: Mapping[str, str],
    ) -> "ModelIdentity":
        """Build an identity from a trace. `script` maps the file's name to its code digest."""
        read = {k: seen for k, seen in trace.read() if seen.value and not seen.optional}
        own = [key for key, seen in read.items() if seen.identifies]
        late = [k for k, s in read.items() if not s.identifies and s.opened]
        names = file_names(late, places, script) | file_names(own, places, script)
        parts: dict[str, dict[str, str]] = {
            name: {} for name in ("folders", "variables", "libraries", "hub_models", "also_read")
        }
        files = dict(script)
        for key in own:
            value = str(read[key].value)
            if key.kind in ("file", "own file", "overwritten"):
                files[names[key]] = value
                if key.place and (hub := HUB_FILE.fullmatch(places.path(key.place))):
                    parts["hub_models"][hub[2].replace("--", "/")] = hub[3]
            elif key.kind == "variable":
                parts["variables"][key.name] = value
            elif key.kind == "library":
                parts["libraries"][key.name] = value
            elif key.kind == "listing":
                parts["folders"][f"{names[key]}/{key.name}"] = fingerprint(value)
        for key in own:
            if key.kind == "exists" and read[key].value == "file" and names[key] not in files:
                parts["folders"][names[key]] = "present"
        for key in late:
            if key.kind == "variable":
                parts["also_read"][f"the variable {key.name}"] = str(read[key].value)
            elif key.kind == "file" and names[key] not in files:
                parts["also_read"][names[key]] = str(read[key].value)
        return cls(
            dict(sorted(files.items())),
            dict(parameters),
            training=dict(training),
            loads_weights=any(read[key].binary for key in own + late),
            **{name: dict(sorted(part.items())) for name, part in parts.items()},
        )

    @property
    def untrained_id(self) -> str:
        """A hash of everything except the training data."""
        parts = [self.files, self.parameters, self.folders, self.variables]
        return fingerprint(*parts, self.libraries, self.hub_models, *self.weights.items())

    @property
    def id(self) -> str:
        """A hash that is the same on every board, from any folder and for every seed."""
        return fingerprint(self.untrained_id, self.training)

    @property
    def versions(self) -> dict[str, str]:
        """The libraries' versions, as users know them."""
        return {name: plain_version(value) for name, value in self.libraries.items()}

    def record(self) -> dict[str, Any]:
        """Return JSON that is safe to store and to publish."""
        return asdict(self)


def describe_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each difference between two records, such as "config.yaml changed"."""
    subjects = {
        "files": "{}",
        "parameters": "the parameter {}",
        "folders": "what it found at {}",
        "variables": "the variable {}",
        "libraries": "the library {}",
        "hub_models": "the hub model {}",
        "training": "the training data of the {}",
        "also_read": "{}",
        "weights": "the folder of {}",
    }
    phrases = []
    for part, subject in subjects.items():
        before, after = old.get(part, {}), new.get(part, {})
        for name in sorted(before.keys() | after.keys()):
            was, now = before.get(name), after.get(name)
            if was == now or (part == "also_read" and not (was and now)):
                continue
            if part == "libraries" and was and now:
                was, now = plain_version(was), plain_version(now)
            if part in ("libraries", "hub_models") and was and now and was != now:
                change = f"went from {was} to {now}"
            elif part in ("parameters", "variables") or (was and now):
                change = "changed"
            else:
                change = "is new" if now else "is no longer used"
            phrases.append(f"{subject.format(name)} {change}")
    return phrases


def file_names(
    keys: list[TracedInput], places: Places, taken: Iterable[str]
) -> dict[TracedInput, str]:
    """Return a name for each input's path that does not reveal its folder.

    A file in the submission's folder is named relative to it. Any other is named by the last parts
    of its path: as many as it takes to differ from the other names and from those in `taken`.
    """
    paths = {key: Path(os.path.normpath(places.path(key.place))) for key in keys if key.place}
    names, left = {}, set()
    for path in set(paths.values()):
        if hub := HUB_FILE.fullmatch(str(path)):
            names[path] = f"{hub[2].replace('--', '/')}/{hub[4]}"
        elif path.is_relative_to(places.folder):
            names[path] = path.relative_to(places.folder).as_posix()
        else:
            left.add(path)
    length = 0
    while left:
        length += 1
        ends = {path: "/".join(path.parts[1:][-length:]) for path in left}
        counts = Counter([*ends.values(), *names.values(), *taken])
        for path, end in ends.items():
            if counts[end] == 1 or length > len(path.parts):
                names[path] = end if counts[end] == 1 else f"../{end}"
                left.remove(path)
    return {key: names[path] for key, path in paths.items()}
