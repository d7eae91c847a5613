"""The rules that test a source's replicates against the controls."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gbp_dist.errors import InputError
from gbp_dist.labelling.base import Decision, Floats, Mask, Rule, check_fold, count, reaches


@dataclass(frozen=True)
class SignificanceRule(Rule):
    """A rule that turns one source's p-values into labels. With ``fold`` a yes needs that change too."""

    alpha: float = 0.05
    adjust: str = "bh"
    fold: float | None = None

    test: ClassVar[str]

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"--alpha is {self.alpha}; give a level between 0 and 1, such as 0.05.")
        if self.adjust not in ("bh", "none"):
            raise InputError(f"--adjust is {self.adjust!r}; give bh or none.")
        if self.fold is not None:
            check_fold(self.fold)

    def describe(self) -> str:
        correction = "Benjamini-Hochberg within each source" if self.adjust == "bh" else "no correction"
        size = "" if self.fold is None else f", and a change of {self.fold:g}-fold or more"
        return f"{self.test} at {self.alpha:g}, with {correction}{size}"

    def large_enough(self, change: Floats) -> Mask | bool:
        return self.fold is None or reaches(change, self.fold)

    def decide(self, p: Floats, family: Mask, smallest: float = 0.0) -> Decision:
        """For one source, or a row for each.

        Undecided if none passes, and even the ``smallest`` possible p-value could not pass alone.
        """
        cutoff = np.array(self.alpha)
        if self.adjust == "bh":
            step = self.alpha / np.maximum(count(family), 1)
            chosen = family & (p <= self.alpha)
            sizes = count(chosen)
            ranks = np.arange(1, sizes.max(initial=0) + 1)
            candidates = np.full((*p.shape[:-1], len(ranks)), np.inf)
            candidates[ranks <= sizes] = p[chosen]
            candidates.sort()
            cutoff = step * (ranks * (candidates <= step * ranks)).max(-1, keepdims=True, initial=1)
        return Decision(p <= cutoff if (smallest <= cutoff).all() else None, p, family)


@dataclass(frozen=True)
class Counts(SignificanceRule):
    name = "counts"
    test = "a two-sided negative-binomial test"
    flat = "that no control has, and hardly any other sample ({})."


@dataclass(frozen=True)
class RankSum(SignificanceRule):
    name = "ranksum"
    test = "a two-sided rank-sum test"


@dataclass(frozen=True)
class TTest(SignificanceRule):
    name = "ttest"
    test = "a two-sided moderated t-test"
