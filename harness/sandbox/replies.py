"""Checking what a sandbox returns, and replacing what the driver can know better.

A model can forge any reply. So the checks that a worker makes are made again here. The driver makes
the trace from its own copy of the files, and keeps no text from after the model first saw data.
"""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import GaitbenchError
from ..execution.failures import ModelError
from ..execution.messages import ClipInput, OutputBatch, WalkInput, WorkerStatus
from ..files.limits import EMBEDDING_VALUES, NAME_LENGTH, PATH_LENGTH
from ..identity.digests import FileContent, FileReader
from ..identity.libraries import BUILT_INS
from ..identity.places import Place
from ..identity.trace import Observation, Trace, TracedInput
from ..identity.variables import LOCATIONS, is_traced, variable_digest
from ..plugin.detections import MOST_DETECTIONS
from ..plugin.models import ROLES
from ..plugin.needs import Needs
from ..plugin.source import Source
from ..plugin.traits import TALLEST, Description, Traits
from .messages import Device
from .model_copy import ModelCopy
from .wire import MalformedError

_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
_VERSION = re.compile(r"(?!user code)[\w.+!,# -]{1,200}", re.ASCII)
_MOST_NAMES = 100
_DETECTION_BYTES = 2**22


def checked_description(given: Description, source: Source, copy: ModelCopy) -> Description:
    """Return a description whose trace and changed parameters are the driver's own."""
    roles = list(given.roles)
    _require(roles and roles == [role for role in ROLES if role in roles], "its roles are wrong")
    for place, (role, traits) in enumerate(given.roles.items()):
        _check_traits(traits, role, roles[:place])
        if any(text.lower().endswith(".toml") for text in traits.trained_on or ()):
            raise ModelError(
                f"{source.path.name} has a file in trained_on, which a sandbox doesn't allow",
                'Name a protocol or a data set, such as "casia-b/lt".',
            )
    trace = _own_trace(given.trace, source, copy)
    return replace(given, changed=frozenset(source.parameters), trace=trace)


def checked_status(given: WorkerStatus, device: Device) -> WorkerStatus:
    parameters = rounded(given.parameters)
    return WorkerStatus(
        Trace(), device.kind, device.name[:NAME_LENGTH], parameters, given.has_torch
    )


def rounded(count: int | None) -> int | None:
    """Return a count that will be published to three digits, since more could carry data."""
    _require(count is None or count >= 0, "a count is negative")
    return count and round(count, 3 - len(str(count)))


def check_outputs(
    batch: OutputBatch, inputs: Sequence[WalkInput | ClipInput], classes: int | None
) -> None:
    """Raise unless a batch has what `Worker.run` gives for these inputs."""
    values, counts = batch.values, batch.counts
    is_whole = values.ndim and len(counts) == len(inputs) and sum(counts) == len(values)
    _require(is_whole and min(counts) >= 0, "it has no output for some input")
    clips = [item for item in inputs if isinstance(item, ClipInput) and not item.crops]
    if clips:
        _require(values.ndim == 1 and values.dtype == np.uint8, "it holds no detections")
        for item, content in zip(clips, np.split(values, np.cumsum(counts)[:-1]), strict=True):
            _check_detections(content.tobytes(), item)
        return
    _require(counts == list(map(_count, inputs)), "it has too many or too few outputs")
    if classes is None:
        fits = values.ndim == 3 and (isinstance(inputs[0], WalkInput) or values.shape[1] == 1)
        _require(fits and 0 < math.prod(values.shape[1:]) <= EMBEDDING_VALUES, "its shape is wrong")
    check_numbers(values, values.shape if classes is None else (len(values), classes))


def check_numbers(values: Any, shape: tuple[int, ...]) -> None:
    _require(values.shape == shape, "its shape is wrong")
    _require(values.dtype.kind == "f" and np.isfinite(values).all(), "it is not all real numbers")


def _count(item: WalkInput | ClipInput) -> int:
    if isinstance(item, ClipInput):
        return sum(len(truth.boxes) for truth in item.crops or ())
    return 1 if item.frames is None else len(item.frames)


def _check_traits(traits: Traits, role: str, earlier: Sequence[str]) -> None:
    height, width = traits.size
    lists = traits.inputs, traits.classes, traits.test_parameters, traits.trained_on or ()
    rules = {
        "name": traits.name.isprintable() and 0 < len(traits.name.strip()) <= 200,
        "paper": len(traits.paper or "") <= PATH_LENGTH,
        "size": 0 < width <= height <= TALLEST,
        "metric": traits.metric in ("euclidean", "cosine"),
        "precision": traits.precision in ("float32", "bfloat16", "float16"),
        "batch_size": traits.batch_size > 0,
        "methods": traits.methods and traits.methods <= set(ROLES[role].methods),
        "uses": set(traits.uses) <= set(earlier) and len(traits.uses) <= _MOST_NAMES,
        "fit": traits.fits or role != "classifier",
        "role": role == "recognizer" or not (traits.measures or traits.trains_on_gallery),
        "class": traits.classes and all(map(str.isidentifier, traits.inputs)),
        "list of names": all(
            len(names) <= _MOST_NAMES and all(len(name) <= NAME_LENGTH for name in names)
            for names in lists
        ),
    }
    for name, valid in rules.items():
        _require(valid, f"its {name} is wrong")
    try:
        Needs.checked({k: v for k, v in vars(traits.needs).items() if v is not None}, "needs")
    except GaitbenchError:
        raise MalformedError("its needs are wrong") from None


def _own_trace(claimed: Trace, source: Source, copy: ModelCopy) -> Trace:
    """Return a trace with every file that the model was given, whether or not it admits to it.

    So it can't take another model's id, or make the driver read a file. Of what it claims, only
    the versions of libraries are believed.
    """
    inputs, reader = {}, FileReader()
    shipped = {
        TracedInput("file", Place("built-ins", str(path.relative_to(BUILT_INS)))): path
        for path in BUILT_INS.rglob("*.py")
    }
    for key, seen in claimed.inputs.items():
        if key in shipped and (content := reader.of(str(shipped[key]))):
            inputs[key] = _observed(content)
        elif key[:2] == ("library", None) and _is_library(key.name, seen.value or ""):
            inputs[key] = Observation(seen.value, seen.identifies)
    for path, content in copy.contents.items():
        if content.text != b"" or path.suffix == ".py":  # A redo has empty stand-ins.
            start = BUILT_INS if source.path.is_relative_to(BUILT_INS) else source.path.parent
            place = Place("submission", os.path.relpath(path, start))
            inputs[TracedInput("file", place)] = _observed(content)
    return Trace(inputs | _variables(copy.files.variables))


def _is_library(name: str, version: str) -> bool:
    return bool(_NAME.fullmatch(name) and _VERSION.fullmatch(version))


def _observed(content: FileContent) -> Observation:
    return Observation(content.digest, True, True, True, content.holds_data)


def _variables(values: Mapping[str, str]) -> dict[TracedInput, Observation]:
    return {
        TracedInput("variable", name=name): Observation(variable_digest(name, values), True)
        for name in values
        if is_traced(name) and name not in LOCATIONS
    }


def _check_detections(content: bytes, item: ClipInput) -> None:
    from ..scenes import masks

    height, width, problem = item.clip.height, item.clip.width, "its detections are wrong"
    frames = range(item.length) if item.frames is None else set(item.frames)
    counts, people = Counter[int](), set[tuple[int, str]]()
    _require(content.endswith(b"\n") and content.isascii(), problem)
    for line in re.finditer(rb"[^\n]+", content):
        _require(line.end() - line.start() <= _DETECTION_BYTES, problem)
        try:
            frame, identity, label, *numbers, mask = json.loads(line[0].decode())
            *_, across, down, _, area = numbers
            valid = type(frame) is int and frame in frames and len(numbers) == 6
            valid &= all(type(n) in (int, float) and math.isfinite(n) for n in numbers)
            valid &= all(_is_name(text) for text in (identity, label)) and min(across, down) >= 0
            # COCO's rules ignore a detection whose area is out of range.
            if isinstance(mask, str):
                valid &= area == masks.area(masks.from_runs(mask, height, width), height, width)
            else:
                valid &= mask is None and area == across * down
        except (ValueError, TypeError, OverflowError, RecursionError):
            valid = False
        _require(valid, problem)
        counts[frame] += 1
        _require(counts[frame] <= MOST_DETECTIONS, problem)
        if item.frames is None:  # A tracker's.
            _require(label == "person" and (frame, identity) not in people, problem)
            people.add((frame, identity))


def _is_name(text: object) -> bool:
    return isinstance(text, str) and text.isprintable() and len(text) <= NAME_LENGTH


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise MalformedError(problem)
