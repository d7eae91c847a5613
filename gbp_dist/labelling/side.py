"""Label some sources against some controls, by whichever way the rule needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gbp_dist.blas import one_blas_thread
from gbp_dist.data.effects import Statistic
from gbp_dist.data.names import Index, Names, positions, union
from gbp_dist.data.screen import LazyRows, Matrix, Screen, read_rows
from gbp_dist.errors import InputError, examples
from gbp_dist.labelling.base import Mask, Rule
from gbp_dist.labelling.from_samples import Means, SampleLabeller
from gbp_dist.labelling.samples import Samples
from gbp_dist.labelling.sheet import Sheet
from gbp_dist.labelling.significance import Counts
from gbp_dist.labelling.thresholds import FoldChange
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.measured import Measured
from gbp_dist.measuring.shares import Logs, given_totals, usual_total, with_values


@dataclass(frozen=True, eq=False)
class Side:
    """``controls`` are rows. ``panel`` is a screen of its own, or names of perturbations.

    ``hidden``, sources x genes, marks the pairs that stay unknown.
    """

    sources: Names
    controls: Index
    panel: Screen | Names | None = None
    hidden: Mask | None = None


def _read_without(values: Matrix | LazyRows, owners: Index, hidden: Mask, rows: Index) -> Matrix:
    block = read_rows(values, rows)
    if isinstance(block, np.ndarray):
        return np.where(hidden[owners[rows]], np.float32(0), block)
    gone = hidden[np.repeat(owners[rows], np.diff(block.indptr)), block.indices]
    return with_values(block, np.where(gone, np.float32(0), block.data))


def withholding(values: Matrix | LazyRows, screen: Screen, side: Side) -> LazyRows:
    """The ``values`` of ``screen``, with zeros at the side's hidden pairs."""
    assert side.hidden is not None
    owners, hidden = positions(screen.perturbations, side.sources), np.pad(side.hidden, ((0, 1), (0, 0)))
    read = partial(_read_without, values, owners, hidden)
    return LazyRows(read, np.arange(screen.shape[0]), screen.shape[1], screen.n_bytes)


def reads_samples(rule: Rule, screen: Screen) -> bool:
    """Whether the rule needs more than the sums of a pass."""
    return not (screen.scale and screen.scale.shares and isinstance(rule, Counts | FoldChange))


def from_sums(
    rule: Counts | FoldChange,
    measured: Measured,
    side: Side,
    statistics: tuple[Statistic, ...],
    workers: int,
    advance: Callable[[int], object],
) -> Sheet:
    from gbp_dist.labelling.counts.labeller import CountLabeller
    from gbp_dist.labelling.counts.model import CountModel

    _refuse_empty_controls(measured, side, rule.fewest_references)
    places, blank = (
        positions(side.sources, measured.design.sources),
        partial(Sheet, rule, measured.screen.genes, statistics),
    )
    with one_blas_thread(), np.errstate(all="ignore"):  # An infinite value only makes its pairs unknown.
        model = CountModel.of(measured, places, side.controls, side.hidden)
        return CountLabeller(rule, model, side.hidden, workers).label(blank, advance)


def from_samples(
    rule: Rule,
    screen: Screen,
    values: Matrix | LazyRows,
    design: Design,
    measured: Measured | None,
    side: Side,
    statistics: tuple[Statistic, ...],
    means: Means,
) -> Sheet:
    """``values`` are those of ``screen``. ``measured`` is there for shares, and gives the effects."""
    samples = Samples(values, design.batch, None)
    labeller = SampleLabeller(
        rule, screen, design, samples, side.sources, side.controls, side.panel, side.hidden, means
    )
    if measured is not None:
        labeller = _on_shares(labeller, measured, side)
    return labeller.label(partial(Sheet, rule, screen.genes, statistics))


def _on_shares(labeller: SampleLabeller, measured: Measured, side: Side) -> SampleLabeller:
    from gbp_dist.labelling.counts.labeller import Changes
    from gbp_dist.labelling.counts.model import CountModel

    screen, design, panel = labeller.screen, labeller.design, side.panel
    _refuse_empty_controls(measured, side, labeller.rule.fewest_references if panel is None else 1)
    places = positions(union(side.sources, panel if isinstance(panel, np.ndarray) else ()), design.sources)
    hidden = (
        None if side.hidden is None else np.pad(side.hidden, ((0, len(places) - len(side.sources)), (0, 0)))
    )
    with one_blas_thread(), np.errstate(all="ignore"):
        changes = Changes.of(
            CountModel.of(measured, places, side.controls, hidden), labeller.means.workers, True, hidden
        )
    factors = np.ones(len(design.sources) + 1)
    factors[places] = changes.factors
    total, usable = usual_total(measured.sums.depths[side.controls]), measured.sums.depths > 0
    assert changes.errors is not None and screen.scale is not None
    if isinstance(panel, Screen) and panel.scale is not None:
        logs = Logs(panel.scale, given_totals(panel), total)
        panel = replace(panel, values=logs.for_rules(panel.read(), np.arange(panel.shape[0])))
    logs = Logs(screen.scale, given_totals(screen), total, factors[design.owner])
    return replace(
        labeller,
        samples=replace(labeller.samples, logs=logs),
        panel=panel,
        changes=(changes.log2, changes.errors),
        controls=side.controls[usable[side.controls]],
        usable=usable,
    )


def _refuse_empty_controls(measured: Measured, side: Side, fewest: int) -> None:
    """Samples are summed across batches in the pass, so those with nothing to match cannot be left out."""
    filled, design, controls = measured.sums.depths > 0, measured.design, side.controls
    if len(left := controls[filled[controls]]) < min(max(fewest, 1), len(controls)):
        raise InputError(
            f"Only {len(left):,} of {len(controls):,} controls hold any count, too few for the rule. Check "
            "--control and --layer."
        )
    needed = design.batch[filled & np.isin(design.owner, positions(side.sources, design.sources))]
    lacking = np.intersect1d(needed, np.flatnonzero(design.controls_by_batch(left) == 0))
    if len(empty := controls[np.isin(design.batch[controls], lacking)]):
        raise InputError(
            "Perturbed samples lie in a batch whose controls hold no count: "
            f"{examples(measured.screen.samples[empty])}. Remove the empty controls; a batch that then has "
            "none is left out."
        )
