"""Partial correlations of the shrunk matrix (1 - λ) R + λ I (Schäfer and Strimmer 2005, target D).

With Z the n x p standardised values, R = Z'Z. Each function works on the smaller of Z'Z and ZZ'.
"""

import numpy as np
from scipy import linalg

from gbp_dist.causal.samples import Floats, Samples

# The estimate is 0 only where all genes are copies of one, and R then has no inverse.
_LEAST = 1e-6


def _squared_products(block: Floats) -> float:
    """Σ (z_si z_sj)² over the samples s and the genes i ≠ j."""
    squares = np.square(block, out=block)
    return float(np.square(squares.sum(1)).sum() - np.vdot(squares, squares))


def _intensity(samples: Samples, gram: Floats) -> float:
    """λ = Σ Var(r_ij) / Σ r_ij², over i ≠ j. Z'Z and ZZ' have the same sum of squares."""
    n, p = samples.shape
    signal = float(np.vdot(gram, gram)) - p
    products = sum(samples.over_blocks(_squared_products))
    noise = n / (n - 1) * (products - signal / n)
    return max(float(noise / signal), _LEAST) if signal > max(noise, 0) else 1.0


def partial_correlations(samples: Samples) -> tuple[Floats, float]:
    """The p x p partial correlations, with -1 on the diagonal, and λ."""
    matrix = samples.correlations()
    intensity = _intensity(samples, matrix)
    matrix *= 1 - intensity
    np.fill_diagonal(matrix, 1)
    matrix = linalg.inv(matrix.T, overwrite_a=True, check_finite=False)
    scale = np.sqrt(matrix.diagonal())
    matrix /= scale
    matrix /= -scale[:, None]
    return matrix, intensity


def partial_correlation_factor(samples: Samples) -> tuple[Floats, float]:
    """F, p x n, such that FF' holds the partial correlations off its diagonal, and λ.

    By Woodbury's identity the inverse is (I - (1 - λ) Z' (λ I + (1 - λ) ZZ')⁻¹ Z) / λ.
    """
    values = samples.standardised()
    gram = values @ values.T
    intensity = _intensity(samples, gram)
    gram *= 1 - intensity
    gram[np.diag_indices_from(gram)] += intensity
    root = linalg.cholesky(gram.T, lower=True, overwrite_a=True)
    factor = linalg.solve_triangular(root, values, lower=True, overwrite_b=True).T
    factor *= np.sqrt(1 - intensity)
    factor /= np.sqrt(1 - np.einsum("ij,ij->i", factor, factor))[:, None]
    return factor, intensity
