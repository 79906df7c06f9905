"""The energy image should fare on walkers as it does on real data."""

import numpy as np
import pytest

from gaitbench.harness.data.alignment import align
from gaitbench.protocols.datasets.walkers import Walkers

SPEC = Walkers(subjects=16, views=(36, 90), runs=(4, 1, 1))
GALLERY, NM, BG, CL = slice(0, 3), 3, 4, 5


@pytest.fixture(scope="module")
def energy():
    """[subject, run, view, pixel]"""
    walks = map(SPEC.render, SPEC.keys())
    images = [np.mean([align(frame, 64) for frame in walk], axis=0) for walk in walks]
    return np.reshape(images, (SPEC.subjects, 6, 2, -1))


def rank1(energy, run, pairs_of_views):
    hits = []
    for probe_view, gallery_view in pairs_of_views:
        gaps = energy[:, run, probe_view, None, None] - energy[:, GALLERY, gallery_view]
        nearest = np.linalg.norm(gaps, axis=-1).min(axis=2).argmin(axis=1)
        hits.append(nearest == np.arange(len(energy)))
    return np.mean(hits)


def test_it_is_strong_within_a_view_and_hurt_by_bags_and_more_by_coats(energy):
    nm, bg, cl = (rank1(energy, run, [(0, 0), (1, 1)]) for run in (NM, BG, CL))
    assert nm > 0.85
    assert nm - 0.15 > bg > cl > 2 / SPEC.subjects


def test_it_is_weak_across_views(energy):
    assert rank1(energy, NM, [(0, 1), (1, 0)]) < 0.4


def test_identity_is_there_across_views_once_the_view_is_taken_out(energy):
    centred = energy - energy[:, GALLERY].mean(axis=(0, 1))
    assert rank1(centred, NM, [(0, 1), (1, 0)]) > 4 / SPEC.subjects
