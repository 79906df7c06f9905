"""The classes that a submission subclasses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from .training import TrainingSet
from .walk import Walk


class Model:
    """What recognizers and classifiers share.

    Keyword arguments of `__init__` are parameters, set with `--set name=value`. `__init__` runs on
    each worker, after `random`, NumPy and torch are seeded. The attributes below may be set on the
    class or in `__init__`. Outside `fit`, torch modules held as attributes are in evaluation mode
    and gradients are off.
    """

    device: str = "cpu"
    """`"cuda"` on a worker with a GPU. It is set before `__init__` runs."""
    name: str | None = None
    """The name on the leaderboard; by default, the class's."""
    paper: str | None = None
    """A citation or a link."""
    trained_on: Sequence[str] | None = None
    """The protocols whose training subjects any loaded weights have seen; `[]` for none."""
    size: tuple[int, int] = (64, 44)
    """Silhouettes are aligned to this height and cut to this width about the centre."""
    inputs: Sequence[str] = ("silhouettes",)
    """What the model reads from a walk. A data set without it is skipped."""
    files: Sequence[str | Path] = ()
    """More files or folders that the scores depend on, relative to the submission."""
    precision: str = "float32"
    """`"bfloat16"` or `"float16"` runs the model under `torch.autocast`, outside `fit`."""
    batch_size: int = 16
    """The most walks that a batch method is given at once."""

    def fit(self, train: TrainingSet) -> None:
        """Learn from the training walks. Optional; it runs once for each training set and seed."""

    def save(self, folder: Path) -> None:
        """Write the fitted state into `folder`. By default, pickle the attributes."""
        state = {name: value for name, value in vars(self).items() if name != "device"}
        (folder / "state.pickle").write_bytes(cloudpickle.dumps(state))

    def load(self, folder: Path) -> None:
        """Read what `save` wrote, into a new instance."""
        vars(self).update(cloudpickle.loads((folder / "state.pickle").read_bytes()))


class Recognizer(Model):
    """Turns a walk into an embedding that lies near the same person's other walks.

    Define `embed` or `embed_batch`.
    """

    metric: str = "euclidean"
    """`"euclidean"` or `"cosine"`, taken for each part and averaged."""

    def embed(self, walk: Walk) -> Any:
        """Return `[channels]` or `[parts, channels]`, as a NumPy array or a torch tensor."""
        raise NotImplementedError

    def embed_batch(self, walks: Sequence[Walk]) -> Any:
        """Return an embedding for each walk. None may depend on the other walks."""
        return [self.embed(walk) for walk in walks]


class Classifier(Model):
    """Names a walk's class: its subject, view or condition, as the protocol has it.

    Define `fit`, and `classify` or `classify_batch`.
    """

    def classify(self, walk: Walk) -> Any:
        """Return scores, `[classes]` or `[frames, classes]`, in the order of `train.classes`."""
        raise NotImplementedError

    def classify_batch(self, walks: Sequence[Walk]) -> Any:
        """Return the scores of each walk. None may depend on the other walks."""
        return [self.classify(walk) for walk in walks]


ROLES: dict[str, tuple[type[Model], str]] = {
    "recognizer": (Recognizer, "embed"),
    "classifier": (Classifier, "classify"),
}
"""Each role's base class and method. `METHOD_batch` may stand in for the method."""
