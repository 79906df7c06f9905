"""No spoilt file gives a traceback, a write outside the home, or a silent misread.

For a longer search, set GAITBENCH_TEST_EXAMPLES to the number of files for each parser.
"""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitbench import GaitbenchError
from gaitbench.harness.results.archive.archive_file import InvalidArchiveError
from tests.bad_input.parsers import TARGETS

EXAMPLES = int(os.environ.get("GAITBENCH_TEST_EXAMPLES", 20))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("parser", TARGETS)
def test_a_spoilt_file_is_refused_or_read_soundly(parser, tmp_path, home, monkeypatch):
    (tmp_path / "given").mkdir()
    monkeypatch.chdir(tmp_path / "given")
    file, spoil, read, checksummed = TARGETS[parser](tmp_path / "given")
    valid, true, tried = file.read_bytes(), read(), set()

    def outside():
        return {path for path in tmp_path.rglob("*") if not path.is_relative_to(home)}

    @settings(max_examples=EXAMPLES)
    @given(st.randoms(use_true_random=True))
    def check(rng):
        file.write_bytes(spoilt := spoil(valid, rng))
        tried.add(spoilt)
        try:
            found = read()
        except (GaitbenchError, InvalidArchiveError):
            return
        assert not checksummed or found == true

    before = outside()
    check()
    assert outside() == before
    assert tried - {valid}


def test_a_video_that_points_to_before_its_start_crashes_nothing(tmp_path):
    file, _, read, _ = TARGETS["video"](tmp_path)
    data = bytearray(file.read_bytes())
    data[data.index(b"avih") + 7] = 0xF3  # The length of its header turns negative.
    file.write_bytes(data)
    assert len(read()) == 3
