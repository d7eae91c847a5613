"""Turn a matrix that is stored by columns. A large one becomes strips of some genes, each stored by rows."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from gbp_dist.console import note
from gbp_dist.data.blocks import row_slices
from gbp_dist.data.names import Index
from gbp_dist.data.screen import LazyRows, Matrix, StoredReader, bytes_of
from gbp_dist.errors import InputError, size
from gbp_dist.readers import limits
from gbp_dist.readers.screens.copies import (
    TASK_BYTES_A_VALUE,
    Copying,
    Holding,
    Piece,
    Shelf,
    Stretch,
    piece_values,
)
from gbp_dist.readers.screens.stored_matrix import TURNING_COPIES, ByColumns, pointers_of, turned

_SCAN_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Strips(StoredReader):
    """``source`` is the identity of the file."""

    shelf: Shelf
    pieces: list[Piece]
    source: str | None

    def scan(self, rows: Index) -> Iterator[Matrix]:
        n_rows, n_stored = self.pieces[0].n_rows, sum(piece.n_stored for piece in self.pieces)
        for run in row_slices(n_rows, n_stored // n_rows + len(self.pieces), _SCAN_VALUES):
            if len(own := rows[slice(*np.searchsorted(rows, (run.start, run.stop)))]):
                strips = self.shelf.read(
                    [[Stretch(piece, int(own[0]), int(own[-1]) + 1)] for piece in self.pieces]
                )
                block = sparse.hstack(strips, format="csr")
                yield block if block.shape[0] == len(own) else block[own - own[0]]

    def __call__(self, rows: Index) -> Matrix:
        ascending, order = np.unique(rows, return_inverse=True)
        empty = sparse.csr_array((0, sum(piece.width for piece in self.pieces)), dtype=np.float32)
        values = sparse.vstack([empty, *self.scan(ascending)], format="csr")
        return values if np.array_equal(ascending, rows) else values[order]

    def identity(self) -> str | None:
        return self.source


def _strip(matrix: ByColumns, genes: tuple[int, int]) -> Matrix:
    with matrix.node() as node:
        return turned(node, np.arange(matrix.n_rows), np.arange(*genes))


def _turning(matrix: ByColumns, n_genes: int) -> Copying:
    with matrix.node() as node:
        pointers = pointers_of(node, 0, n_genes + 1)
    n_stored = int(pointers[-1])
    edges = [0, *(np.flatnonzero(np.diff(pointers[:-1] // piece_values(n_stored))) + 1).tolist(), n_genes]
    n_bytes = 8 * n_stored + 4 * matrix.n_rows * (len(edges) - 1)
    each = TASK_BYTES_A_VALUE * (int(np.diff(pointers[edges]).max()) + matrix.n_rows)
    return Copying(
        "turning", _strip, matrix, list(pairwise(edges)), n_genes, n_bytes, each, matrix.identity()
    )


def by_rows(values: Matrix | LazyRows, holding: Holding) -> Matrix | LazyRows:
    """``values``, in a form whose samples can be read."""
    if not isinstance(values, LazyRows) or not isinstance(matrix := values.read, ByColumns):
        return values
    fits = TURNING_COPIES * bytes_of(values) <= limits.memory_allowance()
    is_large = values.shape[0] * values.shape[1] > holding.most_loaded
    if fits and (holding.handed_over or not is_large):
        return values.load()
    job = _turning(matrix, values.n_genes)
    if holding.glance and is_large:
        note(
            f"The screen is stored by columns, so a run first copies it by rows: {size(job.n_bytes)} of disk."
        )
        return values
    holding = holding if matrix.opened is None else Holding()  # An open file cannot be sent to a worker.
    if copy := holding.copy(job, spare=job.n_bytes * fits):
        return replace(values, read=Strips(*copy, job.identity))
    if fits:
        return values.load()
    raise InputError(
        f"The screen is stored by columns, and turning it needs {size(job.n_bytes)}, which "
        f"{tempfile.gettempdir()} does not have free. Set TMPDIR, or save it with X = X.tocsr()."
    )
