"""The record of gaitbench's own files, and the scratch folders and caches that are built on it."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time

import pytest

import gaitbench
from gaitbench.harness.execution.cache.size_limit import checkpoint_folder, owned
from gaitbench.harness.execution.ray.transfer import NodeCache, PackedWork, cached_digests
from gaitbench.harness.files import ownership, scratch
from gaitbench.harness.files.ownership import RECORD, OwnedFolder

KEY = "0123456789abcdef" * 2


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_only_recorded_files_and_the_folders_that_they_leave_empty_are_removed(tmp_path):
    ours = OwnedFolder(tmp_path / "ours")
    for name in ("a", "deep/er/b", "shared/c"):
        ours.write(name, b"12345")
    put(ours.root / "shared" / "notes.txt")
    (ours.root / "empty").mkdir()
    assert ours.size() == 15
    ours.remove()
    assert sorted(p.name for p in ours.root.rglob("*")) == ["empty", "notes.txt", "shared"]


def test_a_record_that_is_cut_short_or_leads_outside_does_no_harm(tmp_path):
    outside, ours = put(tmp_path / "outside" / "file"), OwnedFolder(tmp_path / "ours")
    ours.add("../outside/file", str(outside), "link/file", ".", "")
    (ours.root / "link").symlink_to(outside.parent)
    with (ours.root / RECORD).open("a") as record:
        record.write('\n["cut sho')
    ours.write("later", b"")
    ours.remove()
    assert outside.read_text() == "mine"
    assert not (ours.root / "later").exists()


def test_a_lease_takes_only_what_appears_while_it_is_held(tmp_path):
    ours = OwnedFolder(tmp_path / "ours")
    put(ours.root / "work" / "before")
    with ours.lease("work") as folder:
        put(folder / "deep" / "during")
    put(folder / "after")
    ours.remove()
    assert files(ours.root) == ["work/after", "work/before"]


def test_a_killed_process_s_scratch_is_cleared_but_not_what_was_put_there_later(home, monkeypatch):
    script = (
        "import os, time; from gaitbench.harness.files import ownership, scratch\n"
        "ownership.HEARTBEAT_SECONDS = 0.01\n"
        "with scratch.temporary() as folder:\n"
        "    (folder / 'left').touch(); time.sleep(0.5); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script], check=False)
    (left,) = home.glob(".scratch/*/left")
    monkeypatch.setattr(ownership, "LATE_SECONDS", 0)
    time.sleep(0.05)
    mine = [put(left.with_name("later")), put(home / ".scratch" / KEY / "file")]
    mine += [put(home / ".scratch" / f"{KEY}.lock")]
    os.utime(mine[0], (0, 0))  # As a copy that keeps its times has.
    with scratch.temporary():
        pass
    assert files(home) == sorted(path.relative_to(home).as_posix() for path in mine)
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_a_copy_of_a_cached_fit_is_the_user_s(home):
    fit = home / "cache" / "fits" / KEY
    owned(fit).write("fit.pickle", pickle.dumps({"state": {}}))
    copies = [shutil.copytree(fit.parent, home / "cache" / "kept") / KEY]
    copies.append(shutil.copytree(fit, fit.with_name("best")))
    assert gaitbench.cache(clear=True).empty
    assert not fit.exists()
    assert all((copy / "fit.pickle").exists() for copy in copies)


def test_a_new_fit_does_not_resume_from_files_that_outlived_the_last(home):
    fit = home / "cache" / "fits" / KEY
    with checkpoint_folder(fit) as first:
        put(first / "step-1")
    with checkpoint_folder(fit) as resumed:
        assert files(resumed) == ["step-1"]
    put(first / "step-2")
    owned(fit).remove()
    with checkpoint_folder(fit) as fresh:
        assert files(fresh) == []
    assert files(first) == ["step-2"]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_node_trims_only_what_it_received(home, monkeypatch, recorded):
    from gaitbench.harness.data.packed_walk import PackedWalk

    walk = PackedWalk(1, 64, KEY, b"frames")
    NodeCache(home, None).unpack(PackedWork(pickle.dumps(()), [KEY], {KEY: walk}))
    folder = home / "cache" / "received-1" / KEY[:2]
    if not recorded:
        next(folder.parent.glob(f"{RECORD}*")).unlink()
    assert cached_digests(home) == {KEY}
    mine = put(folder / KEY[::-1])
    monkeypatch.setenv("GAITBENCH_CACHE_GB", "0")
    cached_digests(home)
    assert files(folder) == [mine.name]


def test_folders_that_only_look_like_the_cache_s_are_not_counted_or_cleared(home):
    names = [f"fits/{KEY}/fit.pickle", f"outputs/{KEY}/values", "fits/a.removed/b", "fits/b.lock"]
    mine = [put(home / "cache" / name) for name in [*names, "huggingface/hub/model.bin", "x/file"]]
    mine.append(put(home / "cache" / "outputs" / KEY / "form.json", json.dumps({"shape": 1})))
    before = {path: path.read_text() for path in mine}
    assert gaitbench.cache().empty
    gaitbench.cache(clear=True)
    assert {path: path.read_text() for path in home.rglob("*") if path.is_file()} == before
