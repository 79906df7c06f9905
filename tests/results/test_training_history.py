"""How a model was trained is stored as fields, and comes from what it really read."""

import pytest

from gaitbench.harness.results.training import TrainingHistory


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("no training", ["untrained"]),
        ("training data undeclared", ["undeclared"]),
        ("trained on casia-b/lt, ImageNet", ["declared"]),
        ("fitted on a/b; fitted on c/d; training data undeclared", ["fitted", "undeclared"]),
    ],
)
def test_the_words_of_the_first_release_are_read_and_written_alike(text, kinds):
    history = TrainingHistory.from_old_text(text)
    assert (history.kinds, history.text) == (kinds, text)
