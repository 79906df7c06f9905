"""Finding a modality by its name."""

import keyword
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...errors import GaitbenchError
from ...files.folders import file_at
from ...registry import Registry
from ..hidden import HIDDEN
from ..store.info import SILHOUETTES
from .array import ArrayModality, Frames
from .modality import Modality

MODALITIES = Registry[type[Modality]]("gaitbench.modalities", Modality)

NAME_PATTERN = r"[a-z][a-z0-9_]{0,39}"

_WALK_MEMBERS = (
    "aspect_ratios boxes frame_numbers gei hidden joint_layout joints joints3d_names part "
    "pixels raw_masks raw_rgb rng target train_frames"
)
_BOARD_WORDS = "colour colours competition mixed poses scenes"
_RESERVED = frozenset(f"{_WALK_MEMBERS} wanted {_BOARD_WORDS}".split())


def get_modality(name: str) -> Modality:
    """Return the installed modality of a name. An input that has none is a plain array."""
    if name not in MODALITIES:
        return ArrayModality(name)
    plugin = MODALITIES[name]
    check_input_name(name)
    if not isinstance(plugin, type) or isinstance(plugin.derived_from, str):
        raise GaitbenchError(
            f"The modality {name} can't be used. Its entry point must name a class, and its "
            '`derived_from` must be a list, such as ["silhouettes"].'
        )
    return plugin(name)


def modalities(names: Iterable[str]) -> list[Modality]:
    """Return the modalities of some names, in the order that cache keys and boards depend on."""
    return sorted(map(get_modality, set(names)), key=lambda each: (each.position, each.name))


def installed_modalities(*more_names: str) -> list[Modality]:
    """Return the installed modalities that can be loaded, and those of any more names, in order."""
    names = list(more_names)
    for name in MODALITIES.names():
        with suppress(GaitbenchError):  # A broken plug-in fails only the code that names it.
            names.append(get_modality(name).name)
    return modalities(names)


def input_in(frames: Frames) -> str | None:
    """Return the name of the input that a pickle holds, if just one modality recognises it."""
    names = [each.name for each in installed_modalities() if each.recognises(frames)]
    return names[0] if len(names) == 1 else None


def is_input_file(path: Path) -> bool:
    """Return whether a modality recognises a file that is added by itself, from its contents."""
    file = file_at(path)
    return path.is_file() and any(each.recognises_file(file) for each in installed_modalities())


def sent_inputs(inputs: Iterable[str], *, has_silhouettes: bool = True) -> tuple[str, ...]:
    """Return what is sent to a model that lists `inputs`. Some come with any silhouettes."""
    names = {SILHOUETTES if name == HIDDEN else name for name in inputs}
    if not names or (has_silhouettes and any(m.needs_silhouettes for m in modalities(names))):
        names.add(SILHOUETTES)
    return tuple(each.name for each in modalities(names))


def check_input_name(name: str) -> None:
    """Raise unless a model could read an input of this name as `walk.NAME`."""
    if not re.fullmatch(NAME_PATTERN, name) or keyword.iskeyword(name):
        raise GaitbenchError(
            f"{name!r} can't name an input, because a model reads it as `walk.NAME`. Use up to 40 "
            "lower-case letters, digits and '_', such as depth_map."
        )
    if name in _RESERVED:
        raise GaitbenchError(
            f"{name!r} can't name an input, because gaitbench already uses that word. "
            f"Pick another name, such as my_{name}."
        )
