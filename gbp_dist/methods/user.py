"""A user's own method, made to look like a built-in one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names, as_names, positions
from gbp_dist.data.screen import Screen
from gbp_dist.errors import InputError, examples
from gbp_dist.methods.base import About, Method, Model
from gbp_dist.methods.context import Context


def _by_name(frame: Any, sources: Names, targets: Names) -> Any:
    """A DataFrame in the order asked for. An axis that is only numbered from 0 is in that order already."""
    for axis, wanted in enumerate((sources, targets)):
        if list(frame.axes[axis]) == list(range(frame.shape[axis])):
            continue
        names = as_names(map(str, frame.axes[axis]))
        places = positions(wanted, names)
        if (places < 0).any() or len(set(names)) < len(names):
            lacking = f"lacks {examples(wanted[places < 0])}" if (places < 0).any() else "repeats a name"
            raise InputError(
                f"score gave a DataFrame whose {('index', 'header')[axis]} {lacking}. Give a row for each "
                "source and a column for each target."
            )
        frame = frame.take(places, axis=axis)
    return frame


@dataclass(frozen=True, eq=False, kw_only=True)
class UserModel(Model):
    fitted: Any

    def score(self, sources: Names, targets: Names) -> NDArray[np.float32]:
        scores = self.fitted.score(list(sources), list(targets))
        if hasattr(scores, "columns") and hasattr(scores, "loc"):
            scores = _by_name(scores, sources, targets)
        # A copy, since the workflow writes known labels into it.
        return np.array(scores, dtype=np.float32, order="C")


@dataclass(frozen=True)
class UserMethod(Method):
    """``own`` has a ``name`` and ``fit(labels, screen)``, which gives an object with ``score``."""

    own: Any
    about = About("A method of the user's.", "optional", "unknown", "score", pairs_per_second=1e6)

    def __post_init__(self) -> None:
        named = isinstance(getattr(self.own, "name", None), str)
        if isinstance(self.own, type) or not named or not callable(getattr(self.own, "fit", None)):
            raise InputError(
                f"{self.own!r} is not a method. Give a name from `gbp-dist methods`, an object with a `name` "
                "and `fit(labels, screen)`, or gd.SCL(estimator) for a scikit-learn classifier."
            )

    @property
    def name(self) -> str:
        return self.own.name

    @property
    def options(self) -> dict[str, Any]:
        return {}

    def _fit(self, labels: Labels, screen: Screen | None, context: Context) -> Model:
        fitted = self.own.fit(labels, screen)
        if not callable(getattr(fitted, "score", None)):
            raise InputError(f"fit of {self.name} gave {fitted!r}. It must give an object with `score`.")
        return UserModel(fitted=fitted)
