"""How far a stored run has come, and whether its files are sound."""

from dataclasses import dataclass, field

from gbp_dist.errors import InputError, examples
from gbp_dist.folder import Folder
from gbp_dist.outputs import MEASURING, Location
from gbp_dist.resources import thread_map
from gbp_dist.store.nodes import DamageError
from gbp_dist.store.result import ResultStore, has_lost_its_root, root_attributes


@dataclass(frozen=True)
class Status:
    """``damaged``, ``stale`` and ``missing`` list tiles as (down, across); ``problems`` is the rest."""

    method: str
    run_id: str
    complete: bool = False
    fitted: bool = False
    verified: bool = False
    tiles_done: int = 0
    tiles_total: int = 0
    damaged: list[tuple[int, int]] = field(default_factory=list)
    stale: list[tuple[int, int]] = field(default_factory=list)
    missing: list[tuple[int, int]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @property
    def sound(self) -> bool:
        """Whether nothing was found wrong. An unfinished run may be sound."""
        return not (self.damaged or self.stale or self.missing or self.problems)

    def __str__(self) -> str:
        state = "complete" if self.complete else "unfinished" if self.sound else "damaged"
        lines = [f"{self.method}: {state}, {self.tiles_done:,} of {self.tiles_total:,} tiles done"]
        lines[0] += ", all checksums read" if self.verified else ""
        lines += [] if self.fitted else ["The method is not fitted yet."]
        tiles = {"damaged": self.damaged, "stale": self.stale, "missing": self.missing}
        lines += [f"{len(places):,} {fault}: {examples(places)}" for fault, places in tiles.items() if places]
        lines += [*self.problems, *self.notes]
        return "\n".join(lines + ([] if self.complete else ["Repeat the run's own command to finish it."]))


def open_store(path: Location) -> tuple[ResultStore, str]:
    """The result at ``path``, finished or not, and its method's name."""
    folder = Folder.at(path)
    attributes = root_attributes(folder)
    if attributes is None and has_lost_its_root(folder):
        raise InputError(f"{folder} was damaged in a crash. Repeat the run's own command with --overwrite.")
    if attributes is None and folder.entries() == [] and folder.sizes(MEASURING):
        raise InputError(
            f"{folder} holds a run that has not finished measuring its screen. If it has stopped, repeat its "
            "command to resume it."
        )
    if attributes is None:
        found = "does not exist, or is empty" if folder.entries() == [] else "is not a gbp-dist result"
        raise InputError(f"{folder} {found}. Give the --out of `gbp-dist predict`.")
    return ResultStore(folder, attributes["run_id"]), attributes["method"]


def status(path: Location, verify: bool = False, workers: int | None = None) -> Status:
    """Read the tiles' markers and the chunks' sizes or, with ``verify``, every byte.

    A finished result on a disk is always verified, since a crash there can leave zeros of the right size.
    """
    store, method = open_store(path)
    grid, published, fit, problems = store.grid(), store.is_published(), None, []
    verify = verify or (published and store.folder.is_local)
    if not store.has_root():
        problems.append(f"The root's attributes in {store.folder} are damaged.")
    try:
        fit = store.fit()
        if published or (verify and grid):
            targets = store.plan().targets
            if verify:
                store.grounds(targets)
        if verify:
            store.model_arrays()
        if published and fit is None:
            raise DamageError(f"The model of {store.folder} is missing.")
        if published and fit is not None and not store.is_published(fit.layers):
            raise DamageError(f"The metadata of {' or '.join(fit.layers)} in {store.folder} is missing.")
    except DamageError as error:
        problems.append(str(error))
    if grid is None or fit is None:
        return Status(method, store.run_id, tiles_total=len(grid or ()), problems=problems)
    tiles = store.tiles(grid, fit)
    faults = list(thread_map(lambda number: tiles.fault(number, verify), range(len(grid)), workers))
    faults = [fault or sized for fault, sized in zip(faults, tiles.size_faults(), strict=True)]
    faults = ["missing" if published and fault == "not done" else fault for fault in faults]

    def having(kind: str) -> list[tuple[int, int]]:
        return [grid.place(number) for number, fault in enumerate(faults) if fault == kind]

    return Status(
        method,
        store.run_id,
        complete=published and not problems and not any(faults),
        fitted=True,
        verified=verify,
        tiles_done=faults.count(None),
        tiles_total=len(grid),
        damaged=having("damaged"),
        stale=having("stale"),
        missing=having("missing"),
        problems=problems,
        notes=fit.notes,
    )
