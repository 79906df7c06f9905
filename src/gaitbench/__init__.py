"""The benchmark and leaderboard harness for gait recognition.

Names are imported when first used, so that a command or a worker loads only what it needs.
"""

import os
from typing import TYPE_CHECKING

from .lazy_imports import lazy_getattr

if os.path.isfile(f"{__path__[0]}/harness"):  # noqa: PTH113 (pathlib is slow to import)
    raise ImportError(
        "This clone of gaitbench has no symbolic links, which an editable installation needs. "
        "Install it with `pip install .`, or clone it with `git clone -c core.symlinks=true`."
    )

if TYPE_CHECKING:
    from . import extend as extend
    from . import metrics as metrics
    from .api.competitions import (
        create_competition,
        export_competition,
        list_competitions,
        predict,
        reveal_competition,
        score_entry,
        validate,
    )
    from .api.data import (
        add_data,
        add_walkers,
        extract,
        list_data,
        list_protocols,
        remove_data,
        show_data,
        show_protocol,
    )
    from .api.entering import follow_entry, send_entry, sent_entries
    from .api.intake import list_teams, list_uploads, make_token, revoke_token, start_intake
    from .api.maintenance import cache, doctor
    from .api.paper import plot, table
    from .api.redoing import bundle, redo
    from .api.results import (
        compare,
        export,
        export_results,
        import_results,
        list_entries,
        restore,
        results,
        serve_leaderboard,
        serve_mlflow,
        withdraw,
    )
    from .api.runs import cancel, follow_logs, list_runs, list_suites, logs, run, status
    from .api.submissions import check, list_submissions, new, picture, score, submit
    from .api.training import evaluate, training_walks
    from .api.weights import embed, load_model, weights
    from .harness.errors import GaitbenchError
    from .harness.plugin.clip import Clip, Crop, TrainingFrame, crops
    from .harness.plugin.detections import Detections
    from .harness.plugin.gpu_transfer import on_device
    from .harness.plugin.models import Classifier, Recognizer, Segmenter, Tracker
    from .harness.plugin.training import TrainingFrames, TrainingSet
    from .harness.plugin.walk import TrainingWalk, Walk
    from .harness.sandbox.settings import Sandbox
    from .runner.data_sets import DataSummary
    from .runner.doctor.finding import Finding
    from .runner.protocol_summary import ProtocolSummary
    from .runner.request import RunReport
    from .runner.results.compare import Comparison
    from .runner.results.paper import PaperTable
else:
    __getattr__ = lazy_getattr(__name__)

__all__ = [
    "Classifier",
    "Clip",
    "Comparison",
    "Crop",
    "DataSummary",
    "Detections",
    "Finding",
    "GaitbenchError",
    "PaperTable",
    "ProtocolSummary",
    "Recognizer",
    "RunReport",
    "Sandbox",
    "Segmenter",
    "Tracker",
    "TrainingFrame",
    "TrainingFrames",
    "TrainingSet",
    "TrainingWalk",
    "Walk",
    "add_data",
    "add_walkers",
    "bundle",
    "cache",
    "cancel",
    "check",
    "compare",
    "create_competition",
    "crops",
    "doctor",
    "embed",
    "evaluate",
    "export",
    "export_competition",
    "export_results",
    "extract",
    "follow_entry",
    "follow_logs",
    "import_results",
    "list_competitions",
    "list_data",
    "list_entries",
    "list_protocols",
    "list_runs",
    "list_submissions",
    "list_suites",
    "list_teams",
    "list_uploads",
    "load_model",
    "logs",
    "make_token",
    "new",
    "on_device",
    "picture",
    "plot",
    "predict",
    "redo",
    "remove_data",
    "restore",
    "results",
    "reveal_competition",
    "revoke_token",
    "run",
    "score",
    "score_entry",
    "send_entry",
    "sent_entries",
    "serve_leaderboard",
    "serve_mlflow",
    "show_data",
    "show_protocol",
    "start_intake",
    "status",
    "submit",
    "table",
    "training_walks",
    "validate",
    "weights",
    "withdraw",
]


def __dir__() -> list[str]:
    return __all__
