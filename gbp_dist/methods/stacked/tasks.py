"""The independent steps of a fit, a stage at a time on the run's engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from gbp_dist.methods.context import Context, serial_map
from gbp_dist.resources import thread_map

Call = Callable[[], Any]
"""It must pickle. What several calls of one stage hold is sent once."""


def _call(calls: Sequence[Call], number: int) -> Any:
    return calls[number]()


@dataclass(frozen=True)
class Tasks:
    """No more than ``at_once`` calls may be in progress on one machine."""

    context: Context
    at_once: int

    def _outputs(self, stage: str, calls: list[Call]) -> Iterator[Any]:
        if self.context.map is serial_map:  # A fit with no engine still has its threads.
            yield from thread_map(partial(_call, calls), range(len(calls)), self.at_once)
            return
        step = self.at_once if self.at_once < self.context.threads else max(len(calls), 1)
        for start in range(0, len(calls), step):
            some = calls[start : start + step]
            yield from self.context.map(stage, _call, some, range(len(some)))

    def run(self, stage: str, groups: Sequence[Sequence[Call]]) -> list[list[Any]]:
        """The outputs of each group. They start in order, so give the longest first."""
        outputs = iter(list(self._outputs(stage, list(chain(*groups)))))
        return [list(islice(outputs, len(group))) for group in groups]
