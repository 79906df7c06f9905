"""PETS's tracks, in CVML: boxes by their centres, in frames counted from 0."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from ....harness.errors import GaitbenchError
from ....harness.files import limits
from ....harness.files.folders import File
from ....harness.scenes.formats.documents import FARTHEST
from ....harness.scenes.source_items import Extent, Footage, Found, Row, or_error
from ...datasets.layouts import Marker, SceneLayout
from ...datasets.spec import DatasetSpec

_Frames = list[tuple[int, ElementTree.Element]]


def _read(markers: list[Marker], notes: list[str]) -> Iterator[Found]:
    # The tracks are published twice: whole, and cropped to a tracking area on the ground.
    whole = {marker.prefix + marker.file.stem for marker in markers}
    kept = []
    for marker in markers:
        name = marker.prefix + marker.file.stem
        if name.endswith("-cropped") and name.removesuffix("-cropped") in whole:
            notes.append(f"Left out {marker.file.where}, in favour of the whole tracks.")
        else:
            kept.append(marker)
    for marker in kept:
        yield or_error(_footage, marker, sum(other.folder is marker.folder for other in kept) == 1)


def _footage(marker: Marker, alone: bool) -> Footage:
    file, parent, prefix = marker
    frames = _frames(file)
    truth, annotated = partial(_boxes, file, frames), sorted({number for number, _ in frames})
    footage = Footage(prefix + file.stem, file.where, truth, annotated=annotated)
    videos = [video for video in parent.videos() if video.stem == file.stem]
    if len(videos := videos or (parent.videos() if alone else [])) == 1:
        return replace(footage, video=videos[0])
    folder = parent.folder(file.stem) or (parent.folder("View_001") if alone else None)
    if folder and (stills := folder.images()):
        return replace(footage, stills=stills)
    raise GaitbenchError(
        f"Can't tell which footage {file.where} annotates. Put it beside that file, "
        f"as the video {file.stem}.avi or a folder of frames named {file.stem}."
    )


class _PlainTree(ElementTree.TreeBuilder):
    """An XML tree builder that refuses deep nesting, and entities that could expand hugely."""

    _depth = 0

    def doctype(self, *_: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which may define entities")

    def start(self, tag: str, attributes: dict[str, str], /) -> ElementTree.Element:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise ValueError(f"it is nested over {limits.NESTING} deep")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> ElementTree.Element:
        self._depth -= 1
        return super().end(tag)


def _frames(file: File) -> _Frames:
    try:
        document = ElementTree.fromstring(file.read(), ElementTree.XMLParser(target=_PlainTree()))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise GaitbenchError(
            f"{file.where} is not XML as PETS has it: {error}. Download it again."
        ) from None
    entry = f"{file.where}, a frame"
    frames = [(_number(frame, "number", entry), frame) for frame in document.iter("frame")]
    if fractions := [number for number, _ in frames if number % 1]:
        raise GaitbenchError(f"{entry}: number is {fractions[0]}. Give a whole number.")
    held = sum(1 for _, frame in frames for _ in frame.iter("object"))
    if held != sum(1 for _ in document.iter("object")) or not frames:
        raise GaitbenchError(f"{file.where} has objects that are not in one frame. Fix it.")
    return [(int(number), frame) for number, frame in frames]


def _boxes(file: File, frames: _Frames, extent: Extent) -> Iterator[Row]:
    seen = set()
    for number, frame in frames:
        entry = f"{file.where}, frame {number}"
        extent.check_frame(number, entry)
        for person in frame.iter("object"):
            identity = person.get("id", "").strip()
            if not identity or (number, identity) in seen:
                raise GaitbenchError(
                    f"{entry}: an object's id ({identity!r}) is missing or repeated. "
                    "Give each object in a frame its own."
                )
            seen.add((number, identity))
            box = _box(person.find("box"), f"{entry}, object {identity}")
            yield {"frame": number, "identity": identity, **box}


def _box(box: ElementTree.Element | None, entry: str) -> Row:
    if box is None:
        raise GaitbenchError(f"{entry} has no box. Give it one, or remove it.")
    x, y, width, height = (_number(box, name, entry) for name in ("xc", "yc", "w", "h"))
    if min(width, height) < 0:
        raise GaitbenchError(f"{entry}: the box has a negative size. Fix its w and h.")
    return {"x": x - width / 2, "y": y - height / 2, "width": width, "height": height}


def _number(element: ElementTree.Element, name: str, entry: str) -> float:
    try:
        if abs(number := float(element.get(name, ""))) < FARTHEST:
            return number
    except ValueError:
        pass
    raise GaitbenchError(f"{entry}: {name} is {element.get(name)!r}. Give a number.")


_LAYOUT = SceneLayout(
    "pets",
    "PETS2009-S2L1.xml beside its video",
    re.compile(r"\.xml$"),
    _read,
    head=re.compile(rb"<objectlist\b"),
)
DATASET = DatasetSpec(Path(__file__).with_suffix(".toml"), [_LAYOUT])
