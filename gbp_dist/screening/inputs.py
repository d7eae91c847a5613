"""Turn what the user passed into screens, labels and names.

The readers are imported on use, since workers import this module and never read a table.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names, without
from gbp_dist.data.reading import READING_KEYWORDS, Reading
from gbp_dist.data.screen import Screen
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, counted, examples, nearest, refuse_unused
from gbp_dist.folder import Folder
from gbp_dist.labelling.thresholds import FoldChange
from gbp_dist.measuring.scales import with_scale
from gbp_dist.outputs import is_path, path_of
from gbp_dist.screening.options import LabelOptions

INPUT_KEYWORDS = (*LabelOptions.KEYWORDS, "threshold", *READING_KEYWORDS)
LOADED_VALUES = 1 << 25
"""A larger file is left to the workers, unless a rule or a method reads its samples."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A screen, labels or both, as they were given, with the options for reading and for labelling."""

    screen: Any
    labels: Any
    reading: Reading
    labelling: LabelOptions
    threshold: float | str | None

    @classmethod
    def of(cls, screen: Any, labels: Any, keywords: Mapping[str, Any]) -> "Inputs":
        """Takes those of ``keywords`` that are its own, and refuses any that would have no effect."""
        screen = None if isinstance(screen, list | tuple) and not screen else screen
        if screen is None and labels is None:
            raise InputError("Give a SCREEN, --labels FILE, or both.")
        made = cls(screen, labels, Reading.of(keywords), LabelOptions.of(keywords), keywords.get("threshold"))
        if labels is not None:
            refuse_unused(made.labelling.given, "--labels gives ready-made labels")
        elif made.threshold is not None:
            refuse_unused(["threshold"], "it applies to a --labels file")
        if screen is None:
            refuse_unused(made.reading.given, "no SCREEN was given")
        return made

    @property
    def paths(self) -> list[str | None]:
        """The files that an output must not overlap."""
        screens = self.screen if isinstance(self.screen, list | tuple) else [self.screen]
        return list(map(path_of, (*screens, self.labels, self.labelling.panel, *self.reading.files)))

    def open(
        self, session: Session, keep_in: Folder | None = None, **manner: bool
    ) -> tuple[Screen | None, Labels | None]:
        """``keep_in`` and ``manner`` are fields of ``RunHolding``."""
        from gbp_dist.readers import read_labels
        from gbp_dist.readers.screens.read import open_screen
        from gbp_dist.screening.holding import RunHolding

        screen = None
        if self.screen is not None:
            # The rule fold-change needs no controls, and takes a screen without them for ratios.
            optional = self.labelling.rule == FoldChange.name
            holding = RunHolding(LOADED_VALUES, session=session, keep_in=keep_in, **manner)
            screen = with_scale(open_screen(self.screen, self.reading, optional, holding))
        return screen, None if self.labels is None else read_labels(self.labels, self.threshold)


def open_panel(source: Any) -> Screen | Names:
    """The separate screen of ``--panel``, or the perturbations that it lists."""
    from gbp_dist.readers import read_names
    from gbp_dist.readers.screens.read import open_screen

    if isinstance(source, Screen) or (is_path(source) and PurePath(source).suffix in (".h5ad", ".zarr")):
        return with_scale(replace(open_screen(source, Reading(), controls_optional=True), ratios=False))
    return read_names(source)


def perturbations_in(screen: Screen, listed: Any, option: str, otherwise: str = "") -> Names:
    """The names in a file or a list, each of which the screen must perturb."""
    from gbp_dist.readers import read_names

    names = read_names(listed)
    if len(absent := without(names, screen.sources)):
        raise InputError(
            f"{option} lists {counted(len(absent), 'name')} that the screen does not perturb: "
            f"{examples(absent)}."
            f"{nearest(absent[0], screen.sources)} List perturbed genes of the screen, one a line{otherwise}."
        )
    return names
