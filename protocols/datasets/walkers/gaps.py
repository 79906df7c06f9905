"""The defects of real data sets: which walks are missing, cut short or partly blank."""

from functools import cache

from ....harness.arrays import Pixels
from ....harness.errors import GaitbenchError
from .seeded_random import stream
from .spec import CASIA_B, OU_MVLP, Key, Walkers

_CASIA_B_TEST_GAPS = {
    ("079", "bg", "02"): ("054", "162"),
    ("088", "nm", "03"): ("054", "126", "162", "180"),
    ("088", "nm", "04"): ("054", "126", "144", "162", "180"),
    ("109", "nm", "01"): ("126", "144", "162", "180"),
}
_CASIA_B_TRAINING_SUBJECTS = 74
_CASIA_B_TRAINING_GAPS = 33
_BLANK_SHARE = 1_290 / 1_120_000  # of CASIA-B's frames
_SHORT_SHARE = 0.002  # of its walks: a guess
_OU_MVLP_PRESENT = 133_780 / 144_312


def casia_b_keys(spec: Walkers = CASIA_B, *, gaps: bool = True) -> list[Key]:
    """List the walks of a CASIA-B tree, without rendering them."""
    _check_fits(spec, CASIA_B, "CASIA-B")
    missing = _casia_b_missing() if gaps else frozenset()
    nominal = spec.keys()
    return [key for key in nominal if key not in missing]


def ou_mvlp_keys(spec: Walkers = OU_MVLP, *, gaps: bool = True) -> list[Key]:
    """List the walks of an OU-MVLP tree, with its labels, without rendering them.

    The spec gives the seed and the number of subjects. The views and runs are OU-MVLP's.
    """
    _check_fits(spec, OU_MVLP, "OU-MVLP")
    films = [(run, f"{view:03d}") for run in ("00", "01") for view in OU_MVLP.views]
    luck = stream(spec.seed, "ou-mvlp gaps").random((spec.subjects, len(films)))
    return [
        (f"{subject:05d}", "nm", *film)
        for subject, kept in enumerate((luck < _OU_MVLP_PRESENT).tolist(), start=1)
        for film, present in zip(films, kept, strict=True)
        if present or not gaps
    ]


@cache
def _casia_b_missing() -> frozenset[Key]:
    """Return CASIA-B's 15 missing test walks, and 33 training walks that stand for the others."""
    test = [(*run, view) for run, views in _CASIA_B_TEST_GAPS.items() for view in views]
    training = Walkers(subjects=_CASIA_B_TRAINING_SUBJECTS).keys()
    chosen = stream(0, "casia-b gaps").choice(len(training), _CASIA_B_TRAINING_GAPS, replace=False)
    return frozenset([*test, *(training[index] for index in chosen)])


def leaves_empty_folder(key: Key) -> bool:
    """Say whether a missing CASIA-B walk still has its folder, as about half do."""
    return stream(0, "empty folder", *key).random() < 0.5


def add_defects(frames: Pixels, seed: int, key: Key) -> Pixels:
    """Cut a rare walk to one or two frames, and blank a rare frame, but never a walk's first."""
    rng = stream(seed, "spoil", *key)
    if rng.random() < _SHORT_SHARE:
        return frames[: rng.integers(1, 3)]
    blank = rng.random(len(frames)) < _BLANK_SHARE
    blank[0] = False
    return frames * ~blank[:, None, None] if blank.any() else frames


def _check_fits(spec: Walkers, real: Walkers, name: str) -> None:
    if spec.subjects > real.subjects:
        raise GaitbenchError(
            f"walkers: {name} has {real.subjects:,} subjects, not {spec.subjects:,}. Ask for fewer."
        )
