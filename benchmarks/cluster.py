"""How the engines scale, what a task and a byte cost, and whether memory stays flat."""

import operator
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gbp_dist as gd
from benchmarks import harness
from gbp_dist.engines import Computing
from gbp_dist.writers import write_labels, write_screen
from tests.hermetic import isolate

ENGINES = ("local", "ray", "dask")


@contextmanager
def started(name: str, workers: int) -> Iterator[Any]:
    """A value for ``engine=`` whose processes outlast many runs."""
    with Computing.of(name, workers=workers).open() as runner:
        yield getattr(runner.engine, "client", name)


def _timer(small: bool) -> Callable[[str, int], float]:
    """Times an engine and a number of workers on scoring with the network, which is bound by compute."""
    halves = gd.split(gd.simulate_screen(200 if small else 4_000).screen, quiet=True)
    model = gd.method("scl-nn").fit(halves.train, halves.screen)

    class Fitted:
        name = "fitted network"

        def fit(self, labels: object, screen: object) -> "Fitted":
            return self

        def score(self, sources: list[str], targets: list[str]) -> np.ndarray:
            return model.score(np.array(sources, object), np.array(targets, object))

    def timed(name: str, workers: int) -> float:
        with tempfile.TemporaryDirectory() as folder, started(name, workers) as engine:
            run = partial(
                gd.predict, halves.train, None, Fitted(), engine=engine, workers=workers, quiet=True
            )
            run(sources=halves.screen.genes[:300])  # Every worker loads its libraries and compiled code.
            return harness.seconds(partial(run, Path(folder, "run.zarr")), 1, warm=False)

    return timed


def scaling(small: bool) -> None:
    timed = _timer(small)
    harness.faster("local, two workers", timed("local", 2), "one worker", timed("local", 1), 1.8)


def engines(small: bool) -> None:
    timed = _timer(small)
    two = timed("local", 2)
    for name in ENGINES[1:]:
        harness.within(f"{name}, two workers, once started", timed(name, 2), "local", two, 1.15)


def overheads(small: bool) -> None:
    """The figures behind the projection to many workers. Driver and workers share this machine's cores."""
    n_tasks, shared = (50, np.ones(1000)) if small else (2_000, np.ones(25_000_000))
    for name in ENGINES[1:]:
        with Computing.of(name, workers=2).open() as runner:

            def work(value: np.ndarray, count: int) -> float:
                return harness.seconds(lambda: list(runner.map("", operator.getitem, value, range(count))))

            task = work(shared[:n_tasks].copy(), min(n_tasks, len(shared))) / n_tasks
            rate = shared.nbytes / work(shared, 2)
        print(
            f"{name}: {task * 1e3:.3g} ms a task; shared inputs reach two workers at {rate / 1e6:,.0f} MB/s"
        )


def memory(small: bool) -> None:
    """The peak of a whole `predict` for a band of 4,000 sources."""
    peaks = {}
    for n_genes in (200, 600) if small else (19_000, 60_000):
        halves = gd.split(gd.simulate_screen(n_genes).screen, quiet=True)
        with tempfile.TemporaryDirectory() as name:
            screen, labels, sources = (
                Path(name, file) for file in ("screen.h5ad", "train.csv", "sources.txt")
            )
            write_screen(halves.screen, screen)
            write_labels(halves.train, labels)
            sources.write_text("\n".join(halves.screen.genes[:4_000]))
            command = "predict", screen, "--labels", labels, "--sources", sources, "--method", "scl-l1"
            _, peaks[n_genes] = harness.gbp_dist(*command, "--quiet", "--out", Path(name, "run.zarr"))
    print("; ".join(f"peak memory at {n_genes:,} genes: {peak:.2f} GB" for n_genes, peak in peaks.items()))


if __name__ == "__main__":
    isolate()
    harness.main(scaling, engines, overheads, memory)
