"""A user's day, on the built-in walkers."""

import gaitbench
from benchmarks import running

from .bench import Bench

INLINE = ("--workers", 0)


def commands(bench: Bench) -> None:
    """The everyday commands, on the built-in walkers: 2,200 test walks of 34 frames."""
    model, suite = gaitbench.new(bench.folder / "mine.py"), bench.folder / "suite.toml"
    suite.write_text('[[runs]]\nsubmission = "mine.py"\ngrid = { strips = [1, 2, 16] }\n')
    bench.command("`--help`", "--help")
    bench.first_use("The very first `submit gei`, which generates the walkers")
    bench.command("`submit` of a new model", "submit", model)
    bench.command("The same again, from the cache", "submit", model)
    bench.command("A new model with `--workers 0`", "submit", model, "--set", "strips=8", *INLINE)
    bench.command("`submit --rerank`, from the cache", "submit", model, "--rerank", *INLINE)
    bench.command("`run` of three new models", "run", suite)
    bench.command("`check`", "check", model)
    bench.command("`results`", "results")
    bench.command("`status`", "status")
    bench.command("`protocols walkers/per-view`, with its audit", "protocols", "walkers/per-view")
    bench.command("`data show`", "data", "show", "walkers")


def sharing(bench: Bench) -> None:
    """Comparing, exporting and importing three entries, and a competition on the same walks."""
    bench.first_use()
    for name, strips in (("second", 4), ("third", 8)):
        model = gaitbench.new(bench.folder / f"{name}.py")
        running.gaitbench("submit", model, "--set", f"strips={strips}", *INLINE)
    results, blind, sheet = (bench.folder / n for n in ("results.zip", "blind.zip", "sent.csv"))
    bench.command("`compare`", "compare", "gei", "Second")
    bench.command("`export` of tables and plots", "export", bench.folder / "tables")
    bench.command("`export --site`", "export", bench.folder / "site", "--site")
    bench.command("`export FILE.zip`", "export", results)
    bench.command("`competition create`", "competition", "create", "cup", "walkers/per-view", blind)
    bench.command("`predict`", "predict", "gei", blind, sheet, *INLINE)
    bench.command("`competition score`", "competition", "score", "cup", sheet, "--team", "ours")
    bench.home.rename(bench.folder / "sender")
    bench.command("`import` into a new home", "import", results)


def calls(bench: Bench) -> None:
    """The Python calls, each with the start of its interpreter and its imports."""
    bench.first_use()
    live = "from gaitbench.submissions.gei import EnergyImage\n"
    evaluate = "gaitbench.evaluate(EnergyImage(), 'walkers/per-view')"
    bench.call("`import gaitbench`", "")
    bench.call("`evaluate`", live + evaluate)
    bench.call("`evaluate` three times", f"{live}for _ in range(3): {evaluate}")
    bench.call(
        "`training_walks`, and an epoch of their frames",
        "for walk in gaitbench.training_walks('walkers/per-view'): walk.silhouettes",
    )
    bench.call("`submit`, from the cache", "gaitbench.submit('gei', workers=0)")
    bench.call("`results`", "gaitbench.results()")


def protocols(bench: Bench) -> None:
    """`submit gei --workers 0` on the other protocols of single walks."""
    bench.first_use()
    for name in ("robustness", "known-covariates", "view"):
        bench.command(f"`walkers/{name}`", "submit", "gei", "-p", f"walkers/{name}", *INLINE)
