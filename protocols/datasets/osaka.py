"""Osaka University's sets: OU-MVLP, and OU-ISIR's treadmill sets A (speeds) and B (clothes)."""

from functools import partial

from ...harness.data.readers.energy_images import energy_images
from ...harness.data.readers.frame_folders import frame_folders
from ...harness.data.readers.layouts import Layout, any_form
from ...harness.data.readers.pose_folders import pose_folders
from .forms import ANY_VIEW, frames_or_pickles, with_capitals

_SUBJECT = r"(?P<subject>\d{5})"
_VIEW, _RUN = r"(?P<view>\d{3})", r"(?P<run>0[01])"

OU_MVLP = Layout(
    "ou-mvlp",
    example="Silhouette_000-00/00001/0001.png",
    find=any_form(
        partial(frame_folders, pattern=f"silhouette_{_VIEW}-{_RUN}/{_SUBJECT}", condition="nm"),
        frames_or_pickles(f"{_SUBJECT}/{_RUN}/{_VIEW}", condition="nm"),  # as OpenGait arranges it
    ),
)

OU_MVLP_GEI = Layout(
    "ou-mvlp-gei",
    example="GEI/000-00/00001.png",
    find=partial(energy_images, folder=f"{_VIEW}-{_RUN}", file=_SUBJECT, condition="nm"),
)

OU_MVLP_POSE = Layout(
    "ou-mvlp-pose",
    example="00001/000_00/0021_keypoints.json",
    find=any_form(
        partial(pose_folders, pattern=f"{_SUBJECT}/{_VIEW}_{_RUN}", condition="nm"),
        partial(pose_folders, pattern=f"{_SUBJECT}/{_RUN}/{_VIEW}", condition="nm"),
    ),
)

OU_ISIR_A = Layout(
    "ou-isir-a",
    example="00001/gallery_2km/00000001.png",
    find=frames_or_pickles(
        rf"{_SUBJECT}/(?P<run>gallery|probe)_(?P<condition>\d\d?km)", ANY_VIEW, view="090"
    ),
)

# No document that we could read explains these names. The last character but one is taken for the
# outfit; if that is wrong, no walk is in outfit 9, and the protocols say that they don't apply.
OU_ISIR_B = Layout(
    "ou-isir-b",
    example="00001M4000A0/00000001.png",
    find=with_capitals(
        frames_or_pickles(
            rf"{_SUBJECT}[a-z]\d{{4}}(?P<condition>[a-z\d])(?P<run>[a-z\d])", ANY_VIEW, view="090"
        )
    ),
)
