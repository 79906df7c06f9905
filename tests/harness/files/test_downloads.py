import gzip
import io
import random
import tarfile
import zipfile

import numpy as np
import pytest

from gaitbench.harness.data.store.dataset import dataset_names
from gaitbench.harness.errors import GaitbenchError
from gaitbench.protocols.datasets import add
from gaitbench.protocols.datasets.walkers import MARKER
from tests.harness.data.trees import (
    content,
    encode,
    figure,
    frames_of,
    listing,
    slow_align,
    small_set,
    tarred,
    under,
    walk_files,
    write,
    zipped,
)

FILES = small_set()
LITTER = {
    "__MACOSX/001/nm-01/000/009.png": b"resource fork",
    "001/nm-01/000/._001.png": b"resource fork",
    "001/nm-01/000/Thumbs.db": b"thumbnails",
    "README.txt": b"Hello",
}


def subject(number, *, bare=False):
    mine = {name: data for name, data in FILES.items() if name.startswith(number)}
    return {name[4:]: data for name, data in mine.items()} if bare else mine


PER_SUBJECT = {f"{number}.tar.gz": tarred(subject(number)) for number in ("001", "002")}
DOWNLOADS = {
    "wrapped folder": under("d/silh/silh", FILES | LITTER),
    "zip": {"d.ZIP": zipped(under("silh", FILES | LITTER))},
    "zip from Windows": {"d.zip": zipped({n.replace("/", "\\"): d for n, d in FILES.items()})},
    "shuffled zip": {"d.zip": zipped(dict(random.Random(0).sample(list(FILES.items()), 12)))},
    "zip with no suffix": {"download": zipped(FILES)},
    "tar": {"d.tar": tarred(under(".", FILES | LITTER), "")},
    "tar.gz": {"d.tar.gz": tarred(FILES)},
    "tar.xz": {"d.tar.xz": tarred(FILES, "xz")},
    "a tar per subject": under("d", PER_SUBJECT),
    "a tar per subject in a zip": {"d.zip": zipped(under("silh", PER_SUBJECT))},
    "zips named for their subjects in a tar": {
        "d.tgz": tarred({f"{n}.zip": zipped(subject(n, bare=True)) for n in ("001", "002")})
    },
    "archives beside their unpacked copy": under("d", PER_SUBJECT | FILES),
}


@pytest.fixture
def download(tmp_path):
    """Write files, and return the one folder or archive at their top."""
    return lambda files: next(write(tmp_path / "downloads", files).iterdir())


@pytest.fixture
def plain(tmp_path):
    return content(add(write(tmp_path / "plain", FILES), name="plain"))


@pytest.mark.parametrize("files", DOWNLOADS.values(), ids=DOWNLOADS)
def test_every_form_of_download_gives_the_same_walks_and_is_untouched(download, plain, files, home):
    path = download(files)
    before = listing(path.parent)
    dataset = add(path)
    assert (dataset.name, content(dataset), dataset.info.notes()) == ("casia-b", plain, [])
    assert listing(path.parent) == before
    assert not list((home / "data/.drafts").iterdir())


@pytest.mark.parametrize(
    ("folder", "name", "labels"),
    [
        ("FYC/45_3", "casia-a", ["fyc", "nm", "3", "45"]),
        ("007/CL-02/018", "casia-b", ["007", "cl", "02", "018"]),
        ("007/007/Fq01", "casia-c", ["007", "fq", "01", "090"]),
    ],
)
def test_each_layout_is_recognised_and_labelled(download, folder, name, labels):
    dataset = add(download(walk_files(f"d/{folder}", [figure(1)])))
    assert (dataset.name, dataset.info.layout, dataset.info.synthetic) == (name, name, False)
    assert dataset.walks.loc[0, ["subject", "condition", "run", "view"]].tolist() == labels


def test_a_walk_split_over_nested_folders_is_one_walk(download):
    frames = [figure(seed) for seed in range(3)]
    names = ["d/040/040/fs00/1.png", "d/040/fs00/2.png", "d/040/040/fs00/3.png"]
    dataset = add(download(dict(zip(names, map(encode, frames), strict=True))))
    np.testing.assert_array_equal(frames_of(dataset), list(map(slow_align, frames)))


def test_two_different_copies_of_a_walk_are_not_merged(download):
    files = walk_files("d/old/001/fn00", [figure(1)]) | walk_files("d/new/001/fn00", [figure(2)])
    with pytest.raises(GaitbenchError, match=r"new/001/fn00/001\.png and .*old/.* both frame 1"):
        add(download(files))


def test_linked_folders_are_followed_and_loops_end(tmp_path, plain):
    real, root = write(tmp_path / "real", FILES), tmp_path / "links"
    root.mkdir()
    for link, target in {
        root / "001": real / "001",
        root / "002": real / "002",
        root / "up": tmp_path,
        real / "001/back": root,
        real / "001/here": real / "001",
        real / "001/other": real / "002",
        real / "002/other": real / "001",
    }.items():
        link.symlink_to(target)
    assert content(add(root)) == plain


def test_a_dead_link_is_reported(download):
    root = download(under("d", FILES))
    (root / "003").symlink_to("unmounted")
    assert add(root).info.notes() == [f"{root}/003 is a dead link, or no ordinary file."]


def test_a_link_to_itself_is_named(download):
    root = download(under("d", FILES))
    (root / "003").symlink_to("003")
    with pytest.raises(GaitbenchError, match=r"Can't read .*d/003"):
        add(root)


def test_images_that_fit_no_walk_are_reported(download):
    root = download(under("d", FILES | walk_files("003/nm-1/000", [figure(1)] * 2)))
    assert add(root).info.notes() == [
        f"Left out 2 images outside the casia-b layout, such as in {root}/003/nm-1/000."
    ]


def test_two_layouts_in_one_folder_are_both_named(download):
    with pytest.raises(GaitbenchError, match=r"(?s)more than one.*casia-b.*casia-c.*001/fn00"):
        add(download(under("d", FILES | walk_files("c/001/fn00", [figure(1)]))))


def test_an_unknown_layout_is_shown_beside_the_known_ones(download):
    with pytest.raises(GaitbenchError, match=r"(?s)like .*d/ann/001\.png.*casia-c: 001/fn00"):
        add(download(walk_files("d/ann", [figure(1)])))


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(GaitbenchError, match=r"no folder or file at .*nowhere"):
        add(tmp_path / "nowhere")


@pytest.mark.parametrize("pack", [lambda files: under("d", files), lambda f: {"d.zip": zipped(f)}])
def test_a_generated_tree_is_marked_synthetic(download, pack):
    assert add(download(pack(under("inner", FILES | {MARKER: b""})))).info.synthetic


def encrypted():
    data = bytearray(zipped(FILES))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)} if depth > 1 else FILES)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


TAR = tarred({"a.txt": b"x" * 512} | FILES, "")
BAD_ARCHIVES = {
    "encrypted": ("d.zip", encrypted(), "encrypted. Unpack it first"),
    "RAR": ("d.rar", b"Rar!\x1a\x07\x00", "RAR archive.* Unpack it first"),
    "7z": ("d.7z", b"7z\xbc\xaf\x27\x1c", "7z archive.* Unpack it first"),
    "RAR in a zip": ("d.zip", zipped({"a.rar": b"Rar!"}), "a.rar is a RAR archive"),
    "cut zip": ("d.zip", zipped(FILES)[:-100], "cut short"),
    "changed zip": ("d.zip", flipped(zipped(FILES, zipfile.ZIP_STORED), 200), "damaged"),
    "cut tar.gz": ("d.tar.gz", tarred(FILES)[:-300], "cut short"),
    "tar.gz with a wrong checksum": ("d.tgz", flipped(gzip.compress(TAR), -6), "damaged"),
    "tar cut between members": ("d.tar", TAR[:1024], "cut short"),
    "tar cut inside a member": ("d.tar", TAR[:1600], "cut short"),
    "tar with a bad header": ("d.tar", flipped(TAR, 1030), "damaged"),
    "cut inner tar": ("d.zip", zipped({"001.tgz": tarred(FILES)[:-300]}), "001.tgz is cut short"),
    "web page": ("d.zip", b"<html>Sign in</html>", "not a zip or tar archive"),
    "empty file": ("d.zip", b"", "cut short"),
    "too deep": ("d.zip", nested(5), "nested over 4"),
    "bomb": ("d.tar.bz2", tarred({"a": bytes(10**6)}, "bz2"), "expands to over"),
    "bomb in two steps": (
        "d.zip",
        zipped({"a.zip": zipped({str(n): bytes(10**5) for n in range(100)})}),
        "expands to over",
    ),
}


@pytest.mark.parametrize(("name", "data", "cause"), BAD_ARCHIVES.values(), ids=BAD_ARCHIVES)
def test_an_archive_that_cannot_be_read_is_named_with_the_cause(download, home, name, data, cause):
    with pytest.raises(GaitbenchError, match=f"{name}.*{cause}"):
        add(download({name: data}))
    assert dataset_names() == []
    assert not list((home / "data/.drafts").iterdir())


def test_a_rar_beside_readable_walks_is_reported(download):
    (note,) = add(download(under("d", FILES | {"003.rar": b"Rar!"}))).info.notes()
    assert "003.rar is a RAR archive" in note


def test_an_encrypted_zip_beside_its_unpacked_folder_is_reported(download, plain):
    dataset = add(download(under("d", under("silh", FILES) | {"silh.zip": encrypted()})))
    (note,) = dataset.info.notes()
    assert "silh.zip is encrypted" in note
    assert content(dataset) == plain


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("x.mp4", b"\0\0\0 ftyp", "one video.*manifest"),
        ("x.mat", b"MATLAB 5.0", "a MATLAB file.*gaitbench score"),
        ("x.npz", zipped({"a.npy": b""}), "a file of arrays"),
        ("x.pdf", b"%PDF", "no zip or tar archive, manifest"),
    ],
)
def test_a_file_that_is_no_data_set_is_named_for_what_it_is(download, name, data, cause):
    with pytest.raises(GaitbenchError, match=f"{name} is {cause}"):
        add(download({name: data}))


def test_a_tars_header_limit_needs_no_hook_that_newer_pythons_skip(download, monkeypatch):
    parse = tarfile.TarInfo.frombuf.__func__

    def from_tar_file(cls, tar):  # Like theirs, this doesn't call a subclass's `frombuf`.
        header = parse(cls, tar.fileobj.read(512), tar.encoding, tar.errors)
        header.offset = tar.fileobj.tell() - 512
        return header._proc_member(tar)

    monkeypatch.setattr(tarfile.TarInfo, "fromtarfile", classmethod(from_tar_file))
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", pax_headers={"comment": "a" * 40_000}) as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    with pytest.raises(GaitbenchError, match="damaged"):
        add(download({"d.tar": buffer.getvalue()}))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_names_in_an_archive_reach_nothing_outside_the_store(download, tmp_path, pack):
    names = [f"{tmp_path}/escaped.txt", *(f"{'../' * up}escaped.txt" for up in range(1, 5))]
    assert len(add(download({"d": pack(FILES | dict.fromkeys(names, b"x"))})).walks) == 4
    assert not list(tmp_path.rglob("escaped.txt"))


def test_a_frame_that_is_a_link_in_a_tar_is_not_silently_lost(download, tmp_path):
    root = download(under("d", FILES))
    walk = root / "001/nm-01/000"
    (walk / "004.png").hardlink_to(walk / "001-nm-01-000-003.png")
    with tarfile.open(tmp_path / "d.tar", "w") as archive:
        archive.add(root, "d")
    with pytest.raises(GaitbenchError, match=r"holds a link, d/001/nm-01/000/004\.png"):
        add(tmp_path / "d.tar")


def test_an_empty_folder_in_an_archive_is_an_empty_walk(download):
    assert add(download({"d.zip": zipped(FILES | {"003/nm-01/000/": b""})})).info.empty_walks == 1


def test_a_compressed_tar_is_read_once(download, monkeypatch):
    rewinds = []
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda reader: rewinds.append(reader))
    padding = {f"{number}.txt": random.Random(number).randbytes(70_000) for number in range(9)}
    assert len(add(download({"d.tgz": tarred(padding | dict(reversed(FILES.items())))})).walks) == 4
    assert rewinds == []
