"""Parameters that only matter at test time."""

import pytest

from gaitbench import GaitbenchError
from tests.driving import submit

MODEL = """
class Rows(Recognizer):
    test_parameters = ["metric", "precision", "rows"]
    rows: int = 64

    def __init__(self, power=1):
        self.power = power
        {init}

    def fit(self, train):
        print("fitting")
        self.mean = train[0].gei ** self.power
        {fit}

    def embed(self, walk):
        return (walk.gei - self.mean)[: self.rows].ravel()
"""


def test_changing_one_changes_the_score_with_no_training(walkers, model, capsys):
    file = model(MODEL.format(init="", fit="self.seen = train.split()[1].score(self)"))
    changes = {"metric": "cosine", "rows": 20, "precision": "bfloat16"}

    def run(**options):
        table = submit(file, quiet=True, **options)
        return table["value"].tolist(), table["id"].iloc[0], "fitting" in capsys.readouterr().out

    plain, changed = run(), run(parameters=changes)
    assert (plain[2], changed[2]) == (True, False)
    assert plain[0] != changed[0]
    assert run(parameters={"rows": 64}) == (*plain[:2], False)
    assert run(parameters=changes, fresh=True) == (*changed[:2], True)
    assert run(parameters={"power": 2})[2]


def test_a_class_that_uses_another_is_trained_with_its_test_parameters(walkers, model, capsys):
    file = model(
        MODEL.format(init="", fit="")
        + """
class Nearest(Classifier):
    uses = ["recognizer"]

    def fit(self, train):
        print("classes from", len(self.recognizer.embed(train[0])))
        self.count = len(train.classes)

    def classify(self, walk):
        return self.recognizer.embed(walk)[-self.count :]
"""
    )
    for rows in (20, 30):
        submit(file, "walkers/view", parameters={"rows": rows}, quiet=True)
    said = capsys.readouterr().out.splitlines()
    assert said == ["fitting", "classes from 880", "classes from 1320"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{fit}", "self.embed(train[0])", "reads self.rows while it is trained"),
        ("{fit}", "getattr(self, 'metric', None)", "reads self.metric while it is trained"),
        ("{fit}", "self.rows = 3", "changes self.rows while it is trained"),
        ("{init}", "self.twice = 2 * self.rows", "reads self.rows in __init__"),
        ("power=1", "power=1, rows=5", "Remove that argument"),
        ('"precision"', '"size"', "`size` matters before test time"),
        ('"precision"', '"absent"', "has no such attribute"),
        ("rows: int = 64", "rows: bool = True", "rows can't be 20"),
    ],
)
def test_a_misuse_is_refused(walkers, model, old, new, message):
    file = model(MODEL.replace(old, new).format(init="", fit=""))
    with pytest.raises(GaitbenchError, match=message):
        submit(file, parameters={"rows": 20})
