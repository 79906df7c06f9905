"""The manual's links lead somewhere, and the commands that it shows exist."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from gaitbench.cli import app

PROGRAM = get_command(app)
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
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


def test_a_page_with_faults_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `submit` command\n"
        "[a](#the-submit-command) [b](page.md#gone) ![c](gone.png) [d](https://example.org)\n"
        "`gaitbench data ad PATH`\n"
        "```\n"
        "cd gaitbench && uv run gaitbench sumbit gei\n"
        "gaitbench submit gei -p walkers/per-view \\\n    --seed 3    a remark on --nothing\n"
        "gaitbench data add PATH    a remark\n    [--name NAME]    another\n    [--title TEXT]\n"
        "```\n"
    )
    assert list(broken_links(page)) == ["page.md#gone", "gone.png"]
    found = [fault.split()[0] for fault in unknown_words(page)]
    assert found == ["ad", "sumbit", "--seed", "--title"]
