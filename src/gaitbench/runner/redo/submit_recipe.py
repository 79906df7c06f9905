"""Writing the recipe of a submission's result, from its request and from what its model read."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...harness.data.store.dataset import dataset_info
from ...harness.execution.engine import Answer, Engine
from ...harness.hashing import file_digest
from ...harness.identity import code_digest
from ...harness.identity.libraries import BUILT_INS
from ...harness.identity.model import file_names
from ...harness.identity.parameters import texts
from ...harness.identity.places import Place, Places
from ...harness.identity.replay import USER_CODE
from ...harness.identity.trace import Observation, Trace, TracedInput
from ...harness.identity.variables import LOCATIONS, variable_digest
from ...harness.redaction import HIDDEN, redacted
from ...harness.results.redo.parameters import encode
from ...harness.results.redo.public import as_text, words_in
from ...harness.results.redo.recipe import (
    MODEL_FOLDER,
    WEIGHTS_FOLDER,
    StoredRecipe,
    SubmitRecipe,
    Variable,
)
from ...harness.results.report.private_paths import CUT, cut_path
from ...protocols.protocol import AppliedProtocol
from ..built_ins import built_ins
from ..planning import Job
from ..request import RunRequest
from ..weights.folder import CARD, HASHES, Weights
from .collector import FileCollector, never_failing, read_small_files
from .data_recipe import applied_recipe

_DOWNLOADED = re.compile(r"/(?:models|datasets)--[^/]+(?:/|$)|/hub/checkpoints(?:/|$)")
"""Hugging Face's and torch's caches. The model fetches what is there by itself."""
_NUMBER_OR_SWITCH = re.compile(r"[-+]?[\d.]{0,8}(?:e-?\d+)?|true|false|yes|no|on|off", re.I)
_ABSOLUTE = re.compile(r"""(?<![\w.])~?/[^\s"',;\]}]+|(?<=["'])~?/[^"'\n]+""")
_MOST_LISTED = 1000

Presence = Literal["folder", "file", "listed"]


class RecipeWriter:
    """Writes one job's recipe. Make it before the model runs, while its files are unedited."""

    def __init__(
        self,
        engine: Engine,
        job: Job,
        request: RunRequest,
        train_on: Sequence[AppliedProtocol],
    ) -> None:
        self._job, self._request, self._train_on = job, request, train_on
        self._weight_files = _weight_files(job.weights) if job.weights else {}
        self._source, self._description = engine.source, engine.description
        self._places = Places(self._source.path.parent)
        self._import_root = (self._source.top_package() or self._source.path).parent
        self._built_in = {path.resolve(): name for name, path in built_ins().items()}.get(
            self._source.path
        )
        self._parameters = {
            name: self._source.parameters[name] for name in sorted(self._description.changed)
        }
        self._early = read_small_files(self._files_in(self._description.trace))

    @never_failing
    def write(self, answers: Iterable[Answer]) -> StoredRecipe:
        """Return the recipe of the model that gave some answers."""
        trace = Trace.joined(answer.trace for answer in answers)
        job, request = self._job, self._request
        used = [job.applied, *self._train_on]
        collector = FileCollector([Path(dataset_info(a.protocol.dataset).source) for a in used])
        keys = self._collect(collector, trace)
        parameters, lost = self._encoded_parameters(collector, keys)
        for name, (path, digest) in self._weight_files.items():
            collector.add(key := f"{WEIGHTS_FOLDER}/{name}", path, None, path=key, digest=digest)
        inputs = {name for role in job.roles for name in self._description.roles[role].inputs}
        run = SubmitRecipe(
            submission=self._built_in or self._source.path.name,
            built_in=bool(self._built_in),
            parameters=parameters,
            lost_parameters=lost,
            train_on=[applied_recipe(one, inputs, training=True) for one in self._train_on],
            rerank=request.rerank,
            fit_workers=request.fit_workers,
            weights=_weights_argument(job.weights),
            requirements=list(request.needs.requirements),
            variables=dict(_variables(trace, words_in(collector.texts.values()))),
            working=self._working(trace),
            import_paths=sorted(set(self._import_paths(trace))),
            present=dict(sorted(self._present(trace))),
        )
        protocol = applied_recipe(job.applied, inputs)
        stored = collector.stored(run, request.extra_metrics, protocol, is_copy=bool(request.redo))
        # With no author, it counts as someone else's code, which a redo keeps in a sandbox.
        return stored.model_copy(update={"author": None}) if request.sandbox else stored

    def _collect(self, collector: FileCollector, trace: Trace) -> dict[Path, str]:
        """List the submission's file and those that it read. Return each one's key."""
        script, files = self._source.path, self._files_in(trace)
        counted = [key for key, seen in trace.read() if _counts(seen)]
        names = file_names(counted, self._places, [script.name])
        contents = read_small_files(files.keys() - self._early.keys()) | self._early
        if not self._built_in:
            code = self._source.code
            collector.add(script.name, script, code, path=_placed(script), digest=code_digest(code))
        said = [as_text(content) or "" for content in (self._source.code, *contents.values())]
        literals = {_normal(text) for one in said for text in _ABSOLUTE.findall(one)}
        given = map(_normal, filter(_is_absolute, texts(self._parameters)))
        literals |= {path for path in given if path not in files}
        for path, key in files.items():
            is_module = path.suffix == ".py" and path.is_relative_to(self._import_root)
            is_fixed = key.place and key.place.anchor == "absolute" and not is_module
            collector.add(
                names[key],
                path,
                contents.get(path),
                path=_placed(path),
                digest=trace.inputs[key].value,
                cut_path=_cut_path(path, literals) if is_fixed else None,
                overwritten=key.kind == "overwritten",
            )
        return {path: names[key] for path, key in files.items()}

    def _files_in(self, trace: Trace) -> dict[Path, TracedInput]:
        """Return the user's files that a model read or named, and did not make itself."""
        given = set(map(_normal, texts(self._parameters)))
        files = {}
        for key, seen in sorted(trace.read(), key=lambda item: item[0].kind):
            if key.place and key.kind in ("file", "overwritten") and _counts(seen):
                path = self._path(key.place)
                if not given.isdisjoint([path, *path.parents[:-1]]) or self._is_users(path):
                    files[path] = key
        return {path: key for path, key in files.items() if not path.is_relative_to(BUILT_INS)}

    def _is_users(self, path: Path) -> bool:
        is_cached = ".cache" in path.parts and ".cache" not in self._source.path.parts
        return not (self._built_in or is_cached or _DOWNLOADED.search(path.as_posix()))

    def _encoded_parameters(
        self, collector: FileCollector, keys: dict[Path, str]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        parameters, lost, public = {}, {}, redacted(self._parameters)
        for name, value in self._parameters.items():

            def save(array: NDArray[Any], name: str = name) -> str:
                key = f"{name}.npy"
                key = key if key not in collector.files else f"{name}-{len(collector.files)}.npy"
                return collector.add_arrays(key, lambda path: np.save(path, array))

            if any(HIDDEN in text for text in texts(public[name])):
                lost[name] = "It holds a secret, which is never stored"
                continue
            try:
                parameters[name] = encode(value, lambda text: keys.get(_normal(text)), save)
            except TypeError as error:
                lost[name] = f"It holds a value of type {error}, which can't be stored"
        return parameters, lost

    def _working(self, trace: Trace) -> str:
        """Return the working folder's path. If the model never used it, any empty one will do."""
        if (sandbox := self._request.sandbox) and not self._built_in:
            return _placed((sandbox.files and sandbox.files.working) or self._source.path.parent)
        places = [*trace.written, *(key.place for key, seen in trace.read() if seen.value)]
        if any(place and place.anchor == "working" for place in places):
            return _placed(self._places.working)
        return "working"

    def _import_paths(self, trace: Trace) -> Iterator[str]:
        for key, seen in trace.read():
            if key.kind == "library" and seen.value and seen.value.startswith(USER_CODE):
                anchor, _, path = seen.value.removeprefix(USER_CODE).partition(": ")
                folder = self._path(Place(anchor, path)).parent  # type: ignore[arg-type]
                if folder != self._import_root and not folder.is_relative_to(BUILT_INS):
                    yield _placed(folder)

    def _present(self, trace: Trace) -> Iterator[tuple[str, Presence]]:
        """Yield the folders that the model writes in, and what it found without reading it."""
        anchors = ("working",) if self._built_in else ("working", "submission")
        written, read = set(map(self._path, trace.written)), self._files_in(trace)
        read_or_made = written | read.keys() | {self._source.path}
        for place in trace.written:
            if place.anchor in anchors and (folder := self._path(place).parent) not in written:
                yield _placed(folder), "folder"
        for key, seen in trace.read():
            if not (key.place and key.place.anchor in anchors and seen.value) or seen.optional:
                continue
            path = self._path(key.place)
            if key.kind == "exists" and path not in read_or_made:
                yield _placed(path), "folder" if seen.value == "folder" else "file"
            elif key.kind == "listing" and seen.value.count("\n") < _MOST_LISTED:
                for found in (_normal(path / name) for name in seen.value.split("\n")):
                    if found not in read_or_made:
                        yield _placed(found), "folder" if found.is_dir() else "listed"

    def _path(self, place: Place) -> Path:
        return _normal(self._places.path(place))


def _weights_argument(weights: Weights | None) -> Literal["weights", "init_weights"] | None:
    if weights is None:
        return None
    return "init_weights" if weights.continued else "weights"


def _weight_files(weights: Weights) -> dict[str, tuple[Path, str | None]]:
    """Return the path and the hash of each file in a folder of weights, by its name there."""
    digests = {name: file_digest(weights.folder / name) for name in (CARD, HASHES)}
    return {
        name: (weights.folder / name, one) for name, one in (digests | weights.card.files).items()
    }


def _counts(seen: Observation) -> bool:
    return bool(seen.value) and not seen.optional and (seen.identifies or seen.opened)


def _variables(trace: Trace, words: set[str]) -> Iterator[tuple[str, Variable]]:
    for key, seen in sorted(trace.read(), key=lambda item: item[0].name):
        if key.kind == "variable" and key.name not in LOCATIONS:
            value = os.environ.get(key.name, "")
            is_plain = _NUMBER_OR_SWITCH.fullmatch(value) or value in words
            is_known = seen.value and seen.value == variable_digest(key.name, os.environ)
            yield (
                key.name,
                Variable(digest=seen.value, value=value if is_plain and is_known else None),
            )


def _cut_path(path: Path, literals: set[Path]) -> str | None:
    """Return what publishing leaves of a file's path, if it or a folder above it is written out."""
    if path in literals and (cut := cut_path(str(path))) != CUT:
        return cut
    folder = next((folder for folder in path.parents[:-1] if folder in literals), None)
    return f"{CUT}/{path.relative_to(folder).as_posix()}" if folder else None


def _is_absolute(text: str) -> bool:
    return text.startswith(("/", "~"))


def _normal(path: str | Path) -> Path:
    """Return an absolute path with no `..`. Links are not followed, since their names count."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _placed(path: Path) -> str:
    return "/".join([MODEL_FOLDER, *path.parts[1:]])
