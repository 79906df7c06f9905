"""The canonical forms of code and parameters, and what a file is seen to name."""

import os
from pathlib import Path

import numpy as np
import pytest

from gaitbench import GaitbenchError
from gaitbench.harness.hashing import fingerprint
from gaitbench.harness.identity import code_digest, digests
from gaitbench.harness.identity.code import without_comments
from gaitbench.harness.identity.libraries import Libraries
from gaitbench.harness.identity.parameters import canonical, check_parameters, shown
from gaitbench.harness.identity.scan import scan

PLAIN = '''def f(x):
    text = f"""# kept

    {x
      + 1} \u00e9"""
    return [text,
            "#"]'''
COMMENTED = '''#!/usr/bin/env python
def f(x):  # Why.

    # More.
    text = f"""# kept

    {x
      + 1} \u00e9"""  # \u00e9
    return [text,   # One.

            "#"]\t
'''


def test_comments_and_blank_lines_are_no_part_of_code():
    assert without_comments(COMMENTED) == PLAIN
    windows = COMMENTED.replace("\n", "\r\n").encode("utf-8-sig")
    # Stored ids rest on this value, so it must be the same on every Python version.
    assert code_digest(windows) == code_digest(PLAIN.encode()) == "5168c8a17a6ab2512bbfa260e92fdf58"


@pytest.mark.parametrize(
    ("old", "new"), [("# kept", "# other"), ("kept\n\n", "kept\n"), ('"#"', '"#!"'), ("+ 1", "+ 2")]
)
def test_what_only_looks_like_a_comment_is_code(old, new):
    assert code_digest(PLAIN.replace(old, new).encode()) != code_digest(PLAIN.encode())


def test_different_values_have_different_forms_and_are_shown_differently():
    import torch

    long = np.zeros(5000)
    values = [{0}, {0, 1}, set(), range(1), range(2), range(0, 2, 2), slice(1), b"a", b"b", 1j]
    values += [long, np.where(np.arange(5000) == 2500, 1e-9, 0), long.reshape(2, -1), np.arange(3)]
    values += [torch.ones(20), torch.ones(20).bfloat16(), torch.nn.ReLU, torch.nn.GELU, Path("b")]
    assert len({str(shown(value)) for value in values}) == len(values)
    values += [1, 1.0, True, "1", np.float32(1), np.int64(1), [1], (1,), {1: 1}, {"1": 1}, "b"]
    assert len({fingerprint(canonical(value)) for value in values}) == len(values)


def test_equal_values_have_one_form():
    assert canonical({0, 8, "a"}) == canonical({"a", 8, 0})
    assert canonical(np.arange(6).reshape(2, 3).T) == canonical(np.array([[0, 3], [1, 4], [2, 5]]))


@pytest.mark.parametrize(
    "value", [object(), lambda: 0, [{"a": iter([])}], np.random.default_rng(0)]
)
def test_a_value_with_no_form_is_refused(value):
    with pytest.raises(GaitbenchError, match=r"The parameter odd holds .* build the object"):
        check_parameters({"odd": value})


def test_a_scan_finds_paths_and_variables_that_are_spelled_out():
    code = b"""
ROOT, NAME = 1, 2
HERE = Path(__file__).resolve().parent
LOG = HERE / "log"
def f(name):
    os.environ["SET"] = os.getenv("A", os.environ.get("B")) + os.environ[name] * ("C" in environ)
    LOG.open("a"), open(HERE.parents[0] / "configs" / "a.yaml"), open(HERE / name)
    return os.path.join(os.path.dirname(__file__), "b.bin"), f"{HERE}/c.bin"
"""
    names = scan(Path("/lab/exp/model.py"), code)
    assert names.paths >= {"/lab/configs/a.yaml", "/lab/exp/b.bin", "/lab/exp/c.bin"}
    assert (names.outputs, names.variables) == ({"/lab/exp/log"}, {"A", "B", "C"})


def test_a_file_is_hashed_once_unless_it_changes_even_with_its_old_time(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "CLOCK_TICK_SECONDS", -1)
    (file := tmp_path / "weights").write_bytes(b"1")
    contents, before = digests.FileReader(), file.stat()
    first = contents.of(str(file))
    assert contents.of(str(file)) is first
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"2")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert contents.of(str(file)).digest != first.digest


def test_versions_are_found_for_modules_that_are_not_named_like_their_distribution():
    import sys
    from importlib.metadata import version

    libraries = Libraries(sys.path)
    assert libraries.version("sklearn") == version("scikit-learn")
    assert libraries.version("cv2") == version("opencv-contrib-python-headless")
    assert {"scipy", "joblib"} <= libraries.required_by("sklearn")
