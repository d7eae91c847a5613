"""An object as a file for HDF5, which jumps about. fsspec's own would fetch 50 MB at each jump."""

import gc
import io
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

_LEAST, _MOST = 1 << 14, 1 << 22
"""The bytes of a request, unless HDF5 wants more at once."""
_STREAMS, _MOST_AHEAD, _COLLECT_EVERY = 8, 3, 16


@dataclass(eq=False)
class _Stream:
    """Reads that go on from one another. ``ahead`` are the requests for what follows ``data``."""

    start: int
    data: bytes = b""
    fetched: int = 0
    ahead: deque[Future[bytes]] = field(default_factory=deque)

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class _RemoteBytes(io.RawIOBase):
    """A stream asks for more each time, and then ahead, but never for over a quarter of what it has had.

    So a scan makes few requests, and they go on while h5py's lock is another thread's.
    """

    def __init__(self, system: Any, place: str, length: int, pool: ThreadPoolExecutor) -> None:
        self._system, self._place, self._length, self._pool = system, place, length, pool
        self._position = self._fetches = 0
        self._streams: list[_Stream] = []
        """The latest is last."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def _fetch(self, start: int, count: int) -> bytes:
        return bytes(self._system.cat_file(self._place, start=start, end=min(start + count, self._length)))

    def _advance(self, stream: _Stream, wanted: int) -> None:
        if stream.ahead:
            stream.start, stream.data = stream.end, stream.ahead.popleft().result()
        else:
            stream.start = self._position
            stream.data = self._fetch(stream.start, max(wanted, _LEAST, min(stream.fetched // 4, _MOST)))
        if len(stream.data) == self._length:  # A plain web server ignores the range.
            stream.start = 0
        stream.fetched += len(stream.data)
        for number in range(len(stream.ahead), min(stream.fetched // (4 * _MOST) - 1, _MOST_AHEAD)):
            if (start := stream.end + number * _MOST) < self._length:
                stream.ahead.append(self._pool.submit(self._fetch, start, _MOST))
        self._fetches += 1
        if self._fetches % _COLLECT_EVERY == 0:
            gc.collect(1)

    def _stretch(self, wanted: int) -> memoryview:
        at = self._position
        stream = next((one for one in self._streams if one.start <= at < one.end), None)
        if stream is None:
            before = (one for one in self._streams if 0 <= at - one.end < _LEAST)
            stream = max(before, key=lambda one: one.fetched, default=_Stream(at))
            self._advance(stream, wanted)
        self._streams = [*(one for one in self._streams if one is not stream), stream][-_STREAMS:]
        return memoryview(stream.data)[at - stream.start :]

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
        with ThreadPoolExecutor(2 * _MOST_AHEAD) as pool:
            yield _RemoteBytes(system, place, length, pool)
    finally:
        with _opening:
            if _open_files.pop() and not _open_files:
                gc.enable()
