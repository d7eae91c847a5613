"""Methods side by side: what is kept of each (method, split), and the verdicts that follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gbp_dist.data.labels import Labels
from gbp_dist.data.names import as_names
from gbp_dist.metrics.evaluation import Cuts, Evaluation
from gbp_dist.metrics.intervals import Interval, Terms, jackknife
from gbp_dist.metrics.measuring import defined_mean
from gbp_dist.metrics.ranking import Floats

BASELINE, RANDOM = "oip", "random"
RECALLS = np.append(np.linspace(0.001, 0.019, 10), np.linspace(0.02, 1, 197))
METRICS = (*Cuts().titles, "fpr", "tpr", "n_pairs", "n_positive", "n_sources", "n_unlisted")


def false_positive_rates(cuts: Cuts) -> Floats:
    """Where ROC curves are sampled: evenly, and more densely in the corner."""
    return np.union1d(np.linspace(0, 1, 201), np.linspace(0, cuts.max_fpr, 101))


def sampled_curves(evaluation: Evaluation) -> dict[str, list[float]]:
    """The ROC curve at ``false_positive_rates``, and the precision at ``RECALLS``."""
    recall, precision = evaluation.precision_recall()
    rates = false_positive_rates(Cuts(evaluation.k, evaluation.max_fpr))
    return {
        "roc": np.interp(rates, *evaluation.roc()).tolist(),
        "precision": precision[np.searchsorted(recall, RECALLS)].tolist(),
    }


@dataclass(frozen=True)
class Run:
    """One method on one split, in JSON values. ``without`` holds jackknife terms, one for each source."""

    method: str
    repeat: int
    status: Literal["ok", "skipped", "failed"] = "ok"
    reason: str = ""
    seconds: float = math.nan
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    without: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, method: str, repeat: int, evaluation: Evaluation, **facts: Any) -> "Run":
        measures = evaluation.measures
        assert measures.auc_without is not None
        judged = measures.source_pairs > 0
        return cls(
            method,
            repeat,
            metrics={name: getattr(evaluation, name) for name in METRICS},
            curves=sampled_curves(evaluation),
            sources=evaluation.sources[judged].tolist(),
            without={
                "auc": measures.auc_without[judged].tolist(),
                "auc_per_target": measures.target_auc_without[judged].tolist(),
            },
            **facts,
        )

    def terms(self, metric: str) -> Terms:
        return Terms(self.metrics[metric], as_names(self.sources), np.array(self.without[metric]))

    def row(self) -> dict[str, Any]:
        """Its line of the table of results."""
        metrics = {name: self.metrics.get(name, math.nan) for name in METRICS}
        rest = {"seconds": self.seconds, "status": self.status, "reason": self.reason or None}
        return {"method": self.method, "repeat": self.repeat} | metrics | rest


@dataclass(frozen=True, eq=False)
class Standing:
    """One method over all splits, beside the baseline's ``rival`` runs."""

    method: str
    runs: Sequence[Run]
    rival: Sequence[Run]

    @cached_property
    def done(self) -> list[Run]:
        return [run for run in self.runs if run.status == "ok"]

    def mean(self, metric: str) -> float:
        """Over the splits on which it is defined."""
        return defined_mean(np.array([run.row()[metric] for run in self.done], float))

    def curve(self, name: str) -> Floats:
        return np.mean([run.curves[name] for run in self.done], axis=0)

    @property
    def is_graph(self) -> bool:
        return all(not math.isnan(run.metrics["fpr"]) for run in self.done)

    @cached_property
    def gain(self) -> Interval:
        """The pooled AUC less the baseline's, on the splits that both finished."""
        theirs = {run.repeat: run for run in self.rival if run.status == "ok"}
        both = [run for run in self.done if run.repeat in theirs]
        return jackknife([run.terms("auc").minus(theirs[run.repeat].terms("auc")) for run in both]).within(
            -1, 1
        )

    @cached_property
    def per_target(self) -> Interval:
        return jackknife([run.terms("auc_per_target") for run in self.done]).within(0, 1)

    @property
    def against_baseline(self) -> str:
        return "baseline" if self.method == BASELINE else self.gain.verdict(0)

    @property
    def against_chance(self) -> str:
        return self.per_target.verdict(0.5)

    @property
    def status(self) -> str:
        statuses = {run.status for run in self.runs}
        return "failed" if "failed" in statuses else "ok" if self.done else "skipped"

    @property
    def _tried(self) -> list[Run]:
        """The baseline is skipped only on a split that can judge no method."""
        void = {run.repeat for run in self.rival if run.status == "skipped"}
        return [run for run in self.runs if run.repeat not in void]

    @property
    def worst(self) -> Run:
        """The first run that has the method's status."""
        return next(run for run in self._tried if run.status == self.status)

    @property
    def notes(self) -> list[str]:
        """Those of the first finished split."""
        return self.done[0].notes if self.done else []

    @property
    def troubles(self) -> list[str]:
        """For each of skipped and failed: on how many splits, and the first reason."""
        groups = {status: [r for r in self._tried if r.status == status] for status in ("failed", "skipped")}
        return [
            f"{status} on {len(runs)} of {len(self._tried)} splits: {runs[0].reason}"
            for status, runs in groups.items()
            if runs
        ]

    def row(self) -> dict[str, Any]:
        """Its line of the table of verdicts."""
        return (
            {"method": self.method, "status": self.status, "n_splits": len(self.done)}
            | {metric: self.mean(metric) for metric in (*Cuts().titles, "seconds")}
            | {"auc_gain": self.gain.estimate, "auc_gain_low": self.gain.low, "auc_gain_high": self.gain.high}
            | {"auc_per_target_low": self.per_target.low, "auc_per_target_high": self.per_target.high}
            | {"against_oip": self.against_baseline if self.done else self.status}
            | {"against_chance": self.against_chance if self.done else self.status}
        )


@dataclass(frozen=True, eq=False)
class Findings:
    """All that a report shows. ``facts`` say what was read; ``labels`` trained the first sound split."""

    standings: list[Standing]
    cuts: Cuts
    facts: dict[str, list[str]]
    labels: Labels
    transitivity: tuple[str, ...]
    command: str


def standings(runs: Sequence[Run]) -> list[Standing]:
    """Each method, by falling mean AUC; those with none come last."""
    by_method: dict[str, list[Run]] = {}
    for run in runs:
        by_method.setdefault(run.method, []).append(run)
    each = [Standing(method, own, by_method.get(BASELINE, [])) for method, own in by_method.items()]
    return sorted(each, key=lambda standing: -standing.mean("auc") if standing.done else math.inf)
