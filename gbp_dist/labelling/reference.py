"""What a rule that reads samples keeps of the controls, and one source's labels against that."""

from dataclasses import dataclass

import numpy as np

from gbp_dist.data.names import Index
from gbp_dist.labelling import units
from gbp_dist.labelling.base import Batched, Floats, Mask
from gbp_dist.labelling.comparisons import Comparison
from gbp_dist.labelling.contrasts import ControlMoments
from gbp_dist.labelling.gene_statistics import not_finite
from gbp_dist.labelling.sheet import Sheet


def unit_share(unit: Index) -> float:
    """How much of the variance between units the mean of samples in those units carries."""
    return float(((np.unique(unit, return_counts=True)[1] / len(unit)) ** 2).sum())


@dataclass(frozen=True, eq=False)
class Reference:
    """``share`` is the controls' ``unit_share``, and ``between`` each gene's variance between units."""

    comparison: Comparison
    moments: ControlMoments
    share: float
    intensities: bool
    between: Floats | None = None

    def departures(self, samples: Batched, unit: Index, usable: Mask) -> units.Units:
        """In each gene's standard deviations, so that one variance between units can suit all."""
        _, unit, sizes = np.unique(unit, return_inverse=True, return_counts=True)
        whole, kept = self.moments.contrast(samples), units.largest(sizes)
        contrasts = [self.moments.contrast(samples.take(np.flatnonzero(unit == i))) for i in kept]
        departures = np.array([contrast.difference for contrast in contrasts]) / np.sqrt(whole.variance)
        reference = 1 / whole.weight - 1 / len(unit)
        own = np.maximum([1 / contrast.weight - reference for contrast in contrasts], 1 / sizes[kept])
        variances = np.where(usable, own[:, None], np.inf)
        return units.Units(departures, variances, sizes[kept], np.full(len(usable), reference), self.share)

    def write(
        self,
        sheet: Sheet,
        row: int,
        samples: Batched,
        unit: Index,
        asked: Mask,
        changes: tuple[Floats, Floats] | None = None,
    ) -> None:
        """``changes`` are the log2 fold changes and their errors, where the samples do not give them."""
        known, here = asked & ~not_finite(samples.values), slice(row, row + 1)
        contrast, inflation = self.moments.contrast(samples), None
        change, error = contrast.log2_change(self.intensities)
        if self.between is not None:
            inflation = 1 + self.between * contrast.weight * (unit_share(unit) + self.share)
            error = error * np.sqrt(inflation)
        decision = self.comparison.decide(samples, contrast, sheet.without_own(here, known)[0], inflation)
        sheet.write(here, asked, known, decision, *changes or (change, error))
