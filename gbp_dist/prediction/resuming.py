"""Decide what may be done with an output folder, and keep a fit's progress in it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from gbp_dist.console import note
from gbp_dist.engines import Runner
from gbp_dist.errors import InputError, RunError, counted, examples
from gbp_dist.folder import Folder
from gbp_dist.methods.base import Model
from gbp_dist.methods.context import Arrays, Key, Task
from gbp_dist.prediction.planning import differences
from gbp_dist.prediction.scoring import Scoring, score_tile
from gbp_dist.resources import thread_map
from gbp_dist.store.nodes import DamageError
from gbp_dist.store.plan import Fit, Plan
from gbp_dist.store.result import ResultStore, has_lost_its_root, root_attributes
from gbp_dist.store.tiles import LAYERS, SCORES, Fault, StoredTiles, tile_bytes

# By default NFS remembers for up to 60 s that a file was not there.
SECONDS_TO_APPEAR = 70


def earlier_job(folder: Folder, overwrite: bool) -> dict[str, Any] | None:
    """The attributes of the result in ``folder``, if any. A folder of other files is refused."""
    entries = folder.entries()
    if entries is None:
        raise InputError(f"{folder} is a file. Give --out a new or empty folder.")
    if not entries:
        return None
    stored = root_attributes(folder)
    if stored is None and has_lost_its_root(folder):
        if overwrite or len(entries) == 1:
            return None
        raise InputError(
            f"{folder} holds a result whose record of its job was lost in a crash. "
            "Choose another --out, or add --overwrite to replace it."
        )
    if stored is None:
        raise InputError(
            f"{folder} is not a gbp-dist result, and holds other files ({examples(entries)}). "
            "Give --out a new or empty folder."
        )
    return stored


def earlier_run(folder: Folder, plan: Plan, overwrite: bool) -> ResultStore | None:
    """The same job's result in ``folder``, to resume; None where a new one may be made. Changes nothing."""
    if (stored := earlier_job(folder, overwrite)) is None:
        return None
    if not (differing := differences(stored, plan.attributes)):
        return ResultStore(folder, stored["run_id"])
    if not overwrite:
        raise InputError(
            f"{folder} holds another run's result, which differs in {'; '.join(differing)}. "
            "Choose another --out, or add --overwrite to replace it."
        )
    return None


def claim(folder: Folder, plan: Plan, overwrite: bool) -> tuple[ResultStore, Plan]:
    """Begin a new result, or take up the same job's earlier one under its own plan."""
    store = earlier_run(folder, plan, overwrite)
    if store is None or (grid := store.grid()) is None:
        store = ResultStore(folder, plan.attributes["run_id"])
        store.begin(plan)
        return store, plan
    store.mend_root()
    try:
        return store, store.plan()
    except DamageError:
        store.save_plan(replace(plan, attributes=root_attributes(folder) or {}, grid=grid))
        return store, store.plan()


def stored_fit(store: ResultStore, plan: Plan) -> tuple[Fit | None, Model | None]:
    """Both are None if anything is damaged. A user's own model is never stored."""
    try:
        fit, model, _ = store.fit(), store.model(), store.grounds(plan.targets)
    except DamageError:
        return None, None
    return fit, model


def _faults(tiles: StoredTiles, numbers: Sequence[int], verify: bool, workers: int) -> dict[int, Fault]:
    faults = thread_map(lambda number: tiles.fault(number, verify), numbers, workers)
    return {number: fault for number, fault in zip(numbers, faults, strict=True) if fault}


def faulty_tiles(store: ResultStore, plan: Plan, fit: Fit, workers: int) -> dict[int, Fault]:
    """The tiles to score, judged by all their bytes. Only an unfinished result has any "not done"."""
    published = store.is_published()
    faults = _faults(store.tiles(plan.grid, fit), range(len(plan.grid)), True, workers)
    return {n: "missing" if published and fault == "not done" else fault for n, fault in faults.items()}


def _discard(store: ResultStore, tiles: StoredTiles, faulty: dict[int, Fault]) -> None:
    """Delete bad tiles. Those not done are left alone: another copy of the job may have done them since."""
    bad = [number for number, fault in faulty.items() if fault != "not done"]
    if bad:
        store.withdraw()
    for number in bad:
        tiles.discard(number)


def _await_markers(tiles: StoredTiles, runner: Runner) -> None:
    """Make sure that this process sees every tile that the workers have reported."""
    may_lag = tiles.folder.is_local and not runner.engine.on_this_machine
    deadline = time.monotonic() + SECONDS_TO_APPEAR * may_lag
    unseen, pause = _faults(tiles, range(len(tiles.grid)), False, runner.threads), 0
    while set(unseen.values()) == {"not done"} and time.monotonic() < deadline:
        if pause == 1:
            note(f"Waiting for {counted(len(unseen), 'tile')} to appear in {tiles.folder}.")
        time.sleep(pause)
        tiles.folder.sizes()  # Listing a folder makes NFS look at it again.
        unseen, pause = _faults(tiles, list(unseen), False, runner.threads), pause + 1
    if unseen:
        raise RunError(
            f"Workers reported {len(unseen):,} tiles as written that are not in {tiles.folder}. "
            "Either they see a copy of it, or another run is writing to it."
        )


def store_tiles(
    store: ResultStore, runner: Runner, scoring: Scoring, faulty: dict[int, Fault], memory: int
) -> None:
    """Score the faulty tiles into ``scoring.sink``. Afterwards every tile is there, and synced."""
    tiles, here = scoring.sink, runner.engine.on_this_machine
    assert tiles is not None
    _discard(store, tiles, faulty)
    # On one machine this idle thread waits for the disk, so that no core does. A power cut may then leave a
    # marker without its chunks, but a resume reads every byte.
    scoring = replace(scoring, sink=replace(tiles, folder=replace(tiles.folder, syncs=not here)))
    for number, _ in runner.unordered("scoring", score_tile, scoring, list(faulty), memory=memory):
        tiles.folder.sync_files(tiles.keys(number) if here else ())
    _await_markers(tiles, runner)
    numbers = range(len(tiles.grid))
    inherited = [key for number in numbers if number not in faulty for key in tiles.keys(number)]
    tiles.folder.sync_files(inherited)
    tiles.folder.sync_folders(chain.from_iterable(map(tiles.keys, numbers)) if here else inherited)


def check_disk(folder: Folder, plan: Plan, layers: Sequence[str]) -> None:
    folder.check_room(len(plan.grid) * tile_bytes(plan.grid, layers), SCORES, *LAYERS)


@dataclass(frozen=True)
class CheckpointedMap:
    """The ``Map`` that a method is lent. With a store, it saves kept outputs and never redoes one."""

    runner: Runner
    store: ResultStore | None

    def __call__(
        self, stage: str, task: Task, shared: Any, keys: Sequence[Key], *, keep: bool = False
    ) -> Iterator[Arrays]:
        if self.store is None or not keep:
            return self.runner.map(stage, task, shared, keys)
        return self._kept(self.store, stage, task, shared, keys)

    def _kept(
        self, store: ResultStore, stage: str, task: Task, shared: Any, keys: Sequence[Key]
    ) -> Iterator[Arrays]:
        missing = [key for key in keys if store.checkpoint(stage, key) is None]
        fresh = self.runner.unordered(stage, task, shared, missing)
        waiting = set(missing)
        for key in keys:
            output = None
            while key in waiting:
                done, output = next(fresh)
                store.save_checkpoint(stage, done, output)
                waiting.remove(done)
            output = output or store.checkpoint(stage, key)
            yield task(shared, key) if output is None else output
