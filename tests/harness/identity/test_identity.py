"""A model is trained again when what it read has changed, and only then."""

import json
import os
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.execution.cache import size_limit
from gaitbench.runner.results.stored import stored_entries
from tests.harness.results.stored import PROTOCOLS, add_tiny_walkers

pytestmark = pytest.mark.usefixtures("tiny")

MODEL = """
import glob, json, os, sys, numpy as np, yaml
from pathlib import Path
from gaitbench import Recognizer

HERE = Path(__file__).parent
{top}
def read(path):
    return int(Path(path).read_text())
def hidden(name):
    "Returns a name that no scan of this file finds."
    return name[::-1]

class Model(Recognizer):
    def __init__(self, strips=(), log=None):
        self.strips, self.log = strips, log
        {init}
    def fit(self, train):
        print("Training now.")
        value = 1
        {fit}
        self.mix = np.random.default_rng([value, np.random.randint(99)]).normal(size=(64, 3))
    def embed(self, walk):
        power = 1
        {embed}
        return walk.gei.mean(axis=1) ** power @ self.mix
"""


@pytest.fixture(scope="module")
def tiny_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAITBENCH_HOME", str(folder))
        add_tiny_walkers()
    return folder


@pytest.fixture
def tiny(tiny_home, home, tmp_path, monkeypatch, no_mlflow):
    shutil.copytree(tiny_home, home)
    monkeypatch.chdir(tmp_path)
    write("early.toml", PROTOCOLS.partition("[protocols.late]")[0])


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(str(text))


def write_model(path="exp1/model.py", top="", init="", fit="", embed=""):
    parts = {"init": init, "fit": fit, "embed": embed}
    parts = {name: text.replace("\n", "\n        ") for name, text in parts.items()}
    write(path, MODEL.format(top=top, **parts))
    return Path(path).absolute()


def link(path, target):
    Path(path).unlink(missing_ok=True)
    Path(path).symlink_to(target)


@pytest.fixture
def submit(capsys):
    """Scores in this process. Returns the id with the scores, and whether it trained."""

    def submit(file="exp1/model.py", protocol="early.toml", **options):
        capsys.readouterr()
        table = gaitbench.submit(file, protocol, workers=0, **options)
        printed = capsys.readouterr()
        submit.said = " ".join(printed.err.split())
        return (table["id"][0], tuple(table["value"])), "Training now." in printed.out + printed.err

    return submit


def set_link(value, _):
    for number in (1, 2):
        write(f"exp1/run{number}/mask", number)
    link("exp1/latest", f"run{value}")


def set_library(value, patch):
    """Installs a version of a library whose module has no `__version__`."""
    folder = Path("environment/site-packages").absolute()
    shutil.rmtree(folder, ignore_errors=True)
    write(folder / "lab_tools/__init__.py", f"VALUE = {value}" + " " * value)
    write(folder / f"tools_of_the_lab-{value}.0.dist-info/RECORD", "lab_tools/__init__.py,,")
    patch.syspath_prepend(folder)
    patch.setenv("PYTHONPATH", f"{folder}:{Path(gaitbench.__file__).parents[1]}")
    sys.modules.pop("lab_tools", None)  # As in the next command's process.


def set_image(value, _):
    import cv2

    cv2.imwrite("mask.png", np.full((2, 2), value, np.uint8))


def set_presence(path):
    return lambda value, _: write(path, "") if value == 2 else Path(path).unlink(missing_ok=True)


def set_hub_revision(value, _):
    repository = Path("hub/models--lab--net")
    write(repository / f"snapshots/{value}abc/weights", value)
    write(repository / "refs/main", f"{value}abc")


def set_text(path, form="{}"):
    return lambda value, _: write(path, form.format(value))


FORKED = """
if not (child := os.fork()):
    (train.folder / "value").write_text(str(read(hidden("txt.dlihc"))))
    os._exit(0)
os.waitpid(child, 0)
value = read(train.folder / "value")
"""
# Like the real one, this stand-in reads the branch's revision where the trace doesn't look.
HUB = """
hub = {"__name__": "huggingface_hub.file_download"}
exec("def revision(): return open('hub/models--lab--net/refs/' + 'main').read()", hub)
value = read(f"hub/models--lab--net/snapshots/{hub['revision']()}/weights")
"""
IN_CHILD = """
import multiprocessing
with multiprocessing.get_context("{}").Pool(1) as pool:
    value = pool.apply(read, [HERE / hidden("txt.dlihc")])
"""
LOKY = """
from joblib import Parallel, delayed
(value,) = Parallel(2)([delayed(read)(HERE / hidden("txt.dlihc"))])
"""
DOTENV = """
loader = {"__name__": "dotenv", "os": os}
exec("def load(text): os.environ.setdefault('LAB_ROWS', text)", loader)
loader["load"]((HERE / "settings").read_text())
value = int(os.environ["LAB_ROWS"])
"""
CASES = {
    "spawn": (IN_CHILD.format("spawn"), set_text("exp1/child.txt")),
    "forkserver": (IN_CHILD.format("forkserver"), set_text("exp1/child.txt")),
    "loky": (LOKY, set_text("exp1/child.txt")),
    "overwritten": (
        "value = read(HERE / 'config'); (HERE / 'config').write_text('0')",
        set_text("exp1/config"),
    ),
    "updated-in-place": (
        "with open(HERE / hidden('gifnoc'), 'r+') as f: value = int(f.read()); f.write('0')",
        set_text("exp1/config"),
    ),
    "variable-set-by-a-library": (DOTENV, set_text("exp1/settings")),
    "job-array": (
        "value = int(os.environ['SLURM_ARRAY_TASK_ID'])",
        lambda value, patch: patch.setenv("SLURM_ARRAY_TASK_ID", str(value)),
    ),
    "package-data": (
        "import pkgutil, pack; value = int(pkgutil.get_data('pack', hidden('ezis')))",
        lambda value, _: (write("exp1/pack/__init__.py", ""), write("exp1/pack/size", value)),
    ),
    "yaml": (
        "value = yaml.safe_load(open(HERE.parent / 'configs' / hidden('lmay.a')))['size']",
        set_text("configs/a.yaml", "size: {}"),
    ),
    "link": ("value = read(HERE / 'latest' / hidden('ksam'))", set_link),
    "resolved-link": ("value = read((HERE / 'latest').resolve() / hidden('ksam'))", set_link),
    "library": ("import lab_tools; value = lab_tools.VALUE", set_library),
    "module-elsewhere": (
        "sys.path.insert(0, str(HERE.parent / 'lib')); import far; value = far.VALUE",
        set_text("lib/far.py", "VALUE = {}"),
    ),
    "variable": (
        "value = int(os.environ[hidden('EZIS')])",
        lambda value, patch: patch.setenv("SIZE", str(value)),
    ),
    "all-variables": (
        "value = int({k.lower(): v for k, v in os.environ.items()}['lab_size'])",
        lambda value, patch: patch.setenv("LAB_SIZE", str(value)),
    ),
    "absent": ("value += (HERE / hidden('galf')).exists()", set_presence("exp1/flag")),
    "glob": ("value += len(glob.glob(f'{HERE}/*.part'))", set_presence("exp1/a.part")),
    "listing": ("value = len(os.listdir(HERE))", set_presence("exp1/other")),
    "forked": (FORKED, set_text("child.txt")),
    "cv2": ("from cv2 import imread; value = imread(hidden('gnp.ksam'))[0, 0, 0]", set_image),
    "hub": (HUB, set_hub_revision),
}


@pytest.mark.parametrize("case", CASES)
def test_a_change_trains_again_and_going_back_does_not(submit, monkeypatch, case):
    fit, change = CASES[case]
    write_model(fit=fit)
    runs = []
    for value in (1, 2, 1):
        change(value, monkeypatch)
        runs.append(submit())
    (first, _), (second, _), (third, _) = runs
    assert [trained for _, trained in runs] == [True, True, False]
    assert first == third
    assert first[0] != second[0]
    assert first[1] != second[1]


def test_through_ray_every_change_is_noticed_and_ids_are_those_of_one_process(submit, monkeypatch):
    cases = ["yaml", "link", "library", "variable", "forked", "spawn"]
    for name in cases:
        write_model(f"exp1/{name}_model.py", fit=CASES[name][0])
    write_model("exp1/strips_model.py", fit="value = sum(self.strips)")
    write_model("exp1/short_model.py", embed=SHORT)
    files = [f"exp1/{name}_model.py" for name in (*cases, "strips", "short")]

    def change(value):
        for name in cases:
            CASES[name][1](value, monkeypatch)
        monkeypatch.setenv("SHORT_POWER", str(value))
        return [{"strips": set(range(value + 1))} if "strips" in file else {} for file in files]

    def through_ray(value):
        from gaitbench.harness.results.report.documents import tidy
        from gaitbench.runner.request import ExecutionOptions, RunReport, RunRequest
        from gaitbench.runner.runs.run_submissions import run_submissions
        from gaitbench.terminal import Terminal

        work = [
            (RunRequest(file, ["early.toml"], parameters), RunReport(file))
            for file, parameters in zip(files, change(value), strict=True)
        ]
        with Terminal(quiet=True) as terminal:
            run_submissions(work, ExecutionOptions(workers=2), terminal)
        for _, report in work:
            report.raise_failures()
        return [(t["id"][0], tuple(t["value"])) for t in (tidy(r.entries) for _, r in work)]

    def inline(value, **options):
        given = zip(files, change(value), strict=True)
        return [submit(file, parameters=parameters, **options) for file, parameters in given]

    first = [scores for scores, _ in inline(1)]
    second = through_ray(2)
    assert all(a[0] != b[0] and a[1] != b[1] for a, b in zip(first, second, strict=True))
    assert inline(2) == [(scores, False) for scores in second]
    assert inline(2, fresh=True) == [(scores, True) for scores in second]


def test_what_the_model_does_not_use_trains_nothing(submit, monkeypatch):
    fit = """
import helper, tempfile
os.environ.get("RANK"), os.environ.get("HF_TOKEN"), glob.glob(f"{HERE}/*.yaml")
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "a").write_text("1"), read(Path(folder, "a"))
with __import__("sqlite3").connect(HERE / "runs.db") as runs:
    runs.execute("CREATE TABLE IF NOT EXISTS run (a)"), runs.execute("INSERT INTO run VALUES (1)")
with open(HERE / "train.log", "a+") as log: log.write("x")
(HERE / "notes").write_text(str(os.getpid())), read(HERE / "notes")
"""
    file = write_model(fit=fit, embed="with open(self.log, 'a') as log: log.write('x')")
    write("exp1/helper.py", "A = 1")
    write("calls", "")
    submit(parameters={"strips": 1, "log": "calls"})
    first, _ = submit(parameters={"log": "calls"})
    for edited in (file, Path("exp1/helper.py")):
        write(edited, f"# A comment.\n\n{edited.read_text()}  # Another.")
    write("exp1/notes.txt", "Never read.")
    for name in ("RANK", "HF_TOKEN", "UNREAD"):
        monkeypatch.setenv(name, "hf_0123456789abcdef")
    assert submit(parameters={"log": "calls", "strips": ()}) == (first, False)


@pytest.mark.parametrize(
    "code",
    [
        {"fit": "value = read(HERE / hidden('gifnoc'))"},
        {
            "init": "self.paths = {'a': HERE / hidden('gifnoc')}",
            "embed": "power = read(self.paths['a'])",
        },
    ],
    ids=["read-by-fit", "path-in-the-state"],
)
def test_a_copy_has_its_own_files(submit, monkeypatch, tmp_path, code):
    write_model(**code)
    write("exp1/config", 1)
    first, _ = submit()
    shutil.copytree("exp1", "exp2")
    shutil.copytree("exp1", "deep/er/exp3")
    write("exp2/config", 2)
    second, _ = submit("exp2/model.py")
    assert first[0] != second[0]
    assert first[1] != second[1]
    assert submit("exp2/model.py", fresh=True) == (second, True)
    write("exp1/config", 3)
    monkeypatch.chdir("deep")
    assert submit("er/exp3/model.py", str(tmp_path / "early.toml"))[0] == first


def test_a_module_of_the_submissions_name_does_not_hide_it(submit):
    write("lab/model.py", "")
    write_model(top="sys.path.insert(0, str(HERE.parent)); import lab.model")
    submit()
    assert set(stored_entries()[0].submission.files) == {"model.py", "lab/model.py"}


def test_a_path_that_is_spelled_out_stays_where_it_is_in_a_copy(submit, tmp_path):
    write_model(fit=f"value = read('{tmp_path}/exp1/' + hidden('gifnoc'))")
    write("exp1/config", 1)
    first, _ = submit()
    shutil.copytree("exp1", "exp2")
    write("exp1/config", 2)
    assert submit("exp2/model.py")[0][1] == submit()[0][1] != first[1]


@pytest.mark.parametrize(
    "key", ["os.path.getmtime", "lambda p: p.stat().st_mtime", "os.path.getsize"]
)
def test_a_fit_that_picks_the_newest_or_largest_file_notices_another(submit, key):
    write_model(fit=f"value = read(max(Path(hidden('snur')).glob('*'), key={key}))")
    for second, (name, value) in enumerate([("a", 1), ("b", 22)]):
        write(f"runs/{name}", value)
        os.utime(f"runs/{name}", (second, second))
    first, _ = submit()
    assert submit() == (first, False)
    write("runs/a", 333)
    later, trained = submit()
    assert trained
    assert later != first


def test_a_config_that_the_model_creates_is_an_input(submit):
    write_model(fit="if not (c := HERE / 'config').exists(): c.write_text('1')\nvalue = read(c)")
    first, _ = submit()
    assert submit() == (first, False)
    write("exp1/config", 2)
    assert submit()[0][1] != first[1]


def test_a_default_config_that_the_model_writes_and_does_not_read_is_an_input(submit):
    write_model(fit="if (c := HERE / 'config').exists(): value = read(c)\nelse: c.write_text('1')")
    first, _ = submit()
    assert submit() == (first, False)
    write("exp1/config", 2)
    assert submit()[0][1] != first[1]


def test_a_fit_that_continues_from_its_own_last_weights_is_a_new_model_each_time(submit):
    write_model(fit="value = read(HERE / 'last'); (HERE / 'last').write_text(str(value + 1))")
    write("exp1/last", 1)
    (first, _), (second, trained) = submit(), submit()
    assert trained
    assert first[0] != second[0]
    assert first[1] != second[1]
    assert "reads last and then overwrites it" in submit.said


def test_a_config_that_init_resets_counts_as_it_was_read(submit):
    init = "self.value = type(self).first = getattr(self, 'first', None) or read(HERE / 'config')"
    write_model(init=f"{init}; (HERE / 'config').write_text('1')", fit="value = self.value")
    write("exp1/config", 1)
    first, _ = submit()
    assert submit() == (first, False)
    write("exp1/config", 2)
    assert submit()[0][1] != first[1]


def test_a_database_that_the_model_logs_to_is_an_input_as_it_was_left(submit):
    def set_size(size):
        with closing(sqlite3.connect("exp1/lab.db")) as database:
            database.executescript(
                f"CREATE TABLE IF NOT EXISTS log (a); PRAGMA user_version={size}"
            )

    fit = """
with __import__("sqlite3").connect(HERE / "lab.db") as lab:
    (value,) = lab.execute("PRAGMA user_version").fetchone()
    lab.execute("INSERT INTO log VALUES (1)")
"""
    write_model(fit=fit)
    set_size(1)
    first, _ = submit()
    assert submit() == (first, False)
    set_size(2)
    assert submit()[0][1] != first[1]


def test_an_edit_that_reaches_a_spawned_child_stops_the_run(submit, monkeypatch):
    file = write_model(fit="sys.edit()" + IN_CHILD.format("spawn"))
    write("exp1/child.txt", 1)
    with file.open("a") as editor:  # Opened here, so that it is not the model's own writing.
        monkeypatch.setattr(
            sys, "edit", lambda: print("read = lambda _: 2", file=editor, flush=True), raising=False
        )
        with pytest.raises(GaitbenchError, match=r"model\.py changed during the run"):
            submit()


def test_a_file_that_a_class_from_a_library_reads_for_its_outputs_is_an_input(submit, monkeypatch):
    library = """
import pathlib, gaitbench
class Base(gaitbench.Recognizer):
    def embed_batch(self, walks):
        return [walk.gei.ravel() ** int(pathlib.Path("power").read_text()) for walk in walks]
"""
    write("environment/site-packages/lab_models.py", library)
    monkeypatch.syspath_prepend(Path("environment/site-packages").absolute())
    write("exp1/model.py", "import lab_models\nclass Model(lab_models.Base): pass")
    write("power", 1)
    submit()
    sys.modules.pop("lab_models")
    assert "power" in stored_entries()[0].submission.files


def test_a_users_copy_of_a_cached_fit_is_neither_used_nor_removed(submit, home):
    write_model()
    submit()
    (fit,) = home.glob("cache/fits/*-1")
    copy = shutil.copytree(fit, f"{fit}.bak")
    files = {path: path.read_bytes() for path in Path(copy).rglob("*") if path.is_file()}
    assert Path(copy, "fit.pickle") in files
    size_limit.clear()
    assert not fit.exists()
    assert submit()[1]
    assert submit(fresh=True)[1]
    assert {path: path.read_bytes() for path in files} == files


def test_weights_that_a_fit_leaves_beside_it_are_not_taken_for_another_fits(submit):
    write_model(
        fit="(HERE / 'out').write_text(str(self.strips))", embed="power = read(HERE / 'out')"
    )
    first, second, third = (submit(parameters={"strips": value})[0] for value in (1, 2, 1))
    assert first == third != second


@pytest.mark.parametrize("kind", [set, np.array, lambda values: range(len(values))])
def test_parameters_count_with_their_whole_values(submit, kind):
    write_model(fit="value = int(sum(self.strips))")
    runs = [submit(parameters={"strips": kind(list(range(size)))}) for size in (1, 8, 1)]
    assert [trained for _, trained in runs] == [True, True, False]
    assert runs[0][0] == runs[2][0]
    assert runs[0][0][1] != runs[1][0][1]


def test_a_file_in_a_parameter_gives_one_id_from_any_folder(submit, tmp_path):
    write_model(fit="value = read(self.strips)")
    write("weights/best", 1)
    paths = ("weights/best", str(tmp_path / "weights/best"))
    assert len({submit(parameters={"strips": path})[0] for path in paths}) == 1


SHORT = "if walk.pixels.sum() % 3 == 0: power = int(os.environ['SHORT_POWER'])"
ROBUSTNESS = PROTOCOLS.partition("[protocols.late]")[0].replace("identification", "robustness")


@pytest.mark.parametrize("name", ["'SHORT_POWER'", "hidden('REWOP_TROHS')"])
def test_a_variable_for_short_walks_changes_their_outputs_and_no_id_depends_on_the_board(
    submit, monkeypatch, name
):
    write_model(embed=f"if len(walk) < 3: power = int(os.environ[{name}])")
    write("short.toml", ROBUSTNESS.replace("early", "short"))
    monkeypatch.setenv("SHORT_POWER", "1")
    (plain, _), _ = submit()
    first, _ = submit(protocol="short.toml", train_on="early.toml")
    assert first[0] == plain == submit()[0][0]
    monkeypatch.setenv("SHORT_POWER", "9")
    second, _ = submit(protocol="short.toml", train_on="early.toml")
    assert second[1] != first[1]
    assert second[0] != first[0]
    assert submit(protocol="short.toml", train_on="early.toml", fresh=True)[0] == second


RESUMING = """
value = read(HERE / hidden('gifnoc'))
if (saved := train.folder / "step").exists():
    print("Resuming.", file=sys.stderr)
    value = read(saved)
saved.write_text(str(value))
assert not sys.interrupted
"""


def test_a_fit_resumes_only_from_checkpoints_of_the_same_inputs(submit, monkeypatch):
    write_model(fit=RESUMING)
    write("exp1/config", 1)
    monkeypatch.setattr(sys, "interrupted", True, raising=False)
    with pytest.raises(GaitbenchError):
        submit()
    monkeypatch.setattr(sys, "interrupted", False)
    for value, resumes in ((2, False), (1, True)):
        write("exp1/config", value)
        submit()
        assert ("Resuming." in submit.said) == resumes


def test_a_model_that_runs_a_program_is_reused_only_to_resume_or_when_asked(submit, monkeypatch):
    write_model(fit="value = int(os.popen('echo 1').read())", embed="assert not sys.interrupted")
    monkeypatch.setattr(sys, "interrupted", True, raising=False)
    with pytest.raises(GaitbenchError):
        submit()
    monkeypatch.setattr(sys, "interrupted", False)
    assert [submit()[1], submit()[1]] == [False, True]
    assert "model.py:21 runs a program" in submit.said
    assert not submit(reuse=True)[1]


def test_a_model_that_opens_a_connection_is_trained_again(submit):
    with socket.create_server(("127.0.0.1", 0)) as server:
        write_model(fit=f"import socket; socket.create_connection({server.getsockname()}).close()")
        assert [submit()[1], submit()[1]] == [True, True]
    assert "opens a connection" in submit.said


def test_a_file_that_changes_during_a_run_stops_it(submit, monkeypatch):
    write_model(embed="power = read(HERE / 'config'); sys.edit()")
    write("exp1/config", 1)
    # Not by a way that the trace would take for the model's own writing.
    with open("exp1/config", "w") as editor:  # noqa: PTH123
        editor.write("1"), editor.flush()
        monkeypatch.setattr(
            sys, "edit", lambda: (editor.seek(0), editor.write("2"), editor.flush()), raising=False
        )
        with pytest.raises(GaitbenchError, match="config changed during the run"):
            submit()


def test_a_data_loader_timm_and_safetensors_are_cached_and_new_weights_are_noticed(submit):
    import timm
    import torch
    from safetensors.torch import save_file

    def save_weights(seed):
        torch.manual_seed(seed)
        save_file(timm.create_model("test_resnet", in_chans=1).state_dict(), "pretrained")

    fit = """
import timm, torch
from safetensors.torch import load_file
from sklearn.ensemble import RandomForestClassifier
network = timm.create_model("test_resnet", in_chans=1).eval()
network.load_state_dict(load_file(hidden("deniarterp")))
loader = torch.utils.data.DataLoader(train, 8, num_workers=2, collate_fn=collate)
features = torch.cat([network(batch[:, None]) for batch in loader]).detach().numpy()
RandomForestClassifier(2, n_jobs=2).fit(features, train.targets)
value = int(1e6 * abs(features).mean())
"""
    top = "def collate(walks): return __import__('torch').tensor(np.array([w.gei for w in walks]))"
    write_model(top=top, fit=fit)
    save_weights(0)
    first, _ = submit()
    assert submit() == (first, False)
    save_weights(1)
    second, trained = submit()
    assert trained
    assert second[1] != first[1]
    assert "pretrained changed" in submit.said


def test_the_stored_identity_holds_no_folder_and_no_value(submit, monkeypatch, tmp_path):
    monkeypatch.setenv("LAB_MODE", "a-private-value")
    write("Secret Lab/size", 1)
    write_model(fit="os.environ['LAB_MODE']; value = read(self.strips)")
    submit(parameters={"strips": tmp_path / "Secret Lab/size"})
    identity = stored_entries()[0].submission.identity
    assert (list(identity["files"]), list(identity["variables"])) == (
        ["model.py", "size"],
        ["LAB_MODE"],
    )
    assert not any(text in json.dumps(identity) for text in ("Secret", "private", tmp_path.name))
