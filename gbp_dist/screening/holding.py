"""Make a run's scratch copies on its engine, and keep them in its output until it is done."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gbp_dist import disk
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, RunError
from gbp_dist.folder import Folder
from gbp_dist.outputs import MEASURING
from gbp_dist.readers.screens.copies import Copying, Holding, Shelf
from gbp_dist.version import build

_RESULT_BYTES_A_PAIR = 16
"""Of genes. A result has up to three arrays, and some sources that are not measured."""


def _delete(out: Folder, keys: list[str]) -> None:
    """Unless a run holds the lock: that may be reading them, and will delete them."""
    with suppress(InputError, RunError), out.locked():
        out.delete(keys)


def _clear_if_refused(shelf: Shelf, made: list[Path], kind: Any, error: Any, trace: Any) -> None:
    """A job that was refused is not resumed, and its copy is as large as the screen."""
    if isinstance(error, InputError):
        with suppress(RunError, OSError):
            _delete(shelf.folder, list(shelf.folder.sizes(shelf.prefix)))
            for folder in made:
                folder.rmdir()


@dataclass(frozen=True, eq=False, kw_only=True)
class RunHolding(Holding):
    """``keep_in`` is the run's output. An object store gets a copy only for a cluster's sake."""

    session: Session
    keep_in: Folder | None

    def _kept(self, out: Folder, job: Copying, spare: int) -> Shelf | None:
        if job.identity is None or (not out.is_local and self.session.runner.engine.on_this_machine):
            return None
        place = f"{MEASURING}/{fingerprint(job.stage, job.identity)}"
        shelf = Shelf(replace(out, syncs=False), f"{place}/{fingerprint(build(), job.spans)}")
        if (is_new := not out.sizes(shelf.prefix)) and (stale := list(out.sizes(place))):
            _delete(out, stale)  # Another memory or build cut it into other pieces.
        if not out.may_write() or (is_new and job.n_bytes + spare > out.free()):
            return None
        if is_new:
            made = disk.make_folder(Path(out.location)) if out.is_local else []
            self.session.afterwards.push(partial(_clear_if_refused, shelf, made))
        return shelf

    def shelf_for(self, job: Copying, spare: int) -> Shelf | None:
        if (out := self.keep_in) is None:
            return super().shelf_for(job, spare)
        result = _RESULT_BYTES_A_PAIR * job.n_genes**2 * out.is_local
        # A copy that the run can do without must not crowd out the result in TMPDIR either.
        return self._kept(out, job, job.n_bytes + result) or super().shelf_for(job, spare and spare + result)

    def map(
        self, stage: str, task: Callable[[Any, Any], Any], shared: Any, keys: list, memory: int
    ) -> Iterator:
        return self.session.reading(stage, task, shared, keys, memory)
