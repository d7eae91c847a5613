"""Apply a rule that reads samples. The controls are held in memory, and tasks read a few sources each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gbp_dist.data.blocks import runs
from gbp_dist.data.names import Index, Names
from gbp_dist.data.screen import Screen
from gbp_dist.labelling import units
from gbp_dist.labelling.base import Batched, Floats, Mask, Rule
from gbp_dist.labelling.comparisons import compare
from gbp_dist.labelling.contrasts import ControlMoments
from gbp_dist.labelling.reference import Reference, unit_share
from gbp_dist.labelling.samples import Samples
from gbp_dist.labelling.sheet import Sheet
from gbp_dist.labelling.significance import SignificanceRule
from gbp_dist.measuring.design import Design
from gbp_dist.resources import thread_map

CONTROLS_SHARE, _PASS_SHARE = 1 / 6, 1 / 8
"""Of the memory. The controls are also put on another scale, and sorted."""
_TASK_VALUES = 1 << 19
_MOST_TASK_BYTES = 1 << 26
_TASK_COPIES = 3
_MOST_CHECKED = 10


class Means(NamedTuple):
    """What the run lends. ``map`` is ``Session.reading``.

    The values are ``by_source`` if a few sources' samples cost no pass over a file.
    """

    map: Callable[..., Iterator[Any]]
    workers: int
    memory: int
    by_source: bool


@dataclass(frozen=True, eq=False)
class _Job:
    """What the tasks share. ``sets`` are the rows of each source, and ``blank`` makes a sheet for sources."""

    samples: Samples
    reference: Reference
    unit: Index
    sources: Names
    sets: list[Index]
    blank: Callable[..., Sheet]
    hidden: Mask | None
    changes: tuple[np.ndarray, np.ndarray] | None

    def sheet(self, sources: Names) -> Sheet:
        return self.blank(sources, self.reference.comparison.missing, self.reference.comparison.flat)

    def asked(self, sheet: Sheet, source: int) -> Mask:
        return sheet.usable if self.hidden is None else sheet.usable & ~self.hidden[source]


def _label_sources(job: _Job, sources: Index) -> Sheet:
    sheet, samples = job.sheet(job.sources[sources]), job.samples.holding([job.sets[i] for i in sources])
    for row, source in enumerate(sources):
        if not len(rows := job.sets[source]):
            sheet.weak[row] = True
            continue
        changes = job.changes and (job.changes[0][source], job.changes[1][source])
        with np.errstate(all="ignore"):
            job.reference.write(sheet, row, samples[rows], job.unit[rows], job.asked(sheet, source), changes)
    return sheet


@dataclass(frozen=True, eq=False)
class SampleLabeller:
    """A row depends on that source's samples and the reference alone, but for the variance between units.

    ``hidden``, sources x genes, marks pairs that stay unknown and have no part in any other. ``changes`` are
    the log2 fold changes and their errors, where the samples' own values do not give them. ``usable`` marks
    the samples of the sources that count, if not all do.
    """

    rule: Rule
    screen: Screen
    design: Design
    samples: Samples
    sources: Names
    controls: Index
    panel: Screen | Names | None
    hidden: Mask | None
    means: Means
    changes: tuple[np.ndarray, np.ndarray] | None = None
    usable: Mask | None = None

    def _each(self, sets: Sequence[Index], work: Callable[[int, Batched], Any]) -> Iterator[Any]:
        """``work`` on each of a few sets of rows, here."""
        for run, held in self.samples.in_turns(sets, _PASS_SHARE * self.means.memory):
            yield from thread_map(lambda i, held=held: work(i, held[sets[i]]), run, self.means.workers)  # type: ignore[misc]

    def _reference(self, controls: Batched, unit: Index) -> Reference:
        panel, moments = [], ControlMoments.of(controls)
        if isinstance(self.panel, Screen):
            groups = self.panel.groups.values()
            panel = [Batched(self.panel.read(rows), np.zeros(len(rows), np.intp)) for rows in groups]
        elif self.panel is not None:
            panel = list(self._each([self.screen.groups[name] for name in self.panel], lambda _, own: own))
        comparison = compare(self.rule, controls, moments, panel, not isinstance(self.panel, Screen))
        intensities = self.screen.scale is not None and self.screen.scale.intensities
        return Reference(comparison, moments, unit_share(unit), intensities)

    def _between_units(self, job: _Job, sheet: Sheet, controls: Batched) -> Floats:
        n_units = np.array([len(np.unique(job.unit[rows])) for rows in job.sets])
        chosen = units.chosen(self.sources, n_units, self.screen.shape[1])

        def departures(i: int, samples: Batched) -> units.Units:
            family = sheet.without_own(slice(chosen[i], chosen[i] + 1), job.asked(sheet, chosen[i]))[0]
            with np.errstate(all="ignore"):
                return job.reference.departures(samples, job.unit[job.sets[chosen[i]]], family)

        found = list(self._each([job.sets[i] for i in chosen], departures))
        if job.reference.share < 1:
            found.append(job.reference.departures(controls, job.unit[self.controls], sheet.usable))
        return units.between_units(found, self.screen.shape[1])

    def _check(self, sheet: Sheet, controls: Batched, between: Floats) -> None:
        """Label the largest control units as if they were sources, each against the other controls."""
        unit, batch = self.design.unit[self.controls], controls.batches
        present, sizes = np.unique(unit, return_counts=True)
        checked = present[np.argsort(-sizes, kind="stable")[: _MOST_CHECKED if len(present) > 1 else 0]]
        mock = sheet.for_controls(len(checked))
        for row, one in enumerate(checked):
            rest = np.flatnonzero(unit != one)
            own = np.flatnonzero((unit == one) & np.isin(batch, batch[rest]))
            if len(own) and len(rest) >= self.rule.fewest_references:
                others = replace(self._reference(controls.take(rest), unit[rest]), between=between)
                others.write(mock, row, controls.take(own), unit[own], mock.usable)
        sheet.checked(mock)

    def _prepared(self, blank: Callable[..., Sheet]) -> tuple[_Job, Sheet]:
        """All that needs the controls' own samples."""
        sets = [self.screen.groups[source] for source in self.sources]
        sets = sets if self.usable is None else [rows[self.usable[rows]] for rows in sets]
        controls, unit = self.samples[self.controls], self.design.unit
        reference = self._reference(controls, unit[self.controls])
        job = _Job(self.samples, reference, unit, self.sources, sets, blank, self.hidden, self.changes)
        sheet = job.sheet(self.sources)
        if self.design.unit_columns and isinstance(self.rule, SignificanceRule):
            between = self._between_units(job, sheet, controls)
            self._check(sheet, controls, between)
            job = replace(job, reference=replace(reference, between=between))
        return job, sheet

    def _fill(self, sheet: Sheet, job: _Job, sources: Index) -> None:
        means, row_bytes = self.means, job.samples.row_bytes
        sizes = np.array([len(job.sets[source]) for source in sources])
        if job.samples.in_file:
            share = _PASS_SHARE * means.memory / (_TASK_COPIES * means.workers)
            tasks = runs(sizes * row_bytes, min(share, _MOST_TASK_BYTES))
        else:
            tasks = runs(sizes * self.screen.shape[1], _TASK_VALUES)
        keys = [sources[task] for task in tasks]
        each = int(_TASK_COPIES * row_bytes * max(sizes[task].sum() for task in tasks))
        parts = means.map("labelling", _label_sources, job, keys, each)
        for key, part in zip(keys, parts, strict=True):
            sheet.paste(key, part)

    def label(self, blank: Callable[..., Sheet]) -> Sheet:
        with np.errstate(all="ignore"):
            job, sheet = self._prepared(blank)
        order = np.argsort([self.screen.owners[self.screen.groups[source][0]] for source in self.sources])
        if self.means.by_source:
            self._fill(sheet, job, order)
            return sheet
        for run, held in self.samples.in_turns([job.sets[i] for i in order], _PASS_SHARE * self.means.memory):
            self._fill(sheet, replace(job, samples=held), order[run])
        return sheet
