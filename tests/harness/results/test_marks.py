"""Every form but released silhouettes and scenes marks its board."""

import pytest

from gaitbench.harness.results.marks import form_marks


@pytest.mark.parametrize(
    ("form", "labels"),
    [
        (["silhouettes"], []),
        (["scenes"], []),
        (["video-masks", "poses"], ["masks from video (background)", "with poses"]),
        (["depth-maps"], ["depth maps"]),
        (["silhouettes", "depth-maps"], ["with depth maps"]),
    ],
)
def test_a_plug_ins_form_is_marked_like_a_built_in_one(form, labels):
    assert [mark.label for mark in form_marks(form)] == labels
