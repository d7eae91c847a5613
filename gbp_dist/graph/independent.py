"""The paper's two samplers, whose draws are independent: rejection (Algorithm 1) and B-TAP (Algorithm 2).

Neither draws the edges out of the empty class, which no condition involves and the tally integrates.
"""

import numpy as np

from gbp_dist.graph.classes import Classes, Integers
from gbp_dist.graph.skipping import below, gap
from gbp_dist.graph.tally import Draws, Problem, Tally, batches
from gbp_dist.jit import kernel, step

REJECTION_STEPS = 400_000_000
"""The most edges, genes and pairs of classes that one task of the rejection sampler may go through."""


def prior_steps(classes: Classes, q: float) -> float:
    """The work of drawing each possible edge once."""
    sizes = classes.sizes
    return q * float((sizes * classes.total_below(sizes)).sum()) + int(sizes.sum()) + len(classes.lower)


def tree_edges(classes: Classes) -> int:
    """The size of one draw's spanning trees."""
    return int((classes.sizes * classes.total_below(classes.n_observed)).sum())


@kernel
def _draw_prior(classes: Classes, rate: float, base: int, drawn: list[int], rng: np.random.Generator) -> None:
    """Append each possible edge with probability q, as tail and head, both plus ``base``."""
    starts, place = classes.starts, gap(rate, rng)
    for c in range(len(starts) - 1):
        for pair in range(classes.pair_starts[c], classes.pair_starts[c + 1]):
            lower, n_heads = classes.lower[pair], starts[c + 1] - starts[c]
            size = (starts[lower + 1] - starts[lower]) * n_heads
            while place < size:
                drawn.append(base + starts[lower] + place // n_heads)
                drawn.append(base + starts[c] + place % n_heads)
                place += 1 + gap(rate, rng)
            place -= size


@kernel
def _rejection(
    classes: Classes, needs: Integers, rate: float, wanted: int, attempts: int, rng: np.random.Generator
) -> tuple[Integers, int, int]:
    """The edges of up to ``wanted`` kept draws, how many were kept, and how many tried.

    ``needs`` has a row for each vertex: whether it is observed, and how many observed sources reach it.
    """
    n, kept, tried = len(needs), 0, 0
    drawn, edges, earlier = [0][:0], [0][:0], [0][:0]
    latest, met, queue = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    while kept < wanted and tried < attempts:
        tried += 1
        edges.clear()
        earlier.clear()
        _draw_prior(classes, rate, np.int64(0), edges, rng)
        latest[:], met[:] = -1, -1
        for edge in range(len(edges) // 2):
            earlier.append(latest[edges[2 * edge + 1]])
            latest[edges[2 * edge + 1]] = edge
        for vertex in range(n):
            queue[0], met[vertex], done, size, found = vertex, vertex, 0, 1, 0
            while done < size and found < needs[vertex, 1]:
                edge, found, done = latest[queue[done]], found + needs[queue[done], 0], done + 1
                while edge >= 0:
                    if met[edges[2 * edge]] != vertex:
                        met[edges[2 * edge]], queue[size], size = vertex, edges[2 * edge], size + 1
                    edge = earlier[edge]
            if found < needs[vertex, 1]:
                break
        else:
            for end in edges:
                drawn.append(kept * n + end)
            kept += 1
    return np.array(drawn), kept, tried


def hopeless(kept: int, tried: int, wanted: int, most_attempts: int) -> bool:
    """Whether even a generous bound on the acceptance rate, wrong under once in 1,000, falls short."""
    return tried >= most_attempts or wanted * tried > (kept + 4 * kept**0.5 + 7) * most_attempts


def run_rejection(problem: Problem, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A tally of ``n_draws``, or of fewer once the acceptance rate shows that the steps will not suffice."""
    classes, tally = problem.classes.read_only(), Tally(problem)
    is_observed = np.repeat(np.tile([1, 0], len(classes.sizes)), classes.kind_sizes.ravel())
    needs = np.stack([is_observed, np.repeat(classes.total_below(classes.n_observed), classes.sizes)], axis=1)
    steps = prior_steps(classes, problem.q)
    most, kept, tried = int(REJECTION_STEPS / steps), 0, 0
    while kept < n_draws and not hopeless(kept, tried, n_draws, most):
        attempts = min(most - tried, tried + 64)
        drawn, count, used = _rejection(
            classes, needs, problem.rate, batches(n_draws - kept, steps)[0], attempts, rng
        )
        kept, tried = kept + count, tried + used
        if count:
            tally.add(Draws(count, drawn.reshape(-1, 2)))
    return tally.arrays() | {"attempts": np.array(tried)}


@step
def _is_below(classes: Classes, lower: int, upper: int) -> bool:
    low, high = classes.pair_starts[upper], classes.pair_starts[upper + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if classes.lower[middle] < lower else (low, middle)
    return classes.lower[low] == lower


@kernel
def _biased(
    classes: Classes,
    class_of: Integers,
    above: Integers,
    above_starts: Integers,
    rate: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Integers:
    """The edges of B-TAP's draws. ``above`` lists, for each class, itself and then the classes above it.

    The tree is the walk of Richter section 3.2, less its steps between vertices already in the tree: the
    next new vertex is uniform, and is entered from where the walk stands or else from a uniform old one.
    """
    n_vertices, drawn = len(class_of), [0][:0]
    order = np.empty(n_vertices, np.int64)
    for draw in range(n_draws):
        _draw_prior(classes, rate, draw * n_vertices, drawn, rng)
    for c in range(len(classes.n_observed)):
        for root in range(classes.starts[c], classes.starts[c] + classes.n_observed[c]):
            n = 0
            for upper in above[above_starts[c] : above_starts[c + 1]]:
                for vertex in range(classes.starts[upper], classes.starts[upper + 1]):
                    order[n], n = vertex, n + 1
            order[0], order[root - classes.starts[c]] = root, order[0]
            for draw in range(n_draws):
                here, size = root, 1
                while size < n:
                    visit, place = below(n, rng), size + below(n - size, rng)
                    parent, child = order[visit] if visit < size else here, order[place]
                    here = root
                    if _is_below(classes, class_of[parent], class_of[child]):
                        drawn.append(draw * n_vertices + parent)
                        drawn.append(draw * n_vertices + child)
                        order[place], order[size] = order[size], child
                        here, size = child, size + 1
    return np.array(drawn)


def run_biased(problem: Problem, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A tally of B-TAP's draws."""
    classes, tally = problem.classes.read_only(), Tally(problem)
    numbers = np.arange(len(classes.starts))
    class_of, by_lower = np.repeat(numbers[:-1], classes.sizes), np.argsort(classes.lower, kind="stable")
    above = classes.upper[by_lower], np.searchsorted(classes.lower[by_lower], numbers)
    for count in batches(n_draws, prior_steps(classes, problem.q) + tree_edges(classes)):
        tally.add(Draws(count, _biased(classes, class_of, *above, problem.rate, count, rng).reshape(-1, 2)))
    return tally.arrays()
