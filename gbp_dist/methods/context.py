"""What a method is lent while it fits: a seed, a budget and a way to work in parallel."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from gbp_dist.data.knowledge import Knowledge
from gbp_dist.data.splits import Divided
from gbp_dist.resources import memory_budget, worker_count

Arrays = dict[str, np.ndarray]
Key = int | tuple[int, ...]
Task = Callable[[Any, Any], Any]


class Map(Protocol):
    def __call__(
        self, stage: str, task: Task, shared: Any, keys: Sequence[Key], *, keep: bool = False
    ) -> Iterator[Any]:
        """``task(shared, key)`` for each key, in order, on the run's engine.

        A task is a module-level function, may run twice, and must not change ``shared``, which is sent
        once. With ``keep`` each output, which must be ``Arrays``, is saved under (stage, key), and a resumed
        run reads it back; so within one fit, a kept (stage, key) always names the same work.
        """


def serial_map(
    stage: str, task: Task, shared: Any, keys: Sequence[Key], *, keep: bool = False
) -> Iterator[Any]:
    """The ``Map`` of a fit that has no engine."""
    return (task(shared, key) for key in keys)


def stream(seed: int, *key: int | str) -> np.random.Generator:
    """The random stream of (seed, key), independent of every other key's."""
    digest = hashlib.sha256(repr([str(part) for part in (seed, *key)]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


@dataclass(frozen=True)
class Context:
    """``threads`` is for ``resources.thread_map`` and must never change a bit of the model.

    ``memory`` is for refusing work that cannot fit, and must not change the model either: a run may
    resume on another machine. ``divided`` lets a method estimate its accuracy on labels that we made.
    """

    seed: int = 0
    map: Map = serial_map
    threads: int = field(default_factory=worker_count)
    memory: int = field(default_factory=memory_budget)
    knowledge: Knowledge = field(default_factory=Knowledge)
    divided: Divided | None = None
