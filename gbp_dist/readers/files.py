"""Find and open an input, on this machine or through fsspec, and tell its format."""

import bz2
import gzip
import io
import lzma
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from gbp_dist.errors import InputError, UnreadableError, nearest
from gbp_dist.outputs import is_url, local_path, without_secrets

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_UNPACKERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_FORMATS = {
    b"\x89HDF": "h5ad",
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"RDX2\n": "rdata",
    b"RDX3\n": "rdata",
    b"X\n\x00\x00\x00": "rds",
}


def is_instance(source: object, package: str, name: str) -> bool:
    """``isinstance`` that imports nothing: no object can be of a class that was never loaded."""
    return package in sys.modules and isinstance(source, getattr(sys.modules[package], name))


def optional(package: str, extra: str, what: str) -> Any:
    """Import the library of a rare format, or say how to install it."""
    try:
        return import_module(package)
    except ImportError:
        raise InputError(f"Reading {what} needs {package}. Run: pip install 'gbp-dist[{extra}]'") from None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a library's failure on a file as bad input. Libraries raise every type for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 20]
        raise InputError(
            f"{name} is not UTF-8 text: it holds {str(near)[1:]}. Save it as UTF-8; in a spreadsheet, as "
            "xlsx or CSV UTF-8."
        ) from None
    except Exception as error:
        cause = without_secrets(str(error).strip().partition("\n")[0][:300]) or type(error).__name__
        raise UnreadableError(
            f"Cannot read {name}: {cause}. Check that it is whole and that you may read it."
        ) from None


@dataclass(frozen=True)
class File:
    """An input that exists. ``location`` may hold credentials; ``name`` and ``origin`` never do."""

    location: str
    name: str
    content: bytes | None = None
    """Read in place of ``location``: all that a pipe held, or a workbook's table as text."""

    @classmethod
    def at(cls, source: object, advice: str = "") -> "File":
        """A pipe is drained here, so pass the ``File`` on. ``advice`` is for a path that does not exist."""
        if isinstance(source, File):
            return source
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"Cannot read an object of type {type(source).__name__}. Give a path or a DataFrame."
            )
        name = without_secrets(os.fspath(source))
        if is_url(source):
            file = cls(os.fspath(source), name)
            with reading(name):
                system, place = file.remote
                if not system.exists(place):
                    raise InputError(f"{name} does not exist, or you may not read it. Check the URL.")
            return file
        path = local_path(source).absolute()
        with reading(name):
            if not path.exists():
                beside = [entry.name for entry in path.parent.glob("*")]
                offer = nearest(path.name, beside) or " Check the path."
                raise InputError(f"{name} does not exist.{offer}{advice}")
            return cls(str(path), name, None if path.is_file() or path.is_dir() else path.read_bytes())

    @property
    def origin(self) -> str:
        return without_secrets(self.location)

    @property
    def remote(self) -> tuple[Any, str]:
        import fsspec

        try:
            return fsspec.url_to_fs(self.location, use_listings_cache=False)
        except ImportError as error:
            raise InputError(f"Cannot read {self.name}: {error}. See the extras gbp-dist[s3,gcs].") from None

    @cached_property
    def size(self) -> int:
        """Bytes as stored, or 0 if the server does not say."""
        if self.content is not None:
            return len(self.content)
        if is_url(self.location):
            system, place = self.remote
            return system.size(place) or 0
        return Path(self.location).stat().st_size

    @contextmanager
    def streams(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The bytes as stored, and the same bytes unpacked."""
        stored: IO[bytes]
        with ExitStack() as stack:
            if self.content is not None:
                stored = io.BytesIO(self.content)
            elif is_url(self.location):
                system, place = self.remote
                # fsspec's own readline takes no limit.
                stored = stack.enter_context(io.BufferedReader(system.open(place, "rb")))
            else:
                stored = stack.enter_context(open(self.location, "rb"))
            start = stored.read(8)
            stored.seek(0)
            unpack = next((opener for magic, opener in _UNPACKERS.items() if start.startswith(magic)), None)
            yield stored, stack.enter_context(unpack(stored)) if unpack else stored

    def read(self, most: int = -1) -> bytes:
        """The first ``most`` unpacked bytes, or all."""
        with reading(self.name), self.streams() as (_, stream):
            return stream.read(most)

    @cached_property
    def format(self) -> str:
        """zarr, h5ad, parquet, excel, rdata, rds or text. The content decides, as endings often mislead."""
        if not is_url(self.location):
            folder = Path(self.location).is_dir()
        else:
            with reading(self.name):
                system, place = self.remote
                folder = self.origin.rstrip("/").endswith(".zarr") or not system.isfile(place)
        if folder:
            return "zarr"
        start = self.read(8)
        return next((form for magic, form in _FORMATS.items() if start.startswith(magic)), "text")
