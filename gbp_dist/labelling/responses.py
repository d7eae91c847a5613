"""What methods learn from a screen's means, from the same sums as its labels."""

import hashlib

import numpy as np
from scipy import sparse

from gbp_dist.data.blocks import row_slices
from gbp_dist.data.names import Index, Names, positions
from gbp_dist.data.responses import Responses
from gbp_dist.data.screen import Matrix, Screen
from gbp_dist.labelling.base import Floats
from gbp_dist.labelling.gene_statistics import quantiles
from gbp_dist.measuring.measured import Measured, Totals
from gbp_dist.measuring.scales import with_scale
from gbp_dist.measuring.shares import log_shares, usual_total
from gbp_dist.measuring.sums import Pass, Sums, serially
from gbp_dist.resources import thread_map

_ROUNDING = 1e-12
_MANY_REPLICATES = 10
_QUARTILES_IN_SDS = 2 * 0.6745
_BLOCK, _BLOCK_PAIRS = 256, 1 << 18


def _control_totals(measured: Measured, controls: Index) -> Totals:
    """By batch, for values taken as they are, whose pass may have summed a batch's controls as one group."""
    design, groups = measured.design, measured.groups
    if not groups.singly and len(controls) < len(design.controls):
        # A split's own controls are summed again, or those of the other side would enter its baseline.
        batches = design.batch[controls]
        sums = Sums.of(serially(Pass.of(measured.screen.take(controls), batches[:, None]))).values
        sums = np.pad(sums, ((0, design.n_batches - len(sums)), (0, 0), (0, 0)))
        sizes = np.diag(design.controls_by_batch(controls).astype(float))
        return Totals(sums[..., 0], sums[..., 1], sizes, sizes, sizes)
    return measured.by_group.totals(measured.of_batches(controls))


def _differences(measured: Measured, sources: Index, controls: Index) -> tuple[np.ndarray, Floats, Floats]:
    """For values taken as they are: the shifts, the baseline and the spread."""
    sums, members = measured.by_group, measured.of_sources(sources)
    batches = _control_totals(measured, controls)
    sizes = batches.n.sum(1)[:, None]
    baseline = batches.y.sum(0) / max(sizes.sum(), 1)
    means = np.where(sizes > 0, batches.y / np.maximum(sizes, 1), baseline)
    squares = (batches.q - batches.y * means).sum(0)
    squares[squares <= _ROUNDING * batches.q.sum(0)] = 0
    shifts = np.empty((len(sources), len(baseline)), np.float32)
    for start in range(0, len(sources), _BLOCK):
        own = sums.totals(members[start : start + _BLOCK])
        shifts[start : start + _BLOCK] = (own.y - sparse.csr_array(own.n) @ means) / own.n.sum(1)[:, None]
    if not len(controls) and not measured.screen.ratios and len(sources):
        baseline = np.median(shifts, 0).astype(float)
        shifts -= baseline
    return shifts, baseline, np.sqrt(squares / max(sizes.sum() - np.count_nonzero(sizes), 1))


def _fold_changes(
    measured: Measured, sources: Index, controls: Index, workers: int
) -> tuple[np.ndarray, Floats, Floats]:
    """For shares: the log2 fold changes, the controls' log2 level, and a control's spread in log2."""
    from gbp_dist.labelling.counts.labeller import Changes
    from gbp_dist.labelling.counts.model import CountModel

    model = CountModel.of(measured, sources, controls, with_units=False)
    counts = model.controls.y.sum(0) / len(controls) / model.dispersion.step
    spread = np.where(counts > 0, np.sqrt(1 / counts + model.dispersion.values) / np.log(2), 0)
    shifts = Changes.of(model, workers, with_errors=False).log2
    return shifts, np.log2(1 + counts), spread


def responses(measured: Measured, sources: Names, controls: Index, workers: int = 1) -> Responses:
    """Of those sources, against those controls."""
    screen, design = measured.screen, measured.design
    assert screen.scale is not None
    sources, order = np.sort(sources), np.argsort(screen.genes)
    places = positions(sources, design.sources)
    held = np.flatnonzero(np.isin(measured.groups.kept, controls[measured.sums.depths[controls] > 0]))
    held = held[np.argsort(screen.samples[measured.groups.kept[held]], kind="stable")]
    rows = measured.groups.kept[held]
    logs: Matrix = measured.sums.kept[held]
    replicates = np.bincount(design.owner + 1, minlength=len(design.sources) + 1)[places + 1]
    with np.errstate(all="ignore"):
        if screen.scale.shares and len(controls):
            shifts, baseline, spread = _fold_changes(measured, places, controls, workers)
            logs = log_shares(logs, measured.sums.depths[rows], usual_total(measured.sums.depths[rows]))
        else:
            shifts, baseline, spread = _differences(measured, places, controls)
        noise = spread
        if (
            not screen.scale.shares
            and len(rows)
            and len(sources)
            and np.median(replicates) < _MANY_REPLICATES
        ):
            # A few samples are better held against the quartiles, which one odd control cannot widen.
            low, high = quantiles(logs, 0.25, 0.75)
            noise = np.clip(
                (high - low) / _QUARTILES_IN_SDS, spread / 3, spread if design.batch_columns else None
            )

    def put_in_order(rows: slice) -> None:
        shifts[rows] = shifts[rows].take(order, 1)
        np.copyto(shifts[rows], np.nan, where=np.isinf(shifts[rows]))

    list(thread_map(put_in_order, row_slices(len(shifts), len(order), _BLOCK_PAIRS), workers))
    baseline[np.isinf(baseline)] = np.nan
    logs = sparse.csr_array(logs)[:, order]
    seen = np.isin(design.owner, places)
    seen[controls] = True
    return Responses(
        sources=sources,
        genes=screen.genes[order],
        shifts=shifts,
        replicates=replicates,
        n_controls=len(controls),
        baseline=baseline[order],
        spread=spread[order],
        noise=noise[order],
        expressed=np.bincount(logs.indices[logs.data != 0], minlength=len(order)),
        controls=logs,
        batches=np.unique(design.batch[rows], return_inverse=True)[1],
        digest=hashlib.sha256(measured.sums.arrays["checksums"][seen].data).hexdigest(),
    )


def responses_of(screen: Screen) -> Responses:
    """Those that a pass has left with ``screen``, or else those of a pass made here."""
    if screen.responses is not None:
        return screen.responses
    measured = Measured.of(with_scale(screen))
    return responses(measured, measured.design.sources, measured.design.controls)
