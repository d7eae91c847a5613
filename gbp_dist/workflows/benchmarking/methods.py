"""The methods of a benchmark: the two baselines, the user's choices, and the options of each."""

import copy
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names
from gbp_dist.data.screen import Screen
from gbp_dist.errors import InputError, examples
from gbp_dist.methods import registry
from gbp_dist.methods.base import About, Method, Model
from gbp_dist.methods.context import Context, stream
from gbp_dist.methods.user import UserMethod
from gbp_dist.metrics.comparison import BASELINE, RANDOM
from gbp_dist.workflows.benchmarking.identity import identity
from gbp_dist.workflows.fitting import as_method

FROM_LABELS = ("t-oip", "stacked")
FROM_SCREEN = ("pearson", "scl-l1")
CLASSICAL_LIMIT = 1200.0


def _mixed(keys: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Scrambles ``keys`` in place, so that near ones end far apart."""
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):
        keys ^= keys >> 16
        keys *= np.uint32(multiplier)
    return keys


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomModel(Model):
    """A hash of the pair's names, so that a score does not depend on which others are asked for."""

    salts: tuple[int, ...]

    def score(self, sources: Names, targets: Names) -> NDArray[np.float32]:
        rows, columns = (
            _mixed(np.array([zlib.crc32(name.encode(), salt) for name in names], np.uint32))
            for names, salt in zip((sources, targets), self.salts, strict=True)
        )
        scores = np.empty((len(rows), len(columns)), np.float32)
        for start in range(0, len(rows), 16):
            np.multiply(
                _mixed(rows[start : start + 16, None] + columns), 2.0**-32, scores[start : start + 16]
            )
        return scores


@dataclass(frozen=True, kw_only=True)
class Random(Method):
    key = RANDOM
    about = About("A random score for each pair.", "no", "any size", "score")

    def _fit(self, labels: Labels, screen: Screen | None, context: Context) -> Model:
        # Another draw for each split, so that the mean over splits is close to chance.
        rng = stream(context.seed, RANDOM, labels.n_known, *sorted(labels.labelled_sources))
        return RandomModel(salts=tuple(rng.integers(1 << 32, size=2).tolist()))


@dataclass(frozen=True)
class Entrant:
    """A method, what tells it from an edited one, and the seconds that it may take on a split."""

    method: Method
    identity: str
    time_limit: float | None

    def fresh(self) -> Method:
        """A user's ``fit`` may keep state in the object, so that splits which shared it would mix."""
        if isinstance(self.method, UserMethod):
            return replace(self.method, own=copy.deepcopy(self.method.own))
        return self.method


def default_methods(has_screen: bool) -> tuple[str, ...]:
    return FROM_LABELS + (FROM_SCREEN if has_screen else ())


def _with_shared(method: Method, options: dict[str, Any]) -> Method:
    """``method`` with those of ``options`` that it takes and that its name does not set."""
    typed = {part.partition("=")[0].strip().replace("-", "_") for part in method.name.split(":")[1:]}
    own = {key: options[key] for key in registry.option_names(method) if key in options and key not in typed}
    return as_method(method, **own)


def _limit(method: Method, time_limit: float | None) -> float | None:
    if method.name in (BASELINE, RANDOM):
        return None
    family = registry.METHODS.get(getattr(method, "key", ""), ("",))[0]
    return time_limit or (CLASSICAL_LIMIT if family == "classical" else None)


def entrants(methods: Any, options: dict[str, Any], time_limit: float | None) -> list[Entrant]:
    """The baselines, then ``methods``: names, perhaps joined by commas, and objects."""
    given: list[Any] = []
    for method in methods if isinstance(methods, list | tuple) else [methods]:
        given += filter(None, map(str.strip, method.split(","))) if isinstance(method, str) else [method]
    given = [item for item in given if not (isinstance(item, str) and item.lower() in (BASELINE, RANDOM))]
    baseline = as_method(BASELINE)
    chosen = [baseline, Random(), *(method for method in map(as_method, given) if method != baseline)]
    for option in options:
        if not any(option in registry.option_names(method) for method in chosen):
            names = examples([method.name for method in chosen])
            raise InputError(f"--{option} would have no effect: none of the methods ({names}) takes it.")
    chosen = [_with_shared(method, options) for method in chosen]
    return [Entrant(method, identity(method), _limit(method, time_limit)) for method in chosen]


def refuse_repeated(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"More than one method is named {examples(repeated)}. Give each once, under a name of its own "
            f"(in Python, alias=); {BASELINE} and {RANDOM} are always included."
        )
