"""Each gene's bin in each sample, dense or sparse, behind the same three operations.

A source arrives as a dense row of bins, in which the bin ``bins`` marks a sample to skip. Tables and
histograms have one more source bin for it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.names import Index, frozen
from gbp_dist.features.lookup import Levels, table_sums
from gbp_dist.jit import kernel

FEW_SOURCES = 384
"""Below this many, or as many as the samples, a table for every target costs more than turning the tile."""

Bins = NDArray[np.uint8]
Counts = NDArray[np.int32]


def bin_counts(rows: Bins, bins: int) -> NDArray[np.int64]:
    """How often each row holds each bin: rows x bins."""
    step = max(1, (1 << 20) // rows.shape[1])
    counts = np.empty((len(rows), bins), np.int64)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        cells = block + np.arange(len(block))[:, None] * bins
        counts[start : start + step] = np.bincount(cells.ravel(), minlength=len(block) * bins).reshape(
            -1, bins
        )
    return counts


@kernel
def _count_dense(samples: np.ndarray, cells: np.ndarray, codes: Bins, targets: Index, out: Counts) -> None:
    """Four targets at a time, since a count that was just raised is slow to raise again."""
    for j in range(0, len(targets), 4):
        a, b, c, d = targets[j], targets[j + 1], targets[j + 2], targets[j + 3]
        for s in range(len(samples)):
            sample, cell = samples[s], cells[s]
            out[np.uintp(j), cell + codes[np.uintp(a), sample]] += 1
            out[np.uintp(j + 1), cell + codes[np.uintp(b), sample]] += 1
            out[np.uintp(j + 2), cell + codes[np.uintp(c), sample]] += 1
            out[np.uintp(j + 3), cell + codes[np.uintp(d), sample]] += 1


@dataclass(frozen=True, eq=False)
class DenseCodes:
    """One byte for each gene and sample."""

    codes: Bins
    bins: int

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        """Genes x bins."""
        return bin_counts(self.codes, self.bins)

    def rows(self, genes: Index) -> Bins:
        """A new array, genes x samples."""
        return self.codes[genes]

    def histograms(self, source: Bins, targets: Index) -> Counts:
        """Targets x source bins x target bins."""
        # Most cells of a screen of counts share the source's bin of zero. The targets' totals give that row.
        commonest = np.bincount(source).argmax()
        samples = np.flatnonzero(source != commonest).astype(np.uint32)
        padded = np.resize(targets, len(targets) + -len(targets) % 4)
        out = np.zeros((len(padded), self.bins + 1, self.bins), np.int32)
        cells = source[samples] * np.uint16(self.bins)
        _count_dense(samples, cells, frozen(self.codes), padded, out.reshape(-1, (self.bins + 1) * self.bins))
        out[:, commonest] = self.totals[padded] - np.einsum("jab->jb", out)
        return out[: len(targets)]

    def sums(self, levels: Levels, sources: Bins, targets: Index) -> NDArray[np.float32]:
        """For each source and target, the sum over samples of ``levels[source's bin, target's bin]``."""
        if len(sources) < min(max(FEW_SOURCES, sources.shape[1]), len(targets)):
            return np.ascontiguousarray(table_sums(levels.T, self.rows(targets), sources).T)
        return table_sums(levels, sources, self.rows(targets))


@kernel
def _count_sparse(source: Bins, by_target: tuple, targets: Index, out: Counts) -> None:
    starts, samples, codes, _ = by_target
    for j in range(len(targets)):
        histogram = out[j]
        for entry in range(np.uintp(starts[targets[j]]), np.uintp(starts[targets[j] + 1])):
            histogram[source[samples[entry]], codes[entry]] += 1


@kernel
def _sum_sparse(levels: Levels, by_sample: tuple, by_target: tuple, targets: Index, out: np.ndarray) -> None:
    """Add to ``out`` (targets x sources) what the target's non-zero values change in the sum."""
    sample_starts, sources, source_codes, source_zeros = by_sample
    starts, samples, codes, zeros = by_target
    change, alone = np.empty((levels.shape[1], len(levels)), np.int64), np.empty(len(levels), np.int64)
    seen = np.empty(levels.shape[1], np.int64)
    for j in range(len(targets)):
        target = targets[j]
        for b in range(len(seen)):
            seen[b] = 0
            for a in range(len(levels)):
                change[b, a] = levels[a, b] - levels[a, zeros[target]]
        for entry in range(np.uintp(starts[target]), np.uintp(starts[target + 1])):
            s, code = samples[entry], codes[entry]
            seen[code] += 1
            for both in range(np.uintp(sample_starts[s]), np.uintp(sample_starts[s + 1])):
                i = sources[both]
                out[j, i] += change[code, source_codes[both]] - change[code, source_zeros[i]]
        # What they would change if the source were zero throughout, for each bin that zero may have.
        for a in range(len(levels)):
            alone[a] = 0
            for b in range(len(seen)):
                alone[a] += seen[b] * change[b, a]
        for source in range(len(source_zeros)):
            out[j, source] += alone[source_zeros[source]]


@dataclass(frozen=True, eq=False)
class SparseCodes:
    """The bins of the non-zero values, gene by gene as in CSR, and each gene's bin of zero."""

    starts: Index
    samples: NDArray[np.uint32]
    codes: Bins
    zeros: Bins
    n_samples: int
    bins: int

    @property
    def _by_gene(self) -> tuple[np.ndarray, ...]:
        return frozen(self.starts), frozen(self.samples), frozen(self.codes), frozen(self.zeros)

    def rows(self, genes: Index) -> Bins:
        """A new array, genes x samples."""
        rows = np.repeat(self.zeros[genes, None], self.n_samples, 1)
        for row, start, stop in zip(rows, self.starts[genes], self.starts[genes + 1], strict=True):
            row[self.samples[start:stop]] = self.codes[start:stop]
        return rows

    def histograms(self, source: Bins, targets: Index) -> Counts:
        """Targets x source bins x target bins."""
        out = np.zeros((len(targets), self.bins + 1, self.bins), np.int32)
        _count_sparse(frozen(source), self._by_gene, frozen(targets), out)
        unseen = np.bincount(source, minlength=self.bins + 1) - out.sum(2)
        out[np.arange(len(targets)), :, self.zeros[targets]] += unseen
        return out

    def sums(self, levels: Levels, sources: Bins, targets: Index) -> NDArray[np.float32]:
        """As ``DenseCodes.sums``. Only the samples in which both genes are non-zero cost a pair anything."""
        counts = bin_counts(sources, self.bins + 1)
        commonest = counts.argmax(1).astype(np.uint8)
        samples, which = np.nonzero((sources != commonest[:, None]).T)
        sample_starts = np.searchsorted(samples, np.arange(self.n_samples + 1))
        by_sample = sample_starts, which.astype(np.uint32), sources[which, samples], commonest
        out = np.ascontiguousarray((counts @ levels).T[self.zeros[targets]])
        _sum_sparse(levels, by_sample, self._by_gene, frozen(targets), out)
        return np.ascontiguousarray(out.T, np.float32)
