"""The model: the terms as built from all the evidence, with the weights that the folds' readings give."""

from gbp_dist.methods.stacked import stacking
from gbp_dist.methods.stacked.accounts import Account
from gbp_dist.methods.stacked.evidence import Evidence
from gbp_dist.methods.stacked.fold import Fold, logit
from gbp_dist.methods.stacked.folds import Readings, takes_part
from gbp_dist.methods.stacked.model import Chances, StackedModel
from gbp_dist.methods.stacked.notes import Facts
from gbp_dist.methods.stacked.part import Loan
from gbp_dist.methods.stacked.parts import Parts
from gbp_dist.methods.stacked.sizing import Sizes
from gbp_dist.methods.stacked.stacking import Weighed
from gbp_dist.methods.stacked.terms import Head


def _chances(whole: Fold, change: Weighed, readings: Readings) -> Chances:
    logits = change.summed(whole, float(logit(whole.overall)))
    return Chances(logits, stacking.calibrate_change(change, readings))


def _facts(
    parts: Parts, offered: Readings, loans: list[Loan], change: Weighed, *others: Weighed | None
) -> Facts:
    """Which parts were kept, and the weights."""
    weights = {
        term: weight for head in (change, *others) if head for term, weight in head.every_weight.items()
    }
    kept, tried = ({term.part for term in some} for some in (weights, offered.values))
    kept |= {loan.credit for loan in loans if loan.through in kept}
    named = {("" if t.head == "change" else f"{t.head}: ") + t.name: weight for t, weight in weights.items()}
    return {
        "parts_kept": [part for part in parts.names if part in kept],
        "parts_dropped": [part for part in parts.names if part in tried - kept],
        "weights": named | ({"row": change.lift} if change.lift else {}),
    }


def assemble(
    evidence: Evidence,
    parts: Parts,
    heads: tuple[Head, ...],
    readings: Readings,
    by_pair: Readings | None = None,
) -> StackedModel:
    """With readings ``by_pair``, the labelled sources get a stack of their own."""
    whole = Fold.of(evidence, heads)
    terms = list(parts.terms(whole))
    readings = readings.of_terms(term for term in terms if takes_part(term, by_pair=False))
    change = stacking.weigh_change(readings)
    up = stacking.weigh_up(readings) if "up" in heads else None
    effect = stacking.weigh_effect(readings) if "effect" in heads else None
    unseen = _chances(whole, change, readings)
    upward = None if up is None else Chances(up.summed(whole), stacking.calibrate_up(up, readings))
    cases: tuple[float, ...] = ()
    if effect and up and upward:
        cases = stacking.weigh_cases(readings, effect, (change, unseen.calibration), (up, upward.calibration))
    account, own, partial = Account.of(whole, change), None, None
    if by_pair is not None:
        by_pair = by_pair.of_terms(term for term in terms if takes_part(term, by_pair=True))
        own = stacking.weigh_change(by_pair)
        partial, account = _chances(whole, own, by_pair), account.but_for_tested(whole, own)

    used = {term.part for head in (change, up, effect, own) if head for term in head.every_weight}
    loans = list(parts.loans(whole, used))
    facts = _facts(parts, readings, loans, change, up, effect)
    if by_pair is not None and own is not None:
        facts["by_pair"] = _facts(parts, by_pair, loans, own)
    return StackedModel(
        genes=evidence.genes,
        unseen=unseen,
        partial=partial,
        up=upward,
        effect=None if effect is None else Sizes(effect.summed(whole), cases),
        supports=account.supports,
        all_reasons=account.reasons(whole, loans, parts.names),
        described=None if parts.summary is None else parts.summary.genes,
        diagnostics=facts,
    )
