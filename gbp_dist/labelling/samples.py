"""Read sets of a screen's samples on the rules' scale, a few sets at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gbp_dist.data.blocks import runs
from gbp_dist.data.names import Index
from gbp_dist.data.screen import LazyRows, Matrix, bytes_of, read_rows
from gbp_dist.labelling.base import Batched
from gbp_dist.measuring.shares import Logs


@dataclass(frozen=True, eq=False)
class Samples:
    """``batch`` has each sample's, and ``logs`` puts shares on the rules' scale.

    ``values`` are those of the ascending rows ``held``, or of every sample.
    """

    values: Matrix | LazyRows
    batch: Index
    logs: Logs | None
    held: Index | None = None

    @property
    def in_file(self) -> bool:
        return isinstance(self.values, LazyRows)

    @property
    def row_bytes(self) -> float:
        return bytes_of(self.values) / max(self.values.shape[0], 1)

    def holding(self, sets: Sequence[Index]) -> "Samples":
        """With those samples in memory, from one read in their file's order."""
        if not isinstance(self.values, LazyRows):
            return self
        rows = np.sort(np.concatenate([np.empty(0, np.intp), *sets]))
        return replace(self, values=self.values[rows].load(), held=rows)

    def __getitem__(self, rows: Index) -> Batched:
        values = read_rows(self.values, rows if self.held is None else np.searchsorted(self.held, rows))
        return Batched(values if self.logs is None else self.logs.for_rules(values, rows), self.batch[rows])

    def in_turns(self, sets: Sequence[Index], most_bytes: float) -> Iterator[tuple[Index, "Samples"]]:
        """Runs of the sets, each with its samples in memory."""
        sizes = np.array([len(rows) for rows in sets])
        for run in runs(sizes * self.row_bytes * self.in_file, most_bytes):
            yield run, self.holding([sets[i] for i in run])
