"""The sums of an unfinished pass, kept in a run's output folder until that run is done."""

import json
import zlib

import numpy as np

from gbp_dist.folder import Folder
from gbp_dist.outputs import MEASURING

_KEY = f"{MEASURING}/sums"
_LENGTH_BYTES = 8


def save_sums(folder: Folder, job: str, done: int, arrays: dict[str, np.ndarray]) -> None:
    """``job`` says whose they are, and ``done`` how many of its runs they hold."""
    parts = [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays.values()]
    layout = [
        [name, array.dtype.str, array.shape, zlib.crc32(part)]
        for (name, array), part in zip(arrays.items(), parts, strict=True)
    ]
    header = json.dumps({"job": job, "done": done, "arrays": layout}).encode()
    folder.write(_KEY, len(header).to_bytes(_LENGTH_BYTES), header, *parts)


def load_sums(folder: Folder, job: str) -> tuple[dict[str, np.ndarray], int]:
    """What ``save_sums`` kept for this job. Those of another job, or damaged ones, count as none."""
    stored, arrays = folder.read(_KEY) or b"", {}
    start = _LENGTH_BYTES + int.from_bytes(stored[:_LENGTH_BYTES])
    try:
        header = json.loads(stored[_LENGTH_BYTES:start])
        for name, dtype, shape, checksum in header["arrays"] if header["job"] == job else ():
            array = np.frombuffer(stored, dtype, int(np.prod(shape)), start)
            if zlib.crc32(array.view(np.uint8).data) != checksum:
                return {}, 0
            arrays[name], start = array.reshape(shape).copy(), start + array.nbytes
    except (ValueError, KeyError, TypeError):
        return {}, 0
    return arrays, header["done"] if arrays else 0


def delete_progress(folder: Folder) -> None:
    """The sums, and any scratch copies of the screen."""
    folder.delete(list(folder.sizes(MEASURING)))
