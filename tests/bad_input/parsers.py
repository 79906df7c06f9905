"""For each of our parsers: a valid file, how to spoil it, and how a user has it read.

Each function fills a folder, and returns a `Target`.
"""

import base64
import gzip
import hashlib
import io
import json
import pickle
import zipfile
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.readers.embedding_files import read_embeddings
from gaitbench.harness.data.readers.skeletons.joint_lines import read_joint_lines
from gaitbench.harness.data.readers.skeletons.pose_files import read_array, read_copies, read_folder
from gaitbench.harness.data.store import store_folder
from gaitbench.harness.execution.cache.outputs import OutputCache, OutputSpec
from gaitbench.harness.files import images
from gaitbench.harness.files.archives import on_disk, unpack
from gaitbench.harness.files.folders import DiskFolder, file_at
from gaitbench.harness.files.safe_pickle import load_array
from gaitbench.harness.files.video import video_frames
from gaitbench.harness.metrics.detection.average_precision import score_segmentation
from gaitbench.harness.metrics.tracking.hota_mota_idf1 import score_tracking
from gaitbench.harness.results.archive import archive_file
from gaitbench.harness.results.entries import load_entries
from gaitbench.harness.results.report.documents import documents
from gaitbench.harness.scenes import annotations, masks
from gaitbench.harness.scenes.formats import coco, mot
from gaitbench.protocols import datasets, selection
from gaitbench.protocols.competition.grading import grade
from gaitbench.protocols.competition.key import PUBLIC
from gaitbench.protocols.competition.read_export import Export
from gaitbench.protocols.competition.read_predictions import read_predictions
from gaitbench.protocols.competition.storage import CompetitionStorage
from gaitbench.protocols.protocol_file import read_protocols
from gaitbench.runner.suites import read_suite
from tests.bad_input.mutations import spoil_bytes, spoil_json, spoil_text, spoil_toml
from tests.fixtures.make_home import RUNS, first_two
from tests.harness.data import trees
from tests.harness.results.samples import store
from tests.harness.scenes import samples

TARGETS = {}


class Target(NamedTuple):
    """A `checksummed` file, however it is spoilt, must be refused or read as it was."""

    file: Path
    spoil: Callable
    read: Callable
    checksummed: bool = False


def target(make):
    TARGETS[make.__name__] = make
    return make


def rezipped(spoil, finish=lambda files: files):
    """Spoil one file in a zip, behind checksums that are right."""

    def spoil_member(data, rng):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(files))
        return trees.zipped(finish(files | {name: spoil(files[name], rng)}))

    return spoil_member


def png_chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def png_file(header, rows):
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def _image(folder, suffix, checksummed=False):
    file = samples.write(folder / f"1{suffix}", trees.encode(trees.figure(1, (40, 64)), suffix))

    def read():
        return images.as_mask(images.decode(file.read_bytes(), str(file))).tolist()

    return Target(file, spoil_bytes, read, checksummed)


TARGETS["png"] = lambda folder: _image(folder, ".png", checksummed=True)
TARGETS["tiff"] = lambda folder: _image(folder, ".tiff")
TARGETS["bmp"] = lambda folder: _image(folder, ".bmp")


@target
def png_pixels(folder):
    header = (12).to_bytes(4) + (15).to_bytes(4) + bytes([8, 0, 0, 0, 0])
    rows = np.pad(np.full((5, 4), 255, np.uint8), ((5, 5), (5, 4)))
    rows[:, 0] = np.arange(15) % 5
    file = samples.write(folder / "1.png", png_file(header, rows.tobytes()))

    def spoil(_, rng):
        if rng.random() < 0.3:
            return png_file(spoil_bytes(header, rng), rows.tobytes())
        return png_file(header, spoil_bytes(rows.tobytes(), rng))

    def read():
        ours = images.decode(file.read_bytes(), str(file))
        assert np.array_equal(ours, cv2.imread(file, cv2.IMREAD_UNCHANGED))

    return Target(file, spoil, read)


@target
def video(folder):
    file = samples.video(folder / "walk.avi", frames=3)
    return Target(file, spoil_bytes, lambda: list(video_frames(file_at(file))))


def _archive(folder, name, content, spoil=spoil_bytes, checksummed=True):
    file = samples.write(folder / name, content)

    def read():
        with store_folder.draft() as scratch:
            contents = unpack(on_disk(file, ()), scratch)
            if contents.bad or contents.unread:
                raise contents.bad or GaitbenchError(contents.unread[0])
            folders = contents.folders.values()
            return {each.where: each.read() for held in folders for each in held.files()}

    return Target(file, spoil, read, checksummed)


_MEMBERS = {"a/1.png": b"one" * 9, "../../2.png": b"two", f"/{'long' * 30}/3.png": b""}
TARGETS["zip"] = lambda folder: _archive(folder, "a.zip", trees.zipped(_MEMBERS))
TARGETS["tgz"] = lambda folder: _archive(folder, "a.tgz", trees.tarred(_MEMBERS))


@target
def tar_headers(folder):
    def spoil(data, rng):
        blocks = np.frombuffer(gzip.decompress(data), "V512").tolist()
        at = rng.choice([at for at, block in enumerate(blocks) if any(block)])
        block = bytearray(blocks[at])
        if b"ustar" in block:
            place = rng.choice([rng.randrange(124, 136), 156, 156, rng.randrange(512)])
            block[place] = rng.choice(b"\0\x80\xff-0123457xgLKS")
            block[148:156] = b"%06o\0 " % (sum(block[:148] + block[156:]) + 256)
        else:
            block = spoil_text(bytes(block).rstrip(b"\0"), rng)[:512].ljust(512, b"\0")
        return gzip.compress(b"".join([*blocks[:at], block, *blocks[at + 1 :]]))

    return _archive(folder, "a.tgz", trees.tarred(_MEMBERS), spoil, checksummed=False)


@target
def pickles(folder):
    array = np.arange(24, dtype="<u2").reshape(2, 4, 3)
    whole = samples.write(folder / "whole.pkl", pickle.dumps(array, 5))
    file = samples.write(folder / "walk.pkl", whole.read_bytes())

    def read():
        try:
            assert load_array(file_at(file)).dtype.kind in "buif"
        finally:
            assert np.array_equal(load_array(file_at(whole)), array)

    return Target(file, lambda _, r: spoil_bytes(pickle.dumps(array, r.randint(2, 5)), r), read)


def _sound_poses(poses):
    assert np.isfinite(poses.values).all()
    assert poses.values.shape[::2] == (poses.numbering.kept.sum(), 3)


@target
def pose_array(folder):
    file = samples.write(folder / "walk.npy", trees.npy(trees.skeletons(0, 2, 3)))
    return Target(file, spoil_bytes, lambda: _sound_poses(read_array(file_at(file))))


def _pose_frames(folder, suffix, content, spoil):
    file, _ = (samples.write(folder / f"{number}{suffix}", content) for number in (1, 2))
    return Target(file, spoil, lambda: _sound_poses(read_folder(DiskFolder((), str(folder)))))


_POSE = trees.skeletons(0, 1, 4)
_PEOPLE = {"people": [{"pose_keypoints_2d": _POSE.ravel().tolist()}]}
TARGETS["pose_text"] = lambda at: _pose_frames(at, ".txt", trees.pose_line(_POSE), spoil_text)
TARGETS["pose_json"] = lambda at: _pose_frames(at, ".json", _PEOPLE, spoil_json)
_YOLO = b"0 0.5 0.5 0.2 0.6 0.5 0.3 0.9 0.4 0.7 0.8\n0 0.2 0.5 0.2 0.6 0.2 0.3 0.9 0.1 0.7 0.8\n"
TARGETS["pose_yolo"] = lambda at: _pose_frames(at, ".txt", _YOLO, spoil_text)


def _pose_file(folder, name, content, spoil):
    file = samples.write(folder / name, content)
    return Target(file, spoil, lambda: _sound_poses(read_copies([file_at(file)])))


_RESULTS = [{"image_id": f"{n}.jpg", "keypoints": _POSE.ravel().tolist()} for n in (0, 0, 1)]
_TABLE = b"image_name,a_x,a_y,a_conf,b_x,b_y,b_conf\nc/1.jpg,9,8,1,7,60,1\nc/2.jpg,9,9,1,7,61,0\n"
TARGETS["alphapose"] = lambda at: _pose_file(at, "a.json", _RESULTS, spoil_json)
TARGETS["pose_table"] = lambda at: _pose_file(at, "a.csv", _TABLE, spoil_text)


@target
def joint_lines(folder):
    file = samples.write(folder / "1.txt", b"Head;0.1;0.7;2.5\nFoot-Left;0.1;-0.7;2.4\n" * 2)
    return Target(file, spoil_text, lambda: read_joint_lines(file_at(file)))


def _embeddings(folder, spoil, checksummed):
    file = folder / "mine.npz"
    labels = {"subject": ["a", "b"], "view": [0.0, 90.0], "role": [b"probe", b"gallery"]}
    np.savez_compressed(file, embeddings=np.eye(2), **labels)

    def read():
        saved = read_embeddings(file, parts_last=False)
        assert np.isfinite(saved.values).all()
        return saved.values.tolist(), saved.walks.to_dict("list")

    return Target(file, spoil, read, checksummed)


TARGETS["embeddings"] = lambda folder: _embeddings(folder, spoil_bytes, True)
TARGETS["embedding_arrays"] = lambda folder: _embeddings(folder, rezipped(spoil_bytes), False)


@target
def manifest(folder):
    for number in range(2):
        samples.write(folder / f"{number}.png", trees.encode(trees.figure(number, (90, 64))))
    text = 'path,subject,run,role,note\n0.png,ann,,gallery,"a, b"\n1.png,bo,1,probe,\n'
    file = samples.write(folder / "lab.csv", text)
    return Target(file, spoil_text, lambda: gaitbench.add_data(file, quiet=True))


_WALKS = pd.DataFrame({"subject": ["1", "2", "10"], "condition": "nm", "run": "01", "view": "c"})


@target
def split_file(folder):
    lists = {"TRAIN_SET": ["1"], "TEST_SET": ["2", "10"], "PROBE_SET": ["2-c-nm-01"]}
    file = samples.write(folder / "split.json", lists)
    return Target(file, spoil_json, lambda: datasets.with_split("gait3d", _WALKS, file))


def _sound(table, height=samples.HEIGHT, width=samples.WIDTH):
    assert np.isfinite(table[[*annotations.BOX, "area", "score"]].to_numpy()).all()
    assert (table[["width", "height", "frame"]] >= 0).all(axis=None)
    for mask in table["mask"].dropna():
        assert masks.decode(mask, height, width).sum() == masks.area(mask, height, width)
    return table


def _scenes(path, file, spoil):
    def read():
        stored = datasets.add(path)
        _sound(stored.truth(stored.items.index.tolist()))

    return Target(file, spoil, read)


@target
def labelme(folder):
    painted = base64.b64encode(trees.encode(np.eye(3, dtype=np.uint8))).decode()
    shapes = [
        samples.shape("person", group=1),
        samples.shape("person", [[1, 1], [3, 3]], "mask", 1, mask=painted),
        samples.shape("ball", [[9, 9], [12, 9]], "circle"),
        samples.shape("bag", [[1, 1], [5, 5]], "rectangle"),
    ]
    samples.image(folder / "a.png")
    return _scenes(folder, samples.drawing(folder / "a.json", *shapes), spoil_json)


@target
def scene_manifest(folder):
    samples.video(folder / "a.avi", frames=2)
    samples.drawing(folder / "a" / "1.json", samples.shape("ann"))
    file = samples.write(folder / "clips.csv", "path,annotations,role,first_frame\na.avi,a,probe,1")
    return _scenes(file, file, spoil_text)


@target
def pets(folder):
    samples.image(folder / "View_001" / "1.png")
    person = '<object id="7"><box xc="9" yc="9.5" w="4" h="8"/></object>'
    text = f'<a><frame number="0"><objectlist>{person}</objectlist></frame></a>'
    return _scenes(folder, samples.write(folder / "tracks.xml", text), spoil_text)


_SIZE = [samples.HEIGHT, samples.WIDTH]
_RUNS = [
    {"segmentation": {"size": _SIZE, "counts": [36, 1000, 500]}, "bbox": [1, 0, 32, 32]},
    {"segmentation": {"size": _SIZE, "counts": masks.encode(np.eye(*_SIZE)).decode()}},
]


@target
def coco_truth(folder):
    samples.image(folder / "7.png")
    file = samples.coco(folder / "truth.json", {"area": 100, "iscrowd": 0}, *_RUNS)
    return _scenes(file, file, spoil_json)


@target
def coco_results(folder):
    items, truth = coco.read_coco_truth(samples.coco(folder / "truth.json"))
    found = [{"image_id": 7, "category_id": 1, "score": 0.9} | each for each in _RUNS]
    file = samples.write(folder / "found.json", found)

    def read():
        score_segmentation(items, truth, _sound(coco.read_coco_results(file, items)))

    return Target(file, spoil_json, read)


@target
def mot_lines(folder):
    file = samples.write(
        folder / "gt.txt", "1,1,5,5,9,9,1,1,1\n2,1,6,5,9,9,1,1,1\n2,2,0,0,4,4,0,7,1"
    )

    def read():
        score_tracking(None, *(_sound(mot.read_mot(file, truth=side)) for side in (True, False)))

    return Target(file, spoil_text, read)


PROTOCOLS = """dataset = "lab"
complete = { subjects = 3 }
[protocols.mine]
kind = "identification"
version = 2
per = "view"
train = { subject = "first 34%" }
test = { subject = ["2..10 by 2", "not 4"] }
gallery = [{ condition = "n*", run = "1" }]
probes.nm = { condition = "nm" }
[protocols.other]
like = "mine"
description = "Again."
"""


@target
def protocol_file(folder):
    file = samples.write(folder / "mine.toml", PROTOCOLS)

    def read():
        for kind in read_protocols(file, own=True).protocols.values():
            for chosen in filter(None, (kind.train, kind.test, kind.gallery)):
                list(selection.unmatched(_WALKS, chosen))
                if selection.columns(chosen) <= set(_WALKS):
                    selection.select(_WALKS, chosen)

    return Target(file, spoil_toml, read)


@target
def suite_file(folder):
    text = """seeds = 2
needs = { cores = 1, memory = 0.5, gpus = 0, time_limit = 9 }
[[runs]]
submission = "gei"
protocols = ["walkers/*", "mine.toml"]
train_on = "walkers/per-view"
set = { weights = "a.pt", rate = 0.1 }
grid = { depth = [1, 2] }
"""
    file = samples.write(folder / "suite.toml", text)
    return Target(file, spoil_toml, lambda: read_suite(file))


def _results(folder):
    store("mine")
    gaitbench.export_results(folder / "results.zip")
    return folder / "results.zip"


@target
def results_archive(folder):
    file = _results(folder)
    return Target(file, spoil_bytes, lambda: list(map(repr, archive_file.read_archive(file))), True)


@target
def result_rows(folder):
    file = _results(folder)

    def vouched(files):
        digests = {n: hashlib.sha256(row).hexdigest() for n, row in files.items() if "/" in n}
        listing = {"format": archive_file.FORMAT, "gaitbench": "", "sha256": digests}
        return files | {archive_file.MANIFEST: json.dumps(listing)}

    def read():
        gaitbench.import_results(file, on_conflict="replace")
        json.dumps(documents(load_entries()), allow_nan=False)

    return Target(file, rezipped(spoil_json, vouched), read)


def _cache(folder, name, spoil):
    class Made:
        values, counts, seconds = np.arange(24.0).reshape(4, 2, 3), [1, 2, 1], 1.0

    place, keys = folder.parent / "home" / "outputs", ["aaaa", "bbbb", "cccc"]
    cache = OutputCache(place)
    cache.begin(OutputSpec((2, 3), "float32", 0.0, 0.0, None, ""))
    cache.add(keys, Made, "run")
    cache.commit()
    true = dict(zip(keys, map(np.array, cache.outputs(keys)), strict=True))
    saved = {path.name: path.read_bytes() for path in place.iterdir()}
    file = samples.write(folder / name, saved[name])

    def read():
        cache = OutputCache(trees.write(place, saved | {name: file.read_bytes()}))
        for key in cache.entries.keys() & true.keys():
            assert np.array_equal(cache.outputs([key])[0], true[key])

    return Target(file, spoil, read)


def _competition(folder):
    gaitbench.add_walkers(subjects=8, frames=2, views=[90], runs=[2, 0, 0], quiet=True)
    protocol = samples.write(folder / "runs.toml", RUNS)
    gaitbench.create_competition("cup", protocol, folder / "cup.zip", public=0.5, quiet=True)
    return CompetitionStorage("cup").key()


@target
def predictions(folder):
    key = _competition(folder)
    file = samples.write(folder / "mine.csv", first_two(key))

    def read():
        grade(key, read_predictions(file.read_bytes(), file.name, key.sides, key.depth), PUBLIC)

    return Target(file, spoil_text, read)


@target
def competition_export(folder):
    _competition(folder)
    file = folder / "cup.zip"

    def spoil(data, rng):
        return rng.choice([spoil_bytes, rezipped(spoil_bytes)])(data, rng)

    def read():
        with closing(Export(file)) as export:
            for walk in export.ids:
                assert export.packed(walk, 64, ()).digest == export.digest(walk, 64, ())

    return Target(file, spoil, read)


TARGETS["cache_index"] = lambda folder: _cache(folder, "index", spoil_text)
TARGETS["cache_form"] = lambda folder: _cache(folder, "form.json", spoil_json)
