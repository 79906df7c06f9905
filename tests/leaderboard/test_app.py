"""Each page of the leaderboard, in a real browser."""

import csv
import re

from playwright.sync_api import expect

import gaitbench
from benchmarks.browsing import serving
from gaitbench.harness.results.db.database import transaction
from gaitbench.harness.results.db.tables import Attempt, Printed
from gaitbench.harness.results.entries import title
from gaitbench.harness.results.misses import from_outcomes
from tests.leaderboard.filling import HOSTILE, entry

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


def whole(page):
    """The page has finished, with no error, and no name has become markup."""
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    expect(page.locator('img[src*="planted"], .gb b, .katex')).to_have_count(0)


def test_a_board_is_filtered_linked_to_and_downloaded_with_its_ranks(page, address):
    gei = entry("gei")
    page.goto(address)
    rows = page.locator("table.board tbody tr")
    expect(rows).to_have_count(4)
    expect(page.get_by_role("note")).to_contain_text("Synthetic data")
    expect(rows.filter(has_text="gei")).to_contain_text(
        f"{100 * gei.estimate('rank1/cl').value:.1f}"
    )
    expect(rows.filter(has_text="mean of 2 seeds")).to_contain_text("2 tries")
    pick(page, "Rank by", "rank1-same-view/nm")
    expect(page.locator("th.chosen")).to_contain_text("same-view")
    expect(rows.last.locator("strong")).to_have_text(HOSTILE)
    rank = rows.last.locator(".rank").inner_text()
    assert not rank.startswith("1")
    whole(page)

    page.get_by_role("searchbox", name="Search").fill("a_b")
    page.keyboard.press("Enter")
    expect(rows.locator(".rank")).to_have_text([rank])
    expect(page).to_have_url(re.compile(f"board={gei.board.id}&by=.*&search=a_b"))
    page.reload()
    expect(rows.locator(".rank")).to_have_text([rank])
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "synthetic" in download.value.suggested_filename
    with download.value.path().open() as file:
        figures = list(csv.DictReader(file))
    assert {(row["submission"], row["rank"]) for row in figures} == {
        (f"'{HOSTILE}", rank.strip("="))
    }
    assert float(figures[0]["value"]) == entry(HOSTILE).estimate("rank1-same-view/nm").value

    page.get_by_role("searchbox", name="Search").fill("")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(4)
    pick(page, "Preset", "paper")
    expect(rows).to_have_count(1)
    pick(page, "Rank by", "rank1/cl")
    expect(page.locator("th.chosen")).to_contain_text("rank1/cl")
    expect(rows).to_contain_text(["rows=12"])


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
    expect(page.locator("code", has_text="gaitbench submit")).to_contain_text("--seeds 2")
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
    expect(page.locator(".vega-embed svg.marks")).to_have_count(4)
    whole(page)


def test_the_overview_shows_gaps_and_the_other_pages_keep_its_board(page, address):
    named = entry("gei", "walkers/unknown-covariates-side")
    page.goto(f"{address}/overview?board={named.board.id}")
    row = page.locator("table.overview tbody tr", has_text=HOSTILE)
    expect(row.locator(".gap")).to_have_count(4)
    expect(row.locator(".shaded")).to_have_count(1)
    expect(page.locator("thead")).to_contain_text("self-reported")
    expect(page.locator(".vega-embed svg.marks")).to_contain_text("gei")
    whole(page)
    go_to(page, "Submission")
    expect(page.locator(".plot-title")).to_contain_text(["Precision and recall", "Confusion, nm"])
    page.go_back()
    expect(page.locator("h1")).to_have_text("Overview")
    go_to(page, "Protocols")
    expect(page.locator("article")).to_have_count(5)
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


def test_failures_show_walks_and_scenes_but_not_through_a_proxy(page, address):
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

    page.context.set_extra_http_headers({"X-Forwarded-For": "127.0.0.1"})
    visit(page, address, "failures", gei)
    expect(page.get_by_role("note")).to_contain_text("Pictures are off")
    expect(page.locator("article").first).to_contain_text("Impostor")
    expect(page.locator("article img")).to_have_count(0)


def test_runs_show_what_is_under_way_and_why_one_failed(page, address):
    shared = {"batch": "b", "command": f"gaitbench submit {HOSTILE}", "host": "here"}
    with transaction(write=True) as session:
        session.add(Attempt(id="a", name="slow", state="running", doing="fitting", **shared))
        session.add(Attempt(id="b", name=HOSTILE, state="failed", failed={"p": HOSTILE}, **shared))
        session.flush()
        session.add(Printed(attempt_id="b", place=0, text=f"It printed {HOSTILE}\n"))
    page.goto(f"{address}/runs")
    expect(page.locator("article", has_text="slow")).to_contain_text("fitting")
    expect(page.locator(".reason")).to_contain_text(HOSTILE)
    with transaction(write=True) as session:
        session.get_one(Attempt, "a").doing = "embedding"
    expect(page.locator("article", has_text="slow")).to_contain_text("embedding")
    expect(page.locator("article", has_text="tracked-gei")).to_contain_text("Scored on walkers/")
    page.locator("article", has=page.locator(".reason")).get_by_role("link").click()
    expect(page.get_by_text(f"It printed {HOSTILE}")).to_be_visible()
    whole(page)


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


def test_an_empty_board_says_what_to_run_and_then_shows_it(page, walkers):
    with serving("--no-frames") as served:
        page.goto(served.address)
        commands = ["gaitbench submit gei", "gaitbench run baselines"]
        expect(page.locator("code")).to_contain_text(commands)
        gaitbench.submit("gei", workers=0, quiet=True)
        expect(page.locator("table.board tbody tr")).to_contain_text(["gei"])
        go_to(page, "Failures")
        expect(page.get_by_role("note")).to_contain_text("Pictures are off")
        expect(page.locator("article img")).to_have_count(0)
