"""Each perturbation's mean response, and each gene's behaviour in the controls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.blocks import row_slices
from gbp_dist.data.names import Index, Names, positions

_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Responses:
    """``shifts`` is sources x genes, both in order of name: the change from the controls of the same batches.

    For shares of a total it is the log2 fold change. With no controls the ``baseline`` is zero for ratios,
    and else the median perturbation. ``spread`` is a control's standard deviation on that scale, and
    ``noise`` what a mean of ``replicates`` samples is held against. A missing value makes NaN of whatever it
    enters.

    ``controls`` holds the logs of up to a few thousand controls, ``batches`` the batch of each, and
    ``expressed`` how many of them have each gene. ``digest`` is of the values of every sample.
    """

    sources: Names
    genes: Names
    shifts: NDArray[np.float32]
    replicates: NDArray[np.int64]
    n_controls: int
    baseline: NDArray[np.float64]
    spread: NDArray[np.float64]
    noise: NDArray[np.float64]
    expressed: NDArray[np.int64]
    controls: sparse.csr_array
    batches: Index
    digest: str

    def within(self, sources: Iterable[str]) -> "Responses":
        """Those of ``sources`` alone."""
        kept = positions(self.sources, sources) >= 0
        if kept.all():
            return self
        return replace(
            self, sources=self.sources[kept], shifts=self.shifts[kept], replicates=self.replicates[kept]
        )

    def scaled_controls(self, genes: Index) -> Iterator[NDArray[np.float32]]:
        """The z-scores of ``controls`` within their batches, for ascending genes, a block at a time."""
        (n, width), sizes = self.controls.shape, np.bincount(self.batches)
        members = sparse.csr_array((1 / sizes[self.batches], (self.batches, np.arange(n))))
        means = (members @ self.controls).toarray()
        squares = np.bincount(self.controls.indices, np.square(self.controls.data, dtype=float), width)
        squares = (squares - sizes @ means**2)[genes]
        scales = (np.where(squares > 0, squares, np.inf) / max(n - 1, 1)) ** -0.5
        means, scales = means[:, genes].astype(np.float32), scales.astype(np.float32)
        for rows in row_slices(n, width, _BLOCK_CELLS):
            block = self.controls[rows].toarray().astype(np.float32, copy=False)
            block = block if len(genes) == width else block.take(genes, 1)
            block -= means[self.batches[rows]] if len(means) > 1 else means
            block *= scales
            yield block
