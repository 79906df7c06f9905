import gaitbench
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.report.glossary import explain
from tests.driving import submit

PROTOCOL = """
dataset = "walkers"
conditions.market = "on the way to the market."

[protocols.mine]
kind = "identification"
test = { view = "090" }
gallery = { condition = "nm" }
probes.cl = { condition = "cl" }
probes.market = { condition = "bg" }
probes.clean = { condition = "bg", run = "01" }
"""
METRIC = '''
from gaitbench.extend import Metric

class Third(Metric):
    """The share found by the third place."""
    unit, higher_is_better = "fraction", True
    def measure(self, trials): return trials.found_by(3)
'''


def test_a_term_has_the_meaning_that_was_declared_for_it_or_none(walkers, tmp_path):
    (tmp_path / "mine.toml").write_text(PROTOCOL)
    (tmp_path / "third.py").write_text(METRIC)
    submit("gei", str(tmp_path / "mine.toml"), extra_metrics=[tmp_path / "third.py"])
    (entry,) = load_entries()
    terms = explain([entry], entry.names)
    assert (terms["cl"], terms["market"]) == ("in a coat", "on the way to the market")
    assert "among their 5 nearest" in terms["rank5"]
    assert "The share found by the third place" in terms.values()
    assert {piece for name in entry.names for piece in name.split("/")} - terms.keys() == {"clean"}


def test_damage_is_explained_by_its_protocol(walkers):
    gaitbench.submit("gei", "walkers/robustness", workers=0, quiet=True)
    (entry,) = load_entries()
    terms = explain([entry], entry.headline)
    assert [f"rank1/{term}" for term in terms][1:] == entry.headline
    assert "damage" in terms["mean"]
