"""What a stack is built from: one set of labels, with the screen that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gbp_dist.data.labels import Labels
from gbp_dist.data.responses import Responses
from gbp_dist.data.screen import Screen
from gbp_dist.labelling.responses import responses_of
from gbp_dist.methods.context import Context
from gbp_dist.methods.sampling import sample_pairs
from gbp_dist.methods.stacked.evidence import Evidence
from gbp_dist.methods.stacked.folds import Folds, Sample
from gbp_dist.methods.stacked.parts import Parts
from gbp_dist.methods.stacked.screen_parts import ScreenSummary, coexpression
from gbp_dist.methods.stacked.symbols import family_names
from gbp_dist.methods.stacked.tasks import Call
from gbp_dist.methods.stacked.terms import Head


@dataclass(frozen=True, eq=False)
class Material:
    """``judging`` labels the same pairs against other controls, and tests what ``evidence`` chose."""

    evidence: Evidence
    heads: tuple[Head, ...]
    screen: Screen | None
    responses: Responses | None
    judging: Labels | None = None

    @classmethod
    def of(cls, labels: Labels, screen: Screen | None, context: Context) -> "Material":
        others = [*family_names(labels.labelled_sources), *context.knowledge.genes]
        evidence = Evidence.of(
            labels, screen, [*others, *(() if screen is None else screen.genes)], context.seed
        )
        given: dict[Head, bool] = {
            "row": not evidence.sampled,
            "change": True,
            "up": labels.has_signs,
            "effect": labels.has_sizes,
        }
        responses = None if screen is None else responses_of(screen)
        return cls(evidence, tuple(head for head in given if given[head]), screen, responses)

    @classmethod
    def divided(cls, context: Context) -> "Material | None":
        """That of one half of the controls, to be judged by the labels of the other."""
        if context.divided is None:
            return None
        first, second, screen = context.divided
        if not (first := first.off_diagonal()).n_positive:
            return None
        made = cls.of(replace(first, effects=None), screen, context)
        first = made.evidence.labels
        judging = replace(second, effects=None).off_diagonal().reindex(first.sources, first.targets)
        return replace(made, judging=judging)

    @property
    def _sampled(self) -> list[Labels]:
        return [self.evidence.signed, *(() if self.judging is None else [self.judging])]

    def preparing(self, max_pairs: int) -> list[Call]:
        """What ``folds`` needs done first. Each call holds no more than it reads."""
        seed, controls = self.evidence.seed, None if self.responses is None else self.responses.within(())
        return [
            partial(coexpression, controls, seed),
            *(partial(sample_pairs, replace(one, effects=None), seed, max_pairs) for one in self._sampled),
        ]

    def folds(self, prepared: Sequence[Any], wanted: list[str], count: int, context: Context) -> Folds:
        """Of its sources, from the outputs of ``preparing``."""
        summary = None if self.responses is None else ScreenSummary.of(self.responses, prepared[0])
        parts = Parts.of(wanted, self.evidence, self.heads, self.screen, summary, context)
        return Folds(
            self.evidence, parts, self.heads, tuple(map(Sample.at, self._sampled, prepared[1:])), count
        )
