"""Files on a local disk that survive a kill, a power cut and a second writer."""

import errno
import fcntl
import os
import re
import shutil
import socket
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from gbp_dist.errors import InputError

PARTIAL = ".partial-"
FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# The host, then the process. Earlier releases wrote only random digits.
_SCRATCH = re.compile(rf"{re.escape(PARTIAL)}(?:[0-9a-f]{{32}}|([0-9a-f]{{8}})-(?:(\d{{1,7}})-)?.+)")
_ABANDONED_SECONDS = 24 * 3600


def _host() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def is_scratch(name: str) -> bool:
    """Whether a file of this name is a write of ours that has not ended."""
    return _SCRATCH.fullmatch(name) is not None


def _has_ended(process: int) -> bool:
    import psutil

    return not psutil.pid_exists(process)


def remove_abandoned(folder: Path) -> None:
    """Delete the scratch files in ``folder`` whose writer has ended here, or has been silent for a day."""
    with suppress(OSError):
        for match in filter(None, map(_SCRATCH.fullmatch, os.listdir(folder))):
            path = folder / match[0]
            with suppress(OSError):  # It has been renamed since, or is another user's.
                ended = match[1] == _host() and match[2] and _has_ended(int(match[2]))
                if ended or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


def temporary_folder() -> str:
    """A new folder in ``TMPDIR``. Those that killed processes of this host have left there are deleted."""
    prefix = f"gbp-dist-copy-{_host()}-"
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        process = folder.name.removeprefix(prefix).partition("-")[0]
        if process.isdecimal() and _has_ended(int(process)):
            shutil.rmtree(folder, ignore_errors=True)
    return tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-")


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's names, are on the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:  # A folder may let us write and not read.
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network disks cannot sync a folder.
            raise
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> list[Path]:
    """Make ``path`` and any missing parents, and give those made, innermost first."""
    made = list(takewhile(lambda folder: not folder.exists(), (path, *path.parents)))
    path.mkdir(parents=True, exist_ok=True)
    for folder in made:
        sync(folder.parent)
    return made


@contextmanager
def unsynced_file(path: Path) -> Iterator[Path]:
    """A scratch file, with the same ending, that becomes ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{_host()}-{os.getpid()}-{uuid.uuid4().hex[:8]}-{path.name[-50:]}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """As ``unsynced_file``; but a power cut leaves the old file or the new, and afterwards only the new."""
    make_folder(path.parent)
    with unsynced_file(path) as scratch:
        yield scratch
        sync(scratch)
    sync(path.parent)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of ``folder``, which is made if need be, and removed again if it stays empty.

    The system frees the lock however this process ends. On a network disk it may hold on one host alone.
    """
    try:
        made = make_folder(folder)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another --out."
        ) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(f"Another run is writing {folder}. Wait for it, or choose another --out.") from None
    except OSError:
        pass
    try:
        yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        os.close(descriptor)
