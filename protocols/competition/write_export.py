"""Writing the file that entrants get. One key always gives the same bytes."""

import io
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ...harness.data.modalities.registry import modalities
from ...harness.data.packed_walk import PackedWalk, pack
from ...harness.data.store.dataset import BASE_HEIGHT
from ...harness.errors import GaitbenchError
from ...harness.execution.messages import Walks
from ...harness.plugin.walk import Walk
from ...harness.progress import Progress
from ..dataset_view import DatasetView
from .export_format import (
    LISTING,
    Contents,
    WalkListing,
    array_digest,
    constant_fields,
    constant_names,
    member,
    other_arrays,
    silhouettes,
)
from .key import CompetitionKey, KnownIds

_LEVEL = 1  # Deflating is most of an export's time.


def write_export(
    key: CompetitionKey,
    data: DatasetView,
    file: IO[bytes],
    progress: Progress,
    *,
    training_only: bool = False,
) -> None:
    """Write the walks sorted by id and with a fixed date, so that neither reveals a label."""
    _check_unchanged(key, data)
    rules, subjects, train = key.rules, key.walks["subject"], set(key.train)
    inputs = (*rules.inputs, "silhouettes") if rules.heights else tuple(rules.inputs)
    sources = [data.walks_with(height, inputs) for height in rules.heights or [BASE_HEIGHT]]
    listed, constants = {}, {}
    places = [one for one in np.argsort(key.ids).tolist() if one in train or not training_only]
    sides = KnownIds({}, {}) if training_only else key.sides
    with zipfile.ZipFile(file, "w") as archive:
        for done, place in enumerate(places):
            progress("Exporting walks", done, len(places))
            name, digests = key.ids[place], {}
            packed = _at_each_height(sources, key.rows[place], same_frames=bool(rules.inputs))
            walk = Walk(np.zeros((packed[0].frames, 0, 0), np.uint8), 0, packed[0].inputs.values())
            for kind, array, digest in _arrays(packed, walk, rules.inputs):
                buffer = io.BytesIO()
                np.save(buffer, array, allow_pickle=False)
                _add(archive, member(name, kind), buffer.getvalue())
                digests[kind] = digest
            subject = key.opaque("s", subjects[place]) if place in train else None
            listed[name] = WalkListing(frames=len(walk), arrays=digests, subject=subject)
            constants = {each: getattr(walk, each) for each in constant_names(inputs)}
        fields = {"name": key.name, "depth": key.depth, "heights": rules.heights}
        fields |= constant_fields(constants)
        fields |= {"inputs": rules.inputs, "probes": list(sides.probes), "walks": listed}
        fields["galleries"] = {name: list(walks) for name, walks in sides.galleries.items()}
        listing = Contents.model_validate(fields).model_dump_json(exclude_none=True)
        _add(archive, LISTING, listing.encode())
    progress("Exporting walks", len(places), len(places))


def _check_unchanged(key: CompetitionKey, data: DatasetView) -> None:
    digests = data.table("walk")["digest"]
    if key.rows[-1] >= len(digests) or digests.iloc[key.rows].tolist() != key.walks["digest"]:
        raise GaitbenchError(
            f"{key.dataset} no longer holds the walks that {key.name} was made from. Add that copy "
            "of it again, or hand out the export that you have. Entries can still be scored."
        )


def _at_each_height(sources: list[Walks], row: int, *, same_frames: bool) -> list[PackedWalk]:
    forms = [source.packed([row])[0] for source in sources]
    if same_frames and len({form.frames for form in forms}) > 1:
        raise GaitbenchError(
            "A walk keeps other frames at each of these heights, so the other inputs can't "
            "match them all. Create a competition with a single --height."
        )
    return forms


def _arrays(
    forms: list[PackedWalk], walk: Walk, inputs: list[str]
) -> Iterator[tuple[str, NDArray[Any], str]]:
    for form in forms:
        if form.height:
            frames = form.unpack(form.height)
            yield silhouettes(form.height), frames, (pack(frames) if inputs else form).digest
    owners = {name: modality for modality in modalities(inputs) for name in modality.attributes}
    for name in other_arrays(inputs):
        values = getattr(walk, name)
        array = owners[name].to_export(values) if name in owners else values
        yield name, array, array_digest(array)


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    archive.writestr(entry, content, zipfile.ZIP_DEFLATED, _LEVEL)
