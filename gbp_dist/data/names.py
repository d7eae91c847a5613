"""Lists of gene names. Everything is matched by name, never by position."""

import weakref
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count, repeat
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gbp_dist.errors import InputError, examples, nearest

Names = NDArray[np.object_]
Index = NDArray[np.intp]

_KEPT_PLACES: dict[int, dict[str, int]] = {}
_CHECKED: set[int] = set()
"""The living arrays that ``as_names`` made. Two million names take a tenth of a second to check again."""


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Ray delivers arrays so, and Numba would compile a second version for them."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_names(names: Iterable[object]) -> Names:
    """A read-only array of ``str``. A lone string is one name."""
    if isinstance(names, str):
        names = [names]
    if id(names) in _CHECKED:
        return cast(Names, names)
    return _checked(np.array([str(name) for name in names], dtype=object))


def names_at(names: Names, index: Index) -> Names:
    """``as_names(names[index])``, without a look at each."""
    return _checked(as_names(names)[index])


def _checked(names: np.ndarray) -> Names:
    array = frozen(names)
    _CHECKED.add(id(array))
    weakref.finalize(array, _CHECKED.discard, id(array))
    return array


def unique_names(names: Iterable[object], what: str) -> Names:
    """``as_names``, refusing a name that stands twice."""
    array = as_names(names)
    if len(set(array)) < len(array):
        repeated = [name for name, times in Counter(array).items() if times > 1]
        raise InputError(f"These {what} stand more than once: {examples(repeated)}. Make each name unique.")
    return array


def union(*lists: Iterable[str]) -> Names:
    """Each name once, in order of first appearance. A lone string is one name."""
    return as_names(dict.fromkeys(chain(*([names] if isinstance(names, str) else names for names in lists))))


def _places(names: Iterable[str]) -> dict[str, int]:
    """Each name's position. For a read-only array it is kept while that lives, since every tile asks."""
    if (places := _KEPT_PLACES.get(id(names))) is None:
        places = dict(zip(names, count(), strict=False))
        if isinstance(names, np.ndarray) and not names.flags.writeable:
            _KEPT_PLACES[id(names)] = places
            weakref.finalize(names, _KEPT_PLACES.pop, id(names), None)
    return places


def positions(names: Iterable[str], within: Iterable[str]) -> Index:
    """Where each of ``names`` stands in ``within``; -1 where it is absent."""
    return np.fromiter(map(_places(within).get, names, repeat(-1)), dtype=np.intp)


def without(names: Names, others: Iterable[str]) -> Names:
    """Those of ``names`` that are not among ``others``, in their order."""
    return names[positions(names, others) < 0]


def among(names: Iterable[str], known: Names, what: str) -> Names:
    """Each of ``names`` once, refusing any that is not ``known``. ``what`` says what those are."""
    if len(absent := without(chosen := union(names), known)):
        raise InputError(f"Not among {what}: {examples(absent)}.{nearest(absent[0], known)}")
    return chosen


def diagonal(sources: Iterable[str], targets: Iterable[str]) -> tuple[Index, Index]:
    """The rows and columns at which a source and a target are the same gene."""
    columns = positions(sources, targets)
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]
