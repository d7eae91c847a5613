"""Kendall's numerator for few samples: a product of the genes' signs of differences, packed into bits."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gbp_dist.jit import kernel
from gbp_dist.vectors import WORD_BITS, Arguments, aligned, popcount, repeated

# Words in a vector; of one gene, held at once; and of those genes that stay in the first-level cache.
_LANES, _SLAB_WORDS, _NEAR_WORDS = 8, 256, 1280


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
def _signs(values: np.ndarray, words: np.ndarray, packed: np.ndarray) -> None:
    """Genes x 2 x words: whether each pair of samples is untied, and whether it rises.

    A row of ``words`` has a sample, the first of those that it is set against, and how many they are.
    """
    for gene in range(len(values)):
        for word in range(len(words)):
            untied, rises = _compare(values, gene, words[word, 1], values[gene, words[word, 0]])
            mask = ~np.uint64(0) >> np.uint64(WORD_BITS - words[word, 2]) if words[word, 2] else np.uint64(0)
            packed[gene, 0, word], packed[gene, 1, word] = untied & mask, rises


@kernel
def _add_products(left: np.ndarray, right: np.ndarray, n_words: int, sums: np.ndarray) -> None:
    at_once = _NEAR_WORDS // n_words
    for near in range(0, len(right), at_once):
        for i in range(len(left)):
            for j in range(near, min(near + at_once, len(right))):
                total, other = 0, np.uintp(j)
                for word in range(n_words):
                    untied = left[i, 0, word] & right[other, 0, word]
                    opposed = untied & (left[i, 1, word] ^ right[other, 1, word])
                    total += popcount(untied) - 2 * popcount(opposed)
                sums[i, other] += total


def _words(n: int) -> np.ndarray:
    """Every pair of samples once: each against the half that follow it round a circle."""
    following = (n - 1) // 2 + (np.arange(n) < n // 2) * (n % 2 == 0)
    left = following[:, None] - np.arange(0, n // 2, WORD_BITS)
    samples, blocks = np.nonzero(left > 0)
    words = np.stack([samples, samples + 1 + blocks * WORD_BITS, left[left > 0].clip(max=WORD_BITS)], axis=1)
    return np.pad(words, ((0, -len(words) % _LANES), (0, 0)))


def by_signs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row of ``left`` with each of ``right``, both genes x samples."""
    n, words = left.shape[1], _words(left.shape[1])
    circle = np.arange(n + n // 2 + WORD_BITS) % n
    sides = [side.astype(np.float32, copy=False).take(circle, axis=1) for side in (left, right)]
    packed = [aligned((len(side), 2, min(len(words), _SLAB_WORDS)), np.uint64) for side in sides]
    sums = np.zeros((len(left), len(right)), np.int32)
    for start in range(0, len(words), _SLAB_WORDS):
        slab = words[start : start + _SLAB_WORDS]
        for side, signs in zip(sides, packed, strict=True):
            _signs(side, slab, signs)
        _add_products(*packed, len(slab), sums)
    return sums
