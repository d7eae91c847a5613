"""Whole files under a local folder or an fsspec URL: atomic, synced, and retried on passing errors."""

import errno
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from gbp_dist import disk
from gbp_dist.errors import InputError, RunError, size
from gbp_dist.outputs import MEASURING, Location, is_url, local_path, without_secrets

Output = TypeVar("Output")

# Seconds between the tries at one read or write.
PAUSES = (0.1, 0.5, 2.0, 8.0)
_LASTING = (*disk.FULL, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)


@dataclass(frozen=True)
class Folder:
    """``location`` is absolute, so it means the same on every worker. ``str`` gives it without secrets."""

    location: str = field(repr=False)
    syncs: bool = True
    """If not, a power cut may spoil what was written, until ``sync_files`` and ``sync_folders``."""

    @classmethod
    def at(cls, out: Location) -> "Folder":
        if not is_url(out):
            return cls(str(local_path(out).absolute()))
        folder = cls(os.fspath(out).rstrip("/"))
        # fsspec takes "::" for a chain of file systems, and object stores differ over an empty name.
        if re.search("//|::", str(folder).rpartition("://")[2].lstrip("/").partition("/")[2]):
            raise InputError(f"{folder} has // or :: in its path. Give a path without them.")
        return folder

    def __str__(self) -> str:
        return without_secrets(self.location)

    @property
    def is_local(self) -> bool:
        return not is_url(self.location)

    def _remote(self, key: str = "") -> tuple[Any, str]:
        import fsspec

        try:
            # Other processes write here, so a remembered listing would be stale.
            files, root = fsspec.url_to_fs(self.location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot reach {self}: {error}. See the extras `s3` and `gcs`.") from None
        return files, f"{root}/{key}" if key else root

    def _retried(self, verb: str, action: Callable[[], Output], once: bool = False) -> Output:
        pauses = iter(() if once else PAUSES)
        while True:
            try:
                return action()
            except InputError:
                raise
            except Exception as error:  # Object stores' clients raise their own types, not only OSError.
                code = getattr(error, "errno", None)
                lasting = code in _LASTING or isinstance(error, PermissionError)
                if lasting or (pause := next(pauses, None)) is None:
                    full = " The disk is full: free some space." if code in disk.FULL else ""
                    raise RunError(without_secrets(f"Could not {verb} {self}: {error}.{full}")) from None
                time.sleep(pause)

    def read(self, key: str) -> bytes | None:
        """The file's bytes, or None if there is no such file."""

        def attempt() -> bytes | None:
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                if self.is_local:
                    return Path(self.location, key).read_bytes()
                files, path = self._remote(key)
                return files.cat_file(path)
            return None

        return self._retried("read", attempt)

    def read_spans(self, spans: Sequence[tuple[str, int, int]]) -> list[bytes] | None:
        """The bytes of each (key, start, end), or None if any are missing. A store is asked at once."""
        wanted = [span for span in spans if span[1] < span[2]]

        def locally() -> Generator[bytes, None, None]:
            for key, own in groupby(wanted, itemgetter(0)):
                with open(os.path.join(self.location, key), "rb", buffering=0) as file:
                    yield from (os.pread(file.fileno(), end - start, start) for _, start, end in own)

        def remotely() -> Generator[bytes, None, None]:
            (files, root), (keys, starts, ends) = self._remote(), zip(*wanted, strict=True)
            for part in files.cat_ranges([f"{root}/{key}" for key in keys], list(starts), list(ends)):
                if isinstance(part, Exception):
                    raise part
                yield part

        def attempt() -> list[bytes] | None:
            parts = locally() if self.is_local else remotely()
            with suppress(FileNotFoundError, NotADirectoryError), closing(parts):
                found = [next(parts) if start < end else b"" for _, start, end in spans]
                if sum(map(len, found)) == sum(end - start for _, start, end in spans):
                    return found
            return None

        return self._retried("read", attempt)

    def write(self, key: str, *parts: bytes | memoryview) -> None:
        """Put ``parts``, end to end, at ``key``. A reader sees the old file or the new, never a piece."""

        def remotely() -> None:
            files, path = self._remote(key)
            files.pipe_file(path, b"".join(parts))

        def locally() -> None:
            writing = disk.whole_file if self.syncs else disk.unsynced_file
            with writing(Path(self.location, key)) as scratch, scratch.open("wb") as file:
                file.writelines(parts)

        self._retried("write to", locally if self.is_local else remotely)

    def sync_files(self, keys: Iterable[str]) -> None:
        """Wait until the content of those that exist is on the disk. An object store needs no telling."""

        def sync(key: str) -> None:
            with suppress(FileNotFoundError):
                disk.sync(Path(self.location, key))

        for key in keys if self.is_local else ():
            self._retried("write to", partial(sync, key), once=True)  # A second sync would hide the loss.

    def sync_folders(self, keys: Iterable[str]) -> None:
        """Wait until it is on the disk which of those files exist."""
        self.sync_files({str(parent) for key in keys for parent in Path(key).parents})

    def sizes(self, prefix: str = "") -> dict[str, int]:
        """The size of each file below ``prefix``, by key."""

        def remotely() -> dict[str, int]:
            files, root = self._remote()
            found = files.find(f"{root}/{prefix}".rstrip("/"), detail=True)
            inside = {path: facts for path, facts in found.items() if path.startswith(f"{root}/")}
            return {path.removeprefix(f"{root}/"): facts["size"] for path, facts in inside.items()}

        def locally() -> dict[str, int]:
            found = {}
            for parent, _, names in os.walk(Path(self.location, prefix)):
                for path in (os.path.join(parent, name) for name in names):
                    with suppress(FileNotFoundError):  # A scratch file that a worker has since renamed.
                        found[os.path.relpath(path, self.location)] = os.lstat(path).st_size
            return found

        return self._retried("list", locally if self.is_local else remotely)

    def entries(self) -> list[str] | None:
        """The names at the top, without our scratch files; None if a file stands in the folder's place."""

        def attempt() -> list[str] | None:
            try:
                if self.is_local:
                    return os.listdir(self.location)
                files, root = self._remote()
                paths = [path.rstrip("/") for path in files.ls(root, detail=False)]
                if files.isfile(root):
                    return None
                return [path.removeprefix(f"{root}/") for path in paths if path != root]
            except FileNotFoundError:
                return []
            except NotADirectoryError:
                return None

        names = self._retried("list", attempt)
        return names and sorted(name for name in names if not disk.is_scratch(name) and name != MEASURING)

    def delete(self, keys: list[str]) -> None:
        """Delete those files, and the folders that they leave empty."""

        def remotely() -> None:
            files, root = self._remote()
            for key in keys:
                with suppress(FileNotFoundError):
                    files.rm_file(f"{root}/{key}")

        def locally() -> None:
            for key in keys:
                Path(self.location, key).unlink(missing_ok=True)
            for parent in sorted({p for key in keys for p in Path(key).parents[:-1]}, reverse=True):
                with suppress(OSError):
                    Path(self.location, parent).rmdir()

        self._retried("delete from", locally if self.is_local else remotely)

    def sweep(self) -> None:
        """Delete what killed writes left. A write that is still going on merely tries again."""
        if self.is_local:
            with suppress(RunError):  # The folder may be read-only by now.
                self.delete([key for key in self.sizes() if disk.is_scratch(os.path.basename(key))])

    def _nearest(self) -> Path:
        """The local folder, or the nearest above it that exists."""
        path = Path(self.location)
        return next(one for one in (path, *path.parents) if os.path.exists(one))

    def free(self) -> float:
        """The bytes that the disk has left. An object store has no end."""
        return shutil.disk_usage(self._nearest()).free if self.is_local else math.inf

    def may_write(self) -> bool:
        """An object store tells only when it is tried."""
        return not self.is_local or os.access(self._nearest(), os.R_OK | os.W_OK | os.X_OK)

    def check_room(self, needed: int, *replaced: str) -> None:
        """Refuse ``needed`` bytes that a local disk cannot hold, given that they replace those subfolders."""
        free = self.free()
        if (
            needed > free
            and (needed := needed - sum(sum(self.sizes(old).values()) for old in replaced)) > free
        ):
            raise InputError(
                f"The result needs {size(needed)} of disk, but {self} has {size(free)} free. "
                "Free some space, choose another --out, or take fewer --sources."
            )

    def locked(self) -> AbstractContextManager[None]:
        """Keep other runs out. Where locks do not reach, as in object stores, run ids keep two jobs apart."""
        return disk.locked(Path(self.location)) if self.is_local else nullcontext()
