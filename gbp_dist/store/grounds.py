"""What a result's predictions rest on, in arrays that every later release can read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from gbp_dist.data.effects import Effects
from gbp_dist.data.labels import Labels
from gbp_dist.data.mean_row import MeanRow
from gbp_dist.data.names import Names, as_names
from gbp_dist.data.reasons import Reasons
from gbp_dist.folder import Folder
from gbp_dist.store import nodes

_CSR = ("data", "indices", "indptr")
_MEAN_ROW = ("targets", "effects", "errors", "votes")
_REASONS = ("parts", "shares", "tested", "lenders", "weights", "links", "linked_by")


@dataclass(frozen=True, eq=False)
class Grounds:
    """``reasons`` has a row for each of the result's sources. All labels have the result's targets."""

    reasons: Reasons | None = None
    tested: Labels | None = None
    """The training labels of ``reasons.tested``, in that order."""
    references: dict[str, Labels] = field(default_factory=dict)
    mean_row: MeanRow | None = None
    """Of the training effects, which the direction and the size are judged against."""


def _write(folder: Folder, path: str, arrays: dict[str, Any]) -> None:
    for name, values in arrays.items():
        nodes.write_array(folder, f"{path}/{name}", np.asarray(values))
    nodes.write_group(folder, path, {})


def _read(folder: Folder, path: str, names: Iterable[str]) -> dict[str, Any]:
    return {name: nodes.read_array(folder, f"{path}/{name}") for name in names}


def _write_labels(folder: Folder, path: str, labels: Labels) -> dict[str, Any]:
    matrices = {"offsets": labels.offsets} | ({"signs": labels.signs} if labels.has_signs else {})
    arrays = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in _CSR}
    _write(folder, path, arrays | {"sources": labels.sources, "fill": labels.fill})
    return {"positives_only": bool(labels.positives_only), "signs": bool(labels.has_signs)}


def _read_labels(folder: Folder, path: str, facts: dict[str, Any], targets: Names) -> Labels:
    sources, fill = _read(folder, path, ("sources", "fill")).values()
    sources = as_names(sources)

    def matrix(name: str) -> sparse.csr_array:
        parts = _read(folder, path, (f"{name}_{part}" for part in _CSR))
        return sparse.csr_array(tuple(parts.values()), shape=(len(sources), len(targets)))

    effects = Effects(sources, targets, matrix("signs")) if facts["signs"] else None
    return Labels(sources, targets, fill, matrix("offsets"), facts["positives_only"], effects=effects)


def write_grounds(folder: Folder, path: str, grounds: Grounds) -> dict[str, Any]:
    """Store them in groups below ``path``, and give the JSON that ``read_grounds`` needs."""
    contents: dict[str, Any] = {"tested": None, "references": [], "mean_row": grounds.mean_row is not None}
    if grounds.reasons is not None and grounds.tested is not None:
        _write(folder, f"{path}/reasons", {name: getattr(grounds.reasons, name) for name in _REASONS})
        contents["tested"] = _write_labels(folder, f"{path}/tested", grounds.tested)
    for number, (name, labels) in enumerate(grounds.references.items()):
        facts = _write_labels(folder, f"{path}/reference_{number}", labels)
        contents["references"].append({"name": name} | facts)
    if grounds.mean_row is not None:
        _write(folder, f"{path}/mean_row", {name: getattr(grounds.mean_row, name) for name in _MEAN_ROW})
    return contents


def read_grounds(folder: Folder, path: str, contents: dict[str, Any], targets: Names) -> Grounds:
    tested = contents["tested"]
    return Grounds(
        None if tested is None else Reasons(**_read(folder, f"{path}/reasons", _REASONS)),
        None if tested is None else _read_labels(folder, f"{path}/tested", tested, targets),
        {
            facts["name"]: _read_labels(folder, f"{path}/reference_{number}", facts, targets)
            for number, facts in enumerate(contents["references"])
        },
        MeanRow(**_read(folder, f"{path}/mean_row", _MEAN_ROW)) if contents["mean_row"] else None,
    )
