"""A Zarr group of pair features: ``features`` (source x target x component), ``source`` and ``target``."""

import uuid
from dataclasses import dataclass

import numpy as np

from gbp_dist.data.names import Names
from gbp_dist.errors import InputError, examples
from gbp_dist.folder import Folder
from gbp_dist.store import nodes
from gbp_dist.store.plan import Grid
from gbp_dist.store.tiles import AXES, check_run_id

_FORMAT, _ARRAY = "gbp-dist features", "features"


@dataclass(frozen=True)
class StoredFeatures:
    folder: Folder
    grid: Grid
    components: int
    run_id: str

    @classmethod
    def planned(cls, folder: Folder, grid: Grid, components: int, overwrite: bool) -> "StoredFeatures":
        """Check that ``folder`` may be written, and change nothing."""
        entries = folder.entries()
        if entries != [] and (nodes.read_attributes(folder, "") or {}).get("format") != _FORMAT:
            raise InputError(
                f"{folder} holds other files ({examples(entries or [folder])}). Give a new `out`."
            )
        if entries and not overwrite:
            raise InputError(
                f"{folder} holds earlier features. Choose another `out`, or pass overwrite=True."
            )
        folder.check_room(len(grid) * 4 * grid.tile[0] * grid.tile[1] * components, _ARRAY)
        return cls(folder, grid, components, uuid.uuid4().hex)

    def begin(self, sources: Names, targets: Names) -> None:
        self.folder.delete([f"{_ARRAY}/{nodes.METADATA}"])
        nodes.write_group(self.folder, "", {"format": _FORMAT, "format_version": 1, "run_id": self.run_id})
        nodes.delete_nodes(self.folder, _ARRAY, *AXES)
        for axis, names in zip(AXES, (sources, targets), strict=True):
            nodes.write_array(self.folder, axis, names, axis)

    def write(self, number: int, features: np.ndarray) -> None:
        chunk = nodes.encode_chunk(features, (*self.grid.tile, self.components), np.nan)
        check_run_id(self.folder, self.run_id)
        self.folder.write(nodes.chunk_key(_ARRAY, (*self.grid.place(number), 0)), *chunk)

    def publish(self) -> None:
        shape, chunks = (*self.grid.shape, self.components), (*self.grid.tile, self.components)
        metadata = nodes.array_metadata(
            shape, chunks, "float32", np.nan, (*AXES, "component"), compress=False
        )
        check_run_id(self.folder, self.run_id)
        self.folder.sweep()
        self.folder.write(f"{_ARRAY}/{nodes.METADATA}", metadata)
