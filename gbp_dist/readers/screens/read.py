"""Read one screen or several from any supported source, and say what was understood."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gbp_dist.console import note, quietly
from gbp_dist.data.reading import READING_KEYWORDS, Reading
from gbp_dist.data.screen import LazyRows, Screen
from gbp_dist.errors import InputError, counted, examples, refuse_unknown, refuse_unused
from gbp_dist.measuring import transforms
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.scales import with_scale
from gbp_dist.measuring.shares import stored
from gbp_dist.readers import limits
from gbp_dist.readers.mixups import refuse_other_kind
from gbp_dist.readers.screens.copies import Holding
from gbp_dist.readers.screens.guides import Choices
from gbp_dist.readers.screens.interpreting import interpreted, open_raw
from gbp_dist.readers.screens.joining import joined
from gbp_dist.readers.screens.raw import Layout
from gbp_dist.readers.screens.selecting import selected, with_design
from gbp_dist.readers.screens.strips import by_rows

_FOR_A_SCREEN = ("where", "only_samples", "scale", "batch", "unit", "ratios", "normalize", "pseudobulk")
"""The options that apply to a screen that is already read."""


def read_screen(source: Any, *, quiet: bool = False, **options: Any) -> Screen:
    """A screen from a path, a URL, an AnnData or a DataFrame, or from a list of them.

    The ``options`` are the command's: ``perturbation``, ``control``, ``rename``, ``drop``, ``ignore_column``,
    ``gene_names``, ``layer``, ``modality``, ``genes_in_rows``, ``samples``, ``guides``, ``guide_pattern``,
    ``where``, ``only_samples``, ``scale``, ``batch``, ``unit``, ``ratios``, ``normalize`` and ``pseudobulk``.

    ``rename`` and ``where`` are mappings or texts such as ``"3=Akt"``; ``samples`` is a path or a DataFrame.
    For a DataFrame or an AnnData, ``perturbation`` may also be a list or a Series with a value for each
    sample.
    """
    refuse_unknown(read_screen, options, READING_KEYWORDS)
    with quietly(quiet):
        return open_screen(source, Reading.of(options))


def _one(
    source: Any, reading: Reading, controls_optional: bool, met: set[str] | None, holding: Holding
) -> Screen:
    refuse_other_kind(source, "a screen")
    if isinstance(source, Screen):
        unused = [keyword for keyword in reading.given if keyword not in _FOR_A_SCREEN]
        refuse_unused(unused, "it does not apply to a Screen, so give it when that is read")
        return replace(source, ratios=True, scale=None) if reading.ratios and not source.ratios else source
    column, each = reading.perturbation, None
    if isinstance(column, Iterable) and not isinstance(column, str):
        column, each = "perturbation", column
    choices = Choices.of(
        reading.control,
        dict(reading.rename),
        reading.drop,
        reading.guide_pattern,
        reading.guides,
        reading.knowledge,
    )
    layout = Layout(
        perturbation=column,
        ignore_column=reading.ignore_column,
        gene_names=reading.gene_names,
        layer=reading.layer,
        genes_in_rows=reading.genes_in_rows,
        samples=reading.samples,
        control=reading.control,
        modality=reading.modality,
        annotation_columns=reading.columns,
        prefer_counts=reading.scale in (None, "counts") and not reading.ratios,
    )
    stored = open_raw(source, layout, each)
    raw = replace(stored, load=lambda rows: by_rows(stored.load(rows), holding))
    screen = interpreted(raw, replace(choices, met=met), reading.ratios or controls_optional)
    return replace(screen, ratios=reading.ratios or raw.ratios, **raw.settled)


def open_screen(
    source: Any, reading: Reading, controls_optional: bool = False, holding: Holding | None = None
) -> Screen:
    """With ``controls_optional``, a screen that has none is taken for ratios."""
    holding = holding or Holding()
    holding = replace(holding, glance=False) if reading.pseudobulk else holding
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("The list of screens is empty. Give at least one.")
    met: set[str] | None = set() if len(sources) > 1 else None
    parts = [_one(source, reading, controls_optional or len(sources) > 1, met, holding) for source in sources]
    if met is not None and (absent := {*reading.control, *dict(reading.rename), *reading.drop} - met):
        raise InputError(
            f"None of the screens has the perturbation {examples(sorted(absent))}. Check --control, --rename "
            "and --drop."
        )
    is_new = len(sources) > 1 or not isinstance(sources[0], Screen)
    screen = joined(parts, reading.scale) if len(parts) > 1 else parts[0]
    told = 0 if is_new else len(screen.notes)
    screen = with_design(selected(screen, reading), reading, several=len(parts) > 1)
    if not len(screen.controls) and not screen.ratios:
        if controls_optional:
            screen = replace(screen, ratios=True, scale=None)
        elif is_new or screen is not sources[0]:
            raise InputError(
                "No control is among the samples that were selected. Select controls too, name them with "
                "--control, or give --ratios if the values are log2 ratios to a reference."
            )
    if is_new:
        screen = _held(screen, holding.most_loaded)
    if reading.normalize:
        screen = transforms.normalize(screen)
    if is_new or reading.scale or reading.normalize or reading.pseudobulk:
        screen = with_scale(
            screen, "log" if reading.normalize and reading.scale != "as-is" else reading.scale
        )
        screen = replace(screen, notes=(*screen.notes, *_scale_notes(screen)))
    if reading.pseudobulk:
        design = Design.of(screen)
        n_pools = transforms.pools(screen, design)[0].max() + 1
        limits.check_memory("the pseudobulk screen", 8 * n_pools * screen.shape[1], "Leave out --pseudobulk.")
        screen = transforms.pseudobulk(screen, design)
    note(*screen.notes[told:])
    return screen


def _held(screen: Screen, most_loaded: float) -> Screen:
    """Loaded if it should be, with a note on its missing values."""
    if isinstance(screen.values, LazyRows):
        if screen.shape[0] * screen.shape[1] > most_loaded or screen.n_bytes > limits.memory_allowance():
            return replace(
                screen, notes=(*screen.notes, "The values stay in the file, and are read in blocks.")
            )
        screen = replace(screen, values=screen.values.load())
    values, step = stored(screen.read()), 1 << 18
    n_bad = sum(np.count_nonzero(~np.isfinite(values[i : i + step])) for i in range(0, len(values), step))
    if n_bad == screen.shape[0] * screen.shape[1]:
        raise InputError("Every value of the screen is missing. Check the file, and --layer if you gave it.")
    missing = f"Missing or infinite: {counted(n_bad, 'value')}. Labels that depend on them are unknown."
    return replace(screen, notes=(*screen.notes, missing)) if n_bad else screen


def _scale_notes(screen: Screen) -> list[str]:
    if screen.ratios:
        return []
    assert screen.scale is not None
    depth = "" if screen.total is None else f", and {screen.total} gives each sample's depth"
    return [f"The values {'may be' if screen.scale.doubtful else 'are'} {screen.scale}{depth}."]
