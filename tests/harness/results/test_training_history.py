"""How a model was trained is stored as fields, and comes from what it really read."""

import pytest

from gaitbench.harness.results.legacy.results import parse_training
from gaitbench.leaderboard.views import standings
from gaitbench.runner.results.stored import stored_entries
from tests.driving import submit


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
    history = parse_training(text)
    assert (history.kinds, history.text) == (kinds, text)


READING = """
class Reads(Recognizer):
    {declaration}
    def __init__(self):
        self.size_read = len((pathlib.Path(__file__).parent / "{name}").read_bytes())
    def embed(self, walk):
        return walk.gei.ravel()
"""


@pytest.mark.parametrize(
    ("name", "content", "declaration", "kinds"),
    [
        ("checkpoint", bytes(range(256)), "", ["undeclared"]),
        ("weights.json", str([0.5] * 300).encode(), "", ["undeclared"]),
        ("settings.pt", b"rate: 0.5", "", ["untrained"]),
        ("checkpoint", bytes(range(256)), "trained_on = []", ["untrained"]),
        ("checkpoint", bytes(range(256)), "trained_on = ['no training']", ["declared"]),
    ],
    ids=["no suffix", "numbers in text", "settings", "declared as none", "misleading words"],
)
def test_weights_are_told_by_what_was_read(walkers, model, name, content, declaration, kinds):
    file = model(READING.format(name=name, declaration=declaration))
    file.with_name(name).write_bytes(content)
    first, cached = (submit(file)["training"].iloc[0] for _ in range(2))
    (entry,) = stored_entries()
    assert (entry.training_kinds, cached) == (kinds, first)
    for kind in standings.TRAININGS:
        assert standings.Filters(training=kind)(entry) == (kind in kinds)
