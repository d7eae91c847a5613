"""Cut a table into blocks of rows, so that work on it takes bounded memory."""

from collections.abc import Iterator

import numpy as np


def row_slices(n_rows: int, width: int, cells: int) -> Iterator[slice]:
    """Consecutive runs of rows, each of at most ``cells`` values unless one row has more."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def runs(weights: np.ndarray, most: float) -> list[np.ndarray]:
    """Consecutive places whose weights come to about ``most``."""
    return np.split(np.arange(len(weights)), np.flatnonzero(np.diff(np.cumsum(weights) // most)) + 1)
