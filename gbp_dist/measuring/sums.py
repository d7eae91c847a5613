"""The pass over a screen: tasks over runs of samples, in the file's order, whose sums add up.

The runs depend on the screen alone and are merged in order, so every engine gives the same bits.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import sparse

from gbp_dist.data.names import Index, frozen
from gbp_dist.data.scale import AS_IS, Scale
from gbp_dist.data.screen import LazyRows, Matrix, Screen, as_matrix, scan
from gbp_dist.measuring.shares import Floats, as_counts, given_totals, row_pointers, stored

BLOCK_BYTES = 80_000_000
"""What a task needs besides its sums: a block of the file, and that block on another scale."""
_PRECISE_UP_TO = 1 << 21
_SAMPLES_A_GROUP = 12
"""In a task, so that merging its sums costs little beside reading its samples."""
_LEAST_TASK_VALUES, _ALWAYS_WORTH = 1 << 27, 16
_NO_COLUMNS = frozen(np.empty(0, np.int32))

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Pass:
    """What the tasks share. ``groups`` has a row for each sample, and ``kept`` are samples to hand back."""

    values: Matrix | LazyRows
    scale: Scale
    given: Floats | None
    groups: np.ndarray
    kept: Index

    @classmethod
    def of(cls, screen: Screen, groups: Index, kept: Index | None = None) -> "Pass":
        kept = np.empty(0, np.intp) if kept is None else kept
        return cls(screen.values, screen.scale or AS_IS, given_totals(screen), groups.astype(np.int32), kept)

    @property
    def shape(self) -> tuple[int, int, int]:
        return int(self.groups.max(initial=-1)) + 1, self.values.shape[1], 2

    @property
    def dtype(self) -> np.dtype:
        """Values far from zero, such as log intensities, would lose their spread in float32."""
        small = self.shape[0] * self.shape[1] <= _PRECISE_UP_TO
        return np.dtype(np.float64 if small or not self.scale.shares else np.float32)

    @property
    def sum_bytes(self) -> int:
        return int(np.prod(self.shape)) * self.dtype.itemsize

    @property
    def runs(self) -> list[tuple[int, int]]:
        """A power of two of them, which suits most counts of workers."""
        (n_samples, n_genes), n_groups = self.values.shape, self.shape[0]
        most = max(n_samples // max(_SAMPLES_A_GROUP * n_groups, _LEAST_TASK_VALUES // n_genes, 1), 1)
        # Sums are merged one at a time, so past this more tasks would lengthen the pass on any cluster.
        most = min(most, max(math.isqrt(2 * n_samples // max(n_groups, 1)), _ALWAYS_WORTH))
        edges = np.linspace(0, n_samples, (1 << (most.bit_length() - 1)) + 1).astype(int).tolist()
        return list(pairwise(edges))


def _columns(block: Matrix) -> np.ndarray:
    if isinstance(block, np.ndarray):
        return _NO_COLUMNS
    return frozen(block.indices.astype(np.int32, copy=False))


def sum_run(job: Pass, run: tuple[int, int]) -> Arrays:
    """The sums of one run of samples, their depths and checksums, and the counts of those that are kept."""
    from gbp_dist.measuring.kernels import add_rows, has_repeats

    sums, (start, end) = np.zeros(job.shape, job.dtype), run
    depths, checksums = np.empty(end - start), np.empty(end - start, np.uint64)
    # Of counts, y (y - 1) leaves out the noise of counting, which would swamp a rare gene's dispersion.
    less = float(job.scale.counted)
    kept = [sparse.csr_array((0, job.shape[1]), dtype=np.float32)]
    for rows, block in scan(job.values, start, end):
        here = slice(rows.start - start, rows.stop - start)
        if sparse.issparse(block) and has_repeats(row_pointers(block), _columns(block), block.shape[1]):
            block = as_matrix(block)  # Such entries stand for their sum, whose square is wanted.
        counts, depths[here] = as_counts(block, job.scale, None if job.given is None else job.given[rows])
        pointers, values, groups = row_pointers(counts), frozen(stored(counts)), frozen(job.groups[rows])
        add_rows(
            pointers,
            _columns(counts),
            values,
            depths[here],
            less,
            groups,
            sums.reshape(len(sums), -1),
            checksums[here],
        )
        if len(wanted := job.kept[slice(*np.searchsorted(job.kept, (rows.start, rows.stop)))]):
            kept.append(sparse.csr_array(counts[wanted - rows.start]))
    held = sparse.vstack(kept, format="csr")
    return {
        "sums": sums,
        "depths": depths,
        "checksums": checksums,
        "kept values": held.data,
        "kept columns": held.indices.astype(np.int32, copy=False),
        "kept lengths": np.diff(held.indptr).astype(np.int64),
    }


@dataclass(eq=False)
class Sums:
    """The outputs of the first ``done`` runs, merged.

    ``arrays`` is all that a later process needs to go on.
    """

    arrays: Arrays = field(default_factory=dict)
    done: int = 0
    whole: bool = True
    """False while an output is half merged."""

    def add(self, output: Arrays) -> None:
        """``output`` is emptied, since whoever still holds it would keep its arrays in memory."""
        self.whole = False
        for name, part in output.items():
            if name not in self.arrays:
                self.arrays[name] = np.require(part, requirements="W")
            elif name == "sums":
                self.arrays[name] += part
            else:
                self.arrays[name] = np.concatenate([self.arrays[name], part])
        self.done, self.whole = self.done + 1, True
        output.clear()

    @classmethod
    def of(cls, outputs: Iterable[Arrays]) -> "Sums":
        sums = cls()
        for output in outputs:
            sums.add(output)
        return sums

    @property
    def values(self) -> np.ndarray:
        """Groups x genes x 2: the sums of y, and of y^2 / depth; or of y (y - 1) / depth, for counts."""
        return self.arrays["sums"]

    @property
    def depths(self) -> Floats:
        return self.arrays["depths"]

    @property
    def kept(self) -> sparse.csr_array:
        parts = self.arrays["kept values"], self.arrays["kept columns"]
        pointers = np.append(0, np.cumsum(self.arrays["kept lengths"])).astype(np.int32)
        return sparse.csr_array((*parts, pointers), (len(pointers) - 1, self.values.shape[1]))


def serially(job: Pass) -> Iterator[Arrays]:
    return (sum_run(job, run) for run in job.runs)
