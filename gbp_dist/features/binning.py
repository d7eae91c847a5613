"""Scale each gene and bin it, reading the screen a block at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.names import Index, Names, positions
from gbp_dist.data.screen import Matrix, Screen, dense
from gbp_dist.features.codes import Bins, DenseCodes, SparseCodes, bin_counts
from gbp_dist.resources import thread_map

Z_RANGE = 3.0
BLOCK_CELLS = 1 << 23
_SPARSE_ENTRY_BYTES = 5
# A gene is nearly constant if under 10 samples, and under a fifth of them, lie outside its fullest bin; or if
# that bin's share of the samples exceeds the median gene's by a half.
_FEW_SAMPLES, _FEW_SHARE, _EXCESS_SHARE = 10, 0.2, 0.5


@dataclass(frozen=True, eq=False)
class BinnedScreen:
    """A screen as bins.

    ``informative`` is false for a gene that is nearly constant or has a missing value. ``skipped_by`` gives,
    for each sample, the gene whose histograms as a source leave that sample out, or -1.
    """

    genes: Names
    codes: DenseCodes | SparseCodes
    informative: NDArray[np.bool_]
    skipped_by: Index

    @property
    def bins(self) -> int:
        return self.codes.bins

    @property
    def n_samples(self) -> int:
        return len(self.skipped_by)

    @cached_property
    def _skipped(self) -> dict[int, Index]:
        order = np.argsort(self.skipped_by, kind="stable")
        genes, starts = np.unique(self.skipped_by[order], return_index=True)
        return dict(zip(genes.tolist(), np.split(order, starts[1:]), strict=True))

    def places(self, names: Iterable[str]) -> Index:
        """Where each name stands among the genes; -1 if it was not measured."""
        return positions(names, self.genes)

    def usable(self, places: Index) -> NDArray[np.bool_]:
        """Which of ``places`` are those of informative genes."""
        return self.informative[places] & (places >= 0)

    def source_rows(self, genes: Index) -> tuple[Bins, NDArray[np.float64]]:
        """Those genes' bins, skipped samples in the extra bin, and the factors that restore the counts."""
        rows, factors = self.codes.rows(genes), np.ones(len(genes))
        for row, gene in enumerate(genes.tolist()):
            if (skipped := self._skipped.get(gene)) is not None:
                rows[row, skipped] = self.bins
                factors[row] = self.n_samples / max(1, self.n_samples - len(skipped))
        return rows, factors


def _moments(block: Matrix, own: Index) -> np.ndarray:
    """Rows for each gene: the sum and the sum of squares, less own samples; missing values; stored values."""
    p = block.shape[1]
    if isinstance(block, np.ndarray):
        missing = ~np.isfinite(block)
        values = np.where(missing, 0, block).astype(np.float64)
        values[np.flatnonzero(own >= 0), own[own >= 0]] = 0
        return np.array([values.sum(0), np.square(values).sum(0), missing.sum(0), np.full(p, len(block))])
    missing, genes = ~np.isfinite(block.data), block.indices.astype(np.intp)
    left_out = missing | (genes == np.repeat(own, np.diff(block.indptr)))
    values = np.where(left_out, 0, block.data).astype(np.float64)
    parts = (genes, values), (genes, np.square(values)), (genes[missing], None), (genes, None)
    return np.array([np.bincount(index, weights, p) for index, weights in parts], np.float64)


def _binned(values: np.ndarray, mean: np.ndarray, per_unit: np.ndarray, bins: int) -> Bins:
    """Right-closed bins, clipped at both ends. A missing value counts as the mean."""
    place = values - mean
    place[~np.isfinite(place)] = 0
    place *= per_unit
    place += bins / 2 - 1
    return np.ceil(place, out=place).clip(0, bins - 1, out=place).astype(np.uint8)


def _dense_codes(
    screen: Screen, mean: np.ndarray, per_unit: np.ndarray, bins: int, threads: int
) -> tuple[DenseCodes, np.ndarray]:
    codes = np.empty(screen.shape[::-1], np.uint8)

    def fill(item: tuple[slice, Matrix]) -> None:
        codes[:, item[0]] = _binned(dense(item[1]), mean, per_unit, bins).T

    list(thread_map(fill, screen.blocks(BLOCK_CELLS), threads))
    binned = DenseCodes(codes, bins)
    return binned, binned.totals.copy()


def _sparse_codes(
    screen: Screen, mean: np.ndarray, per_unit: np.ndarray, bins: int, stored: Index, threads: int
) -> tuple[SparseCodes, np.ndarray]:
    n, p = screen.shape
    starts = np.append(0, np.cumsum(stored))
    samples, codes = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint8)
    free, counts = starts[:-1].copy(), np.zeros((p, bins), np.int64)

    def by_gene(item: tuple[slice, Matrix]) -> tuple[np.ndarray, ...]:
        block = sparse.csc_array(item[1])
        genes = np.repeat(np.arange(p), np.diff(block.indptr))
        binned = _binned(block.data, mean[genes], per_unit[genes], bins)
        tally = np.bincount(genes * bins + binned, minlength=p * bins).reshape(p, bins)
        return block.indptr, block.indices + item[0].start, binned, tally

    for bounds, block_samples, binned, tally in thread_map(by_gene, screen.blocks(BLOCK_CELLS), threads):
        places = np.repeat(free - bounds[:-1], np.diff(bounds)) + np.arange(len(binned))
        samples[places], codes[places] = block_samples, binned
        free += np.diff(bounds)
        counts += tally
    zeros = _binned(np.zeros(p), mean, per_unit, bins)
    counts[np.arange(p), zeros] += n - stored
    return SparseCodes(starts, samples, codes, zeros, n, bins), counts


def _varied(counts: np.ndarray, candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the candidates are not nearly constant, given genes x bins counts."""
    total, fullest = counts.sum(1), counts.max(1)
    varied = candidates & (total - fullest >= np.clip(_FEW_SHARE * total, 1, _FEW_SAMPLES))
    share = fullest / np.maximum(total, 1)
    return varied & (share <= np.median(share[varied]) + _EXCESS_SHARE) if varied.any() else varied


def bin_screen(
    screen: Screen, bins: int = 30, labelled: Iterable[str] = (), threads: int = 1
) -> BinnedScreen:
    """Z-score each gene (ddof 1) without the samples that perturb it, and cut [-3, 3] into ``bins``.

    The histograms of the sources ``labelled`` will skip their own samples. A sparse screen gives sparse
    bins, unless one byte for every value is smaller still.
    """
    n, p = screen.shape
    own = positions(screen.perturbations, screen.genes)
    own[screen.controls] = -1
    parts = thread_map(lambda item: _moments(item[1], own[item[0]]), screen.blocks(BLOCK_CELLS), threads)
    total, squares, missing, stored = sum(parts, np.zeros((4, p)))
    used = np.maximum(n - missing - np.bincount(own[own >= 0], minlength=p), 1)
    mean = total / used
    deviation = np.sqrt(np.maximum(squares - total * mean, 0) / np.maximum(used - 1, 1))
    per_unit = np.divide(bins / (2 * Z_RANGE), deviation, out=np.zeros(p), where=deviation > 0)

    codes: DenseCodes | SparseCodes
    if stored.sum() * _SPARSE_ENTRY_BYTES < n * p:
        codes, counts = _sparse_codes(screen, mean, per_unit, bins, stored.astype(np.intp), threads)
    else:
        codes, counts = _dense_codes(screen, mean, per_unit, bins, threads)
    binned = BinnedScreen(screen.genes, codes, missing == 0, own)
    for gene in np.unique(own[own >= 0])[:, None]:
        counts[gene] = bin_counts(binned.source_rows(gene)[0], bins + 1)[:, :bins]
    skipped_by = np.where(positions(screen.perturbations, labelled) >= 0, own, -1)
    return replace(binned, informative=_varied(counts, missing == 0), skipped_by=skipped_by)
