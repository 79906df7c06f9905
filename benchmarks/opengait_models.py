"""OpenGait's models, from a checkout, holding the weights of ours."""

from pathlib import Path
from unittest import mock

from torch import nn

from gaitbench.submissions.opengait import opengait

CONFIGS = {
    "gaitset": "configs/gaitset/gaitset.yaml",
    "gaitbase": "configs/gaitbase/gaitbase_da_casiab.yaml",
    "deepgaitv2": "configs/deepgaitv2/DeepGaitV2_casiab.yaml",
}


def twin(checkout: Path, name: str, ours: nn.Module, config: str = "") -> opengait.OpenGait:
    """Their layers come in our order, followed by any that serve training alone."""

    def restore(theirs: nn.Module, *_: object, **__: object) -> None:
        pairs = zip(theirs.state_dict().values(), ours.state_dict().values(), strict=False)
        for their, our in pairs:
            assert their.squeeze().shape == our.squeeze().shape
            their.copy_(our.reshape(their.shape))

    config = config or CONFIGS[name]
    with mock.patch.object(opengait, "restore", restore):
        return opengait.OpenGait(str(checkout), config, checkpoint=config)
