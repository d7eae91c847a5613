"""Have an engine write the pair features of chosen sources to Zarr."""

from collections.abc import Iterable
from typing import Any

from gbp_dist.console import quietly
from gbp_dist.data.names import Names, union
from gbp_dist.engines import Computing
from gbp_dist.errors import InputError
from gbp_dist.features import PairFeatures
from gbp_dist.folder import Folder
from gbp_dist.outputs import Location
from gbp_dist.prediction.planning import even_grid
from gbp_dist.readers import read_names
from gbp_dist.store.features import StoredFeatures

_CHUNK_VALUES = 1 << 22


def _write_chunk(shared: tuple[PairFeatures, Names, StoredFeatures], number: int) -> None:
    features, sources, stored = shared
    rows, columns = stored.grid.span(number)
    stored.write(number, features.features(sources[rows], features.genes[columns]))


def write_features(
    features: PairFeatures,
    sources: Location | Iterable[str],
    out: Location,
    *,
    overwrite: bool = False,
    quiet: bool = False,
    **computing: Any,
) -> str:
    """Store the features of ``sources`` with every gene as a Zarr group, and give its location.

    ``xarray.open_zarr(out)["features"]`` is then float32, source x target x component. ``computing`` takes
    the ``engine``, ``address``, ``workers``, ``memory`` and ``wait`` of ``predict``.
    """
    if not isinstance(features, PairFeatures):
        raise InputError("Give the features of gd.PairFeatures.fit(screen) first, then the sources.")
    engine, names, folder = Computing.of(**computing), union(read_names(sources)), Folder.at(out)
    if not len(names):
        raise InputError("`sources` names no gene.")
    features.features(names, [])  # Refuses a source that was not measured.
    pairs = _CHUNK_VALUES // features.components
    grid = even_grid((len(names), len(features.genes)), pairs, pairs)
    stored = StoredFeatures.planned(folder, grid, features.components, overwrite)
    with quietly(quiet), folder.locked(), engine.open() as runner:
        stored.begin(names, features.genes)
        for _ in runner.unordered("features", _write_chunk, (features, names, stored), range(len(grid))):
            pass
        stored.publish()
    return str(folder)
