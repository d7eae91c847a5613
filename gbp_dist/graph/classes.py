"""Classes of genes with the same observed ancestors, and which class may have edges into which.

``docs/tap-proof.md`` defines the words: class, lower class, generator, kind and block.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.names import Index, Names, frozen
from gbp_dist.errors import TooLargeError
from gbp_dist.graph import closure
from gbp_dist.graph.closure import Bits
from gbp_dist.graph.observed import Observed
from gbp_dist.jit import kernel, step

MOST_PAIRS = 10_000_000

Integers = NDArray[np.int64]


class Classes(NamedTuple):
    """The classes with at least one ancestor, each after those below it. The empty class is not here.

    Vertices are numbered by class: first its observed members, then the others, each in order of name.
    A pair is (a class at or below c, c). Those of c are ``pair_starts[c]:pair_starts[c + 1]``, ascending,
    so that the last is (c, c).
    """

    starts: Integers
    """Class c holds the vertices ``starts[c]:starts[c + 1]``."""
    n_observed: Integers
    n_generators: Integers
    pair_starts: Integers
    lower: Integers
    """The lower class of each pair."""
    carried_starts: Integers
    carried: Integers
    """For each pair but (c, c), which of c's generators reach the lower class."""

    def read_only(self) -> "Classes":
        """Engines differ in whether arrays arrive writable, and each variant would be compiled."""
        return Classes(*map(frozen, self))

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def upper(self) -> Integers:
        """The upper class of each pair."""
        return np.repeat(np.arange(len(self.n_observed)), np.diff(self.pair_starts))

    @property
    def kind_sizes(self) -> Integers:
        """Classes x 2: the observed members, and the others."""
        return np.stack([self.n_observed, self.sizes - self.n_observed], axis=1)

    @property
    def block_sizes(self) -> Integers:
        """Pairs x 2: the gene pairs from the lower class's unobserved members to each kind of the upper."""
        kinds = self.kind_sizes
        targets = kinds[self.upper]
        targets[self.pair_starts[1:] - 1, 1] -= 1
        return kinds[self.lower, 1:] * targets

    @property
    def carrying(self) -> tuple[Integers, Integers]:
        """For each entry of ``carried``, its pair, and its generator's number among those of all classes."""
        pair = np.repeat(np.arange(len(self.lower)), np.diff(self.carried_starts))
        return pair, (np.cumsum(self.n_generators) - self.n_generators)[self.upper[pair]] + self.carried

    def total_below(self, values: np.ndarray) -> np.ndarray:
        """For each class, the sum of ``values`` over the classes at or below it."""
        return np.add.reduceat(values[self.lower], self.pair_starts[:-1])


@step
def _has(sets: Bits, row: int, bit: int) -> bool:
    return (sets[row, bit >> 6] >> np.uint64(bit & 63)) & np.uint64(1) != 0


@kernel
def _order(sets: Bits, own_bit: Integers, most: int) -> tuple[Integers, ...]:
    """The fields of ``Classes`` from ``n_generators`` on, cut short once they pass ``most`` entries.

    ``sets`` holds each class's ancestors, by size. ``own_bit`` is one of its observed members, or -1.
    """
    n_classes = len(sets)
    n_generators, pair_starts = np.zeros(n_classes, np.int64), np.zeros(n_classes + 1, np.int64)
    # A class lies below c exactly when its tops, an observed member or else its generators, reach c.
    top_starts, covered = np.zeros(n_classes + 1, np.int64), np.zeros((1, sets.shape[1]), np.uint64)
    lower, carried_starts, carried, tops = [0][:0], [0], [0][:0], [0][:0]
    first_top = own_bit.copy()
    for c in range(n_classes):
        for below in range(c):
            if _has(sets, c, first_top[below]):
                top = top_starts[below] + 1
                while top < top_starts[below + 1] and _has(sets, c, tops[top]):
                    top += 1
                if top == top_starts[below + 1]:
                    lower.append(below)
        generators = [0][:0]
        covered[:] = 0
        for pair in range(len(lower) - 1, pair_starts[c] - 1, -1):
            below = lower[pair]
            if own_bit[below] >= 0 and not _has(covered, 0, own_bit[below]):
                generators.append(own_bit[below])
                for word in range(sets.shape[1]):
                    covered[0, word] |= sets[below, word]
        for pair in range(pair_starts[c], len(lower)):
            for generator in range(len(generators)):
                if _has(sets, lower[pair], generators[generator]):
                    carried.append(generator)
            carried_starts.append(len(carried))
        lower.append(c)
        carried_starts.append(len(carried))
        tops.extend([own_bit[c]] if own_bit[c] >= 0 else generators)
        first_top[c] = tops[top_starts[c]]
        n_generators[c], pair_starts[c + 1], top_starts[c + 1] = len(generators), len(lower), len(tops)
        if len(lower) + len(carried) > most:
            break
    return n_generators, pair_starts, np.array(lower), np.array(carried_starts), np.array(carried)


def ancestor_classes(observed: Observed) -> tuple[Classes, Names]:
    """The classes of the closed rows, and the name of each vertex. The empty class's names come last."""
    sets, kinds = closure.distinct(observed.ancestors)
    depth = closure.count(sets)
    by_depth = np.argsort(np.where(depth == 0, depth.max() + 1, depth), kind="stable")
    n_classes = np.count_nonzero(depth)
    member_of: Index = np.argsort(by_depth)[kinds]
    own_bit = np.full(n_classes, -1)
    np.maximum.at(own_bit, member_of[observed.sources], np.arange(len(observed.sources)))
    order = _order(sets[by_depth[:n_classes]], own_bit, MOST_PAIRS)
    if len(order[2]) + len(order[4]) > MOST_PAIRS:
        raise TooLargeError(
            f"The labels give {n_classes:,} classes of genes with over {MOST_PAIRS:,} links among them, "
            "which is the samplers' limit. Use t-oip or oip."
        )
    rank = 2 * member_of + 1
    rank[observed.sources] -= 1
    by_name = np.argsort(observed.genes)
    vertices = by_name[np.argsort(rank[by_name], kind="stable")]
    starts = np.searchsorted(member_of[vertices], np.arange(n_classes + 1))
    n_observed = np.bincount(member_of[observed.sources], minlength=n_classes)
    return Classes(starts, n_observed, *order).read_only(), observed.genes[vertices]
