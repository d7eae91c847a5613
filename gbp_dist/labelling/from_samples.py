"""Apply a rule that reads samples. The controls are held in memory, and the sources read a few at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gbp_dist.data.names import Index, Names
from gbp_dist.data.screen import LazyRows, Matrix, Screen
from gbp_dist.errors import TooLargeError, size
from gbp_dist.labelling import units
from gbp_dist.labelling.base import Batched, Floats, Mask, Rule
from gbp_dist.labelling.comparisons import Comparison, compare
from gbp_dist.labelling.contrasts import ControlMoments
from gbp_dist.labelling.gene_statistics import not_finite
from gbp_dist.labelling.sheet import Sheet
from gbp_dist.labelling.significance import SignificanceRule
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.shares import Logs
from gbp_dist.resources import thread_map

_TASK_VALUES = 1 << 19
_CONTROLS_SHARE, _PASS_SHARE = 1 / 6, 1 / 8
"""Of the memory. The controls are also put on another scale, and sorted."""
_MOST_CHECKED = 10


def _runs(weights: np.ndarray, most: float) -> list[Index]:
    return np.split(np.arange(len(weights)), np.flatnonzero(np.diff(np.cumsum(weights) // most)) + 1)


@dataclass(frozen=True, eq=False)
class SampleLabeller:
    """A row depends on that source's samples and the reference alone, but for the variance between units.

    ``hidden``, sources x genes, marks pairs that stay unknown and have no part in any other. ``changes`` are
    the log2 fold changes and their errors, where the samples' own values do not give them. ``usable`` marks
    the samples of the sources that count, if not all do, and ``logs`` puts shares on the rules' scale.
    """

    rule: Rule
    screen: Screen
    design: Design
    sources: Names
    controls: Index
    panel: Screen | Names | None
    hidden: Mask | None
    changes: tuple[np.ndarray, np.ndarray] | None
    workers: int
    memory: int
    usable: Mask | None = None
    logs: Logs | None = None

    def _batched(self, values: Matrix, rows: Index) -> Batched:
        return Batched(
            values if self.logs is None else self.logs.for_rules(values, rows), self.design.batch[rows]
        )

    @cached_property
    def _sets(self) -> list[Index]:
        """The rows of each source."""
        sets = (self.screen.groups[source] for source in self.sources)
        return [rows if self.usable is None else rows[self.usable[rows]] for rows in sets]

    def _each(self, sets: Sequence[Index], work: Callable[[int, Batched], object]) -> Iterator[list]:
        """``work`` on each of the sets of rows.

        A file is read in its own order, as seldom as memory allows.
        """
        sizes, values = np.array([len(rows) for rows in sets]), self.screen.values
        row_bytes = self.screen.n_bytes / max(self.screen.shape[0], 1)
        for part in _runs(sizes * row_bytes * isinstance(values, LazyRows), _PASS_SHARE * self.memory):
            if isinstance(values, LazyRows):
                rows = np.sort(np.concatenate([np.empty(0, np.intp), *(sets[i] for i in part)]))
                held = values[rows].load()
            else:
                held, rows = values, np.arange(values.shape[0])

            def task(run: Index, held: Matrix = held, rows: Index = rows) -> list:
                return [work(i, self._batched(held[np.searchsorted(rows, sets[i])], sets[i])) for i in run]

            runs = [part[run] for run in _runs(sizes[part] * self.screen.shape[1], _TASK_VALUES)]
            yield from thread_map(task, runs, self.workers)

    @cached_property
    def _controls(self) -> Batched:
        needed = self.screen.n_bytes * len(self.controls) / self.screen.shape[0]
        if needed > _CONTROLS_SHARE * self.memory:
            raise TooLargeError(
                f"The rule {self.rule.name} holds the controls in memory, which needs "
                f"{size(needed / _CONTROLS_SHARE)}, but the budget is {size(self.memory)}. Raise --memory, "
                "or label counts with --rule counts."
            )
        return self._batched(self.screen.read(self.controls), self.controls)

    @cached_property
    def _moments(self) -> ControlMoments:
        return ControlMoments.of(self._controls)

    @cached_property
    def _comparison(self) -> Comparison:
        panel = []
        if isinstance(self.panel, Screen):
            groups = self.panel.groups.values()
            panel = [Batched(self.panel.read(rows), np.zeros(len(rows), np.intp)) for rows in groups]
        elif self.panel is not None:
            sets = [self.screen.groups[name] for name in self.panel]
            panel = [samples for run in self._each(sets, lambda _, samples: samples) for samples in run]
        return compare(self.rule, self._controls, self._moments, panel, not isinstance(self.panel, Screen))

    def _unit_share(self, rows: Index) -> float:
        return float(((np.unique(self.design.unit[rows], return_counts=True)[1] / len(rows)) ** 2).sum())

    def _departures(self, rows: Index, samples: Batched, usable: Mask) -> units.Units:
        """In each gene's standard deviations, so that one variance between units can suit all."""
        _, unit, sizes = np.unique(self.design.unit[rows], return_inverse=True, return_counts=True)
        whole, kept = self._moments.contrast(samples), units.largest(sizes)
        contrasts = [self._moments.contrast(samples.take(np.flatnonzero(unit == i))) for i in kept]
        departures = np.array([contrast.difference for contrast in contrasts]) / np.sqrt(whole.variance)
        reference = 1 / whole.weight - 1 / len(rows)
        own = np.maximum([1 / contrast.weight - reference for contrast in contrasts], 1 / sizes[kept])
        variances = np.where(usable, own[:, None], np.inf)
        return units.Units(
            departures,
            variances,
            sizes[kept],
            np.full(len(usable), reference),
            self._unit_share(self.controls),
        )

    def _between_units(self, sheet: Sheet) -> Floats | None:
        if not self.design.unit_columns or not isinstance(self.rule, SignificanceRule):
            return None
        sets = self._sets
        n_units = np.array([len(np.unique(self.design.unit[rows])) for rows in sets])
        chosen = units.chosen(self.sources, n_units, self.screen.shape[1])

        def departures(i: int, samples: Batched) -> units.Units:
            with np.errstate(all="ignore"):
                return self._departures(
                    sets[chosen[i]], samples, self._family(sheet, chosen[i], self._asked(sheet, chosen[i]))
                )

        found = [part for run in self._each([sets[i] for i in chosen], departures) for part in run]
        if self._unit_share(self.controls) < 1:
            found.append(self._departures(self.controls, self._controls, sheet.usable))
        return units.between_units(found, self.screen.shape[1])

    def _asked(self, sheet: Sheet, row: int) -> Mask:
        return sheet.usable if self.hidden is None else sheet.usable & ~self.hidden[row]

    def _family(self, sheet: Sheet, row: int, known: Mask) -> Mask:
        return sheet.without_own(slice(row, row + 1), known)[0]

    def _write(self, sheet: Sheet, row: int, rows: Index, samples: Batched, between: Floats | None) -> None:
        if not len(rows):
            sheet.weak[row] = True
            return
        asked = self._asked(sheet, row)
        known = asked & ~not_finite(samples.values)
        with np.errstate(all="ignore"):
            contrast, inflation = self._moments.contrast(samples), None
            change, error = contrast.log2_change(
                self.screen.scale is not None and self.screen.scale.intensities
            )
            if between is not None:
                inflation = 1 + between * contrast.weight * (
                    self._unit_share(rows) + self._unit_share(self.controls)
                )
                error = error * np.sqrt(inflation)
            if self.changes is not None:
                change, error = (part[row] for part in self.changes)
            decision = self._comparison.decide(samples, contrast, self._family(sheet, row, known), inflation)
            sheet.write(slice(row, row + 1), asked, known, decision, change, error)

    def label(self, sheet_for: Callable[..., Sheet], advance: Callable[[int], object]) -> Sheet:
        with np.errstate(all="ignore"):
            sheet = sheet_for(self.sources, self._comparison.missing, self._comparison.flat)
            between = self._between_units(sheet)
        sets = self._sets
        for run in self._each(
            sets, lambda row, samples: self._write(sheet, row, sets[row], samples, between)
        ):
            advance(len(run))
        if isinstance(self.rule, SignificanceRule) and self.design.unit_columns:
            self._check(sheet, between)
        return sheet

    def _check(self, sheet: Sheet, between: Floats | None) -> None:
        """Label the largest control units as if they were sources, each against the other controls."""
        unit, batch = self.design.unit[self.controls], self.design.batch[self.controls]
        present, sizes = np.unique(unit, return_counts=True)
        checked = present[np.argsort(-sizes, kind="stable")[: _MOST_CHECKED if len(present) > 1 else 0]]
        mock = sheet.for_controls(len(checked))
        for row, one in enumerate(checked):
            rest = np.flatnonzero(unit != one)
            own = np.flatnonzero((unit == one) & np.isin(batch, batch[rest]))
            if len(own) and len(rest) >= self.rule.fewest_references:
                others = replace(self, controls=self.controls[rest], hidden=None, changes=None)
                vars(others)["_controls"] = self._controls.take(rest)
                others._write(mock, row, self.controls[own], self._controls.take(own), between)
        sheet.checked(mock)
