"""Submitting classes from a notebook's cells, from a script and from a module."""

import linecache
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.plugin.source import imported, model_classes
from gaitbench.runner.built_ins import read_source
from tests.driving import submit
from tests.harness.results.stored import add_tiny_walkers

IMPORTS = "import numpy as np\nfrom gaitbench import Recognizer"
HELPER = "def top(image):\n    return image[:ROWS]  # The head and the shoulders."
MODEL = """
class Top(Recognizer):
    def embed(self, walk):
        return top(walk.gei).ravel()
"""
USING = "class Mine(Recognizer):\n    def embed(self, walk):\n        return {}"
PROTOCOL = """dataset = "walkers"
[protocols.own]
kind = "identification"
test = { subject = "first 16" }
gallery = { run = "01" }
probe = { run = "02" }
"""


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """Run cells in a real IPython shell, and return its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))

    def run_cells(*texts):
        for text in texts:
            shell.run_cell(text, store_history=True).raise_error()
        return shell.user_ns

    run_cells(IMPORTS)
    yield run_cells
    shell.cleanup()
    sys.modules.pop("helpers", None)


def rebuilt_output(cls):
    """Return what the class gives when it is imported from its file, as on a worker."""
    with imported(read_source(cls, {})) as module:
        return model_classes(module, "")["recognizer"]().embed(None)


def test_the_id_follows_the_helpers_and_globals_and_the_stored_source_gives_it_again(cells):
    add_tiny_walkers()
    Path("own.toml").write_text(PROTOCOL)

    def scored(*texts):
        return tuple(submit(cells(*texts)["Top"], "own.toml").iloc[0][["id", "value"]])

    first = scored("ROWS = 64", HELPER, MODEL)
    assert first[1] == submit("gei", "own.toml")["value"].iloc[0]
    assert scored("unused = open", MODEL, HELPER.replace("head", "neck"), "ROWS = 64") == first
    fewer = scored("ROWS = 2")
    edited = scored(HELPER.replace(":ROWS", "-ROWS:"))
    assert len({first[0], fewer[0], edited[0]}) == 3
    assert first[1] != fewer[1]
    ((name, text),) = gaitbench.list_entries()[0].submission.sources.items()
    assert HELPER in text
    Path("elsewhere").mkdir()
    Path("elsewhere", name).write_text(text)
    assert submit(Path("elsewhere", name), "own.toml")["id"].iloc[0] == first[0]


@pytest.mark.parametrize(
    ("cell", "expression"),
    [
        ("A = {'a': (1,), 2: [None, {3, 1}], 'n': float('inf'), 'r': range(2)}", "A"),
        ("A = np.arange(6, dtype='f4').reshape(2, 3) / 7; B = np.int8(3)", "[A, B, np.fft.fft(A)]"),
        ("import re, collections\nA = collections.OrderedDict(a=re.compile('x'))", "A"),
        ("from pathlib import Path\nA = Path.cwd() / 'a'", "A"),
        ("from scipy.special import expit as squash\nfrom math import *", "[squash(1), floor(pi)]"),
        ("A = {'f': lambda x: x + K, 'g': lambda x: -x}\nK = 2", "[A['f'](1), A['g'](1)]"),
        ("import functools\ndef f(a, b): return a - b\nA = functools.partial(f, b=2)", "A(1)"),
        ("import functools\n@functools.cache\ndef f(n): return n and n + f(n - 1)", "f(3)"),
        ("def twice(f):\n  def g(): return 2 * f()\n  return g\n@twice\ndef f(): return 4", "f()"),
        ("def make(k):\n  def f(): return k\n  return f\nA = make(5)", "A()"),
        ("import enum\nclass E(enum.Enum):\n  X = 1\nA = E.X", "A.name"),
        (
            "from dataclasses import *\n@dataclass(frozen=True)\nclass C:\n  a: int = 1\nA = C(2)",
            "A",
        ),
        ("from typing import NamedTuple\nclass P(NamedTuple):\n  x: int\nA = P(1)", "A"),
        ("class A:\n  def f(self): return B\nclass B(A):\n  k = 3", "A().f().k"),
        ("class Other(Recognizer):\n  @property\n  def k(self): return 3", "Other().k"),
        ("from __future__ import annotations\ndef f(x: Unknown = 1): return x", "f()"),
    ],
)
def test_a_global_has_its_value_on_a_worker(cells, cell, expression):
    mine = cells(cell, USING.format(expression))["Mine"]
    code = read_source(mine, {}).code
    assert repr(rebuilt_output(mine)) == repr(mine().embed(None))
    assert read_source(cells(cell)["Mine"], {}).code == code


@pytest.mark.parametrize(
    ("before", "expression", "after", "message"),
    [
        ("A = np.zeros(1001)", "A", "", r"global A \(ndarray\).*too large"),
        ("import threading\nA = [threading.Lock()]", "A", "", "it holds a lock"),
        ("A = []\nA.append(A)", "A", "", "global A"),
        ("K = 1", "globals()['K']", "", "Mine uses globals"),
        ("def f():\n  %pwd", "f()", "", "f uses a % or ! command"),
        ("exec('def f(): pass')", "f()", "", "Can't find the source of f"),
        ("K = 1\ndef f(k=K): return k", "f()", "K = 2", "Run the cell that defines f again"),
        ("", "1", "Mine.size = (32, 22)", "Mine.size is not what its source gives"),
        ("class A:\n  w = np.random.rand(2)", "A.w", "", "A.w is not what"),
        ("class A:\n  k = 1\nclass B(A): pass", "B.k", "class A:\n  k = 2", "base class of B"),
        ("def f(): return 1", "f()", "import functools; f = functools.cache(f)", "f is not what"),
        ("def f(): return 1", "f()", "f.scale = 2", "f is not what"),
        ("def f(): return 1\ng = f", "f() + g()", "def f(): return 2", "f stands for two"),
    ],
)
def test_what_the_file_would_not_reproduce_is_refused(cells, before, expression, after, message):
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.submit(cells(before, USING.format(expression), after)["Mine"])


def test_only_classes_of_models_are_taken(cells):
    with pytest.raises(GaitbenchError, match="Give the class Mine, not an object"):
        gaitbench.submit(cells(USING.format(1))["Mine"]())
    with pytest.raises(GaitbenchError, match="Can't submit this ndarray"):
        gaitbench.check(np.zeros(2))


def test_a_module_is_imported_from_where_the_notebook_found_it(cells, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/helpers.py").write_text(f"{IMPORTS}\nK, D = 3, dict()\n{USING.format('K')}")
    found = cells("import sys\nsys.path.append('code')\nimport helpers", USING.format("helpers.K"))
    assert read_source(found["helpers"].Mine, {}).path == tmp_path / "code/helpers.py"
    source = read_source(found["Mine"], {})
    sys.path.remove("code")
    with imported(source) as module:
        assert module.Mine().embed(None) == 3
    assert str(source.path) not in linecache.cache
    with pytest.raises(GaitbenchError, match=r"sets helpers\.K, but workers import helpers"):
        read_source(cells("helpers.K = 4")["Mine"], {})
    found["_ih"].pop()
    with pytest.raises(GaitbenchError, match=r"sets D\[1\]"):
        read_source(cells("from helpers import D\nD[1] = 2")["Mine"], {})


def test_an_error_shows_the_line(cells, walkers):
    with pytest.raises(GaitbenchError, match=r"submitted_Mine\.py:\d+: return 1 / 0"):
        gaitbench.check(cells(USING.format("1 / 0"))["Mine"], workers=0)


SCRIPT = f"""
import linecache, multiprocessing, pathlib
from gaitbench.harness.plugin.source import imported
from gaitbench.runner.built_ins import read_source
{IMPORTS}
ROWS, HERE = 2, pathlib.Path(__file__)
{HELPER}

def main(sign):
    class Local(Recognizer):
        def embed(self, walk):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return sign * pool.apply(top, [walk])

    with imported(read_source(Local, dict())) as module:
        print(module.Local().embed([1, 2, 3]))
    HERE.write_text(HERE.read_text().replace("sign *", "sign +"))
    linecache.checkcache()
    read_source(Local, dict())

if __name__ == "__main__":
    main(2)
"""


def test_a_scripts_class_reaches_subprocesses_and_is_refused_after_an_edit(tmp_path):
    (script := tmp_path / "train.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "[1, 2, 1, 2]\n"
    assert "train.py was edited after Python had read main.<locals>.Local.embed" in done.stderr
