"""The protocols that any data set of single walks gets from its main one."""

from typing import Any

from .kinds import KINDS, Kind
from .kinds.walks.identification import Identification

_COMPOSED = "scenes composed from the probes of {name}"
_DESCRIPTIONS = {
    "robustness": "Rank-1 on the split of {name}, as probes lose frames or are occluded, eroded, "
    "dilated or shrunk. The gallery stays clean.",
    "single-to-multi": f"Recognise the people in {_COMPOSED}, two or three at a time. The gallery "
    "is its single walks, of all views together.",
    "multi-to-multi": "As single-to-multi, with the gallery's walks composed into scenes too.",
    "tracking": f"Follow each person through {_COMPOSED}.",
    "segmentation": f"Find and outline the people in four frames of each of the {_COMPOSED}.",
    "reid": f"Tell people apart by their looks, within each of the {_COMPOSED}.",
}


def derived(protocols: dict[str, Kind]) -> dict[str, Kind]:
    main = [(n, k) for n, k in protocols.items() if k.core and isinstance(k, Identification)]
    if not main:
        return {}
    name, kind = main[0]
    sets = list(kind.probe_sets())[: 1 if kind.galleries else None]  # Those with one gallery.
    scenes: dict[str, Any] = {
        **kind.model_dump(include={"version", "train", "test", "needs"}, exclude_defaults=True),
        "origin": "user" if kind.origin == "user" else "ours",
        "probe": [clause for each in sets for clause in kind.probe_sets()[each]],
    }
    enrolling = scenes | {"gallery": kind.gallery_of(sets[0])}
    keys = {
        "robustness": kind.model_dump(exclude={"core", "primary"}, exclude_defaults=True),
        "single-to-multi": enrolling,
        "multi-to-multi": enrolling,
    }
    return {
        key: KINDS[key].model_validate(
            keys.get(key, scenes) | {"kind": key, "description": text.format(name=name)}
        )
        for key, text in _DESCRIPTIONS.items()
    }
