"""Fit a method and score every pair: plan, run, finish."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gbp_dist.console import note, quietly
from gbp_dist.data.knowledge import Knowledge
from gbp_dist.data.labels import Labels
from gbp_dist.data.screen import Screen
from gbp_dist.data.splits import Divided
from gbp_dist.engines import Computing, Runner
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, RunError, refuse_unknown, refuse_unused, size
from gbp_dist.folder import Folder
from gbp_dist.methods.base import Method, Model
from gbp_dist.methods.context import Context
from gbp_dist.methods.guards import as_method
from gbp_dist.methods.registry import DEFAULT
from gbp_dist.outputs import Location, path_of, refuse_overlap
from gbp_dist.prediction import planning, resuming
from gbp_dist.prediction.knowing import Wanted
from gbp_dist.prediction.resuming import CheckpointedMap, check_disk, earlier_run
from gbp_dist.prediction.scoring import Scoring, grounds_of, score_tile, summarise
from gbp_dist.prediction.training_data import TrainingData
from gbp_dist.readers import read_names
from gbp_dist.results.result import Result
from gbp_dist.results.status import status
from gbp_dist.results.tiled import MemoryTiles
from gbp_dist.screening.inputs import INPUT_KEYWORDS, Inputs
from gbp_dist.store.measuring import delete_progress
from gbp_dist.store.plan import Fit, Plan
from gbp_dist.store.result import ResultStore
from gbp_dist.store.tiles import SCORES, Fault


def predict(
    labels: Any = None,
    screen: Any = None,
    method: Any = DEFAULT,
    out: Location | None = None,
    *,
    sources: Location | Iterable[str] | None = None,
    background: Location | Iterable[str] | None = None,
    knowledge: Any = None,
    reference: Any = None,
    gene_features: Any = None,
    rescore_known: bool = False,
    q: float | str | None = None,
    draws: int | None = None,
    sampler: str | None = None,
    bins: int | None = None,
    components: int | None = None,
    engine: Any = "local",
    address: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    wait: float | str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Any:
    """Fit ``method`` and score every pair. Gives a ``Result``, or with ``dry_run`` a plan.

    ``labels`` and ``screen`` are objects, or anything that ``read_labels`` and ``read_screen`` take. With no
    labels, the screen is labelled first, under the ``options`` of ``label``. ``method`` is a name, such as
    ``"pc:alpha=0.5"``, or an object with a ``name`` and ``fit(labels, screen)``. ``knowledge`` and
    ``reference`` are each a path, a table or a list of them.

    With ``out``, a folder or URL, workers write the tiles to Zarr, and the same call again finishes or mends
    that result. Without it the scores stay in memory.
    """
    refuse_unknown(predict, options, INPUT_KEYWORDS)
    with quietly(quiet), Session(Computing.of(engine, address, workers, memory, wait)) as session:
        computing = session.computing
        chosen = as_method(method, q=q, draws=draws, sampler=sampler, bins=bins, components=components)
        wanted = Wanted.of(knowledge, reference, gene_features)
        if not chosen.about.knowledge:
            refuse_unused(wanted.options, f"{chosen.name} uses no knowledge, as {DEFAULT} does")
        inputs, folder = (
            _inputs(labels, screen, options | {"knowledge": knowledge}),
            None if out is None else Folder.at(out),
        )
        if out is not None and folder is not None:
            refuse_overlap(out, [*inputs.paths, *map(path_of, (sources, background, *wanted.inputs))])
            resuming.earlier_job(folder, overwrite)
        names, extra = (None if given is None else read_names(given) for given in (sources, background))
        wanted.check_paths()
        data = TrainingData.of(inputs, chosen, extra, session, folder, dry_run)
        if dry_run and data.is_large:
            return data.estimate(names, out is not None)

        training, shown = data.labels(), data.visible()
        rows, columns, notes = planning.axes(training, data.screen, names)
        if not rescore_known:
            notes += planning.nothing_new(training, rows, columns)
        note(*shown.notes, *notes)
        gathered = wanted.gather([training, data.screen, rows], computing.workers)
        if chosen.about.knowledge:
            wanted.suggest(training)
        pair_seconds = chosen.pair_seconds((0, 0) if shown.screen is None else shown.screen.shape)
        layers = planning.expected_layers(chosen, training.has_signs, training.has_sizes)
        grid = planning.choose_grid((len(rows), len(columns)), pair_seconds, computing.memory, layers)
        digested = {"labels": training, "screen": shown.screen, "sources": rows, "targets": columns}
        attributes = planning.describe(
            chosen, int(seed), rescore_known, digested | {"knowledge": gathered.digests}, computing.workers
        )
        attributes["knowledge"] = gathered.records
        plan = Plan(attributes, rows, columns, shown.seen, grid)
        job = _Job(chosen, training, shown.screen, None, gathered.knowledge, session, pair_seconds, layers)
        if dry_run:
            return replace(job.estimate(plan, out, overwrite), measuring=data.pass_estimate())
        job = replace(job, divided=data.divided())
        del data  # With it go the sums.
        return job.in_memory(plan) if folder is None else job.stored(plan, folder, overwrite)


def _inputs(labels: Any, screen: Any, options: dict[str, Any]) -> Inputs:
    if isinstance(labels, Screen) or hasattr(labels, "obs_names"):
        if screen is not None:
            raise InputError("Give labels first, then the screen: predict(labels, screen).")
        labels, screen = None, labels
    if labels is None and screen is None:
        raise InputError("Give labels, a screen or both: predict(labels, screen) or predict(screen=screen).")
    return Inputs.of(screen, labels, options)


def _sees_output(store: ResultStore, _: int) -> None:
    store.check_owner()


@dataclass(frozen=True)
class _Job:
    method: Method
    labels: Labels
    screen: Screen | None
    divided: Divided | None
    knowledge: Knowledge
    session: Session
    pair_seconds: float
    layers: tuple[str, ...]
    """Those that are expected before the fit."""
    seconds: dict[str, float] = field(default_factory=dict)

    def _fit(self, plan: Plan, runner: Runner, store: ResultStore | None) -> tuple[Model, Fit]:
        start = time.perf_counter()
        lent = CheckpointedMap(runner, store)
        context = Context(
            plan.attributes["seed"], lent, runner.threads, runner.memory, self.knowledge, self.divided
        )
        model = self.method.fit(self.labels, self.screen, context)
        self.seconds["fit"] = time.perf_counter() - start
        return model, summarise(model, plan, self.pair_seconds)

    def _known(self, plan: Plan) -> Labels:
        return self.labels.known().off_diagonal().reindex(plan.sources, plan.targets)

    def estimate(self, plan: Plan, out: Location | None, overwrite: bool) -> planning.Estimate:
        done = 0
        if out is not None:
            if earlier := earlier_run(Folder.at(out), plan, overwrite):
                plan, done = replace(plan, grid=earlier.grid() or plan.grid), status(out).tiles_done
            check_disk(Folder.at(out), plan, self.layers)
        return planning.Estimate.of(
            plan.grid, done, self.pair_seconds, self.session.computing.workers, out is not None, self.layers
        )

    def _check_memory(self, plan: Plan, layers: tuple[str, ...]) -> None:
        needed = 4 * len(plan.sources) * len(plan.targets) * (1 + len(layers))
        if needed > self.session.computing.memory / 2:
            raise InputError(
                f"The scores take {size(needed)}, over half the memory "
                f"({size(self.session.computing.memory)}). Give `out`, a folder to store them in."
            )

    def in_memory(self, plan: Plan) -> Result:
        grid, known = plan.grid, self._known(plan)
        self._check_memory(plan, self.layers)
        runner = self.session.runner
        model, fit = self._fit(plan, runner, None)
        note(*fit.notes)
        self._check_memory(plan, fit.layers)
        arrays = {name: np.empty(grid.shape, np.float32) for name in (SCORES, *fit.layers)}
        start, scoring = time.perf_counter(), Scoring.of(model, known, plan, fit, None)
        memory = planning.task_memory(grid, fit.layers)
        for number, tile in runner.unordered("scoring", score_tile, scoring, range(len(grid)), memory=memory):
            for name, values in tile.items():
                arrays[name][grid.span(number)] = values
        self.seconds["score"] = time.perf_counter() - start
        grounds = grounds_of(model, self.labels, self.knowledge, plan, fit)
        return Result(plan, fit, MemoryTiles(grid, arrays, scoring.known), grounds, None, self.seconds)

    def stored(self, plan: Plan, folder: Folder, overwrite: bool) -> Result:
        earlier_run(folder, plan, overwrite)
        check_disk(folder, plan, self.layers)
        with folder.locked():
            store, plan = resuming.claim(folder, plan, overwrite)
            try:
                fit = self._complete(store, plan, overwrite)
            except (RunError, KeyboardInterrupt) as error:
                error.add_note(f"Finished work is kept in {folder}, and the same call or command resumes it.")
                raise
            delete_progress(folder)
        return Result(plan, fit, store.tiles(plan.grid, fit), store, str(folder), self.seconds)

    def _complete(self, store: ResultStore, plan: Plan, overwrite: bool) -> Fit:
        """Do whatever the store lacks: the fit, tiles, or nothing."""
        grid, workers = plan.grid, self.session.computing.workers
        fit, model = resuming.stored_fit(store, plan)
        faulty = None if fit is None or model is None else resuming.faulty_tiles(store, plan, fit, workers)
        if fit is not None and faulty == {} and store.is_published(fit.layers):
            note(*fit.notes, f"{store.folder} already holds this result, whole.")
            store.folder.sweep()
            return fit
        runner = self.session.runner
        if not runner.engine.on_this_machine:
            list(runner.map("checking that workers see the output", _sees_output, store, [0]))
        if fit is None or faulty is None:
            model, fit, faulty = self._after_fit(store, plan, *self._fit(plan, runner, store), overwrite)
        note(*fit.notes)
        if len(faulty) < len(grid):
            note(f"Resuming: {len(grid) - len(faulty):,} of {len(grid):,} tiles are done.")
        start, tiles = time.perf_counter(), store.tiles(grid, fit)
        assert model is not None
        scoring = Scoring.of(model, self._known(plan), plan, fit, tiles)
        resuming.store_tiles(store, runner, scoring, faulty, planning.task_memory(grid, fit.layers))
        store.publish(grid, fit)
        self.seconds["score"] = time.perf_counter() - start
        return fit

    def _after_fit(
        self, store: ResultStore, plan: Plan, model: Model, fit: Fit, overwrite: bool
    ) -> tuple[Model, Fit, dict[int, Fault]]:
        """Store a new fit, and give the tiles to score. Only a user's own model is ever fitted twice."""
        workers = self.session.computing.workers
        earlier, stored = resuming.stored_fit(store, plan)
        if earlier is not None and stored is not None:  # Another copy of this job was quicker.
            return stored, earlier, resuming.faulty_tiles(store, plan, earlier, workers)
        everything: dict[int, Fault] = dict.fromkeys(range(len(plan.grid)), "stale")
        finished = earlier is not None and store.is_published()
        if earlier is not None and earlier.probe != fit.probe:
            if finished and not overwrite:
                raise InputError(
                    f"{store.folder} holds a finished result, but {self.method.name} now gives other scores. "
                    "Choose another --out, or add --overwrite to replace it."
                )
            note("The refitted model differs from the one before, so every tile is scored again.")
        faulty = everything if finished and overwrite else resuming.faulty_tiles(store, plan, fit, workers)
        if set(faulty.values()) - {"not done"}:
            store.withdraw()
        store.save_fit(fit, model, grounds_of(model, self.labels, self.knowledge, plan, fit), workers)
        check_disk(store.folder, plan, fit.layers)
        return model, fit, faulty
