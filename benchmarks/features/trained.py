"""What users do with a trained model and its results."""

import json

from benchmarks import running

from .bench import Bench
from .everyday import INLINE

PROTOCOL = "walkers/per-view"


def trained(bench: Bench) -> None:
    """`pca-lda` on the built-in walkers: its weights and embeddings, a table and `redo`."""
    bench.first_use()
    run = running.gaitbench("submit", "pca-lda", "--json", *INLINE)
    bench.row("`submit`, with its fit", *run[:3])
    entry = json.loads(run.output)["results"][0]["id"]
    weights, vectors, bundle = (bench.folder / n for n in ("weights", "all.npz", "bundle.zip"))
    bench.command("`weights`", "weights", entry, weights)
    bench.command("`submit --weights`", "submit", "pca-lda", "--weights", weights, *INLINE)
    bench.call("`load_model`", f"gaitbench.load_model('pca-lda', {str(weights)!r})")
    bench.command("`embed`", "embed", "pca-lda", "walkers", vectors, "--weights", weights, *INLINE)
    bench.command("`score` of that file", "score", vectors, "-p", PROTOCOL)
    bench.command("`table`", "table", bench.folder / "table.tex", "-p", PROTOCOL)
    bench.command("`plot`", "plot", bench.folder / "cmc.pdf", "-p", PROTOCOL)
    bench.command("`bundle`", "bundle", entry, bundle)
    bench.command("`redo`", "redo", entry, *INLINE)
    bench.command("`submit --sandbox`, with its fit", "submit", "pca-lda", "--sandbox")
