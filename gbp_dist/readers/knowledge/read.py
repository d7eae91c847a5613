"""Read whatever was given as knowledge: a file, a folder of them, an organism or a table in memory."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from gbp_dist.console import quietly
from gbp_dist.data.knowledge import GeneFacts
from gbp_dist.data.synonyms import NameTable
from gbp_dist.errors import InputError
from gbp_dist.outputs import is_path, is_url, local_path, without_secrets
from gbp_dist.readers.files import File, reading
from gbp_dist.readers.knowledge.compact import ENDING, read_compact
from gbp_dist.readers.knowledge.downloading import TAXA, cached, taxon_of
from gbp_dist.readers.knowledge.gene_sets import read_gmt
from gbp_dist.readers.knowledge.string_files import CREDIT, Kind, read_string, string_kind
from gbp_dist.readers.knowledge.tables import feature_table, read_table
from gbp_dist.readers.tables.formats import is_frame, open_table

_ENDINGS = re.compile(r"(\.(gmt|tsv|csv|txt|tab|parquet|xlsx|h5ad|zarr))?(\.(gz|xz|bz2))?$", re.IGNORECASE)
_NOT_DATA = re.compile(r"^([._~]|readme|licen[cs]e|citation)|\.(md|html|pdf|json|md5|sha256)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Read:
    """What one option gave, under its own gene names, and whom its licence asks us to name."""

    option: str
    contents: list[GeneFacts | NameTable]
    credit: str | None = None


def shown(option: str, given: Any) -> str:
    """An option with its value, for a message."""
    named = is_path(given) or isinstance(given, int)
    return f"{option} {without_secrets(str(given)) if named else f'(the {type(given).__name__})'}"


def short_name(source: Any, otherwise: str) -> str:
    """A file's name without its folder and endings."""
    if not isinstance(source, File):
        return otherwise
    return _ENDINGS.sub("", PurePath(source.name.partition("?")[0]).name) or otherwise


def _is_gmt(file: File) -> bool:
    if ".gmt" in PurePath(file.name.lower()).suffixes:
        return True
    # Enrichr's end in .txt. A table's header would name its second column.
    first = file.read(1 << 12).partition(b"\n")[0].split(b"\t") if file.format == "text" else []
    return len(first) > 2 and bool(first[0] and first[2].strip()) and (not first[1] or b"://" in first[1])


def _files_in(folder: File) -> list[File]:
    with reading(folder.name):
        system, place = folder.remote
        entries = [
            entry["name"] for entry in system.ls(place, detail=True) if not system.isdir(entry["name"])
        ]
    names = sorted(name for entry in entries if not _NOT_DATA.search(name := PurePath(entry).name))
    if not names:
        raise InputError(f"{folder.name} holds no file of knowledge. Give the folder that the files are in.")
    return [
        File(f"{folder.location.rstrip('/')}/{name}", f"{folder.name.rstrip('/')}/{name}") for name in names
    ]


def _files(source: Any) -> list[File]:
    """A path that exists is never taken for an organism."""
    if (taxon := taxon_of(source)) is not None and not os.path.exists(str(source)):
        return [File.at(cached(taxon))]
    word = isinstance(source, str) and source.replace(" ", "").isalpha()
    file = File.at(source, f" For an organism, give {', '.join(TAXA)} or an NCBI taxon id." if word else "")
    return _files_in(file) if file.format == "zarr" else [file]


def check_paths(knowledge: Iterable[Any], others: Iterable[Any]) -> None:
    """Refuse those that name no local file, nor in ``knowledge`` an organism. Nothing is read."""

    def absent(sources: Iterable[Any]) -> list[Any]:
        return [
            one for one in filter(is_path, sources) if not is_url(one) and not os.path.exists(local_path(one))
        ]

    for source in absent(knowledge):
        if taxon_of(source) is None:
            _files(source)
    for source in absent(others):
        File.at(source)


def _read_file(file: File) -> GeneFacts | NameTable:
    name = short_name(file, "knowledge")
    return read_gmt(file, name) if _is_gmt(file) else read_table(open_table(file), name)


def read_knowledge(sources: Iterable[Any]) -> list[Read]:
    """Every ``--knowledge``. STRING's files are read together and come last, however they were given."""
    reads, downloaded = [], []
    string: dict[Kind, File] = {}
    for source in sources:
        option, contents = shown("--knowledge", source), list[GeneFacts | NameTable]()
        if isinstance(source, GeneFacts):
            contents.append(source)
        elif is_frame(source):
            content = read_table(open_table(source), "")
            contents.append(replace(content, name=content.kind))
        for file in () if contents else _files(source):
            if file.name.endswith(ENDING):
                downloaded.append(Read(option, *read_compact(file)))
            elif (kind := string_kind(file)) is None:
                contents.append(_read_file(file))
            elif string.setdefault(kind, file) is not file:
                raise InputError(f"{string[kind].name} and {file.name} are both STRING's {kind}. Give one.")
        reads += [Read(option, contents)] if contents else []
    if string:
        names = ", ".join(file.name for file in string.values())
        lacking = "" if string.keys() & {"info", "aliases"} else " (without STRING's file protein.info)"
        downloaded.append(Read(f"--knowledge {names}{lacking}", read_string(string), CREDIT))
    return reads + downloaded


def read_gene_features(source: Any, *, quiet: bool = False) -> GeneFacts:
    """A table with a row for each gene: its name, then numbers."""
    with quietly(quiet):
        return source if isinstance(source, GeneFacts) else feature_table(open_table(source), "features")
