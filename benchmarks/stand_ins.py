"""How many workers one driver can feed. A simulation: the workers only wait.

    python -m benchmarks.stand_ins [--workers 64] [--rates 3000 6000] [--nodes]

Each worker is a real Ray actor. It is sent real walks of about 80 frames, waits as a GPU of the
given rate would, and returns 16 x 256 values. Busy is that waiting, over all the workers' time.

With --nodes, as root, the workers are on two nodes in network namespaces, and also store and unpack
their walks. This machine's cores then do a whole cluster's share of that, beside the driver's.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gaitbench.harness.data.packed_walk import pack
from gaitbench.harness.execution.backends import start_backend
from gaitbench.harness.execution.engine import Engine
from gaitbench.harness.execution.messages import Request
from gaitbench.harness.hashing import fingerprint
from gaitbench.harness.observer import Observer
from gaitbench.harness.plugin.needs import Needs
from gaitbench.harness.plugin.source import Source
from gaitbench.protocols.datasets import add_walkers
from gaitbench.protocols.datasets.walkers import Walkers
from tests.cluster.lab import ADDRESS, laboratory

SECONDS = 20
MODEL = """
import time
import numpy as np
from gaitbench import Recognizer
from gaitbench.harness.data.packed_walk import PackedWalk

class StandIn(Recognizer):
    def __init__(self, rate, unpack):
        self.rate = rate
        if not unpack:
            blank = np.uint8(0)
            PackedWalk.unpack = lambda walk, width: np.broadcast_to(blank, (walk.frames, 64, width))

    def embed_batch(self, walks):
        time.sleep(sum(map(len, walks)) / self.rate)
        return np.ones((len(walks), 16, 256), np.float32)
"""


class Repeated:
    """A few walks over and over, each time under a new digest, so that each must be sent."""

    name = "repeated"

    def __init__(self, count: int, salt: object) -> None:
        dataset = add_walkers(Walkers(subjects=3, views=(0, 54, 90), frames=80))
        self._few = [pack(walk.unpack(64)) for walk in dataset.packed(range(len(dataset.walks)))]
        self._digests = [fingerprint(salt, row) for row in range(count)]
        self.walks = pd.DataFrame({"frames": np.resize([w.frames for w in self._few], count)})

    def digests(self, rows):
        return [self._digests[row] for row in rows]

    def packed(self, rows):
        return [replace(self._few[r % len(self._few)], digest=self._digests[r]) for r in rows]


class Stopwatch(Observer):
    def progress(self, label, done, total, detail=""):
        if not done:
            self.start, self.cpu = time.perf_counter(), time.process_time()


def measure(force, file: Path, workers: int, rate: int, sendings: dict[str, Repeated]) -> None:
    settings = {"rate": rate, "unpack": not force.cluster.local}
    source, watch, needs = Source.read(file, settings), Stopwatch(), Needs(cores=1)
    pool = force.pool(source, needs, watch)
    engine = Engine(source, pool, None, watch, needs=needs, fresh=True)
    few = next(iter(sendings.values()))
    warming = Repeated(min(len(few.walks), 100 * workers), "warm")
    seed = 100
    while sum(seat.load is not None for seat in pool.workers) < workers:
        seed += 1  # Until every worker has started, and has imported the model.
        engine.answer(
            Request("recognizer", None, warming, np.arange(len(warming.walks))), {}, seed, ""
        )
    for seed, (label, walks) in enumerate(sendings.items()):
        engine.answer(Request("recognizer", None, walks, np.arange(len(walks.walks))), {}, seed, "")
        seconds, cpu = time.perf_counter() - watch.start, time.process_time() - watch.cpu
        speed = walks.walks["frames"].sum() / seconds
        print(
            f"| {rate:,} | {label} | {speed / rate / workers:.1%} | {speed:,.0f} | "
            f"{cpu / seconds:.0%} |",
            flush=True,
        )
    engine.close()
    pool.close()


def main(folder: Path, workers: int, rates: list[int], nodes: bool) -> None:
    (file := folder / "stand_in.py").write_text(MODEL)
    print("| Frames/s a worker | Walks | Busy | Frames/s in all | Driver's share of a core |")
    print("|---|---|---|---|---|")
    with ExitStack() as stack:
        if nodes:
            lab = stack.enter_context(laboratory(folder))
            for name in ("first", "second"):
                lab.start_node(name, cores=workers // 2, RAY_enable_worker_prestart="false")
        force = stack.enter_context(start_backend(workers, ADDRESS if nodes else None, Observer()))
        for rate in rates:
            walks = Repeated(workers * rate * SECONDS // 80, rate)
            labels = ["new", "kept by the nodes"] if nodes else ["sent with each call"]
            measure(force, file, workers, rate, dict.fromkeys(labels, walks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--rates", type=int, nargs="+", default=[3000])
    parser.add_argument("--nodes", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GAITBENCH_HOME"] = str(Path(scratch, "home"))
        main(Path(scratch), options.workers, options.rates, options.nodes)
