import os
import time

import pytest
from filelock import FileLock

from gaitbench import GaitbenchError, cache
from gaitbench.harness.execution.cache import size_limit
from gaitbench.harness.execution.cache.size_limit import SETTING, owned, timed, trim
from tests.driving import MEAN, run, submit, wait_until


@pytest.fixture
def put(home):
    """Makes a folder of 1,000 bytes that was last used some days ago."""

    def make(name, days, seconds=None):
        folder = home / "cache" / name
        owned(folder).write("inner/values", bytes(1000))
        if seconds is not None:
            owned(folder).write("seconds", str(seconds).encode())
        folder.with_suffix(".lock").touch()
        for path in (folder, folder.with_suffix(".lock")):
            os.utime(path, (time.time() - days * 86400,) * 2)
        return folder

    return make


def trimmed(monkeypatch, size):
    monkeypatch.setenv(SETTING, str(size / 1e9))
    return [cached.path.name for cached in trim()]


def test_the_least_recently_used_go_first_and_long_fits_never(put, monkeypatch):
    put("fits/forgotten", 90, seconds=9000)
    owned(put("fits/of-unknown-length", 80)).write("checkpoints-name", b"checkpoints")
    put("fits/short", 3, seconds=2)
    put("outputs/old", 4)
    put("other/new", 1)
    put("outputs/reused", 7).with_suffix(".lock").touch()
    assert trimmed(monkeypatch, 4500) == []
    assert trimmed(monkeypatch, 2500) == ["old", "short"]
    assert trimmed(monkeypatch, 0) == ["new", "reused"]
    assert cache()["kept"].tolist() == [True, True]
    assert cache(clear=True).empty


def test_a_fit_is_long_before_it_ends_and_its_attempts_add_up(put, monkeypatch):
    resumed = put("fits/resumed", 1, seconds=size_limit.LONG_SECONDS - 0.2)
    with timed(put("fits/quick", 1)), timed(resumed):
        wait_until(lambda: size_limit.is_long_fit(resumed), 10)  # It may be killed here.
    with timed(resumed):
        pass
    assert trimmed(monkeypatch, 0) == ["quick"]


def test_a_folder_in_use_stays(put, monkeypatch):
    busy, _ = put("outputs/busy", 9), put("outputs/idle", 1)
    with FileLock(busy.with_suffix(".lock")):
        assert trimmed(monkeypatch, 0) == ["idle"]
        said = run("cache", "--clear").stdout
    assert "in use" in said
    assert (busy / "inner" / "values").exists()


def test_clearing_follows_no_link_and_ends_a_removal_that_was_cut_short(put, home, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "weights").touch()
    with owned(put("fits/a", 1)).lease("checkpoints") as checkpoints:
        (checkpoints / "link").symlink_to(tmp_path / "mine")
    (home / "cache" / "fits" / "b").symlink_to(tmp_path / "mine")
    (put("fits/c", 1) / "inner" / "values").unlink()
    assert cache(clear=True).empty
    assert [path.name for path in (home / "cache").glob("fits/*/")] == ["b"]
    assert (tmp_path / "mine" / "weights").exists()


@pytest.mark.parametrize("text", ["lots", "-1", "nan"])
def test_a_limit_that_is_no_size_is_named(monkeypatch, text):
    monkeypatch.setenv(SETTING, text)
    with pytest.raises(GaitbenchError, match=SETTING):
        trim()


@pytest.mark.parametrize(("seconds", "times"), [(3600, 1), (0, 2)])
def test_a_short_submit_measures_the_cache_once_and_a_long_one_between_jobs_too(
    walkers, put, monkeypatch, no_mlflow, seconds, times
):
    old, calls, contents = put("outputs/old", 9), [], size_limit.contents
    monkeypatch.setenv(SETTING, "0")
    monkeypatch.setattr(size_limit, "TRIM_SECONDS", seconds)
    monkeypatch.setattr(size_limit, "contents", lambda: calls.append(1) or contents())
    submit("gei")
    assert len(calls) == times
    assert not old.exists()
    assert not contents()


def test_a_cleared_cache_gives_the_same_scores(walkers, model):
    before = submit(model(MEAN))
    assert "outputs" in run("cache").stdout
    assert cache()["bytes"].sum() > 0
    assert cache(clear=True).empty
    assert submit(model(MEAN)).equals(before)
