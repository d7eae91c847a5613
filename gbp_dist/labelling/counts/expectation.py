"""What the controls predict for the counts of sets of samples x genes, and how surely."""

from typing import NamedTuple

import numpy as np

from gbp_dist.jit import kernel, lean_kernel
from gbp_dist.labelling.base import Floats, Mask


class Expectation(NamedTuple):
    """The source's count is one negative binomial, and its controls, over all its batches, are another."""

    mean: Floats
    """If nothing changed."""
    exposure: Floats
    """How many times that count the controls hold."""
    own: Floats
    """The squared coefficient of variation of the source's count, beyond counting."""
    theirs: Floats
    """The same for the controls."""

    @property
    def reference_variance(self) -> Floats:
        """That of the log of ``mean``."""
        return 1 / (self.mean * self.exposure) + self.theirs


class Sets(NamedTuple):
    """A value for each set."""

    floor: Floats
    """What half a count among all the controls would add to its mean."""
    of_controls: Floats
    """Its share of its controls, if it is among them."""
    own_units: Floats
    """The share of the variance between units that its sum carries."""
    their_units: Floats


@lean_kernel
def expect(
    sums: Expectation, squares: Floats, y: Floats, sets: Sets, dispersion: Floats, between_units: Floats
) -> None:
    """Turn ``sums`` over the batches into the expectation, in place.

    ``squares``, the sum of the squares of the samples' means, becomes a share of the square of their sum.
    """
    for row in range(len(y)):
        mean, exposure, own, theirs = sums.mean[row], sums.exposure[row], sums.own[row], sums.theirs[row]
        relative, floor, share = squares[row], sets.floor[row], sets.of_controls[row]
        own_units, their_units = sets.own_units[row], sets.their_units[row]
        for j in range(len(mean)):
            smooth = mean[j] + floor
            inverse = 1 / (smooth * smooth)
            relative[j] *= inverse
            exposure[j] = smooth / exposure[j] * (1 - share)
            own[j] = dispersion[j] * relative[j] + own_units * between_units[j]
            theirs[j] = dispersion[j] * theirs[j] * inverse / (1 - share) + their_units * between_units[j]
        for j in range(len(mean) if share else 0):
            mean[j] = np.maximum(mean[j] - share * y[row, j], 0.0) / (1 - share)


@kernel
def can_show(mean: Floats, squares: Floats, dispersion: Floats, usable: Mask, fold: float, z: float) -> Mask:
    """For each set, whether a change by ``fold`` reaches ``z`` in the middle gene of its best tenth."""
    most, root, able = (np.log(fold) / z) ** 2, np.sqrt(fold), np.empty(len(mean), np.bool_)
    for row in range(len(mean)):
        n_usable = n_plain = 0
        for j in range(mean.shape[1]):
            variance = 1 / (mean[row, j] * root) + dispersion[j] * squares[row, j]
            n_usable += usable[row, j]
            n_plain += usable[row, j] & (mean[row, j] > 0) & (variance <= most)
        able[row] = n_plain > n_usable // 20
    return able


@lean_kernel
def adjust(
    expected: Expectation,
    factors: Floats,
    squares: Floats,
    y: Floats,
    q: Floats,
    sizes: Floats,
    dispersion: Floats,
    counted: bool,
) -> None:
    """In place, apply each set's factor, and raise its variance as its samples scatter beyond chance.

    A few outlying cells raise a sum and its scatter alike, while a change in all the cells raises only the
    sum. ``sizes`` has each set's ``n``, ``s`` and ``s2``, as in ``Totals``.
    """
    for row in range(len(y)):
        n, s, s2 = sizes[row, 0], sizes[row, 1], sizes[row, 2]
        mean, exposure, own = expected.mean[row], expected.exposure[row], expected.own[row]
        counts, seconds, relative, factor = y[row], q[row], squares[row], factors[row]
        for j in range(len(mean)):
            mean[j], exposure[j] = mean[j] * factor, exposure[j] / factor
        for j in range(len(mean) if n > 1 else 0):
            count, phi, rate = counts[j], dispersion[j], counts[j] * (1 / s)
            unevenness = np.maximum(relative[j] * (s * s / s2), 1.0)
            usual = (n - 1) * rate + rate * rate * ((1 + phi) * unevenness - 1) * (s - s2 / s)
            chance = np.sqrt(2 / (n - 1) + phi * (6 / n) + 1 / np.maximum(count, 1.0))
            excess = (seconds[j] + (counted * n - count) * rate) / (usual * (1 + 2 * chance))
            # The variance of the count grows by that much, at the geometric mean of the two counts.
            typical = np.sqrt(count * np.maximum(mean[j], 1 / (exposure[j] * factor))) + 1e-9
            own[j] += (excess - 1) * (1 / typical + phi * relative[j]) if excess > 1 else 0.0
