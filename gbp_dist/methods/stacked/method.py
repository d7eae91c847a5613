"""The method: gather the parts, weigh them out of fold, and say how well that went."""

from dataclasses import dataclass, replace
from functools import partial

from gbp_dist.data.labels import Labels
from gbp_dist.data.screen import Screen
from gbp_dist.errors import InputError, nearest
from gbp_dist.methods.base import About, Method, Model
from gbp_dist.methods.context import Context
from gbp_dist.methods.stacked import notes
from gbp_dist.methods.stacked.evidence import Evidence
from gbp_dist.methods.stacked.folds import Folds
from gbp_dist.methods.stacked.material import Material
from gbp_dist.methods.stacked.memory import folds_at_once
from gbp_dist.methods.stacked.parts import PARTS
from gbp_dist.methods.stacked.stack import assemble
from gbp_dist.methods.stacked.stacking import CrossValidation
from gbp_dist.methods.stacked.tasks import Tasks

_MOST_FOLDS, _LEAST_PAIRS = 20, 1000


@dataclass(frozen=True, kw_only=True)
class Stacked(Method):
    """``parts`` lists the parts that may be used beside OIP, and ``without`` those that may not, joined by +.

    The weights are fitted on ``folds`` folds, and on a weighted sample of about ``max_pairs`` labelled pairs.
    """

    key = "stacked"
    about = About(
        "OIP, plus whatever else helps on held-out sources.",
        "optional",
        "any size",
        "probability",
        6e7,
        knowledge=True,
        responses=True,
        divided=True,
        effects=True,
    )
    parts: str = "all"
    without: str = ""
    folds: int = 5
    max_pairs: int = 200_000

    def __post_init__(self) -> None:
        for part in {*self.parts.split("+"), *self.without.split("+")} - {"all", "", *PARTS}:
            raise InputError(
                f"stacked has no part {part!r}.{nearest(part, PARTS)} Join some by +: {', '.join(PARTS)}."
            )
        if {"oip", "all"} & set(self.without.split("+")):
            raise InputError(
                "stacked is built on OIP, which cannot be left out. For OIP alone give parts=oip."
            )
        if not 2 <= self.folds <= _MOST_FOLDS:
            raise InputError(f"folds of {self.name} is {self.folds}; give 2 to {_MOST_FOLDS}.")
        if self.max_pairs < _LEAST_PAIRS:
            raise InputError(f"max_pairs of {self.name} is {self.max_pairs}; give {_LEAST_PAIRS} or more.")

    def check(self, labels: Labels, screen: Screen | None) -> None:
        if not labels.n_known:
            raise InputError(
                f"{self.name} learns from labels, but no pair off the diagonal has one. Check --labels."
            )

    @property
    def _wanted(self) -> list[str]:
        listed = {"oip", *self.parts.split("+")}
        return [part for part in PARTS if listed & {"all", part} and part not in self.without.split("+")]

    def _fit(self, labels: Labels, screen: Screen | None, context: Context) -> Model:
        tasks = Tasks(context, folds_at_once(labels, screen, context, self.max_pairs))
        materials = [*filter(None, (Material.of(labels, screen, context), Material.divided(context)))]
        prepared = tasks.run("sampling", [one.preparing(self.max_pairs) for one in materials])
        unseen, *divided = (
            one.folds(outputs, self._wanted, self.folds, context)
            for one, outputs in zip(materials, prepared, strict=True)
        )
        by_pair = [unseen.of_pairs()] if unseen.evidence.has_gaps else []
        every = [unseen, *by_pair, *divided]
        readings = list(map(Folds.readings, every, tasks.run("folds", [one.calls() for one in every])))

        ours = [found[0] for found in readings[: 1 + len(by_pair)]]
        accuracy = readings[-1] if divided else readings[0] * 2
        checks = [CrossValidation(*accuracy), *(CrossValidation(one, one) for one in ours[1:])]
        assembling = partial(assemble, unseen.evidence, unseen.parts, unseen.heads, *ours)
        (model,), *judged = tasks.run("weighing", [[assembling], *(check.calls() for check in checks)])
        facts, *own = map(CrossValidation.facts, checks, judged)
        facts |= {"cv_controls_divided": bool(divided), "chance_of": _chance_of(unseen.evidence)}
        facts |= model.diagnostics
        if own:
            facts["by_pair"] = own[0] | facts["by_pair"]
        said = (*notes.on_accuracy(facts), *notes.on_screen(screen, unseen.parts))
        return replace(model, notes=said, diagnostics=facts)


def _chance_of(evidence: Evidence) -> str:
    if evidence.labels.positives_only:
        return "being listed"
    return "a yes in the sample" if evidence.sampled else "a yes"
