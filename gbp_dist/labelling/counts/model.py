"""What some controls predict for any set of samples. No other sample than those of its side enters it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gbp_dist.data.names import Index, positions
from gbp_dist.labelling import units
from gbp_dist.labelling.base import Floats, Mask
from gbp_dist.labelling.counts import composition
from gbp_dist.labelling.counts.dispersion import Dispersion, about_the_fit, within_batches
from gbp_dist.labelling.counts.expectation import Expectation, Sets, adjust, expect
from gbp_dist.measuring.design import crossed
from gbp_dist.measuring.measured import GroupSums, Measured, Totals, membership

_DEEPEST = 2.0
"""A bulk sample deeper than this many times the median is scaled down, or it would be the only replicate."""
_TELLING_COUNT = 3.0


class Comparison(NamedTuple):
    """Sets x genes. Of a source's own counts, ``expected`` and ``squares`` have seen nothing."""

    totals: Totals
    expected: Expectation
    squares: Floats
    """The sum of the squares of the samples' means, over the square of their sum."""
    factors: Floats


def _rates(controls: Totals) -> Floats:
    depths = controls.s.sum(1)[:, None]
    return controls.y / np.where(depths > 0, depths, 1)


def _times(weights: Floats, table: np.ndarray) -> Floats:
    product = np.multiply if len(table) == 1 else np.matmul  # BLAS is slow at an outer product.
    return np.ascontiguousarray(product(weights.astype(table.dtype), table), float)


def _with_sample_factors(measured: Measured, batches: sparse.csr_array, used: Index) -> GroupSums:
    """Where each sample is a group: each depth times the sample's own factor, as in DESeq2."""
    sums = measured.by_group
    controls, samples = (
        sums.totals(batches),
        sums.totals(membership(np.arange(len(used)), used, (len(used), len(sums.values)))),
    )
    genes = composition.best_measured(controls.y.sum(0))
    expected = samples.s @ _rates(controls)[:, genes]
    factors, weights = np.ones((2, len(sums.values)))
    factors[used] = composition.factors(samples.y[:, genes], expected, 0.05, np.ones(expected.shape, bool))
    depths = factors[used] * samples.s.sum(1)
    weights[used] = np.minimum(_DEEPEST * np.median(depths) / np.maximum(depths, 1e-300), 1)
    values = sums.values * np.stack([weights, weights / factors], axis=1)[:, None]
    scale = sparse.diags_array(factors * weights)
    return GroupSums(values, sums.n, scale @ sums.s, scale @ scale @ sums.s2)


@dataclass(frozen=True, eq=False)
class CountModel:
    """``members`` is sources x groups, and ``controls`` has a row for each batch."""

    measured: Measured
    sums: GroupSums
    sources: Index
    members: sparse.csr_array
    controls: Totals
    control_units: sparse.csr_array | None
    dispersion: Dispersion
    between_units: Floats

    @classmethod
    def of(
        cls,
        measured: Measured,
        sources: Index,
        controls: Index,
        hidden: Mask | None = None,
        with_units: bool = True,
    ) -> "CountModel":
        """For places in the design's sources, and rows of controls that are whole pools.

        ``hidden``, sources x genes, marks the pairs whose values were withheld from the pass.
        """
        design, batches, members = (
            measured.design,
            measured.of_batches(controls),
            measured.of_sources(sources),
        )
        sums, counted = measured.by_group, measured.counted
        if measured.groups.singly and hidden is None:
            used = np.union1d(batches.indices, members.indices)
            used = used[sums.s.sum(1)[used] > 0]
            sums, samples = _with_sample_factors(measured, batches, used), measured.member[used]
            y, depths = sums.values[used, :, 0], sums.s.sum(1)[used]
            scatter = about_the_fit(y, depths, design.owner[samples], design.batch[samples])
        else:
            scatter = within_batches(sums.totals(batches), counted)
        dispersion = Dispersion.of(scatter, counted)
        control_units = measured.of_control_units(controls) if design.unit_columns and with_units else None
        none = np.zeros(measured.screen.shape[1])
        model = cls(measured, sums, sources, members, sums.totals(batches), control_units, dispersion, none)
        if control_units is None:
            return model
        with np.errstate(all="ignore"):
            return replace(model, between_units=units.between_units(list(model._units(hidden)), len(none)))

    def for_every_batch(self) -> "CountModel":
        """A batch with no counts in controls of its own, as ready-made labels allow, gets all the others'."""
        lacking = self.controls.s.sum(1, keepdims=True) == 0
        pooled = (np.where(lacking, part.sum(0), part) for part in self.controls)
        return replace(self, controls=Totals(*pooled)) if lacking.any() else self

    @cached_property
    def _depths(self) -> Floats:
        """The controls' in each batch; infinite where there are none."""
        depths = self.controls.s.sum(1)
        return np.where(depths > 0, depths, np.inf)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Batches x genes, in counts: the rate, the same kept from zero, and that squared."""
        rates = _rates(self.controls) / self.dispersion.step
        smoothed = rates + 0.5 / self.controls.s.sum()
        # Products with hundreds of batches are most of the work, and twice as quick in single precision.
        dtype = np.float32 if len(rates) > 16 else np.float64
        return rates.astype(dtype), smoothed.astype(dtype), (smoothed**2).astype(dtype)

    @cached_property
    def _group_depths(self) -> Floats:
        return self.sums.s.sum(1)

    @cached_property
    def _factor_genes(self) -> Index:
        return composition.best_measured(self.controls.y.sum(0))

    @cached_property
    def _shared_units(self) -> Floats:
        """Batches x batches: the chance that a control of each are of one unit, by depth."""
        if self.control_units is None:
            return np.zeros((len(self._depths),) * 2)
        shares = (self.control_units @ self.sums.s).toarray() / self._depths
        return shares.T @ shares

    def _reference_share(self, s: Floats) -> Floats:
        shares = s / s.sum(1, keepdims=True)
        return ((shares @ self._shared_units) * shares).sum(1)

    def totals(self, members: sparse.csr_array) -> Totals:
        totals, step = self.sums.totals(members), self.dispersion.step
        return totals if step == 1 else totals._replace(y=totals.y / step, q=totals.q / step**2)

    def _own_share(self, members: sparse.csr_array) -> Floats:
        """For each set, the share of the variance between units that its sum carries."""
        unit = self.measured.groups.unit[self.measured.member[members.indices]]
        sets = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))
        own, one = crossed(sets, unit)
        depths = np.bincount(own, self._group_depths[members.indices])
        return (
            np.bincount(sets[one], depths**2, members.shape[0])
            / np.bincount(sets[one], depths, members.shape[0]) ** 2
        )

    def _expected(
        self, members: sparse.csr_array, totals: Totals, genes: Index | slice, among_controls: bool = False
    ) -> tuple[Expectation, Floats]:
        """For those genes, with the ``squares`` of a ``Comparison``."""
        rates, smoothed, squared = (table[:, genes] for table in self._tables)
        ratio, depths = totals.s / self._depths, totals.s.sum(1)
        squares = _times(totals.s2, squared)
        expected = Expectation(
            _times(totals.s, rates),
            _times(totals.s * ratio, smoothed),
            np.empty_like(squares),
            _times(ratio**2 * self.controls.s2.sum(1), squared),
        )
        share = among_controls * (totals.s * ratio).sum(1) / depths
        reference = np.maximum(self._reference_share(totals.s) - share**2, 0) / (1 - share) ** 2
        own = self._own_share(members) if self.between_units.any() else np.zeros(len(depths))
        sets = Sets(0.5 * depths / self.controls.s.sum(), share, own, reference)
        y = np.ascontiguousarray(totals.y[:, genes])
        expect(expected, squares, y, sets, self.dispersion.values[genes], self.between_units[genes])
        return expected, squares

    def _factors(self, y: Floats, some: Expectation, usable: Mask) -> Floats:
        """``some`` is of the factor's genes alone."""
        genes, variance = self._factor_genes, some.own + some.reference_variance
        return composition.factors(y.take(genes, 1), some.mean, variance, usable.take(genes, 1))

    def compare(self, members: sparse.csr_array, usable: Mask, among_controls: bool = False) -> Comparison:
        """``usable`` are the pairs that may set a factor.

        Sets ``among_controls`` are held against the others.
        """
        totals = self.totals(members)
        expected, squares = self._expected(members, totals, slice(None), among_controls)
        some = Expectation(*(part.take(self._factor_genes, 1) for part in expected))
        return Comparison(totals, expected, squares, self._factors(totals.y, some, usable))

    def means(self, members: sparse.csr_array, usable: Mask) -> tuple[Floats, Floats, Floats]:
        """The counts, those expected and the factors, for less than ``compare`` costs."""
        totals = self.totals(members)
        factors = self._factors(totals.y, self._expected(members, totals, self._factor_genes)[0], usable)
        mean = _times(totals.s, self._tables[0])
        return totals.y, np.multiply(mean, factors[:, None], out=mean), factors

    def adjusted(self, comparison: Comparison) -> Expectation:
        """After the factors and each set's own scatter. It takes the place of ``comparison.expected``."""
        totals, expected, squares, factors = comparison
        sizes = np.column_stack([part.sum(1) for part in (totals.n, totals.s, totals.s2)])
        adjust(
            expected,
            factors,
            squares,
            totals.y,
            totals.q,
            sizes,
            self.dispersion.values,
            self.measured.counted,
        )
        return expected

    def _units(self, hidden: Mask | None) -> Iterator[units.Units]:
        """The units of the controls, and of some of the sources."""
        assert self.control_units is not None
        screen, design = self.measured.screen, self.measured.design
        if self.control_units.shape[0] > 1:
            yield self._departures(self.control_units, np.ones(screen.shape[1], bool))
        owners = self.measured.of_units(self.members.indices)[1]
        n_units = np.bincount(owners, minlength=len(design.sources))[self.sources]
        for row in units.chosen(design.sources[self.sources], n_units, screen.shape[1]):
            usable = np.ones(screen.shape[1], bool) if hidden is None else ~hidden[row]
            own = positions([design.sources[self.sources[row]]], screen.genes)
            usable[own[own >= 0]] = False
            yield self._departures(self.measured.of_units(self.members[[row]].indices)[0], usable)

    def _departures(self, members: sparse.csr_array, usable: Mask) -> units.Units:
        depths = members @ self.sums.s
        kept = units.largest(depths.sum(1))
        whole = sparse.csr_array(members[kept].sum(0)[None])
        comparison = self.compare(
            sparse.vstack([members[kept], whole], "csr"), np.tile(usable, (len(kept) + 1, 1))
        )
        y, expected = comparison.totals.y, self.adjusted(comparison)
        reference = expected.reference_variance
        # Units in different batches also differ by the errors of those batches' controls.
        variances = 1 / expected.mean + expected.own + np.maximum(reference - reference[-1], 0)
        variances[:, ~(usable & (expected.mean[-1] >= _TELLING_COUNT * len(kept)))] = np.inf
        share = float(self._reference_share(depths[kept].sum(0)[None])[0])
        return units.Units(
            (y / expected.mean - 1)[:-1], variances[:-1], depths.sum(1)[kept], reference[-1], share
        )
