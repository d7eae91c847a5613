"""Sums of table entries over samples, with the accumulators in vector registers.

Entries are 16-bit whole numbers ("levels"), so a sum is exact: its bits depend neither on the tile, nor on
the order of the samples, nor on the route taken. Two entries share a 32-bit word, which halves the cache
traffic that bounds these loops. Word k of a table row holds lane k in its low half and lane k + WORDS in its
high half, each with ``BIAS`` added.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from gbp_dist.jit import kernel, step
from gbp_dist.vectors import CACHE_LINE, Arguments, aligned

WORDS = 32
"""32-bit words in a table row; 16, 32 or 64. The accumulators take twice as many."""
LANES = 2 * WORDS
SAMPLE_BLOCK = 128
"""Samples in a strip's table, which takes SAMPLE_BLOCK x bins x 4 WORDS bytes of the second-level cache."""
PAIR_BLOCK = 512
"""Pairs that read one slice of the loadings before the next slice displaces it."""
BIAS = 1 << 15

Levels = NDArray[np.int32]


def to_levels(values: np.ndarray) -> tuple[Levels, np.ndarray]:
    """``values`` (bins x bins x ...) as levels, and the size of a level in each bins x bins table."""
    largest = np.abs(values).max((0, 1))
    unit = np.where(largest > 0, largest, 1) / (BIAS - 1)
    return np.ascontiguousarray(np.rint(values / unit), np.int32), unit


def packed_loadings(levels: Levels) -> NDArray[np.uint32]:
    """Levels (source bins x target bins x d) as slices x cells x WORDS, with LANES components a slice."""
    cells = levels.reshape(-1, levels.shape[2])
    padded = np.pad(cells, ((0, 0), (0, -cells.shape[1] % LANES))) + BIAS
    halves = padded.astype(np.uint32).reshape(len(cells), -1, 2, WORDS).transpose(2, 1, 0, 3)
    packed = aligned(halves.shape[1:], np.uint32)
    packed[:] = halves[0] | halves[1] << 16
    return packed


def _sum_rows_definition(
    _: Any, table: Any, starts: Any, count: Any, codes: Any, gene: Any, first: Any, sums: Any
) -> Any:
    """Set ``sums`` (LANES) to the sum over s < count of ``table[starts[s] + codes[gene, first + s]]``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.IntType(32), WORDS)
        index = context.get_value_type(types.intp)

        given = Arguments(context, builder, signature, values)
        rows = given.vector(WORDS, 0, index(0), index(0))
        sixteen = ir.Constant(vector, [16] * WORDS)
        wholes, highs = (cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in range(2))
        with cgutils.for_range(builder, values[2]) as loop:
            code = builder.load(given.item(3, values[4], builder.add(values[5], loop.index)))
            row = builder.add(builder.load(given.item(1, loop.index)), builder.zext(code, index))
            words = builder.load(builder.gep(rows, [row]), align=CACHE_LINE)
            given.item(0, row, index(WORDS - 1))  # Only for its check of bounds.
            builder.store(builder.add(builder.load(wholes), words), wholes)
            builder.store(builder.add(builder.load(highs), builder.lshr(words, sixteen)), highs)
        # The sum of whole words wraps around, but less the high halves it is the sum of the low ones.
        high = builder.load(highs)
        low = builder.sub(builder.load(wholes), builder.shl(high, sixteen))
        for lane, half in ((0, low), (WORDS, high)):
            builder.store(half, given.vector(WORDS, 6, index(lane)), align=4)

    return types.void(table, starts, types.intp, codes, types.intp, types.intp, sums), generate


_sum_rows: Any = intrinsic(_sum_rows_definition)


@step
def _fill_strip(
    levels: Levels, lanes: np.ndarray, strip: int, first: int, count: int, table: np.ndarray
) -> None:
    """``table[s, a, lane] = levels[lanes[strip + lane, first + s], a]``; spare lanes repeat the last gene."""
    bins, last = levels.shape[1], len(lanes) - 1
    for s in range(count):
        for k in range(WORDS):
            low, high = lanes[min(strip + k, last), first + s], lanes[min(strip + WORDS + k, last), first + s]
            for a in range(bins):
                table[np.uintp(s * bins + a), k] = levels[low, a] + (levels[high, a] << 16) + BIAS * 0x10001


@kernel
def _strip_sums(
    levels: Levels,
    lanes: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    n = rows.shape[1]
    starts, sums = np.empty(SAMPLE_BLOCK, np.intp), np.empty(LANES, np.int32)
    for s in range(SAMPLE_BLOCK):
        starts[s] = s * levels.shape[1]
    for strip in range(0, len(lanes), LANES):
        width = min(LANES, len(lanes) - strip)
        for first in range(0, n, SAMPLE_BLOCK):
            count = min(SAMPLE_BLOCK, n - first)
            _fill_strip(levels, lanes, strip, first, count, table)
            for i in range(len(rows)):
                _sum_rows(table, starts, count, rows, i, first, sums)
                if count == n:
                    for k in range(width):
                        out[i, np.uintp(strip + k)] = np.int32(sums[k] - n * BIAS)
                elif first == 0:
                    for k in range(LANES):
                        totals[i, k] = sums[k]
                elif first + count < n:
                    for k in range(LANES):
                        totals[i, k] += sums[k]
                else:
                    for k in range(width):
                        out[i, np.uintp(strip + k)] = totals[i, k] + (sums[k] - n * BIAS)


def table_sums(levels: Levels, rows: np.ndarray, lanes: np.ndarray) -> NDArray[np.float32]:
    """``out[i, j] = sum_s levels[rows[i, s], lanes[j, s]]``, for bins of shape genes x samples.

    A table is built for each LANES genes of ``lanes``, and every gene of ``rows`` then reads it.
    """
    out = np.empty((len(rows), len(lanes)), np.float32)
    table = aligned((SAMPLE_BLOCK * len(levels), WORDS), np.uint32)
    _strip_sums(np.ascontiguousarray(levels.T), lanes, rows, table, np.empty((len(rows), LANES)), out)
    return out


@kernel
def look_up_features(
    packed: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    targets: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    out: np.ndarray,
) -> None:
    """``out[j] = scale * sum_s loadings[starts[s] + codes[targets[j], s]] - shift``, for n < 2^15."""
    n, d = len(starts), out.shape[1]
    sums = np.empty(LANES, np.int32)
    for block in range(0, len(targets), PAIR_BLOCK):
        for part in range(len(packed)):
            table = packed[part]
            for j in range(block, min(block + PAIR_BLOCK, len(targets))):
                _sum_rows(table, starts, n, codes, targets[j], 0, sums)
                for k in range(min(LANES, d - part * LANES)):
                    c = np.uintp(part * LANES + k)
                    out[np.uintp(j), c] = np.int32(sums[k] - n * BIAS) * scale[c] - shift[c]
