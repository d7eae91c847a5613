"""From values on any scale to counts with a depth, and from those to logs that owe nothing to the depth."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbp_dist.data.columns import is_total_column
from gbp_dist.data.names import Index, frozen
from gbp_dist.data.scale import AS_IS, Scale
from gbp_dist.data.screen import LazyRows, Matrix, Screen, read_rows
from gbp_dist.errors import InputError

Floats = NDArray[np.float64]

SMALL_PANEL = 2000
"""Genes. The total of so few says little of a sample's depth, so the file's own total is preferred."""
_RUNS, _RUN_SAMPLES = 3, 48
_PLAIN = 0.03
"""A factor nearer to 1 than this is not told from it."""


def stored(block: Matrix) -> np.ndarray:
    """The values that ``block`` holds, as one row."""
    return block.reshape(-1) if isinstance(block, np.ndarray) else block.data


def with_values(block: Matrix, values: np.ndarray) -> Matrix:
    """``block``, with ``values`` in place of those that it holds."""
    if isinstance(block, np.ndarray):
        return values.reshape(block.shape)
    return sparse.csr_array((values, block.indices, block.indptr), block.shape)


def row_pointers(block: Matrix) -> Index:
    if isinstance(block, np.ndarray):
        return np.arange(block.shape[0] + 1) * block.shape[1]
    return block.indptr.astype(np.intp)


def totals(block: Matrix) -> Floats:
    """Each sample's sum, without its missing values."""
    from gbp_dist.measuring.kernels import row_totals

    sums = np.empty(block.shape[0])
    row_totals(row_pointers(block), frozen(stored(block)), sums)
    return sums


def unlogged(block: Matrix, base: float) -> Matrix:
    """x, from log(1 + x). A base of 0 leaves the values alone."""
    if not base:
        return block
    values = stored(block)
    with np.errstate(over="ignore"):
        return with_values(block, np.expm1(values if base == np.e else values * np.float32(np.log(base))))


def recovered(block: Matrix, copy: bool = True) -> tuple[Matrix, Floats, NDArray[np.bool_]]:
    """Scaled counts as the counts, with each sample's step and whether its values lay on those steps."""
    from gbp_dist.measuring.kernels import recover_counts

    values, steps, fits = stored(block), np.empty(block.shape[0]), np.empty(block.shape[0], bool)
    values = values.copy() if copy else values
    recover_counts(row_pointers(block), values, steps, fits)
    return with_values(block, values), steps, fits


def some_rows(n_samples: int) -> Index:
    """A few runs of samples from all over a screen, which cost a file few reads."""
    starts = np.linspace(0, max(n_samples - _RUN_SAMPLES, 0), _RUNS).astype(np.intp)
    return np.unique(starts[:, None] + np.arange(min(_RUN_SAMPLES, n_samples)))


def total_column(screen: Screen) -> str | None:
    """The annotation that gives each sample's depth, in a small panel that has one."""
    if screen.scale is None or not screen.scale.counted or screen.shape[1] > SMALL_PANEL:
        return None
    for name, column in screen.annotations.items():
        if is_total_column(name) and getattr(column.dtype, "kind", "O") in "iuf" and np.all(column > 0):
            rows = some_rows(screen.shape[0])
            counts, _ = as_counts(screen.read(rows), screen.scale, None)
            # In some files a column of this name counts only the guide's molecules.
            if np.mean(column[rows] >= totals(counts)) > 0.5:
                return name
    return None


def as_counts(block: Matrix, scale: Scale, given: Floats | None) -> tuple[Matrix, Floats]:
    """The block on a linear scale, and each sample's depth. ``given`` are the file's own totals."""
    if not scale.shares:
        return block, np.ones(block.shape[0])
    if (lowest := np.fmin.reduce(stored(block), initial=0)) < 0:
        raise InputError(
            f"The values were taken for {scale}, but one is {lowest:g}. Choose another --layer, or give "
            "--scale as-is."
        )
    block = unlogged(block, scale.base)
    if scale.stepped:
        block, steps, _ = recovered(block, copy=not scale.base)
        if given is None and scale.by_depth and block.shape[1] <= SMALL_PANEL:
            return block, np.divide(1, steps, out=np.zeros_like(steps), where=steps > 0)
    return block, totals(block) if given is None else given


def log_shares(counts: Matrix, depths: Floats, total: float) -> Matrix:
    """log(1 + total x / depth) for each count x."""
    scales = (total / np.where(depths > 0, depths, 1)).astype(np.float32)
    return with_values(counts, np.log1p(stored(counts) * np.repeat(scales, np.diff(row_pointers(counts)))))


def usual_total(depths: Floats) -> float:
    """The power of ten nearest the typical depth, at which the 1 of log(1 + x) is about one count."""
    return 10.0 ** round(float(np.log10(np.median(depths[depths > 0])))) if (depths > 0).any() else 1.0


def given_totals(screen: Screen) -> Floats | None:
    return None if screen.total is None else np.asarray(screen.annotations[screen.total], float)


@dataclass(frozen=True, eq=False)
class Logs:
    """Turns samples of shares into log(1 + x) at one ``total``. ``factors`` multiply the samples' depths."""

    scale: Scale
    given: Floats | None
    total: float
    factors: Floats | None = None

    def counts(self, block: Matrix, rows: Index) -> tuple[Matrix, Floats]:
        return as_counts(block, self.scale, None if self.given is None else self.given[rows])

    def __call__(self, block: Matrix, rows: Index) -> Matrix:
        counts, depths = self.counts(block, rows)
        return log_shares(counts, depths if self.factors is None else depths * self.factors[rows], self.total)

    def for_rules(self, block: Matrix, rows: Index) -> Matrix:
        """The same, but logs stay the user's own as far as they can."""
        if not self.scale.base:
            return self(block, rows)
        # Where all samples have one step, any factor would turn the ties with the controls into differences.
        if self.factors is None or (self.scale.stepped and not self.scale.by_depth):
            return block
        factors = np.where(abs(np.log(self.factors[rows])) < _PLAIN, 1, self.factors[rows])
        if (factors == 1).all():
            return block
        each = np.repeat(factors.astype(np.float32), np.diff(row_pointers(block)))
        divided = np.log1p(stored(unlogged(block, self.scale.base)) / each) / np.float32(
            np.log(self.scale.base)
        )
        return with_values(block, np.where(each == 1, stored(block), divided))


def _read_logs(values: Matrix | LazyRows, logs: Logs, rows: Index) -> Matrix:
    return logs(read_rows(values, rows), rows)


def as_logs(screen: Screen, total: float | None = None) -> Screen:
    """Shares as log(1 + x) at one ``total``, worked out as they are read. Other values stay as they are."""
    if screen.scale is None or not screen.scale.shares:
        return screen
    logs, some = Logs(screen.scale, given_totals(screen), 1.0), some_rows(screen.shape[0])
    logs = replace(logs, total=total or usual_total(logs.counts(screen.read(some), some)[1]))
    values = LazyRows(
        partial(_read_logs, screen.values, logs), np.arange(screen.shape[0]), screen.shape[1], screen.n_bytes
    )
    return replace(screen, values=values, scale=AS_IS, total=None)
