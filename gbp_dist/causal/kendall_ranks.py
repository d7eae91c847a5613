"""Kendall's numerator for many samples: a count of inversions, over the source's non-zero samples alone.

The counts of the target's levels are kept in a tree. Entry k of a node is the number entered under its
children before k, so one vector addition at each depth enters a level, and one entry at each sums those
below.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from scipy import sparse

from gbp_dist.data.screen import Matrix, dense
from gbp_dist.jit import kernel, step
from gbp_dist.vectors import Arguments, aligned

_DIGIT = 4
_FAN = 1 << _DIGIT
_LATER = np.triu(np.ones((_FAN, _FAN), np.int32), 1)


def _add_row_definition(_: Any, tree: Any, depth: Any, first: Any, rows: Any, row: Any, column: Any) -> Any:
    """Add a node's worth of ``rows`` from ``[row, column]`` to ``tree`` from ``[depth, first]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = Arguments(context, builder, signature, arguments)
        node, added = given.vector(_FAN, 0, *arguments[1:3]), given.vector(_FAN, 3, *arguments[4:])
        builder.store(builder.add(builder.load(node, align=4), builder.load(added, align=4)), node, align=4)

    return types.void(tree, types.intp, types.intp, rows, types.intp, types.intp), generate


_add_row: Any = intrinsic(_add_row_definition)


@step
def _net(tree: np.ndarray, at: np.ndarray, own: int, entered: int) -> int:
    """Of those entered, how many lie below the level ``own``, less how many above."""
    below = 0
    for depth in range(len(tree)):
        below += tree[depth, np.uintp(own >> _DIGIT * depth)]
    return 2 * below + at[np.uintp(own)] - entered


@kernel
def _rank_sums(
    sources: tuple, level: np.ndarray, balance: np.ndarray, later: np.ndarray, tree: np.ndarray
) -> np.ndarray:
    """The numerator of each source with one target.

    Each source's ``cells`` are sorted by its ``values``. ``level`` is the target's rank among its distinct
    values, and ``balance`` the samples below each level less those above it. ``balance`` sets a sample
    against all others, as if they were 0 in the source; the tree then corrects the pairs in which neither is.
    """
    starts, positives, cells, values = sources
    sums, at = np.empty(len(positives), np.int64), np.empty(len(balance), np.int32)
    own = np.empty(len(level), np.uint32)
    for source in range(len(sums)):
        first, positive, end = starts[source], positives[source], starts[source + 1]
        for depth in range(len(tree)):
            for place in range(((len(at) >> _DIGIT * depth) | _FAN - 1) + 1):
                tree[depth, place] = 0
        for place in range(len(at)):
            at[place] = 0
        total = 0
        for place in range(end - first):  # Alone, these loads do not wait for one another.
            own[place] = level[cells[np.uintp(first + place)]]
            total += balance[own[place]] * (1 if first + place >= positive else -1)
        entered = 0
        for place in range(end - first):
            while values[np.uintp(first + entered)] < values[np.uintp(first + place)]:
                node = np.int64(own[np.uintp(entered)])
                at[np.uintp(node)] += 1
                for depth in range(len(tree)):
                    _add_row(tree, depth, node & -_FAN, later, node & _FAN - 1, 0)
                    node >>= _DIGIT
                entered += 1
            if place == positive - first > 0:
                # ``balance`` has counted twice each pair of a positive and a negative sample.
                for other in range(place, end - first):
                    total -= 2 * _net(tree, at, np.int64(own[np.uintp(other)]), entered)
            total += _net(tree, at, np.int64(own[place]), entered)
        sums[source] = total
    return sums


def by_ranks(left: sparse.csr_array, right: Matrix) -> np.ndarray:
    """For each row of ``left``, which it reorders, with each of ``right``, both genes x samples."""
    left.eliminate_zeros()
    starts, cells, values = left.indptr.astype(np.int64), left.indices.astype(np.uint32), left.data
    positives = np.empty(left.shape[0], np.int64)
    for source, own in enumerate(map(slice, starts, starts[1:])):
        order = np.argsort(values[own])
        cells[own], values[own] = cells[own][order], values[own][order]
        positives[source] = own.start + np.searchsorted(values[own], 0)
    sums = np.empty((left.shape[0], right.shape[0]), np.int64)
    for j in range(right.shape[0]):
        # Sorting only the non-zero values is several times quicker for counts.
        row = dense(right[[j]])[0]
        level = np.searchsorted(np.union1d(row[row != 0], [0]), row)
        counts = np.bincount(level)
        balance = 2 * np.cumsum(counts) - counts - len(level)
        depths = max(1, -(-(len(counts) - 1).bit_length() // _DIGIT))
        tree = aligned((depths, (len(counts) | _FAN - 1) + 1), np.int32)
        sums[:, j] = _rank_sums(
            (starts, positives, cells, values),
            level.astype(np.uint32),
            balance.astype(np.int32),
            _LATER,
            tree,
        )
    return sums
