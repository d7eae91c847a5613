"""The rules that keep an output from destroying anything of the user's."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeGuard

from gbp_dist.errors import InputError, examples

Location = str | os.PathLike[str]

MANIFEST = ".gbp-dist.json"


def is_path(source: object) -> TypeGuard[Location]:
    """Whether ``source`` names a file or a URL, and is not an object in memory."""
    return isinstance(source, str | os.PathLike)


def path_of(source: object) -> str | None:
    """The file that ``source`` names, or that it was read from."""
    if is_path(source):
        return os.fspath(source)
    origin = getattr(source, "origin", None)
    return origin if isinstance(origin, str) else None  # A DataFrame may have a column of that name.


def is_url(location: Location) -> bool:
    """Whether fsspec, and not the local disk, serves ``location``."""
    return "://" in os.fspath(location) and not os.fspath(location).startswith("file://")


def without_secrets(text: str) -> str:
    """``text`` with the user, password and query cut from every URL in it."""
    text = re.sub(r"(?<=://)([^\s/:]*:(?!\d+/)\S*|[^\s/]*)@", "", text)
    text = re.sub(r"(?<=[\"'])[\w.%@-]+:(?!//)[^\s\"']+@", "", text)  # A client may quote the host alone.
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*", r"\1", text)


def _canonical(location: Location) -> Path:
    text = os.fspath(location)
    return Path(without_secrets(text)) if is_url(text) else local_path(text).resolve()


def local_path(out: Location) -> Path:
    """``out`` as a path on this machine."""
    if is_url(out):
        raise InputError(f"{without_secrets(os.fspath(out))} is a URL; give a local path for this output.")
    return Path(os.fspath(out).removeprefix("file://")).expanduser()


def refuse_overlap(out: Location, inputs: Iterable[Location | None]) -> None:
    """Refuse an output that is an input, holds one, or lies inside one."""
    target = _canonical(out)
    for source in (_canonical(location) for location in inputs if location is not None):
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"The output {target} overlaps the input {source}. Choose another --out.")


def check_file(out: Location, inputs: Iterable[Location | None], overwrite: bool) -> Path:
    """Check, before any work, that the file ``out`` may be written."""
    path = local_path(out)
    refuse_overlap(path, inputs)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out a file name.")
    if path.is_file() and not overwrite:
        raise InputError(f"{path} exists. Choose another --out, or add --overwrite to replace it.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file, with the same ending, that becomes ``path`` only if the block succeeds."""
    if path.exists() and not path.is_file():  # A device or a pipe, such as /dev/stdout.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file whole, or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


class OutputFolder:
    """A folder that one command fills. It lists what was written, so that only that is ever deleted.

    Making one checks the folder and changes nothing. ``clear`` deletes the earlier output, so call it
    after every other check; ``path_for`` then gives the place for each new file.
    """

    def __init__(
        self, out: Location, command: str, inputs: Iterable[Location | None], overwrite: bool
    ) -> None:
        self.path, self._command = local_path(out), command
        refuse_overlap(self.path, inputs)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a new or empty folder.")
        manifest = self.path / MANIFEST
        listed = json.loads(manifest.read_text()) if manifest.exists() else {}
        self._written: list[str] = listed["files"] if listed.get("command") == command else []
        present = sorted(entry.name for entry in self.path.glob("*"))
        if present and listed.get("command") != command:
            raise InputError(
                f"{self.path} holds files that `gbp-dist {command}` did not write ({examples(present)}). "
                "Give --out a new or empty folder."
            )
        if present and not overwrite:
            raise InputError(
                f"{self.path} holds an earlier output. Choose another --out, or add --overwrite."
            )

    def clear(self) -> None:
        """Delete what this command wrote here before, and nothing else."""
        root = self.path.resolve()
        for path in (root / name for name in self._written):
            if root not in path.resolve().parents:
                continue
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            for parent in path.parents[: len(path.relative_to(root).parts) - 1]:
                if parent.is_dir() and not any(parent.iterdir()):
                    parent.rmdir()
        self._written = []
        self._save()

    def path_for(self, name: str) -> Path:
        """Record ``name``, a file or a whole folder, as ours, and give its path."""
        path = self.path / name
        if name not in self._written:
            if path.exists():
                raise InputError(f"{path} was not written by gbp-dist. Move it, or choose another --out.")
            self._written.append(name)
            self._save()
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _save(self) -> None:
        write_text(self.path / MANIFEST, json.dumps({"command": self._command, "files": self._written}))
