"""What a plug-in subclasses or builds, to add a data set, a modality, a metric or a kind.

A plug-in is a Python package that lists its objects as entry points. `examples/plugin` in
gaitbench's repository is a whole one. Names are imported when they are first used.
"""

from typing import TYPE_CHECKING

from .lazy_imports import lazy_getattr

if TYPE_CHECKING:
    from .harness.data.modalities.array import ArrayModality, NumberedArray
    from .harness.data.modalities.modality import Modality
    from .harness.data.readers.frame_folders import frame_folders
    from .harness.data.readers.path_labels import PathPattern
    from .harness.data.recordings import Recording
    from .harness.errors import GaitbenchError
    from .harness.execution.messages import Outputs, Request
    from .harness.files.tree import Tree
    from .harness.metrics.detection.trials import DetectionTrials
    from .harness.metrics.plugins.metric import Metric
    from .harness.metrics.plugins.scoring import add_metric
    from .harness.metrics.plugins.trials import ClassificationTrials, RankingTrials, Trials
    from .harness.metrics.scale import Scale
    from .harness.metrics.scorecard import Chart, Scorecard, metric_name
    from .protocols.datasets.layouts import SceneLayout, WalkLayout
    from .protocols.datasets.spec import DatasetSpec
    from .protocols.kinds.walks.embeddings import Embeddings
    from .protocols.kinds.walks.probe_kind import ProbeKind
    from .protocols.kinds.walks.walk_kind import WalkKind
    from .protocols.selection import Selection
    from .protocols.split import InapplicableError, Split

__all__ = [  # noqa: RUF022 (they are grouped by what they add)
    # Data sets
    "DatasetSpec",
    "WalkLayout",
    "SceneLayout",
    "Recording",
    "Tree",
    "PathPattern",
    "frame_folders",
    # Modalities
    "ArrayModality",
    "Modality",
    "NumberedArray",
    # Metrics
    "Metric",
    "Trials",
    "RankingTrials",
    "ClassificationTrials",
    "DetectionTrials",
    "add_metric",
    "Scorecard",
    "Chart",
    "metric_name",
    "Scale",
    # Kinds of protocol
    "Embeddings",
    "InapplicableError",
    "Outputs",
    "ProbeKind",
    "Request",
    "Selection",
    "Split",
    "WalkKind",
    # Any plug-in
    "GaitbenchError",
]

__getattr__ = lazy_getattr(__name__)


def __dir__() -> list[str]:
    return __all__
