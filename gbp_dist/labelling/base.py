"""What a label rule is."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.names import Index
from gbp_dist.data.screen import Matrix
from gbp_dist.errors import InputError

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


class Batched(NamedTuple):
    """Samples x genes, and the batch of each sample."""

    values: Matrix
    batches: Index

    def take(self, rows: Index) -> "Batched":
        return Batched(self.values[rows], self.batches[rows])

    def by_batch(self) -> dict[int, Matrix]:
        present = np.unique(self.batches).tolist()
        if len(present) == 1:
            return {present[0]: self.values}
        return {batch: self.values[np.flatnonzero(self.batches == batch)] for batch in present}


def count(mask: Mask) -> Index:
    """Along the last axis, which is kept. It is many times quicker than a sum."""
    counts = [np.count_nonzero(row) for row in mask.reshape(math.prod(mask.shape[:-1]), mask.shape[-1])]
    return np.array(counts, np.intp).reshape(*mask.shape[:-1], 1)


class Decision(NamedTuple):
    """Which genes a source changed; None if its samples are too few to tell. A test also gives ``p``.

    For several sources, each has a row.
    """

    changed: Mask | None
    p: Floats | None = None
    family: Mask | None = None
    """The genes that a correction for many tests counts."""

    def fdr(self) -> Floats:
        """Benjamini and Hochberg's adjusted p-values."""
        assert self.p is not None and self.family is not None and self.changed is not None
        sizes, p = count(self.family), np.where(self.family, self.p, 2)
        order = np.argsort(p)
        order += np.arange(0, p.size, p.shape[-1]).reshape(sizes.shape)  # Flat indices are the quickest.
        scaled = p.take(order) * (sizes / np.arange(1, p.shape[-1] + 1))
        scaled[np.arange(p.shape[-1]) >= sizes] = 1
        p.put(order, np.minimum.accumulate(scaled[..., ::-1], -1)[..., ::-1])
        # A gene outside the family is held to the cut that the others set.
        outside = np.maximum(sizes, 1) / np.maximum(count(self.changed & self.family), 1)
        return np.minimum(np.where(self.family, p, self.p * outside), 1)


@dataclass(frozen=True)
class Rule(ABC):
    """A rule's fields are its options."""

    name: ClassVar[str]
    fewest_references: ClassVar[int] = 2
    reference: ClassVar[str] = "controls"
    flat: ClassVar[str] = "with no spread in the controls ({})."

    @abstractmethod
    def describe(self) -> str:
        """When a pair is yes, in a phrase."""

    def large_enough(self, change: Floats) -> Mask | bool:
        """Which log2 fold changes may be yes."""
        return True


def check_fold(fold: float) -> None:
    if not 1 < fold < math.inf:
        raise InputError(f"--fold is {fold}; give a ratio above 1, such as 2, and not its logarithm.")


def reaches(change: Floats, fold: float) -> Mask:
    """The limit is rounded as the values are, so that a change of exactly ``fold`` reaches it."""
    return abs(change) >= np.float32(math.log2(fold))
