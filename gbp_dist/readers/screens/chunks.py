"""Read a stored array once, in order, however it is chunked."""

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
