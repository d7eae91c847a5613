"""Leading principal axes of a matrix that is read a block of rows at a time."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

_SPARE_AXES = 8
_NEGLIGIBLE, _ROUNDING = 1e-5, 1e-13

Floats = NDArray[np.float32]


def _orthonormal(columns: Floats) -> Floats:
    """A basis of their span, less what is only rounding. A QR of so tall a matrix costs ten times as much."""
    double = columns.astype(np.float64)
    squares, turn = np.linalg.eigh(double.T @ double)
    kept = squares > _ROUNDING * squares.max(initial=0)
    return (double @ (turn[:, kept] / np.sqrt(squares[kept]))).astype(np.float32)


def principal_axes(
    blocks: Callable[[], Iterable[Floats]],
    shape: tuple[int, int],
    rank: int,
    random: np.random.Generator,
    passes: int = 3,
) -> tuple[Floats, Floats]:
    """At most ``rank`` right singular vectors (columns x rank) and their squared singular values.

    Subspace iteration, which is exact if the matrix has few rows or columns. It starts on the side of the
    columns, so the order of the rows changes nothing but rounding.
    """
    size = min(*shape, rank + _SPARE_AXES)

    def gram_times(basis: Floats) -> Floats:
        return sum((block.T @ (block @ basis) for block in blocks()), np.zeros_like(basis))

    basis = random.standard_normal((shape[1], size), np.float32)
    for _ in range(passes if size < min(shape) else 1):
        basis = _orthonormal(gram_times(basis))
    images = (block @ basis for block in blocks())
    squares, turn = np.linalg.eigh(
        sum((image.T @ image for image in images), np.zeros((basis.shape[1],) * 2))
    )
    kept = np.flatnonzero(squares > _NEGLIGIBLE * squares.max(initial=0))[::-1][:rank]
    return basis @ turn[:, kept].astype(np.float32), squares[kept].astype(np.float32)
