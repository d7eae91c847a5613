"""A result's root, plan, model and checkpoints, written in an order that survives a kill at any moment."""

import io
import json
import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbp_dist.data.labels import UNKNOWN
from gbp_dist.data.names import Names, as_names
from gbp_dist.errors import InputError, RunError
from gbp_dist.folder import Folder
from gbp_dist.resources import thread_map
from gbp_dist.store import nodes, state
from gbp_dist.store.grounds import Grounds, read_grounds, write_grounds
from gbp_dist.store.nodes import METADATA, DamageError
from gbp_dist.store.plan import Fit, Grid, Plan
from gbp_dist.store.tiles import AXES, KNOWN, LAYERS, MARKER_BYTES, MARKERS, SCORES, StoredTiles, check_run_id

FORMAT, FORMAT_VERSION = "gbp-dist", 2
_RUN, _SEEN, _MODEL, _STAGES = "run", "run/seen", "run/model", "run/stages"
_SUPPORT = "support"
_ROOT = "root"
"""The attribute of ``run`` that holds a copy of the root's, lest one lost file lose the result."""
_FORMAT_1_SAME_ROWS = "The model gives every untested source the same scores"
"""Format 1 records ``Fit.same_rows`` only as a note that starts so."""


def root_attributes(folder: Folder) -> dict[str, Any] | None:
    """The attributes of the result in ``folder``; None if it holds no result of ours."""
    attributes = nodes.read_attributes(folder, "") or (nodes.read_attributes(folder, _RUN) or {}).get(_ROOT)
    if not isinstance(attributes, dict) or attributes.get("format") != FORMAT:
        return None
    if attributes.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has result format {attributes.get('format_version')}, but this gbp-dist reads up to "
            f"format {FORMAT_VERSION}. Upgrade gbp-dist."
        )
    return attributes


def has_lost_its_root(folder: Folder) -> bool:
    """Whether a folder with no ``root_attributes`` was a result, until a crash left its root file blank."""
    root = folder.read(METADATA)
    if root is None or root.strip(b"\0"):
        return False
    ours = {METADATA, _RUN, SCORES, KNOWN, _SUPPORT, *LAYERS, *AXES}
    return ours.issuperset(folder.entries() or ()) or bool(folder.sizes(MARKERS))


def _checksum(attributes: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(attributes, sort_keys=True).encode())


def _crc(values: np.ndarray | None) -> int | None:
    return None if values is None else zlib.crc32(values.astype("<f4").tobytes())


@dataclass(frozen=True)
class ResultStore:
    """The result of the run ``run_id`` in ``folder``."""

    folder: Folder
    run_id: str

    def _own(self, path: str) -> dict[str, Any] | None:
        attributes = nodes.read_attributes(self.folder, path)
        return attributes if attributes and attributes.get("run_id") == self.run_id else None

    def check_owner(self) -> None:
        check_run_id(self.folder, self.run_id)

    def begin(self, plan: Plan) -> None:
        """Claim the folder, delete any earlier result in it, and store the plan."""
        self.withdraw()
        nodes.write_group(self.folder, "", plan.attributes)
        nodes.delete_nodes(self.folder, _RUN, SCORES, KNOWN, *LAYERS, _SUPPORT, *AXES)
        self.save_plan(plan)

    def save_plan(self, plan: Plan) -> None:
        grid = plan.grid
        for axis, names in zip(AXES, (plan.sources, plan.targets), strict=True):
            nodes.write_array(self.folder, axis, names, axis)
        nodes.write_array(self.folder, _SEEN, plan.seen, "seen")
        known = nodes.array_metadata(grid.shape, grid.tile, "int8", UNKNOWN, AXES, compress=True)
        self.folder.write(f"{KNOWN}/{METADATA}", known)
        shape, chunks = (*grid.counts, MARKER_BYTES), (1, 1, MARKER_BYTES)
        markers = nodes.array_metadata(shape, chunks, "uint8", 0, ("down", "across", "byte"), compress=False)
        self.folder.write(f"{MARKERS}/{METADATA}", markers)
        stored = {"run_id": self.run_id, "shape": grid.shape, "tile": grid.tile, _ROOT: plan.attributes}
        nodes.write_group(self.folder, _RUN, stored)

    def has_root(self) -> bool:
        return bool(nodes.read_attributes(self.folder, ""))

    def mend_root(self) -> None:
        """Write the root's attributes again from their copy, if they are lost."""
        if not self.has_root() and (attributes := root_attributes(self.folder)):
            nodes.write_group(self.folder, "", attributes)

    def grid(self) -> Grid | None:
        """None if the run ended before its plan was stored."""
        stored = self._own(_RUN)
        return Grid(tuple(stored["shape"]), tuple(stored["tile"])) if stored else None

    def plan(self) -> Plan:
        attributes, grid = root_attributes(self.folder), self.grid()
        if attributes is None or grid is None:
            raise DamageError(f"The plan of {self.folder} is missing.")
        sources, targets, seen = (as_names(nodes.read_array(self.folder, path)) for path in (*AXES, _SEEN))
        if (len(sources), len(targets)) != grid.shape or nodes.read_attributes(self.folder, KNOWN) is None:
            raise DamageError(f"The names or labels of {self.folder} do not fit its plan.")
        return Plan(attributes, sources, targets, seen, grid)

    def save_fit(self, fit: Fit, model: Any, grounds: Grounds, threads: int = 1) -> None:
        """Store the model where it has a form without pickle, and drop the checkpoints that led to it.

        Another copy of the job may be storing or using the same model, so its files are never deleted.
        """
        arrays: list[np.ndarray] = []
        try:
            form = state.to_state(model, arrays)
        except state.NotStorableError:
            form, arrays = None, []
        self.check_owner()
        if self._stored_probe() not in (None, fit.probe):
            self.folder.delete([f"{_MODEL}/{METADATA}"])
        nodes.delete_nodes(self.folder, *(set(LAYERS) - set(fit.layers)))
        if fit.support is None:
            nodes.delete_nodes(self.folder, _SUPPORT)
        else:
            nodes.write_array(self.folder, _SUPPORT, fit.support, AXES[0])
        named = {"label_only_source": fit.label_only_sources, "label_only_target": fit.label_only_targets}
        named |= {str(i): values for i, values in enumerate(arrays)}
        list(
            thread_map(
                lambda name: nodes.write_array(self.folder, f"{_MODEL}/{name}", named[name]), named, threads
            )
        )
        attributes = {"run_id": self.run_id, "probe": fit.probe, "notes": fit.notes}
        attributes |= {"diagnostics": fit.diagnostics, "state": form, "n_arrays": len(arrays)}
        attributes |= {"same_rows": fit.same_rows, "layers": fit.layers, "support": _crc(fit.support)}
        attributes["grounds"] = write_grounds(self.folder, _MODEL, grounds)
        nodes.write_group(self.folder, _MODEL, attributes | {"checksum": _checksum(attributes)})
        nodes.delete_nodes(self.folder, _STAGES)

    def _stored_probe(self) -> int | None:
        return (self._own(_MODEL) or {}).get("probe")

    def _model_attributes(self) -> dict[str, Any]:
        stored = self._own(_MODEL) or {}
        if stored and stored.pop("checksum", None) != _checksum(stored):
            raise DamageError(f"The model of {self.folder} is damaged.")
        return stored

    def fit(self) -> Fit | None:
        """None if the method has not been fitted yet."""
        if not (stored := self._model_attributes()):
            return None
        sources, targets = (nodes.read_array(self.folder, f"{_MODEL}/label_only_{axis}") for axis in AXES)
        notes = tuple(stored["notes"])
        fit = Fit(stored["probe"], notes, stored["diagnostics"], sources, targets)
        if "layers" not in stored:
            return replace(fit, same_rows=any(note.startswith(_FORMAT_1_SAME_ROWS) for note in notes))
        support = None if stored["support"] is None else nodes.read_array(self.folder, _SUPPORT)
        if _crc(support) != stored["support"]:
            raise DamageError(f"{_SUPPORT} in {self.folder} is from another run.")
        return replace(fit, same_rows=stored["same_rows"], layers=tuple(stored["layers"]), support=support)

    def grounds(self, targets: Names) -> Grounds:
        contents = self._model_attributes().get("grounds")
        return Grounds() if contents is None else read_grounds(self.folder, _MODEL, contents, targets)

    def model_arrays(self) -> list[np.ndarray]:
        count = self._model_attributes().get("n_arrays", 0)
        return [nodes.read_array(self.folder, f"{_MODEL}/{i}") for i in range(count)]

    def model(self) -> Any:
        """The stored model, or None. Only the version that wrote it can be sure to rebuild it."""
        return state.from_state(self._model_attributes().get("state"), self.model_arrays())

    def _checkpoint_key(self, stage: str, key: object) -> str:
        return f"{_STAGES}/{re.sub(r'[^A-Za-z0-9-]', '_', f'{self.run_id}-{stage}-{key}')}.npz"

    def save_checkpoint(self, stage: str, key: object, arrays: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        self.folder.write(self._checkpoint_key(stage, key), buffer.getbuffer())

    def checkpoint(self, stage: str, key: object) -> dict[str, np.ndarray] | None:
        """A kept task's output; None if it is absent or damaged."""
        try:
            return dict(np.load(io.BytesIO(self.folder.read(self._checkpoint_key(stage, key)) or b"")))
        except (EOFError, ValueError, zipfile.BadZipFile):
            return None

    def tiles(self, grid: Grid, fit: Fit) -> StoredTiles:
        return StoredTiles(self.folder, grid, self.run_id, fit.probe, fit.layers)

    def is_published(self, layers: tuple[str, ...] = ()) -> bool:
        return all(nodes.read_attributes(self.folder, name) is not None for name in (SCORES, *layers))

    def publish(self, grid: Grid, fit: Fit) -> None:
        """Write the metadata of the layers and last of ``scores``: without it no Zarr reader sees them."""
        self.check_owner()
        if self.grid() != grid or self._stored_probe() != fit.probe:
            raise RunError(f"Another copy of this job has stored a different model or plan in {self.folder}.")
        nodes.delete_nodes(self.folder, _STAGES)  # A slower copy's.
        self.folder.sweep()
        metadata = nodes.array_metadata(grid.shape, grid.tile, "float32", np.nan, AXES, compress=False)
        for name in (*fit.layers, SCORES):
            self.folder.write(f"{name}/{METADATA}", metadata)

    def withdraw(self) -> None:
        """Hide ``scores`` and the layers from readers before any tile changes."""
        keys = [f"{name}/{METADATA}" for name in (SCORES, *LAYERS)]
        self.folder.delete(keys)
        self.folder.sync_folders(keys)
