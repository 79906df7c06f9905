"""Choosing a segmenter for videos, and writing their passes as folders of masks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from os.path import lexists
from pathlib import Path

import cv2
import pandas as pd
import xxhash

from ..harness.arrays import Pixels
from ..harness.data.forms import BACKGROUND
from ..harness.data.preview.drawing import stack_pictures
from ..harness.data.preview.video_sheet import MOMENTS, evenly, moment, strip
from ..harness.data.readers.extracted import RECORD, Extraction, doubt_remarks, extraction_in
from ..harness.data.readers.manifest import USUAL_NAME
from ..harness.data.readers.video_walks import Video
from ..harness.data.recordings import VIDEO
from ..harness.errors import GaitbenchError
from ..harness.files import scratch
from ..harness.files.bad_files import listed
from ..harness.files.folders import VIDEO_SUFFIXES, file_at, suffix_of
from ..harness.files.images import decode
from ..harness.files.ownership import OwnedFolder, numbered
from ..harness.files.tree import locate as locate_data
from ..harness.files.video import shrunk, video_frames
from ..harness.hashing import file_digest
from ..harness.natural_sort import natural_key
from ..harness.observer import Observer
from ..harness.plugin.source import Source
from ..harness.plurals import counted
from ..harness.process_pool import ProcessPool
from ..protocols.datasets.videos.mask_checks import doubt
from ..protocols.datasets.videos.passes import Track, VideoMasks, find_passes
from ..protocols.datasets.videos.segmenters import (
    SubmissionSegmenter,
    VideoSegmenter,
    subtract_background,
)
from .built_ins import locate

PRETRAINED = "person-tracker"

_SHEET = "sheet.png"
_VIDEOS_A_SHEET = 25


def video_segmenter(
    name: str | Path,
    workers: int | None,
    observer: Observer,
    address: str | None = None,
    *,
    optimise: bool = True,
) -> VideoSegmenter:
    """Return background subtraction, or the submission that a name or a path stands for."""
    if name == BACKGROUND:
        if address:
            raise GaitbenchError(f"{BACKGROUND} runs only on this machine. Leave --address out.")
        return subtract_background
    return SubmissionSegmenter(Source.read(locate(name), {}), workers, observer, address, optimise)


def extract_videos(
    given: Sequence[str | Path],
    folder: str | Path,
    segmenter: str | Path | None,
    workers: int | None,
    address: str | None,
    observer: Observer,
    *,
    optimise: bool = True,
) -> pd.DataFrame:
    """Write a folder for each video, and then the manifest and sheets of all that are there."""
    root = Path(folder).expanduser()
    if root.is_file() or suffix_of(root.name) in VIDEO_SUFFIXES:
        raise GaitbenchError(f"{root} is no folder. After the videos, name a folder for the masks.")
    paths = list(dict.fromkeys(path for each in given for path in _videos_at(each)))
    if not paths:
        raise GaitbenchError("Give at least one video.")
    segment = video_segmenter(
        segmenter or PRETRAINED, workers, observer, address, optimise=optimise
    )
    if segmenter == BACKGROUND:  # It has no cache to resume from.
        done = {one.video_digest for one in _records(root).values() if one.segmenter == BACKGROUND}
        paths = [path for path in paths if file_digest(path) not in done]
    problems, places = [], {one.video_digest: place for place, one in _records(root).items()}
    root.mkdir(parents=True, exist_ok=True)
    with ProcessPool() as pool:
        results = segment([Video(file_at(path)) for path in paths], pool, observer.progress)
        for number, (found, path) in enumerate(zip(results, paths, strict=True), 1):
            try:
                if not isinstance(found, VideoMasks):
                    raise found or GaitbenchError(f"{path} shows masks. List it in a manifest.")
                _write_video(root, path, found, places)
            except GaitbenchError as error:
                problems.append(str(error))
            if segmenter != BACKGROUND:  # That is still at work, and shows its own progress.
                observer.progress("Writing masks", number, len(paths))
    table = _write_index(root, observer)
    if problems:
        raise GaitbenchError(f"Left out {counted(len(problems), 'video')}:{listed(problems)}")
    return table


def _videos_at(given: str | Path) -> list[Path]:
    path = locate_data(given)
    if path.is_file():
        return [path]
    videos = [file for file in path.iterdir() if suffix_of(file.name) in VIDEO_SUFFIXES]
    if not videos:
        raise GaitbenchError(f"{path} holds no videos. Give video files, or their folder.")
    return sorted(videos, key=lambda file: natural_key(file.name))


def _records(root: Path) -> dict[Path, Extraction]:
    places = sorted(root.glob("*/"), key=lambda place: natural_key(place.name))
    return {place: record for place in places if (record := extraction_in(place))}


def _write_video(root: Path, path: Path, found: VideoMasks, places: dict[str, Path]) -> None:
    """Write a video's folder, whole or not at all. `places` has those that exist, by digest."""
    passes = {f"{number:03}": track for number, track in enumerate(find_passes(found), 1)}
    digest = xxhash.xxh3_128()
    for track in passes.values():
        digest.update(repr([(each.frame, each.mask) for each in track]).encode())
    record = Extraction(
        video=str(path).encode(errors="replace").decode(),
        video_digest=str(file_digest(path)),
        segmenter=found.segmenter,
        masks_digest=digest.hexdigest(),
        passes={name: doubt(found, track) for name, track in passes.items()},
    )
    if (place := places.get(record.video_digest)) and (earlier := extraction_in(place)):
        if earlier.masks_digest != record.masks_digest:
            raise GaitbenchError(
                f"{place} has other masks of {path}, which {earlier.segmenter} found earlier. "
                "Name another folder, or delete that one."
            )
        return
    if not passes:
        raise GaitbenchError(f"{found.segmenter} finds nobody in {path}. Try another --segmenter.")
    stem = Path(record.video).stem.strip(". ") or VIDEO
    place = next(each for each in numbered(root / stem) if not lexists(each))
    with scratch.temporary(root / ".drafts") as drafts:
        draft = drafts / "video"
        for name, track in passes.items():
            (draft / name).mkdir(parents=True)
            for each in track:
                (draft / name / f"{each.frame:05}.png").write_bytes(_png(found.picture(each)))
        strips = _strips(path, found, passes, place.name, record)
        (draft / _SHEET).write_bytes(_png(stack_pictures(list(strips))))
        (draft / RECORD).write_text(record.model_dump_json(indent=1), encoding="utf-8")
        places[record.video_digest] = draft.rename(place)
    with suppress(OSError):
        (root / ".drafts").rmdir()


def _strips(
    path: Path, found: VideoMasks, passes: dict[str, Track], folder: str, record: Extraction
) -> Iterator[Pixels]:
    """Yield each pass's row of the contact sheet, from one reading of the video."""
    shown, moments = defaultdict(list), defaultdict(list)
    for name, track in passes.items():
        for at in evenly(len(track), MOMENTS):
            shown[track[at].frame].append((name, track[at]))
    for number, frame in enumerate(islice(video_frames(file_at(path)), max(shown) + 1)):
        for name, each in shown.get(number, ()):
            moments[name].append(moment(shrunk(frame), found.picture(each)))
    for name, track in passes.items():
        text = f"{folder}/{name}  frames {track[0].frame} to {track[-1].frame}"
        yield strip(f"{text}  CHECK THESE MASKS" if record.passes[name] else text, moments[name])


def _write_index(root: Path, observer: Observer) -> pd.DataFrame:
    """Write the manifest and the contact sheets of all the videos in a folder."""
    records, owned = _records(root), OwnedFolder(root)
    passes = [
        (f"{place.name}/{name}", record.video, text)
        for place, record in records.items()
        for name, text in record.passes.items()
        if (place / name).is_dir()
    ]
    table = pd.DataFrame(
        [(path, "", video) for path, video, _ in passes], columns=["path", "subject", VIDEO]
    )
    if not passes:
        return table
    sheets, written = [place / _SHEET for place in records if (place / _SHEET).is_file()], []
    for page, start in enumerate(range(0, len(sheets), _VIDEOS_A_SHEET), 1):
        some = sheets[start : start + _VIDEOS_A_SHEET]
        picture = stack_pictures([decode(each.read_bytes(), str(each)) for each in some])
        written.append(owned.publish(f"sheet-{page}.png", _png(picture)))
    manifest, content = root / USUAL_NAME, table.to_csv(index=False).encode()
    found = f"{counted(len(passes), 'pass', 'passes')} from {counted(len(records), 'video')}"
    observer.say(f"{root} has {found}. Look at: {', '.join(map(str, written))}")
    for remark in doubt_remarks([(path, text) for path, _, text in passes]):
        observer.say(remark)
    was_written = xxhash.xxh3_128_hexdigest(content) in owned.files().get(USUAL_NAME, ())
    is_current = was_written and manifest.exists()
    if not is_current and (new := owned.publish(USUAL_NAME, content)) != manifest:
        observer.say(f"{manifest} is yours, so it is unchanged. Copy the new rows from {new}.")
    observer.say(f"Fill in the subjects in {manifest}. Then: gaitbench data add {manifest}")
    return table


def _png(picture: Pixels) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()
