"""Read a stored array once, in order, however it is chunked and wherever it is."""

import gc
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class InOrder:
    """Slices of the first axis, ascending. A packed chunk that two of them share is unpacked once.

    Zarr reads a lost chunk as zeros. In an array that is ``filled``, none can rightly be absent.
    """

    def __init__(self, node: Any, filled: bool = False) -> None:
        is_zarr = hasattr(node, "store_path")
        packed = node.chunks is not None and (is_zarr or node.compression is not None)
        self._node, self._step, self._checked = node, node.chunks[0] if packed else 1, filled and is_zarr
        self._start, self._held = 0, np.empty((0, *node.shape[1:]), node.dtype)

    def __getitem__(self, span: slice) -> np.ndarray:
        end = self._start + len(self._held)
        if span.stop > end:
            kept = self._held[max(span.start - self._start, 0) :]
            start = end if len(kept) else span.start - span.start % self._step
            fresh = self._node[start : -(-span.stop // self._step) * self._step]
            if self._checked:
                self._refuse_lost_chunks(fresh)
            self._start, self._held = start - len(kept), np.concatenate([kept, fresh]) if len(kept) else fresh
        return self._held[span.start - self._start : span.stop - self._start]

    def _refuse_lost_chunks(self, values: np.ndarray) -> None:
        for start in np.flatnonzero(values[:: self._step] == 0) * self._step:
            if len(chunk := values[start : start + self._step]) > 1 and not chunk.any():
                raise ValueError("a chunk of its sparse matrix is missing, or holds only zeros")


class _RemoteBytes(io.RawIOBase):
    """An object as a file for HDF5, which jumps about. fsspec's own would fetch 50 MB at each jump.

    A read that goes on from an earlier one fetches ahead, further each time, so a scan makes few requests.
    """

    _LEAST, _MOST, _STREAMS, _COLLECT_EVERY = 1 << 14, 1 << 22, 8, 16

    def __init__(self, system: Any, place: str, length: int) -> None:
        self._system, self._place, self._length, self._position = system, place, length, 0
        self._fetches = 0
        self._held: list[tuple[int, bytes, int]] = []
        """Where each stretch starts, its bytes, and how many its stream has fetched. The latest is last."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def _stretch(self, wanted: int) -> memoryview:
        at, so_far = self._position, 0
        for stretch in reversed(self._held):
            start, data, fetched = stretch
            if start <= at < start + len(data):
                self._held.remove(stretch)
                self._held.append(stretch)
                return memoryview(data)[at - start :]
            if 0 <= at - start - len(data) < self._LEAST:
                so_far = max(so_far, fetched)
        end = min(at + max(wanted, self._LEAST, min(so_far // 4, self._MOST)), self._length)
        start, data = at, self._system.cat_file(self._place, start=at, end=end)
        if len(data) == self._length:  # A plain web server ignores the range.
            start = 0
        self._fetches += 1
        if self._fetches % self._COLLECT_EVERY == 0:
            gc.collect(1)
        self._held = [*self._held[1 - self._STREAMS :], (start, data, so_far + len(data))]
        return memoryview(data)[at - start :]

    def readinto(self, buffer: Any) -> int:
        out, done = memoryview(buffer).cast("B"), 0
        while done < len(out) and self._position < self._length:
            if not (part := self._stretch(len(out) - done)[: len(out) - done]):
                break
            out[done : done + len(part)] = part
            done, self._position = done + len(part), self._position + len(part)
        return done


_open_files: list[bool] = []
"""For each remote file that is open, whether the collector ran before the first of them."""
_opening = threading.Lock()


@contextmanager
def remote_bytes(system: Any, place: str, length: int) -> Iterator[_RemoteBytes]:
    """While one is open, only its reader collects garbage.

    h5py holds its lock as it waits for fsspec's thread. If that thread collected an h5py object, it would
    wait for the lock in turn.
    """
    with _opening:
        _open_files.append(_open_files[0] if _open_files else gc.isenabled())
        gc.disable()
    try:
        yield _RemoteBytes(system, place, length)
    finally:
        with _opening:
            if _open_files.pop() and not _open_files:
                gc.enable()
