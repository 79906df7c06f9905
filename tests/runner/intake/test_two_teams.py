"""Two teams send models to a real intake, one by command and one in a browser."""

import json
import os

import numpy as np
import pytest
from playwright.sync_api import expect

import gaitbench
from benchmarks.browsing import PROXY_NAME
from tests.driving import run, submit
from tests.leaderboard.conftest import browser, page  # noqa: F401 (fixtures)
from tests.runner.intake.serving import http_only, intake_command, use_for_trials

WEIGHTED = """
from pooling import pooled
class Weighted(Recognizer):
    trained_on = []
    def __init__(self, rows=1):
        print("Osaka's own words")
        self.rows, self.weights = rows, np.load(pathlib.Path(__file__).parent / "weights.npy")
    def embed(self, walk):
        return pooled(walk.gei * self.weights, self.rows)
"""
POOLING = """
def pooled(image, rows):
    return image.reshape(-1, rows, 44).mean(axis=1).ravel()
"""
MARKUP = "<img src=planted><b>bold</b>"
LEGS = f"""
class Legs(Recognizer):
    def __init__(self, top=0):
        print("{MARKUP}")
        self.top = top
    def embed(self, walk):
        return walk.gei[self.top :].ravel()
"""


def sign_in(page, token):  # noqa: F811
    page.get_by_label("Your team's token").fill(token)
    page.get_by_role("button", name="Continue").click()


@pytest.fixture(params=["walkers", "casia-a"])
def protocol(request, trial_walkers):
    if request.param == "walkers":
        request.getfixturevalue("walkers")
    else:
        gaitbench.add_data(request.getfixturevalue("casia_a"))
    use_for_trials(trial_walkers)
    return f"{request.param}/per-view"


def test_their_scores_are_those_of_a_local_submit(protocol, page, model, tmp_path):  # noqa: F811
    weighted, legs = model(WEIGHTED, "weighted.py"), model(LEGS, "legs.py")
    model(POOLING, "pooling.py")
    np.save(weighted.parent / "weights.npy", np.random.default_rng(0).random((64, 44)))
    osaka, lyon = map(gaitbench.make_token, ("Osaka", "Lyon"))
    at_osaka = os.environ | {"GAITBENCH_HOME": str(tmp_path / "osaka"), "GAITBENCH_TOKEN": osaka}

    with intake_command("-p", protocol) as (url, _):
        page.goto(url)
        sign_in(page, osaka[:-1])
        expect(page.locator("#problem")).to_contain_text("token", timeout=60_000)
        sign_in(page, lyon)
        page.get_by_label("File", exact=True).set_input_files(legs)
        page.get_by_label("Name on the leaderboard").fill(MARKUP)
        page.get_by_label("Show my code").check()
        page.get_by_text("More options").click()
        page.get_by_label("Parameters").fill('{"top": 40}')
        page.get_by_role("button", name="Send").click()
        page.wait_for_selector("article")
        done = run(
            "submit", weighted, "--to", url, "--set", "rows=4", "--json", env=at_osaka, timeout=900
        )
        assert done.returncode == 0, done.stderr
        page.wait_for_selector("article[data-state=done]")  # It was first in the queue.
        page.locator("article details").evaluate("log => log.open = true")
        expect(page.locator("pre")).to_contain_text(MARKUP, timeout=60_000)

    expect(page.locator("article h3")).to_contain_text([MARKUP])
    assert not page.locator("main img, main b").count()
    assert "Osaka" not in page.content()
    assert "Osaka's own words" in done.stderr
    assert osaka not in done.stdout + done.stderr
    assert lyon not in page.url + page.content() + json.dumps(page.context.storage_state())

    by_command = {score["metric"]: score["value"] for score in json.loads(done.stdout)["scores"]}
    local = submit(weighted, protocol, parameters={"rows": 4})["value"]
    assert by_command == {metric: round(local[metric], 3) for metric in by_command}
    other = submit(legs, protocol, parameters={"top": 40})["value"]
    shown = page.locator("article dd strong").all_inner_texts()
    assert shown == [f"{round(other[metric], 3):.1%}" for metric in by_command]
    assert shown != [f"{value:.1%}" for value in by_command.values()]

    entries = gaitbench.list_entries()
    assert len({entry.board.id for entry in entries}) == 1
    sources = {entry.submission.team: list(entry.submission.sources) for entry in entries}
    assert (sources["Osaka"], sources["Lyon"]) == ([], ["legs.py"])


def test_the_page_takes_no_token_over_plain_http_from_another_host(walkers, page):  # noqa: F811
    with http_only() as url:
        page.goto(url.replace("127.0.0.1", PROXY_NAME))  # The browser maps it to loopback.
        expect(page.locator("#problem")).to_contain_text("plain HTTP", timeout=60_000)
        expect(page.get_by_label("Your team's token")).to_be_hidden()
