"""Judge one set of scores against the truth."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from gbp_dist import console
from gbp_dist.data.labels import UNKNOWN, YES, Labels
from gbp_dist.data.names import union, without
from gbp_dist.data.scores import Scores
from gbp_dist.errors import InputError, examples
from gbp_dist.metrics.evaluation import Cuts, Evaluation
from gbp_dist.metrics.ranking import rank
from gbp_dist.resources import memory_budget, worker_count
from gbp_dist.workflows.matching import Matched


def open_scores(
    source: Any, score_order: str | None = None, sources_in_columns: bool = False, strict: bool = True
) -> Scores:
    """A result, or another tool's scores. ``strict`` refuses reading options that would have no effect."""
    if isinstance(source, str | os.PathLike):
        from gbp_dist.workflows.result import is_result, open_result

        if is_result(source):
            source = open_result(source)
    if not isinstance(source, Scores):
        from gbp_dist.readers import read_scores

        return read_scores(source, score_order=score_order, sources_in_columns=sources_in_columns)
    if strict and (score_order or sources_in_columns):
        raise InputError(
            "--score-order and --sources-in-columns say how to read another tool's file, but these scores "
            "are already read. Leave those options out."
        )
    return source


def open_labels(source: Any, threshold: float | None = None) -> Labels:
    if isinstance(source, Labels):
        return source
    from gbp_dist.readers import read_labels

    return read_labels(source, threshold=threshold)


def open_known(source: Any) -> Labels | None:
    """The labels of ``--known``, if any."""
    try:
        return None if source is None else open_labels(source)
    except InputError as error:
        error.add_note(
            "This is the --known file. --threshold does not apply to it: give it labels of 1 and 0."
        )
        raise


def is_outside(scores: Scores) -> bool:
    """Whether another tool made them, so that nothing records what it saw."""
    return hasattr(scores, "transposed")


def _transpose_warning(scores: Any, evaluation: Evaluation, truth: Labels) -> tuple[str, ...]:
    """A sentence if a square outside matrix does clearly better with rows and columns exchanged."""
    if set(scores.sources) != set(scores.targets):
        return ()
    try:
        bands = Matched(scores.transposed(), truth, [], subset=False).bands()
        pairs = [(values[codes != UNKNOWN], codes[codes != UNKNOWN] == YES) for values, codes in bands]
    except InputError:  # The other way round has gaps, so it is not what was meant.
        return ()
    turned = rank(*map(np.concatenate, zip(*pairs, strict=True)))
    # Three standard errors of the difference of two AUCs that are both chance.
    noise = 3 * math.sqrt((1 / max(turned.n_positive, 1) + 1 / max(turned.n_negative, 1)) / 6)
    if not turned.auc > max(evaluation.auc, 0.5) + max(0.05, noise):
        return ()
    return (
        f"The scores may be transposed: with sources and targets exchanged the AUC is {turned.auc:.3f}, not "
        f"{evaluation.auc:.3f}. --sources-in-columns reads a matrix the other way round.",
    )


def outside_notes(
    scores: Scores, evaluation: Evaluation, judged: Labels, labels: list[Labels]
) -> tuple[str, ...]:
    """What looks wrong with another tool's scores: genes that no ``labels`` name, or a transposed matrix."""
    if not is_outside(scores):
        return ()
    notes = []
    named = union(*(side for own in labels for side in (own.sources, own.targets)))
    if len(unknown := without(union(scores.sources, scores.targets), named)):
        notes.append(f"Not judged: {len(unknown):,} genes that no label names ({examples(unknown)}).")
    for side in ("sources", "targets"):
        if len(absent := without(getattr(judged, side), getattr(scores, side))):
            notes.append(
                f"The list has no edge for {len(absent):,} {side} ({examples(absent)}); they rank last."
            )
    return (*notes, *_transpose_warning(scores, evaluation, judged))


def _assumed_noes(truth: Labels) -> tuple[str, ...]:
    """A sentence if the truth's noes are an assumption."""
    if not truth.positives_only:
        return ()
    return (
        f"The truth lists only yeses. The other pairs of its {len(truth.observed):,} sources and "
        f"{truth.shape[1]:,} targets count as no, so an effect that it lacks counts against the scores.",
    )


def judge(
    scores: Scores,
    truth: Any,
    known: Any,
    subset: bool,
    cuts: Cuts,
    memory: int,
    workers: int,
    threshold: float | None,
    jackknife: bool = False,
) -> tuple[Evaluation, Matched]:
    """The work of ``evaluate``. It also gives the pairs, so that a baseline can be judged on the same."""
    truth = open_labels(truth, threshold)
    told = list(filter(None, [open_known(known)]))
    notes: tuple[str, ...] = ()
    if truth.held_out is not None:
        told.append(truth)
        truth = truth.held_out
        notes += ("The truth has its own split: its test rows are judged, and its training rows are known.",)
    if is_outside(scores) and not told:
        notes += ("Every pair counts as new to the tool. If it trained on labels, give them as --known.",)
    matched = Matched(scores, truth, told, subset)
    evaluation = matched.judge(cuts, memory, workers, jackknife)
    if not evaluation.measures.ranking.defined:
        raise InputError(
            f"All {evaluation.n_pairs:,} pairs to judge are {'yes' if evaluation.n_positive else 'no'}, so "
            "with one class no ranking is better than another. Give --truth labels with both yes and no."
        )
    notes += _assumed_noes(truth) + outside_notes(scores, evaluation, matched.truth, [truth, *told])
    console.note(*notes)
    return replace(evaluation, notes=notes), matched


def evaluate(
    scores: Any,
    truth: Any,
    known: Any = None,
    subset: bool = False,
    *,
    k: int = Cuts.k,
    max_fpr: float = Cuts.max_fpr,
    threshold: float | None = None,
    score_order: str | None = None,
    sources_in_columns: bool = False,
    workers: int | None = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Evaluation:
    """Exact metrics of ``scores`` (a result or its path, or another tool's file or table) against ``truth``.

    Pairs match by name. Left out, and counted: the diagonal, pairs known in training (to the result, in
    ``known``, or in the truth's own training rows), and sources whose samples the method saw. A pair of
    the truth with no score is refused, unless ``subset``.
    """
    cuts, threads, budget = Cuts(k, max_fpr), worker_count(workers), memory_budget(memory)
    with console.quietly(quiet):
        scores = open_scores(scores, score_order, sources_in_columns)
        return judge(scores, truth, known, subset, cuts, budget // 4, threads, threshold)[0]
