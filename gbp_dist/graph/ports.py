"""Which ports carry which generators, as flat tables for all classes. No move changes that.

A port is *shared* if it carries several generators, and *lone* if it carries one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbp_dist.graph.classes import Classes, Integers
from gbp_dist.graph.skipping import below
from gbp_dist.jit import step

BLOCK = 6
"""The most shared ports that one cover step redraws together."""

# Columns of ``by_port``: its first slot, its genes, its start in ``carried``, and its bit in a block, or 0.
FIRST_SLOT, SIZE, CARRIED, BIT = range(4)
# Columns of ``by_generator``: where its lone and its shared ports start in ``carriers``, the genes of the
# lone ones, and the bits of the block's ports that carry it.
LONE, SHARED, ALONE, BITS = range(4)


class Ports(NamedTuple):
    """Ports are numbered as the pairs of ``Classes``, and generators class after class.

    Each table has one more row, at which the last range ends.
    """

    by_port: Integers
    by_generator: Integers
    carried: Integers
    carriers: Integers
    shared: Integers
    """The shared ports, in order."""
    starts: Integers
    """For each class, its first port, generator and place in ``shared``."""
    silence: NDArray[np.float64]
    """For each port, the odds that it has no edge into a given member."""
    entry: NDArray[np.float64]
    """For each generator, the chance that its lone ports have some edge into a given member."""
    block: Integers
    weights: NDArray[np.float64]
    """Scratch, as are the columns ``BIT`` and ``BITS``."""

    @classmethod
    def of(cls, classes: Classes, rate: float) -> "Ports":
        sizes, n_carried = classes.sizes[classes.lower], np.diff(classes.carried_starts)
        slots = np.cumsum(sizes) - sizes
        slots -= slots[classes.pair_starts[classes.upper]]
        first_generators = np.append(0, np.cumsum(classes.n_generators))
        port, generator = classes.carrying
        keys = 2 * generator + (n_carried[port] > 1)
        order, ends = np.argsort(keys, kind="stable"), 2 * np.arange(first_generators[-1] + 1)
        alone = np.bincount(generator, sizes[port] * (n_carried[port] == 1), len(ends)).astype(np.int64)
        shared = np.flatnonzero(n_carried > 1)
        by_port = np.zeros((len(sizes) + 1, 4), np.int64)
        by_port[:-1, FIRST_SLOT], by_port[:-1, SIZE], by_port[:, CARRIED] = (
            slots,
            sizes,
            classes.carried_starts,
        )
        ranges = (np.searchsorted(keys[order], ends + kind) for kind in (LONE, SHARED))
        starts = classes.pair_starts, first_generators, np.searchsorted(shared, classes.pair_starts)
        return cls(
            by_port,
            np.stack([*ranges, alone, np.zeros_like(alone)], axis=1),
            generator,
            port[order],
            shared,
            np.stack(starts, axis=1),
            np.exp(-rate * sizes) / -np.expm1(-rate * sizes),
            -np.expm1(-rate * alone),
            np.zeros(BLOCK, np.int64),
            np.zeros(1 << BLOCK),
        )


@step
def choose_block(ports: Ports, c: int, rng: np.random.Generator) -> int:
    """Put up to ``BLOCK`` shared ports in the block, by a walk that ignores the state. Gives how many."""
    by_port, by_generator, block, shared = ports.by_port, ports.by_generator, ports.block, ports.shared
    first, n_shared, size = ports.starts[c, 2], ports.starts[c + 1, 2] - ports.starts[c, 2], 0
    if n_shared <= BLOCK or rng.random() < 0.25:
        while size < min(n_shared, BLOCK):
            port = shared[first + (size if n_shared <= BLOCK else below(n_shared, rng))]
            if not by_port[port, BIT]:
                block[size], by_port[port, BIT], size = port, 1 << size, size + 1
        return size
    # Rival covers share generators, so most blocks grow from one port through those.
    port = shared[first + below(n_shared, rng)]
    for _ in range(3 * BLOCK):
        if not by_port[port, BIT]:
            block[size], by_port[port, BIT], size = port, 1 << size, size + 1
            if size == BLOCK:
                break
        port = block[below(size, rng)]
        start = by_port[port, CARRIED]
        generator = ports.carried[start + below(by_port[port + 1, CARRIED] - start, rng)]
        start = by_generator[generator, SHARED]
        port = ports.carriers[start + below(by_generator[generator + 1, LONE] - start, rng)]
    return size
