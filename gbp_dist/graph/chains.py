"""The consistent TAP sampler: an independent Markov chain for each class."""

import numpy as np
from numpy.typing import NDArray

from gbp_dist.graph import moves
from gbp_dist.graph.class_graph import GENE, HEAD, SLOT, add, list_edges, without_edges
from gbp_dist.graph.classes import Classes, Integers
from gbp_dist.graph.diagnostics import Trace
from gbp_dist.graph.ports import Ports
from gbp_dist.graph.tally import Draws, Problem, Tally, batches
from gbp_dist.jit import kernel

NO_STATE = np.zeros((0, 3), np.int32)
"""A state has a row (class, slot, member) for each edge, in order of class."""


def dense_classes(classes: Classes, q: float) -> NDArray[np.bool_]:
    """The classes in which independent edges meet the condition about one time in twenty, or more often.

    This only chooses between two exact ways to draw, so a rough figure will do: the chance that each
    member has an edge from and to another, and each generator an edge into the class.
    """
    sizes, rate = classes.sizes, -np.log1p(-q)
    risk = -2.0 * sizes * (sizes > 1) * np.log(-np.expm1(-rate * np.maximum(sizes - 1, 1)))
    pair, generator = classes.carrying
    carriers = np.bincount(generator, sizes[classes.lower[pair]])
    owner = np.repeat(np.arange(len(sizes)), classes.n_generators)
    np.subtract.at(risk, owner, np.log(-np.expm1(-rate * carriers * sizes[owner])))
    return risk <= 3


def first_sweeps(classes: Classes, q: float) -> Integers:
    """Each class's sweeps a draw, or 0 to draw it whole. Small classes of several generators mix slowest."""
    slow = (classes.sizes > 1) & (classes.sizes <= 32) & (classes.n_generators > 1)
    return np.where(dense_classes(classes, q), 0, 1 + slow)


def edges_held(classes: Classes, q: float) -> NDArray[np.float64]:
    """About how many edges a draw holds for each class."""
    sizes, slots = classes.sizes, classes.total_below(classes.sizes)
    whole = np.minimum(q * sizes, np.log(sizes) + 3) * sizes + np.minimum(q * sizes, 1) * (slots - sizes)
    return np.where(dense_classes(classes, q), whole, q * sizes * slots) + sizes + classes.n_generators


@kernel
def _advance(
    classes: Classes,
    ports: Ports,
    sweeps: Integers,
    rate: float,
    state: np.ndarray,
    extra: int,
    warm_up: int,
    edge_counts: Integers,
    room: int,
    rng: np.random.Generator,
) -> tuple[Integers, Integers]:
    """Take each class through ``warm_up`` draws, then one for each row of ``edge_counts``.

    A draw of class c is ``sweeps[c]`` sweeps; where that is 0, the class is drawn whole.
    Gives the drawn edges and the last state, both flat. Raises OverflowError past ``room`` edges.
    """
    space, numbers = np.empty((room, 8), np.int32), np.empty(room, np.int32)
    drawn, last, row, n_vertices = [0][:0], [0][:0], 0, classes.starts[-1]
    for c in range(len(sweeps)):
        graph, dense = without_edges(classes, c, space), sweeps[c] == 0
        n_edges = 0
        while row < len(state) and state[row, 0] == c:
            add(graph, np.int64(state[row, 1]), np.int64(state[row, 2]))
            row += 1
        if not dense and not len(state):
            moves.start(graph, ports, extra, rng)
        for draw in range(0 if dense else -warm_up, len(edge_counts)):
            if dense:
                moves.draw_whole(graph, numbers, rate, rng)
            for _ in range(sweeps[c]):
                moves.sweep(graph, ports, numbers, rate, rng)
            if draw >= 0:
                n_edges = edge_counts[draw, c] = list_edges(graph, numbers)
                for edge in numbers[:n_edges]:
                    drawn.append(draw * n_vertices + graph.slots[space[edge, SLOT], GENE])
                    drawn.append(draw * n_vertices + classes.starts[c] + space[edge, HEAD])
        for place in range(0 if dense else n_edges):
            last.append(c)
            last.append(space[numbers[place], SLOT])
            last.append(space[numbers[place], HEAD])
    return np.array(drawn), np.array(last)


def run_chain(
    problem: Problem,
    sweeps: Integers,
    state: np.ndarray,
    crowded: bool,
    warm_up: int,
    n_draws: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """One chain's tally, trace and last state. From ``NO_STATE`` it starts at random, ``crowded`` or lean."""
    classes, state = problem.classes.read_only(), np.array(state)
    sweeps, held = np.array(sweeps), edges_held(classes, problem.q)
    room = int(64 + 3 * held.max() + np.diff(classes.carried_starts[classes.pair_starts]).max())
    ports = Ports.of(classes, problem.rate)
    tally, trace = Tally(problem), Trace(n_draws, len(sweeps))
    for count in batches(n_draws, held.sum()):
        edge_counts, position = np.zeros((count, len(sweeps)), np.int64), rng.bit_generator.state
        while True:
            try:
                drawn, last = _advance(
                    classes, ports, sweeps, problem.rate, state, int(crowded), warm_up, edge_counts, room, rng
                )
                break
            except OverflowError:  # The same random numbers again, so that the room never biases a draw.
                ports = Ports.of(classes, problem.rate)
                room, rng.bit_generator.state = 2 * room, position
        state, warm_up = last.reshape(-1, 3).astype(np.int32), 0
        trace.add(edge_counts, tally.add(Draws(count, drawn.reshape(-1, 2))))
    return tally.arrays() | trace.arrays() | {"state": state}
