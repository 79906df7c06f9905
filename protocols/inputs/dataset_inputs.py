"""The inputs that a model may read, and which of them a data set has."""

from functools import partial

from ...harness.data.modalities import colour as colour_store
from ...harness.data.packed_walk import PackedInput
from ...harness.data.preview.input_sheet import Shown
from ...harness.data.store.dataset import Dataset
from ...harness.data.store.info import Info
from ...harness.errors import GaitbenchError
from ...harness.progress import Progress
from ..datasets import generated
from .synchronise import Input

KINDS = ("silhouettes", "masks", "rgb", "pose")


def declared(inputs: tuple[str, ...]) -> tuple[str, ...]:
    """Return the kinds that a model is sent. Masks and colour come with their silhouettes."""
    if unknown := sorted(set(inputs) - set(KINDS)):
        raise GaitbenchError(
            f"The model lists {unknown[0]!r} in its `inputs`. Pick among: {', '.join(KINDS)}."
        )
    alone = set(inputs) == {"pose"}
    return tuple(k for k in KINDS if k in inputs or (k == "silhouettes" and not alone))


def held_inputs(info: Info) -> dict[str, int]:
    """Return how many of a data set's walks have each input that any has."""
    made = info.walks * (info.layout == generated.NAME)
    moving = info.silhouettes and info.frames > info.walks
    counts = {
        "silhouettes": info.walks * info.silhouettes,
        # They are packed for all walks at once.
        "masks": info.walks * (moving and not info.aligned_walks),
        "rgb": made * moving or info.colour_walks,
        "pose": info.poses.walks if info.poses else made,
    }
    return {kind: count for kind, count in counts.items() if count}


def absence(kind: str, dataset: Dataset) -> str | None:
    """Say why a data set has no such input, if it has none."""
    if kind in held_inputs(dataset.info):
        return None
    lacks = f"the model reads {kind}, which {dataset.name} doesn't have"
    if not dataset.info.silhouettes:
        return f"{lacks}: it has only poses"
    if kind == "pose":
        return f"{lacks}. Add them with `gaitbench data add POSES --to {dataset.name}`"
    return f"{lacks}: its walks came aligned" if dataset.info.aligned_walks else lacks


def open_input(kind: str, dataset: Dataset, progress: Progress) -> Input:
    """Open an input that a data set has, other than silhouettes. It is packed on first use."""
    from ..datasets import colour, generated_inputs, unaligned

    if kind == "pose":
        poses = dataset.poses or generated_inputs.load_poses(dataset, progress)
        return Input(poses, poses.numbering)
    if kind == "rgb" and dataset.info.layout != generated.NAME:
        crops = colour.load_colour(dataset, progress)
        return Input(crops, crops.numbering)
    masks = unaligned.load_masks(dataset.name, progress)
    painted = kind == "rgb"
    store = generated_inputs.PaintedWalkers(dataset, masks) if painted else masks
    return Input(store, dataset.numbering)


def shown_inputs(dataset: Dataset, progress: Progress) -> dict[str, Shown]:
    """Return the inputs for a contact sheet: those that need no pass over all the videos."""
    uncut = dataset.info.colour_walks and not (dataset.folder / colour_store.FOLDER).exists()
    kinds = held_inputs(dataset.info).keys() & ({"pose"} if uncut else {"rgb", "pose"})

    def shown(source: Input, row: int) -> tuple[PackedInput, int] | None:
        numbering = source.numbering(row)
        return (source.store.packed([row])[0], int(numbering.kept.sum())) if numbering else None

    return {k: partial(shown, open_input(k, dataset, progress)) for k in KINDS if k in kinds}
