"""The identity of a trained model: its code, its parameters, its trace and its training data."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..hashing import fingerprint
from .places import Places
from .trace import Trace, TracedInput
from .tracer import HUB_FILE


@dataclass(frozen=True)
class ModelIdentity:
    """What makes a model this model. It holds no seed, no folder and no secret.

    Every value is a hash, but for libraries' versions and hub models' revisions.
    """

    files: dict[str, str]
    """The submission and the files that it read or named, by the names of `file_names`."""
    parameters: dict[str, str] = field(default_factory=dict)
    """Those that differ from their defaults. The defaults are part of the code."""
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

    @classmethod
    def of(
        cls,
        script: Mapping[str, str],
        parameters: Mapping[str, str],
        trace: Trace,
        places: Places,
        training: Mapping[str, str],
    ) -> "ModelIdentity":
        """Sort a trace into an identity. `script` has the submission's name and code digest."""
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
            if key.kind in ("file", "own file"):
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
        """A hash of all but the training data."""
        parts = [self.files, self.parameters, self.folders, self.variables]
        return fingerprint(*parts, self.libraries, self.hub_models)

    @property
    def id(self) -> str:
        """A hash that is the same on every board, from any folder and for every seed."""
        return fingerprint(self.untrained_id, self.training)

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
    }
    phrases = []
    for part, subject in subjects.items():
        before, after = old.get(part, {}), new.get(part, {})
        for name in sorted(before.keys() | after.keys()):
            was, now = before.get(name), after.get(name)
            if was == now or (part == "also_read" and not (was and now)):
                continue
            if part in ("libraries", "hub_models") and was and now:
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
    """Name each input's path: from the submission's folder if it is there, or else by its end.

    The end is as long as it must be to tell the path from the others, and from the `taken` names.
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
