"""The terms that come from a screen's means and covariances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gbp_dist.data.names import Index, Names, diagonal, positions
from gbp_dist.data.responses import Responses
from gbp_dist.methods.context import stream
from gbp_dist.methods.lowrank import principal_axes
from gbp_dist.methods.stacked.evidence import Evidence, Mask
from gbp_dist.methods.stacked.fold import Fold
from gbp_dist.methods.stacked.part import Loan, Part
from gbp_dist.methods.stacked.places import RANK, above_noise, loan_by_place, unit_rows
from gbp_dist.methods.stacked.products import Floats
from gbp_dist.methods.stacked.terms import EITHER_SIGN, Correlation, Prior, Term

COEXPRESSION_RANK = 96
MIN_CONTROLS = 3
MOVEMENT_PRIOR = Prior(mean=1.0, spread=0.5)
SILENT_PRIOR = Prior(mean=3.0, spread=1.5)
_FEW_EXPRESSED, _FEW_SHARE = 5, 0.2
_LARGEST_Z = 10.0
RESPONSE_CELLS = 1 << 24
"""Past this many responses, only those of the sources with most samples are kept."""
_NORMAL_MEDIAN = 0.6745


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.sum() / max(len(values), 1)


def _silent(responses: Responses) -> tuple[Mask, Mask]:
    """The genes that hardly vary, and those of them that are off."""
    if responses.n_controls < MIN_CONTROLS:
        constant = (responses.shifts == responses.shifts[:1]).all(0) & (len(responses.shifts) >= MIN_CONTROLS)
        return constant, constant
    flat, fewest = responses.spread == 0, min(_FEW_EXPRESSED, _FEW_SHARE * len(responses.batches))
    silent = flat | (responses.expressed < fewest)
    return silent, silent & (flat | (responses.expressed <= 1))


def _usable(responses: Responses) -> Index:
    return np.flatnonzero(~_silent(responses)[0] & np.isfinite(responses.baseline))


def coexpression(responses: Responses | None, seed: int) -> Floats | None:
    """A vector for each usable gene, whose products are the correlations in the controls."""
    if responses is None or responses.n_controls < MIN_CONTROLS:
        return None
    genes, n = _usable(responses), len(responses.batches)
    blocks, random = partial(responses.scaled_controls, genes), stream(seed, "controls")
    axes, squares = principal_axes(blocks, (n, len(genes)), COEXPRESSION_RANK, random, passes=2)
    return axes * np.sqrt(squares / (n - 1))


@dataclass(frozen=True, eq=False)
class ScreenSummary(Part):
    """``z`` is sources x ``genes``: each response in standard errors, and NaN if missing or the gene's own.

    ``genes`` are those that vary and have no missing control. ``silent`` genes are measured but hardly vary.
    Those that are ``off`` do not vary at all, but for one control at most.
    ``traits`` and ``coexpression`` come from the controls alone, and have a row for each of ``genes``.
    """

    sources: Names
    genes: Names
    silent: Names
    off: Names
    z: Floats
    traits: dict[str, np.ndarray]
    coexpression: Floats | None

    @classmethod
    def of(cls, responses: Responses, coexpression: Floats | None) -> "ScreenSummary":
        n, shifts = responses.n_controls, responses.shifts
        (silent, off), usable = _silent(responses), _usable(responses)
        kept = np.sort(
            np.argsort(-responses.replicates, kind="stable")[: RESPONSE_CELLS // (len(usable) + 1)]
        )
        sources, genes, traits = responses.sources[kept], responses.genes[usable], {}
        z = shifts[kept] if len(usable) == shifts.shape[1] else shifts[np.ix_(kept, usable)]
        z[diagonal(sources, genes)] = np.nan
        if n >= MIN_CONTROLS:
            z /= responses.noise[usable].astype(np.float32)
            z /= np.sqrt(1 / responses.replicates[kept] + 1 / n).astype(np.float32)[:, None]
            traits = {
                "level": np.arcsinh(responses.baseline[usable]),
                "noise": np.log(responses.spread[usable]),
            }
        elif len(sizes := np.abs(z[np.abs(z) > 0])):
            # Most responses are noise, so the typical one stands in for the standard error.
            z /= np.median(sizes) / _NORMAL_MEDIAN
        z.clip(-_LARGEST_Z, _LARGEST_Z, out=z)
        return cls(sources, genes, responses.genes[silent], responses.genes[off], z, traits, coexpression)

    def _shown(self, evidence: Evidence) -> Floats:
        """A copy of the responses that the fold may see."""
        return self.z[positions(self.sources, evidence.withheld) < 0]

    def _profiles(self, z: Floats, evidence: Evidence) -> Floats:
        axes, squares = principal_axes(lambda: [z], z.shape, RANK, stream(evidence.seed, "responses"))
        return axes * above_noise(squares, RANK)

    def terms(self, fold: Fold) -> Iterator[Term]:
        evidence = fold.evidence
        # A gene that is hardly detected is not seen to change, but may still act unless it is off.
        silent, off = (evidence.spread_out(names, -np.ones(len(names))) for names in (self.silent, self.off))
        if len(self.silent):
            yield Term("silent", "silent target", right=silent, prior=SILENT_PRIOR)
        if len(self.off):
            yield Term("silent", "silent source", left=off, prior=SILENT_PRIOR)
        for trait, values in self.traits.items():
            column = evidence.spread_out(self.genes, _centred(values))
            yield Term("expression", f"source's {trait}", left=column, prior=EITHER_SIGN)
            yield Term("expression", f"target's {trait}", right=column, prior=EITHER_SIGN)
        if self.coexpression is not None:
            correlation = Correlation.of(self.genes, self.coexpression)
            yield Term("coexpression", "correlation in controls", scores=correlation)
            yield from self._signed("coexpression", self.coexpression, fold)
            yield from fold.regressed(
                "coexpression", evidence.spread_out(self.genes, self.coexpression[:, :RANK])
            )
        if (z := self._shown(evidence)).size:
            yield from self._response_terms(z, fold)

    def _signed(self, part: str, vectors: Floats, fold: Fold) -> Iterator[Term]:
        """A gene that moves with the source falls when it is silenced, and rises when it is activated."""
        if "up" in fold.heads:
            places = fold.evidence.spread_out(self.genes, vectors)
            yield Term(part, f"signed correlation by {part}", "up", places, places, prior=EITHER_SIGN)
            for view in fold.views:
                if (view.head, view.name) == ("effect", "sizes"):
                    name, right = f"signed correlation by {part}", places * view.rows.spread
                    yield Term(part, name, "effect", places, right, prior=EITHER_SIGN)

    def _response_terms(self, z: Floats, fold: Fold) -> Iterator[Term]:
        evidence, missing = fold.evidence, np.isnan(z)
        z[missing] = 0
        # One response of pure noise joins each gene's, so that the logarithm is steady with few sources.
        mean_square = (np.einsum("kj,kj->j", z, z) + 1) / (len(z) - missing.sum(0) + 1)
        movement = evidence.spread_out(self.genes, _centred(np.log(mean_square) / 2))
        yield Term("movement", "target's movement", right=movement, prior=MOVEMENT_PRIOR)
        yield Term("responses", "source's movement", left=movement, prior=EITHER_SIGN)
        profiles = self._profiles(z, evidence)
        correlation = Correlation.of(self.genes, unit_rows(profiles))
        yield Term("responses", "correlation in responses", scores=correlation)
        yield from self._signed("responses", unit_rows(profiles), fold)
        yield from fold.regressed("responses", evidence.spread_out(self.genes, profiles))

    def loans(self, fold: Fold, used: set[str]) -> Iterator[Loan]:
        evidence = fold.evidence
        if self.coexpression is not None and "coexpression" in used:
            places = evidence.spread_out(self.genes, self.coexpression[:, :RANK])
            yield loan_by_place("coexpression", evidence, places, "expressed together in the controls")
        if "responses" in used:
            profiles = self._profiles(np.nan_to_num(self._shown(evidence), copy=False), evidence)
            places = evidence.spread_out(self.genes, profiles)
            yield loan_by_place("responses", evidence, places, "respond alike to perturbations")
