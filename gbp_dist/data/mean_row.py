"""What the training sources do to each target, whatever the source: the baseline for direction and size."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names, positions


def column_means(blocks: Iterable[np.ndarray], width: int) -> NDArray[np.float32]:
    """The mean of each column's finite values, over blocks of rows; NaN where it has none."""
    sums, counts = np.zeros(width), np.zeros(width)
    for block in blocks:
        finite = np.isfinite(block)
        sums += np.where(finite, block, 0).sum(0, dtype=float)
        counts += finite.sum(0, dtype=np.int32)
    return np.divide(sums, counts, out=np.full(width, np.nan), where=counts > 0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class MeanRow:
    """For each target: its mean log2 fold change, its usual standard error, and its ups less its downs.

    The first two are NaN where the labels do not give them.
    """

    targets: Names
    effects: NDArray[np.float32]
    errors: NDArray[np.float32]
    votes: NDArray[np.int64]

    @classmethod
    def of(cls, labels: Labels) -> "MeanRow":
        labels, width = labels.off_diagonal(), labels.shape[1]
        parts = np.array_split(labels.observed, 1 + (len(labels.observed) * width >> 18))
        parts = parts if labels.has_sizes else []
        effects = column_means((labels.sizes(rows) for rows in parts), width)
        with np.errstate(divide="ignore", invalid="ignore"):
            # A geometric mean, which a few sources with few cells hardly move.
            errors = np.exp(column_means((np.log(labels.sizes(rows, "se")) for rows in parts), width))
        return cls(labels.targets, effects, errors, labels.signs.sum(0, dtype=np.int64))

    def _at(self, values: np.ndarray, targets: Names, otherwise: float) -> NDArray[np.float32]:
        found = np.append(values, otherwise)[positions(targets, self.targets)]
        return np.nan_to_num(found, nan=otherwise).astype(np.float32)

    def effect(self, targets: Names) -> NDArray[np.float32]:
        """The mean row; 0 where it is unknown."""
        return self._at(self.effects, targets, 0)

    def sign(self, targets: Names) -> NDArray[np.float32]:
        """Each target's commonest sign. A tie goes to its mean effect, and then to all targets' votes."""
        sign = np.sign(self._at(self.votes, targets, 0))
        for fallback in (np.sign(self.effect(targets)), np.float32(np.sign(self.votes.sum()))):
            sign = np.where(sign == 0, fallback, sign)
        return sign

    def change(self, effects: np.ndarray, targets: Names) -> np.ndarray:
        """Predicted ``effects``, sources x targets, as scores of change: their size in standard errors.

        A target with no known error counts as the noisiest. With none known, the size itself is the score.
        """
        known = self.errors[np.isfinite(self.errors)]
        return np.abs(effects) / self._at(self.errors, targets, known.max() if len(known) else 1)
