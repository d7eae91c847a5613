"""The list of parts. A new one is a class that gives its terms, and a line here."""

from collections.abc import Iterator
from dataclasses import dataclass

from gbp_dist.data.screen import Screen
from gbp_dist.methods.context import Context
from gbp_dist.methods.stacked import histogram
from gbp_dist.methods.stacked.evidence import Evidence
from gbp_dist.methods.stacked.fold import Fold
from gbp_dist.methods.stacked.kinship import BLEND, Kin, Kinship
from gbp_dist.methods.stacked.label_parts import Columns, Generic, LowRank, Own, Reverse, Transitivity
from gbp_dist.methods.stacked.part import Loan, Part
from gbp_dist.methods.stacked.reference import Elsewhere
from gbp_dist.methods.stacked.screen_parts import ScreenSummary
from gbp_dist.methods.stacked.symbols import family_names
from gbp_dist.methods.stacked.terms import Head, Term
from gbp_dist.resources import thread_map

_OF_LABELS: dict[str, Part] = {
    "oip": Generic(),
    "columns": Columns(),
    "low-rank": LowRank(),
    "transitivity": Transitivity(),
    "reverse": Reverse(),
    "own": Own(),
}
_OF_SCREEN = ("movement", "responses", "coexpression", "expression", "silent")
PARTS = (*_OF_LABELS, "names", "features", "knowledge", "reference", *_OF_SCREEN, "histogram")
"""What the options may name. ``features`` stands for the tables, and ``knowledge`` for all other files."""


def _own_name(name: str) -> str:
    """A file's name as that of its part."""
    return f"{name} (file)" if name in (*PARTS, BLEND) else name


@dataclass(frozen=True, eq=False)
class Parts:
    """``names`` are those of the parts whose terms count, in the order in which they are listed."""

    members: tuple[Part, ...]
    names: tuple[str, ...]
    summary: ScreenSummary | None

    @classmethod
    def of(
        cls,
        wanted: list[str],
        whole: Evidence,
        heads: tuple[Head, ...],
        screen: Screen | None,
        summary: ScreenSummary | None,
        context: Context,
    ) -> "Parts":
        members = [part for name, part in _OF_LABELS.items() if name in wanted]
        knowledge = context.knowledge
        facts = [
            one for one in knowledge.facts if ("features" if one.kind == "table" else "knowledge") in wanted
        ]
        kins = [Kin.of_symbols(whole)] if "names" in wanted and family_names(whole.labels.sources) else []
        kins += thread_map(lambda one: Kin.of_facts(one, _own_name(one.name), whole), facts, context.threads)
        if informed := tuple(kin for kin in kins if kin.closeness.nnz):
            members.append(Kinship.of(informed, whole))
        references = [
            Elsewhere.of(_own_name(reference.name), reference.labels, whole, heads)
            for reference in (knowledge.references if "reference" in wanted else ())
            if reference.labels.off_diagonal().n_positive
        ]
        members += references
        if summary is not None:
            members.append(summary)
        if screen is not None and "histogram" in wanted and histogram.affordable(screen):
            members += filter(None, [histogram.Histograms.of(screen, whole, context)])
        names = [name for name in wanted if name not in ("names", "features", "knowledge", "reference")]
        return cls(
            tuple(members), (*names, *(kin.name for kin in kins), *(one.name for one in references)), summary
        )

    def terms(self, fold: Fold) -> Iterator[Term]:
        for part in self.members:
            for term in part.terms(fold):
                if term.head in fold.heads and term.part in (*self.names, BLEND):
                    yield term

    def loans(self, fold: Fold, used: set[str]) -> Iterator[Loan]:
        for part in self.members:
            yield from part.loans(fold, used)
