"""A scratch copy of a screen's values, in pieces that tasks write, and that are read by stretches of rows.

A piece is one file. A sparse one has its row pointers, columns and values, and a dense one only the values:
four bytes each. Those that outlast a run end with a checksum.
"""

import math
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gbp_dist import disk
from gbp_dist.console import note
from gbp_dist.data.screen import Matrix
from gbp_dist.errors import RunError, UnreadableError
from gbp_dist.folder import Folder
from gbp_dist.readers import limits
from gbp_dist.resources import memory_budget, thread_map, worker_count

TASK_BYTES_A_VALUE = 32
"""Twice what a piece takes as it is read and put in order, which leaves half the memory to the driver."""
_LEAST_VALUES, _MOST_VALUES, _FEWEST_PIECES = 1 << 23, 1 << 25, 16
_MARKER = "pieces"
_DENSE = -1


def piece_values(n_values: int) -> int:
    """How many of a screen's values go in one piece."""
    return max(
        min(max(n_values // _FEWEST_PIECES, _LEAST_VALUES), _MOST_VALUES, limits.memory_allowance() // 64), 1
    )


class Piece(NamedTuple):
    key: str
    n_rows: int
    width: int
    n_stored: int

    @property
    def is_dense(self) -> bool:
        return self.n_stored == _DENSE


class Stretch(NamedTuple):
    piece: Piece
    start: int
    end: int


class _Owner:
    """A temporary folder goes with it. A worker's copy owns nothing."""

    def __deepcopy__(self, memo: dict) -> "_Owner":
        return self


@dataclass(frozen=True, eq=False)
class Shelf:
    """Where the pieces of one copy lie. Without an ``owner``, a later run may find them there."""

    folder: Folder
    prefix: str
    owner: _Owner | None = field(default=None, repr=False)

    @classmethod
    def temporary(cls) -> "Shelf":
        folder, owner = disk.temporary_folder(), _Owner()
        weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
        return cls(Folder(folder, syncs=False), "copy", owner)

    @property
    def marker(self) -> str:
        """The driver writes it, so that a worker can tell whether it sees the same folder."""
        return f"{self.prefix}/{_MARKER}"

    def _unreadable(self) -> UnreadableError:
        return UnreadableError(f"Cannot read the screen's scratch copy in {self.folder}. Run the job again.")

    def found(self, key: str) -> Piece | None:
        """A whole piece that an earlier run left."""
        own = Folder(f"{self.folder.location}/{self.prefix}")
        if not own.may_write() or self.folder.read(self.marker) is None:
            raise self._unreadable()
        stored = memoryview((self.owner is None and self.folder.read(key)) or b"")
        if len(stored) < 16 or zlib.crc32(stored[:-4]) != int.from_bytes(stored[-4:]):
            return None
        return Piece(key, *np.frombuffer(stored[-16:-4], np.int32).tolist())

    def put(self, key: str, values: Matrix) -> Piece:
        n_rows, width = values.shape
        if isinstance(values, np.ndarray):
            piece, arrays = Piece(key, n_rows, width, _DENSE), [values.reshape(-1)]
        else:
            places = (part.astype(np.int32, copy=False) for part in (values.indptr, values.indices))
            piece, arrays = Piece(key, n_rows, width, values.nnz), [*places, values.data]
        parts, checksum = [array.data for array in (*arrays, np.array(piece[1:], np.int32))], 0
        for part in parts if self.owner is None else ():
            checksum = zlib.crc32(part, checksum)
        self.folder.write(key, *parts, checksum.to_bytes(4))
        return piece

    def _words(self, groups: list[list[tuple[str, int, int]]]) -> list[np.ndarray]:
        """For each group of (key, start, end), those words end to end."""
        spans = [(key, 4 * start, 4 * end) for group in groups for key, start, end in group]
        try:
            found = self.folder.read_spans(spans)
        except RunError as error:  # As for a worker that runs as another user.
            raise UnreadableError(str(error)) from None
        if found is None:
            raise self._unreadable()
        parts = iter(found)
        return [np.frombuffer(b"".join(islice(parts, len(group))), np.int32) for group in groups]

    def read(self, groups: Sequence[Sequence[Stretch]]) -> list[Matrix]:
        """A matrix for each group of stretches, one below the other."""
        widths = [group[0].piece.width for group in groups]
        if groups[0][0].piece.is_dense:
            words = self._words(
                [[(p.key, a * p.width, b * p.width) for p, a, b in group] for group in groups]
            )
            return [own.view(np.float32).reshape(-1, width) for own, width in zip(words, widths, strict=True)]
        pointers = self._words([[(p.key, a, b + 1) for p, a, b in group] for group in groups])
        places = [_places(group, own) for group, own in zip(groups, pointers, strict=True)]
        columns, values = (self._words([place[part] for place in places]) for part in (0, 1))
        return [
            sparse.csr_array((data.view(np.float32), indices, ends), (len(ends) - 1, width))
            for data, indices, (_, _, ends), width in zip(values, columns, places, widths, strict=True)
        ]


def _places(group: Sequence[Stretch], pointers: np.ndarray) -> tuple[Any, ...]:
    """From the stretches' row pointers: where their columns and values lie, and the pointers of them all."""
    columns, values, first, lasts = [], [], 0, []
    for piece, start, end in group:
        lasts.append(last := first + end - start)
        low, high = (piece.n_rows + 1 + int(pointers[at]) for at in (first, last))
        columns.append((piece.key, low, high))
        values.append((piece.key, low + piece.n_stored, high + piece.n_stored))
        first = last + 1
    ends = np.cumsum(np.append(0, np.delete(np.diff(pointers), lasts[:-1])))
    return columns, values, ends.astype(np.int32) if ends[-1] < 1 << 31 else ends


class Copying(NamedTuple):
    """``make(source, span)`` gives the piece of each of ``spans``. ``identity`` changes with any piece."""

    stage: str
    make: Callable[[Any, tuple[int, int]], Matrix]
    source: Any
    spans: list[tuple[int, int]]
    n_genes: int
    n_bytes: int
    task_memory: int
    identity: str | None


def _copy_piece(shared: tuple[Shelf, Copying], span: tuple[int, int]) -> tuple[Piece, bool]:
    """With whether it was there already."""
    shelf, job = shared
    key = f"{shelf.prefix}/{span[0]}-{span[1]}"
    return (
        (piece, True) if (piece := shelf.found(key)) else (shelf.put(key, job.make(job.source, span)), False)
    )


@dataclass(frozen=True, eq=False)
class Holding:
    """Where a file's values are held. This kind makes its copies in ``TMPDIR``, on this machine's threads.

    Values stay out of memory if they number over ``most_loaded``. For a ``glance`` at such a file only a few
    samples will be read, so no copy of it is made. Values that are ``handed_over`` to the user may outlive a
    copy, so they are turned in memory where they fit.
    """

    most_loaded: float = math.inf
    glance: bool = False
    handed_over: bool = False

    def shelf_for(self, job: Copying, spare: int) -> Shelf | None:
        has_room = job.n_bytes + spare <= Folder(tempfile.gettempdir()).free()
        return Shelf.temporary() if has_room else None

    def map(
        self, stage: str, task: Callable[[Any, Any], Any], shared: Any, keys: list, memory: int
    ) -> Iterator:
        workers = min(worker_count(), max(memory_budget() // max(memory, 1), 1))
        return thread_map(lambda key: task(shared, key), keys, workers)

    def copy(self, job: Copying, spare: int = 0) -> tuple[Shelf, list[Piece]] | None:
        """None unless a disk has room for it, with ``spare`` bytes left over."""
        if (shelf := self.shelf_for(job, spare)) is None:
            return None
        shelf.folder.write(shelf.marker, job.stage.encode())
        done = list(self.map(job.stage, _copy_piece, (shelf, job), job.spans, job.task_memory))
        if n_found := sum(found for _, found in done):
            note(f"Resumed: {n_found:,} of {len(done):,} {job.stage} tasks were done.")
        return shelf, [piece for piece, _ in done]
