"""A finished run, on disk or in memory: its lists, its reasons, and its arrays for other libraries."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gbp_dist.data.labels import UNKNOWN
from gbp_dist.data.names import frozen
from gbp_dist.errors import InputError, size
from gbp_dist.folder import Folder
from gbp_dist.outputs import Location
from gbp_dist.resources import memory_budget, thread_map
from gbp_dist.results.explaining import Explanation, explanation
from gbp_dist.results.status import open_store, status
from gbp_dist.results.tiled import MemoryTiles, TiledScores
from gbp_dist.store.nodes import DamageError
from gbp_dist.store.result import root_attributes
from gbp_dist.store.tiles import AXES, KNOWN, SCORES, StoredTiles

if TYPE_CHECKING:
    import anndata
    import dask.array
    import pandas as pd
    import xarray


def _tile_values(tiles: StoredTiles, array: str, block_id: tuple[int, int]) -> np.ndarray:
    return tiles.read(block_id[0] * tiles.grid.counts[1] + block_id[1], [array]).arrays[array]


@dataclass(frozen=True, eq=False, repr=False)
class Result(TiledScores):
    """Scores for sources x targets, with ``up``, ``effect`` and ``support`` where the method gave them.

    ``path`` is None for a result in memory. ``array`` is ``"scores"`` or one of ``layers``.
    """

    path: str | None
    seconds: dict[str, float] = field(default_factory=dict)
    """How long the ``fit`` and ``score`` stages took, where this process ran them."""

    def __repr__(self) -> str:
        return f"Result({self.method}, {self.shape[0]:,} x {self.shape[1]:,}, in {self.path or 'memory'})"

    def top(
        self,
        source: str | Iterable[str] | None = None,
        target: str | Iterable[str] | None = None,
        n: int | None = None,
        *,
        threshold: float | None = None,
        by: str | None = None,
        direction: str | None = None,
        include_known: bool = False,
        doubted: bool = False,
        ungrouped: bool = False,
        quiet: bool = False,
    ) -> "pd.DataFrame":
        """The ``n`` best predictions (100), or all that score ``threshold`` or more. Ties go by name.

        ``direction`` ranks by the chance of a change ``"up"`` or ``"down"``. ``by="source"`` ranks untested
        sources by their expected number of targets, with each group of like rows once unless ``ungrouped``;
        so does a direction with several targets, unless ``by="pair"``. ``doubted`` lists the known labels
        that the model most disagrees with, and needs a run with ``rescore_known``.
        """
        import pandas as pd

        from gbp_dist.console import quietly
        from gbp_dist.results.top import Listing, top_tables

        with quietly(quiet):
            asked = Listing(source, target, n, threshold, by, direction, include_known, doubted, ungrouped)
            return pd.concat(top_tables(self, asked), ignore_index=True)

    def explain(self, source: str, target: str | None = None) -> Explanation:
        """The tested perturbations that a row borrows from, what links them, and each part's share."""
        return explanation(self, source, target)

    def _check_memory(self, pair_bytes: int) -> None:
        if (needed := pair_bytes * self.shape[0] * self.shape[1]) > memory_budget():
            raise InputError(f"The scores take {size(needed)}, which is more than the memory. Use to_dask().")

    def to_numpy(self, array: str = SCORES) -> np.ndarray:
        """All of it, sources x targets. For a result in memory, a read-only view."""
        self.require(array)
        if isinstance(self.tiles, MemoryTiles):
            return frozen(self.tiles.arrays[array])
        self._check_memory(4)
        values, grid = np.empty(self.shape, np.float32), self.plan.grid
        for number, tile in enumerate(thread_map(partial(self.tiles.read, names=[array]), range(len(grid)))):
            values[grid.span(number)] = tile.arrays[array]
        return values

    def to_pandas(self, array: str = SCORES) -> "pd.DataFrame":
        """``to_numpy`` with the names of the sources and targets."""
        import pandas as pd

        sources, targets = map(pd.Index, (self.sources, self.targets))
        return pd.DataFrame(self.to_numpy(array), sources.rename(AXES[0]), targets.rename(AXES[1]))

    def to_dask(self, array: str = SCORES) -> "dask.array.Array":
        """All of it as a lazy array, with a chunk for each tile."""
        import dask.array as da

        self.require(array)
        if isinstance(self.tiles, MemoryTiles):
            return da.from_array(self.to_numpy(array), chunks=self.plan.grid.tile, name=False)
        chunks = da.core.normalize_chunks(self.plan.grid.tile, self.shape)
        return da.map_blocks(
            partial(_tile_values, self.tiles, array), chunks=chunks, meta=np.empty((0, 0), np.float32)
        )

    def to_xarray(self, array: str = SCORES) -> "xarray.DataArray":
        """``to_dask`` with the names of the sources and targets, and any ``support``, as coordinates."""
        import xarray

        names = dict(zip(AXES, (self.sources, self.targets), strict=True))
        values = xarray.DataArray(self.to_dask(array), names, AXES, name=array, attrs=self.attrs)
        return values if self.support is None else values.assign_coords(support=(AXES[0], self.support))

    def to_anndata(self) -> "anndata.AnnData":
        """Sources x targets, with the scores as ``X``, ``known`` and the rest as layers, and ``support`` in
        ``obs``. ``uns["gbp_dist"]`` has the attributes, as JSON.
        """
        import anndata
        import pandas as pd

        names = SCORES, *self.layers
        self._check_memory(4 * len(names) + 1)
        arrays = {name: np.empty(self.shape, np.float32) for name in names}
        known, grid = np.full(self.shape, UNKNOWN, np.int8), self.plan.grid
        for number, tile in enumerate(thread_map(partial(self.tiles.read, names=names), range(len(grid)))):
            for name, values in tile.arrays.items():
                arrays[name][grid.span(number)] = values
            if tile.known is not None:
                known[grid.span(number)] = tile.known
        obs, var = (
            pd.DataFrame({"labels_only": alone}, pd.Index(genes, object, name=axis))
            for axis, genes, alone in zip(
                AXES,
                (self.sources, self.targets),
                (self.fit.label_only_sources, self.fit.label_only_targets),
                strict=True,
            )
        )
        obs["tested"] = known.max(1) != UNKNOWN
        if self.support is not None:
            obs["support"] = self.support
        uns = {"gbp_dist": json.dumps(self.attrs)}
        return anndata.AnnData(arrays.pop(SCORES), obs, var, uns, layers={**arrays, KNOWN: known})


def is_result(path: Location) -> bool:
    """Whether ``path`` holds one of our results, finished or not."""
    return root_attributes(Folder.at(path)) is not None


def open_result(path: Location) -> Result:
    """The finished result in the folder or at the URL ``path``."""
    store, _ = open_store(path)
    if not store.is_published():
        progress = status(path)
        raise InputError(
            f"{store.folder} is unfinished: {progress.tiles_done:,} of {progress.tiles_total:,} tiles are "
            "done. Wait for the run or, if it stopped, repeat its command to resume."
        )
    plan, fit = store.plan(), store.fit()
    if fit is None:
        raise DamageError(f"The model of {store.folder} is missing.")
    return Result(plan, fit, store.tiles(plan.grid, fit), store, str(store.folder))


def explain(result: Result | Location, source: str, target: str | None = None) -> Explanation:
    """``Result.explain``, of a result or its path."""
    return (result if isinstance(result, Result) else open_result(result)).explain(source, target)
