"""Label a screen: settle the samples, the rule and the panel, and say what came of it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from statistics import median_low
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from gbp_dist import console
from gbp_dist.data.effects import SIZES, Statistic
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Index, Names, as_names, positions, without
from gbp_dist.data.provenance import Provenance
from gbp_dist.data.screen import LazyRows, Screen
from gbp_dist.data.splits import Draw
from gbp_dist.engines import Computing
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, TooLargeError, counted, examples, refuse_unknown, size
from gbp_dist.labelling.base import Rule
from gbp_dist.labelling.choice import Sizes, choose_rule
from gbp_dist.labelling.comparisons import SPREAD_FROM
from gbp_dist.labelling.from_samples import CONTROLS_SHARE, Means
from gbp_dist.labelling.sheet import Sheet
from gbp_dist.labelling.side import Side, from_samples, from_sums, reads_samples, withholding
from gbp_dist.labelling.significance import Counts
from gbp_dist.labelling.thresholds import FoldChange, Iqr
from gbp_dist.measuring.design import Design, refuse_differing_cell_types
from gbp_dist.measuring.measured import Measured
from gbp_dist.outputs import Location, check_file
from gbp_dist.screening.inputs import INPUT_KEYWORDS, Inputs, open_panel, perturbations_in
from gbp_dist.screening.measuring import Measuring
from gbp_dist.screening.options import LabelOptions

if TYPE_CHECKING:
    from gbp_dist.folder import Folder

ALL_STATISTICS: tuple[Statistic, ...] = get_args(Statistic)


def _separate_panel(screen: Screen, panel: Screen) -> Screen:
    """The panel's perturbed samples, over the screen's genes."""
    if len(absent := without(screen.genes, panel.genes)):
        raise InputError(
            f"The --panel screen does not measure {examples(absent)}. "
            "It must measure every gene of the screen, under the same names."
        )
    assert screen.scale is not None and panel.scale is not None
    own, other = (part.shares and not part.base for part in (screen.scale, panel.scale))
    if panel.scale.kind == "counts" if not own else not other:
        raise InputError(
            f"The screen's values are {screen.scale}, and those of the --panel screen are {panel.scale}. The "
            "reading options do not apply to a separate panel: put both on one scale, or join them in one "
            "file and list the panel's names."
        )
    scale = panel.scale if own else screen.scale
    return replace(panel.take(panel.owners >= 0).select(screen.genes), scale=scale)


def comparable(screen: Screen, sides: int = 1) -> tuple[Screen, Design, list[str]]:
    """Without the samples whose batch lacks a control for each of ``sides``; with a note on those."""
    design = Design.of(screen)
    lacking = (design.controls_by_batch() < sides)[design.batch]
    if not design.batch_columns or not len(design.controls) or not lacking.any():
        return screen, design, []
    perturbed, columns = design.owner >= 0, " and ".join(design.batch_columns)
    what = "no control" if sides == 1 else "too few controls to give each side of a split one"
    if 2 * (lost := np.count_nonzero(lacking & perturbed)) > np.count_nonzero(perturbed):
        raise InputError(
            f"{lost:,} of the {np.count_nonzero(perturbed):,} perturbed samples are in batches (by "
            f"{columns}) with {what}. Name other columns with --batch, or give --batch none to compare all "
            "samples."
        )
    kept = replace(screen.take(~lacking), batch=design.batch_columns, unit=design.unit_columns)
    gone = without(screen.sources, kept.sources)
    note = f"Left out {counted(np.count_nonzero(lacking), 'sample')} whose batch (by {columns}) has {what}."
    return kept, Design.of(kept), [note + (f" Nothing is left of {examples(gone)}." if len(gone) else "")]


def names_digest(screen: Screen) -> str:
    return fingerprint(screen.genes, screen.sources, screen.owners)


@dataclass(frozen=True, eq=False)
class Labelling:
    """A screen with its rule settled. ``sources`` are the perturbations to label."""

    measuring: Measuring
    sources: Names
    rule: Rule
    panel: Screen | Names | None
    notes: tuple[str, ...]
    """The first describes the rule."""
    digest: str

    @classmethod
    def of(
        cls,
        whole: Screen,
        options: LabelOptions,
        session: Session,
        sides: int = 1,
        unlabelled: Iterable[str] = (),
        keep_in: "Folder | None" = None,
    ) -> "Labelling":
        """Settle and check how to label, when ``sides`` sides must each have controls of their own."""
        panel = None if options.panel is None else open_panel(options.panel)
        set_aside = set(unlabelled)
        if isinstance(panel, Screen):
            panel = _separate_panel(whole, panel)
        elif panel is not None:
            panel = perturbations_in(whole, panel, "--panel", ", or give a separate screen as .h5ad")
        screen, design, left_out = comparable(whole, sides)
        refuse_differing_cell_types(screen, design)
        if isinstance(panel, np.ndarray):
            panel = screen.sources[positions(screen.sources, panel) >= 0]
        if both := sorted(set_aside.intersection(_names(panel))):
            raise InputError(f"--panel and --background both list {examples(both)}. List each in only one.")
        sources = as_names(without(screen.sources, [*set_aside, *_names(panel)]))
        if not len(sources):
            raise InputError(
                "No perturbation is left to label. Check the --perturbation column, and that --panel and "
                "--background leave some out."
            )
        replicates = median_low(len(screen.groups[source]) for source in sources)
        sizes = Sizes(replicates, len(screen.controls) // sides, _for_spread(design, sides), screen.ratios)
        settings = {name: value for name, value in options.given.items() if name != "rule"}
        assert screen.scale is not None
        rule, note = choose_rule(options.rule, settings, screen.scale, sizes)
        _check_references(rule, screen, design, panel, sides)
        measuring = Measuring(screen, design, session, keep_in)
        return cls(measuring, sources, rule, panel, (note, *left_out), names_digest(whole))

    @property
    def screen(self) -> Screen:
        return self.measuring.screen

    @property
    def needs_pass(self) -> bool:
        return self.screen.scale is not None and self.screen.scale.shares

    @cached_property
    def provenance(self) -> Provenance:
        design = self.measuring.design
        return Provenance(
            self.rule.name,
            asdict(self.rule),
            str(self.screen.scale),
            design.batch_columns,
            design.n_batches,
            design.unit_columns,
            self.digest,
        )

    @property
    def description(self) -> tuple[str, ...]:
        return *self.notes, *self.provenance.design_notes()

    def check_memory(self, n_sources: int, statistics: tuple[Statistic, ...], n_controls: int) -> None:
        held, budget = 0, self.measuring.session.computing.memory
        if reads_samples(self.rule, self.screen):
            self._check_controls(n_controls)
        if self.needs_pass:
            self.measuring.estimate()
            held = self.measuring.held_bytes
        if (needed := held + n_sources * self.screen.shape[1] * (2 + 4 * len(statistics))) > budget:
            raise TooLargeError(
                f"The labels and effects of {counted(n_sources, 'source')} x {self.screen.shape[1]:,} genes "
                f"need {size(needed)}, but the budget is {size(budget)}. Raise --memory."
            )

    def _check_controls(self, n_controls: int) -> None:
        needed = self.screen.n_bytes * n_controls / self.screen.shape[0] / CONTROLS_SHARE
        if needed > (budget := self.measuring.session.computing.memory):
            raise TooLargeError(
                f"The rule {self.rule.name} holds the controls in memory, which needs {size(needed)}, but "
                f"the budget is {size(budget)}. Raise --memory, or label counts with --rule counts."
            )

    def _measured(self, side: Side) -> Measured:
        if side.hidden is None:
            return self.measuring.measured
        # A held-out pair must not reach the others through its sample's depth.
        screen = replace(self.screen, values=withholding(self.screen.values, self.screen, side))
        return replace(self.measuring, screen=screen, keep_in=None).measured

    def _sheet(self, side: Side, statistics: tuple[Statistic, ...]) -> Sheet:
        measuring, session = self.measuring, self.measuring.session
        if not reads_samples(self.rule, self.screen):
            assert isinstance(self.rule, Counts | FoldChange)
            measured = self._measured(side)
            with console.progress("labelling", len(side.sources)) as bar:
                return from_sums(self.rule, measured, side, statistics, session.computing.workers, bar.update)
        values, by_source = measuring.for_rules
        in_file = isinstance(values, LazyRows)
        if self.needs_pass and side.hidden is not None:
            values = withholding(values, self.screen, side)
        run = partial(session.reading, in_file=in_file and by_source)
        means = Means(run, session.computing.workers, session.computing.memory, by_source)
        sums = self._measured(side) if self.needs_pass else None
        return from_samples(self.rule, self.screen, values, measuring.design, sums, side, statistics, means)

    def run(self, side: Side, statistics: tuple[Statistic, ...] = SIZES) -> Labels:
        self.check_memory(len(side.sources), statistics, len(side.controls))
        return self._sheet(side, statistics).labels(self.provenance, self.screen.origin)

    def whole(self, statistics: tuple[Statistic, ...] = SIZES) -> Labels:
        """Every source against every control, with the notes said."""
        console.note(*self.description)
        labels = self.run(Side(self.sources, self.screen.controls, self.panel), statistics)
        notes = (*labels.notes, f"Labelled {summary(labels)}.")
        console.note(*notes)
        return replace(labels, rule=" ".join(self.description), notes=(*self.description, *notes))

    def halves(self, draw: Draw, training: Names, test: Names) -> tuple[Side, Side]:
        """Those sources, each with its own half of the controls and of any panel."""
        trains = self.measuring.groups.pools.training(draw)
        controls: tuple[Index, Index] = self.screen.controls[trains], self.screen.controls[~trains]
        panels: list[Any] = [None, None]
        if self.panel is not None:
            panels = [_names(self.panel)[half] for half in draw.halves(_names(self.panel), "panel")]
            panels = (
                [self.panel.keep(names) for names in panels] if isinstance(self.panel, Screen) else panels
            )
        return Side(training, controls[0], panels[0]), Side(test, controls[1], panels[1])

    @property
    def divisible(self) -> bool:
        design = self.measuring.design
        enough = _references(self.rule, self.screen, design, self.panel, 2) >= self.rule.fewest_references
        return enough and (not len(design.controls) or design.controls_by_batch().min() >= 2)


def _names(panel: Screen | Names | None) -> Names:
    return panel.sources if isinstance(panel, Screen) else as_names(()) if panel is None else panel


def _for_spread(design: Design, sides: int) -> int:
    """How many of a side's controls are in batches large enough to tell of their spread."""
    sizes = design.controls_by_batch() // sides
    return int(sizes[(sizes >= SPREAD_FROM) | (len(sizes) == 1)].sum())


def _references(rule: Rule, screen: Screen, design: Design, panel: Screen | Names | None, sides: int) -> int:
    """For each side."""
    if panel is not None:
        return len(_names(panel)) // sides
    return _for_spread(design, sides) if isinstance(rule, Iqr) else len(screen.controls) // sides


def _check_references(
    rule: Rule, screen: Screen, design: Design, panel: Screen | Names | None, sides: int
) -> None:
    count, needed = len(screen.controls if panel is None else _names(panel)), rule.fewest_references
    if _references(rule, screen, design, panel, sides) >= needed or (
        isinstance(rule, FoldChange) and screen.ratios and not count
    ):
        return
    if count >= needed * sides:
        raise InputError(
            f"The rule {rule.name} needs {needed * sides} controls in batches of {SPREAD_FROM * sides} or "
            "more. Use --rule ttest, or --batch none."
        )
    if panel is not None:
        what, remedy = "panel perturbations", "List more in --panel."
    elif count == 0:
        what, remedy = "controls", "Name them with --control, or give --ratios if the values are log2 ratios."
    elif count >= 2 * sides:
        what, remedy = "controls", "Use --rule ttest, which needs 2."
    elif count >= sides:
        what, remedy = "controls", "Add controls, or use --rule fold-change, which needs 1."
    else:
        what, remedy = "controls", "Add controls."
    if sides == 1:
        raise InputError(
            f"The rule {rule.name} needs {needed} or more {what}, but there are {count}. {remedy}"
        )
    raise InputError(
        f"A split gives each side {what} of its own, as shared ones make noise look like signal. The rule "
        f"{rule.name} needs {needed} a side, {needed * sides} in all, but there are {count}. {remedy} "
        "To predict from the whole screen, no split is needed."
    )


def summary(labels: Labels) -> str:
    """How much is labelled, and how much of it is yes, off the diagonal."""
    others = labels.off_diagonal()
    known, yes = others.n_known, others.n_positive
    sources = counted(len(others.observed), "source")
    return f"{sources}, {counted(known, 'pair')}, {yes:,} yes ({yes / max(known, 1):.1%})"


def label(
    screen: Any,
    rule: str | None = None,
    *,
    out: Location | None = None,
    effects: Location | None = None,
    engine: Any = "local",
    address: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    wait: float | str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Labels:
    """Say whether each perturbed gene changed each measured gene, which way, and by how much.

    ``rule`` is ``counts``, ``ranksum`` or ``ttest`` (with ``alpha``, ``adjust`` and ``fold``), ``iqr`` (with
    ``z``), ``range`` (with ``panel``: names of perturbations in the screen, a file of them, or another
    screen) or ``fold-change`` (with ``fold``). By default the screen chooses it. The other ``options`` are
    those of ``read_screen``. ``out`` and ``effects`` are files to write.
    """
    refuse_unknown(label, options, INPUT_KEYWORDS)
    inputs = Inputs.of(screen, None, options | {"rule": rule})
    with console.quietly(quiet), Session(Computing.of(engine, address, workers, memory, wait)) as session:
        writes = _checked_outputs(out, effects, inputs, overwrite)
        values, _ = inputs.open(session)
        assert values is not None
        labels = Labelling.of(values, inputs.labelling, session).whole(ALL_STATISTICS)
        for write, path in writes:
            write(labels, path)
        return labels


def _checked_outputs(
    out: Location | None, effects: Location | None, inputs: Inputs, overwrite: bool
) -> list[tuple[Any, Any]]:
    """Each writer with its file. A wrong ending is refused before the work."""
    if out is None and effects is None:
        return []
    from gbp_dist.writers import effects_format, write_effects, write_labels
    from gbp_dist.writers.text import separator_for

    writes: list[tuple[Any, Any]] = []
    for given, check, write in ((out, separator_for, write_labels), (effects, effects_format, write_effects)):
        if given is not None:
            path = check_file(given, [*inputs.paths, *(path for _, path in writes)], overwrite)
            check(path)
            writes.append((write, path))
    return writes
