"""Small data sets to add, and the slow, obvious alignment that the fast one is held against."""

import io
import pickle
import re
import tarfile
import zipfile

import cv2
import numpy as np

from gaitbench import Walk
from gaitbench.harness.progress import silent
from gaitbench.protocols.dataset_view import open_dataset_view


def figure(seed, shape=(90, 120)):
    """Return a 0/255 frame with a ragged upright figure that no other seed gives."""
    rng = np.random.default_rng(seed)
    frame = np.zeros(shape, np.uint8)
    top, left = rng.integers(2, 15), rng.integers(20, shape[1] - 40)
    for row in range(top, shape[0] - rng.integers(2, 15)):
        frame[row, left + rng.integers(6) : left + 14 + rng.integers(6)] = 255
    return frame


def encode(image, suffix=".png", options=()):
    return cv2.imencode(suffix, image, list(options))[1].tobytes()


def walk_files(folder, frames):
    """Return a walk's files by path. In CASIA-A's and CASIA-B's folders, they have those names."""
    casia = re.search(r"\d{3}/(nm|bg|cl)-\d\d/\d{3}$|\b[a-z]+/\d\d_\d$", folder, re.IGNORECASE)
    start = f"{folder}/{casia[0].replace('/', '-')}-" if casia else f"{folder}/"
    return {f"{start}{number:03d}.png": encode(frame) for number, frame in enumerate(frames, 1)}


def small_set():
    """Return the files of four CASIA-B walks of three frames each, by path."""
    files = {}
    folders = ["001/nm-01/000", "001/bg-01/090", "002/nm-01/000", "002/bg-01/090"]
    for index, folder in enumerate(folders):
        files |= walk_files(folder, [figure(10 * index + frame) for frame in range(3)])
    return files


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def content(dataset):
    """Return what must not depend on the form in which a data set came."""
    return dataset.walks.drop(columns="source").to_dict("records")


def frames_of(dataset, row=0):
    return dataset.packed([row])[0].unpack(dataset.height)


def listing(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def slow_align(frame, height=64):
    if int(frame.sum()) <= 10_000:
        return None
    rows = [index for index, row in enumerate(frame) if row.any()]
    person = frame[rows[0] : rows[-1] + 1]
    width = int(height * (person.shape[1] / person.shape[0]))
    if width == 0:
        return None
    person = cv2.resize(person, (width, height), interpolation=cv2.INTER_CUBIC)
    columns = person.sum(axis=0).tolist()
    half = sum(columns) / 2
    centre = next((x for x in range(width) if sum(columns[: x + 1]) > half), 0)
    if centre == 0:
        return None
    padded = np.pad(person, ((0, 0), (height // 2, height)))
    return padded[:, centre : centre + height]


def film(path, frames, codec="FFV1"):
    """Write colour or grey frames as a video. The default codec loses nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = None
    for frame in frames:
        size = frame.shape[1::-1]
        writer = writer or cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*codec), 25, size)
        writer.write(frame if frame.ndim == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def filmed(masks, *, noise=4, clothes=(120, 50, 40), seed=0):
    """Return masks as a person in front of a mottled wall, with a camera's noise."""
    rng = np.random.default_rng(0)
    wall = cv2.resize(rng.uniform(110, 190, (9, 12, 3)), masks[0].shape[::-1])
    rng = np.random.default_rng(seed)
    frames = (np.where(mask[..., None], clothes, wall) for mask in masks)
    return [np.uint8(np.clip(f + rng.normal(0, noise, f.shape), 0, 255)) for f in frames]


def overlap(found, truth):
    """Return the intersection over union of two stacks of masks."""
    found, truth = np.asarray(found) > 0, np.asarray(truth) > 0
    return (found & truth).sum() / (found | truth).sum()


def skeletons(seed, frames=3, joints=17):
    """Return poses that no other seed gives, and that text holds exactly."""
    return np.random.default_rng(seed).integers(1, 64, (frames, joints, 3)) / (1, 1, 64)


def pose_line(pose):
    """Return a frame's pose as Gait3D and GREW write it, after the size of its picture."""
    return ",".join(map(str, [120, 90, *pose.ravel()])).encode()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def given(name, inputs, row=0, height=64):
    """Return a stored walk as a model that lists these inputs gets it, on another machine."""
    walks = open_dataset_view(name, silent).walks_with(height, tuple(inputs))
    (packed,) = pickle.loads(pickle.dumps(walks.packed([row])))
    assert packed.frames == walks.walks["frames"][row]
    return Walk(packed.unpack(height * 44 // 64), 0, packed.inputs.values())
