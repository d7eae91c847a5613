"""What a pass gives: sums by group, from which those of any source, unit or batch follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.names import Index
from gbp_dist.data.screen import Screen
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.groups import Groups
from gbp_dist.measuring.shares import Floats
from gbp_dist.measuring.sums import Pass, Sums, serially

Mask = NDArray[np.bool_]


class Totals(NamedTuple):
    """For some sets of samples. ``y`` and ``q`` are sets x genes, and the others sets x batches."""

    y: Floats
    q: Floats
    """The second of ``Sums.values``."""
    n: Floats
    s: Floats
    """The sum of the depths."""
    s2: Floats
    """The sum of their squares."""

    def scatter(self, counted: bool) -> Floats:
        """The sum of (y - its share of the set's total)^2 / depth, with the part of counting at its mean."""
        n, s = self.n.sum(1)[:, None], self.s.sum(1)[:, None]
        return self.q + (counted * n - self.y) * self.y / np.where(s > 0, s, 1)


@dataclass(frozen=True, eq=False)
class GroupSums:
    """``values`` is groups x genes x 2, and ``n``, ``s`` and ``s2`` are groups x batches."""

    values: np.ndarray
    n: sparse.csr_array
    s: sparse.csr_array
    s2: sparse.csr_array

    @cached_property
    def _by_batch(self) -> sparse.csr_array:
        return sparse.hstack([self.n, self.s, self.s2], format="csr")

    def totals(self, members: sparse.csr_array) -> Totals:
        """``members`` is sets x groups, of 1s."""
        flat = members.astype(self.values.dtype, copy=False) @ self.values.reshape(len(self.values), -1)
        by_batch = np.hsplit((members @ self._by_batch).toarray(), 3)
        return Totals(flat[:, 0::2].astype(float), flat[:, 1::2].astype(float), *by_batch)


def membership(sets: Index, groups: Index, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(groups)), (sets, groups)), shape)


@dataclass(frozen=True, eq=False)
class Measured:
    """A screen, with the sums of its groups."""

    screen: Screen
    groups: Groups
    sums: Sums

    @classmethod
    def of(cls, screen: Screen, groups: Groups | None = None) -> "Measured":
        """Measured here, on one core."""
        groups = Groups.of(screen, Design.of(screen)) if groups is None else groups
        return cls(screen, groups, Sums.of(serially(Pass.of(screen, groups.of_sample, groups.kept))))

    @property
    def design(self) -> Design:
        return self.groups.design

    @property
    def counted(self) -> bool:
        return self.screen.scale is not None and self.screen.scale.counted

    @cached_property
    def _entries(self) -> tuple[Index, Index]:
        """Each (sample, group)."""
        samples, places = np.nonzero(self.groups.of_sample >= 0)
        return samples, self.groups.of_sample[samples, places]

    @cached_property
    def by_group(self) -> GroupSums:
        samples, groups = self._entries
        depths, places = self.sums.depths[samples], (groups, self.design.batch[samples])
        shape = len(self.groups), self.design.n_batches
        tables = (sparse.csr_array((part, places), shape) for part in (np.sign(depths), depths, depths**2))
        return GroupSums(self.sums.values, *tables)

    @cached_property
    def member(self) -> Index:
        """One sample of each group."""
        samples, groups = self._entries
        member = np.empty(len(self.groups), np.intp)
        member[groups] = samples
        return member

    def of_batches(self, controls: Index) -> sparse.csr_array:
        """Batches x groups: those controls, which are whole pools."""
        groups = np.unique(self.groups.of_sample[controls, 0])
        shape = self.design.n_batches, len(self.groups)
        return membership(self.design.batch[self.member[groups]], groups, shape)

    def of_sources(self, sources: Index) -> sparse.csr_array:
        """Sources x groups, for places in the design's sources."""
        owners = self.design.owner[self.member]
        groups = np.flatnonzero(owners >= 0)
        return membership(owners[groups], groups, (len(self.design.sources), len(self.groups)))[sources]

    def of_units(self, groups: Index) -> tuple[sparse.csr_array, Index]:
        """Units x groups for the units of those groups, and each unit's owner."""
        members = self.member[groups]
        _, first, units = np.unique(self.groups.unit[members], return_index=True, return_inverse=True)
        return membership(units, groups, (len(first), len(self.groups))), self.design.owner[members[first]]

    def of_control_units(self, controls: Index) -> sparse.csr_array:
        return self.of_units(np.unique(self.groups.of_sample[controls].max(1)))[0]
