"""One engine for all the stages of a run."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from gbp_dist.console import note
from gbp_dist.engines import Computing, Runner
from gbp_dist.engines.runner import Task
from gbp_dist.errors import UnreadableError
from gbp_dist.resources import budgeted


def _if_readable(task: Task, shared: Any, key: Any) -> Any:
    try:
        return task(shared, key)
    except UnreadableError:
        return None


class Session(ExitStack):
    """Within it the memory budget is the run's. The engine starts when a stage first needs it.

    What is put on ``afterwards`` is closed once the engines have stopped.
    """

    def __init__(self, computing: Computing) -> None:
        super().__init__()
        self.computing, self.afterwards = computing, self.enter_context(ExitStack())

    def __enter__(self) -> "Session":
        self.enter_context(budgeted(self.computing.memory))
        return self

    @cached_property
    def runner(self) -> Runner:
        return self.enter_context(self.computing.open())

    def reading(
        self,
        stage: str,
        task: Task,
        shared: Any,
        keys: Sequence[Any],
        memory: int,
        most: int | None = None,
        in_file: bool = True,
    ) -> Iterator[Any]:
        """As ``Runner.map``, for tasks that read files, which workers may not see. Those are then run here.

        So are all tasks on values that are not ``in_file``, since sending them would cost more.
        """

        def on(runner: Runner, task: Task) -> Any:
            fewer = min(most, runner.threads) if most and runner.engine.on_this_machine else most
            return closing(runner.map(stage, task, shared, keys, memory=memory, most=fewer))

        if in_file and self.computing.engine != "local":
            with on(self.runner, partial(_if_readable, task)) as outputs:
                for number, output in enumerate(outputs):
                    if output is None and not number:
                        break
                    yield task(shared, keys[number]) if output is None else output
                else:
                    return
            note(f"Workers cannot read the screen or its copy, so {stage} is done here.")
        # Threads of the stage's own, since an open engine keeps the caller's BLAS to one thread.
        here = replace(self.computing, engine="local", address=None)
        with here.open() as runner, on(runner, task) as outputs:
            yield from outputs
