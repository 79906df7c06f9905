"""LabelMe files: each with its image, or a folder of them for the frames of one clip."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from ....harness.errors import GaitbenchError
from ....harness.files.bad_files import BadFiles, BadFilesError
from ....harness.files.folders import File, Folder
from ....harness.scenes.formats.labelme import Embedded, instances, read_drawing
from ....harness.scenes.source_items import Extent, Footage, Found, Row, Still, or_error
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec

_NUMBER = re.compile(r"(\d+)\D*$", re.ASCII)


def video_clip(
    video: File, drawings: list[File], first_frame: int | None, *, labels_are_subjects: bool
) -> Footage:
    """Join a video to files whose names end in a frame's number, from `first_frame` or 0."""
    by_frame: dict[int, File] = {}
    for file in drawings:
        if (number := _NUMBER.search(file.stem)) is None:
            raise GaitbenchError(
                f"{file.where} annotates {video.where}, but its name has no frame number. "
                "Name it like 000042.json, or move it away."
            )
        if (other := by_frame.setdefault(int(number[1]) - (first_frame or 0), file)) != file:
            raise GaitbenchError(f"{other.where} and {file.where} annotate one frame. Remove one.")
    if first_frame is None and min(by_frame) == 1:
        # FFmpeg numbers the frames that it extracts from 1, and most other tools from 0.
        raise GaitbenchError(
            f"{by_frame[1].where} may annotate the first frame of {video.where} or the second. "
            "List the clip in a manifest, with first_frame 1 for the first or 0 for the second."
        )
    return replace(_clip(video.where, by_frame, labels_are_subjects), video=video)


def frame_clip(frames: Folder, drawings: list[File]) -> Footage:
    """Join a folder of frames to the files that have their names."""
    images = frames.images()
    numbers = {image.stem: number for number, image in enumerate(images)}
    for file in drawings:
        if file.stem not in numbers:
            raise GaitbenchError(
                f"{file.where} annotates no frame: {frames.where} has no image named "
                f"{file.stem}. Give each LabelMe file the name of its frame."
            )
    by_frame = {numbers[file.stem]: file for file in drawings}
    return replace(_clip(frames.where, by_frame, True), stills=images)


def _clip(where: str, by_frame: Mapping[int, File], labels_are_subjects: bool) -> Footage:
    def truth(extent: Extent) -> Iterator[Row]:
        bad = BadFiles()
        hint = " If its frames aren't counted from 0, say so in a manifest's first_frame."
        for frame, file in sorted(by_frame.items()):
            with bad.caught():
                extent.check_frame(frame, file.where, hint)
                for row in instances(file, extent, labels_are_subjects=labels_are_subjects):
                    yield {**row, "frame": frame}
        if bad.problems:
            raise BadFilesError(*bad.problems)

    return Footage(where, where, truth, annotated=sorted(by_frame))


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    for (prefix, folder), group in groupby(markers, lambda marker: (marker.prefix, marker.folder)):
        drawings = [marker.file for marker in group]
        if video := _video_of(folder):
            yield or_error(_folder_clip, video, drawings, prefix, folder)
            continue
        images = {image.stem: image for image in folder.images()}
        yield from (or_error(_one_image, file, prefix, folder, images) for file in drawings)
        if undrawn := images.keys() - {file.stem for file in drawings}:
            notes.append(f"Images in {folder.where} with no LabelMe file: {len(undrawn):,}.")


def _folder_clip(video: File, drawings: list[File], prefix: str, folder: Folder) -> Footage:
    clip = video_clip(video, drawings, None, labels_are_subjects=False)
    return replace(clip, name=prefix.rstrip("/") or video.stem, entry=folder.where)


def _video_of(folder: Folder) -> File | None:
    """Return the video beside the folder that has its name, or else the only one inside it."""
    beside = [v for v in folder.parent.videos() if v.stem == folder.name] if folder.parent else []
    videos = beside or folder.videos()
    return videos[0] if len(videos) == 1 else None


def _one_image(file: File, prefix: str, folder: Folder, images: Mapping[str, File]) -> Footage:
    drawing = read_drawing(file)
    still: Still | None = Embedded(file)
    if not drawing.image_data:
        still = folder.file(drawing.image_path) or images.get(file.stem)
    if still is None:
        raise GaitbenchError(
            f"{file.where}, imagePath: there is no image {drawing.image_path!r}. "
            f"Put it beside that file, under the name {file.stem}."
        )
    return Footage(prefix + file.stem, file.where, partial(instances, file), [still])


_LAYOUT = SceneLayout(
    "labelme",
    "a folder of LabelMe files, with their images or their video",
    re.compile(r"\.json$"),
    _read,
    head=re.compile(rb'"(shapes|imagePath|imageData)"\s*:'),
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
