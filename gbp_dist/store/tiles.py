"""The tiles of a result: a chunk of each array, and a marker that vouches for them all."""

import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gbp_dist.data.labels import UNKNOWN, Codes
from gbp_dist.errors import RunError
from gbp_dist.folder import Folder
from gbp_dist.store import nodes
from gbp_dist.store.plan import Grid

SCORES, KNOWN, MARKERS = "scores", "known", "run/markers"
UP, EFFECT = LAYERS = "up", "effect"
AXES = ("source", "target")
# The run id (16), the model's probe (4), the checksums of the chunks (4 each), and at 28 a 1 if `known`
# has one. Those of format 1 end there.
MARKER_BYTES = 37
_CHECKSUM_AT = {SCORES: 20, KNOWN: 24, UP: 29, EFFECT: 33}
_HAS_KNOWN = 28

Fault = Literal["not done", "missing", "stale", "damaged"]


class Tile(NamedTuple):
    arrays: dict[str, np.ndarray]
    """float32, by name: ``scores`` and any layers."""
    known: Codes | None
    """None where all is unknown."""


def tile_bytes(grid: Grid, layers: Sequence[str] = ()) -> int:
    """The disk that one tile's scores and ``layers`` take. Known labels compress to next to nothing."""
    return (4 * grid.tile[0] * grid.tile[1] + 4) * (1 + len(layers))


def check_run_id(folder: Folder, run_id: str) -> None:
    """Make sure, just before a write, that the folder which this process sees still belongs to the run."""
    attributes = nodes.read_attributes(folder, "")
    if attributes is None and folder.entries():  # NFS remembers "not found" until the folder is listed.
        attributes = nodes.read_attributes(folder, "")
    found = (attributes or {}).get("run_id")
    if found != run_id:
        cause = (
            "another run has replaced it" if found else "it was removed, or it is on the driver's own disk"
        )
        raise RunError(
            f"{folder}, as {socket.gethostname()} sees it, is not this run's result: {cause}. "
            "--out must be on storage that every worker shares, such as a network disk or s3://."
        )


@dataclass(frozen=True)
class StoredTiles:
    """Small and picklable: all that a worker needs to write a tile, or a reader to trust one."""

    folder: Folder
    grid: Grid
    run_id: str
    probe: int
    layers: tuple[str, ...] = ()

    @property
    def _stamp(self) -> bytes:
        return bytes.fromhex(self.run_id) + self.probe.to_bytes(4, "little")

    def _key(self, name: str, number: int) -> str:
        place = self.grid.place(number)
        return nodes.chunk_key(name, (*place, 0) if name == MARKERS else place)

    def write(self, number: int, tile: Tile) -> None:
        """Store a tile, its marker last."""
        chunks = {
            name: nodes.encode_chunk(values, self.grid.tile, np.nan) for name, values in tile.arrays.items()
        }
        marker = bytearray(self._stamp.ljust(MARKER_BYTES, b"\0"))
        if tile.known is not None:
            chunks[KNOWN] = nodes.encode_chunk(tile.known, self.grid.tile, UNKNOWN, compress=True)
            marker[_HAS_KNOWN] = 1
        for name, (_, checksum) in chunks.items():
            marker[_CHECKSUM_AT[name] : _CHECKSUM_AT[name] + 4] = checksum
        chunks[MARKERS] = nodes.encode_chunk(np.frombuffer(marker, np.uint8), [MARKER_BYTES], 0)
        check_run_id(self.folder, self.run_id)
        for name, chunk in chunks.items():
            self.folder.write(self._key(name, number), *chunk)

    def _marker(self, number: int) -> bytes | Fault:
        data = self.folder.read(self._key(MARKERS, number))
        if data is None:
            return "not done"
        if nodes.decode_chunk(data, [len(data) - 4], "u1") is None:
            return "damaged"
        return data if data.startswith(self._stamp) else "stale"

    def _chunk(self, name: str, number: int, marker: bytes) -> np.ndarray | Fault:
        data = self.folder.read(self._key(name, number))
        if data is None:
            return "missing"
        values = nodes.decode_chunk(data, self.grid.tile, "i1" if name == KNOWN else "<f4", name == KNOWN)
        if values is None:
            return "damaged"
        if data[-4:] != marker[_CHECKSUM_AT[name] :][:4]:
            return "stale"
        return values[tuple(slice(0, span.stop - span.start) for span in self.grid.span(number))]

    def _load(self, number: int, names: Sequence[str]) -> Tile | Fault:
        if isinstance(marker := self._marker(number), str):
            return marker
        arrays = {}
        for name in (*names, KNOWN) if marker[_HAS_KNOWN] else names:
            if isinstance(values := self._chunk(name, number, marker), str):
                return values
            arrays[name] = values
        known = arrays.pop(KNOWN, None)
        if known is None and self.folder.read(self._key(KNOWN, number)) is not None:
            return "stale"
        return Tile(arrays, known)

    def read(self, number: int, names: Sequence[str] = (SCORES,)) -> Tile:
        """A tile's known labels and those arrays, read-only, and checked against its marker."""
        tile = self._load(number, names)
        if isinstance(tile, str):
            raise nodes.DamageError(f"Tile {self.grid.place(number)} of {self.folder} is {tile}.")
        return tile

    def fault(self, number: int, verify: bool) -> Fault | None:
        """What is wrong with a tile: by its marker alone or, with ``verify``, by all of its bytes."""
        found = self._load(number, (SCORES, *self.layers)) if verify else self._marker(number)
        return found if isinstance(found, str) else None

    def size_faults(self) -> Iterator[Fault | None]:
        """For each tile, what a listing shows to be wrong with its chunks of scores and layers."""
        listings = {name: self.folder.sizes(name) for name in (SCORES, *self.layers)}
        for number in range(len(self.grid)):
            found = {sizes.get(self._key(name, number)) for name, sizes in listings.items()}
            yield "missing" if None in found else None if found == {tile_bytes(self.grid)} else "damaged"

    def keys(self, number: int) -> list[str]:
        """Every file that a tile can have, its marker first."""
        return [self._key(name, number) for name in (MARKERS, KNOWN, SCORES, *LAYERS)]

    def discard(self, number: int) -> None:
        """Delete a tile, its marker first."""
        self.folder.delete(self.keys(number))
