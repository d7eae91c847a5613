"""Make a run's scratch copies on its engine, and keep them in its output until it is done."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, RunError
from gbp_dist.folder import Folder
from gbp_dist.outputs import MEASURING
from gbp_dist.readers.screens.copies import Copying, Holding, Shelf
from gbp_dist.version import build


def _clear_if_refused(shelf: Shelf, made_folder: bool, kind: Any, error: Any, trace: Any) -> None:
    """A job that was refused is not resumed, and its copy is as large as the screen."""
    if isinstance(error, InputError):
        with suppress(RunError, OSError):
            shelf.folder.delete(list(shelf.folder.sizes(shelf.prefix)))
            if made_folder:
                Path(shelf.folder.location).rmdir()


@dataclass(frozen=True, eq=False, kw_only=True)
class RunHolding(Holding):
    """``keep_in`` is the run's output. An object store gets a copy only for a cluster's sake."""

    session: Session
    keep_in: Folder | None

    def shelf_for(self, job: Copying, spare: int) -> Shelf | None:
        out = self.keep_in
        if (
            out is None
            or job.identity is None
            or (not out.is_local and self.session.runner.engine.on_this_machine)
        ):
            return super().shelf_for(job, spare)
        name = fingerprint(build(), job.stage, job.identity, job.spans)
        shelf = Shelf(replace(out, syncs=False), f"{MEASURING}/{name}")
        if not out.sizes(shelf.prefix):
            if 2 * job.n_bytes > out.free():  # The result needs room too.
                return super().shelf_for(job, spare)
            is_new = out.is_local and not Path(out.location).exists()
            self.session.afterwards.push(partial(_clear_if_refused, shelf, is_new))
        return shelf

    def map(
        self, stage: str, task: Callable[[Any, Any], Any], shared: Any, keys: list, memory: int
    ) -> Iterator:
        return self.session.reading(stage, task, shared, keys, memory)
