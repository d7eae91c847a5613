"""Say what a file holds as gbp-dist understands it, what is left out and why, and which methods suit it."""

import textwrap
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gbp_dist import console
from gbp_dist.data.labels import Labels
from gbp_dist.data.names import diagonal, without
from gbp_dist.data.reading import READING_KEYWORDS, Reading
from gbp_dist.data.scores import Scores
from gbp_dist.data.screen import LazyRows, Screen
from gbp_dist.errors import InputError, examples, refuse_unknown
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.scales import with_scale
from gbp_dist.methods import registry
from gbp_dist.methods.guards import check_positives, visible
from gbp_dist.outputs import is_path
from gbp_dist.readers import read_labels, read_scores, read_screen
from gbp_dist.readers.files import File
from gbp_dist.readers.kinds import kind_of
from gbp_dist.readers.screens.copies import Holding
from gbp_dist.readers.screens.read import open_screen
from gbp_dist.readers.tables.formats import is_frame
from gbp_dist.results.result import Result, is_result, open_result
from gbp_dist.results.status import status
from gbp_dist.screening.labelling import label

LARGEST_LABELLED = 200_000_000
"""Samples x genes. A larger screen takes too long to load and label just for a look at it."""


def _open_screen(source: Any, **options: Any) -> Screen:
    refuse_unknown(read_screen, options, READING_KEYWORDS)
    return with_scale(
        open_screen(source, Reading.of(options), holding=Holding(LARGEST_LABELLED, glance=True))
    )


_KINDS = {"screen": _open_screen, "labels": read_labels, "scores": read_scores}
_KIND_OF_OPTION = {"threshold": "labels", "score_order": "scores", "sources_in_columns": "scores"}


@dataclass(frozen=True, repr=False)
class Inspection:
    """``kind`` is screen, labels, scores or result. Print it for the report."""

    kind: str
    facts: dict[str, Any]
    notes: tuple[str, ...] = ()
    methods: dict[str, str | None] = field(default_factory=dict)
    """For each method, None if it suits, or else why not."""

    @property
    def suitable(self) -> list[str]:
        return [name for name, objection in self.methods.items() if objection is None]

    def __repr__(self) -> str:
        rows = {"kind": self.kind} | self.facts
        lines = [
            f"{name.replace('_', ' '):20}{format(value, ',') if type(value) is int else value}"
            for name, value in rows.items()
        ]
        lines += ["", *self.notes] if self.notes else []
        if self.methods:
            lines += ["", f"Methods that suit it: {', '.join(self.suitable) or 'none'}."]
        objections: dict[str, list[str]] = {}
        for name, objection in self.methods.items():
            if objection is not None:
                objections.setdefault(objection.replace(name + " ", "it ", 1), []).append(name)
        lines += [f"Not {', '.join(names)}: {objection}" for objection, names in objections.items()]
        return "\n".join(
            textwrap.fill(line, 110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
            for line in lines
        )


def inspect(source: Any, kind: str | None = None, quiet: bool = True, **options: Any) -> Inspection:
    """Read a screen, labels, another tool's scores or a result, and report on it.

    ``options`` are those of ``read_screen``, ``read_labels`` or ``read_scores``. They, or else the content,
    tell which it is, unless ``kind`` does. The notes are in what it gives, so it prints none,
    ``quiet`` or not.
    """
    kinds = {_KIND_OF_OPTION.get(option, "screen") for option in options} | ({kind} if kind else set())
    if len(kinds) > 1 or not kinds <= _KINDS.keys():
        raise InputError(
            f"The options are for {' and '.join(sorted(kinds))}. Give those for one of: {', '.join(_KINDS)}."
        )
    with console.quietly():
        if isinstance(source, Result) or (is_path(source) and is_result(source)):
            if kinds:
                raise InputError("This is a gbp-dist result, which takes no reading options. Leave them out.")
            return _result(source)
        source = File.at(source) if is_path(source) else source  # A pipe can be opened only once.
        chosen = kinds.pop() if kinds else _kind(source)
        try:
            found = _KINDS[chosen](source, **options)  # type: ignore[operator]
        except InputError as error:
            if kind is None and not options and chosen == "scores":
                error.add_note("It was read as another tool's scores. If it is not, give --kind.")
            raise
        return (
            _screen(found) if chosen == "screen" else _labels(found) if chosen == "labels" else _scores(found)
        )


def _kind(source: Any) -> str:
    if isinstance(source, Screen | Labels):
        return type(source).__name__.lower()
    return "scores" if not is_frame(source) and isinstance(source, Scores) else kind_of(source)


def _ends(names: np.ndarray) -> str:
    """The first and the last names, which is where a column that is not a gene would be."""
    return ", ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-6:]])


def _methods(labels: Labels, screen: Screen | None) -> dict[str, str | None]:
    check_positives(labels)
    training = labels.off_diagonal()
    objections: dict[str, str | None] = dict.fromkeys(registry.METHODS)
    for name in registry.METHODS:
        method = registry.method(name)
        try:
            method.check(training, visible(method, labels, screen).screen)
        except InputError as error:
            objections[name] = str(error)
    return objections


def _screen(screen: Screen) -> Inspection:
    replicates = [len(rows) for rows in screen.groups.values()] or [0]
    values, unmeasured = screen.values, without(screen.sources, screen.genes)
    design = Design.of(screen)
    storage = "in the file" if isinstance(values, LazyRows) else "sparse" if issparse(values) else "dense"
    facts = {
        "samples": screen.shape[0],
        "controls": len(screen.controls),
        "genes": screen.shape[1],
        "taken_as_genes": _ends(screen.genes),
        "perturbed_genes": len(screen.sources),
        "perturbed_measured": len(screen.sources) - len(unmeasured),
        "replicates": f"{min(replicates):,} to {max(replicates):,}, median {median_low(replicates):,}",
        "values": storage + (", log2 ratios" if screen.ratios else ""),
        "scale": screen.scale and screen.scale.kind,
        "batches": ", ".join(design.batch_columns) or "none",
        "units": ", ".join(design.unit_columns) or "none",
    }
    notes = list(screen.notes)
    if len(unmeasured):
        notes.append(f"Perturbed but not measured, and still given a row: {examples(unmeasured)}.")
    methods: dict[str, str | None] = {}
    if isinstance(values, LazyRows) or screen.shape[0] * screen.shape[1] > LARGEST_LABELLED:
        notes.append("Which methods suit it depends on its labels. Run `gbp-dist label`, and inspect those.")
    else:
        try:
            labels = label(screen)
            notes += labels.notes
            methods = _methods(labels, screen)
        except InputError as error:
            notes.append(f"With the default label rule no method can learn from it. {error}")
    return Inspection("screen", facts, tuple(notes), methods)


def _labels(labels: Labels) -> Inspection:
    facts = {
        "sources": labels.shape[0],
        "labelled_sources": len(labels.observed),
        "targets": labels.shape[1],
        "taken_as_targets": _ends(labels.targets),
        "yes": labels.n_positive,
        "assumed_no" if labels.positives_only else "no": labels.n_known - labels.n_positive,
        "unknown": labels.shape[0] * labels.shape[1] - labels.n_known,
    }
    if labels.held_out is not None:
        facts["held_out"] = labels.held_out.n_known
    notes = list(labels.notes)
    if own := labels.n_known - labels.off_diagonal().n_known:
        notes.append(f"{own:,} labels are of a gene on itself. They are neither learned from nor judged.")
    try:
        methods = _methods(labels, None)
    except InputError as error:
        methods, notes = {}, [*notes, str(error)]
    return Inspection("labels", facts, tuple(notes), methods)


def _scores(scores: Scores) -> Inspection:
    scored = empty = unlisted = own = 0
    for band in scores.bands():
        empty += int(np.isnan(band.scores).sum())
        unlisted += int((band.scores == -np.inf).sum())
        own += int((band.scores[diagonal(scores.sources[band.rows], scores.targets)] == -np.inf).sum())
        scored += band.scores.size
    facts = {
        "sources": len(scores.sources),
        "targets": len(scores.targets),
        "taken_as_sources": _ends(scores.sources),
        "taken_as_targets": _ends(scores.targets),
        "scored": scored - empty - unlisted,
        "ranked_last": unlisted - own,
        "empty": empty,
    }
    advice = "Judge them with `gbp-dist evaluate`. A network to learn from goes to `predict --knowledge`."
    return Inspection("scores", facts, (*getattr(scores, "notes", ()), advice))


def _result(source: Any) -> Inspection:
    if not isinstance(source, Result) and not (state := status(source)).complete:
        return Inspection(
            "result", {"method": state.method, "complete": False}, tuple(str(state).splitlines())
        )
    result = source if isinstance(source, Result) else open_result(source)
    facts = {
        "method": result.method,
        "complete": True,
        "sources": len(result.sources),
        "targets": len(result.targets),
        "sources_seen": len(result.seen),
    }
    return Inspection("result", facts, tuple(result.notes))
