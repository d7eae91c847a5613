"""What a run learns from: its labels, and what its method may see of the screen, from one pass."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gbp_dist.data.effects import SIZES
from gbp_dist.data.labels import NO, Labels
from gbp_dist.data.names import Names
from gbp_dist.data.screen import LazyRows, Screen
from gbp_dist.data.splits import Divided
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError
from gbp_dist.folder import Folder
from gbp_dist.labelling.side import reads_samples
from gbp_dist.labelling.thresholds import Range
from gbp_dist.measuring.design import Design
from gbp_dist.methods.base import Method
from gbp_dist.methods.guards import Visible, check_names, check_positives, visible
from gbp_dist.prediction import planning
from gbp_dist.screening.inputs import LOADED_VALUES, Inputs
from gbp_dist.screening.labelling import Labelling, names_digest
from gbp_dist.screening.measuring import Measuring, PassEstimate
from gbp_dist.screening.options import LabelOptions
from gbp_dist.screening.training import divided, samples_of


def _labelling_again(
    labels: Labels, screen: Screen, session: Session, keep_in: Folder | None
) -> Labelling | None:
    """How we made ``labels``, if that was from this screen."""
    made = labels.provenance
    if (
        made is None
        or made.rule == Range.name
        or made.scale != str(screen.scale)
        or made.screen != names_digest(screen)
    ):
        return None
    screen = replace(screen, batch=made.batch_columns, unit=made.unit_columns)
    if {*made.batch_columns, *made.unit_columns} <= screen.annotations.keys():
        with suppress(InputError):
            return Labelling.of(
                screen, LabelOptions.of({"rule": made.rule, **made.options}), session, keep_in=keep_in
            )
    return None


@dataclass(eq=False)
class TrainingData:
    """Making one checks what it can, and reads no more than the screen's names.

    ``given`` are ready-made labels.
    """

    method: Method
    screen: Screen | None
    given: Labels | None
    background: Names | None
    labelling: Labelling | None
    measuring: Measuring | None
    session: Session

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        method: Method,
        background: Names | None,
        session: Session,
        keep_in: Folder | None,
        dry_run: bool,
    ) -> "TrainingData":
        screen, labels = inputs.open(session, None if dry_run else keep_in, glance=dry_run)
        if screen is None:
            return cls(method, None, labels, background, None, None, session)
        labelling = None
        if labels is None:
            labelling = Labelling.of(screen, inputs.labelling, session, keep_in=keep_in)
            labelling.check_memory(len(labelling.sources), SIZES, len(labelling.screen.controls))
        else:
            check_names(labels, screen)
            labels = labels.covering(screen.genes)
            if method.about.divided:
                labelling = _labelling_again(labels, screen, session, keep_in)
        made = cls(
            method, screen, labels, background, labelling, labelling.measuring if labelling else None, session
        )
        shown = visible(method, made._planned(), made._samples, background).screen
        if labels is None:
            method.check_memory(shown)
        elif shown is not None and labelling is None:
            made.measuring = Measuring(shown, Design.of(shown), session, keep_in)
        return made

    @property
    def _samples(self) -> Screen | None:
        return self.screen if self.labelling is None else self.labelling.screen

    def _planned(self) -> Labels:
        """The labels, or before they are made, as many as there may be."""
        if self.given is not None:
            return self.given
        assert self.labelling is not None and self.screen is not None
        none = np.empty(0, np.intp)
        return Labels.from_pairs(none, none, none, self.labelling.sources, self.screen.genes, fill=NO)

    @property
    def is_large(self) -> bool:
        screen = self.screen
        return screen is not None and (
            isinstance(screen.values, LazyRows) or screen.shape[0] * screen.shape[1] > LOADED_VALUES
        )

    def pass_estimate(self) -> PassEstimate | None:
        if self.measuring is None:
            return None
        plan = self.labelling if self.given is None else None
        summed = (plan is not None and plan.needs_pass) or self.method.about.responses
        if plan is None or not reads_samples(plan.rule, plan.screen):
            return self.measuring.estimate() if summed else None
        return self.measuring.estimate_for_rules(summed)

    def estimate(self, sources: Names | None, stored: bool) -> planning.Estimate:
        """For a dry run that must not read the values, and so cannot recognise an earlier run."""
        assert self.screen is not None
        labels, computing = self._planned(), self.session.computing
        rows, columns, _ = planning.axes(labels, self.screen, sources)
        made, pair_seconds = self.given is None, self.method.pair_seconds(self.screen.shape)
        layers = planning.expected_layers(self.method, made or labels.has_signs, made or labels.has_sizes)
        grid = planning.choose_grid((len(rows), len(columns)), pair_seconds, computing.memory, layers)
        found = planning.Estimate.of(grid, 0, pair_seconds, computing.workers, stored, layers)
        return replace(found, measuring=self.pass_estimate())

    def labels(self) -> Labels:
        about = self.method.about
        if self.measuring is not None and about.screen != "no" and not about.responses:
            self.measuring.load()
        if self.given is None:
            assert self.labelling is not None
            self.given = self.labelling.whole()
        check_positives(self.given)
        return self.given

    def visible(self) -> Visible:
        """Call it after ``labels``."""
        assert self.given is not None
        shown = visible(self.method, self.given, self._samples, self.background)
        self.method.check(self.given.off_diagonal(), shown.screen)
        if shown.screen is None or self.measuring is None:
            return shown
        controls = self.measuring.screen.controls
        return shown._replace(
            screen=samples_of(self.measuring, shown.seen, controls, self.method.about.responses)
        )

    def divided(self) -> Divided | None:
        if self.labelling is None or self.given is None or not self.method.about.divided:
            return None
        return divided(self.labelling, self.given.off_diagonal().labelled_sources)
