"""Lists of gene names, and tables of facts about genes."""

import os
from typing import Any

import numpy as np

from gbp_dist.console import note
from gbp_dist.data.gene_features import GeneFeatures
from gbp_dist.data.names import Names, union, unique_names
from gbp_dist.errors import InputError
from gbp_dist.readers.cells import folded, unescaped
from gbp_dist.readers.files import File
from gbp_dist.readers.formats import is_frame, open_table
from gbp_dist.readers.gene_names import gene_names
from gbp_dist.readers.layout import split_rows
from gbp_dist.readers.limits import MAX_GENES, MAX_LINE_BYTES, check_count, check_memory
from gbp_dist.readers.text_table import checked_text

GENE_COLUMNS = (
    *("genename", "genenames", "genesymbol", "genesymbols", "symbol", "hgncsymbol", "featurename"),
    *("gene", "genes", "geneid", "geneids", "orf", "systematicname", "ensemblid", "ensemblgeneid", "feature"),
)
_HEADINGS = ("source", "sources", "perturbation", "perturbations", *GENE_COLUMNS, "name", "names", "x")


def read_names(source: Any) -> Names:
    """Each name once, from a file with one name a line or from an iterable.

    Blank lines, lines that start with # and a heading such as ``gene`` are skipped.
    """
    if not isinstance(source, str | os.PathLike) and not is_frame(source):
        return union(str(name).strip() for name in source)
    file = None if is_frame(source) else File.at(source)
    names = _lines(file) if file and file.format == "text" else None
    if names is None:
        table = open_table(file or source)
        column = (table.find(_HEADINGS) or table.columns)[0]
        if len(table.columns) > 1 and not table.find(_HEADINGS):
            raise InputError(
                f"{table.name} has the columns {table.listed(table.columns)}. "
                "Give one name a line, or call the column of names `gene`."
            )
        names = [table.header[column], *table.read([column]).text[0].values]
    where = file.name if file else "The DataFrame"
    if names and folded(names[0]) in _HEADINGS:
        names = names[1:]
    if not any(names):
        raise InputError(f"{where} has no names. Give one name a line.")
    check_count(where, len(set(names)), MAX_GENES, "names")
    return gene_names(union(map(unescaped, filter(None, names))), where)


def _lines(file: File) -> list[str] | None:
    """The names of a plain list; None if the file is a table."""
    content = file.read(MAX_LINE_BYTES + 1)
    checked_text(content, file.name)
    check_count(file.name, len(content), MAX_LINE_BYTES, "bytes")
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    lines = [line.replace("\t", ",").replace(";", ",") for line in lines if not line.lstrip().startswith("#")]
    check_count(file.name, max(map(len, lines), default=0), 100_000, "characters in a line")
    rows = [[cell for cell in row.cells if cell] for line in lines for row in split_rows([line], ",")]
    if len(rows) > 1 and any(len(cells) > 1 for cells in rows):
        return None
    return [cell for cells in rows for cell in cells]


def read_gene_features(source: Any) -> GeneFeatures:
    """A table with a row for each gene: its name, then numbers. An empty cell is a missing value."""
    if isinstance(source, GeneFeatures):
        return source
    table = open_table(source)
    words = table.text_columns()
    key = (table.find(GENE_COLUMNS) or words or table.columns)[0]
    others = [i for i in table.columns if i != key and (i in words or not table.header[i])]
    numbers = sorted(set(table.columns) - {key, *others})
    if not numbers:
        raise InputError(
            f"{table.name} has no column of numbers. Give gene names, then one column a feature."
        )
    n_rows = table.count_rows(MAX_GENES)
    check_count(table.name, n_rows, MAX_GENES, "genes")
    check_memory(table.name, 4 * n_rows * len(numbers), "Give fewer features.")
    (names,), values = table.read([key], numbers)
    if "" in names.values:
        raise InputError(f"{table.name} has a row with no gene name. Name or remove it.")
    if others:
        note(f"{table.name}: left out columns that are not features: {table.listed(others)}.")
    genes = unique_names(gene_names(names.names(), table.name), f"genes of {table.name}")
    return GeneFeatures(genes, np.where(np.isfinite(values), values, np.float32(np.nan)), table.origin)
