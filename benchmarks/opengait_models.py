"""OpenGait's models, from a checkout, holding the weights of ours."""

from pathlib import Path
from unittest import mock

from torch import nn

from gaitbench.submissions.opengait import opengait

CONFIGS = {
    "gaitset": "configs/gaitset/gaitset.yaml",
    "gaitbase": "configs/gaitbase/gaitbase_da_casiab.yaml",
}


def twin(checkout: Path, name: str, ours: nn.Module) -> opengait.OpenGait:
    """Their layers come in our order, followed by any that serve training alone."""

    def restore(theirs: nn.Module, *_: object, **__: object) -> None:
        weights = zip(theirs.state_dict(), ours.state_dict().values(), strict=False)
        theirs.load_state_dict(dict(weights), strict=False)

    with mock.patch.object(opengait, "restore", restore):
        return opengait.OpenGait(str(checkout), CONFIGS[name], checkpoint=CONFIGS[name])
