"""Submissions that are part of a package."""

import pytest

from gaitbench import GaitbenchError
from gaitbench.harness.execution.ray.remote_files import FileListing
from gaitbench.harness.plugin.source import Source
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

BENCH = """
from gaitbench import Recognizer
{imports}

class Top(Recognizer):
    def fit(self, train):
        self.crop = layers.Crop()  # The saved state names a class of the package.
    def embed(self, walk):
        return self.crop(walk.gei).ravel()
"""
LAYERS = """
class Crop:
    def __call__(self, image):
        return image[:{rows}]
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("bench", "imports", "others"),
    [
        ("pkg/bench.py", "from . import layers", {"pkg/__init__.py": "from .bench import Top"}),
        ("pkg/bench.py", "from . import layers", {"pkg/random.py": "raise ValueError"}),
        ("pkg/eval/bench.py", "from .. import layers", {}),
        (
            "pkg/eval/bench.py",
            "from .shim import layers",
            {"pkg/__init__.py": "", "pkg/eval/shim.py": "from pkg import layers"},
        ),
        ("bench.py", "from pkg import layers", {}),
    ],
)
def test_a_file_in_a_package_runs_and_an_edit_to_the_package_is_noticed(
    tmp_path, bench, imports, others
):
    root, scores = tmp_path / "repository", []
    write(root, others | {bench: BENCH.format(imports=imports)})
    for rows in (64, 2, 64):
        write(root, {"pkg/layers.py": LAYERS.format(rows=rows)})
        scores.append(submit(root / bench).loc["rank1/mean"])
    assert scores[0]["value"] == submit("gei").loc["rank1/mean", "value"] != scores[1]["value"]
    assert scores[0]["id"] == scores[2]["id"] != scores[1]["id"]
    sent = FileListing.of(Source.read(root / bench, {})).files
    assert str(root / "pkg/layers.py") in sent


@pytest.mark.parametrize(
    ("package", "cause"), [("json", "another module is named json"), ("v1.2", "has a dot")]
)
def test_a_package_that_python_cant_import_is_explained(tmp_path, package, cause):
    files = {"bench.py": BENCH.format(imports="from . import layers"), "layers.py": ""}
    write(tmp_path / package, files)
    with pytest.raises(GaitbenchError, match=cause):
        submit(tmp_path / package / "bench.py")
