"""A screen on S3 gives the labels of a local one, for little more than its own bytes."""

import os

import anndata
import numpy as np
import pytest

import gbp_dist as gd
from benchmarks.cells import write_cells
from gbp_dist.readers.screens import copies
from tests.cluster.seaweed import fetches


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    write_cells(path := tmp_path_factory.mktemp("cells") / "cells.h5ad", 17_000, 2000, 20, logs=False)
    return path


def upload(s3, cells, path, form):
    data = anndata.read_h5ad(cells)
    data.X = data.X.tocsc() if form == "csc" else data.X
    data.write_h5ad(path, **{"compression": "gzip", "compression_opts": 1} if form == "gzip" else {})
    s3.put_file(str(path), f"my-bucket/{form}.h5ad")
    return f"s3://my-bucket/{form}.h5ad", path.stat().st_size


@pytest.mark.parametrize("form", ["csr", "gzip", "csc"])
def test_a_screen_on_s3_is_fetched_once(s3, cells, tmp_path, form):
    url, size = upload(s3, cells, tmp_path / "cells.h5ad", form)
    with fetches() as fetched:
        labels = gd.label(url)
    assert 0 < sum(fetched) - 0.9 * size < 0.15 * size + 4e6  # Names and probes.
    assert np.array_equal(labels.sizes(), gd.label(cells).sizes(), equal_nan=True)


def use_endpoint(address):
    import s3fs

    os.environ["AWS_ENDPOINT_URL"] = address
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_cluster_keeps_its_copies_in_an_output_on_s3(s3, cells, tmp_path, dask_client, monkeypatch, capsys):
    url, _ = upload(s3, cells, tmp_path / "cells.h5ad", "csc")
    options = {"method": "mean-row", "rule": "ttest", "sources": ["new"]}
    expected = gd.predict(screen=cells, **options)
    monkeypatch.delattr(copies.Shelf, "temporary")
    dask_client.run(use_endpoint, os.environ["AWS_ENDPOINT_URL"])
    result = gd.predict(screen=url, out="s3://my-bucket/copied.zarr", engine=dask_client, **options)
    assert result.to_numpy().tobytes() == expected.to_numpy().tobytes()
    assert "Workers cannot" not in capsys.readouterr().err
    assert not [key for key in s3.find("my-bucket/copied.zarr") if "measuring" in key]
