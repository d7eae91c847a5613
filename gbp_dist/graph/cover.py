"""The Gibbs step for one member's edges from lower classes, which is a weighted set cover."""

import numpy as np

from gbp_dist.graph.class_graph import (
    FIRST,
    IN,
    MARK,
    NEXT,
    NONE,
    STAMP,
    TAIL,
    ClassGraph,
    add,
    fill,
    search,
    unlink,
)
from gbp_dist.graph.ports import (
    ALONE,
    BIT,
    BITS,
    CARRIED,
    FIRST_SLOT,
    LONE,
    SHARED,
    SIZE,
    Ports,
    choose_block,
)
from gbp_dist.graph.skipping import below, first_success, gap
from gbp_dist.jit import step


@step
def _choose_silent(weights: np.ndarray, size: int, rng: np.random.Generator) -> int:
    """A subset of ``size`` bits, with a chance in proportion to the product of its own subsets' weights."""
    for bit in range(size):
        for start in range(1 << bit, 1 << size, 2 << bit):
            for subset in range(start, start + (1 << bit)):
                weights[subset] *= weights[subset - (1 << bit)]
    total, silent = 0.0, 0
    for subset in range(1 << size):
        total += weights[subset]
        weights[subset] = total
    total *= rng.random()
    while weights[silent] <= total:
        silent += 1
    return silent


@step
def cover(graph: ClassGraph, ports: Ports, member: int, rate: float, rng: np.random.Generator) -> None:
    """Redraw, exactly, the edges into ``member`` from a block of shared ports and from all lone ports.

    They are independent but for having to bring each generator that has no other way to ``member``.
    """
    nodes, edges, n, c = graph.nodes, graph.edges, graph.n_members, graph.number
    by_port, by_generator, weights = ports.by_port, ports.by_generator, ports.weights
    size = choose_block(ports, c, rng)
    edge = np.int64(nodes[member, FIRST + IN])
    while edge != NONE and edges[edge, TAIL] >= n:
        following, port = edges[edge, NEXT + IN], ports.starts[c, 0] + edges[edge, TAIL] - n
        if by_port[port, BIT] or by_port[port + 1, CARRIED] - by_port[port, CARRIED] == 1:
            unlink(nodes, edges, graph.counters, edge)
        edge = following
    search(graph, member, IN)

    for subset in range(1 << size):
        weights[subset] = 1
    for bit in range(size):
        port = ports.block[bit]
        weights[1 << bit], by_port[port, BIT] = ports.silence[port], 0
        for place in range(by_port[port, CARRIED], by_port[port + 1, CARRIED]):
            by_generator[ports.carried[place], BITS] |= 1 << bit
    first, stop, stamp = ports.starts[c, 1], ports.starts[c + 1, 1], graph.counters[STAMP]
    to_node = n + graph.n_ports - first
    for g in range(first, stop):
        if by_generator[g, BITS] and nodes[g + to_node, MARK + IN] != stamp:
            weights[by_generator[g, BITS]] *= ports.entry[g]
    silent = _choose_silent(weights, size, rng)

    for bit in range(size):
        if not silent >> bit & 1:
            slot, n_slots = by_port[ports.block[bit], FIRST_SLOT], by_port[ports.block[bit], SIZE]
            fill(graph, slot, n_slots, first_success(n_slots, rate, rng), member, rate, rng)
    # A gap has no memory, so one that overshoots a generator's genes goes on into the next one's.
    place = gap(rate, rng)
    for g in range(first, stop):
        if nodes[g + to_node, MARK + IN] != stamp and not by_generator[g, BITS] & ~silent:
            place = first_success(by_generator[g, ALONE], rate, rng)
        by_generator[g, BITS] = 0
        if place >= by_generator[g, ALONE]:
            place -= by_generator[g, ALONE]
            continue
        for lone in range(by_generator[g, LONE], by_generator[g, SHARED]):
            port = ports.carriers[lone]
            place = fill(graph, by_port[port, FIRST_SLOT], by_port[port, SIZE], place, member, rate, rng)


@step
def enter(graph: ClassGraph, ports: Ports, rng: np.random.Generator) -> None:
    """For each generator, add a random edge that brings it."""
    for g in range(ports.starts[graph.number, 1], ports.starts[graph.number + 1, 1]):
        start = ports.by_generator[g, LONE]
        port = ports.carriers[start + below(ports.by_generator[g + 1, LONE] - start, rng)]
        slot = ports.by_port[port, FIRST_SLOT] + below(ports.by_port[port, SIZE], rng)
        add(graph, slot, below(graph.n_members, rng))
