"""Kendall's numerator for few samples: a product of the genes' signs of differences, packed into bits."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gbp_dist.jit import kernel
from gbp_dist.vectors import WORD_BITS, Arguments, popcount, repeated

# The words of one gene that are held at once, and the genes whose words stay in the first-level cache.
_SLAB_WORDS, _NEAR_GENES = 256, 6


def _compare_definition(_: Any, values: Any, gene: Any, first: Any, value: Any) -> Any:
    """Which of the 64 entries from ``values[gene, first]`` differ from ``value``, and which are below it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = Arguments(context, builder, signature, arguments)
        others = builder.load(given.vector(WORD_BITS, 0, *arguments[1:3]), align=4)
        same = repeated(builder, arguments[3], others)
        words = [
            builder.bitcast(builder.fcmp_ordered(op, others, same), ir.IntType(WORD_BITS))
            for op in ("!=", "<")
        ]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.uint64, 2)(values, types.intp, types.intp, types.float32), generate


_compare: Any = intrinsic(_compare_definition)


@kernel
def _signs(values: np.ndarray, samples: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Genes x 2 x words: whether each pair of samples is untied, and whether it rises.

    A word sets its one of ``samples`` against the 64 from its one of ``firsts``, as far as they come before.
    """
    packed = np.empty((len(values), 2, len(samples)), np.uint64)
    for gene in range(len(values)):
        for word in range(len(samples)):
            sample, first = samples[word], firsts[word]
            untied, rises = _compare(values, gene, first, values[gene, sample])
            packed[gene, 0, word] = untied & ~np.uint64(0) >> np.uint64(max(first + WORD_BITS - sample, 0))
            packed[gene, 1, word] = rises
    return packed


@kernel
def _add_products(left: np.ndarray, right: np.ndarray, sums: np.ndarray) -> None:
    for near in range(0, len(right), _NEAR_GENES):
        for i in range(len(left)):
            for j in range(np.uintp(near), np.uintp(min(near + _NEAR_GENES, len(right)))):
                total = 0
                for word in range(left.shape[2]):
                    untied = left[i, 0, word] & right[j, 0, word]
                    opposed = untied & (left[i, 1, word] ^ right[j, 1, word])
                    total += popcount(untied) - 2 * popcount(opposed)
                sums[i, j] += total


def by_signs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row of ``left`` with each of ``right``, both genes x samples."""
    n = left.shape[1]
    samples, blocks = np.nonzero(np.arange(n)[:, None] > np.arange(0, n, WORD_BITS))
    sides = [
        np.pad(np.ascontiguousarray(side, np.float32), ((0, 0), (0, -n % WORD_BITS)))
        for side in (left, right)
    ]
    sums = np.zeros((len(left), len(right)), np.int32)
    for start in range(0, len(samples), _SLAB_WORDS):
        words = samples[start : start + _SLAB_WORDS].copy(), blocks[start : start + _SLAB_WORDS] * WORD_BITS
        _add_products(*(_signs(side, *words) for side in sides), sums)
    return sums
