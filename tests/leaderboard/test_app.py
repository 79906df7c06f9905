"""Each page of the app and the static site, in a real browser. All tests share one."""

import csv
import os
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import gaitbench
from benchmarks.browsing import PROXY_NAME, free_port, serving
from gaitbench.harness.results import marks
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Attempt, Printed
from gaitbench.harness.results.entries import load_boards, load_entries, title
from gaitbench.harness.results.misses import from_outcomes
from gaitbench.harness.results.redo.bundle import read_bundle
from gaitbench.leaderboard.privacy import PUBLIC
from tests.driving import run
from tests.leaderboard.filling import HOSTILE, entry
from tests.leaderboard.made_up import store_team_entry
from tests.leaderboard.proxy import nginx

expect.set_options(timeout=60_000)


def visit(page, address, path, of, more=""):
    page.goto(f"{address}/{path}?board={of.board.id}&submission={of.id}{more}")


def go_to(page, name):
    page.get_by_test_id("stTopNavLink").filter(has_text=name).first.click()


def pick(page, label, text):
    box = page.get_by_role("combobox", name=label)
    box.click()
    box.fill(text)
    page.get_by_role("option", name=text, exact=True).click()


def download(page, label, role="button"):
    """Return the name and the text of the first download with a label."""
    with page.expect_download() as started:
        page.get_by_role(role, name=label).first.click()
    return started.value.suggested_filename, started.value.path().read_text()


def whole(page):
    """The page has finished, with no error, and no name has become markup."""
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    expect(page.locator('img[src*="planted"], .gb b, .katex')).to_have_count(0)


def test_a_board_is_filtered_linked_to_and_downloaded_with_its_ranks(page, address):
    gei = entry("gei")
    page.goto(f"{address}/?board={gei.board.id[:6]}")  # As `results` prints it.
    rows = page.locator("table.board tbody tr")
    expect(rows).to_have_count(4)
    expect(page.get_by_role("note")).to_contain_text("Synthetic data")
    expect(rows.filter(has_text="gei")).to_contain_text(
        f"{100 * gei.estimate('rank1/cl').value:.1f}"
    )
    expect(rows.filter(has_text="mean of 2 seeds")).to_contain_text("2 tries")
    expect(page.locator(".terms div", has_text="in a coat").locator("dt")).to_have_text("cl")
    page.get_by_role("combobox", name="Board").press("Tab")  # This one is chosen by keyboard.
    page.keyboard.type("rank1-same-view/nm")
    expect(page.get_by_role("option")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("th.chosen")).to_contain_text("same-view")
    expect(rows.last.locator("strong")).to_have_text(entry(HOSTILE).label)
    rank = rows.last.locator(".rank").inner_text()
    assert not rank.startswith("1")
    whole(page)

    page.get_by_role("searchbox", name="Search").fill("a_b")
    name, text = download(page, "CSV")  # The click comes before the page has changed.
    expect(rows.locator(".rank")).to_have_text([rank])
    expect(page).to_have_url(re.compile(f"board={gei.board.id}&by=.*&search=a_b"))
    page.reload()
    expect(rows.locator(".rank")).to_have_text([rank])
    assert "synthetic" in name
    figures = list(csv.DictReader(text.splitlines()))
    assert {(row["submission"], row["rank"]) for row in figures} == {
        (f"'{HOSTILE}", rank.strip("="))
    }
    assert float(figures[0]["value"]) == entry(HOSTILE).estimate("rank1-same-view/nm").value

    page.get_by_role("searchbox", name="Search").fill("")
    expect(rows).to_have_count(4)
    pick(page, "Preset", "paper")
    expect(rows).to_have_count(1)
    pick(page, "Rank by", "rank1/cl")
    expect(page.locator("th.chosen")).to_contain_text("rank1/cl")
    expect(rows).to_contain_text(["rows=12"])
    page.get_by_role("link", name="Compare them").click()
    expect(page.locator(".verdict")).to_contain_text("On rank1/cl,")


def test_a_link_leads_from_a_board_to_a_submission_and_on_to_a_comparison(page, address):
    seeded = entry("rows")
    page.goto(f"{address}/?board={seeded.board.id}&preset=quick")
    page.get_by_role("link", name="rows").click()
    expect(page.locator(".tiles")).to_contain_text(
        f"{100 * seeded.estimate('rank1/mean').value:.1f}"
    )
    titles = page.locator(".plot-title")
    expect(titles).to_contain_text(["by probe view", "CMC", "DET", HOSTILE, "Rank-1, cl"])
    expect(page.locator(".vega-embed svg.marks")).to_have_count(7)
    expect(page.locator("code", has_text=f"gaitbench redo {seeded.id}")).to_be_visible()
    with page.expect_download() as started:
        page.get_by_role("button", name="Bundle").click()
    (job,) = read_bundle(started.value.path())
    assert (list(job.originals[0].scores), list(job.contents)) == (
        [0, 1],
        [*seeded.submission.sources],
    )
    page.get_by_text("Source", exact=True).click()
    expect(page.get_by_text("class Rows(Recognizer)")).to_be_visible()
    whole(page)
    page.go_back()
    expect(page.locator("table.board tbody tr")).to_have_count(1)

    others = [entry("gei"), entry(HOSTILE), seeded]
    query = "".join(f"&entries={each.id}" for each in others)
    page.goto(f"{address}/compare?board={seeded.board.id}{query}")
    expect(page.locator(".verdict")).to_contain_text([HOSTILE, "rows"])
    found = gaitbench.compare(HOSTILE, "gei").differences.set_index("metric")["difference"]
    expect(page.locator("table.snug").first).to_contain_text(f"{100 * found['rank1/nm']:.1f}")
    expect(page.locator(".vega-embed svg.marks")).to_have_count(4 + 3)
    whole(page)


def test_the_overview_is_the_table_of_the_command_that_it_shows(page, address, tmp_path):
    gei, seeded = entry("gei"), entry("rows")
    page.goto(f"{address}/overview?boards={gei.board.id}&models={seeded.id}&board={gei.board.id}")
    pick(page, "Models, in order", "gei")
    page.keyboard.press("Escape")
    pick(page, "Columns", "Each condition")
    pick(page, "Below a score", "Spread over seeds")
    rows = page.locator("table.overview tbody tr")
    expect(rows.first).to_contain_text(f"sd {100 * seeded.spread('rank1/cl'):.1f}")
    expect(rows.locator("strong")).to_have_text([seeded.label, "gei"])
    expect(page.locator("thead")).to_contain_text("synthetic data")
    page.get_by_text("The command for this table").click()
    command = page.locator("code", has_text="gaitbench table").inner_text().split()[3:]
    for label, file in {"CSV": "table.csv", "Markdown": "table.md", "LaTeX": "table.tex"}.items():
        assert run("table", tmp_path / file, *command).returncode == 0
        assert download(page, label) == (file, (tmp_path / file).read_text())
    expect(page.locator(".legend li")).to_have_text(["gei", seeded.label])
    expect(page.locator(".vega-embed svg.marks")).to_have_count(3)
    points = csv.DictReader(download(page, "plot's data")[1].splitlines())
    first = next(p for p in points if (p["model"], p["panel"]) == ("gei", "cl"))
    assert float(first["identification rate"]) == pytest.approx(gei.estimate("rank1/cl").value)
    whole(page)


def test_the_overview_shows_gaps_and_the_other_pages_keep_its_board(page, address):
    named = entry("gei", "walkers/unknown-covariates-side")
    page.goto(f"{address}/overview?board={named.board.id}&plot=seconds_a_walk")
    row = page.locator("table.overview tbody tr", has_text=HOSTILE)
    expect(row.get_by_text("\N{EN DASH}")).to_have_count(len(load_boards()) - 1)
    expect(row.locator(".value")).to_have_count(1)
    expect(page.locator("thead")).to_contain_text("self-reported")
    expect(page.locator(".legend")).to_have_text("1gei")
    whole(page)
    go_to(page, "Submission")
    expect(page.locator(".plot-title")).to_contain_text(["Precision and recall", "Confusion, nm"])
    page.go_back()
    expect(page.locator("h1")).to_have_text("Overview")
    go_to(page, "Protocols")
    expect(page.locator("article")).to_have_count(len(load_boards()))
    card = page.locator(f"#board-{entry('gei').board.id}")
    expect(card).to_contain_text("The sides share no subjects")
    expect(card.locator("tr", has_text="gallery")).to_have_text("gallery672")
    whole(page)


def test_back_and_forward_take_one_press_for_each_page_and_each_choice(page, address):
    gei, other = entry("gei"), entry("gei", "walkers/unknown-covariates-side")
    page.goto(f"{address}/overview?board={gei.board.id}")
    views = []

    def arrive(heading, link):
        expect(page.locator("h1")).to_contain_text(heading)
        expect(page).to_have_url(re.compile(link))
        whole(page)
        views.append((heading, page.url))

    arrive("Overview", "/overview")
    # Each of these completes the address with its defaults, in several steps.
    go_to(page, "Compare")
    arrive("Compare", r"/compare\?board=.*&entries=")
    go_to(page, "Boards")
    arrive(gei.board.protocol, r"/\?board=\w+$")
    pick(page, "Board", title(other.board))
    arrive(other.board.protocol, f"board={other.board.id}$")
    go_to(page, "Submission")
    arrive("gei", f"/submission.board={other.board.id}&submission={other.id}")

    for press, expected in ((page.go_back, views[-2::-1]), (page.go_forward, views[1:])):
        for heading, link in expected:
            press()
            expect(page.locator("h1")).to_contain_text(heading)
            whole(page)
            assert page.url == link


def test_failures_show_walks_and_scenes_but_not_through_a_proxy(page, address, tmp_path):
    gei, tracked = entry("gei"), entry("tracked-gei", "walkers/pairs")
    miss = next(miss for miss in from_outcomes(gei.outcomes()) if miss.set == "cl")
    visit(page, address, "failures", gei, "&set=cl")
    card = page.locator("article").first
    expect(card.locator("figcaption")).to_have_text([p.role + p.name for p in miss.panels])
    sizes = "images => images.map(image => [image.src.slice(5, 14), image.naturalWidth])"
    assert card.locator("img").evaluate_all(sizes) == [["image/png", 44], ["image/gif", 44]] * 3
    visit(page, address, "failures", tracked)
    expect(page.locator(".scenes img").first).to_be_visible()
    go_to(page, "Submission")
    expect(page.locator(".plot-title")).to_have_text(["Occlusion"])
    whole(page)

    with nginx(tmp_path, port := free_port(), "/", address):
        visit(page, f"http://127.0.0.1:{port}", "failures", gei)
        expect(page.get_by_role("note")).to_contain_text("Pictures are off")
        expect(page.locator("article").first).to_contain_text("Impostor")
        expect(page.locator("article img")).to_have_count(0)


def test_each_mark_is_on_the_screen_and_in_all_three_downloads(page, address):
    expected = {mark.label for mark in vars(marks).values() if isinstance(mark, marks.Mark)}
    seen = set()
    for board in ("casia-b/lt", "marked"):
        page.goto(f"{address}/?board={board}")
        expect(page.locator("table.board")).to_be_visible()
        shown = set(page.locator(".badge.caution").all_inner_texts())
        seen |= shown
        texts = [download(page, label)[1] for label in ("CSV", "Markdown", "LaTeX")]
        for text in texts:
            assert not [label for label in shown if label not in text.lower()]
        in_csv = {row["label"]: row["marks"] for row in csv.DictReader(texts[0].splitlines())}
        for row in page.locator("table.board tbody tr").all():
            own = "; ".join(row.locator(".badge.caution").all_inner_texts())
            listed = in_csv[row.locator("strong").inner_text()]
            assert listed == own if board == "casia-b/lt" else listed.startswith(own)
    assert seen == expected | {"2 tries", "mixed data"}


def test_published_scores_stand_in_a_box_and_only_beside_a_standard_board(page, address):
    page.goto(f"{address}/?board=casia-b/lt")
    expect(page.locator("section.published tr", has_text="GaitSet")).to_contain_text("95.890.075.4")
    expect(page.locator("table.board .rank")).to_contain_text(["rank", "1", "2", "3", "4", "5"])
    expect(page.locator("table.board")).not_to_contain_text("GaitSet")
    assert "GaitSet" not in download(page, "CSV")[1]
    page.goto(f"{address}/?board=marked")
    expect(page.get_by_text("Cite this board")).to_be_visible()
    expect(page.locator("section.published")).to_have_count(0)


def test_a_tracking_board_ranks_switches_from_the_fewest_and_shows_who_was_lost(page, address):
    (tracker,) = [e for e in load_entries() if e.board.protocol == "walkers/tracks"]
    page.goto(f"{address}/?board=walkers/tracks")
    expect(page.locator("td.chosen")).to_contain_text(f"{100 * tracker.estimate('hota').value:.1f}")
    expect(page.locator("td.text")).to_have_text("frames")
    expect(page.locator(".terms dt")).to_have_text(["hota", "idf1", "mota", "switches"])
    page.get_by_role("link", name="switches").click()
    expect(page.locator("th.chosen")).to_have_text("switches ↑")
    expect(page.locator("td.chosen .value")).to_have_text(f"{tracker.estimate('switches').value:g}")
    page.goto(f"{address}/failures?submission={tracker.id}&board=walkers/tracks")
    picture = page.locator(".scenes img").first
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.width == image.naturalWidth")
    whole(page)


def test_a_competition_s_board_is_marked_and_gives_no_probe_away(page, address):
    (team,) = [each for each in load_entries() if each.submission.name == "Osaka"]
    page.goto(f"{address}/?board={team.board.id}")
    expect(page.locator("h1 .badge")).to_contain_text(["competition"])
    expect(page.locator("td.chosen")).to_contain_text(f"{100 * team.first.score:.1f}")
    page.goto(f"{address}/submission?submission={team.id}")
    page.get_by_role("link", name="Where it fails").click()
    expect(page.locator(".lede")).to_contain_text("would give labels away")
    whole(page)
    expect(page.locator("article, table")).to_have_count(0)
    expect(page.get_by_test_id("stDownloadButton")).to_have_count(0)


def test_on_a_phone_the_menu_closes_and_a_chosen_theme_follows_a_link(page, address):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{address}/runs")
    page.get_by_test_id("stMainMenuButton").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    page.keyboard.press("Escape")
    page.get_by_test_id("stExpandSidebarButton").click()
    page.get_by_test_id("stSidebarNavLink").filter(has_text="Protocols").click()
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
    page.get_by_role("link", name="casia-b/lt").click()
    expect(page.locator("table.board")).to_have_css("color-scheme", "dark")


def test_runs_show_what_is_under_way_and_why_one_failed(page, address):
    shared = {"batch": "b", "command": f"gaitbench submit {HOSTILE}", "host": "here"}
    bar = "\r 0%\r50%\r\x1b[32m100%\x1b[0m\r\n"
    with transaction(write=True) as session:
        session.add(Attempt(id="a", name="slow", state="running", doing="fitting", **shared))
        session.add(Attempt(id="b", name=HOSTILE, state="failed", failed={"p": HOSTILE}, **shared))
        session.flush()
        session.add(Printed(attempt_id="b", place=0, text=f"{bar}It printed {HOSTILE}\n"))
    page.goto(f"{address}/runs")
    expect(page.locator("article", has_text="slow")).to_contain_text("fitting")
    expect(page.locator(".reason")).to_contain_text(HOSTILE)
    with transaction(write=True) as session:
        session.get_one(Attempt, "a").doing = "embedding"
    expect(page.locator("article", has_text="slow")).to_contain_text("embedding")
    expect(page.locator("article", has_text="tracked-gei")).to_contain_text("Scored on walkers/")
    page.locator("article", has=page.locator(".reason")).get_by_role("link").click()
    output = page.locator("code", has_text="It printed")
    assert output.text_content().strip() == f"100%\nIt printed {HOSTILE}"
    whole(page)
    page.go_back()
    expect(page.locator("article > strong")).to_contain_text(
        ["slow", HOSTILE, "tracked-gei", "gei"]
    )
    page.get_by_role("link", name="walkers/pairs").click()
    expect(page.locator("h1")).to_contain_text("tracked-gei")


def test_a_link_to_a_withdrawn_result_says_so_until_it_is_restored(page, address):
    blind = entry(HOSTILE)
    gaitbench.withdraw(blind.id)
    try:
        visit(page, address, "submission", blind)
        expect(page.get_by_role("note")).to_contain_text(f"{blind.id}, is not here")
    finally:
        gaitbench.restore(blind.id)
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    whole(page)


def test_behind_a_proxy_an_empty_board_says_what_to_run_and_then_shows_it(page, walkers, tmp_path):
    port, sockets = free_port(), []
    url = f"http://{PROXY_NAME}:{port}/gait"
    page.on("websocket", lambda socket: sockets.append(socket.url))
    with serving("--url", url) as served, nginx(tmp_path, port, "/gait/", served.address):
        page.goto(url)
        commands = ["gaitbench submit gei", "gaitbench run baselines"]
        expect(page.locator("code")).to_contain_text(commands)
        gaitbench.submit("gei", workers=0, quiet=True)
        expect(page.locator("table.board tbody tr")).to_contain_text(["gei"])
        assert "rank1/cl" in download(page, "CSV")[1]
        page.get_by_role("link", name="gei", exact=True).click()
        expect(page.locator(".vega-embed svg.marks").first).to_be_visible()
        go_to(page, "Failures")
        expect(page).to_have_url(re.compile(f"^{url}/failures"))
        expect(page.get_by_role("note")).to_contain_text("Pictures are off")
        expect(page.locator("article img")).to_have_count(0)
        assert f"ws{url.removeprefix('http')}/_stcore/stream" in sockets


@pytest.fixture
def site(address, tmp_path):
    """The address of an exported site, below a host's root."""
    gaitbench.export(tmp_path / "host" / "gait", "walkers/per-view", site=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}/gait/"
        host.shutdown()


def test_the_site_is_browsed_filtered_and_downloaded_from(page, site):
    page.goto(site)
    page.get_by_role("link", name="Each condition").click()
    expect(page.locator("thead")).to_contain_text("rank1/cl")
    assert "rank1/cl" in download(page, "LaTeX", "link")[1]
    page.locator("table.overview tr", has_text=HOSTILE).get_by_role("link").first.click()
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator(".plot svg.marks")).to_have_count(6)
    page.get_by_role("link", name="Compare with the top").click()
    expect(page.locator(".verdict")).to_contain_text("On rank1/mean")
    expect(page.locator(".plot svg.marks")).to_have_count(7)
    page.locator("main").get_by_role("link", name="walkers/per-view").click()
    expect(page.locator("h2")).to_contain_text(["CMC", "DET", "Score by rows"])
    page.get_by_role("link", name="rank1/cl").click()
    expect(page.locator("th.chosen")).to_contain_text("rank1/cl")
    page.get_by_label("Search").fill("a_b")
    page.reload()
    expect(page.locator("table.board tbody tr:visible strong")).to_contain_text([HOSTILE])
    expect(page.locator("main img, main b")).to_have_count(0)
    name, text = download(page, "CSV", "link")
    figures = {(r["id"], r["metric"]): r["value"] for r in csv.DictReader(text.splitlines())}
    assert float(figures[entry("gei").id, "rank1/cl"]) == entry("gei").estimate("rank1/cl").value
    assert name.endswith("rank1-cl.csv")
    page.get_by_role("link", name="Compare them").click()
    expect(page.locator(".verdict")).to_contain_text("On rank1/cl,")
    for width in (390, 768, 1440):
        page.set_viewport_size({"width": width, "height": 900})
        page.get_by_role("button", name="Boards").click()
        expect(page.locator("#boards")).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")


def test_outsiders_see_no_walk_s_name_and_none_of_the_owner_s_runs(page, filled):
    gei = entry("gei")
    theirs = entry(store_team_entry(gei, "Osaka", "net"))
    with serving(environment=os.environ | {PUBLIC: "1"}) as served:
        address = served.address
        page.goto(f"{address}/?board={gei.board.id}")
        expect(page.locator("tbody tr", has_text="Osaka: net")).to_contain_text("run by the owner")
        tabs = page.get_by_test_id("stTopNavLink")
        assert set(map(str.strip, tabs.all_inner_texts())) - {""} == {
            *("Boards", "Overview", "Submission", "Compare", "Protocols")
        }
        for path, text in (("failures", "Impostor"), ("runs", "Ended")):
            visit(page, address, path, gei)
            expect(page.locator("table.board")).to_be_visible()
            expect(page.get_by_text(text)).to_have_count(0)
        page.goto(f"{address}/protocols?board={gei.board.id}")
        expect(page.locator("article.protocol")).to_contain_text("Only the data's owner")
        assert gei.board.audit[0] not in page.content()
        page.goto(f"{address}/compare?board={gei.board.id}&entries={theirs.id}&entries={gei.id}")
        expect(page.locator(".verdict")).to_contain_text("no paired test")
        whole(page)
        for one in (theirs, next(e for e in load_entries() if str(filled) in e.first.command)):
            visit(page, address, "submission", one)
            expect(page.get_by_text("Cite this result")).to_be_visible()
            whole(page)
            for private in ("Where it fails", "MLflow", str(filled)):
                assert private not in page.locator("body").text_content()
