"""The loops that see every value.

A block is the three arrays of CSR. A dense one has no ``columns``: each of its rows holds every gene.
"""

import numpy as np

from gbp_dist.jit import kernel, step

_LARGEST_WHOLE = np.float32(1 << 30)
_MOST_DIVISOR = 6
_TOLERANCE = 0.1
_LARGEST_CHECKED = 40.0
"""Counts above this are not held to the steps, since a logarithm in a file has too few digits for them."""


@kernel
def row_totals(pointers: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """Each row's sum, without its missing values."""
    for row in range(len(totals)):
        own, whole, others = values[pointers[row] : pointers[row + 1]], np.int64(0), 0
        for i in range(len(own)):  # Whole numbers may be added in any order, so this loop is vectorised.
            count = np.int32(own[i] if abs(own[i]) < _LARGEST_WHOLE else 0)
            whole, others = whole + count, others + (np.float32(count) != own[i])
        total = 0.0 if others else float(whole)
        for value in own[: len(own) if others else 0]:
            total += value if abs(value) < np.inf else 0.0
        totals[row] = total


@kernel
def has_repeats(pointers: np.ndarray, columns: np.ndarray, n_genes: int) -> bool:
    """Whether some row stores a gene twice. Rows in order, as most are, cost only a vectorised look."""
    last_row = np.full(n_genes, -1)
    for row in range(len(pointers) - 1):
        own, falls = columns[pointers[row] : pointers[row + 1]], 0
        before, after = own[:-1], own[1:]
        for i in range(len(after)):
            falls += after[i] <= before[i]
        for i in range(len(own) if falls else 0):
            if last_row[own[i]] == row:
                return True
            last_row[own[i]] = row
    return False


@step
def _off_the_steps(values: np.ndarray, per_step: np.float32) -> int:
    off = 0
    for i in range(len(values)):
        count = values[i] * per_step
        off += (count < np.float32(_LARGEST_CHECKED)) & (abs(count - np.rint(count)) > np.float32(_TOLERANCE))
    return off


@kernel
def recover_counts(pointers: np.ndarray, values: np.ndarray, steps: np.ndarray, fits: np.ndarray) -> None:
    """Turn each row of scaled counts into the counts, in place, and give its step: 0 for an empty row.

    The step is the row's smallest value, or the largest whole fraction of it that divides the others.
    """
    bits = values.view(np.uint32)
    for row in range(len(steps)):
        own, own_bits = values[pointers[row] : pointers[row + 1]], bits[pointers[row] : pointers[row + 1]]
        # Positive floats order as their bits do, and less 1 a zero comes last. This minimum vectorises.
        least = np.uint32(0xFFFFFFFF)
        for i in range(len(own)):
            least = min(least, np.uint32(own_bits[i] - np.uint32(1)))
        steps[row], fits[row] = 0, False
        if least >= np.uint32(0x7F7FFFFF):
            continue
        smallest = np.uint32(least + np.uint32(1)).view(np.float32)
        per_step = np.float32(1) / smallest
        for divisor in range(1, _MOST_DIVISOR + 1):
            if not _off_the_steps(own, np.float32(divisor) / smallest):
                per_step, fits[row] = np.float32(divisor) / smallest, True
                break
        steps[row] = 1 / per_step
        for i in range(len(own)):
            own[i] = np.rint(own[i] * per_step)


@step
def _add(sums: np.ndarray, columns: np.ndarray, values: np.ndarray, weight: float, less: float) -> None:
    if len(columns):
        for i in range(len(values)):
            at = np.uint64(2) * np.uint32(columns[i])  # An unsigned index spares the test for a negative one.
            sums[at] += values[i]
            sums[at + np.uint64(1)] += weight * values[i] * (values[i] - less)
    else:
        for i in range(len(values)):
            sums[2 * i] += values[i]
            sums[2 * i + 1] += weight * values[i] * (values[i] - less)


@step
def _checksum(columns: np.ndarray, bits: np.ndarray) -> np.uint64:
    """Zeros add nothing, so sparse and dense rows agree."""
    total = np.uint64(0)
    for i in range(len(bits)):
        gene = np.uint32(columns[i] if len(columns) else i)
        key = np.uint32(gene * np.uint32(0x9E3779B1) + np.uint32(0x7F4A7C15))
        total += np.uint64(np.uint32(key ^ (key >> np.uint32(15))) | np.uint32(1)) * np.uint64(bits[i])
    return total


@kernel
def add_rows(
    pointers: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    depths: np.ndarray,
    less: float,
    groups: np.ndarray,
    sums: np.ndarray,
    checksums: np.ndarray,
) -> None:
    """Add y and y (y - less) / depth, side by side, to the ``sums`` of each of a sample's ``groups``."""
    bits = values.view(np.uint32)
    for row in range(len(depths)):
        start, end = pointers[row], pointers[row + 1]
        checksums[row] = _checksum(columns[start:end], bits[start:end])
        for group in groups[row]:
            if group >= 0 and depths[row] > 0:
                _add(sums[group], columns[start:end], values[start:end], 1 / depths[row], less)
