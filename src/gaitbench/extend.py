"""What a plug-in subclasses or builds, to add a data set, a modality, a metric or a kind.

A plug-in is a Python package that lists its objects as entry points. `examples/plugin` in
gaitbench's repository is a whole one. Names are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .harness.data.modalities.array import ArrayModality as ArrayModality
    from .harness.data.modalities.array import NumberedArray as NumberedArray
    from .harness.data.modalities.modality import Modality as Modality
    from .harness.data.readers.frame_folders import frame_folders as frame_folders
    from .harness.data.readers.path_labels import PathPattern as PathPattern
    from .harness.data.recordings import Recording as Recording
    from .harness.errors import GaitbenchError as GaitbenchError
    from .harness.execution.messages import Outputs as Outputs
    from .harness.execution.messages import Request as Request
    from .harness.files.tree import Tree as Tree
    from .harness.metrics.plugins.metric import Metric as Metric
    from .harness.metrics.plugins.scoring import add_metric as add_metric
    from .harness.metrics.plugins.trials import ClassificationTrials as ClassificationTrials
    from .harness.metrics.plugins.trials import DetectionTrials as DetectionTrials
    from .harness.metrics.plugins.trials import RankingTrials as RankingTrials
    from .harness.metrics.plugins.trials import Trials as Trials
    from .harness.metrics.scale import Scale as Scale
    from .harness.metrics.scorecard import Chart as Chart
    from .harness.metrics.scorecard import Scorecard as Scorecard
    from .harness.metrics.scorecard import metric_name as metric_name
    from .protocols.datasets.layouts import SceneLayout as SceneLayout
    from .protocols.datasets.layouts import WalkLayout as WalkLayout
    from .protocols.datasets.spec import DatasetSpec as DatasetSpec
    from .protocols.kinds.walks.embeddings import Embeddings as Embeddings
    from .protocols.kinds.walks.probe_kind import ProbeKind as ProbeKind
    from .protocols.kinds.walks.walk_kind import WalkKind as WalkKind
    from .protocols.selection import Selection as Selection
    from .protocols.split import InapplicableError as InapplicableError
    from .protocols.split import Split as Split

_MODULE_OF = {
    # Data sets
    "DatasetSpec": ".protocols.datasets.spec",
    "WalkLayout": ".protocols.datasets.layouts",
    "SceneLayout": ".protocols.datasets.layouts",
    "Recording": ".harness.data.recordings",
    "Tree": ".harness.files.tree",
    "PathPattern": ".harness.data.readers.path_labels",
    "frame_folders": ".harness.data.readers.frame_folders",
    # Modalities
    "ArrayModality": ".harness.data.modalities.array",
    "Modality": ".harness.data.modalities.modality",
    "NumberedArray": ".harness.data.modalities.array",
    # Metrics
    "Metric": ".harness.metrics.plugins.metric",
    "Trials": ".harness.metrics.plugins.trials",
    "RankingTrials": ".harness.metrics.plugins.trials",
    "ClassificationTrials": ".harness.metrics.plugins.trials",
    "DetectionTrials": ".harness.metrics.plugins.trials",
    "add_metric": ".harness.metrics.plugins.scoring",
    "Scorecard": ".harness.metrics.scorecard",
    "Chart": ".harness.metrics.scorecard",
    "metric_name": ".harness.metrics.scorecard",
    "Scale": ".harness.metrics.scale",
    # Kinds of protocol
    "Embeddings": ".protocols.kinds.walks.embeddings",
    "InapplicableError": ".protocols.split",
    "Outputs": ".harness.execution.messages",
    "ProbeKind": ".protocols.kinds.walks.probe_kind",
    "Request": ".harness.execution.messages",
    "Selection": ".protocols.selection",
    "Split": ".protocols.split",
    "WalkKind": ".protocols.kinds.walks.walk_kind",
    # Any plug-in
    "GaitbenchError": ".harness.errors",
}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name], __package__), name)


def __dir__() -> list[str]:
    return __all__
