"""`export --site`: files that any host can serve."""

import re

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Board
from tests.leaderboard.filling import HOSTILE, entry


def test_every_link_stays_in_the_site_and_no_picture_is_in_it(filled, tmp_path):
    files = {path.name: path for path in gaitbench.export(tmp_path / "site", site=True)["file"]}
    kinds = {path.suffix for path in files.values()}
    assert kinds == {".html", ".css", ".js", ".svg", ".csv", ".md", ".tex", ".zip"}
    pages = "".join(path.read_text() for path in files.values() if path.suffix == ".html")
    named = set(re.findall(r'(?:href|src)="([^"#]*)', pages))
    assert named == files.keys()
    assert "data:image" not in pages


def test_no_folder_of_the_owner_s_is_published(filled, model, tmp_path):
    private = "/home/ann lee/lab"
    file = model("""
        class Named(Recognizer):
            def __init__(self, one, several): pass
            def embed(self, walk): return walk.gei
        """)
    parameters = {"one": f"{private}/a.pt", "several": [f"{private}/b.pt", "kept/c.pt"]}
    gaitbench.submit(file, "walkers/per-view", parameters=parameters, workers=0, quiet=True)
    with transaction(write=True) as session:
        board = session.get_one(Board, entry("gei").board.id)
        board.audit = [f"005/fb-00 ({private}/fb00) and 005/fb-01 ({private}/fb01) are duplicates"]
    files = gaitbench.export(tmp_path / "site", site=True)["file"]
    text = "".join(path.read_text() for path in files if path.suffix not in (".js", ".zip"))
    assert not [name for name in ("ann lee", filled.name, tmp_path.name) if name in text]
    for shown in "gaitbench redo redo-", "one=.../a.pt", "kept/c.pt", "005/fb-01 (.../fb01)":
        assert shown in text
    assert private in entry("Named").first.command


def test_writing_again_drops_what_was_withdrawn_and_spares_other_files(filled, tmp_path):
    folder, blind = tmp_path / "site", entry(HOSTILE)
    gaitbench.export(folder, "walkers/per-view", site=True)
    (folder / "CNAME").write_text("ours")
    assert list(folder.glob(f"*{blind.id}*"))
    gaitbench.withdraw(blind.id)
    gaitbench.export(folder, "walkers/per-view", site=True)
    assert not [
        path for path in folder.iterdir() if blind.id in path.name + path.read_text("latin-1")
    ]
    assert (folder / "CNAME").read_text() == "ours"


def test_a_page_of_someone_else_s_is_never_replaced(filled, tmp_path):
    (tmp_path / "www").mkdir()
    (tmp_path / "www" / "index.html").write_text("mine")
    with pytest.raises(GaitbenchError, match=r"index\.html is not from an earlier export"):
        gaitbench.export(tmp_path / "www", site=True)
    assert [path.read_text() for path in (tmp_path / "www").iterdir()] == ["mine"]
