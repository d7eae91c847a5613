"""A screen's values in an order that owes nothing to its file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.names import Index, Names, positions
from gbp_dist.data.screen import Matrix, Screen, dense
from gbp_dist.resources import thread_map

Floats = NDArray[np.float64]

Output = TypeVar("Output")

RIDGE = 1e-9
_BLOCK_CELLS = 1 << 20
# A matrix product is efficient from about this many samples at once, and on panels of this many genes.
_PRODUCT_SAMPLES, _PANEL = 1024, 256


def _over_blocks(
    function: Callable[[np.ndarray], Output], values: Matrix, threads: int, least_rows: int = 1
) -> Iterator[Output]:
    """``function`` of consecutive rows, made dense. The blocks depend on the shape alone."""
    step = max(least_rows, _BLOCK_CELLS // max(1, values.shape[1]))
    starts = range(0, values.shape[0], step)
    return thread_map(
        lambda start: function(np.ascontiguousarray(dense(values[start : start + step]))),
        starts,
        min(threads, len(starts)) or 1,
    )


def _row_hashes(values: Matrix, weights: NDArray[np.uint64], threads: int) -> NDArray[np.uint64]:
    """A number for each row's content. Integer sums wrap exactly, and zeros add nothing."""
    # Adding zero turns -0.0, which a sparse matrix would have dropped, into 0.0.
    hashes = _over_blocks(
        lambda block: np.einsum("ij,j", (block + 0).view(np.uint32), weights), values, threads
    )
    return np.concatenate(list(hashes))


def _reordered(values: Matrix, rows: Index, columns: Index, threads: int) -> Matrix:
    parts = np.array_split(rows, len(rows) * values.shape[1] // (8 * _BLOCK_CELLS) + 1)
    blocks = list(thread_map(lambda part: values[part][:, columns], parts, min(threads, len(parts))))
    return sparse.vstack(blocks, "csr") if sparse.issparse(values) else np.concatenate(blocks)


@dataclass(frozen=True, eq=False)
class Samples:
    """The genes that vary and are always finite, by name, and the samples by perturbation and content.

    Sums over them have the same bits however the screen was ordered, sparse or dense.
    """

    values: Matrix
    genes: Names
    perturbations: Names
    threads: int = 1

    @classmethod
    def of(cls, screen: Screen, among: Names | None = None, threads: int = 1) -> "Samples":
        """From all of the screen's genes, or those ``among`` some."""
        values = screen.read()
        low, high = np.full(screen.shape[1], np.inf), np.full(screen.shape[1], -np.inf)
        for least, most in _over_blocks(lambda block: (block.min(0), block.max(0)), values, threads):
            low, high = np.minimum(low, least), np.maximum(high, most)
        wanted = among is None or positions(screen.genes, among) >= 0
        usable = np.flatnonzero(np.isfinite(low) & np.isfinite(high) & (low < high) & wanted)
        columns = usable[np.argsort(screen.genes[usable])]
        weights = np.zeros(screen.shape[1], np.uint64)
        weights[columns] = np.random.default_rng(0).integers(1 << 64, size=len(columns), dtype=np.uint64)
        groups = positions(screen.perturbations, sorted(set(screen.perturbations)))
        rows = np.lexsort((_row_hashes(values, weights, threads), groups))
        return cls(
            _reordered(values, rows, columns, threads),
            screen.genes[columns],
            screen.perturbations[rows],
            threads,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.perturbations), len(self.genes)

    @cached_property
    def means(self) -> Floats:
        sums = _over_blocks(lambda block: block.sum(0, dtype=np.float64), self.values, self.threads)
        return sum(sums, np.zeros(self.shape[1])) / self.shape[0]

    @cached_property
    def norms(self) -> Floats:
        """The root of each gene's sum of squares about its mean."""
        means = self.means

        def squares(block: np.ndarray) -> Floats:
            centred = block - means
            return np.einsum("ij,ij->j", centred, centred)

        return np.sqrt(sum(_over_blocks(squares, self.values, self.threads), np.zeros(self.shape[1])))

    @cached_property
    def knockouts(self) -> dict[int, Index]:
        """For each of ``genes`` that was perturbed, by position, the rows of its samples."""
        targets = positions(self.perturbations, self.genes)
        return {gene: np.flatnonzero(targets == gene) for gene in np.unique(targets[targets >= 0]).tolist()}

    def profiles(self) -> Matrix:
        """The values as genes x samples, row by row."""
        flipped = self.values.T
        return sparse.csr_array(flipped) if sparse.issparse(flipped) else np.ascontiguousarray(flipped)

    def over_blocks(
        self, function: Callable[[Floats], Output], rows: Index | None = None, least_rows: int = 1
    ) -> Iterator[Output]:
        """``function`` of the samples (by default all) in blocks, scaled to a mean of 0 and a norm of 1."""
        means, scales = self.means, 1 / self.norms

        def scaled(block: np.ndarray) -> Output:
            centred = block - means
            centred *= scales
            return function(centred)

        return _over_blocks(
            scaled, self.values if rows is None else self.values[rows], self.threads, least_rows
        )

    def standardised(self, rows: Index | None = None) -> Floats:
        """The scaled samples as one array, samples x genes."""
        return np.concatenate(list(self.over_blocks(np.asarray, rows)))

    def correlations(self) -> Floats:
        """Pearson's r, genes x genes."""
        total, panels = np.zeros((self.shape[1], self.shape[1])), range(0, self.shape[1], _PANEL)

        def add(block: np.ndarray, first: int) -> None:
            total[first : first + _PANEL, first:] += block[:, first : first + _PANEL].T @ block[:, first:]

        for block in self.over_blocks(np.asarray, least_rows=_PRODUCT_SAMPLES):
            list(thread_map(partial(add, block), panels, min(self.threads, len(panels))))
        for gene in range(1, len(total)):
            total[gene, :gene] = total[:gene, gene]
        return total

    def definite_correlations(self) -> Floats:
        """``correlations`` plus a trace of ridge, so that copies of a gene leave no regression singular."""
        matrix = self.correlations()
        np.fill_diagonal(matrix, 1 + RIDGE)
        return matrix
