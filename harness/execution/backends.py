"""Choosing where submissions run: in this process, in a private Ray, or on a Ray cluster."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext

from ..errors import GaitbenchError
from ..machine import count_cores, count_gpus
from ..observer import Observer
from ..optimiser.steps import STEPS
from ..plugin.needs import Needs, declared_needs
from ..plugin.source import Source
from .engine import Engine
from .messages import Walks
from .pool import Backend, InlineBackend
from .ray.placement import MAX_CPU_WORKERS
from .saved_fits import SavedFits


@contextmanager
def start_backend(
    workers: int | None,
    address: str | None,
    observer: Observer,
    *,
    eager: bool = True,
    fit_workers: int = 1,
) -> Iterator[Backend]:
    """Start at most `workers` Ray actors, here or at an address. With 0, use this process.

    On a small machine, the `fit_workers` of one fit may share its cores.
    """
    if workers is not None and workers < 0:
        raise GaitbenchError(f"Can't start {workers} workers. Ask for 0 or more.")
    if workers == 0:
        if address:
            raise GaitbenchError("--workers 0 runs the model here. Leave it or --address out.")
        yield InlineBackend()
        return
    try:
        from .ray.cluster import Cluster, joined_ray, private_ray
        from .ray.scheduler import Scheduler
    except ModuleNotFoundError as error:
        raise GaitbenchError(
            f"Can't start Ray: {error}. Install it with `pip install ray`, or use --workers 0."
        ) from None
    cores = count_cores()
    places = max(cores, workers or min(fit_workers, MAX_CPU_WORKERS))
    with joined_ray(address) if address else private_ray(places, count_gpus()):
        scheduler = Scheduler(Cluster(local=not address), observer, workers, cores, eager=eager)
        with closing(scheduler):
            yield scheduler


@contextmanager
def single_engine(
    source: Source,
    workers: int | None,
    datasets: Callable[[str, int, tuple[str, ...]], Walks],
    observer: Observer,
    address: str | None = None,
    *,
    fresh: bool = False,
    reuse: bool = False,
    optimise: bool = True,
    saved: SavedFits | None = None,
    backend: Backend | None = None,
) -> Iterator[Engine]:
    """Start workers, here or at an address, and yield an `Engine` for one submission.

    A given `backend` is used in place of those workers.
    """
    with (
        nullcontext(backend) if backend else start_backend(workers, address, observer) as started,
        closing(started.pool(source, declared_needs(source.code), observer)) as pool,
        closing(
            Engine(
                source,
                pool,
                datasets,
                observer,
                needs=Needs(),
                fresh=fresh,
                reuse=reuse,
                saved=saved,
                steps=STEPS if optimise else (),
            )
        ) as engine,
    ):
        yield engine
