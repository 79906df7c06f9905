"""`export --site`: files that any host can serve."""

import csv
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Board
from tests.driving import run
from tests.leaderboard.filling import HOSTILE, entry

expect.set_options(timeout=60_000)


@pytest.fixture
def site(filled, tmp_path):
    """The address of an exported site, below a host's root."""
    assert run("export", "--site", tmp_path / "host" / "gait").returncode == 0
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}/gait/"
        host.shutdown()


def test_the_site_is_browsed_filtered_and_downloaded_from(page, site):
    page.goto(site)
    page.locator("table.overview tr", has_text=HOSTILE).get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator(".plot svg.marks")).to_have_count(6)
    page.get_by_role("link", name="Compare with the top").click()
    expect(page.locator(".verdict")).to_contain_text("On rank1/mean")
    expect(page.locator(".plot svg.marks")).to_have_count(7)
    page.locator("main").get_by_role("link", name="walkers/per-view").click()
    page.get_by_role("link", name="rank1/cl").click()
    expect(page.locator("th.chosen")).to_contain_text("rank1/cl")
    page.get_by_label("Search").fill("a_b")
    page.reload()
    expect(page.locator("table.board tbody tr:visible strong")).to_have_text([HOSTILE])
    expect(page.locator("main img, main b")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with download.value.path().open() as file:
        figures = {(row["id"], row["metric"]): row["value"] for row in csv.DictReader(file)}
    assert float(figures[entry("gei").id, "rank1/cl"]) == entry("gei").estimate("rank1/cl").value


def test_every_link_stays_in_the_site_and_no_picture_is_in_it(filled, tmp_path):
    files = {path.name: path for path in gaitbench.export(tmp_path / "site", site=True)["file"]}
    kinds = {path.suffix for path in files.values()}
    assert kinds == {".html", ".css", ".js", ".svg", ".csv", ".md", ".tex"}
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
    text = "".join(path.read_text() for path in files if path.suffix != ".js")
    assert not [name for name in ("ann lee", filled.name, tmp_path.name) if name in text]
    for shown in "submit .../my_model.py", "one=.../a.pt", "kept/c.pt", "005/fb-01 (.../fb01)":
        assert shown in text
    assert private in entry("Named").first.command


def test_writing_again_drops_what_was_withdrawn_and_spares_other_files(filled, tmp_path):
    folder, blind = tmp_path / "site", entry(HOSTILE)
    gaitbench.export(folder, "walkers/per-view", site=True)
    (folder / "CNAME").write_text("ours")
    assert list(folder.glob(f"*{blind.id}*"))
    gaitbench.withdraw(blind.id)
    gaitbench.export(folder, "walkers/per-view", site=True)
    assert not [path for path in folder.iterdir() if blind.id in path.name + path.read_text()]
    assert (folder / "CNAME").read_text() == "ours"


def test_a_page_of_someone_else_s_is_never_replaced(filled, tmp_path):
    (tmp_path / "www").mkdir()
    (tmp_path / "www" / "index.html").write_text("mine")
    with pytest.raises(GaitbenchError, match=r"index\.html is not from an earlier export"):
        gaitbench.export(tmp_path / "www", site=True)
    assert [path.read_text() for path in (tmp_path / "www").iterdir()] == ["mine"]
