"""The benchmark and leaderboard harness for gait recognition.

Names are imported when first used, so that a command or a worker loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.caching import cache
    from .api.carrying import export_results, import_results
    from .api.catalog import list_protocols, show_protocol
    from .api.checking import check
    from .api.competing import (
        create_competition,
        export_competition,
        list_competitions,
        reveal_competition,
        score_entry,
    )
    from .api.data import add_data, add_walkers, list_data, remove_data, show_data
    from .api.evaluating import evaluate, training_walks
    from .api.picturing import picture
    from .api.predicting import predict
    from .api.reporting import compare, export, restore, results, withdraw
    from .api.scoring import score
    from .api.serving import serve_leaderboard, serve_mlflow
    from .api.starting import list_submissions, new
    from .api.submitting import submit
    from .api.suites import list_suites, run
    from .api.watching import cancel, logs, status
    from .harness.errors import GaitbenchError
    from .harness.plugin.clip import Clip, Crop, TrainingFrame, crops
    from .harness.plugin.detections import Detections
    from .harness.plugin.gpu_transfer import on_device
    from .harness.plugin.models import Classifier, Recognizer, Segmenter, Tracker
    from .harness.plugin.training import TrainingFrames, TrainingSet
    from .harness.plugin.walk import TrainingWalk, Walk
    from .runner.diagnosis import doctor

_MODULES = {
    ".api.caching": ("cache",),
    ".api.carrying": ("export_results", "import_results"),
    ".api.catalog": ("list_protocols", "show_protocol"),
    ".api.checking": ("check",),
    ".api.competing": (
        "create_competition",
        "export_competition",
        "list_competitions",
        "reveal_competition",
        "score_entry",
    ),
    ".api.data": ("add_data", "add_walkers", "list_data", "remove_data", "show_data"),
    ".runner.diagnosis": ("doctor",),
    ".api.evaluating": ("evaluate", "training_walks"),
    ".api.picturing": ("picture",),
    ".api.predicting": ("predict",),
    ".api.reporting": ("compare", "export", "restore", "results", "withdraw"),
    ".api.scoring": ("score",),
    ".api.serving": ("serve_leaderboard", "serve_mlflow"),
    ".api.starting": ("list_submissions", "new"),
    ".api.submitting": ("submit",),
    ".api.suites": ("list_suites", "run"),
    ".api.watching": ("cancel", "logs", "status"),
    ".harness.errors": ("GaitbenchError",),
    ".harness.plugin.detections": ("Detections",),
    ".harness.plugin.clip": ("Clip", "Crop", "TrainingFrame", "crops"),
    ".harness.plugin.models": ("Classifier", "Recognizer", "Segmenter", "Tracker"),
    ".harness.plugin.training": ("TrainingFrames", "TrainingSet"),
    ".harness.plugin.gpu_transfer": ("on_device",),
    ".harness.plugin.walk": ("TrainingWalk", "Walk"),
}

__all__ = [
    "Classifier",
    "Clip",
    "Crop",
    "Detections",
    "GaitbenchError",
    "Recognizer",
    "Segmenter",
    "Tracker",
    "TrainingFrame",
    "TrainingFrames",
    "TrainingSet",
    "TrainingWalk",
    "Walk",
    "add_data",
    "add_walkers",
    "cache",
    "cancel",
    "check",
    "compare",
    "create_competition",
    "crops",
    "doctor",
    "evaluate",
    "export",
    "export_competition",
    "export_results",
    "import_results",
    "list_competitions",
    "list_data",
    "list_protocols",
    "list_submissions",
    "list_suites",
    "logs",
    "new",
    "on_device",
    "picture",
    "predict",
    "remove_data",
    "restore",
    "results",
    "reveal_competition",
    "run",
    "score",
    "score_entry",
    "serve_leaderboard",
    "serve_mlflow",
    "show_data",
    "show_protocol",
    "status",
    "submit",
    "training_walks",
    "withdraw",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
