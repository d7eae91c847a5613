"""The move that makes and breaks cycles at the top of a class, with the entering edges summed out.

The core is the members that reach all members. While it is a cycle, the generators enter all round it, and
moves of one edge can break it only when all of them happen to enter at one place.
"""

import math

import numpy as np

from gbp_dist.graph.class_graph import (
    ENTERING,
    HEAD,
    IN,
    LISTED,
    MARK,
    NONE,
    OUT,
    ROOT,
    SLOT,
    STAMP,
    TAIL,
    ClassGraph,
    add,
    fill,
    list_edges,
    search,
    unlink,
)
from gbp_dist.graph.skipping import below, first_success, gap
from gbp_dist.jit import step


@step
def _core_size(graph: ClassGraph, anchor: int) -> int:
    """Stamp the core and give its size; 0 if ``anchor``, or an observed member, is outside it."""
    if search(graph, anchor, OUT)[0] < graph.n_members:
        return 0
    size = search(graph, anchor, IN)[0]
    for member in range(graph.n_members):
        if not graph.nodes[member, ROOT]:
            break
        if graph.nodes[member, MARK + IN] != graph.counters[STAMP]:
            return 0
    return size


@step
def _choose_anchor(graph: ClassGraph, rng: np.random.Generator) -> int:
    """The first observed member, else a uniform member of the core, or ``NONE`` if the core is empty."""
    if graph.nodes[0, ROOT]:
        return 0
    before, last = graph.counters[STAMP], 0
    for member in range(graph.n_members):  # If a member reaches all, so does the last that starts a search.
        if graph.nodes[member, MARK + OUT] <= before:
            last = member
            search(graph, member, OUT)
    size = _core_size(graph, last)
    place = below(size, rng)
    for member in range(graph.n_members if size else 0):
        place -= graph.nodes[member, MARK + IN] == graph.counters[STAMP]
        if place < 0:
            return member
    return NONE


@step
def _log_weight(graph: ClassGraph, size: int, n_entering: int, rate: float) -> float:
    """The chance that just the entering genes have edges into a core of ``size``, and of its anchor."""
    if not size:
        return -math.inf
    n_other = len(graph.slots) - graph.n_members - n_entering
    anchor = 0.0 if graph.nodes[0, ROOT] else math.log(size)
    return n_entering * math.log(-math.expm1(-rate * size)) - n_other * rate * size - anchor


@step
def _metropolis(
    graph: ClassGraph,
    numbers: np.ndarray,
    anchor: int,
    n_entering: int,
    rate: float,
    rng: np.random.Generator,
) -> None:
    """Add, remove and move edges among the members, which are the only edges present."""
    n, first_own = graph.n_members, len(graph.slots) - graph.n_members
    n_edges, size = list_edges(graph, numbers), _core_size(graph, anchor)
    weight, log_birth = _log_weight(graph, size, n_entering, rate), math.log(math.expm1(rate) * n * n)
    for _ in range(min(2 * n + 2, 4 + 2000 // n)):  # Each step searches the class.
        way, place, bar = below(6, rng), below(n_edges, rng), math.log(1 - rng.random())
        old = np.int64(numbers[place])
        tail, head = np.int64(graph.edges[old, TAIL]), np.int64(graph.edges[old, HEAD])
        adds, removes, new = way >= 2, way < 4, NONE
        if not removes:
            bar -= log_birth - math.log(n_edges + 1)
            if bar > n_entering * math.log(n / size):  # More than any core could gain.
                continue
        if not adds:
            bar += log_birth - math.log(n_edges)
        else:
            new_tail, new_head = tail if way == 2 else below(n, rng), head if way == 3 else below(n, rng)
            new = add(graph, first_own + new_tail, new_head)
            if new == NONE:
                continue
        if removes:
            unlink(graph.nodes, graph.edges, graph.counters, old)
        new_size = _core_size(graph, anchor)
        new_weight = _log_weight(graph, new_size, n_entering, rate)
        if new_weight - weight >= bar:
            size, weight, n_edges = new_size, new_weight, n_edges + adds - removes
            numbers[place if removes else n_edges - 1] = new if adds else numbers[n_edges]
        else:
            if adds:
                unlink(graph.nodes, graph.edges, graph.counters, new)
            if removes:
                numbers[place] = add(graph, first_own + tail, head)


@step
def reshape_core(graph: ClassGraph, numbers: np.ndarray, rate: float, rng: np.random.Generator) -> int:
    """Keep only which lower genes enter the core, change the edges among members, and redraw the rest.

    Gives the anchor, a member of the core; or ``NONE``, having changed nothing, if the core is empty.
    """
    anchor = _choose_anchor(graph, rng)
    if anchor == NONE:
        return anchor
    nodes, n, first_own = graph.nodes, graph.n_members, len(graph.slots) - graph.n_members
    _core_size(graph, anchor)
    n_edges = list_edges(graph, numbers)
    n_entering = 0
    for edge in numbers[:n_edges]:
        slot, in_core = (
            graph.edges[edge, SLOT],
            nodes[graph.edges[edge, HEAD], MARK + IN] == graph.counters[STAMP],
        )
        if slot < first_own:
            unlink(nodes, graph.edges, graph.counters, np.int64(edge))
            if in_core and not graph.slots[slot, LISTED]:
                graph.slots[n_entering, ENTERING], graph.slots[slot, LISTED] = slot, True
                n_entering += 1
    _metropolis(graph, numbers, anchor, n_entering, rate, rng)

    size, place = _core_size(graph, anchor), gap(rate, rng)
    for member in range(n):
        if nodes[member, MARK + IN] != graph.counters[STAMP]:
            place = fill(graph, 0, first_own, place, member, rate, rng)
    for entering in range(n_entering):
        slot = np.int64(graph.slots[entering, ENTERING])
        graph.slots[slot, LISTED], place = False, first_success(size, rate, rng)
        while place < size:
            add(graph, slot, np.int64(graph.queues[0, place]))  # The last search left the core there.
            place += 1 + gap(rate, rng)
    return anchor
