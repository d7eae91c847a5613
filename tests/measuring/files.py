"""A small screen in each layout, and as a reader that counts its passes and fails on cue."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from gbp_dist.data.screen import LazyRows, StoredReader, dense
from tests import scripted
from tests.labelling.known_truth import Planted

DESIGN = Planted(
    genes=150, sources=8, cells=100, controls=400, targets=10, level=0, batches=2, guides=2, control_guides=4
)
FORMS = {"dense": dense, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


def write(screen, path, form="csr", packed=False):
    obs = pd.DataFrame({"perturbation": screen.perturbations} | screen.annotations, screen.samples)
    data = anndata.AnnData(FORMS[form](screen.values), obs, pd.DataFrame(index=screen.genes))
    if path.suffix == ".zarr":
        data.write_zarr(path, chunks=(70, 150) if form == "dense" else None)
    else:
        data.write_h5ad(path, compression="gzip" if packed else None)
    return path


def same(labels, expected):
    assert expected.n_positive and np.array_equal(labels.to_numpy(), expected.to_numpy())
    assert np.array_equal(labels.sizes(statistic="se"), expected.sizes(statistic="se"), equal_nan=True)


@dataclass(frozen=True, eq=False)
class Scripted(StoredReader):
    """Counts the samples that are read, and fails on cue at the third task."""

    values: sparse.csr_array
    folder: Path
    failure: str = ""

    def __call__(self, rows):
        for _ in range(len(rows) // 150):
            scripted.tally(self.folder, "150 samples")
        return self.values[rows]

    def scan(self, rows):
        if rows[0] == 600 and (self.folder / "broken").exists():
            (self.folder / "broken").unlink()
            if self.failure == "die":
                os._exit(1)
            raise ZeroDivisionError
        yield self(rows)

    def identity(self):
        return "the same"


def scripted_screen(screen, folder, failure=""):
    if failure:
        (folder / "broken").touch()
    return replace(screen, values=LazyRows(Scripted(screen.values, folder, failure), np.arange(1200), 150))


def passes(folder):
    return scripted.calls(folder, "150 samples") / 8
