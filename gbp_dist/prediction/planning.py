"""Decide a run's rows, columns and tiles, and refuse what cannot fit, before anything starts."""

import math
import uuid
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names, diagonal, union, without
from gbp_dist.data.screen import Screen
from gbp_dist.errors import InputError, counted, examples, nearest, size
from gbp_dist.methods.base import Method
from gbp_dist.resources import thread_map
from gbp_dist.screening.measuring import PassEstimate
from gbp_dist.store.plan import Grid
from gbp_dist.store.result import FORMAT, FORMAT_VERSION
from gbp_dist.store.state import plain
from gbp_dist.store.tiles import EFFECT, UP, tile_bytes
from gbp_dist.version import build

MAX_PAIRS = 20_000_000_000
# A tile holds at most a few seconds of work, which is all that a lost worker loses. A short job is still cut
# into a few, for the cores to share; a long one into not too many, since each is three files.
_TILE_SECONDS = (0.1, 3)
_TILES = (8, 4096)
_TILE_PAIRS = (1 << 10, 1 << 22)
_LEAST_AFFORDED = 1 << 18
_TILE_COLUMNS = 2048
# Kernels take this many sources at once.
_ROW_UNIT = 64
# Scores, a padded copy, labels and a method's temporaries; then what a task needs whatever its tile.
_BYTES_PER_PAIR = 24
_BYTES_PER_LAYER = 12
_BYTES_PER_TASK = 64_000_000
_DISK_BYTES_PER_SECOND = 5e8
_LIBRARIES = ("numpy", "scipy", "numba", "zarr", "scikit-learn")

# The attributes that say which job a result is. Each must be equal for a run to resume.
IDENTITY = ("version", "method", "options", "seed", "inputs")


def axes(labels: Labels, screen: Screen | None, sources: Names | None) -> tuple[Names, Names, list[str]]:
    """The result's sources and targets, and notes on names that do not meet."""
    genes, perturbed = ((), ()) if screen is None else (screen.genes, screen.sources)
    targets = union(genes, labels.targets)
    named = union(targets, labels.sources, perturbed)
    notes = []
    if screen is not None and len(unmeasured := targets[len(genes) :]):
        notes.append(
            f"The screen lacks {counted(len(unmeasured), 'labelled target')}: {examples(unmeasured)}."
        )
    if sources is None:
        return named, targets, notes
    if not len(sources):
        raise InputError("--sources names no gene. Give one name a line.")
    if len(strangers := without(sources, named)):
        notes.append(
            f"{len(strangers):,} of --sources are in neither the labels nor the screen: "
            f"{examples(strangers)}.{nearest(strangers[0], named)}"
        )
    return union(sources), targets, notes


def nothing_new(labels: Labels, sources: Names, targets: Names) -> list[str]:
    """A note if every pair to score has a label."""
    pairs = len(sources) * len(targets) - len(diagonal(sources, targets)[0])
    if labels.n_known < pairs or labels.known().off_diagonal().reindex(sources, targets).n_known < pairs:
        return []
    return [
        "Every pair has a label, so the result will only repeat the labels. --rescore-known gives the "
        "model's scores, and --sources scores other genes."
    ]


def _even(length: int, most: int) -> int:
    """The step that cuts ``length`` into the fewest nearly equal pieces of at most ``most``."""
    return math.ceil(length / math.ceil(length / max(1, most)))


def even_grid(shape: tuple[int, int], most_pairs: int, most_columns: int) -> Grid:
    """Nearly equal tiles, so that little of the chunks at the edges is padding."""
    columns = _even(shape[1], min(most_columns, most_pairs))
    return Grid(shape, (_even(shape[0], most_pairs // columns), columns))


def expected_layers(method: Method, signs: bool, sizes: bool) -> tuple[str, ...]:
    """What to plan for beside the scores. The fitted model has the last word."""
    given = {UP: signs, EFFECT: sizes}
    return tuple(layer for layer in given if given[layer] and method.about.effects)


def _pair_bytes(layers: tuple[str, ...]) -> int:
    return _BYTES_PER_PAIR + _BYTES_PER_LAYER * len(layers)


def choose_grid(
    shape: tuple[int, int], pair_seconds: float, memory: int, layers: tuple[str, ...] = ()
) -> Grid:
    """Tiles by the method's cost. Never by the workers; by ``memory`` only where one tile would not fit."""
    if (total := shape[0] * shape[1]) > MAX_PAIRS:
        raise InputError(
            f"{shape[0]:,} sources x {shape[1]:,} targets is past the limit of {MAX_PAIRS:,} pairs. "
            "Score fewer at a time with --sources."
        )
    least, most = _TILE_PAIRS
    affordable = (memory - _BYTES_PER_TASK) // _pair_bytes(layers)
    if affordable < min(_LEAST_AFFORDED, total):
        needed = _BYTES_PER_TASK + _pair_bytes(layers) * _LEAST_AFFORDED
        raise InputError(f"--memory allows {size(memory)}, but a task needs {size(needed)}. Allow more.")
    seconds = min(max(total * pair_seconds / _TILES[0], _TILE_SECONDS[0]), _TILE_SECONDS[1])
    pairs = int(min(max(seconds / pair_seconds, total / _TILES[1], least), most, affordable))
    columns = _even(shape[1], min(max(pairs // min(shape[0], _ROW_UNIT), _ROW_UNIT), _TILE_COLUMNS))
    rows = pairs // columns
    return Grid(
        shape, (_even(shape[0], rows - rows % _ROW_UNIT if _ROW_UNIT < rows < shape[0] else rows), columns)
    )


def task_memory(grid: Grid, layers: tuple[str, ...] = ()) -> int:
    return _BYTES_PER_TASK + _pair_bytes(layers) * grid.tile[0] * grid.tile[1]


@cache
def _library_versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


def describe(
    method: Method, seed: int, rescore_known: bool, inputs: dict[str, Any], threads: int = 1
) -> dict[str, Any]:
    """The attributes of a new run."""
    digests = dict(zip(inputs, thread_map(fingerprint, inputs.values(), threads), strict=True))
    options = {name: _option(value) for name, value in method.options.items()}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "run_id": uuid.uuid4().hex,
        "version": build(),
        "method": method.name,
        "options": options | {"rescore_known": rescore_known},
        "seed": seed,
        "fingerprint": fingerprint(digests),
        "inputs": digests,
        "output": method.about.output,
        "label_rule": inputs["labels"].rule,
        "label_notes": _label_notes(inputs["labels"]),
        "libraries": dict(_library_versions()),
    }


def _label_notes(labels: Labels) -> list[str]:
    """What the making of the labels showed, such as the false yeses of the control units."""
    if (made := labels.provenance) is None:
        return []
    labels = labels.off_diagonal()
    return [*made.design_notes(), *made.findings(labels.n_positive, len(labels.observed))]


def _option(value: Any) -> Any:
    """An option as JSON. A scikit-learn estimator is its class and its settings."""
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__, "parameters": plain(value.get_params())}
    return plain(value)


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """How a stored run differs from the wanted one, in words."""
    found = []
    for field in IDENTITY:
        old, new = stored.get(field), wanted[field]
        if field == "inputs":
            found += [f"the {name}" for name in new if (old or {}).get(name) != new[name]]
        elif field == "options" and stored.get("method") == wanted["method"]:
            changed = (name for name in new if (old or {}).get(name) != new[name])
            found += [f"{name} ({(old or {}).get(name)} then, {new[name]} now)" for name in changed]
        elif field != "options" and old != new:
            found.append(f"the {field} ({old} then, {new} now)")
    return found


@dataclass(frozen=True)
class Estimate:
    """What ``dry_run`` gives. ``seconds`` is a rough figure for the scoring, and leaves out the fit."""

    shape: tuple[int, int]
    tile: tuple[int, int]
    tiles: int
    tiles_done: int
    task_memory: int
    disk: int
    workers: int
    seconds: float
    measuring: PassEstimate | None = None

    @classmethod
    def of(
        cls, grid: Grid, done: int, pair_seconds: float, workers: int, stored: bool, layers: tuple[str, ...]
    ) -> "Estimate":
        left = len(grid) - done
        disk = left * tile_bytes(grid, layers) if stored else 0
        work = left * grid.tile[0] * grid.tile[1] * pair_seconds
        seconds = work / max(1, min(workers, left)) + disk / _DISK_BYTES_PER_SECOND
        return cls(grid.shape, grid.tile, len(grid), done, task_memory(grid, layers), disk, workers, seconds)

    def __str__(self) -> str:
        return ("" if self.measuring is None else f"{self.measuring}\n") + (
            f"pairs   {counted(self.shape[0], 'source')} x {counted(self.shape[1], 'target')}\n"
            f"tiles   {self.tiles:,} of {self.tile[0]:,} x {self.tile[1]:,}, {self.tiles_done:,} done\n"
            f"memory  {size(self.task_memory)} a task, besides the inputs and the model\n"
            f"disk    {size(self.disk)} more\n"
            f"time    about {self.seconds:,.1f} s on {self.workers} cores, after the fit"
        )
