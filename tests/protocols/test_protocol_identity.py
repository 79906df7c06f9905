"""A protocol is its content, whatever its key or its file's name."""

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.protocols.protocol import all_protocols
from tests.driving import MEAN, submit

pytestmark = pytest.mark.usefixtures("walkers")

FITTED = MEAN + "    def fit(self, train): pass\n"


def split_file(path, last_trained, key="mine", description=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"""dataset = "walkers"
[protocols.{key}]
kind = "identification"
description = "{description}"
train = {{ subject = "1..{last_trained}" }}
test = {{ subject = "not 1..{last_trained}" }}
gallery = {{ condition = "nm", run = "01", view = "090" }}
probe = {{ condition = "cl", view = "090" }}
""")
    return str(path)


@pytest.fixture
def small(tmp_path):
    return split_file(tmp_path / "small.toml", 4)


@pytest.fixture
def large(tmp_path):
    return split_file(tmp_path / "large.toml", 12)


def rank1(table):
    return table[table["metric"] == "rank1"].set_index("protocol")["value"].to_dict()


def test_two_files_with_one_key_are_both_scored_and_named_apart(small, large):
    alone = [submit("gei", file).loc["rank1"] for file in (small, large)]
    assert [row["protocol"] for row in alone] == ["walkers/mine"] * 2
    assert alone[0]["value"] != alone[1]["value"]
    assert rank1(gaitbench.submit("gei", [small, large], workers=0)) == {
        "walkers/mine (small.toml)": alone[0]["value"],
        "walkers/mine (large.toml)": alone[1]["value"],
    }


def test_files_of_one_name_are_told_apart_without_their_folders(tmp_path, capfd):
    files = [split_file(tmp_path / f"private{n}" / "split.toml", n) for n in (4, 12)]
    names = list(rank1(gaitbench.submit("gei", files, workers=0)))
    said = " ".join(capfd.readouterr().err.split())
    assert len(names) == 2
    for name, file in zip(names, files, strict=True):
        assert "private" not in name
        assert f"{name} is the one in {file}" in said


def test_one_content_under_two_keys_is_scored_once(small, tmp_path, capfd):
    other = split_file(tmp_path / "other.toml", 4, "again", "Other words.")
    assert list(rank1(gaitbench.submit("gei", [small, other], workers=0))) == ["walkers/mine"]
    assert "walkers/again is the same protocol as walkers/mine" in capfd.readouterr().err


def test_no_two_built_in_protocols_are_taken_for_one():
    protocols = all_protocols(validation=True)
    assert len({protocol.id for protocol in protocols}) == len(protocols)


def test_training_on_another_file_with_the_same_key_is_checked(model, small, large, tmp_path):
    file = model(FITTED)
    with pytest.raises(GaitbenchError, match=r"\(large.toml\).*\(small.toml\): 8 of them"):
        submit(file, small, train_on=large)
    assert gaitbench.results().empty
    honest = submit(file, large, train_on=small)
    assert honest["training"].iloc[0] == "fitted on walkers/mine (small.toml)"
    copy = split_file(tmp_path / "copy.toml", 4, "copy")
    assert submit(file, small, train_on=copy)["id"].iloc[0] == submit(file, small)["id"].iloc[0]


def test_a_second_train_on_is_not_silently_ignored(model, small, large):
    with pytest.raises(GaitbenchError, match="names both"):
        submit(model(FITTED), large, train_on=[small, "walkers/per-view"])


def test_a_suite_through_ray_scores_both_files_and_refuses_the_leak(model, small, large, tmp_path):
    (tmp_path / "suite.toml").write_text(f"""
[[runs]]
submission = "gei"
protocols = "small.toml"
[[runs]]
submission = "gei"
protocols = "large.toml"
[[runs]]
submission = "{model(FITTED)}"
protocols = "small.toml"
train_on = "large.toml"
""")
    with pytest.raises(GaitbenchError, match=r"(?s)1 of 3 submissions.*overlap the test subjects"):
        gaitbench.run(tmp_path / "suite.toml", workers=1)
    assert set(gaitbench.results()["protocol"]) == {
        "walkers/mine (small.toml)",
        "walkers/mine (large.toml)",
    }


def test_embeddings_are_scored_on_both_files(small, large, tmp_path):
    import numpy as np

    walks = gaitbench.show_data("walkers").table
    labels = {name: walks[name].to_numpy(str) for name in ("subject", "condition", "run", "view")}
    embeddings = np.random.default_rng(0).normal(size=(len(walks), 4))
    np.savez(tmp_path / "e.npz", embeddings=embeddings, **labels)
    assert list(rank1(gaitbench.score(tmp_path / "e.npz", [small, large, small]))) == [
        "walkers/mine (small.toml)",
        "walkers/mine (large.toml)",
    ]
