"""A trained silhouette model from your own checkout of OpenGait, on a CPU or any number of GPUs.

OpenGait's own classes collate, transform and embed each walk. This adapter replaces only the parts
that need CUDA, a process group or a folder of pickles. It contains none of OpenGait's code.
"""

import random
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gaitbench import GaitbenchError, Recognizer, Walk
from gaitbench.submissions.opengait.checkout import Checkout
from gaitbench.submissions.opengait.checkpoint import restore
from gaitbench.submissions.opengait.config import Config

BLANK_LABELS = ["", "", ""]  # Passed to OpenGait as the subject, condition and view.
TRIAL_FRAMES = 3


class OpenGait(Recognizer):
    """Loads the model that `config` describes from `checkout`, with the weights in `checkpoint`."""

    paper = "https://github.com/ShiqiYu/OpenGait"

    def __init__(
        self,
        checkout: str,
        config: str,
        checkpoint: str,
        trained_on: str | Sequence[str] | None = None,
        size: tuple[int, int] | None = None,
        precision: str = "float32",
    ) -> None:
        source = Checkout(checkout)
        self.config = Config(source.find(config, "config"), source.defaults)
        weights = source.find(checkpoint, "checkpoint")
        self.name = f"opengait-{self.config.file.stem}"
        self.files = [*source.files(), self.config.file, weights]
        self.trained_on = [trained_on] if isinstance(trained_on, str) else trained_on
        self.metric, self.precision = self.config.metric, precision
        try:
            self.size = size or self.config.size()
            with source.importable():
                self.network = self._build()
                collation = import_module("data.collate_fn").CollateFn
                self.collate = collation(BLANK_LABELS[:1], self.config.testing["sampler"])
        except GaitbenchError:
            raise
        except Exception as error:
            raise self.config.error(
                f"building {self.config.model} raised {type(error).__name__}: {error}",
                "Give the checkout that it was written for.",
            ) from error
        self.network.to(self.device).eval()
        self._try_a_walk()
        restore(self.network, weights, strict=self.config.testing["restore_ckpt_strict"])

    def embed(self, walk: Walk) -> Tensor:
        # A few configurations test on a random sample of the frames, so seed that from the walk.
        random.seed(int(walk.rng.integers(2**32)))
        np.random.seed(random.getrandbits(32))  # noqa: NPY002
        inputs = self.network.inputs_pretreament(self.collate([([walk.pixels], BLANK_LABELS)]))
        (embedding,) = self.network(inputs)["inference_feat"]["embeddings"]
        return embedding.T if embedding.ndim == 2 else embedding  # OpenGait puts the parts last.

    def _try_a_walk(self) -> None:
        """Embed a blank walk, to catch a model that needs more than silhouettes."""
        try:
            with torch.no_grad():
                self.embed(Walk(np.zeros((TRIAL_FRAMES, *self.size), np.uint8)))
        except Exception as error:
            raise self.config.error(
                f"{self.config.model} failed on silhouettes alone, of size {self.size}, with "
                f"{type(error).__name__}: {error}",
                "Pick a silhouette model, or give the size of its pickles: --set size=HEIGHT,WIDTH",
            ) from error

    def _build(self) -> Any:
        """Build the network without OpenGait's data loaders, optimiser or process group."""
        config, device = self.config, torch.device(self.device)

        def start(model: Any, *_: Any, **__: Any) -> None:
            nn.Module.__init__(model)
            model.cfgs, model.engine_cfg = config.values, config.testing
            model.msg_mgr, model.iteration = import_module("utils").get_msg_mgr(), 0
            model.device = device
            model.build_network(config.values["model_cfg"])

        # These modules were imported only for this instance, so changing them affects nothing else.
        vars(import_module("utils.common"))["ts2var"] = lambda tensor, **_: tensor.to(device)
        import_module("modeling.base_model").BaseModel.__init__ = start
        network = getattr(import_module("modeling.models"), config.model)(config.values, False)
        transforms = import_module("data.transform").get_transform
        network.evaluator_trfs = transforms(config.testing["transform"])
        layers = [m for m in network.modules() if isinstance(m, nn.Conv2d | nn.Conv3d)]
        if layers and (channels := min(layer.in_channels for layer in layers)) != 1:
            raise config.not_silhouettes(f"its images have {channels} channels")
        return network
