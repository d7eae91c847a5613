"""Read every term at a sample of the labelled pairs, each as built without that pair's fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.blocks import row_slices
from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Index, positions
from gbp_dist.methods.context import stream
from gbp_dist.methods.oip import TargetRates
from gbp_dist.methods.stacked.evidence import Evidence, Mask
from gbp_dist.methods.stacked.fold import Fold
from gbp_dist.methods.stacked.parts import Parts
from gbp_dist.methods.stacked.products import Floats
from gbp_dist.methods.stacked.rows import row_scales
from gbp_dist.methods.stacked.tasks import Call
from gbp_dist.methods.stacked.terms import Head, Pairs, Term

_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled pairs, in order of source. Each stands for ``weights`` pairs.

    ``marks`` are the yeses on the scale of the rows. ``signs`` is 0, and ``sizes`` NaN, where unknown.
    """

    rows: Index
    columns: Index
    weights: Floats
    yes: Mask
    marks: Floats
    signs: NDArray[np.int8]
    sizes: Floats

    @classmethod
    def at(cls, labels: Labels, pairs: tuple[Index, Index, Mask, np.ndarray]) -> "Sample":
        """``pairs`` are those of ``sample_pairs``."""
        rows, columns, yes, weights = pairs
        signs, sizes = np.zeros(len(rows), np.int8), np.full(len(rows), np.nan, np.float32)
        if labels.has_signs and yes.any():
            signs[yes] = labels.signs[rows[yes], columns[yes]]
        for block in row_slices(labels.shape[0] if labels.has_sizes else 0, labels.shape[1], _BLOCK_CELLS):
            here = slice(*np.searchsorted(rows, (block.start, block.stop)))
            sizes[here] = labels.sizes(block)[rows[here] - block.start, columns[here]]
        marks = (yes * row_scales(labels)[rows]).astype(np.float32)
        return cls(rows, columns, weights.astype(np.float32), yes, marks, signs, sizes)

    def take(self, mask: Mask) -> "Sample":
        return Sample(*(getattr(self, field.name)[mask] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Readings:
    """The values of each term at the pairs of ``sample``, in a fit that saw none of the pair's fold.

    ``overall`` is that fit's share of yeses, ``rates`` its rate of the target, and ``oip`` OIP's score.
    """

    sample: Sample
    folds: NDArray[np.uint8]
    values: dict[Term, Floats]
    overall: Floats
    rates: Floats
    oip: Floats

    def take(self, mask: Mask) -> "Readings":
        values = {term: values[mask] for term, values in self.values.items()}
        others = self.overall[mask], self.rates[mask], self.oip[mask]
        return Readings(self.sample.take(mask), self.folds[mask], values, *others)

    def of_terms(self, terms: Iterable[Term]) -> "Readings":
        """Under those terms of the same names. One that no fold had reads zero."""
        named = {(term.head, term.name): values for term, values in self.values.items()}
        none = np.zeros(len(self.folds), np.float32)
        return replace(self, values={term: named.get((term.head, term.name), none) for term in terms})


def takes_part(term: Term, by_pair: bool) -> bool:
    """In the stack for the other pairs of labelled sources, or in that for unseen sources."""
    return term.head in ("row", "change") and not term.prior.nuisance if by_pair else term.part != "own"


class _Reading(NamedTuple):
    """One fold's ``terms``, without their values. A table has a row for each, and three for the rest."""

    terms: list[Term]
    tables: list[Floats]


@dataclass(frozen=True, eq=False)
class Folds:
    """The evidence, dealt into ``count`` folds by source or by pair, and the ``samples`` to read."""

    evidence: Evidence
    parts: Parts
    heads: tuple[Head, ...]
    samples: tuple[Sample, ...]
    count: int
    by_pair: bool = False

    def of_pairs(self) -> "Folds":
        heads = tuple(head for head in self.heads if head in ("row", "change"))
        return replace(self, evidence=replace(self.evidence, effects=None), heads=heads, by_pair=True)

    @cached_property
    def dealt(self) -> NDArray[np.uint8]:
        """The fold of each source, or of each pair."""
        labels, random = self.evidence.labels, stream(self.evidence.seed, "folds")
        if self.by_pair:
            return random.integers(self.count, size=labels.shape, dtype=np.uint8)
        # Dealt in order of their yeses, so that no fold gets all the hubs.
        order = np.lexsort((random.random(labels.shape[0]), -labels.positive_counts(1)))
        return (np.argsort(order) % self.count).astype(np.uint8)

    def _of(self, sample: Sample) -> NDArray[np.uint8]:
        return self.dealt[sample.rows, sample.columns] if self.by_pair else self.dealt[sample.rows]

    @cached_property
    def _numbers(self) -> list[int]:
        numbers = np.unique(self._of(self.samples[0])).tolist()
        return numbers if len(numbers) > 1 else []

    def calls(self) -> list[Call]:
        return [partial(self._read, number) for number in self._numbers]

    def _read(self, number: int) -> _Reading:
        evidence, genes = self.evidence, self.evidence.genes
        if self.by_pair:
            rest = evidence.without_pairs(self.dealt, number)
        else:
            rest = evidence.without_sources(self.dealt == number)
        fold, targets = Fold.of(rest, self.heads), positions(evidence.labels.targets, genes)
        own = [sample.take(self._of(sample) == number) for sample in self.samples]
        wanted = [Pairs.of(evidence.sources[some.rows], targets[some.columns]) for some in own]
        terms, tables = [], [list[Floats]() for _ in own]
        for term in self.parts.terms(fold):
            if takes_part(term, self.by_pair):
                terms.append(Term(term.part, term.name, term.head, prior=term.prior))
                for pairs, table in zip(wanted, tables, strict=True):
                    table.append(term.at(genes, pairs))
        oip = TargetRates.from_labels(rest.labels).of(evidence.labels.targets)
        for some, table in zip(own, tables, strict=True):
            overall = np.full(len(some.rows), fold.overall, np.float32)
            table += overall, fold.rates[targets[some.columns], 0], oip[some.columns]
        return _Reading(terms, [np.array(table, np.float32) for table in tables])

    def readings(self, outputs: Sequence[_Reading]) -> list[Readings]:
        """At each of the samples, from the outputs of ``calls``."""
        terms = {(term.head, term.name): term for output in outputs for term in output.terms}
        places, found = {name: place for place, name in enumerate(terms)}, []
        for i, sample in enumerate(self.samples):
            folds = self._of(sample)
            table = np.zeros((len(terms) + 3, len(folds)), np.float32)
            for number, output in zip(self._numbers, outputs, strict=True):
                rows = [*(places[term.head, term.name] for term in output.terms), -3, -2, -1]
                here = np.flatnonzero(folds == number)
                for row, values in zip(rows, output.tables[i], strict=True):
                    table[row][here] = values
            one = Readings(sample, folds, dict(zip(terms.values(), table[:-3], strict=True)), *table[-3:])
            found.append(one if (read := np.isin(folds, self._numbers)).all() else one.take(read))
        return found
