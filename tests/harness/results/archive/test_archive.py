import base64
import hashlib
import io
import json
import zipfile

import numpy as np
import pytest
from sqlmodel import select

import gaitbench
from gaitbench import GaitbenchError, export_results, import_results
from gaitbench.harness.results.archive import archive_file
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Result
from gaitbench.harness.results.entries import load_boards, load_entries
from gaitbench.harness.results.report.documents import documents
from tests.driving import run, submit
from tests.harness.results.samples import change, store

pytestmark = pytest.mark.usefixtures("no_mlflow")


@pytest.fixture
def carry(tmp_path, monkeypatch):
    """Exports what the home holds, and moves to an empty home."""

    def export():
        export_results(tmp_path / "results.zip")
        monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
        return tmp_path / "results.zip"

    return export


def scores():
    return {entry.submission.name: entry.estimate("rank1").value * 12 for entry in load_entries()}


def read(path):
    with zipfile.ZipFile(path) as archive:
        return {name: json.loads(archive.read(name)) for name in archive.namelist()}


def write(path, files, checksums=True):
    texts = {name: json.dumps(row).encode() for name, row in files.items() if "/" in name}
    if checksums:
        digests = {name: hashlib.sha256(text).hexdigest() for name, text in texts.items()}
        files["manifest.json"]["sha256"] = digests
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (texts | {"manifest.json": json.dumps(files["manifest.json"])}).items():
            archive.writestr(name, text)


def last(files, folder):
    return [row for name, row in files.items() if name.startswith(folder)][-1]


def packed(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return base64.urlsafe_b64encode(buffer.getvalue()).decode()


def outcomes(credit):
    return packed(probe=np.arange(12).astype(str), set=np.full(12, ""), credit=credit)


def test_real_results_reach_postgresql_unchanged_and_only_once(walkers, carry, request):
    names = ["per-view", "known-covariates-side", "robustness"]
    submit("gei", [f"walkers/{name}" for name in names])
    before, credits = documents(load_entries()), load_entries()[0].outcomes()["gallery_credit"]
    file = carry()
    assert {name.partition("/")[0] for name in read(file)} == {
        "manifest.json",
        *archive_file.TABLES,
    }

    request.getfixturevalue("postgres")
    assert "Added: 3" in run("import", file).stdout
    after = documents(load_entries())
    for result in (result for document in after for result in document["results"]):
        assert result["notes"].pop() == "Imported from results.zip: it was not run here."
    assert after == before
    assert np.array_equal(load_entries()[0].outcomes()["gallery_credit"], credits)
    assert set(import_results(file)["outcome"]) == {"present"}
    export_results(file)
    assert set(import_results(file)["outcome"]) == {"present"}
    assert len(load_entries()) == 3


@pytest.mark.parametrize(("level", "boards"), [(0.2501, 1), (0.26, 2)])
def test_boards_are_matched_as_a_run_matches_them(carry, level, boards):
    store("theirs")
    file = carry()
    store("ours", level=level)
    import_results(file)
    assert (len(load_boards()), len(load_entries())) == (boards, 2)


@pytest.mark.parametrize(("choice", "hits"), [("keep", 9), ("replace", 7)])
def test_a_conflict_stops_everything_until_it_is_settled(carry, choice, hits):
    store("new", hits=3)
    store("both", hits=7)
    file = carry()
    store("both", hits=9)
    with pytest.raises(GaitbenchError, match="'both' on 'made-up/all', seed 0"):
        import_results(file)
    assert scores() == pytest.approx({"both": 9})
    import_results(file, on_conflict=choice)
    assert scores() == pytest.approx({"both": hits, "new": 3})


def test_what_is_withdrawn_is_neither_sent_nor_brought_back(carry):
    change(store("hidden there"), withdrawn=True)
    store("hidden here", seed=1)
    file = carry()
    change(store("hidden here"), withdrawn=True)
    assert import_results(file)["submission"].tolist() == ["hidden here"]
    with transaction() as session:
        assert session.exec(select(Result.withdrawn)).all() == [True, True]


def test_odd_text_is_carried(carry):
    store("é", parameters={"a": "b\0\udc80", "n": float("nan")})
    import_results(carry())
    assert load_entries()[0].submission.parameters == {"a": "b\0?", "n": None}


@pytest.mark.parametrize(
    ("folder", "changes", "cause"),
    [
        ("manifest", {"format": archive_file.FORMAT + 1, "more": 1}, "newer gaitbench"),
        ("manifest", {"format": "one"}, "format: Input should be a valid integer"),
        ("results", {"metrics": {"rank1": [1.9, 0.1, 2.0]}}, "over 100%"),
        ("results", {"metrics": {"rank1": [0.5, 0.4, None]}}, "half an interval"),
        ("results", {"sums": packed(rank1=np.zeros((2, 6)))}, "invalid sums"),
        ("results", {"sums": packed(rank1=np.full((2, 5), 0.2))}, "invalid sums"),
        ("results", {"sums": packed(rank1=np.array([[np.inf] * 6, [1 / 6] * 6]))}, "invalid sums"),
        ("results", {"metrics": {"rank1": [float("nan"), None, None]}}, "finite number"),
        ("results", {"sums": packed(rank1=np.array([print]))}, "no plain array"),
        ("results", {"seed": "0"}, "seed: Input should be a valid integer"),
        ("results", {"seed": 2**40}, "seed is out of range"),
        ("results", {"weights": ""}, "weights: Extra inputs"),
        ("results", {"board_id": "0" * 12}, "lacks its board"),
        ("results", {"headline": []}, "main score is missing"),
        ("results", {"cost": {"seconds_a_walk": "few"}}, "cost.seconds_a_walk"),
        ("details", {"outcomes": outcomes(np.full(12, 2.0))}, "credit is outside"),
        ("details", {"outcomes": outcomes(np.full(12, "a"))}, "credit is outside"),
        ("details", {"outcomes": outcomes(np.ones(11))}, "not one for each probe"),
        ("details", {"outcomes": packed(credit=np.ones(12))}, "outcomes are incomplete"),
        ("details", {"outcomes": packed(frames=np.zeros((2, 64, 44)))}, "no plain array"),
        ("details", {"charts": [{"name": "x"}]}, "charts.0.title"),
        ("submissions", {"sources": {"../../x.py": ""}}, "no plain path"),
        ("submissions", {"self_reported": True}, "only part is self-reported"),
        ("boards", {"synthetic": False}, "hash of another board"),
        ("boards", {"key": "0" * 32}, "hash of another board"),
    ],
)
def test_an_edited_file_is_refused_whole(carry, folder, changes, cause):
    store("sound")
    store("edited")
    file = carry()
    store("ours")
    files = read(file)
    last(files, folder).update(changes)
    write(file, files)
    with pytest.raises(GaitbenchError, match=cause):
        import_results(file)
    assert list(scores()) == ["ours"]


def test_seeds_that_could_not_be_averaged_are_refused(carry):
    store("a", seed=0)
    store("a", seed=1, hits=9)
    files = read(file := carry())
    last(files, "details")["outcomes"] = packed(probe=["a"], set=[""], credit=[1.0])
    write(file, files)
    with pytest.raises(GaitbenchError, match="differ from those of another seed"):
        import_results(file)


def test_damage_is_noticed(carry):
    store("a")
    file = carry()
    whole, files = file.read_bytes(), read(file)
    last(files, "submissions")["name"] = "b"
    write(file, files, checksums=False)
    with pytest.raises(GaitbenchError, match="checksum"):
        import_results(file)
    for place in range(0, len(whole), 37):
        file.write_bytes(whole[:place])
        with pytest.raises(GaitbenchError, match="Nothing was imported"):
            import_results(file)
    with pytest.raises(GaitbenchError, match="No such file"):
        import_results(file.with_name("absent.zip"))
    assert gaitbench.results().empty


def test_a_file_that_unpacks_to_too_much_is_not_unpacked(carry, monkeypatch):
    store("a")
    file = carry()
    files = read(file)
    last(files, "details")["outcomes"] = packed(credit=np.zeros(10**6))
    write(file, files)
    monkeypatch.setattr("gaitbench.harness.results.archive.validate.MOST_BYTES", 10**6)
    with pytest.raises(GaitbenchError, match=r"seed 0, it would unpack to 8,000,128 bytes"):
        import_results(file)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("details/big.json", bytes(archive_file.MOST_BYTES_A_ROW + 1))
    with pytest.raises(GaitbenchError, match=r"zip: it would unpack"):
        import_results(file)


def test_an_export_replaces_only_an_export(tmp_path):
    with pytest.raises(GaitbenchError, match="no such results"):
        export_results(tmp_path / "data.zip")
    store("a")
    (tmp_path / "data.zip").write_text("precious")
    with pytest.raises(GaitbenchError, match="no earlier export"):
        export_results(tmp_path / "data.zip")
    assert (tmp_path / "data.zip").read_text() == "precious"


@pytest.mark.parametrize(
    ("folder", "fields"),
    [
        ("boards", {"counts": {"train": {"walks": "9"}}}),
        ("results", {"cost": {"inputs": 1}}),
        ("results", {"cost": {"parameters": -1}}),
    ],
)
def test_what_would_break_the_leaderboards_pages_is_refused(carry, folder, fields):
    store("mine")
    files = read(path := carry())
    last(files, folder).update(fields)
    write(path, files)
    with pytest.raises(GaitbenchError, match="a field is not as it should be"):
        import_results(path)
