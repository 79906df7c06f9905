from pathlib import Path

import pytest

import gaitbench
from gaitbench.harness.hashing import fingerprint
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Submission
from gaitbench.harness.results.entries import by_configuration, load_entries, named
from gaitbench.harness.results.report.comparison import compare_entries
from tests.harness.results import samples
from tests.harness.results.stored import PROTOCOLS, add_tiny_walkers

MODEL = """
from gaitbench.submissions.gei import EnergyImage

class Mine(EnergyImage):
    def __init__(self, power=1, shift=0):
        self.power, self.shift = power, shift

    def fit(self, train):
        self.count = len(train)
"""


def labels(**chosen):
    return [entry.label for entry in load_entries(**chosen)]


def store(name, changed=(), command="", **parameters):
    """Store a sibling. With `changed=None`, it is as release 0.1.0 stored it."""
    key = str(len(load_entries()) + len(load_entries(withdrawn=True)))
    result = samples.store(key, parameters=parameters, command=command)
    with transaction(write=True) as session:
        row = session.get_one(Submission, fingerprint(key))
        row.name = name
        row.identity = None if changed is None else {"parameters": dict.fromkeys(changed, "")}
    return result


def test_a_name_has_the_preset_and_what_differs_from_the_defaults_or_the_siblings():
    store("net", ["steps"], preset="quick", rate=1, steps=0)
    assert labels() == ["net (quick, steps=0)"]
    store("net", ["rate"], preset="quick", rate=2)
    store("other", rate=3, **{"re-ranking": "k"})
    assert labels() == [
        "net (quick, rate=1, steps=0)",
        "net (quick, rate=2)",
        "other (re-ranking=k)",
    ]
    table = gaitbench.results().set_index("label")
    assert table["param_rate"].to_dict() == dict(zip(labels(), [1, 2, 3], strict=True))
    assert named(load_entries(), "net (quick, rate=2)")[0].submission.parameters["rate"] == 2


def test_a_wide_sweep_leaves_out_the_defaults():
    defaults = dict.fromkeys("abcd", 0)
    store("net", **defaults)
    for name in defaults:
        store("net", [name], **defaults | {name: 1})
    store("net", **defaults | {"d": 2})  # Its code has another default.
    assert labels() == ["net (d=0)", *(f"net ({name}=1)" for name in defaults), "net (d=2)"]


def test_long_names_and_values_still_differ():
    for middle in "ab":
        store("n" * 150, ["text"], text="x" * 30 + middle + "x" * 30)
    store("net", ["text"], text="y" * 60)
    first, second, third = (entry.configuration for entry in load_entries())
    assert first.short_label(9) == f"nnnn…nnnn (text={'x' * 30}a{'x' * 30})"
    assert second.short_label(9) != first.short_label(9)
    assert third.label == f"net (text={'y' * 20}…{'y' * 19})"


def test_a_name_has_no_folder():
    store("net", ["weights"], weights="/home/Secret Lab/best.pt")
    assert labels() == ["net (weights=.../best.pt)"]


def test_an_old_row_is_named_by_its_command():
    command = "gaitbench submit gaitbase --set 'size=(1, 2)' --set steps=0"
    store("gaitbase", None, command, preset="quick", rate=1, size=[1, 2], steps=0)
    assert labels() == ["gaitbase (quick, size=[1, 2], steps=0)"]


def test_versions_keep_their_numbers_until_one_is_left():
    first, second, _ = (store("net") for _ in range(3))
    samples.change(first, withdrawn=True)
    assert labels() == ["net (version 2)", "net (version 3)"]
    samples.change(second, withdrawn=True)
    assert labels() == ["net"]
    assert labels(withdrawn=True) == ["net (version 1)", "net (version 2)"]


@pytest.mark.parametrize(
    ("cost", "inputs"),
    [
        ({"seconds_a_frame": 1}, ["frames"]),
        ({"seconds_a_frame": 1, "seconds_a_walk": 1}, ["frames", "silhouettes"]),
    ],
)
def test_an_old_segmenter_shows_its_real_input(cost, inputs):
    samples.change(store("net"), cost=cost | {"inputs": ["silhouettes"]})
    assert load_entries()[0].inputs == inputs


def test_verdicts_are_true_sentences():
    for name, hits in (("a", 7), ("b", 7), ("c", 0), ("d", 12)):
        samples.store(name, hits=hits)
    samples.change(samples.store("masks"), headline=["ap"], metrics={"ap": [0.1, None, None]})
    a, b, c, d, masks = load_entries()
    assert (
        compare_entries(a, b)
        .verdict()
        .startswith(
            "On rank1, a and b both score 58.3. The paired test can't tell them apart (p = 1.000)."
        )
    )
    assert (
        compare_entries(c, d)
        .verdict()
        .startswith("On rank1, c scores 0.0 and d 100.0. The paired test shows that d is better")
    )
    assert compare_entries(masks, a, []).verdict() == "masks and a have no main metric in common."
    assert compare_entries(masks, a, []).verdict("ap") == "There is no ap score for a."


def test_rows_across_boards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_tiny_walkers()
    Path("own.toml").write_text(PROTOCOLS)
    Path("early.toml").write_text(PROTOCOLS.partition("[protocols.late]")[0])
    Path("mine.py").write_text(MODEL)

    def rows():
        grouped = by_configuration(load_entries())
        return {own[0].label: sorted(e.board.protocol[8:] for e in own) for own in grouped}

    gaitbench.submit("mine.py", "own.toml", workers=0, train_on="early.toml")
    assert rows() == {"Mine (fitted on walkers/early)": ["early", "late"]}
    gaitbench.submit("mine.py", "own.toml", workers=0)
    assert rows() == {"Mine": ["early", "late"], "Mine (fitted on walkers/early)": ["late"]}
    Path("mine.py").write_text(MODEL + "VERSION = 2")
    gaitbench.submit("mine.py", "own.toml", workers=0)
    assert rows().keys() - {"Mine (fitted on walkers/early)"} == {
        "Mine (version 1)",
        "Mine (version 2)",
    }


def test_self_reported_outputs_of_one_name_are_one_row():
    for count in (4, 6):
        labelled = {"subject": [n // 2 for n in range(count)], "role": ["gallery", "probe"] * 3}
        labelled["role"] = labelled["role"][:count]
        gaitbench.score([[n] for n in range(count)], labels=labelled, name="theirs")
    (row,) = by_configuration(load_entries())
    assert [(entry.label, entry.inputs) for entry in row] == [("theirs", ["unknown"])] * 2
