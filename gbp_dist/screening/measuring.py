"""Run the pass over a screen on the run's engine, within its memory, and keep its progress."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from gbp_dist import console
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.screen import LazyRows, Matrix, Screen
from gbp_dist.engines.session import Session
from gbp_dist.errors import RunError, TooLargeError, counted, size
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
_RULE_BYTES_PER_SECOND = 1e8
_LEAST_PAUSE, _SAVING_SHARE = 2.0, 0.05


@dataclass(frozen=True)
class PassEstimate:
    """What ``dry_run`` says of measuring."""

    read: int
    tasks: int
    task_memory: int
    seconds: float
    copied: int = 0
    """The bytes of the scratch copy that a rule reads samples from."""

    def __str__(self) -> str:
        tasks = f" in {counted(self.tasks, 'task')} of {size(self.task_memory)}" * bool(self.tasks)
        copy = f", with a copy of {size(self.copied)} by source" * bool(self.copied)
        return f"measure {size(self.read)} of values{tasks}{copy}, about {self.seconds:,.1f} s"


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

    @property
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
                f"Measuring needs {size(needed)}, for a block of the file, the samples' names and the sums "
                f"of {job.shape[0]:,} groups x {job.shape[1]:,} genes, but the budget is "
                f"{size(computing.memory)}. Raise --memory, or select samples with --where."
            )
        seconds = self.screen.n_bytes / _BYTES_PER_SECOND / min(computing.workers, len(job.runs))
        return PassEstimate(self.screen.n_bytes, len(job.runs), each, seconds)

    def load(self) -> None:
        """For a rule or a method that reads samples."""
        self.screen = in_memory(self.screen)

    @property
    def _stays_in_file(self) -> bool:
        """For the rules that read samples."""
        is_local = self.session.computing.engine == "local"
        return isinstance(self.screen.values, LazyRows) and not (is_local and _fits(self.screen))

    @cached_property
    def for_rules(self) -> tuple[Matrix | LazyRows, bool]:
        """The values, and whether a few sources' samples can be read from them without a pass."""
        from gbp_dist.readers.screens.by_source import by_source
        from gbp_dist.screening.holding import RunHolding

        if self._stays_in_file:
            assert isinstance(self.screen.values, LazyRows)
            holding = RunHolding(session=self.session, keep_in=self.keep_in)
            if (copy := by_source(self.screen.values, self.screen.owners, holding)) is not None:
                return copy, True
        self.load()
        return self.screen.values, not isinstance(self.screen.values, LazyRows)

    def estimate_for_rules(self, summed: bool) -> PassEstimate:
        """``summed`` says whether there is a pass for the sums as well."""
        n_bytes, computing = self.screen.n_bytes, self.session.computing
        sums = self.estimate() if summed else PassEstimate(n_bytes, 0, 0, 0)
        seconds = sums.seconds + n_bytes / _RULE_BYTES_PER_SECOND / computing.workers
        return replace(sums, seconds=seconds, copied=n_bytes * self._stays_in_file)

    def _outputs(self, runs: list[tuple[int, int]]) -> Iterator[Arrays]:
        job, each = self._job, self.estimate().task_memory
        most = max((self.session.computing.memory - self.held_bytes) // each, 1)
        return self.session.reading(
            "measuring", sum_run, job, runs, each, most, isinstance(job.values, LazyRows)
        )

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


def _fits(screen: Screen) -> bool:
    return screen.n_bytes <= memory_budget() // 5


def in_memory(screen: Screen) -> Screen:
    """For a rule or a method that reads samples, perhaps often: the values loaded, if they fit with ease."""
    if isinstance(screen.values, LazyRows) and _fits(screen):
        return replace(screen, values=screen.values.load())
    return screen
