"""The values of an AnnData file, read by rows with no copy of the whole."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from gbp_dist.data.names import Index
from gbp_dist.data.screen import LazyRows, Matrix, StoredReader, as_matrix
from gbp_dist.errors import InputError
from gbp_dist.outputs import is_url
from gbp_dist.readers import limits
from gbp_dist.readers.files import File, reading
from gbp_dist.readers.screens.chunks import InOrder
from gbp_dist.readers.screens.remote import remote_bytes

BLOCK_VALUES = 1 << 21
_GAP_VALUES = 1 << 13
"""Rows that are fewer values apart than this cost less in one read than in two."""
_N_PROBES, _PROBE_VALUES = 8, 1024
TURNING_COPIES = 4
"""Of the values, in memory, to turn them from columns to rows."""


@contextmanager
def open_group(file: File) -> Iterator[Any]:
    """The root of an h5ad file or a Zarr store."""
    with reading(file.name), ExitStack() as stack:
        if file.format == "zarr":
            import zarr

            options = {"use_listings_cache": False} if is_url(file.location) else None
            try:
                yield zarr.open_group(file.location, mode="r", storage_options=options)
            except FileNotFoundError:
                raise InputError(
                    f"{file.name} is a folder, and neither a Zarr store nor Cell Ranger's. Give the file "
                    "inside it."
                ) from None
            return
        import h5py

        source: Any = file.location
        if file.content is not None or file.is_packed:
            source = stack.enter_context(file.streams())[1]
        elif is_url(file.location):
            source = stack.enter_context(remote_bytes(*file.remote, file.size))
        # Blocks end on the chunks' edges, so a cache would only copy them, and turn a probe into a chunk.
        yield stack.enter_context(h5py.File(source, "r", rdcc_nbytes=0))


def encoding(node: Any) -> str:
    """ "csr", "csc" or "dense"."""
    if hasattr(node, "dtype"):
        return "dense"
    if "shape" in node:  # Cell Ranger's genes x cells by columns is cells x genes by rows.
        return "csr"
    return str(node.attrs.get("encoding-type") or node.attrs["h5sparse_format"])[:3]


def shape_of(node: Any) -> tuple[int, ...]:
    if encoding(node) != "dense" and "shape" in node:
        return tuple(map(int, node["shape"][:][::-1]))
    shape = (
        node.shape if encoding(node) == "dense" else node.attrs.get("shape", node.attrs.get("h5sparse_shape"))
    )
    return tuple(map(int, shape))


def _runs(starts: np.ndarray, ends: np.ndarray) -> Iterator[slice]:
    """Groups of ascending rows, given their places among the stored values, that are each worth one read."""
    apart = starts[1:] - ends[:-1] > _GAP_VALUES
    breaks = np.flatnonzero(apart | (starts[1:] // BLOCK_VALUES != starts[:-1] // BLOCK_VALUES)) + 1
    return map(slice, [0, *breaks], [*breaks, len(starts)]) if len(starts) else iter(())


def _dense_blocks(node: Any, rows: Index) -> Iterator[np.ndarray]:
    width, stored = node.shape[1], InOrder(node)
    for run in _runs(rows * width, (rows + 1) * width):
        chosen = rows[run]
        block = stored[int(chosen[0]) : int(chosen[-1]) + 1]
        with np.errstate(over="ignore"):
            yield np.ascontiguousarray(
                block if len(block) == len(chosen) else block[chosen - chosen[0]], np.float32
            )


def pointers_of(node: Any, first: int, last: int) -> np.ndarray:
    pointers, n_stored = node["indptr"][first:last].astype(np.int64), node["data"].shape[0]
    whole = pointers[-1] == n_stored if last == node["indptr"].shape[0] else pointers[-1] <= n_stored
    if pointers[0] < 0 or (first == 0 and pointers[0]) or (np.diff(pointers) < 0).any() or not whole:
        raise ValueError("its sparse matrix has damaged row pointers")
    return np.asarray(pointers)


def _sparse_blocks(node: Any, rows: Index, width: int) -> Iterator[sparse.csr_array]:
    """Those rows of a compressed matrix. They are checked, since SciPy and the kernels trust its indices."""
    if not len(rows):
        return
    data, indices = (InOrder(node[part], filled=True) for part in ("data", "indices"))
    first = int(rows[0])
    pointers = pointers_of(node, first, int(rows[-1]) + 2)
    rows = rows - first
    for run in _runs(pointers[rows], pointers[rows + 1]):
        chosen = rows[run]
        own = pointers[chosen[0] : chosen[-1] + 2]
        span = slice(int(own[0]), int(own[-1]))
        columns = indices[span]
        if len(columns) and columns.view(columns.dtype.str.replace("i", "u")).max() >= width:
            raise ValueError("its sparse matrix has an index outside its shape")
        block = sparse.csr_array((len(own) - 1, width), dtype=np.float32)
        with np.errstate(over="ignore"):  # The constructor would look through the indices again.
            block.data, block.indices = (
                data[span].astype(np.float32, copy=False),
                columns.astype(np.int32, copy=False),
            )
        block.indptr = (own - own[0]).astype(np.int32)
        yield block if block.shape[0] == len(chosen) else block[chosen - chosen[0]]


def _blocks(node: Any, rows: Index) -> Iterator[Matrix]:
    return (
        _dense_blocks(node, rows)
        if encoding(node) == "dense"
        else _sparse_blocks(node, rows, shape_of(node)[1])
    )


def _gathered(blocks: Iterator[sparse.csr_array], shape: tuple[int, int], room: int) -> sparse.csr_array:
    """The blocks as one matrix, of at most ``room`` values. Pages that stay unused take no memory."""
    room = min(room, shape[0] * shape[1])
    kind = np.int32 if room < 1 << 31 else np.int64
    data, indices, pointers, end = np.empty(room, np.float32), np.empty(room, kind), [np.zeros(1, kind)], 0
    for block in map(sparse.csr_array, map(as_matrix, blocks)):  # Entries that are stored twice become one.
        data[end : end + block.nnz], indices[end : end + block.nnz] = block.data, block.indices
        pointers.append(block.indptr[1:].astype(kind) + end)
        end += block.nnz
    matrix = sparse.csr_array((data[:end], indices[:end], np.concatenate(pointers)), shape)
    matrix.has_canonical_format = True
    return matrix


def turned(node: Any, rows: Index, genes: Index) -> sparse.csr_array:
    """Those ascending rows and genes of a matrix that is stored by columns."""
    n_rows, pointers = shape_of(node)[0], pointers_of(node, int(genes[0]), int(genes[-1]) + 2)
    by_gene = (
        block if len(rows) == n_rows else block[:, rows] for block in _sparse_blocks(node, genes, n_rows)
    )
    return _gathered(by_gene, (len(genes), len(rows)), int(pointers[-1] - pointers[0])).T.tocsr()


def _rows(node: Any, rows: Index) -> Matrix:
    ascending, order = np.unique(rows, return_inverse=True)
    width = shape_of(node)[1]
    values: Matrix
    if encoding(node) == "dense":
        values, end = np.empty((len(ascending), width), np.float32), 0
        for block in _dense_blocks(node, ascending):
            values[end : (end := end + len(block))] = block
    elif encoding(node) == "csr":
        values = _gathered(
            _sparse_blocks(node, ascending, width), (len(ascending), width), node["data"].shape[0]
        )
    else:
        values = turned(node, ascending, np.arange(width))
    return values if np.array_equal(ascending, rows) else values[order]


def _fingerprint(node: Any) -> str:
    """A digest of the shape, and of values at evenly spaced places. A copy has the same."""

    def windows(length: int) -> list[slice]:
        starts = np.linspace(0, max(0, length - _PROBE_VALUES), _N_PROBES).astype(int).tolist()
        return [slice(start, start + _PROBE_VALUES) for start in starts]

    n_rows, width = shape_of(node)
    if encoding(node) == "dense":
        rows = np.linspace(0, n_rows - 1, _N_PROBES).astype(int).tolist()
        parts = [node[row, window] for row, window in zip(rows, windows(width), strict=True)]
    else:
        stored = node["indptr"], node["data"], node["indices"]
        parts = [part[window] for part in stored for window in windows(part.shape[0])]
    digest = hashlib.sha256(f"{n_rows} {width}".encode())
    for part in parts:
        digest.update(part.tobytes())
    return digest.hexdigest()


@lru_cache(maxsize=16)
def _fingerprint_at(file: File, key: str, stamp: str) -> str:
    """``stamp`` changes when the file does, so that a process takes each version's fingerprint once."""
    with open_group(file) as root:
        return _fingerprint(root[key])


@dataclass(frozen=True)
class StoredRows(StoredReader):
    """Reads rows of the matrix at ``key``. It holds no open file, so it can be sent to a worker."""

    file: File
    key: str
    fingerprint: str | None = None
    """Of the matrix that the samples and genes were read with."""

    @contextmanager
    def node(self) -> Iterator[Any]:
        with open_group(self.file) as root:
            if self.fingerprint and self.fingerprint != _fingerprint_at(self.file, self.key, self._stamp()):
                raise changed(self.file.origin)
            yield root[self.key]

    def __call__(self, rows: Index) -> Matrix:
        with self.node() as node:
            return _rows(node, rows)

    def scan(self, rows: Index) -> Iterator[Matrix]:
        with self.node() as node:
            yield from _blocks(node, rows)

    def identity(self) -> str | None:
        return self.fingerprint and f"{self.fingerprint} {self.key} {self._stamp(every_chunk=True)}"

    def _stamp(self, every_chunk: bool = False) -> str:
        """Zarr 3 keeps its chunks in subfolders, so a new chunk changes nothing in a plain listing."""
        from fsspec.implementations.local import LocalFileSystem

        # fsspec would take a local name that holds :: for a chain of URLs.
        system, place = (
            self.file.remote if is_url(self.file.location) else (LocalFileSystem(), self.file.location)
        )
        if self.file.format != "zarr":
            return str(system.info(place))
        return str((system.find if every_chunk else system.ls)(f"{place}/{self.key}", detail=True))

    def load(self, rows: Index) -> Matrix | LazyRows:
        """Those rows, left in the file."""
        with open_group(self.file) as root:
            return self._opened(root[self.key], rows, 0)

    def load_from(self, node: Any, rows: Index) -> Matrix | LazyRows:
        """From an open matrix, whose path may lead elsewhere by now: so in memory, if the rows fit."""
        with reading(self.file.name):
            return self._opened(node, rows, limits.memory_allowance())

    def _opened(self, node: Any, rows: Index, most_bytes: int) -> Matrix | LazyRows:
        form, (n_rows, width) = encoding(node), shape_of(node)
        n_bytes = 4 * n_rows * width if form == "dense" else 8 * node["data"].shape[0]
        if n_bytes * len(rows) // n_rows * (TURNING_COPIES if form == "csc" else 1) <= most_bytes:
            return _rows(node, rows)
        if form == "csc" and most_bytes:
            return LazyRows(ByColumns(self, n_rows, node), np.arange(n_rows), width, n_bytes)[rows]
        digest = None  # What a pipe held cannot change.
        if self.file.content is None:
            digest = _fingerprint(node) if most_bytes else _fingerprint_at(self.file, self.key, self._stamp())
        stored = replace(self, fingerprint=digest)
        read = ByColumns(stored, n_rows) if form == "csc" else stored
        return LazyRows(read, np.arange(n_rows), width, n_bytes)[rows]


@dataclass(frozen=True, eq=False)
class ByColumns:
    """A matrix that is stored by columns, so that any read of samples takes a pass. See ``strips``.

    One that came ``opened`` is read so, since its path may lead elsewhere by now.
    """

    stored: StoredRows
    n_rows: int
    opened: Any = None

    @contextmanager
    def node(self) -> Iterator[Any]:
        with (
            reading(self.stored.file.name),
            self.stored.node() if self.opened is None else nullcontext(self.opened) as node,
        ):
            yield node

    def __call__(self, rows: Index) -> Matrix:
        with self.node() as node:
            return _rows(node, rows)

    def identity(self) -> str | None:
        return self.stored.identity()


def changed(name: str) -> InputError:
    """The message for values that no longer belong to the samples and genes in hand."""
    return InputError(
        f"{name} is not the file that the samples and genes were read from: it has changed or been "
        "replaced. Read it again, by its full path."
    )
