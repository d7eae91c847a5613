"""Labels in the making: any rule writes rows here, and what stays unknown is counted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from gbp_dist.data.effects import Effects, Statistic
from gbp_dist.data.labels import NO, UNKNOWN, YES, Labels
from gbp_dist.data.names import Index, Names, as_names, positions
from gbp_dist.data.provenance import Provenance
from gbp_dist.errors import counted, examples
from gbp_dist.labelling.base import Decision, Floats, Mask, Rule, count

_SMALLEST_P = 1e-300


class Sheet:
    """Threads may write different rows at once.

    ``missing`` and ``flat`` genes are unknown for every source.
    """

    def __init__(
        self,
        rule: Rule,
        genes: Names,
        statistics: tuple[Statistic, ...],
        sources: Names,
        missing: Mask,
        flat: Mask,
    ) -> None:
        self.rule, self.sources, self.genes = rule, sources, genes
        self.missing, self.flat, self.usable = missing, flat & ~missing, ~(missing | flat)
        shape = len(sources), len(genes)
        self.codes = np.full(shape, UNKNOWN, np.int8)
        self.statistics = {name: np.full(shape, np.nan, np.float32) for name in statistics}
        self.with_p_values = "log10_pvalue" in statistics
        self.own_columns = positions(sources, genes)
        self._signs = [np.empty(0, np.int8)] * len(sources)
        self.yeses, self.n_known, self._gaps = np.zeros((3, len(sources)), int)
        self.weak, self.failed, self.broad = np.zeros((3, len(sources)), bool)
        self._check = 0, 0

    def without_own(self, rows: slice, mask: Mask) -> Mask:
        """A source's own gene is near certain to change, and would loosen the correction for the others."""
        others, own = np.array(mask, ndmin=2), self.own_columns[rows]
        others[own >= 0, own[own >= 0]] = False
        return others

    def write(
        self, rows: slice, asked: Mask, known: Mask, decision: Decision, change: Floats, error: Floats
    ) -> None:
        """``known`` are those of the ``asked`` genes that the sources' samples allow to be labelled.

        Each has a row for each source, or is the one source's row.
        """
        n_known = count(known).ravel()
        self._gaps[rows] = count(asked).ravel() - n_known
        if decision.changed is None:
            self.weak[rows] = True
            return
        yes = np.atleast_2d(decision.changed & known & self.rule.large_enough(change))
        self.codes[rows] = UNKNOWN + known * np.int8(NO - UNKNOWN) + yes * np.int8(YES - NO)
        yeses, own = count(yes).ravel(), self.own_columns[rows]
        signs = np.sign(np.nan_to_num(change.ravel()[yes.ravel()])).astype(np.int8)
        self._signs[rows] = np.split(signs, np.cumsum(yeses)[:-1])
        self.yeses[rows] = yeses - ((own >= 0) & yes[np.arange(len(yes)), own])
        self.n_known[rows] = n_known
        values: dict[Statistic, Floats] = {"log2fc": change, "se": error}
        if self.with_p_values and decision.p is not None:
            values["log10_pvalue"] = np.log10(np.maximum(decision.p, _SMALLEST_P))
            values["log10_fdr"] = np.log10(np.maximum(decision.fdr(), _SMALLEST_P))
        for name in self.statistics.keys() & values.keys():
            np.copyto(self.statistics[name][rows], values[name], where=known, casting="same_kind")

    def paste(self, rows: Index, part: "Sheet") -> None:
        """Take those rows from a sheet of their sources alone."""
        self.codes[rows], self.weak[rows] = part.codes, part.weak
        self.yeses[rows], self.n_known[rows], self._gaps[rows] = part.yeses, part.n_known, part._gaps
        for name, values in self.statistics.items():
            values[rows] = part.statistics[name]
        for row, signs in zip(rows, part._signs, strict=True):
            self._signs[row] = signs

    def for_controls(self, n_units: int) -> "Sheet":
        return Sheet(self.rule, self.genes, (), as_names([""] * n_units), self.missing, self.flat)

    def checked(self, controls: "Sheet") -> None:
        """Take note of the yeses that control units got."""
        self._check = int(np.count_nonzero(controls.n_known)), int(controls.yeses.sum())

    def labels(self, provenance: Provenance, origin: str | None) -> Labels:
        """The sheet is spent afterwards."""
        dropped = self.weak | self.failed
        self.codes[dropped] = UNKNOWN
        for values in self.statistics.values():
            values[dropped] = np.nan
        labels = Labels.from_matrix(self.codes, self.sources, self.genes, origin=origin)
        signs = np.concatenate(
            [np.empty(0, np.int8), *(self._signs[row] for row in np.flatnonzero(~dropped))]
        )
        yes = labels.positives
        signed = sparse.csr_array((signs, yes.indices.copy(), yes.indptr.copy()), yes.shape)
        signed.eliminate_zeros()
        provenance = replace(
            provenance,
            weak=tuple(self.sources[self.weak]),
            failed=tuple(self.sources[self.failed]),
            broad=tuple(self.sources[self.broad & ~dropped]),
            control_units=self._check[0],
            false_yeses=self._check[1],
        )
        findings = provenance.findings(int(self.yeses[~dropped].sum()), int(np.count_nonzero(~dropped)))
        return replace(
            labels,
            effects=Effects(labels.sources, labels.targets, signed, self.statistics),
            provenance=provenance,
            notes=(*self._unknowns(), *findings),
        )

    def _unknowns(self) -> Iterator[str]:
        reference = self.rule.reference
        if len(missing := self.genes[self.missing]):
            yield (
                f"Unknown: {counted(len(missing), 'gene')} with missing or infinite values in the "
                f"{reference} ({examples(missing)})."
            )
        if len(flat := self.genes[self.flat]):
            yield f"Unknown: {counted(len(flat), 'gene')} {self.rule.flat.format(examples(flat))}"
        if gaps := self._gaps.sum():
            yield f"Unknown: {counted(gaps, 'pair')} with missing or infinite values in the source's samples."
