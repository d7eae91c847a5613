"""Zarr groups and arrays as files.

Zarr encodes the metadata and the small arrays, in memory, and ``Folder`` moves the files. Tiles are large, so
their chunks are encoded here, which spares two copies and gives us the checksum for the tile's marker.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Zstd

from gbp_dist.disk import PARTIAL
from gbp_dist.errors import InputError
from gbp_dist.folder import Folder

METADATA = "zarr.json"
_OURS = re.compile(rf".*/(zarr\.json|c(/\d+)*|stages/[\w-]+\.npz|{re.escape(PARTIAL)}[0-9a-f]{{8}}[^/]+)")
_ZSTD_LEVEL = 1
_CHUNK_BYTES = 1 << 26


class DamageError(InputError):
    """A stored file is missing, altered, or from another run."""

    def __init__(self, message: str) -> None:
        remedy = " `gbp-dist status --verify` lists all damage; repeat the run's own command to mend it."
        super().__init__(message.removesuffix(remedy) + remedy)


def _key(*parts: str) -> str:
    return "/".join(filter(None, parts))


def write_group(folder: Folder, path: str, attributes: dict[str, Any]) -> None:
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    folder.write(_key(path, METADATA), json.dumps(metadata, indent=1, allow_nan=False).encode())


def read_attributes(folder: Folder, path: str) -> dict[str, Any] | None:
    """The attributes of a group or array; None if it has no readable metadata."""
    try:
        return dict(json.loads(folder.read(_key(path, METADATA)) or b"")["attributes"])
    except (ValueError, KeyError, TypeError):
        return None


def delete_nodes(folder: Folder, *paths: str) -> None:
    """Delete the files that we write below ``paths``, and no others."""
    folder.delete([key for path in paths for key in folder.sizes(path) if _OURS.fullmatch(key)])


def _create(files: dict[str, Any], compress: bool, **layout: Any) -> Any:
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    codecs = [ZstdCodec(level=_ZSTD_LEVEL), Crc32cCodec()] if compress else [Crc32cCodec()]
    return zarr.create_array(files, compressors=codecs, config={"write_empty_chunks": True}, **layout)


def array_metadata(
    shape: Sequence[int], chunks: Sequence[int], dtype: str, fill: float, axes: Sequence[str], compress: bool
) -> bytes:
    """The ``zarr.json`` of an array whose chunks come from ``encode_chunk``."""
    files: dict[str, Any] = {}
    _create(files, compress, shape=shape, chunks=chunks, dtype=dtype, fill_value=fill, dimension_names=axes)
    return files[METADATA].to_bytes()


def write_array(folder: Folder, path: str, values: np.ndarray, axis: str | None = None) -> None:
    """Store a whole array of numbers or names, its metadata last."""
    files: dict[str, Any] = {}
    rows = max(1, _CHUNK_BYTES // max(1, values[:1].nbytes)) if values.ndim else 1
    chunks = [max(1, min(n, rows) if i == 0 else n) for i, n in enumerate(values.shape)]
    dtype = str if values.dtype.kind in "OUT" else values.dtype
    names = None if axis is None else [axis]
    array = _create(files, True, shape=values.shape, chunks=chunks, dtype=dtype, dimension_names=names)
    metadata = files.pop(METADATA)
    pieces: list[Any] = [slice(i, i + rows) for i in range(0, len(values), rows)] if values.ndim else [...]
    for piece in pieces if values.size else ():
        array[piece] = values[piece]
        key, chunk = files.popitem()
        folder.write(_key(path, key), chunk.to_bytes())
    folder.write(_key(path, METADATA), metadata.to_bytes())


def read_array(folder: Folder, path: str) -> np.ndarray:
    """An array from ``write_array``. A missing chunk is damage, never a fill value."""
    import zarr
    from zarr.core.buffer.cpu import Buffer

    stored = {key.removeprefix(f"{path}/"): folder.read(key) or b"" for key in folder.sizes(path)}
    files: dict[str, Any] = {key: Buffer.from_bytes(data) for key, data in stored.items()}
    try:
        array = zarr.open_array(files, mode="r", zarr_format=3)
        if not all(chunk_key("", index) in files for index in np.ndindex(array.cdata_shape)):
            raise ValueError("a chunk is missing")
        values = np.asarray(array[...])
    except Exception as error:  # Each codec has its own error for bad bytes.
        raise DamageError(f"{path} in {folder} is damaged ({error}).") from None
    return values.astype(object) if values.dtype.kind in "OUT" else values


def chunk_key(path: str, index: Sequence[int]) -> str:
    return _key(path, "c", *map(str, index))


def encode_chunk(
    values: np.ndarray, shape: Sequence[int], fill: float, compress: bool = False
) -> tuple[memoryview, bytes]:
    """The body and the CRC32C of a chunk. Zarr stores a chunk at an array's edge at full ``shape``."""
    if values.shape != tuple(shape):
        padding = [(0, full - n) for n, full in zip(values.shape, shape, strict=True)]
        values = np.pad(values, padding, constant_values=fill)
    body = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    if compress:
        body = np.frombuffer(Zstd(_ZSTD_LEVEL).encode(body), np.uint8)
    return body.data, _checksum(body)


def decode_chunk(
    data: bytes | None, shape: Sequence[int], dtype: str, compress: bool = False
) -> np.ndarray | None:
    """The read-only values of a chunk; None if it is absent or fails its checksum."""
    body = np.frombuffer(data or b"", np.uint8)[:-4]
    if not data or not body.size or _checksum(body) != data[-4:]:
        return None
    values = np.frombuffer(Zstd().decode(body) if compress else body.data, np.uint8)
    expected = np.prod(shape) * np.dtype(dtype).itemsize
    return values.view(dtype).reshape(shape) if values.size == expected else None


def _checksum(body: Any) -> bytes:
    return google_crc32c.value(body).to_bytes(4, "little")
