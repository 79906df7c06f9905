"""Small files that claim to be huge, or would grow so.

A case has the command, the files in its folder, and what the refusal must say.
"""

import bz2
import gzip
import io
import json
import pickle
import struct
import tarfile
import zipfile
from functools import cache, reduce

import numpy as np

from tests.bad_input.parsers import png_file
from tests.harness.data.trees import encode, figure, npy, tarred, zipped

FRAME = "001/nm-01/090/1.png"
LAB = "data add lab.csv"
SIDES = 60_000


def listed(name, content):
    return {"lab.csv": f"path,subject\n{name},ann", name: content}


def png():
    return png_file(struct.pack(">II5B", SIDES, SIDES, 8, 0, 0, 0, 0), bytes(SIDES + 1))


def bmp():
    small = encode(figure(0), ".bmp")
    return small[:18] + struct.pack("<ii", SIDES, SIDES) + small[26:]


def avi(folder, side=48, frames=3):
    from tests.harness.scenes.samples import video

    data = bytearray(video(folder / "walk.avi", 3, (48, 48)).read_bytes())
    data = data.replace(struct.pack(">BHH", 8, 48, 48), struct.pack(">BHH", 8, side, side))
    data = data.replace(struct.pack("<II", 48, 48), struct.pack("<II", side, side))
    struct.pack_into("<I", data, data.index(b"strh") + 40, frames)
    return listed("walk.avi", data)


@cache
def zeros():
    return zipped({FRAME: bytes(2**25)})


def understated(name="a.json"):
    """A zip whose member claims 9 bytes, and holds two gigabytes in bzip2's blocks of zeros."""
    data = bytearray(zipped({name: bz2.compress(bytes(2**20)) * 2000}, zipfile.ZIP_STORED))
    for start in (data.index(b"PK\3\4") + 8, data.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", data, start, zipfile.ZIP_BZIP2)
        struct.pack_into("<I", data, start + 14, 9)
    return data


def tar_claiming(kind, size):
    header = tarfile.TarInfo("._a")
    header.type, header.size = kind, size
    first = tarfile.TarInfo(FRAME).tobuf()
    content = gzip.compress(bytes(2**20)) * max(size >> 20, 0)
    return gzip.compress(first + header.tobuf(tarfile.GNU_FORMAT)) + content


def array_claiming(*shape, dtype="<f4"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def npz(embeddings, compression=zipfile.ZIP_STORED):
    return {"a.npz": zipped({"embeddings.npy": embeddings, "subject.npy": npy([1])}, compression)}


def huge_pickle():
    return pickle.dumps(np.zeros((77, 8, 8), "u1"), 2).replace(b"KM", b"J\xff\xff\xff\x7f")


def coco(segmentation, side=100):
    found = {"image_id": 1, "category_id": 1, "score": 1, "segmentation": segmentation}
    images = [{"id": 1, "height": side, "width": side}]
    truth = {"images": images, "annotations": [found], "categories": [{"id": 1}]}
    return {"truth.json": json.dumps(truth), "found.json": json.dumps([found])}


def pets(text):
    return {"a.xml": text, "View_001/1.png": encode(figure(0))}


def entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return pets(f'<!DOCTYPE a [<!ENTITY e0 "ha">{levels}]><a><objectlist>&e10;</objectlist></a>')


def boxes(line, count):
    return {"gt.txt": "".join(line.format(n + 1) + ",1,1,9,9\n" for n in range(count))}


ZIGZAG = [-30_000, -30_000, 30_000, 30_000] * 5000
COCO, MOT = "score found.json --truth truth.json", "score gt.txt --truth gt.txt"
ZIP, TAR, NPZ, SUITE = "data add a.zip", "data add a.tgz", "score a.npz", "run a.toml"
CASES = {
    "png": ("data add .", lambda _: {FRAME: png()}, "60000 x 60000 pixels"),
    "bmp": (LAB, lambda _: listed("a.bmp", bmp()), "over 8192 pixels a side"),
    "video's frames": (LAB, lambda at: avi(at, side=16_000), "over 8192 pixels a side"),
    "video's length": (LAB, lambda at: avi(at, frames=10**9), "20,000 frames a walk"),
    "playlist": (
        LAB,
        lambda at: avi(at) | listed("a.avi", "ffconcat version 1.0\n" + "file walk.avi\n" * 9),
        "such as a playlist",
    ),
    "frames": (
        LAB,
        lambda _: listed("a.npy", npy(np.zeros((20_001, 8, 8), "u1"))),
        "20,000 frames a walk",
    ),
    "zip": (ZIP, lambda _: {"a.zip": zeros()}, "over 1000 times"),
    "zip in zip": (ZIP, lambda _: {"a.zip": zipped({"b.zip": zeros()})}, "over 1000 times"),
    "zip in bzip2": (ZIP, lambda _: {"a.zip": understated()}, "compressed by a method"),
    "nested zips": (
        ZIP,
        lambda _: reduce(lambda files, _: {"a.zip": zipped(files)}, range(50), {FRAME: b""}),
        "nested over 4 archives",
    ),
    "tar": (
        "data add a.tbz2",
        lambda _: {"a.tbz2": tarred({FRAME: bytes(2**21)}, "bz2")},
        "over 1000 times",
    ),
    "tar's header": (TAR, lambda _: {"a.tgz": tar_claiming(b"L", 2**31)}, "damaged"),
    "tar that loops": (TAR, lambda _: {"a.tgz": tar_claiming(b"0", -512)}, "damaged"),
    "name": (
        ZIP,
        lambda _: {"a.zip": zipped({FRAME.replace("1.", "1" * 60_000 + "."): b""})},
        "too long for a file",
    ),
    "pickle's shape": (LAB, lambda _: listed("a.pkl", huge_pickle()), "damaged"),
    "pickle's memo": (LAB, lambda _: listed("a.pkl", b"Nr\0\0\0\2."), "damaged"),
    "pickle's depth": (LAB, lambda _: listed("a.pkl", b"}N" + b"\x85" * 10**6 + b"Ns."), "steps"),
    "npy": (LAB, lambda _: listed("a.npy", array_claiming(10**9, 64, 44)), "cut short"),
    "npz's shape": (NPZ, lambda _: npz(array_claiming(10**6, 10**6)), "not a whole .npz"),
    "npz's empty text": (NPZ, lambda _: npz(array_claiming(10**12, dtype="<U0")), "not a whole"),
    "npz of zeros": (
        NPZ,
        lambda _: npz(npy(np.zeros((16, 2**22), "u1")), zipfile.ZIP_DEFLATED),
        "over 1000 times",
    ),
    "embedding": (NPZ, lambda _: npz(npy(np.ones((1, 2**22 + 1), "u1"))), "4,194,304 values"),
    "csv line": (LAB, lambda _: {"lab.csv": "path,subject," + "é" * 10**7}, "100,000 bytes"),
    "csv lines": (LAB, lambda _: {"lab.csv": "path,subject" + "\n" * 10**7}, "4,000,000 lines"),
    "csv columns": (
        LAB,
        lambda _: {"lab.csv": f"path,subject,{str([*range(9000)])[1:-1]}" + "\na,b" * 10**5},
        "200 columns",
    ),
    "image of coco": (COCO, lambda _: coco([[0, 0, 9, 0, 9, 9]], SIDES), "equal to 8192"),
    "polygon's reach": (COCO, lambda _: coco([[0, 0, 1e12, 0, 9, 9]]), "equal to 32768"),
    "polygon's outline": (COCO, lambda _: coco([ZIGZAG]), "1,000,000 pixels long"),
    "rle's size": (COCO, lambda _: coco({"size": [SIDES] * 2, "counts": [0]}), "mask of size"),
    "rle's runs": (COCO, lambda _: coco({"size": [100] * 2, "counts": [0, 2**60]}), "no mask"),
    "many faults": (COCO, lambda _: coco([["x"] * 10**6]), "valid number"),
    "deep json": (COCO, lambda _: {"truth.json": "[" * 10**6}, "is not JSON"),
    "deep split": (
        "data add . --layout gait3d --split a.json",
        lambda _: {"0001/camid0_videoid2/seq0/human_crop_f1.png": b"", "a.json": "[" * 10**6},
        "is no split file",
    ),
    "boxes a frame": (MOT, lambda _: boxes("1,{}", 20_000), "2,000 boxes"),
    "tracks": (MOT, lambda _: boxes("{0},{0}", 20_000), "50,000,000 pairs"),
    "xml entities": ("data add a.xml", lambda _: entities(), "DOCTYPE"),
    "deep xml": (
        "data add a.xml",
        lambda _: pets("<objectlist>" + '<frame number="0">' * 10**5 + "</frame>" * 10**5),
        "nested over 32",
    ),
    "deep toml": (SUITE, lambda _: {"a.toml": "a = " + "[" * 10**5}, "nested over 32"),
    "toml's key": (SUITE, lambda _: {"a.toml": "a." * 10**5 + "a = 1"}, "nested over 32"),
    "toml's size": (SUITE, lambda _: {"a.toml": "#" * 2**23}, "over 4 MiB"),
    "suite's grid": (
        SUITE,
        lambda _: {
            "a.toml": "[[runs]]\nsubmission = 'gei'\n"
            + "".join(f"grid.a{n} = [1, 2]\n" for n in range(60))
        },
        "Split it into 1,000s",
    ),
    "export": (
        "predict gei a.zip a.csv",
        lambda _: {"a.zip": understated("competition.json")},
        "damaged",
    ),
    "results": ("import a.zip", lambda _: {"a.zip": understated()}, "unsupported compression"),
}
