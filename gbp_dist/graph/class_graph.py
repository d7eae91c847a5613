"""The edges into one class, as linked lists, and the searches that test the class's condition.

Nodes are the members, then one port for each lower class, then the generators. A fixed edge leads from a
generator to each port that it reaches, and an edge from a lower gene starts at that gene's port. The
generators and the observed members are the roots. The condition is that every root reaches every member.

A slot is a gene that may be a member's parent. Each node's edges in are kept in order of slot.
"""

from typing import NamedTuple

import numpy as np

from gbp_dist.graph.classes import Classes
from gbp_dist.graph.skipping import gap
from gbp_dist.jit import kernel, step

NONE = -1
OUT, IN = 0, 1
# Columns of ``edges``. END, NEXT and PREVIOUS each have one for OUT (at the tail) and one for IN.
END, NEXT, PREVIOUS, SLOT = 0, 2, 4, 6
TAIL, HEAD = END + OUT, END + IN
# Columns of ``nodes``. FIRST and MARK each have one for OUT and one for IN.
FIRST, MARK, WALKED, ROOT = 0, 2, 4, 5
# Columns of ``slots``. The last two are scratch.
GENE, NODE, PORT_START, PORT_SIZE, LISTED, ENTERING = 0, 1, 2, 3, 4, 5
# Entries of ``counters``.
FREE, USED, STAMP = 0, 1, 2


class ClassGraph(NamedTuple):
    number: int
    n_members: int
    n_ports: int
    n_roots: int
    nodes: np.ndarray
    edges: np.ndarray
    slots: np.ndarray
    queues: np.ndarray
    counters: np.ndarray


@step
def link(nodes: np.ndarray, edges: np.ndarray, counters: np.ndarray, tail: int, head: int, slot: int) -> int:
    """Add an edge and give its number, or ``NONE`` if it is there already."""
    before, after = NONE, nodes[head, FIRST + IN]
    while after != NONE and edges[after, SLOT] < slot:
        before, after = after, edges[after, NEXT + IN]
    if after != NONE and edges[after, SLOT] == slot:
        return NONE
    edge = counters[FREE]
    if edge != NONE:
        counters[FREE] = edges[edge, NEXT]
    else:
        edge = counters[USED]
        counters[USED] += 1
        if edge == len(edges):
            raise OverflowError
    edges[edge, TAIL], edges[edge, HEAD], edges[edge, SLOT] = tail, head, slot
    for side in (IN, OUT):
        edges[edge, PREVIOUS + side], edges[edge, NEXT + side] = before, after
        if before == NONE:
            nodes[edges[edge, END + side], FIRST + side] = edge
        else:
            edges[before, NEXT + side] = edge
        if after != NONE:
            edges[after, PREVIOUS + side] = edge
        before, after = NONE, nodes[tail, FIRST + OUT]
    return edge


@step
def unlink(nodes: np.ndarray, edges: np.ndarray, counters: np.ndarray, edge: int) -> None:
    for side in (IN, OUT):
        before, after = edges[edge, PREVIOUS + side], edges[edge, NEXT + side]
        if before == NONE:
            nodes[edges[edge, END + side], FIRST + side] = after
        else:
            edges[before, NEXT + side] = after
        if after != NONE:
            edges[after, PREVIOUS + side] = before
    edges[edge, NEXT], counters[FREE] = counters[FREE], edge


@kernel
def without_edges(classes: Classes, c: int, edges: np.ndarray) -> ClassGraph:
    """Class ``c`` with only its fixed edges. ``edges`` is the space for the lists."""
    first_pair, own_pair = classes.pair_starts[c], classes.pair_starts[c + 1] - 1
    n, n_ports = classes.starts[c + 1] - classes.starts[c], own_pair - first_pair
    nodes = np.zeros((n + n_ports + classes.n_generators[c], 6), np.int64)
    for node in range(len(nodes)):
        nodes[node, FIRST + OUT] = nodes[node, FIRST + IN] = NONE
        nodes[node, ROOT] = node < classes.n_observed[c] or node >= n + n_ports
    n_slots = 0
    for pair in range(first_pair, own_pair + 1):
        n_slots += classes.starts[classes.lower[pair] + 1] - classes.starts[classes.lower[pair]]
    slots, counters, slot = np.zeros((n_slots, 6), np.int32), np.zeros(3, np.int64), 0
    counters[FREE] = NONE
    for pair in range(first_pair, own_pair + 1):
        start, stop = classes.starts[classes.lower[pair]], classes.starts[classes.lower[pair] + 1]
        port = n + pair - first_pair
        for gene in range(start, stop):
            slots[slot, GENE], slots[slot, NODE] = gene, gene - start if pair == own_pair else port
            slots[slot, PORT_START], slots[slot, PORT_SIZE] = slot - (gene - start), stop - start
            slot += 1
        for place in range(classes.carried_starts[pair + 1] - 1, classes.carried_starts[pair] - 1, -1):
            link(nodes, edges, counters, n + n_ports + classes.carried[place], port, classes.carried[place])
    n_roots = classes.n_observed[c] + classes.n_generators[c]
    queues = np.empty((3, len(nodes)), np.int32)
    return ClassGraph(c, n, n_ports, n_roots, nodes, edges, slots, queues, counters)


@step
def add(graph: ClassGraph, slot: int, member: int) -> int:
    """``link`` from a slot. A member is never its own parent."""
    tail = np.int64(graph.slots[slot, NODE])
    return NONE if tail == member else link(graph.nodes, graph.edges, graph.counters, tail, member, slot)


@step
def search(graph: ClassGraph, start: int, side: int) -> tuple[int, int]:
    """Stamp what ``start`` reaches (OUT) or what reaches it (IN). Gives the members and roots among them.

    The nodes are left, in the order met, at the start of the first queue.
    """
    nodes, edges, queue = graph.nodes, graph.edges, graph.queues[0]
    graph.counters[STAMP] += 1
    stamp = nodes[start, MARK + side] = graph.counters[STAMP]
    queue[0], done, size, members, roots = start, 0, 1, 0, 0
    while done < size:
        node = queue[done]
        done, members, roots = done + 1, members + (node < graph.n_members), roots + nodes[node, ROOT]
        edge = nodes[node, FIRST + side]
        while edge != NONE:
            other = edges[edge, END + 1 - side]
            if nodes[other, MARK + side] != stamp:
                nodes[other, MARK + side], queue[size] = stamp, other
                size += 1
            edge = edges[edge, NEXT + side]
    return members, roots


@step
def holds(graph: ClassGraph) -> bool:
    """Whether every root reaches every member."""
    if graph.nodes[0, ROOT] or graph.n_members == 1:
        members, roots = (
            search(graph, 0, OUT)[0],
            search(graph, 0, IN)[1],
        )
        return members == graph.n_members and roots == graph.n_roots
    for generator in range(graph.n_members + graph.n_ports, len(graph.nodes)):
        if search(graph, generator, OUT)[0] < graph.n_members:
            return False
    return True


@step
def is_spare(graph: ClassGraph, cut: int) -> bool:
    """Whether the condition, which holds, still would without the edge ``cut``.

    It would if every root behind the edge's tail has another way to its head. So walk back from the tail,
    stopping at nodes that have one. Each is tested by a search forward that takes turns with one shared
    search back from the head; in a random graph the two meet after about the square root of its size.
    """
    nodes, edges, queues = graph.nodes, graph.edges, graph.queues
    tail, head = edges[cut, TAIL], edges[cut, HEAD]
    graph.counters[STAMP] += 1
    stamp = nodes[head, MARK + IN] = nodes[tail, WALKED] = graph.counters[STAMP]
    back, back_done, back_size, roots = np.int64(nodes[head, FIRST + IN]), 0, 0, nodes[head, ROOT]
    queues[2, 0], walk_size = tail, 1
    while walk_size:
        walk_size -= 1
        node = queues[2, walk_size]
        graph.counters[STAMP] += 1
        ahead_stamp = nodes[node, MARK + OUT] = graph.counters[STAMP]
        ahead, ahead_done, ahead_size = np.int64(nodes[node, FIRST + OUT]), 0, 0
        met = nodes[node, MARK + IN] == stamp
        while not met:
            if back == NONE:
                if back_done == back_size:
                    return roots == graph.n_roots
                back, back_done = nodes[queues[IN, back_done], FIRST + IN], back_done + 1
            if back != NONE:
                other = edges[back, TAIL]
                if back != cut and nodes[other, MARK + IN] != stamp:
                    nodes[other, MARK + IN], queues[IN, back_size] = stamp, other
                    back_size, roots = back_size + 1, roots + nodes[other, ROOT]
                    met = nodes[other, MARK + OUT] == ahead_stamp
                back = edges[back, NEXT + IN]
            if ahead == NONE:
                if ahead_done == ahead_size:
                    break
                ahead, ahead_done = nodes[queues[OUT, ahead_done], FIRST + OUT], ahead_done + 1
            if ahead != NONE:
                other = edges[ahead, HEAD]
                if ahead != cut and nodes[other, MARK + OUT] != ahead_stamp:
                    nodes[other, MARK + OUT], queues[OUT, ahead_size] = ahead_stamp, other
                    ahead_size += 1
                    met |= nodes[other, MARK + IN] == stamp
                ahead = edges[ahead, NEXT + OUT]
        if not met:
            if nodes[node, ROOT]:
                return False
            edge = nodes[node, FIRST + IN]
            while edge != NONE:
                other = edges[edge, TAIL]
                if nodes[other, WALKED] != stamp:
                    nodes[other, WALKED], queues[2, walk_size] = stamp, other
                    walk_size += 1
                edge = edges[edge, NEXT + IN]
    return True


@step
def list_edges(graph: ClassGraph, numbers: np.ndarray) -> int:
    """Put the edges into the members at the start of ``numbers``, and give how many there are."""
    size = 0
    for member in range(graph.n_members):
        edge = graph.nodes[member, FIRST + IN]
        while edge != NONE:
            numbers[size], size = edge, size + 1
            edge = graph.edges[edge, NEXT + IN]
    return size


@step
def fill(
    graph: ClassGraph, first: int, size: int, place: int, member: int, rate: float, rng: np.random.Generator
) -> int:
    """Add the successes, from ``place`` on, among ``size`` slots from ``first``. Gives the overshoot."""
    while place < size:
        add(graph, first + place, member)
        place += 1 + gap(rate, rng)
    return place - size
