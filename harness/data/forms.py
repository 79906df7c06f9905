"""The forms that a data set's walks can have. Scores on different forms are not comparable."""

from collections.abc import Collection
from pathlib import Path

from .store.info import Info

SILHOUETTES = "silhouettes"
ENERGY_IMAGES = "energy-images"
VIDEO_MASKS = "video-masks"
"""Masks from `BACKGROUND`. Those of another segmenter have a colon and its name after this."""
POSES = "poses"
COLOUR = "colour"
SCENES = "scenes"

BACKGROUND = "background"
"""The name of the segmenter that subtracts a fixed camera's background."""

JUDGED_BY_INTENSITY = frozenset([SILHOUETTES, ENERGY_IMAGES, VIDEO_MASKS, SCENES])
"""The forms whose copies the first release could tell apart, by each walk's mean intensity."""

FOOTAGE = "footage.png"  # An edition has it only if walks were read from video.


def video_form(segmenters: Collection[str]) -> str | None:
    """Return the form of masks that these segmenters found, or None if there are none."""
    names = " and ".join(sorted(segmenters))
    return {"": None, BACKGROUND: VIDEO_MASKS}.get(names, f"{VIDEO_MASKS}:{names}")


def segmenter_of(form: str) -> str | None:
    """Reverse `video_form`."""
    kind, _, names = form.partition(":")
    return names or BACKGROUND if kind == VIDEO_MASKS else None


def form_of(info: Info, edition: Path) -> str:
    """Return the form of a data set's main input. For an old data set, infer it."""
    if info.form:
        return info.form
    if (edition / "media").is_dir():
        return SCENES
    if not info.silhouettes:
        return POSES
    if info.frames == info.walks == info.aligned_walks:
        return ENERGY_IMAGES
    # A video that shows only masks has no colour. It counts as released silhouettes.
    return VIDEO_MASKS if info.colour_walks and (edition / FOOTAGE).exists() else SILHOUETTES
