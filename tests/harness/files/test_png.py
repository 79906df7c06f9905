import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files.images import decode
from tests.harness.data.trees import encode, figure


def png_file(width, height, deflated, piece=2**20, interlace=0):
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, interlace))]
    chunks += [(b"IDAT", deflated[i : i + piece]) for i in range(0, len(deflated), piece)]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in [*chunks, (b"IEND", b"")]
    )


def libpng(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)


@settings(max_examples=400)
@given(
    shape=st.tuples(st.integers(1, 14), st.integers(1, 14)),
    filters=st.lists(st.integers(0, 4), min_size=1, max_size=5),
    specks=st.integers(0, 5),
    seed=st.integers(0, 9999),
)
def test_any_filters_over_any_residuals_decode_as_libpng_does(shape, filters, specks, seed):
    rng = np.random.default_rng(seed)
    residuals = np.zeros(shape, np.uint8)
    residuals.flat[rng.integers(residuals.size, size=specks)] = rng.choice([1, 128, 255], specks)
    rows = np.column_stack([rng.choice(filters, shape[0]), residuals]).astype(np.uint8)
    data = png_file(shape[1], shape[0], zlib.compress(rows.tobytes()), piece=7)
    np.testing.assert_array_equal(decode(data, "f.png"), libpng(data))


def test_an_interlaced_file_is_decoded():
    # Adam7 sends a 2x2 picture as its top left pixel, its top right pixel, then its second row.
    data = png_file(2, 2, zlib.compress(bytes([0, 10, 0, 20, 0, 30, 40])), interlace=1)
    assert decode(data, "f.png").tolist() == [[10, 20], [30, 40]]


@pytest.mark.parametrize("image", [figure(0), np.dstack([figure(0)] * 3)], ids=["grey", "colour"])
def test_no_cut_or_changed_byte_goes_unnoticed(image, capfd):
    data = encode(image, options=[cv2.IMWRITE_PNG_COMPRESSION, 9])
    for place in range(len(data)):
        changed = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        for broken in (data[:place], changed):
            with pytest.raises(GaitbenchError, match=r"Can't decode walk/7\.png"):
                decode(broken, "walk/7.png")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "deflated",
    [
        zlib.compress(bytes(5)),
        zlib.compress(bytes(10**6)),
        zlib.compress(bytes([5, 0, 0, 0, 0, 0])),
        zlib.compress(bytes(6))[:-1] + b"\x07",
        zlib.compress(bytes(6))[:-4],
    ],
    ids=["too few rows", "too many rows", "unknown filter", "wrong sum", "no sum"],
)
def test_bad_pixel_data_in_whole_chunks_is_refused(deflated):
    with pytest.raises(GaitbenchError, match="pixel data"):
        decode(png_file(2, 2, deflated), "f.png")


@pytest.mark.parametrize(
    "data", [png_file(60_000, 60_000, b""), b"P5 9000 10 255 ", b"P5 60000 60000 255 "]
)
def test_a_huge_picture_is_refused_from_its_header(data):
    with pytest.raises(GaitbenchError, match="8192"):
        decode(data, "f")


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("suffix", [".jpg", ".bmp", ".tif", ".webp"])
def test_other_formats_cut_short_are_refused(suffix):
    data = encode(figure(0), suffix)
    with pytest.raises(GaitbenchError, match="Can't decode f"):
        decode(data[: len(data) * 3 // 4], "f")
