"""A copy of a screen in which each source's samples lie together, for the rules that read samples.

Each piece holds a run of the file's samples, in the order of their sources. So the file is read once.
"""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from gbp_dist.data.blocks import row_slices
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.names import Index
from gbp_dist.data.screen import LazyRows, Matrix, bytes_of, stacked_rows
from gbp_dist.readers.screens.copies import (
    TASK_BYTES_A_VALUE,
    Copying,
    Holding,
    Piece,
    Shelf,
    Stretch,
    piece_values,
)


@dataclass(frozen=True, eq=False)
class _Stacked:
    """Reads the rows of pieces that lie one below the other."""

    shelf: Shelf
    pieces: list[Piece]

    def __call__(self, rows: Index) -> Matrix:
        ascending, order = np.unique(rows, return_inverse=True)
        starts = np.cumsum([0, *(piece.n_rows for piece in self.pieces)])
        piece = np.searchsorted(starts, ascending, side="right") - 1
        within = ascending - starts[piece]
        firsts = np.flatnonzero((np.diff(ascending, prepend=-2) > 1) | (within == 0))
        lengths = np.diff(firsts, append=len(ascending))
        stretches = [
            Stretch(self.pieces[number], start, start + length)
            for number, start, length in np.stack([piece[firsts], within[firsts], lengths], 1).tolist()
        ]
        # Joined files may be of both forms.
        forms = groupby(stretches or [Stretch(self.pieces[0], 0, 0)], lambda one: one.piece.is_dense)
        blocks = [self.shelf.read([list(own)])[0] for _, own in forms]
        return (blocks[0] if len(blocks) == 1 else stacked_rows(blocks))[order]


def _in_order(source: tuple[LazyRows, Index], span: tuple[int, int]) -> Matrix:
    values, owners = source
    return values[np.arange(*span)].load()[np.argsort(owners[slice(*span)], kind="stable")]


def by_source(values: LazyRows, owners: Index, holding: Holding) -> LazyRows | None:
    """The same values. None if the copy would take over half of a disk's free space."""
    n_rows, n_bytes = values.shape[0], bytes_of(values)
    most = piece_values(n_bytes // 8)
    spans = [(run.start, run.stop) for run in row_slices(n_rows, n_bytes // 8 // n_rows, most)]
    identity = (file := values.identity()) and fingerprint(file, values.rows, owners)
    job = Copying(
        "sorting",
        _in_order,
        (values, owners),
        spans,
        values.n_genes,
        n_bytes,
        TASK_BYTES_A_VALUE * most,
        identity,
    )
    if (copy := holding.copy(job, spare=n_bytes)) is None:
        return None
    places = np.empty(n_rows, np.intp)
    for start, end in spans:
        places[start + np.argsort(owners[start:end], kind="stable")] = np.arange(start, end)
    return replace(values, read=_Stacked(*copy), rows=places)
