"""The manual's links lead somewhere, the commands that it shows exist, and its examples run."""

import re
import runpy
import shlex
import tomllib
from collections import Counter
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

import gaitbench
from gaitbench.cli import app
from gaitbench.protocols.protocol_file import Published
from gaitbench.runner.suites import read_suite

PROGRAM = get_command(app)
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

# The program, where a shell would run it: not as a folder, a package or a word in a sentence.
CALL = re.compile(r"(?:^\s*|[$&|;(] *|\w=\S* +|\b(?:run|-m) +|bin/)gaitbench +([^#|&;>]+)")


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield token
        yield from token.children or []


def anchors(page):
    """Yield the anchors that GitHub gives a page's headings."""
    found, seen = tokens(page), Counter()
    for token in found:
        if token.type == "heading_open":
            title = "".join(piece.content for piece in next(found).children)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    for token in tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if not link or (parts := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(parts.path) if parts.path else page
        if not target.exists() or (
            parts.fragment and unquote(parts.fragment) not in anchors(target)
        ):
            yield link


def commands(page):
    """Yield the words after `gaitbench`, less any remark that follows two spaces."""
    for token in tokens(page):
        if token.type in ("fence", "code_block", "code_inline") and token.info != "python":
            text = re.sub(r"(?<=\S)  +[^-\[\s\\].*", "", token.content)
            for line in re.sub(r"\\\n|\n(?= +\[-)", " ", text).splitlines():
                for call in CALL.findall(line):
                    yield [word.strip("[]()") for word in call.split()]


def unknown_words(page):
    for words in commands(page):
        command = PROGRAM
        for word in words:
            if re.match(r"--?[a-z]", word):
                known = [name for p in command.params for name in (*p.opts, *p.secondary_opts)]
                if word.partition("=")[0] not in (*known, "-h", "--help"):
                    yield f"{word} in: gaitbench {' '.join(words)}"
            elif hasattr(command, "commands"):
                command = command.commands.get(word)
                if command is None:
                    yield f"{word} in: gaitbench {' '.join(words)}"
                    break


@each_page
def test_links_and_anchors_resolve(page):
    assert list(broken_links(page)) == []


@each_page
def test_commands_and_their_options_exist(page):
    assert list(unknown_words(page)) == []


def missing_files(page):
    """Yield the paths in a page's code spans that name no file or folder of the repository."""
    path = (
        r"(benchmarks|docs|examples|harness|leaderboard|protocols|src|submissions|tests)/[\w./-]*"
    )
    for token in tokens(page):
        named = token.type == "code_inline" and re.fullmatch(path, token.content)
        if named and "NAME" not in token.content and not (ROOT / token.content).exists():
            yield token.content


@each_page
def test_source_files_exist(page):
    assert list(missing_files(page)) == []


def test_pages_that_the_source_names_exist():
    files = [*ROOT.glob("src/gaitbench/**/*.py")]
    for folder in ("harness", "leaderboard", "protocols", "submissions"):
        files += [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.toml")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_a_page_with_faults_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `submit` command\n"
        "[a](#the-submit-command) [b](page.md#gone) ![c](gone.png) [d](https://example.org)\n"
        "`gaitbench data ad PATH` `tests/conftest.py` `harness/gone.py`\n"
        "```\n"
        "cd gaitbench && uv run gaitbench sumbit gei\n"
        "gaitbench submit gei -p walkers/per-view \\\n    --seed 3    a remark on --nothing\n"
        "gaitbench data add PATH    a remark\n    [--name NAME]    another\n    [--title TEXT]\n"
        "```\n"
    )
    assert list(broken_links(page)) == ["page.md#gone", "gone.png"]
    assert list(missing_files(page)) == ["harness/gone.py"]
    found = [fault.split()[0] for fault in unknown_words(page)]
    assert found == ["ad", "sumbit", "--seed", "--title"]


def sort_of(language, text):
    """A Python block is whole if it imports gaitbench. Otherwise it is a fragment."""
    if language == "toml":
        keys = {"runs": "suite", "dataset": "protocol", "published": "published"}
        return next((keys[key] for key in tomllib.loads(text) if key in keys), "unknown")
    if not re.search(r"^(from|import) gaitbench\b", text, re.M):
        return "fragment"
    return "submission" if re.search(r"^class ", text, re.M) else "script"


def each_example(*sorts):
    found = {}
    for page in PAGES:
        # The tutorial has its own test below. The plug-ins' pages have no submissions.
        if page == TUTORIAL or page.parent.name == "extending":
            continue
        for token in tokens(page):
            if token.info in ("python", "toml") and sort_of(token.info, token.content) in sorts:
                found.setdefault(token.content, f"{page.name}:{token.map[0] + 1}")
    assert found, f"The manual has no example of {sorts}."
    return pytest.mark.parametrize("example", found, ids=found.values())


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The reader's working folder."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def test_the_tutorial_leads_to_a_table(project, no_mlflow):
    """Save each file and run each command, in order, on fewer walkers and without Ray."""
    gaitbench.add_walkers(subjects=35, views=(54, 90), frames=6)
    paragraph, printed = "", ""
    for token in tokens(TUTORIAL):
        if token.type == "inline":
            paragraph = token.content
        elif token.info == "python":
            Path(re.search(r"Save this as `(\S+)`", paragraph)[1]).write_text(token.content)
        elif token.info == "bash":
            program, *words = shlex.split(token.content)
            # CI has installed gaitbench already, and the leaderboard has tests with a browser.
            if program == "gaitbench" and words != ["leaderboard"]:
                options = ["--workers", "0"] if words[0] == "submit" else []
                done = CliRunner().invoke(app, words + options, catch_exceptions=False)
                assert done.exit_code == 0, done.output
                printed = done.output
        elif token.info == "text":
            # The numbers differ on fewer walkers, but the words must be those that are printed.
            assert set(re.findall(r"[A-Za-z][\w/-]+", token.content)) <= set(
                re.findall(r"[A-Za-z][\w/-]+", printed)
            )
    table = (project / "results.tex").read_text()
    rows = re.findall(r"^(\w+)[^&\n]* & (?:\\textbf\{)?\d+\.\d", table, re.M)
    assert sorted(rows) == ["RowWidths", "RowWidthsLDA", "gei"]


@each_example("fragment")
def test_fragments_compile(example):
    assert compile(example, "example", "exec").co_names


@each_example("submission")
def test_submissions_pass_the_preflight(example, walkers, project, monkeypatch):
    if "my_network" in example:
        import torch

        network = "from torch import nn\nNetwork = lambda: nn.Sequential(%s)"
        layers = "nn.AdaptiveAvgPool3d((1, 64, 44)), nn.Flatten(), nn.Linear(64 * 44, 8)"
        (project / "my_network.py").write_text(network % layers)
        torch.save(runpy.run_path("my_network.py")["Network"]().state_dict(), "weights.pt")
    if "get_model" in example:
        monkeypatch.setattr("torchvision.models.get_model", small_detector)
    (project / "example.py").write_text(example)
    assert len(gaitbench.check("example.py", workers=0)) == 1


def small_detector(name, weights):
    """Stand in for a model that torchvision would download."""
    from torch import nn
    from torchvision.models import get_model_weights
    from torchvision.models.detection import MaskRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator

    assert get_model_weights(name)[weights]
    body = nn.Conv2d(3, 4, 16, 16)
    body.out_channels = 4
    few = {"rpn_post_nms_top_n_test": 2, "min_size": 64, "max_size": 96}
    return MaskRCNN(body, 2, rpn_anchor_generator=AnchorGenerator(((32,),)), **few)


@each_example("script")
def test_scripts_run_and_leave_a_result(example, walkers, project, monkeypatch):
    monkeypatch.setattr(gaitbench, "submit", partial(gaitbench.submit, workers=0))
    exec(example, {"__name__": "__main__"})
    assert len(gaitbench.results())


@each_example("protocol")
def test_protocols_are_scored(example, project, no_mlflow):
    gaitbench.add_walkers(subjects=34, views=(72, 90), runs=(1, 0, 1), frames=4)
    (project / "mine.toml").write_text(example)
    assert len(gaitbench.submit("gei", "mine.toml", workers=0))


@each_example("suite")
def test_suites_are_read(example, project):
    (project / "suite.toml").write_text(example)
    assert read_suite(gaitbench.new("my_model.py").with_name("suite.toml"))


@each_example("published", "unknown")
def test_other_toml_is_published_figures(example):
    for rows in tomllib.loads(example)["published"].values():
        assert all(Published.model_validate(row).percent for row in rows)
