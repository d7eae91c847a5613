"""A screen from AnnData: an object, an h5ad file or a Zarr store."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gbp_dist.data.names import Index, as_names
from gbp_dist.data.screen import LazyRows, Matrix, as_matrix
from gbp_dist.errors import InputError
from gbp_dist.readers.cells import folded
from gbp_dist.readers.columns import Column
from gbp_dist.readers.files import File
from gbp_dist.readers.frame_table import coded
from gbp_dist.readers.gene_lists import GENE_COLUMNS
from gbp_dist.readers.limits import check_shape
from gbp_dist.readers.perturbations import is_ensembl, looks_like_control
from gbp_dist.readers.raw_screen import (
    Layout,
    RawScreen,
    no_perturbation_column,
    perturbation_column,
    rows_of,
)
from gbp_dist.readers.sample_sheet import SampleSheet
from gbp_dist.readers.stored_matrix import StoredRows, open_group, shape_of
from gbp_dist.readers.table import choose

OUR_KEY = "gbp_dist"
"""The entry of ``uns`` in a file that we wrote, whose names need no interpreting."""


def _matrix_key(layout: Layout, layers: list[str], has_x: bool, has_raw: bool, name: str) -> str:
    keys = {layer: f"layers/{layer}" for layer in layers}
    keys = ({"X": "X"} if has_x else {}) | ({"raw": "raw/X"} if has_raw else {}) | keys
    if layout.layer is None and not has_x:
        raise InputError(f"{name} has no X. Choose a layer with --layer: {', '.join(keys) or 'it has none'}.")
    return list(keys.values())[choose(layout.layer or "X", list(keys), "--layer", f"a layer of {name}")]


def from_file(file: File, layout: Layout) -> RawScreen:
    """Read the annotations of an h5ad file or a Zarr store, and leave the values for later."""
    from anndata.io import read_elem

    with open_group(file) as root, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # anndata warns of each element that an older version wrote.
        if "obs" not in root or "var" not in root:
            raise InputError(
                f"{file.name} is not AnnData: it has no obs and var. Give a screen as h5ad or a table."
            )
        layers = list(root["layers"]) if "layers" in root else []
        key = _matrix_key(layout, layers, "X" in root, "raw/X" in root, file.name)
        shape = shape_of(root[key])
        check_shape(file.name, *shape)
        obs, var = (
            pd.DataFrame(read_elem(root[part])) for part in ("obs", "raw/var" if key == "raw/X" else "var")
        )
        if "index" in obs and isinstance(obs.index, pd.RangeIndex):
            raise InputError(
                f"{file.name} is in the format of anndata 0.6. Read and write it with anndata once."
            )
        ours = read_elem(root[f"uns/{OUR_KEY}"]) if f"uns/{OUR_KEY}" in root else None
    if shape != (len(obs), len(var)):
        raise InputError(
            f"{file.name} is damaged: its values have shape {shape}, but it names {len(obs):,} samples and "
            f"{len(var):,} genes. Write it again."
        )
    return _annotated(file.name, file.origin, StoredRows(file, key).load, obs, var, ours, layout)


def from_object(data: Any, layout: Layout) -> RawScreen:
    """Read an AnnData object. Its values are shared, not copied, where they are float32 already."""
    name = "the AnnData"
    layers = [layer for layer in data.layers if layer is not None]
    key = _matrix_key(layout, layers, data.isbacked or data.X is not None, data.raw is not None, name)
    holder = data.raw if key == "raw/X" else data
    origin, var = None, holder.var
    if data.isbacked and not data.is_view and not key.startswith("layers/"):
        load, origin = StoredRows(File.at(data.filename), key).load, str(data.filename.absolute())
    else:
        values = data.layers[key.removeprefix("layers/")] if key.startswith("layers/") else holder.X

        def load(rows: Index) -> Matrix | LazyRows:
            return rows_of(as_matrix(values.compute() if hasattr(values, "compute") else values), rows)

    check_shape(name, data.n_obs, len(var))
    return _annotated(name, origin, load, data.obs, var, data.uns.get(OUR_KEY), layout)


def _perturbations(obs: pd.DataFrame, layout: Layout, name: str) -> tuple[Column, list[str]]:
    if layout.samples is not None:
        return SampleSheet(layout).perturbations(as_names(obs.index), name)
    names = [*map(str, obs.columns), str(obs.index.name or "index")]

    @cache
    def column(i: int) -> Column:
        return coded(obs.iloc[:, i] if i < obs.shape[1] else obs.index)

    if layout.perturbation is not None:
        place: int | None = choose(layout.perturbation, names, "--perturbation", f"a column of obs in {name}")
    else:
        place = perturbation_column(names, lambda i: column(i).values, name)
    if place is None and any(map(looks_like_control, column(len(names) - 1).values[:100_000])):
        place = len(names) - 1
    if place is None:
        kinds = [i for i, kind in enumerate(obs.dtypes) if kind.kind not in "fb"]
        candidates = {names[i]: column(i).values for i in kinds}
        raise no_perturbation_column(f"obs in {name}", candidates, "Name it with --perturbation.")
    notes = [] if names[place] == "perturbation" else [f"Perturbations are in obs: {names[place]}."]
    return column(place), notes


def _annotated(
    name: str,
    origin: str | None,
    load: Callable[[Index], Matrix | LazyRows],
    obs: pd.DataFrame,
    var: pd.DataFrame,
    ours: dict[str, Any] | None,
    layout: Layout,
) -> RawScreen:
    layout.refuse(
        "AnnData, whose rows are samples and whose var names the genes", "genes_in_rows", "ignore_column"
    )
    if not len(obs) or not len(var):
        raise InputError(
            f"{name} has {len(obs):,} samples and {len(var):,} genes. Give one with some of each."
        )
    perturbations, notes = _perturbations(obs, layout, name)
    if ours is not None and layout.perturbation is None and layout.samples is None:
        exact = [value if value in ("", "control") else f"'{value}" for value in perturbations.values]
        perturbations = Column(perturbations.codes, exact)
    lists = {"index": var.index} | {str(column): var[column] for column in var.columns}
    known = [column for wanted in GENE_COLUMNS for column in lists if folded(column) == wanted]

    def genes(column: str) -> np.ndarray:
        codes, values = coded(lists[column])
        return as_names(values)[codes]

    ids = genes("index")
    chosen = "index"
    if layout.gene_names is not None:
        chosen = list(lists)[
            choose(layout.gene_names, list(lists), "--gene-names", f"a column of var in {name}")
        ]
    elif known and (is_ensembl(ids) or list(ids) == list(map(str, range(len(ids))))):
        chosen = "index" if is_ensembl(ids) and is_ensembl(perturbations.values) else known[0]
    if chosen != "index":
        notes.append(f"Gene names are in var: {chosen}.")
    others = [genes(column) for column in ["index", *known] if column != chosen]
    ratios = bool(ours and ours.get("ratios"))
    return RawScreen(
        name, origin, load, genes(chosen), perturbations, as_names(obs.index), others, ratios, notes
    )
