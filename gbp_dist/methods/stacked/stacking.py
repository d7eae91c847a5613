"""Weigh each head's terms on the held-out readings, and measure that on folds that took no part in it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gbp_dist.data.names import Names, positions
from gbp_dist.methods.stacked import sizing
from gbp_dist.methods.stacked.calibration import Calibration
from gbp_dist.methods.stacked.fold import Fold, logit
from gbp_dist.methods.stacked.folds import Readings
from gbp_dist.methods.stacked.label_parts import RATE
from gbp_dist.methods.stacked.products import Floats
from gbp_dist.methods.stacked.tasks import Call
from gbp_dist.methods.stacked.terms import Head, Prior, Sum, Term
from gbp_dist.methods.stacked.weighing import HeldOut, weigh

_LIFT_PRIOR = Prior(mean=1.0, spread=0.5, floor=0.05)
_OF_RATE, _OF_OVERALL = np.float32(0.1), np.float32(0.05)
"""The shares of a target's rate, and of the overall rate, that every pair keeps, whatever is borrowed."""


def _lift(row: Floats, rates: Floats, overall: Floats | np.float32) -> Floats:
    """In place: the log of how many times likelier ``row`` makes a pair than the overall rate does."""
    np.maximum(row, 0, out=row)
    row += _OF_RATE * rates + _OF_OVERALL * overall
    row *= 1 / overall
    return np.log(row, out=row)


@dataclass(frozen=True, eq=False)
class Lift:
    """The row head as one term of the change head. ``rates`` has a value for each gene."""

    row: Sum
    rates: Floats
    overall: float

    def score(self, sources: Names, targets: Names) -> Floats:
        rates = self.rates[positions(targets, self.row.genes)]
        return _lift(self.row.score(sources, targets), rates, np.float32(self.overall))


@dataclass(frozen=True, eq=False)
class Weighed:
    """The kept terms of one head. That of change holds the row head too, whose ``lift`` has a weight."""

    weights: dict[Term, float]
    intercept: float
    row: "Weighed | None" = None
    lift: float = 0.0

    @property
    def every_weight(self) -> dict[Term, float]:
        return self.weights | ({} if self.row is None else self.row.weights)

    def values(self, readings: Readings) -> Floats:
        """Summed term by term: BLAS may round equal pairs differently, and so break OIP's ties at random."""
        total = np.zeros(len(readings.folds), np.float32)
        for term, weight in self.weights.items():
            total += np.float32(weight) * readings.values[term]
        if self.row is not None:
            total += np.float32(self.lift) * _lift(
                self.row.values(readings), readings.rates, readings.overall
            )
        return total

    def summed(self, whole: Fold, offset: float = 0.0) -> Sum:
        total = Sum.of(whole.evidence.genes, self.weights, self.intercept + offset)
        if self.row is None:
            return total
        lift = Lift(Sum.of(whole.evidence.genes, self.row.weights), whole.rates[:, 0], whole.overall)
        return replace(total, others=(*total.others, (lift, self.lift)))


def _held(readings: Readings, x: list[Floats], y: np.ndarray, offset: Floats | None = None) -> HeldOut:
    matrix = np.array(x, np.float32).reshape(len(x), len(y))
    offset = np.zeros(len(y), np.float32) if offset is None else offset
    return HeldOut(matrix, y, readings.sample.weights, offset, readings.sample.rows)


def _of_head(readings: Readings, head: Head) -> Readings:
    return replace(readings, values={term: x for term, x in readings.values.items() if term.head == head})


def _kept(terms: list[Term], weights: np.ndarray) -> dict[Term, float]:
    pairs = zip(terms, weights.tolist(), strict=True)
    return {term: weight for term, weight in pairs if weight and not term.prior.nuisance}


def _plainly(readings: Readings, y: np.ndarray) -> Weighed:
    terms = list(readings.values)
    intercept, weights = weigh(
        _held(readings, [*readings.values.values()], y),
        [term.prior for term in terms],
        [term.part for term in terms],
    )
    return Weighed(_kept(terms, weights), intercept)


def weigh_change(readings: Readings) -> Weighed:
    """Borrowed rows are mixed by least squares first, where hubs count for less than in a likelihood."""
    row, yes, rows = None, readings.sample.yes, _of_head(readings, "row")
    if any(term.part != "oip" for term in rows.values):
        row = _plainly(rows, readings.sample.marks)
        row = row if any(term.part != "oip" for term in row.weights) else None
    values = _of_head(readings, "change").values
    # The row stands in for the target's rate. Beside it, hubs would shift weight between the two.
    terms = [term for term in values if row is None or term.name != RATE]
    x, parts = [values[term] for term in terms], [term.part for term in terms]
    priors = [
        replace(term.prior, mean=0.0) if term.prior.rule and not values[term][yes].all() else term.prior
        for term in terms
    ]
    if row is not None:
        x.append(_lift(row.values(readings), readings.rates, readings.overall))
        priors.append(_LIFT_PRIOR)
        parts.append("oip")
    intercept, weights = weigh(_held(readings, x, yes, logit(readings.overall)), priors, parts)
    return Weighed(_kept(terms, weights[: len(terms)]), intercept, row, float(weights[len(terms) :].sum()))


def _change_logits(weighed: Weighed, readings: Readings) -> Floats:
    return weighed.values(readings) + logit(readings.overall) + np.float32(weighed.intercept)


def calibrate_change(weighed: Weighed, readings: Readings) -> Calibration:
    return Calibration.of(_change_logits(weighed, readings), _held(readings, [], readings.sample.yes))


def _signed(readings: Readings) -> tuple[Readings, np.ndarray]:
    """At the yeses that have a sign; and which of them are upward."""
    signs = readings.sample.signs
    return _of_head(readings, "up").take(signs != 0), signs[signs != 0] > 0


def weigh_up(readings: Readings) -> Weighed:
    return _plainly(*_signed(readings))


def calibrate_up(weighed: Weighed, readings: Readings) -> Calibration:
    readings, up = _signed(readings)
    return Calibration.of(weighed.values(readings) + np.float32(weighed.intercept), _held(readings, [], up))


def weigh_effect(readings: Readings) -> Weighed:
    readings = _of_head(readings, "effect").take(np.isfinite(readings.sample.sizes))
    return _plainly(readings, readings.sample.sizes)


def weigh_cases(
    readings: Readings, effect: Weighed, change: tuple[Weighed, Calibration], up: tuple[Weighed, Calibration]
) -> tuple[float, ...]:
    """The weights of ``sizing.cases``."""
    chances = change[1].chances(_change_logits(change[0], readings)[None])[0]
    rises = up[1].chances((up[0].values(readings) + np.float32(up[0].intercept))[None])[0]
    x = sizing.cases(effect.values(readings) + np.float32(effect.intercept), chances, rises)
    sized = np.isfinite(readings.sample.sizes)
    pairs = replace(readings, values={}).take(sized)
    return tuple(
        weigh(_held(pairs, [one[sized] for one in x], pairs.sample.sizes), sizing.PRIORS)[1].tolist()
    )


def _auc(scores: Floats, readings: Readings) -> float:
    """Of pairs that have weights. A tie counts half."""
    level, sample = np.unique(scores, return_inverse=True)[1], readings.sample
    yeses, noes = (np.bincount(level, sample.weights * side) for side in (sample.yes, ~sample.yes))
    return float(yeses @ (np.cumsum(noes) - noes / 2) / (yeses.sum() * noes.sum()))


def _judge(held: Readings, judging: Readings, fold: int) -> tuple[float, float, int] | None:
    test = judging.take(judging.folds == fold)
    if (yes := test.sample.yes).all() or not yes.any():
        return None
    ours = weigh_change(held.take(held.folds != fold)).values(test)
    return _auc(ours, test), _auc(test.oip, test), int(yes.sum())


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Each fold of ``judging`` tests what the other folds of ``held`` chose."""

    held: Readings
    judging: Readings

    def calls(self) -> list[Call]:
        terms = [term for term in self.held.values if term.head in ("row", "change")]
        both = self.held.of_terms(terms), self.judging.of_terms(terms)
        return [partial(_judge, *both, fold) for fold in np.unique(self.judging.folds).tolist()]

    def facts(self, outputs: list[tuple[float, float, int] | None]) -> dict[str, Any]:
        """The stack's AUC and OIP's, or None, from the outputs of ``calls``."""
        judged, sample = np.array([*filter(None, outputs)]), self.judging.sample
        auc, oip_auc = np.average(judged[:, :2], 0, judged[:, 2]).tolist() if len(judged) else (None, None)
        return {
            "cv_auc": auc,
            "cv_auc_oip": oip_auc,
            "cv_sources": len(np.unique(sample.rows)),
            "cv_pairs": len(sample.rows),
            "cv_positives": int(sample.yes.sum()),
        }
