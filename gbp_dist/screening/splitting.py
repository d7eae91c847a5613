"""Split a screen, or ready-made labels, so that nothing of the test side reaches training."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from gbp_dist import console
from gbp_dist.data import splits
from gbp_dist.data.effects import SIZES
from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names, as_names, union, without
from gbp_dist.data.screen import Screen
from gbp_dist.data.splits import Draw, PairCoin, Recipe, Split
from gbp_dist.engines import Computing
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, counted, examples, nearest, refuse_unknown, refuse_unused
from gbp_dist.measuring.design import Design
from gbp_dist.measuring.pools import FEWEST_UNITS
from gbp_dist.outputs import Location, OutputFolder, path_of, without_secrets
from gbp_dist.resources import budgeted
from gbp_dist.screening.inputs import INPUT_KEYWORDS, Inputs, perturbations_in
from gbp_dist.screening.labelling import Labelling, summary
from gbp_dist.screening.measuring import Measuring
from gbp_dist.screening.options import SPLIT_KEYWORDS, LabelOptions, SplitOptions
from gbp_dist.screening.split_files import Drawn, write_split
from gbp_dist.screening.training import samples_of

if TYPE_CHECKING:
    from gbp_dist.folder import Folder

Divide = Callable[[Draw], Split]
Samples = Callable[[Names], Screen | None]
"""Gives the training screen of ready-made labels, for the sources that it may show."""
_COMPUTING = ("engine", "address", "workers", "memory", "wait")


def _divide_screen(plan: Labelling, by: str, background: Names, with_responses: bool, draw: Draw) -> Split:
    """Divide the samples first, and only then look at values, each side at its own."""
    sources = plan.sources
    if by == "source":
        seen, held_out = draw.sources(sources)
        sides = plan.halves(draw, seen, held_out)
    else:
        seen, trains = (
            as_names(()),
            PairCoin(draw, sources, plan.screen.genes).trains(np.arange(len(sources))[:, None]),
        )
        first, second = plan.halves(draw, sources, sources)
        sides = replace(first, hidden=~trains), replace(second, hidden=trains)
    train, test = map(plan.run, sides)
    screen = samples_of(plan.measuring, union(seen, background), sides[0].controls, with_responses)
    train = replace(train.reindex(sources), rule=" ".join((*plan.description, _references_note(plan))))
    return Split(train, test, screen if screen.shape[0] else None, background)


def _samples(
    measuring: Measuring | None, background: Names, with_responses: bool, seen: Names
) -> Screen | None:
    if measuring is None:
        return None
    kept = samples_of(measuring, union(seen, background), measuring.screen.controls, with_responses)
    return kept if kept.shape[0] else None


def _with_screen(train: Labels, test: Labels, screen: Screen | None, background: Names) -> Split:
    return Split(splits.naming_held_out(train, test), test, screen, background)


def _labelled(labels: Labels) -> Names:
    """The sources with a label for another gene."""
    return labels.off_diagonal().labelled_sources


def _without(labels: Labels, sources: Names) -> Labels:
    """``labels`` less those rows, and less what was said of it as a whole."""
    if len(sources):
        labels = labels.reindex(without(labels.sources, sources))
    return replace(labels.alone(), notes=())


def _own_split(labels: Labels, held_out: Labels, samples: Samples, background: Names) -> Divide:
    train, test = _without(labels, background), _without(held_out, background)
    tested = _labelled(test)
    return lambda _: _with_screen(
        train, test.reindex(tested), samples(without(_labelled(train), tested)), background
    )


def _ready_made(
    labels: Labels, screen: Screen | None, samples: Samples, by: str, background: Names
) -> Divide:
    labels = _without(labels, background)
    if labels.positives_only:
        console.note("The labels list positives only, so the test side counts its unlisted pairs as no.")
        if screen is not None:
            # Else a target would be in the test only because some source, perhaps held out, changes it.
            labels = labels.covering(screen.genes)
    if by == "pair":
        return lambda draw: _with_screen(*splits.by_pair(labels, draw), samples(as_names(())), background)
    sources = _labelled(labels)

    def divide(draw: Draw) -> Split:
        seen, held_out = draw.sources(sources)
        test = replace(labels.reindex(held_out), positives_only=False)
        return _with_screen(labels.only(seen), test, samples(seen), background)

    return divide


def _references_note(plan: Labelling) -> str:
    design, pools = plan.measuring.design, plan.measuring.groups.pools
    if plan.panel is not None:
        return "Each side is labelled against its own half of the panel."
    if not len(design.controls):
        return "There are no controls to divide. Any error in the ratios' common reference is on both sides."
    within = " of each batch" * bool(design.batch_columns)
    note = f"Each side is labelled against its own half of the controls{within}."
    if pools.whole_units:
        return f"{note} Each control unit stays on one side."
    if design.unit_columns:
        return (
            f"{note} Their cells are divided, since the screen or a batch has too few control units (it "
            f"takes {FEWEST_UNITS}), so a control unit's own error is on both sides."
        )
    return note


def _recipe(screen: Screen | None, labels: Labels | None, options: SplitOptions) -> Recipe:
    if labels is None:
        assert screen is not None
        origin, sizes = (
            screen.origin,
            (screen.shape[0], len(screen.controls), len(screen.sources), screen.shape[1]),
        )
    else:
        origin, sizes = labels.origin, (0, 0, *labels.shape)
    listed = options.test_sources is not None or (labels is not None and labels.held_out is not None)
    file = origin and PurePath(without_secrets(origin)).name
    return Recipe(
        file, *sizes, "list" if listed else options.by, float(options.train_fraction), int(options.seed)
    )


def _test_sources(listed: Any, sources: Names) -> tuple[str, ...] | None:
    from gbp_dist.readers import read_names

    if listed is None:
        return None
    # GEARS calls a single perturbation A+ctrl.
    names = union(name.removesuffix("+ctrl").removeprefix("ctrl+") for name in read_names(listed))
    if len(absent := without(names, sources)):
        raise InputError(
            f"--test-sources lists {counted(len(absent), 'name')} with no labels to hold out: "
            f"{examples(absent)}.{nearest(absent[0], sources)} List perturbed genes, one a line."
        )
    if not 0 < len(names) < len(sources):
        raise InputError(
            f"--test-sources lists {len(names):,} of the {len(sources):,} sources. Each side needs one."
        )
    return tuple(names)


@dataclass(frozen=True, eq=False)
class Splitter:
    """Makes each repeat when it is asked for. All share one pass over the screen, that of ``measuring``."""

    divide: Divide
    options: SplitOptions
    held_out: tuple[str, ...] | None
    measuring: Measuring | None
    recipe: Recipe

    @classmethod
    def of(
        cls,
        screen: Screen | None,
        labels: Labels | None,
        labelling: LabelOptions,
        options: SplitOptions,
        session: Session,
        with_responses: bool = False,
        keep_in: "Folder | None" = None,
    ) -> "Splitter":
        """Checks the inputs. ``with_responses`` leaves those with each training screen."""
        background, recipe = as_names(()), _recipe(screen, labels, options)
        if screen is not None:
            screen = replace(screen, notes=())  # They tell of held-out samples too.
            if options.background is not None:
                background = perturbations_in(screen, options.background, "--background")
        elif options.background is not None:
            refuse_unused(["background"], "no SCREEN was given")
        if labels is None:
            assert screen is not None
            plan = Labelling.of(screen, labelling, session, 2, background, keep_in)
            plan.check_memory(len(plan.sources), SIZES, len(plan.screen.controls) // 2)
            console.note(*plan.description, _references_note(plan))
            divide = partial(_divide_screen, plan, options.by, background, with_responses)
            return cls(
                divide, options, _test_sources(options.test_sources, plan.sources), plan.measuring, recipe
            )
        measuring = None if screen is None else Measuring(screen, Design.of(screen), session, keep_in)
        samples = partial(_samples, measuring, background, with_responses)
        if labels.held_out is None:
            held_out = _test_sources(options.test_sources, without(_labelled(labels), background))
            options = options if held_out is None else replace(options, repeats=1)  # All would be the same.
            return cls(
                _ready_made(labels, screen, samples, options.by, background),
                options,
                held_out,
                measuring,
                recipe,
            )
        if options.shaped or options.test_sources is not None:
            raise InputError(
                "The labels come with their own split, so --by, --train-fraction and --test-sources would "
                "have no effect. Leave them out, or remove the file's split column."
            )
        console.note("The labels come with their own split, so that is the only one.")
        return cls(
            _own_split(labels, labels.held_out, samples, background),
            replace(options, repeats=1),
            None,
            measuring,
            recipe,
        )

    def __iter__(self) -> Iterator[Split]:
        return map(self.repeat, range(self.options.repeats))

    def repeat(self, number: int) -> Split:
        made = self.divide(Draw(self.options.seed, number, self.options.train_fraction, self.held_out))
        train, test = made.train, made.test
        if self.options.max_indegree is not None:
            train, test = splits.without_common_targets(train, test, self.options.max_indegree)
        if number == 0:  # Later repeats would say much the same.
            for side, labels in (("Training", train), ("Test", test)):
                console.note(f"{side} labels: {summary(labels)}.", *(f"  {note}" for note in labels.notes))
        return replace(made, train=train, test=test, recipe=self.recipe)


def _made(
    inputs: Inputs, options: SplitOptions, computing: Computing, quiet: bool, handed_over: bool = True
) -> Iterator[Split | None]:
    """None once the inputs are checked, and then each split. The caller's code runs with its own settings."""
    with closing(Session(computing)) as session:
        with console.quietly(quiet), budgeted(computing.memory):
            splitter = Splitter.of(
                *inputs.open(session, handed_over=handed_over), inputs.labelling, options, session
            )
        yield None
        for number in range(splitter.options.repeats):
            with console.quietly(quiet), budgeted(computing.memory):
                made = splitter.repeat(number)
            yield made


def _settled(screen: Any, labels: Any, options: dict[str, Any]) -> tuple[Inputs, SplitOptions, Computing]:
    refuse_unknown(split, options, (*SPLIT_KEYWORDS, *INPUT_KEYWORDS, *_COMPUTING))
    computing = Computing.of(**{name: options[name] for name in _COMPUTING if name in options})
    return Inputs.of(screen, labels, options), SplitOptions.of(options), computing


def iter_splits(
    screen: Any = None, labels: Any = None, *, quiet: bool = False, **options: Any
) -> Iterator[Split]:
    """The splits of ``split``, each made when it is asked for. The inputs are checked at once."""
    made = _made(*_settled(screen, labels, options), quiet)
    next(made)
    return filter(None, made)


def write_splits(
    out: Location,
    overwrite: bool = False,
    screen: Any = None,
    labels: Any = None,
    list_samples: bool = False,
    quiet: bool = False,
    handed_over: bool = False,
    **options: Any,
) -> Iterator[Split]:
    """``iter_splits``, writing each split to ``out/<repeat>/`` before it is yielded. See ``Holding``."""
    inputs, splitting, computing = _settled(screen, labels, options)
    paths = [*inputs.paths, path_of(splitting.background), path_of(splitting.test_sources)]
    folder = OutputFolder(out, "split", paths, overwrite)
    if list_samples and inputs.screen is None:
        refuse_unused(["list_samples"], "no SCREEN was given")
    with folder.writing():
        drawn = Drawn(folder.path)
        for repeat, made in enumerate(filter(None, _made(inputs, splitting, computing, quiet, handed_over))):
            if repeat == 0:  # Only a finished split shows that the inputs are sound.
                folder.clear()
            drawn.record(made, folder, str(repeat))
            write_split(made, folder, str(repeat), list_samples)
            yield made


def split(
    screen: Any = None,
    labels: Any = None,
    by: str = "source",
    train_fraction: float = 0.5,
    seed: int = 0,
    repeats: int | None = None,
    *,
    out: Location | None = None,
    list_samples: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Any:
    """Hold out sources, or pairs: a ``Split``, or a list of ``repeats`` of them.

    A screen alone has its sources and its controls divided, and each side is then labelled by itself, with
    the ``options`` of ``label``. Ready-made ``labels`` are split as they are. ``test_sources`` names the
    sources to hold out. ``background`` perturbations are not labelled, and stay in the training screen.
    ``max_indegree`` drops the targets that this share of the training sources change. With ``out``, each
    split is also written to ``out/<repeat>/``; with ``list_samples``, the names of its samples in place of a
    copy.
    """
    options |= {"by": by, "train_fraction": train_fraction, "seed": seed, "repeats": repeats, "quiet": quiet}
    if out is None:
        refuse_unused(["list_samples"] * list_samples, "nothing is written without out")
        made = list(iter_splits(screen, labels, **options))
    else:
        made = list(write_splits(out, overwrite, screen, labels, list_samples, handed_over=True, **options))
    return made[0] if repeats is None else made
