"""The splits of a benchmark: made here from a screen or labels, or read from the user's folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbp_dist import console
from gbp_dist.data.fingerprint import file_digest, fingerprint
from gbp_dist.data.labels import Labels
from gbp_dist.data.reading import READING_KEYWORDS
from gbp_dist.data.screen import Screen
from gbp_dist.data.splits import Split
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, option_flag, refuse_unused
from gbp_dist.folder import Folder
from gbp_dist.measuring.shares import given_totals
from gbp_dist.methods.base import Method
from gbp_dist.outputs import is_path, local_path, without_secrets
from gbp_dist.screening.inputs import INPUT_KEYWORDS, Inputs, open_panel
from gbp_dist.screening.measuring import Measuring, in_memory
from gbp_dist.screening.options import SPLIT_KEYWORDS, LabelOptions, SplitOptions
from gbp_dist.screening.split_files import SAMPLES, Drawn, read_split
from gbp_dist.screening.splitting import Splitter

REPEATS = 10
SPLIT_OPTIONS = (*SPLIT_KEYWORDS, *INPUT_KEYWORDS)


@dataclass(frozen=True)
class Splits:
    """``numbered`` can be read once. ``plan`` gives a digest for each input, and ``facts`` describe them.

    ``users_repeats`` gives, for each split that the user made, the time at which it was drawn, or 0.
    """

    numbered: Iterable[tuple[int, Split]]
    users_repeats: dict[int, float] | None
    has_screen: bool
    plan: Callable[[], dict[str, str]]
    facts: dict[str, list[str]]


def described(thing: Screen | Labels) -> list[str]:
    """What its reader said, which names its file and its size; or else just those."""
    return (
        list(thing.notes)
        if thing.origin and thing.notes
        else [f"{without_secrets(thing.origin or 'From memory')}: {thing!r}.", *thing.notes]
    )


def _screen_digest(screen: Screen | None, measuring: Measuring | None, passed_over: bool) -> str:
    """From the pass, where there is to be one anyway."""
    if screen is None or measuring is None or not passed_over:
        return fingerprint(screen)
    checksums, design = measuring.measured.sums.arrays["checksums"], measuring.design
    columns = design.owner, design.batch, design.unit, given_totals(screen)
    return fingerprint(
        screen.genes, design.sources, *columns, repr(screen.scale), checksums, given_totals(screen)
    )


def made_splits(
    inputs: Inputs, options: SplitOptions, methods: Sequence[Method], session: Session, keep_in: Folder | None
) -> Splits:
    from gbp_dist.readers import read_names

    screen, labels = inputs.open(session, keep_in)
    abouts = [method.about for method in methods if method.about.screen != "no"]
    if screen is not None and not all(about.responses for about in abouts):
        screen = in_memory(screen)
    with_responses = any(about.responses for about in abouts)
    panel = None if inputs.labelling.panel is None else open_panel(inputs.labelling.panel)
    lists = {
        name: read_names(given)
        for name in ("background", "test_sources")
        if (given := getattr(options, name)) is not None
    }
    options, labelling = replace(options, **lists), replace(inputs.labelling, panel=panel)  # type: ignore[arg-type]
    splitter = Splitter.of(screen, labels, labelling, options, session, with_responses, keep_in)

    def plan() -> dict[str, str]:
        values = dict.fromkeys(LabelOptions.KEYWORDS) | labelling.given | vars(options)
        values |= {name: sorted(names) for name, names in values.items() if isinstance(names, np.ndarray)}
        passed_over = with_responses or (
            labels is None and bool(screen and screen.scale and screen.scale.shares)
        )
        digests = {
            "the screen": _screen_digest(screen, splitter.measuring, passed_over),
            "the labels": fingerprint(labels),
        }
        return (
            digests
            | {option_flag(name): fingerprint(value) for name, value in values.items() if name != "repeats"}
            | {"--splits": "none"}
        )

    facts = {
        name: described(value)
        for name, value in (("Screen", screen), ("Labels", labels))
        if value is not None
    }
    if labels is not None and labels.held_out is not None:
        facts["Splits"] = ["The one that came with the labels."]
    elif splitter.held_out is not None:
        facts["Splits"] = [
            f"The {len(splitter.held_out):,} listed sources are held out; seed {options.seed}."
        ]
    else:
        facts["Splits"] = [
            f"By {options.by}, with {options.train_fraction:.0%} in training; seed {options.seed}."
        ]
    return Splits(enumerate(splitter), None, screen is not None, plan, facts)


def given_splits(
    splits: Any, screen: Any, repeats: int | None, options: dict[str, Any], session: Session
) -> Splits:
    """The first ``repeats`` (by default all) of a folder from ``split``, or of a list of ``Split``.

    ``screen`` serves a folder that only lists its samples.
    """
    listed = is_path(splits) and any(local_path(splits).glob(f"*/{SAMPLES}"))
    refuse_unused(
        (name for name in options if screen is None or name not in READING_KEYWORDS),
        "--splits gives the splits",
    )
    if listed and screen is None:
        raise InputError(
            "These splits only list their samples. Give the SCREEN too, read as it was for them."
        )
    whole = Inputs.of(screen, None, options).open(session)[0] if listed else None
    if screen is not None and not listed:
        console.note("The screen is that of --splits; the other that was given is not used.")
    if is_path(splits):
        folder = local_path(splits)
        numbers = sorted(int(path.name) for path in folder.glob("*/") if path.name.isdecimal())
        origin = str(folder)
    else:
        splits = [splits] if isinstance(splits, Split) else list(splits)
        numbers, folder, origin = list(range(len(splits))), None, "From memory"
    if not numbers:
        raise InputError(f"--splits holds no split ({origin}). Give the --out folder of `gbp-dist split`.")
    if repeats is not None and not 1 <= repeats <= len(numbers):
        raise InputError(f"--repeats is {repeats}, but --splits has {len(numbers)}; give 1 to that many.")
    numbers = numbers[:repeats]
    numbered: Iterable[tuple[int, Split]]
    if folder is None:
        numbered, has_screen = list(enumerate(splits[:repeats])), splits[0].screen is not None
        digests = [fingerprint(split.train, split.test, split.screen) for _, split in numbered]
    else:
        numbered = ((number, read_split(folder / str(number), whole)) for number in numbers)
        has_screen = listed or any(folder.glob(f"{numbers[0]}/screen.*"))
        patterns = ("train.csv", "test.csv", "*.effects.h5ad", "screen.*", "background.txt", SAMPLES)
        files = ([file for pattern in patterns for file in folder.glob(f"{n}/{pattern}")] for n in numbers)
        digests = [fingerprint(sorted(map(file_digest, own))) for own in files]
    plan = {f"split {number} of --splits": digest for number, digest in zip(numbers, digests, strict=True)}
    record = None if folder is None else Drawn(folder)
    drawn = {number: 0 if record is None else record.time(str(number)) for number in numbers}
    return Splits(
        numbered, drawn, has_screen, (plan | {"--splits": "given"}).copy, {"Splits": [f"{origin}."]}
    )
