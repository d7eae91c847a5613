"""The factor that keeps a change in a few abundant genes from changing the share of all the others."""

import numpy as np

from gbp_dist.jit import kernel, step
from gbp_dist.labelling.base import Floats, Mask

_MOST_GENES = 2000
_WELL_MEASURED, _FEWEST_GENES = 3.0, 8
_FLOOR = 0.01
"""Added to each gene's variance, so that no few genes outweigh the rest."""


def best_measured(level: Floats) -> np.ndarray:
    """The genes that a factor is taken from."""
    return np.sort(np.argsort(-np.nan_to_num(level), kind="stable")[:_MOST_GENES])


@step
def _refined(
    y: Floats, expected: Floats, dispersion: Floats, usable: Mask, order: np.ndarray, weights: Floats
) -> float:
    """One row's factor. ``order`` is that of its ratios, and ``weights`` is scratch."""
    n_good, total, factor = 0, 0.0, 1.0
    for j in range(len(y)):
        good = usable[j] & (expected[j] >= _WELL_MEASURED)
        weights[j] = 1 / (1 / expected[j] + dispersion[j] + _FLOOR) if good else 0.0
        n_good += good
    for j in range(len(y)):
        total += weights[j]
    below = 0.0
    for i in range(len(y) if n_good >= _FEWEST_GENES else 0):
        j = order[i]
        below += weights[j]
        if below >= total / 2:
            factor = (y[j] + 1 / 6) / expected[j]
            break
    for _ in range(3):
        for j in range(len(y)):
            mean = factor * expected[j]
            near = abs(y[j] - mean) <= 1 + 3 * np.sqrt(mean * (1 + dispersion[j] * mean))
            weights[j] = 1 / (1 + (dispersion[j] + _FLOOR) * mean) if near & usable[j] else 0.0
        observed = wanted = 0.0
        for j in range(len(y)):
            observed += weights[j] * y[j] if usable[j] else 0.0
            wanted += weights[j] * expected[j] if usable[j] else 0.0
        factor = observed / wanted if observed > 0 else factor
    return factor


@kernel
def _factors(y: Floats, expected: Floats, dispersion: Floats, usable: Mask, order: np.ndarray) -> Floats:
    found, weights = np.empty(len(y)), np.empty(y.shape[1])
    for row in range(len(y)):
        found[row] = _refined(y[row], expected[row], dispersion[row], usable[row], order[row], weights)
    return found


def factors(y: Floats, expected: Floats, dispersion: Floats | float, usable: Mask) -> Floats:
    """For each row, observed over expected in the typical gene.

    A weighted median starts it, and the ratio of the genes that lie near that refines it.
    """
    y, expected = np.ascontiguousarray(y, float), np.ascontiguousarray(expected, float)
    dispersion = np.full(y.shape, dispersion)
    usable = np.ascontiguousarray(usable & (expected > 0) & np.isfinite(y + expected + dispersion))
    # A Poisson count's median lies a sixth below its mean.
    order = np.argsort(np.divide(y + 1 / 6, expected, out=np.zeros(y.shape), where=usable), axis=1)
    return _factors(y, expected, dispersion, usable, order)
