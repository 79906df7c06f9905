"""Finding plug-ins, and what users are told when one is broken."""

import sys

import pytest

from gaitbench import GaitbenchError
from gaitbench.harness.registry import Registry, plugin_failure
from gaitbench.protocols.kinds import Kind
from gaitbench.protocols.kinds.walks.identification import Identification
from tests.plugin_packages import write_package

GROUP = "gaitbench.kinds"
GOOD = """
from gaitbench.extend import ProbeKind

class Mine(ProbeKind):
    def score_probes(self, probes, gallery, embeddings):
        return 1 / 0
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package that adds `Mine` under a name, and returns a fresh registry."""

    def install(package, source, name="a-kind"):
        write_package(tmp_path / package, package, source, {GROUP: {name: "Mine"}})
        monkeypatch.syspath_prepend(tmp_path / package)
        return Registry(GROUP, Kind)

    return install


def test_a_plug_in_is_listed_after_the_built_in_ones_and_imported_only_when_used(install):
    kinds = install("lab-kinds", GOOD)
    assert kinds.names()[0] == "classification"
    assert kinds.names()[-1] == "a-kind"
    assert kinds["identification"] is Identification
    assert "lab_kinds" not in sys.modules
    assert kinds.all()["a-kind"] is sys.modules["lab_kinds"].Mine


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("class Mine(:", "SyntaxError"),
        ("Other = 1", "no attribute 'Mine'"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("class Mine: ...", "is not a Kind"),
        (GOOD.replace("score_probes", "score_probe"), "does not define score_probes"),
    ],
)
def test_a_broken_plug_in_is_named_and_breaks_no_other(install, source, cause):
    kinds = install("lab-kinds", source)
    with pytest.raises(GaitbenchError, match=f"a-kind .*{cause}.*pip uninstall lab-kinds"):
        kinds["a-kind"]
    assert kinds["identification"] is Identification


def test_a_name_that_two_packages_add_is_refused_and_breaks_no_other(install):
    install("first", GOOD)
    kinds = install("second", GOOD)
    with pytest.raises(GaitbenchError, match="first and second both add a-kind"):
        kinds["a-kind"]
    assert kinds.names().count("a-kind") == 1
    assert kinds["identification"] is Identification


def test_a_plug_in_never_replaces_a_built_in_one(install):
    kinds = install("a-lab", GOOD, name="identification")
    with pytest.raises(GaitbenchError, match=r"gaitbench and a-lab both .* pip uninstall a-lab"):
        kinds["identification"]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(GaitbenchError, match=r"No installed package adds nope .* identification"):
        Registry(GROUP, Kind)["nope"]


def test_an_installation_with_no_entry_points_says_to_install_again():
    with pytest.raises(GaitbenchError, match="Install gaitbench again"):
        Registry("gaitbench.not-there", Kind).names()


def test_an_error_inside_a_plug_in_is_told_from_one_of_ours(install):
    kind = install("lab-kinds", GOOD)["a-kind"](kind="a-kind")
    with pytest.raises(ZeroDivisionError) as theirs:
        kind.score_probes(None, None, None)
    assert "lab-kinds failed at " in plugin_failure(theirs.value)
    assert "lab_kinds.py, line 6" in plugin_failure(theirs.value)
    with pytest.raises(AttributeError) as ours:
        kind.check(None, None)
    assert plugin_failure(ours.value) is None
