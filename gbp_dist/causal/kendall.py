"""Kendall's tau-b between two lists of genes.

The numerator, Σ sign(x_a - x_b) sign(y_a - y_b) over pairs of samples, is counted in integers.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.causal.kendall_ranks import by_ranks
from gbp_dist.causal.kendall_signs import by_signs
from gbp_dist.data.screen import Matrix, dense

# A pair costs n² / 128 word operations by signs, and some tens of operations a sample by ranks.
MOST_SAMPLES_BY_SIGNS = 3072


def untied_pairs(profiles: Matrix) -> NDArray[np.int64]:
    """For each row of genes x samples, the pairs of samples that differ."""
    n, counts = profiles.shape[1], []
    for gene in range(profiles.shape[0]):
        ties = np.unique(dense(profiles[[gene]]), return_counts=True)[1]
        counts.append((n * n - ties @ ties) // 2)
    return np.array(counts, np.int64)


def concordance(profiles: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Concordant less discordant pairs of samples, for those rows of genes x samples against those."""
    if profiles.shape[1] <= MOST_SAMPLES_BY_SIGNS:
        return by_signs(dense(profiles[rows]), dense(profiles[columns]))
    return by_ranks(sparse.csr_array(profiles[rows]), profiles[columns])
