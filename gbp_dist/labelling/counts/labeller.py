"""Labels and effects from sums, and the sources about which the data can say nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from gbp_dist.data.blocks import row_slices
from gbp_dist.data.names import Names, positions
from gbp_dist.errors import InputError
from gbp_dist.labelling.base import Decision, Floats, Mask
from gbp_dist.labelling.counts.deviance import log2_changes, log2_errors, p_values
from gbp_dist.labelling.counts.expectation import Expectation, can_show
from gbp_dist.labelling.counts.model import Comparison, CountModel
from gbp_dist.labelling.sheet import Sheet
from gbp_dist.labelling.significance import Counts
from gbp_dist.labelling.thresholds import FoldChange
from gbp_dist.resources import thread_map

_BLOCK_PAIRS = 250_000
"""An array of them stays under the size from which freed memory goes back to the system."""
_SWITCHED_ON = 10
"""Counts, in all of a side's sources, from which a gene that no control has is labelled."""
_SURELY, _LEAST_FALL = 3.0, 0.4
_MOST_CHECKED, _FEWEST_CHECKED_SAMPLES = 500, 2


def _blocks(n_rows: int, n_genes: int) -> Iterator[slice]:
    return row_slices(n_rows, n_genes, max(_BLOCK_PAIRS, 8 * n_genes))


@dataclass(frozen=True, eq=False)
class CountLabeller:
    """``hidden``, sources x genes, marks pairs that stay unknown and have no part in any other."""

    rule: Counts | FoldChange
    model: CountModel
    hidden: Mask | None
    workers: int

    @property
    def _names(self) -> Names:
        return self.model.measured.design.sources[self.model.sources]

    def _usable_genes(self) -> tuple[Mask, Mask]:
        """The genes with a missing value in the controls, and those that hardly any sample has."""
        controls = self.model.controls.y.sum(0)
        absent = controls == 0
        if absent.any():
            counts = np.nan_to_num(self.model.members @ self.model.sums.values[:, absent, 0]).sum(0)
            absent[absent] = counts < _SWITCHED_ON * self.model.dispersion.step
        return ~np.isfinite(controls), absent

    def _decision(self, y: Floats, expected: Expectation, family: Mask, all_p: bool) -> Decision:
        if isinstance(self.rule, FoldChange):
            return Decision(np.ones(y.shape, bool))
        p = p_values(y, expected, self.model.dispersion.df, 1.0 if all_p else self.rule.alpha)
        return self.rule.decide(p, family)

    def _weak(self, comparison: Comparison, family: Mask, n_genes: int) -> Mask:
        """The sets with too few counts for a doubling to pass, whatever they show."""
        if isinstance(self.rule, FoldChange):
            return np.zeros(len(family), bool)
        z = -ndtri(self.rule.alpha / 2 / max(n_genes if self.rule.adjust == "bh" else 1, 1))
        fold, dispersion = float(max(self.rule.fold or 2, 2)), self.model.dispersion.values
        return ~can_show(comparison.expected.mean, comparison.squares, dispersion, family, fold, z)

    def _fill(
        self, sheet: Sheet, members: sparse.csr_array, rows: slice, among_controls: bool = False
    ) -> Floats:
        """Gives, for each row, its own gene's change and the error of that."""
        asked = np.tile(sheet.usable, (rows.stop - rows.start, 1))
        if self.hidden is not None and not among_controls:
            asked &= ~self.hidden[rows]
        family = sheet.without_own(rows, asked)
        with np.errstate(all="ignore"):
            comparison = self.model.compare(members[rows], family, among_controls)
            sheet.weak[rows] = self._weak(comparison, family, int(sheet.usable.sum()))
            y, expected = comparison.totals.y, self.model.adjusted(comparison)
            change, error = log2_changes(y, expected.mean), log2_errors(y, expected, self.model.dispersion.df)
        if isinstance(self.rule, FoldChange):
            # Where counting alone would often give such a change, the pair is unknown.
            asked &= expected.mean > (2 / np.log(self.rule.fold)) ** 2
        known = asked & np.isfinite(y)
        sheet.write(
            rows,
            asked,
            known,
            self._decision(y, expected, family & known, sheet.with_p_values),
            change,
            error,
        )
        own = np.arange(len(y)), sheet.own_columns[rows]
        return np.where((own[1] >= 0) & known[own], [change[own], error[own]], np.nan)

    def label(self, sheet_for: Callable[..., Sheet], advance: Callable[[int], object]) -> Sheet:
        if isinstance(self.rule, Counts) and self.model.dispersion.df < 1:
            raise InputError(
                "No two samples of one kind share a batch, so the noise cannot be measured. Give --batch "
                "none, or --rule fold-change."
            )
        sheet = sheet_for(self._names, *self._usable_genes())
        parts = []
        for part in thread_map(
            lambda rows: self._fill(sheet, self.model.members, rows),
            _blocks(*sheet.codes.shape),
            self.workers,
        ):
            parts.append(part)
            advance(part.shape[1])
        sheet.broad = 3 * sheet.yeses > sheet.n_known
        if isinstance(self.rule, FoldChange):
            return sheet
        change, error = np.hstack(parts)
        sheet.failed = _failed(change, error, sheet.yeses == 0, ~sheet.weak)
        self._check(sheet)
        return sheet

    def _check(self, sheet: Sheet) -> None:
        """Label each control unit as if it were a source."""
        units = self.model.control_units
        if units is None or units.shape[0] < 2:
            return
        sizes = (units @ self.model.sums.n).sum(1)
        units = units[np.flatnonzero(sizes >= _FEWEST_CHECKED_SAMPLES)[:_MOST_CHECKED]]
        mock = sheet.for_controls(units.shape[0])
        list(
            thread_map(
                lambda rows: self._fill(mock, units, rows, True), _blocks(*mock.codes.shape), self.workers
            )
        )
        sheet.checked(mock)


def _failed(change: Floats, error: Floats, inert: Mask, labelled: Mask) -> Mask:
    """The knock-downs whose own RNA did not fall, where most did. A halving must have been plain to see."""
    measured = labelled & (error < 1 / _SURELY)
    fell = (change < -_LEAST_FALL) & (change < -2 * error)
    return measured & ~fell & inert & (2 * np.count_nonzero(measured & fell) > np.count_nonzero(measured))


class Changes(NamedTuple):
    """Sources x genes, and each source's factor."""

    log2: np.ndarray
    errors: np.ndarray | None
    factors: Floats

    @classmethod
    def of(cls, model: CountModel, workers: int, with_errors: bool, hidden: Mask | None = None) -> "Changes":
        """Those of the model's sources, with no test."""
        model, genes = model.for_every_batch(), model.measured.screen.genes
        own = positions(model.measured.design.sources[model.sources], genes)
        log2, factors = np.empty((len(own), len(genes)), np.float32), np.empty(len(own))
        errors = np.empty_like(log2) if with_errors else None

        def fill(rows: slice) -> None:
            others = np.arange(len(genes)) != own[rows, None]
            others &= hidden is None or ~hidden[rows]
            with np.errstate(all="ignore"):
                if errors is None:
                    y, mean, factors[rows] = model.means(model.members[rows], others)
                else:
                    comparison = model.compare(model.members[rows], others)
                    y, factors[rows], expected = (
                        comparison.totals.y,
                        comparison.factors,
                        model.adjusted(comparison),
                    )
                    mean, errors[rows] = expected.mean, log2_errors(y, expected, model.dispersion.df)
                log2[rows] = log2_changes(y, mean)

        list(thread_map(fill, _blocks(*log2.shape), workers))
        return cls(log2, errors, factors)
