"""The whole pipeline on a simulated screen, from a file to an exact AUC."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from gbp_dist.console import note, quietly
from gbp_dist.data.simulate_screen import simulate_screen
from gbp_dist.engines import Computing
from gbp_dist.folder import Folder
from gbp_dist.judging.evaluating import evaluate
from gbp_dist.metrics.evaluation import Evaluation
from gbp_dist.outputs import Location, OutputFolder
from gbp_dist.prediction.predicting import predict
from gbp_dist.readers import read_screen
from gbp_dist.results.result import Result
from gbp_dist.screening.splitting import split
from gbp_dist.writers import write_labels, write_screen


@dataclass(frozen=True)
class Demo:
    result: Result
    evaluations: dict[str, Evaluation]
    n_unseen: int
    seconds: dict[str, float]

    def __str__(self) -> str:
        n_sources, n_targets = self.result.shape
        stages = {**self.seconds, "total": sum(self.seconds.values())}
        pairs = next(iter(self.evaluations.values())).n_pairs
        return "\n".join(
            [
                *(f"{stage:24}{seconds:6.1f} s" for stage, seconds in stages.items()),
                f"\nOn {pairs:,} pairs of {self.n_unseen} unseen sources (simulated data):",
                *(
                    f"  {name:8}AUC {found.auc:.3f}   average precision {found.average_precision:.3f}"
                    for name, found in self.evaluations.items()
                ),
                f"\nThe scores of all {n_sources * n_targets:,} pairs are in {self.result.path}",
            ]
        )


def demo(
    n_genes: int = 19_000, out: Location = "gbp-demo", seed: int = 0, quiet: bool = False, **computing: Any
) -> Demo:
    """Simulate 70 perturbations and 130 controls, hold half out, and judge ``scl-l1`` beside OIP.

    ``out`` gets the screen, both sides' labels and ``run.zarr``, in place of an earlier demo's.
    """
    seconds: dict[str, float] = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    workers = Computing.of(**computing).workers
    folder = OutputFolder(out, "demo", [], overwrite=True)
    earlier = (folder.path / "run.zarr").is_dir()
    with quietly(quiet), folder.writing():
        with stage("simulate and save"):
            simulated = simulate_screen(n_genes, seed=seed).screen
            note(f"Simulated {simulated!r}.")
            with Folder.at(folder.path / "run.zarr").locked() if earlier else nullcontext():
                folder.clear()
            write_screen(simulated, folder.path_for("screen.csv"))
        with stage("read"):
            screen = read_screen(folder.path_for("screen.csv"))
        with stage("split and label"):
            halves = split(screen, seed=seed, workers=workers)
            write_labels(halves.train, folder.path_for("train.csv"))
            write_labels(halves.test, folder.path_for("test.csv"))
        with stage("plan and start engine"):
            stored = folder.path_for("run.zarr")
            result = predict(halves.train, halves.screen, "scl-l1", stored, seed=seed, **computing)
        seconds["plan and start engine"] -= sum(result.seconds.values())
        seconds |= {"fit": result.seconds["fit"], "score and store": result.seconds["score"]}
        with stage("evaluate"):
            unseen = halves.test.labelled_sources
            baseline = predict(halves.train, method="oip", sources=unseen, workers=workers)
            found = {
                r.method: evaluate(r, halves.test, workers=workers, quiet=True) for r in (result, baseline)
            }
    return Demo(result, found, len(unseen), seconds)
