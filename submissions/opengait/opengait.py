"""A trained model from your own checkout of OpenGait, on a CPU or any number of GPUs.

OpenGait's own classes collate, transform and embed each walk. This adapter replaces only the parts
that need CUDA, a process group or a folder of pickles. It contains none of OpenGait's code.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import Tensor

from gaitbench import Classifier, GaitbenchError, Recognizer, TrainingSet, Walk
from gaitbench.submissions.opengait.checkout import Checkout
from gaitbench.submissions.opengait.checkpoint import restore
from gaitbench.submissions.opengait.inputs import (
    WITH_RGB,
    as_pickles,
    find_inputs,
    frame_size,
    refuse_other_inputs,
)
from gaitbench.submissions.opengait.network import (
    CudaMeans,
    build_network,
    image_channels,
    seed_global_generators,
)


class _Adapter:
    """Loads the model that `config` describes from `checkout`, with the weights in `checkpoint`."""

    paper: str | None = "https://github.com/ShiqiYu/OpenGait"
    device: str

    @classmethod
    def takes_part(cls, parameters: Mapping[str, Any]) -> bool:
        """The configuration decides whether the recognizer or the classifier is scored."""
        config = Checkout(parameters["checkout"]).config(parameters["config"])
        return bool(config.classes) == issubclass(cls, Classifier)

    def __init__(
        self,
        checkout: str,
        config: str,
        checkpoint: str,
        trained_on: str | Sequence[str] | None = None,
        size: tuple[int, int] | None = None,
        precision: str = "float32",
        inputs: str | Sequence[str] | None = None,
    ) -> None:
        source = Checkout(checkout)
        self.config = source.config(config)
        if not self.takes_part({"checkout": checkout, "config": config}):
            other = "OpenGaitClassifier" if self.config.classes else "OpenGait"
            raise self.config.error(f"it is not for {type(self).__name__}", f"Use {other}.")
        if not inputs:
            refuse_other_inputs(self.config)
        weights = source.find(checkpoint, "checkpoint")
        pretrained = source.locate_pretrained(self.config)
        self.name: str | None = f"opengait-{self.config.file.stem}"
        self.files: Sequence[str | Path] = [*source.files(), self.config.file, weights, *pretrained]
        self.trained_on = [trained_on] if isinstance(trained_on, str) else trained_on
        self.metric, self.precision = self.config.metric, precision
        # Every walk gets the same subject, type and view. A classifier looks up the type's class.
        self.labels = ["", next(iter(self.config.classes), ""), ""]
        try:
            with source.importable():
                self.network = build_network(self.config.values, self.device)
                collation = import_module("data.collate_fn").CollateFn
                self.collate = collation(self.labels[:1], self.config.testing["sampler"])
            self._choose_inputs(inputs, size)
        except GaitbenchError:
            raise
        except Exception as error:
            raise self.config.error(
                f"building {self.config.model} raised {type(error).__name__}: {error}",
                "Give the checkout that it was written for, with any file that model_cfg names.",
            ) from error
        restore(self.network, weights, strict=self.config.testing["restore_ckpt_strict"])

    def _choose_inputs(self, given: str | Sequence[str] | None, size: Any) -> None:
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
        self.pickles = names or find_inputs(self.config, image_channels(self.network))
        self.inputs: Sequence[str] = list(
            dict.fromkeys("rgb" if name in WITH_RGB else name for name in self.pickles)
        )
        if "silhouettes" in self.pickles:
            place = self.pickles.index("silhouettes")
            self.size: tuple[int, int] = size or frame_size(self.config, place)
        elif size:
            raise self.config.error(
                f"it reads {' and '.join(self.inputs)}, and size applies only to silhouettes",
                "Leave size out.",
            )

    def _outputs(self, walk: Walk) -> Tensor:
        """Return what OpenGait's test phase gives for a walk, as `[parts, channels]`."""
        pickles = as_pickles(walk, self.config, self.pickles)
        seed_global_generators(walk.rng)
        try:
            with CudaMeans(self.device):
                batch = self.network.inputs_pretreament(self.collate([(pickles, self.labels)]))
                (output,) = self.network(batch)["inference_feat"]["embeddings"]
        except Exception as error:
            shapes = [list(frames[0].shape) for frames in pickles]
            error.add_note(
                f"{self.config.model} was given {len(walk)} frames of {list(self.pickles)}, in the "
                f"shapes {shapes}. If its pickles held something else, set size or inputs."
            )
            raise
        parts_first: Tensor = output.T if output.ndim == 2 else output
        return parts_first


class OpenGait(_Adapter, Recognizer):
    """A recognition model of OpenGait's."""

    def embed(self, walk: Walk) -> Tensor:
        return self._outputs(walk)


class OpenGaitClassifier(_Adapter, Classifier):
    """A classifier of OpenGait's, such as ScoNet. Its weights are not trained again."""

    def fit(self, train: TrainingSet) -> None:
        """Check that the protocol has the model's classes."""
        if tuple(train.classes) != self.config.classes:
            raise self.config.error(
                f"its classes are {', '.join(self.config.classes)}, and this protocol's begin with "
                f"{', '.join(train.classes[:3])}",
                "Pick a protocol of Scoliosis1K.",
            )

    def save(self, folder: Path) -> None:
        """Save nothing, since `fit` changes nothing."""

    def load(self, folder: Path) -> None:
        """Keep the checkpoint's weights."""

    def classify(self, walk: Walk) -> Tensor:
        return self._outputs(walk).mean(dim=0)
