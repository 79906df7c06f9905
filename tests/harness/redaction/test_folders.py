"""No folder of the owner's is on the site, in its downloads or in a results archive."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaitbench
from gaitbench.harness.results.report.private_paths import PathRedactor, cut_source, cut_text
from gaitbench.runner.request import RunRequest
from tests.harness.redaction.searching import leaks

ODD = st.text("ab .,:;=()[]'\"`#\\é", max_size=6)
FOLDERS = st.builds("{}Hidden{}Lab{}".format, ODD, ODD, ODD)  # "Secret:Lab" reads as a secret.


@given(FOLDERS)
def test_no_folder_is_left_in_a_command_whatever_its_name(name):
    folder = f"/home/{name}"
    parameters = {"file": f"{folder}/a.pt", "root": folder, "more": {"b": [f"../{name}/b.pt"]}}
    order = RunRequest(f"{name}/m.py", parameters=parameters, train_on=[f"{folder}/large.toml"])
    assert shlex.split(
        PathRedactor().cut_command(order.command([f"{name}/p.toml", "casia-b/lt"]))
    ) == [
        *("gaitbench", "submit", ".../m.py", "-p", ".../p.toml", "-p", "casia-b/lt"),
        *("--set", "file=.../a.pt", "--set", "more={'b': ['.../b.pt']}", "--set", "root=..."),
        *("--train-on", ".../large.toml"),
    ]


@given(FOLDERS)
def test_no_folder_is_left_in_source_or_in_a_sentence(name):
    path = f"/home/{name}/a.pt"
    cleaned = cut_source(f"load({path!r}, 'rb')  # From {path}, last week.")
    assert cleaned.replace('"', "'") == "load('.../a.pt', 'rb')  # From .../a.pt, last week."
    assert "Lab" not in cut_text(f"It read ({path}), and then /home/{name}")


@pytest.mark.parametrize(
    "value", ["casia-b/lt", "facebook/sam2.1-hiera-tiny", "https://host/a/b.pt", "5 km / h", "1/2"]
)
def test_a_value_that_is_no_path_is_left_alone(value):
    assert PathRedactor(["weights.pt"]).cut(value) == value


def test_a_model_in_an_oddly_named_folder_is_published_without_it(walkers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "Dropbox (Secret Lab)"
    (folder / "code").mkdir(parents=True)
    (folder / "weights.txt").write_text("1")
    (folder / "code" / "m.py").write_text(f"""
from gaitbench import Recognizer
DEFAULT = "{folder}/weights.txt"
class Named(Recognizer):
    def __init__(self, root, relative, weights=DEFAULT):
        self.scale = float(open(weights).read()) * float(open(relative).read())
    def embed(self, walk):
        return walk.gei.mean(axis=1) * self.scale
""")
    (folder / "mine.toml").write_text("""
        dataset = "walkers"
        [protocols.mine]
        kind = "identification"
        gallery = { condition = "nm", view = "090" }
        probe = { condition = "cl", view = "090" }
        """)
    parameters = {"root": folder, "relative": f"{folder.name}/weights.txt"}
    protocol = f"{folder.name}/mine.toml"
    gaitbench.submit(f"{folder.name}/code/m.py", protocol, parameters=parameters, workers=0)
    public = tmp_path / "public"
    gaitbench.export(public / "site", site=True)
    gaitbench.export(public / "tables")
    gaitbench.export_results(public / "results.zip")
    assert leaks(["Dropbox", "Secret", tmp_path.name], public) == []
    assert leaks(["submit .../m.py -p .../mine.toml"], public / "results.zip")
    assert list(gaitbench.import_results(public / "results.zip")["outcome"]) == ["present"]
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "colleague"))
    assert list(gaitbench.import_results(public / "results.zip")["outcome"]) == ["added"]
