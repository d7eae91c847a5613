"""A screen: expression values, and for each sample the gene that was perturbed."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.blocks import row_slices
from gbp_dist.data.names import (
    Index,
    Names,
    among,
    as_names,
    frozen,
    names_at,
    positions,
    union,
    unique_names,
)
from gbp_dist.data.responses import Responses
from gbp_dist.data.scale import Scale
from gbp_dist.errors import InputError, counted, examples, nearest

CONTROL = "control"
_BLOCK_CELLS, _SCAN_CELLS = 1 << 24, 1 << 21

Matrix: TypeAlias = np.ndarray | sparse.csr_array
Columns: TypeAlias = dict[str, Any]


def _as_columns(given: Mapping[str, Any] | None, length: int, what: str) -> Columns:
    """``given`` may be a DataFrame."""
    columns = {}
    for name, column in () if given is None else given.items():
        column = getattr(column, "array", column)
        columns[str(name)] = column if hasattr(column, "categories") else np.asarray(column)
        if len(column) != length:
            raise InputError(f"The annotation {name} has {len(column):,} values for {counted(length, what)}.")
    return columns


def _at(columns: Columns, index: Index) -> Columns:
    return {name: column[index] for name, column in columns.items()}


def as_matrix(values: Any) -> Matrix:
    """Float32 values: a C-ordered array, or canonical CSR where they came sparse."""
    if hasattr(values, "filled"):  # A masked value is a missing one.
        values = values.astype(np.float32).filled(np.nan)
    if not sparse.issparse(values):
        return frozen(np.ascontiguousarray(values, dtype=np.float32))
    matrix = sparse.csr_array(values, dtype=np.float32)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def dense(matrix: Matrix) -> np.ndarray:
    """``matrix`` as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class LazyRows:
    """Values that stay in their file. ``read`` is picklable, and takes row numbers in any order."""

    read: Callable[[Index], Matrix]
    rows: Index
    n_genes: int
    n_bytes: int | None = None
    """What these rows would take in memory, where that is less than a dense array."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.n_genes

    def __getitem__(self, index: Index) -> "LazyRows":
        rows = self.rows[index]
        return replace(
            self, rows=rows, n_bytes=self.n_bytes and self.n_bytes * len(rows) // max(len(self.rows), 1)
        )

    def load(self) -> Matrix:
        return as_matrix(self.read(self.rows))

    def identity(self) -> str | None:
        return self.read.identity() if isinstance(self.read, StoredReader) else None


class StoredReader(ABC):
    """The ``read`` of a file that can be kept open for a pass."""

    @abstractmethod
    def __call__(self, rows: Index) -> Matrix: ...

    @abstractmethod
    def scan(self, rows: Index) -> Iterator[Matrix]:
        """Those ascending rows, in blocks that suit the file. A sparse one need not be canonical."""

    @abstractmethod
    def identity(self) -> str | None:
        """Changes when the file does, and costs no pass. None where nothing tells."""


def bytes_of(values: Matrix | LazyRows) -> int:
    """What the values take in memory, or would."""
    if isinstance(values, LazyRows):
        return values.n_bytes or 4 * values.shape[0] * values.shape[1]
    return values.nbytes if isinstance(values, np.ndarray) else 8 * values.nnz


def read_rows(values: Matrix | LazyRows, rows: Index) -> Matrix:
    """Those rows, in memory."""
    return values[rows].load() if isinstance(values, LazyRows) else values[rows]


def _view(matrix: Matrix, rows: slice) -> Matrix:
    """Consecutive rows, with no copy of their values."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows]
    pointers = matrix.indptr[rows.start : rows.stop + 1]
    # SciPy's constructor would copy a view that is under half of its base.
    view = sparse.csr_array((len(pointers) - 1, matrix.shape[1]), dtype=matrix.dtype)
    span = slice(pointers[0], pointers[-1])
    view.data, view.indices, view.indptr = matrix.data[span], matrix.indices[span], pointers - pointers[0]
    return view


def scan(values: Matrix | LazyRows, start: int, end: int) -> Iterator[tuple[slice, Matrix]]:
    """The samples from ``start`` to ``end``, a few megabytes at a time, at the least cost to their file."""
    blocks: Iterable[Matrix]
    width = bytes_of(values) // (4 * max(values.shape[0], 1))
    runs = (slice(start + run.start, start + run.stop) for run in row_slices(end - start, width, _SCAN_CELLS))
    if not isinstance(values, LazyRows):
        blocks = (_view(values, run) for run in runs)
    elif isinstance(values.read, StoredReader) and (np.diff(values.rows[start:end]) > 0).all():
        blocks = values.read.scan(values.rows[start:end])
    else:
        blocks = (as_matrix(values.read(values.rows[run])) for run in runs)
    done = start
    for block in blocks:
        yield slice(done, done := done + block.shape[0]), block


def stacked_rows(blocks: Sequence[Matrix]) -> Matrix:
    """The blocks as one matrix, which is sparse if any of them is."""
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks)
    return sparse.vstack(list(map(sparse.csr_array, blocks)), format="csr")


def _columns(matrix: Matrix, columns: Index) -> Matrix:
    return matrix.take(columns, axis=1) if isinstance(matrix, np.ndarray) else matrix[:, columns]


@dataclass(frozen=True, eq=False)
class _SomeColumns(StoredReader):
    """A file gives whole rows, which may not fit in memory although these columns do."""

    stored: LazyRows
    columns: Index

    def __call__(self, rows: Index) -> Matrix:
        return stacked_rows(list(self.scan(rows)) or [_columns(self.stored[rows].load(), self.columns)])

    def scan(self, rows: Index) -> Iterator[Matrix]:
        return (_columns(block, self.columns) for _, block in scan(self.stored[rows], 0, len(rows)))

    def identity(self) -> str | None:
        inner = self.stored.identity()
        return inner and f"{inner} {zlib.crc32(self.stored.rows.tobytes() + self.columns.tobytes())}"


def some_columns(values: Matrix | LazyRows, columns: Index) -> Matrix | LazyRows:
    """Values that are in a file stay there."""
    if not isinstance(values, LazyRows):
        return _columns(values, columns)
    n_bytes = values.n_bytes and min(values.n_bytes, 8 * values.shape[0] * len(columns))
    return LazyRows(_SomeColumns(values, columns), np.arange(values.shape[0]), len(columns), n_bytes)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Screen:
    """Expression values, samples x genes. Dense values may be NaN or infinite.

    ``perturbations`` names, for each sample, the gene perturbed or ``"control"``. That gene need not be
    among ``genes``. With ``ratios`` the values are log2 ratios to a reference, so controls are optional.
    ``origin`` is the file that was read, and ``notes`` say what the reader understood and left out.
    ``annotations`` has the file's other columns, a value a sample, and ``gene_annotations`` a value a gene.
    Each column is a NumPy array or a pandas Categorical.

    ``read_screen`` settles ``scale``, and ``total``: the annotation that holds the depth, if one is needed.
    ``batch`` and ``unit`` name annotations, or are None for the usual ones. ``responses`` are those of these
    very samples, where a pass has measured them.
    """

    values: Matrix | LazyRows
    genes: Names
    perturbations: Names
    samples: Names
    ratios: bool
    origin: str | None
    notes: tuple[str, ...]
    annotations: Columns
    gene_annotations: Columns
    scale: Scale | None
    total: str | None
    batch: tuple[str, ...] | None
    unit: tuple[str, ...] | None
    responses: Responses | None

    def __init__(
        self,
        values: object,
        genes: Iterable[object],
        perturbations: Iterable[object],
        samples: Iterable[object] | None = None,
        ratios: bool = False,
        origin: str | None = None,
        notes: Iterable[str] = (),
        annotations: Mapping[str, Any] | None = None,
        gene_annotations: Mapping[str, Any] | None = None,
        scale: Scale | None = None,
        total: str | None = None,
        batch: tuple[str, ...] | None = None,
        unit: tuple[str, ...] | None = None,
        responses: Responses | None = None,
    ) -> None:
        perturbed = as_names(perturbations)
        vars(self).update(
            values=values if isinstance(values, LazyRows) else as_matrix(values),
            genes=unique_names(genes, "genes"),
            perturbations=perturbed,
            samples=as_names((f"s{i + 1}" for i in range(len(perturbed))) if samples is None else samples),
            ratios=ratios,
            origin=origin,
            notes=tuple(notes),
            scale=scale,
            total=total,
            batch=batch,
            unit=unit,
            responses=responses,
        )
        vars(self).update(
            annotations=_as_columns(annotations, self.shape[0], "sample"),
            gene_annotations=_as_columns(gene_annotations, self.shape[1], "gene"),
        )
        if self.values.shape != self.shape or len(self.samples) != len(perturbed):
            raise InputError(
                f"The values have shape {self.values.shape}, but there are {len(perturbed):,} perturbation "
                f"entries, {len(self.samples):,} samples and {len(self.genes):,} genes. Give samples x genes."
            )

    def __repr__(self) -> str:
        return (
            f"Screen({self.shape[0]:,} samples x {self.shape[1]:,} genes, "
            f"{len(self.controls):,} controls, {len(self.sources):,} perturbed genes)"
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.perturbations), len(self.genes)

    @cached_property
    def controls(self) -> Index:
        """The rows of the control samples."""
        return np.flatnonzero(self.perturbations == CONTROL)

    @cached_property
    def sources(self) -> Names:
        """The perturbed genes, in order of first appearance."""
        return union(self.perturbations[self.perturbations != CONTROL])

    @property
    def n_bytes(self) -> int:
        return bytes_of(self.values)

    @cached_property
    def owners(self) -> Index:
        """Each sample's place in ``sources``, or -1 for a control."""
        return positions(self.perturbations, self.sources)

    @cached_property
    def groups(self) -> dict[str, Index]:
        """The rows of each perturbed gene's samples."""
        codes = self.owners
        ends = np.cumsum(np.bincount(codes + 1))[:-1]
        return dict(zip(self.sources, np.split(np.argsort(codes, kind="stable"), ends)[1:], strict=True))

    def read(self, rows: Index | slice = slice(None)) -> Matrix:
        """The values of those samples, in memory; sparse if the screen is."""
        if isinstance(self.values, LazyRows):
            return as_matrix(self.values.read(self.values.rows[rows]))
        return self.values if isinstance(rows, slice) and rows == slice(None) else self.values[rows]

    def blocks(self, cells: int = _BLOCK_CELLS) -> Iterator[tuple[slice, Matrix]]:
        """All samples in order, about ``cells`` values at a time."""
        for rows in row_slices(*self.shape, cells):
            yield rows, self.read(rows)

    def take(self, rows: Index | NDArray[np.bool_]) -> "Screen":
        """The screen of those samples alone. ``rows`` holds their numbers, or is a mask."""
        every = np.arange(self.shape[0])
        rows = every[rows]
        if np.array_equal(rows, every):
            return self
        return replace(
            self,
            values=self.values[rows],
            perturbations=names_at(self.perturbations, rows),
            samples=names_at(self.samples, rows),
            annotations=_at(self.annotations, rows),
            responses=None,
        )

    def keep(self, sources: Iterable[str]) -> "Screen":
        """The screen of the controls and the samples that perturb one of ``sources``."""
        chosen = among(sources, union(CONTROL, self.sources), "the perturbations of this screen")
        wanted = np.append(positions(self.sources, chosen) >= 0, True)
        kept = self.take(wanted[self.owners])
        if self.responses is None or kept is self:
            return kept
        return replace(kept, responses=self.responses.within(kept.sources))

    def select(self, genes: Iterable[str]) -> "Screen":
        """The screen of those measured genes, in that order, with every sample."""
        names = unique_names(genes, "genes")
        if not len(names):
            raise InputError("No gene was selected. Give at least one.")
        columns = positions(names, self.genes)
        if len(absent := names[columns < 0]):
            raise InputError(
                f"The screen does not measure {examples(absent)}.{nearest(absent[0], self.genes)}"
            )
        values = some_columns(self.values, columns)
        return replace(
            self,
            values=values,
            genes=names,
            gene_annotations=_at(self.gene_annotations, columns),
            responses=None,
        )
