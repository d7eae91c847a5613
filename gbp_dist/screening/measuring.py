"""Run the pass over a screen on the run's engine, within its memory, and keep its progress."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from gbp_dist import console
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.screen import LazyRows, Screen
from gbp_dist.engines.session import Session
from gbp_dist.errors import RunError, TooLargeError, UnreadableError, counted, size
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.groups import Groups
from gbp_dist.measuring.measured import Measured
from gbp_dist.measuring.sums import BLOCK_BYTES, Arrays, Pass, Sums, sum_run
from gbp_dist.resources import memory_budget
from gbp_dist.version import build

if TYPE_CHECKING:
    from gbp_dist.folder import Folder

_BYTES_A_SAMPLE = 300
"""Its name, annotations, codes and depth, which the driver holds."""
_BYTES_PER_SECOND = 5e8
"""Roughly, of values on one core; and of sums that are saved."""
_LEAST_PAUSE, _SAVING_SHARE = 2.0, 0.05


def _sum_if_readable(job: Pass, run: tuple[int, int]) -> Arrays | None:
    try:
        return sum_run(job, run)
    except UnreadableError:
        return None


@dataclass(frozen=True)
class PassEstimate:
    """What ``dry_run`` says of measuring."""

    read: int
    tasks: int
    task_memory: int
    seconds: float

    def __str__(self) -> str:
        return (
            f"measure {size(self.read)} of values in {counted(self.tasks, 'task')} of "
            f"{size(self.task_memory)}, about {self.seconds:,.1f} s"
        )


@dataclass(eq=False)
class Measuring:
    """A screen's pass, which is made when ``measured`` is first asked for.

    ``keep_in`` is the run's output.
    """

    screen: Screen
    design: Design
    session: Session
    keep_in: "Folder | None" = None

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.screen, self.design)

    @cached_property
    def _job(self) -> Pass:
        return Pass.of(self.screen, self.groups.of_sample, self.groups.kept)

    @property
    def held_bytes(self) -> int:
        """What the driver holds once the pass is done."""
        loaded = 0 if isinstance(self.screen.values, LazyRows) else self.screen.n_bytes
        kept = 2 * len(self.groups.kept) * self.screen.n_bytes // self.screen.shape[0]
        return loaded + kept + _BYTES_A_SAMPLE * self.screen.shape[0] + self._job.sum_bytes

    def estimate(self) -> PassEstimate:
        """Refuses a pass that cannot fit."""
        job, computing = self._job, self.session.computing
        each = job.sum_bytes + min(BLOCK_BYTES, 4 * self.screen.n_bytes)
        if (needed := self.held_bytes + each - job.sum_bytes * (len(job.runs) == 1)) > computing.memory:
            raise TooLargeError(
                f"Measuring needs {size(needed)}, for the sums of {job.shape[0]:,} groups x {job.shape[1]:,} "
                f"genes, but the budget is {size(computing.memory)}. Raise --memory, or select samples with "
                "--where."
            )
        seconds = self.screen.n_bytes / _BYTES_PER_SECOND / min(computing.workers, len(job.runs))
        return PassEstimate(self.screen.n_bytes, len(job.runs), each, seconds)

    def _outputs(self, runs: list[tuple[int, int]]) -> Iterator[Arrays]:
        """Values in memory are summed where they are, since sending them would cost more."""
        job, computing, each = self._job, self.session.computing, self.estimate().task_memory
        in_file = isinstance(job.values, LazyRows)
        # Not entered: a generator that is left open would set the budget back whenever it is collected.
        with closing(Session(replace(computing, engine="local", address=None))) as here:
            runner = (self.session if in_file else here).runner
            most = max((computing.memory - self.held_bytes) // each, 1)
            most = min(most, computing.workers) if runner.engine.on_this_machine else most
            outputs, told = (
                runner.map("measuring", _sum_if_readable, job, runs, memory=each, most=most),
                False,
            )
            for run, output in zip(runs, outputs, strict=True):
                if output is None and not told and not runner.engine.on_this_machine:
                    console.note(
                        "Workers cannot read the screen, so it is measured here. Put it where they can."
                    )
                    told = True
                yield output or sum_run(job, run)

    @cached_property
    def measured(self) -> Measured:
        job = self._job
        if (
            self.keep_in is None
            or not isinstance(job.values, LazyRows)
            or not (file := job.values.identity())
        ):
            return Measured(self.screen, self.groups, Sums.of(self._outputs(job.runs)))
        from gbp_dist.store.measuring import load_sums, save_sums

        name = fingerprint(build(), file, job.values.rows, job.groups, job.kept, job.given, repr(job.scale))
        sums = Sums(*load_sums(self.keep_in, name))
        if saved := sums.done:
            console.note(f"Resuming: {sums.done:,} of {len(job.runs):,} measuring tasks are done.")
        pause, last = max(_LEAST_PAUSE, job.sum_bytes / _BYTES_PER_SECOND / _SAVING_SHARE), time.monotonic()
        try:
            for output in self._outputs(job.runs[sums.done :]) if saved < len(job.runs) else ():
                sums.add(output)
                if time.monotonic() - last > pause:
                    save_sums(self.keep_in, name, saved := sums.done, sums.arrays)
                    last = time.monotonic()
        except (RunError, KeyboardInterrupt):
            if sums.whole and sums.done > saved:
                save_sums(self.keep_in, name, sums.done, sums.arrays)
            raise
        return Measured(self.screen, self.groups, sums)


def in_memory(screen: Screen) -> Screen:
    """For a rule or a method that reads samples, perhaps often: the values loaded, if they fit with ease."""
    if isinstance(screen.values, LazyRows) and screen.n_bytes <= memory_budget() // 5:
        return replace(screen, values=screen.values.load())
    return screen
