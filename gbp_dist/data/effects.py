"""Which way, and how far, each source moved each target."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.names import Index, Names, as_names, positions

Statistic = Literal["log2fc", "se", "log10_pvalue", "log10_fdr"]
"""The last two are logarithms because float32 ends at 1e-45, and the p-values of many cells do not."""
SIZES: tuple[Statistic, ...] = ("log2fc", "se")
"""The statistics that methods learn from, and that they are judged by."""


def _part(values: np.ndarray, rows: Index, columns: Index) -> np.ndarray:
    whole_rows = np.array_equal(columns, np.arange(values.shape[1]))
    return values[rows] if whole_rows else values[np.ix_(rows, columns)]


@dataclass(frozen=True, eq=False)
class Effects:
    """Sources x targets, under names of their own, so that labels with many more names cost no more.

    ``signs`` is int8: 1 or -1 at each yes whose direction is known. ``statistics`` are float32 arrays, with
    NaN for unknown. A list that gives only signs has none.
    """

    sources: Names
    targets: Names
    signs: sparse.csr_array
    statistics: Mapping[Statistic, NDArray[np.float32]] = field(default_factory=dict)

    def within(self, sources: Iterable[str], targets: Iterable[str]) -> "Effects":
        """Those of these names alone. Nothing is copied if that is all."""
        rows, columns = (
            np.flatnonzero(positions(own, kept) >= 0)
            for own, kept in ((self.sources, sources), (self.targets, targets))
        )
        if (len(rows), len(columns)) == self.signs.shape:
            return self
        return Effects(
            as_names(self.sources[rows]),
            as_names(self.targets[columns]),
            self.signs[rows][:, columns],
            {name: _part(values, rows, columns) for name, values in self.statistics.items()},
        )

    def hiding(self, hidden: NDArray[np.bool_]) -> "Effects":
        """Nothing is known at ``hidden``, a mask of sources x targets."""
        signs = self.signs.tocoo(copy=True)
        signs.data[hidden[signs.row, signs.col]] = 0
        signs.eliminate_zeros()
        statistics = {name: np.where(hidden, np.nan, values) for name, values in self.statistics.items()}
        return Effects(self.sources, self.targets, signs.tocsr(), statistics)

    def sign_block(self, sources: Iterable[str], targets: Iterable[str]) -> sparse.csr_array:
        """The signs of any pairs, by name."""
        padded = self.signs.copy()
        padded.resize(len(self.sources) + 1, len(self.targets) + 1)
        return padded[positions(sources, self.sources)][:, positions(targets, self.targets)]

    def block(
        self, sources: Iterable[str], targets: Iterable[str], statistic: Statistic = "log2fc"
    ) -> NDArray[np.float32]:
        """A new array of one statistic for any pairs, by name. What is absent is NaN."""
        rows = positions(sources, self.sources)
        columns = (
            np.arange(len(self.targets)) if targets is self.targets else positions(targets, self.targets)
        )
        if statistic not in self.statistics or not self.statistics[statistic].size:
            return np.full((len(rows), len(columns)), np.nan, np.float32)
        values = _part(self.statistics[statistic], rows, columns)
        values[rows < 0] = values[:, columns < 0] = np.nan
        return values
