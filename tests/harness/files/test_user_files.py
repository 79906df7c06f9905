"""A user's files in the home and in export folders outlive what gaitbench does around them."""

import os
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import dataset_info
from gaitbench.harness.results.misses import keep
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from tests.driving import MEAN, submit

OLD_HOME = Path(__file__).parents[2] / "fixtures" / "home-0.1.0.tar.xz"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def drop_notes(folder):
    """Put a file of the user's into a folder and into each one under it."""
    notes = [place / "notes.txt" for place in [folder, *folder.rglob("*")] if place.is_dir()]
    for path in notes:
        path.write_text("mine")
    return dict.fromkeys(notes, b"mine")


def add_twice_and_remove(download):
    before = contents(download)
    first = gaitbench.add_data(download)
    assert first["name"].tolist() == [download.name]
    assert contents(download).items() > before.items()
    assert gaitbench.add_data(download).equals(first)
    gaitbench.remove_data(download.name)
    assert contents(download) == before
    assert gaitbench.list_data().empty


def test_a_download_in_its_data_set_s_own_folder_is_untouched(home):
    spec = Walkers(subjects=2, views=(90,), frames=8)
    write_casia_b_tree(home / "data" / "casia-b", spec)
    add_twice_and_remove(home / "data" / "casia-b")


def test_stored_pictures_are_not_read_as_part_of_the_download_around_them(home):
    write_casia_b_tree(home / "data" / "casia-b", Walkers(subjects=2, views=(90,), frames=8))
    gaitbench.add_data(home / "data" / "casia-b")
    assert keep("casia-b", "a" * 32 + ".jpg", Path.touch)
    gaitbench.add_data(home / "data" / "casia-b")
    assert dataset_info("casia-b").stray_images == 0
    assert len(list(home.rglob("*.jpg"))) == 1  # The data is the same, so its pictures stay.


def test_a_tree_of_walkers_is_written_again_but_not_over_an_edit(tmp_path):
    spec = Walkers(subjects=1, views=(90,), frames=8)
    for _ in range(2):
        write_casia_b_tree(tmp_path / "tree", spec)
    (frame := next(tmp_path.rglob("*.png"))).write_text("mine")
    with pytest.raises(GaitbenchError, match="holds another picture"):
        write_casia_b_tree(tmp_path / "tree", spec)
    assert frame.read_text() == "mine"


def test_real_casia_a_in_its_own_folder_is_untouched(home, casia_a):
    add_twice_and_remove(shutil.copytree(casia_a, home / "data" / "casia-a"))


def test_a_folder_of_the_user_s_is_no_data_set(home):
    (home / "data" / "lab").mkdir(parents=True)
    (home / "data" / "lab" / "info.json").write_text('{"camera": 1}')
    assert gaitbench.list_data().empty
    with pytest.raises(GaitbenchError, match="no data set named lab"):
        gaitbench.remove_data("lab")
    with pytest.raises(GaitbenchError, match=r"info\.json is not a file of gaitbench's"):
        gaitbench.add_walkers("lab", subjects=2, views=(90,), frames=8)
    assert list(contents(home / "data" / "lab").values()) == [b'{"camera": 1}']


def test_an_old_home_s_data_and_cache_are_removed_around_the_user_s_files(home, tmp_path):
    with tarfile.open(OLD_HOME) as archive:
        archive.extractall(tmp_path, filter="data")
    mine = drop_notes(home / "data") | drop_notes(home / "cache")
    assert len(gaitbench.cache()) == 4
    assert gaitbench.cache(clear=True).empty
    for name in ("lab", "mot", "walkers"):
        gaitbench.remove_data(name)
    left = contents(home / "data") | contents(home / "cache")
    assert {path: content for path, content in left.items() if content} == mine  # Locks are empty.


def test_another_program_s_cache_outlives_trimming_and_clearing(walkers, model, home, monkeypatch):
    (home / "cache" / "huggingface" / "hub").mkdir(parents=True)
    mine = drop_notes(home / "cache" / "huggingface")
    monkeypatch.setenv("GAITBENCH_CACHE_GB", "0")
    submit(model(MEAN))
    assert gaitbench.cache().empty
    gaitbench.cache(clear=True)
    assert contents(home / "cache" / "huggingface") == mine


def test_a_picture_of_the_user_s_is_not_taken_for_a_contact_sheet(walkers, home):
    ours = gaitbench.show_data("walkers").sheet
    assert gaitbench.show_data("walkers").sheet == ours
    ours.write_bytes(ours.read_bytes() + b"drawn on")
    mine = contents(home / "sheets")[ours]
    second = gaitbench.show_data("walkers").sheet
    assert second.exists()
    gaitbench.remove_data("walkers")
    assert not second.exists()
    assert ours.read_bytes() == mine


@pytest.fixture
def scored(walkers, model):
    submit(model(MEAN))


def test_an_edited_table_is_never_lost(scored, model, tmp_path):
    files = gaitbench.export(tmp_path / "paper")["file"].tolist()
    (table,) = tmp_path.glob("paper/*/ranking.tex")
    table.write_text(edited := table.read_text() + "% mine")
    assert gaitbench.export(tmp_path / "paper")["file"].tolist() == files
    assert table.read_text() == edited

    submit(model(MEAN.replace("MeanSilhouette", "Brightest").replace(".mean(", ".max(")))
    before = contents(tmp_path / "paper")
    with pytest.raises(GaitbenchError, match=r"ranking\.tex was edited"):
        gaitbench.export(tmp_path / "paper")
    assert contents(tmp_path / "paper") == before

    kept = table.rename(table.with_name("mine.tex"))
    gaitbench.export(tmp_path / "paper")
    assert "Brightest" in table.read_text()
    assert "Brightest" in table.with_suffix(".md").read_text()
    assert kept.read_text() == edited


@pytest.mark.parametrize("site", [False, True])
def test_the_last_result_leaves_an_export_when_it_is_withdrawn(scored, tmp_path, site):
    folder = tmp_path / "out"
    gaitbench.export(folder, site=site)
    mine = drop_notes(folder)
    with pytest.raises(GaitbenchError, match="no such results"):
        gaitbench.export(folder, "a-typo", site=site)
    assert any(b"MeanSilhouette" in content for content in contents(folder).values())
    gaitbench.withdraw("MeanSilhouette")
    gaitbench.export(folder, site=site)
    left = contents(folder)
    assert left.items() >= mine.items()
    assert not any(b"MeanSilhouette" in content for content in left.values())
    assert (folder / "index.html").exists() if site else left == mine


def test_tables_with_no_record_are_named_and_a_renamed_copy_is_left(scored, tmp_path):
    gaitbench.export(tmp_path / "paper")
    (place,) = (tmp_path / "paper").glob("walkers*")
    mine = contents(shutil.copytree(place, place.with_name(f"submitted-{place.name}")))
    (place / ".gaitbench-files").unlink()
    gaitbench.withdraw("MeanSilhouette")
    with pytest.raises(GaitbenchError, match="no record of"):
        gaitbench.export(tmp_path / "paper")
    shutil.rmtree(place)
    gaitbench.export(tmp_path / "paper")
    assert contents(tmp_path / "paper") == mine


def test_a_database_of_the_user_s_is_left_as_it_is(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "results.db")) as database:
        database.execute("CREATE TABLE mine (note)")
    before = contents(home)
    with pytest.raises(GaitbenchError, match="another program"):
        gaitbench.results()
    assert contents(home) == before


def test_a_site_from_the_first_release_is_updated_unless_it_was_edited(scored, tmp_path):
    (site := tmp_path / "site").mkdir()
    for name in ("index.html", "withdrawn.html", "CNAME"):
        (site / name).write_text("old")
    (site / ".gaitbench-site").write_text("index.html\nwithdrawn.html")
    os.utime(site / "withdrawn.html", (2**32, 2**32))
    with pytest.raises(GaitbenchError, match=r"withdrawn\.html has changed"):
        gaitbench.export(site, site=True)
    os.utime(site / "withdrawn.html", (0, 0))
    gaitbench.export(site, site=True)
    assert [path.name for path, text in contents(site).items() if text == b"old"] == ["CNAME"]


def test_a_named_picture_replaces_only_an_unchanged_one_of_ours(walkers, tmp_path):
    path = tmp_path / "out.png"
    writers = [
        lambda: gaitbench.show_data("walkers", sheet=path),
        lambda: gaitbench.picture("walkers/segmentation", path, frame=0),
    ]
    for write in writers:
        write()
    path.write_bytes(edited := path.read_bytes() + b"drawn on")
    for write in writers:
        with pytest.raises(GaitbenchError, match=r"out\.png exists"):
            write()
    assert path.read_bytes() == edited


def test_an_archive_from_elsewhere_is_kept_beside_the_new_one(scored, tmp_path, capsys):
    path = tmp_path / "results.zip"
    for _ in range(2):
        gaitbench.export_results(path)
    assert list(tmp_path.glob("*.zip")) == [path]
    with tarfile.open(OLD_HOME) as archive:
        path.write_bytes(theirs := archive.extractfile("results.zip").read())
    gaitbench.export_results(path)
    assert path.read_bytes() != theirs
    assert (tmp_path / "results+2.zip").read_bytes() == theirs
    assert "results+2.zip" in capsys.readouterr().err
