"""What a fit needs beside its inputs, and so how many folds may be in progress at once."""

import numpy as np

from gbp_dist.data.knowledge import GeneFacts
from gbp_dist.data.labels import Labels
from gbp_dist.data.screen import Screen
from gbp_dist.errors import TooLargeError, size
from gbp_dist.methods.context import Context
from gbp_dist.methods.stacked.rows import AXES_CELLS
from gbp_dist.methods.stacked.screen_parts import RESPONSE_CELLS

_PER_LISTED, _PER_GENE, _PER_READING = 60, 2500, 12
"""Bytes for a stored label, for a gene in one set of terms, and for one term at one held-out pair."""
_TERMS, _TERMS_OF_A_FILE = 25, 15
_BLOCK_BYTES = 50_000_000


def _of_facts(facts: GeneFacts) -> int:
    dense = 10 * len(facts.genes) * len(facts.features) if facts.kind == "table" else 0
    return 30 * facts.values.nnz + dense


def _of_rows(labels: Labels) -> int:
    """To find the patterns of some labels."""
    cells = len(labels.observed) * labels.shape[1]
    sizes = 4 * min(cells, AXES_CELLS) if labels.has_sizes else 0
    return _PER_LISTED * labels.offsets.nnz + sizes + min(12 * cells, _BLOCK_BYTES)


def needs(labels: Labels, screen: Screen | None, context: Context, max_pairs: int) -> tuple[int, int]:
    """Bytes that are held throughout, and by each fold in progress."""
    facts, references = context.knowledge.facts, context.knowledge.references
    genes = max(*labels.shape, len(context.knowledge.genes), 0 if screen is None else screen.shape[1])
    responses = 0 if screen is None else 5 * min(len(screen.sources) * screen.shape[1], RESPONSE_CELLS)
    fold = _of_rows(labels) + responses + _PER_GENE * genes
    terms = _TERMS + _TERMS_OF_A_FILE * (len(facts) + 3 * len(references))
    shared = (
        fold
        + len(labels.observed) * int(np.count_nonzero(labels.known_counts(0)))
        + _PER_READING * terms * min(labels.n_known, max_pairs)
        + _PER_GENE * genes * (1 + len(facts) + len(references))
        + sum(map(_of_facts, facts))
        + sum(_of_rows(reference.labels) for reference in references)
    )
    if context.divided is not None:
        first = context.divided.first
        shared += min(responses, 5 * len(first.observed) * first.shape[1]) + _PER_LISTED * first.offsets.nnz
    return shared, fold


def folds_at_once(labels: Labels, screen: Screen | None, context: Context, max_pairs: int) -> int:
    """Refuses a fit that would pass the budget with one."""
    shared, fold = needs(labels, screen, context, max_pairs)
    if shared + fold > context.memory:
        raise TooLargeError(
            f"stacked needs {size(shared + fold)} for {len(labels.observed):,} labelled sources, but the "
            f"budget is {size(context.memory)}. Raise --memory, lower the method's max_pairs, or use oip."
        )
    # Half of the budget is left to the inputs.
    return max(1, min(context.threads, (context.memory // 2 - shared) // fold))
