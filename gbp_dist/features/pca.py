"""PCA of the histograms of all pairs of informative genes, the diagonal included.

Moments are sums of whole numbers in float64, so they do not depend on the order of the terms.
"""

from collections.abc import Callable

import numpy as np

from gbp_dist.data.blocks import runs
from gbp_dist.data.names import Index
from gbp_dist.features.binning import BinnedScreen
from gbp_dist.features.codes import DenseCodes, SparseCodes, bin_counts
from gbp_dist.resources import thread_map

EXACT_HISTOGRAMS = 1 << 17
"""The most histograms, of two samples or of two genes, that exact moments may take: 511 of either."""
SAMPLED_SOURCES, SAMPLED_TARGETS = 2048, 16
_BATCH_CELLS = 1 << 21

Moments = tuple[np.ndarray, np.ndarray]
"""The sum of the flattened histograms, and the sum of their outer products."""


def _moments(
    codes: DenseCodes | SparseCodes, sources: Index, targets_of: Callable[[int], Index], threads: int
) -> Moments:
    """Over the pairs of each ``sources[k]`` with ``targets_of(k)``."""
    cells = codes.bins**2
    sizes = np.array([len(targets_of(k)) for k in range(len(sources))])
    batches = runs(sizes * cells, _BATCH_CELLS)

    def of_batch(batch: Index) -> Moments:
        parts = [codes.histograms(codes.rows(sources[k : k + 1])[0], targets_of(k))[:, :-1] for k in batch]
        flat = np.concatenate(parts, dtype=np.float64).reshape(-1, cells)
        return flat.sum(0), flat.T @ flat

    first, second = np.zeros(cells), np.zeros((cells, cells))
    for total, products in thread_map(of_batch, batches, threads):
        first += total
        second += products
    return first, second


def _mirrored(moments: Moments, bins: int) -> Moments:
    """The moments of the same pairs and of their reverses, whose histograms are the transposes."""
    first, second = moments
    flip = np.arange(bins * bins).reshape(bins, bins).T.ravel()
    return first + first[flip], second + second[np.ix_(flip, flip)]


def _all_pairs(codes: DenseCodes | SparseCodes, rows: Index, threads: int) -> Moments:
    """Over all ordered pairs of ``rows``."""
    first, second = _mirrored(_moments(codes, rows, lambda k: rows[:k], threads), codes.bins)
    # A row's histogram with itself is its bin counts, on the diagonal.
    counts = np.concatenate(
        [bin_counts(codes.rows(row), codes.bins) for row in rows[:, None]], dtype=np.float64
    )
    diagonal = np.arange(codes.bins) * (codes.bins + 1)
    first[diagonal] += counts.sum(0)
    second[np.ix_(diagonal, diagonal)] += counts.T @ counts
    return first, second


def _by_samples(binned: BinnedScreen, genes: Index, threads: int) -> Moments:
    """``sum_ij H_ij[a,b] H_ij[c,d] = sum_st M_st[a,c] M_st[b,d]``, M being the histogram of two samples."""
    bins = binned.bins
    samples = DenseCodes(np.ascontiguousarray(binned.codes.rows(genes).T), bins)
    _, second = _all_pairs(samples, np.arange(binned.n_samples), threads)
    counts = samples.totals.astype(np.float64)
    return (counts.T @ counts).ravel(), second.reshape((bins,) * 4).swapaxes(1, 2).reshape(bins**2, -1)


def histogram_moments(binned: BinnedScreen, seed: int, threads: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """The mean and the covariance of the flattened histograms, and whether they are exact."""
    genes = np.flatnonzero(binned.informative)
    genes = genes[np.argsort(binned.genes[genes])]
    if not len(genes):
        return np.zeros(binned.bins**2), np.zeros((binned.bins**2,) * 2), True
    shorter = min(len(genes), binned.n_samples)
    exact = shorter * (shorter + 1) // 2 <= EXACT_HISTOGRAMS
    n_pairs = len(genes) ** 2
    if not exact:
        random = np.random.default_rng(seed % (1 << 64))
        drawn = random.choice(genes, (SAMPLED_SOURCES, 1 + SAMPLED_TARGETS))
        sampled = _moments(binned.codes, drawn[:, 0], lambda k: drawn[k, 1:], threads)
        (first, second), n_pairs = _mirrored(sampled, binned.bins), 2 * SAMPLED_SOURCES * SAMPLED_TARGETS
    elif len(genes) <= binned.n_samples:
        first, second = _all_pairs(binned.codes, genes, threads)
    else:
        first, second = _by_samples(binned, genes, threads)
    mean = first / n_pairs
    return mean, second / n_pairs - np.outer(mean, mean), exact


def leading_components(covariance: np.ndarray, bins: int, components: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances, and the loadings as bins x bins x components. Both are zero past the rank.

    Every pair comes with its reverse, so each component is a symmetric or an antisymmetric table. The two
    kinds are two eigenproblems of half the size.
    """
    values, tables = [], []
    for sign in (1, -1):
        a, b = np.triu_indices(bins, int(sign < 0))
        upper, lower, weight = a * bins + b, b * bins + a, np.where(a == b, 0.5, np.sqrt(0.5))
        half = covariance[np.ix_(upper, upper)] + sign * covariance[np.ix_(upper, lower)]
        eigenvalues, vectors = np.linalg.eigh(2 * half * np.outer(weight, weight))
        vectors = vectors[:, -components:]
        vectors *= np.sign(vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])]) * weight[:, None]
        table = np.zeros((bins, bins, vectors.shape[1]))
        table[a, b] = vectors
        values.append(eigenvalues[-components:])
        tables.append(table + sign * table.swapaxes(0, 1))
    variances = np.concatenate(values)
    order = np.argsort(-variances, kind="stable")[:components]
    real = variances[order] > 1e-11 * variances.max()
    return variances[order] * real, np.concatenate(tables, 2)[:, :, order] * real
