"""Each command does its work through the function that a Python user would call."""

import inspect
import shlex

import pytest
from typer.main import get_command

import gaitbench
from gaitbench.cli import app

RUNNING = "--set a=1 --train-on t --rerank --workers 2 --address h:1 --fresh --reuse --no-optimise"
RUNNING_ARGUMENTS = {
    "parameters": {"a": 1},
    "train_on": ["t"],
    "rerank": True,
    "workers": 2,
    "address": "h:1",
    "fresh": True,
    "reuse": True,
    "optimise": False,
}
CALLS = {
    f"submit m.py -p p --seeds 3 --extra-metric x.py {RUNNING}": (
        "submit",
        {"protocols": ["p"], "seeds": 3, "extra_metrics": ["x.py"], **RUNNING_ARGUMENTS},
    ),
    "submit m.py --sandbox": ("submit", {"sandbox": True}),
    "redo a --sandbox-option gpu=true": ("redo", {"sandbox": gaitbench.Sandbox(gpu=True)}),
    "submit m.py --to u --set a=1 --name n --public-source --no-wait": (
        "send_entry",
        {"url": "u", "parameters": {"a": 1}, "name": "n", "public_source": True, "wait": False},
    ),
    "entries u": ("sent_entries", {"url": "u"}),
    "entries u e": ("follow_entry", {"entry": "e"}),
    "submit m.py --fit-workers 4": ("submit", {"fit_workers": 4}),
    f"predict m.py d f.csv --format hid {RUNNING}": (
        "predict",
        {"data": "d", "format": "hid", **RUNNING_ARGUMENTS},
    ),
    f"validate m.py d {RUNNING}": ("validate", {"data": "d", **RUNNING_ARGUMENTS}),
    "score e.npz --metric Cosine --parts-last --trained-on t --name n --extra-metric x.py": (
        "score",
        {"metric": "cosine", "parts_last": True, "trained_on": ["t"], "extra_metrics": ["x.py"]},
    ),
    "redo b.zip --file w --data d --set a=1 --trust": (
        "redo",
        {"data": ["d"], "parameters": {"a": 1}, "trust": True},
    ),
    "bundle a b.zip --include w": ("bundle", {"entry": "a", "include": ["w"]}),
    "redo a --no-optimise": ("redo", {"optimise": False}),
    "embed m.py d e.npz --no-optimise": ("embed", {"optimise": False}),
    "extract v.mp4 out --no-optimise": ("extract", {"optimise": False}),
    "run s.toml --no-optimise": ("run", {"optimise": False}),
    "weights a out": ("weights", {"model": "a"}),
    "embed m.py d e.npz --seed 2": ("embed", {"dataset": "d", "seed": 2}),
    "table t.tex -p p --label a=b --uncertainty none": (
        "table",
        {"protocols": ["p"], "labels": {"a": "b"}, "uncertainty": "none"},
    ),
    "plot p.pdf --along dims --model a": ("plot", {"along": "dims", "models": ["a"]}),
    "new m.py --kind tracker": ("new", {"kind": "tracker"}),
    "submissions": ("list_submissions", {}),
    "check m.py --workers 0 --no-optimise": ("check", {"workers": 0, "optimise": False}),
    "picture p s.png --scene 2 --frame 3": ("picture", {"scene": 2, "frame": 3}),
    "run s.toml --dry-run --fresh": ("run", {"dry_run": True, "fresh": True, "reuse": False}),
    "status --all": ("list_runs", {"everything": True}),
    "logs n": ("logs", {"name": "n"}),
    "logs n --follow": ("follow_logs", {"name": "n"}),
    "cancel n": ("cancel", {"name": "n"}),
    "protocols p": ("list_protocols", {"pattern": "p"}),
    "results -p p --withdrawn": ("list_entries", {"protocols": ["p"], "withdrawn": True}),
    "compare a b": ("compare", {"first": "a", "second": "b"}),
    "withdraw a -p p": ("withdraw", {"protocols": ["p"]}),
    "restore a -p p": ("restore", {"protocols": ["p"]}),
    "export out --site": ("export", {"site": True}),
    "export out.zip -p p": ("export_results", {"protocols": ["p"]}),
    "import r.zip --on-conflict keep": ("import_results", {"on_conflict": "keep"}),
    "leaderboard --no-frames": ("serve_leaderboard", {"host": "127.0.0.1", "frames": False}),
    "mlflow --port 7": ("serve_mlflow", {"port": 7}),
    "cache --clear": ("cache", {"clear": True}),
    "doctor --address h:1": ("doctor", {"address": "h:1"}),
    "data add d --to t --joints coco-17": ("add_data", {"to": "t", "joints": "coco-17"}),
    "data generate --view 90 --seed 2": ("add_walkers", {"views": [90], "seed": 2}),
    "extract a.mp4 b.mp4 out --segmenter s": ("extract", {"segmenter": "s"}),
    "data list": ("list_data", {}),
    "data show d": ("show_data", {"name": "d"}),
    "data remove d": ("remove_data", {"name": "d"}),
    "competition create c p c.zip --no-training": ("create_competition", {"training": False}),
    "competition export c c.zip --training-only": ("export_competition", {"training_only": True}),
    "competition score c p.csv --team t": ("score_entry", {"team": "t"}),
    "competition reveal c --yes": ("reveal_competition", {"name": "c"}),
    "competition list": ("list_competitions", {}),
    "intake start -p p --train-on t --per-day 0 --total 9 --deadline d --leaderboard-port 0": (
        "start_intake",
        {"train_on": ["t"], "per_day": None, "total": 9, "deadline": "d", "leaderboard_port": None},
    ),
    "intake start --competition c --code --upload-mb 2 --sandbox-option seconds=60": (
        "start_intake",
        {"code": True, "upload_mb": 2, "sandbox": gaitbench.Sandbox(seconds=60)},
    ),
    "intake token t": ("make_token", {"team": "t"}),
    "intake revoke t": ("revoke_token", {"team": "t"}),
    "intake teams": ("list_teams", {}),
    "intake entries": ("list_uploads", {}),
}


class CalledError(Exception):
    """Stops a command at its public function, and holds the arguments."""


@pytest.mark.parametrize("line", CALLS)
def test_a_command_gives_its_options_to_its_public_function(line, monkeypatch):
    name, expected = CALLS[line]
    signature = inspect.signature(getattr(gaitbench, name))

    def stop(*arguments, **keywords):
        raise CalledError(signature.bind(*arguments, **keywords).arguments)

    monkeypatch.setattr(gaitbench, name, stop)
    with pytest.raises(CalledError) as called:
        app(shlex.split(line), standalone_mode=False)
    given = called.value.args[0]
    assert {key: given[key] for key in expected} == expected


def test_no_command_is_left_out():
    for name, command in get_command(app).commands.items():
        for words in [f"{name} {inner}" for inner in getattr(command, "commands", ())] or [name]:
            assert any(f"{line} ".startswith(f"{words} ") for line in CALLS), words
