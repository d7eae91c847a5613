"""The moves on one class. Each leaves TAP's law of the edges into the class unchanged.

``rate`` is ``-log(1 - q)`` throughout. ``docs/tap-proof.md`` has the proofs.
"""

import math

import numpy as np

from gbp_dist.graph.class_graph import (
    FIRST,
    HEAD,
    IN,
    NEXT,
    NONE,
    OUT,
    PORT_SIZE,
    PORT_START,
    SLOT,
    ClassGraph,
    add,
    holds,
    is_spare,
    list_edges,
    search,
    unlink,
)
from gbp_dist.graph.core import reshape_core
from gbp_dist.graph.cover import cover, enter
from gbp_dist.graph.ports import FIRST_SLOT, Ports
from gbp_dist.graph.skipping import below, gap
from gbp_dist.jit import step


@step
def start(graph: ClassGraph, ports: Ports, extra: int, rng: np.random.Generator) -> None:
    """A random valid state: a cycle through the members, an entry a generator, ``extra`` parents a member."""
    n, first_own = graph.n_members, len(graph.slots) - graph.n_members
    successor = graph.queues[0]
    for member in range(n):
        successor[member] = member
    for member in range(n - 1, 0, -1):  # Sattolo's shuffle gives one cycle.
        other = below(member, rng)
        successor[member], successor[other] = successor[other], successor[member]
    for member in range(n):
        add(graph, first_own + member, np.int64(successor[member]))
        for _ in range(extra):
            add(graph, below(len(graph.slots), rng), member)
    enter(graph, ports, rng)


@step
def scan(graph: ClassGraph, rate: float, rng: np.random.Generator) -> None:
    """Redraw each possible edge in turn, given the others. Edges that stay absent are skipped over."""
    n_slots, heads_up = len(graph.slots), gap(rate, rng)
    for member in range(graph.n_members):
        edge = graph.nodes[member, FIRST + IN]
        while edge != NONE or heads_up < n_slots:
            slot = n_slots if edge == NONE else graph.edges[edge, SLOT]
            if heads_up < slot:
                add(graph, heads_up, member)
            else:
                following = graph.edges[edge, NEXT + IN]
                if heads_up != slot and is_spare(graph, edge):
                    unlink(graph.nodes, graph.edges, graph.counters, edge)
                edge = following
            if heads_up <= slot and heads_up < n_slots:
                heads_up += 1 + gap(rate, rng)
        heads_up -= n_slots


@step
def swap(graph: ClassGraph, ports: Ports, numbers: np.ndarray, rng: np.random.Generator) -> None:
    """Propose, once an edge and 16 times more, to replace an edge by an absent one."""
    n_edges = list_edges(graph, numbers)
    for _ in range(n_edges + 16):
        place, way = below(n_edges, rng), below(8, rng)
        old = np.int64(numbers[place])
        slot, member = np.int64(graph.edges[old, SLOT]), np.int64(graph.edges[old, HEAD])
        if way in (2, 3):  # A uniform class, so that a huge lower class cannot hide the small ones.
            first = ports.by_port[ports.starts[graph.number, 0] + below(graph.n_ports + 1, rng), FIRST_SLOT]
            size = np.int64(graph.slots[first, PORT_SIZE])
            if rng.random() * graph.slots[slot, PORT_SIZE] >= size:
                continue
            slot = first + below(size, rng)
        elif way < 2:
            slot = graph.slots[slot, PORT_START] + below(np.int64(graph.slots[slot, PORT_SIZE]), rng)
        elif way < 6:
            slot = below(len(graph.slots), rng)
        if way >= 5:
            member = below(graph.n_members, rng)
        new = add(graph, slot, member)
        if new != NONE:
            if is_spare(graph, old):
                numbers[place], new = new, old
            unlink(graph.nodes, graph.edges, graph.counters, new)


@step
def sweep(
    graph: ClassGraph, ports: Ports, numbers: np.ndarray, rate: float, rng: np.random.Generator
) -> None:
    """One step of a class's chain."""
    scan(graph, rate, rng)
    if graph.n_members > 1:
        swap(graph, ports, numbers, rng)
    if graph.n_ports:
        anchor = reshape_core(graph, numbers, rate, rng) if graph.n_members > 1 else 0
        n_shared = ports.starts[graph.number + 1, 2] - ports.starts[graph.number, 2]
        for _ in range(1 + (n_shared + 1) // 2):
            # Most steps are at the anchor, where the generators enter.
            member = anchor if anchor != NONE and rng.random() < 0.75 else below(graph.n_members, rng)
            cover(graph, ports, member, rate, rng)


@step
def _scatter(
    graph: ClassGraph, first: int, size: int, n_heads: int, rate: float, rng: np.random.Generator
) -> None:
    """Independent edges from ``size`` slots to the first ``n_heads`` members, last slot first."""
    place = gap(rate, rng)
    for member in range(n_heads):
        while place < size:
            add(graph, first + size - 1 - place, member)
            place += 1 + gap(rate, rng)
        place -= size


@step
def draw_whole(graph: ClassGraph, numbers: np.ndarray, rate: float, rng: np.random.Generator) -> None:
    """An independent draw, by rejection, less the edges that cannot change the closure.

    Edges among the members come in thin layers. Once they join all members in one strong component, later
    layers add no path, and it matters only whether a lower gene has some edge into the class.
    """
    n, first_own = graph.n_members, len(graph.slots) - graph.n_members
    layers = math.ceil(rate * n / (math.log(n) + 3))
    while True:
        for place in range(list_edges(graph, numbers)):
            unlink(graph.nodes, graph.edges, graph.counters, np.int64(numbers[place]))
        joined = n == 1
        for _ in range(layers):
            if not joined:
                _scatter(graph, first_own, n, n, rate / layers, rng)
                joined = search(graph, 0, OUT)[0] == n == search(graph, 0, IN)[0]
        _scatter(graph, 0, first_own, 1 if joined else n, rate * n if joined else rate, rng)
        if holds(graph):
            return
