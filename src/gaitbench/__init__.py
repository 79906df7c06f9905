"""The benchmark and leaderboard harness for gait recognition.

Names are imported when first used, so that a command or a worker loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.maintenance import cache
    from .api.submissions import submit
    from .harness.errors import GaitbenchError
    from .harness.plugin.clip import Clip, Crop, TrainingFrame, crops
    from .harness.plugin.detections import Detections
    from .harness.plugin.gpu_transfer import on_device
    from .harness.plugin.models import Classifier, Recognizer, Segmenter, Tracker
    from .harness.plugin.training import TrainingFrames, TrainingSet
    from .harness.plugin.walk import TrainingWalk, Walk
    from .runner.built_ins import list_submissions, new
    from .runner.check import check
    from .runner.competitions.organise import (
        create_competition,
        export_competition,
        list_competitions,
        reveal_competition,
        score_entry,
    )
    from .runner.competitions.predict import predict
    from .runner.data_sets import add_data, add_walkers, list_data, remove_data, show_data
    from .runner.doctor import doctor
    from .runner.evaluate import evaluate, training_walks
    from .runner.picture import picture
    from .runner.protocol_summary import list_protocols, show_protocol
    from .runner.results.archive import export_results, import_results
    from .runner.results.servers import serve_leaderboard, serve_mlflow
    from .runner.results.stored import compare, export, restore, results, withdraw
    from .runner.run_status import cancel, logs, status
    from .runner.scoring.embeddings import score
    from .runner.suites import list_suites, run

_MODULES = {
    ".api.maintenance": ("cache",),
    ".runner.results.archive": ("export_results", "import_results"),
    ".runner.protocol_summary": ("list_protocols", "show_protocol"),
    ".runner.check": ("check",),
    ".runner.competitions.organise": (
        "create_competition",
        "export_competition",
        "list_competitions",
        "reveal_competition",
        "score_entry",
    ),
    ".runner.data_sets": ("add_data", "add_walkers", "list_data", "remove_data", "show_data"),
    ".runner.doctor": ("doctor",),
    ".runner.evaluate": ("evaluate", "training_walks"),
    ".runner.picture": ("picture",),
    ".runner.competitions.predict": ("predict",),
    ".runner.results.stored": ("compare", "export", "restore", "results", "withdraw"),
    ".runner.scoring.embeddings": ("score",),
    ".runner.results.servers": ("serve_leaderboard", "serve_mlflow"),
    ".runner.built_ins": ("list_submissions", "new"),
    ".api.submissions": ("submit",),
    ".runner.suites": ("list_suites", "run"),
    ".runner.run_status": ("cancel", "logs", "status"),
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
