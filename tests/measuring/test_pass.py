"""The pass over a file: its sums, its bits on any engine and layout, how often it reads, and its progress."""

import shutil
import time
from dataclasses import replace

import anndata
import h5py
import numpy as np
import pytest
import zarr
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import gbp_dist as gd
from gbp_dist.data.screen import LazyRows, dense
from gbp_dist.measuring import sums
from gbp_dist.readers.screens import stored_matrix
from gbp_dist.screening import measuring
from tests.labelling.known_truth import rescaled
from tests.measuring.files import FORMS, passes, same, scripted_screen, write

pytestmark = pytest.mark.usefixtures("as_if_large")


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_sums_are_those_of_each_group(screen, storage):
    values = dense(screen.values).astype(float)
    groups = np.random.default_rng(0).integers(-1, 6, (len(values), 2))
    counts = gd.read_screen(replace(screen, values=storage(values)), scale="counts")
    job = sums.Pass.of(counts, groups, np.array([3, 700]))
    found, depths = sums.Sums.of(sums.serially(job)), values.sum(1)
    members = (groups[:, :, None] == np.arange(6)).sum(1).T
    assert len(job.runs) == 4 and np.array_equal(found.depths, depths)
    np.testing.assert_allclose(found.values[..., 0], members @ values)
    np.testing.assert_allclose(found.values[..., 1], members @ (values * (values - 1) / depths[:, None]))
    assert np.array_equal(found.kept.toarray(), values[[3, 700]])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "packed"), [("a.h5ad", False), ("a.h5ad", True), ("a.zarr", True)])
def test_every_layout_gives_the_bits_of_the_screen_in_memory(screen, tmp_path, form, name, packed):
    same(
        gd.label(write(screen, tmp_path / name, form, packed), where="batch=0"),
        gd.label(screen, where="batch=0"),
    )


@pytest.mark.parametrize("oddity", ["big-endian", "repeated", "repeated apart"])
def test_an_unusual_sparse_file_gives_the_same_bits(screen, tmp_path, oddity):
    matrix = sparse.csr_array(screen.values)
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    if oddity == "big-endian":
        parts = {name: part.astype(part.dtype.newbyteorder(">")) for name, part in parts.items()}
    else:
        places = np.arange(matrix.nnz) if oddity == "repeated" else matrix.tocoo().row
        order, half = np.argsort(np.tile(places, 2), kind="stable"), matrix.data // 2
        data, indices = np.append(half, matrix.data - half), np.tile(matrix.indices, 2)
        parts = {"data": data[order], "indices": indices[order], "indptr": 2 * matrix.indptr}
    with h5py.File(path := write(screen, tmp_path / "a.h5ad"), "a") as file:
        for name, part in parts.items():
            del file["X"][name]
            file["X"][name] = part
    same(gd.label(path), gd.label(screen))


@pytest.mark.parametrize("version", [2, 3])
def test_a_value_changed_in_a_zarr_store_makes_it_another_to_resume(screen, tmp_path, monkeypatch, version):
    monkeypatch.setattr("gbp_dist.readers.limits.memory_allowance", lambda: 1000)
    with anndata.settings.override(zarr_write_format=version):
        values = gd.read_screen(path := write(screen, tmp_path / "a.zarr")).values
    before = values.identity()
    assert values.identity() == before
    zarr.open_array(path / "X" / "data", mode="r+")[1500] = 99
    assert values.identity() != before


def test_every_engine_and_count_of_workers_gives_the_same_bits(screen, tmp_path, engine):
    logs = rescaled(screen, "log")
    same(gd.label(write(logs, tmp_path / "a.h5ad"), engine=engine, workers=2), gd.label(logs, workers=1))


def test_one_pass_serves_a_prediction(screen, tmp_path):
    result = gd.predict(screen=scripted_screen(screen, tmp_path), out=tmp_path / "run.zarr")
    assert passes(tmp_path) == 1 and result.diagnostics["cv_controls_divided"]
    assert np.array_equal(result.to_numpy(), gd.predict(screen=screen).to_numpy())


@pytest.mark.parametrize("methods", ["stacked,mean-row", "pearson,mean-row"])
def test_one_pass_serves_every_repeat_of_a_benchmark(screen, tmp_path, methods):
    found = gd.benchmark(scripted_screen(screen, tmp_path), methods=methods, repeats=3, out=tmp_path / "b")
    assert passes(tmp_path) == 1 and set(found.results.status) == {"ok"}


def test_a_dry_run_plans_the_pass_and_reads_nothing(screen, tmp_path):
    plan = gd.predict(screen=scripted_screen(screen, tmp_path), out=tmp_path / "run.zarr", dry_run=True)
    assert (plan.measuring.tasks, plan.shape, passes(tmp_path)) == (4, (158, 150), 0)
    assert not (tmp_path / "run.zarr").exists()


def test_no_more_sums_are_held_than_the_memory_allows(screen, tmp_path, monkeypatch):
    held, most, summing, adding = [], [], measuring.sum_run, sums.Sums.add
    monkeypatch.setattr(
        measuring, "sum_run", lambda *given: (held.append(0), most.append(len(held)), summing(*given))[2]
    )
    monkeypatch.setattr(sums.Sums, "add", lambda *given: (time.sleep(0.05), adding(*given), held.pop()))
    lazy = scripted_screen(screen, tmp_path)
    one = gd.predict(screen=lazy, dry_run=True).measuring.task_memory
    for memory, expected in ((None, 3), (2 * one + 1_500_000, 2)):
        most.clear()
        gd.label(lazy, workers=3, memory=memory)
        assert max(most) == expected


def test_the_pass_survives_a_lost_worker(screen, tmp_path, ray_cluster):
    same(gd.label(scripted_screen(screen, tmp_path, "die"), engine="ray"), gd.label(screen))
    assert not (tmp_path / "broken").exists()


def test_a_file_that_the_workers_cannot_see_is_measured_by_the_driver(
    screen, tmp_path, monkeypatch, dask_client
):
    read = gd.read_screen(write(screen, tmp_path / "a.h5ad"), scale="counts")
    stored = stored_matrix.StoredRows(stored_matrix.File("a.h5ad", "a.h5ad"), "X")
    monkeypatch.chdir(tmp_path)  # The workers' folder is another.
    same(
        gd.label(replace(read, values=LazyRows(stored, np.arange(1200), 150)), engine=dask_client),
        gd.label(screen),
    )


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("job", [gd.predict, gd.benchmark])
def test_a_stopped_pass_resumes(screen, tmp_path, job, damaged):
    options = {"screen": scripted_screen(screen, tmp_path, "fail"), "out": tmp_path / "out", "workers": 1}
    options |= {"method": "mean-row"} if job is gd.predict else {"methods": "mean-row", "repeats": 1}
    with pytest.raises(gd.RunError, match="ZeroDivisionError"):
        job(**options)
    (kept,), before = (tmp_path / "out").glob(".*/*"), passes(tmp_path)
    if damaged:
        kept.write_bytes(kept.read_bytes()[:-9] + b"x" * 9)
    resumed = job(**options)
    assert passes(tmp_path) - before == (1 if damaged else 0.5) and not kept.parent.exists()
    expected = job(**options | {"screen": screen, "out": None})
    if job is gd.predict:
        assert np.array_equal(resumed.to_numpy(), expected.to_numpy())
    else:
        assert resumed.results.auc.tolist() == expected.results.auc.tolist()


def test_what_cannot_keep_to_the_memory_is_refused_or_skipped_before_it_starts(screen, tmp_path):
    lazy = scripted_screen(screen, tmp_path)
    with pytest.raises(gd.InputError, match=r"Measuring needs .* budget is 500 kB"):
        gd.label(lazy, memory="500kB")
    huge = replace(lazy, values=replace(lazy.values, n_bytes=10**8))
    with pytest.raises(gd.InputError, match=r"pearson needs 400 MB"):
        gd.predict(screen=huge, method="pearson", memory="190MB")
    assert passes(tmp_path) == 0
    summary = gd.benchmark(huge, methods="pearson,mean-row", repeats=1, memory="190MB").summary.set_index(
        "method"
    )
    assert (summary.status["pearson"], summary.status["mean-row"]) == ("skipped", "ok")


@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
def test_a_zarr_store_with_a_lost_chunk_is_refused(screen, tmp_path, part):
    path = write(screen, tmp_path / "a.zarr")
    chunks = sorted(file for file in (path / "X" / part).rglob("[0-9]*") if file.is_file())
    chunks[len(chunks) // 2].unlink()
    with pytest.raises(gd.InputError, match="sparse matrix"):
        gd.label(path)


def test_a_file_that_is_replaced_between_two_reads_is_refused(screen, tmp_path, monkeypatch):
    monkeypatch.setattr("gbp_dist.readers.limits.memory_allowance", lambda: 1000)
    read = gd.read_screen(write(screen, tmp_path / "a.h5ad"))
    shutil.move(write(screen.take(np.arange(1200)[::-1]), tmp_path / "b.h5ad"), tmp_path / "a.h5ad")
    with pytest.raises(gd.InputError, match="changed"):
        gd.label(read)


@pytest.mark.parametrize(("cells", "tasks"), [(20_000, 1), (2_000_000, 16), (20_000_000, 32)])
def test_the_tasks_grow_with_the_root_of_the_cells_since_each_ones_sums_are_merged(monkeypatch, cells, tasks):
    monkeypatch.undo()
    groups = np.arange(10_000)[:, None]
    assert len(sums.Pass(LazyRows(None, range(cells), 8000), None, None, groups, None).runs) == tasks


@pytest.mark.parametrize("rule", ["counts", "ranksum"])
def test_the_callers_blas_keeps_its_threads_between_splits(screen, tmp_path, rule):
    with threadpool_limits(2):
        before = threadpool_info()
        for _ in gd.iter_splits(write(screen, tmp_path / "a.h5ad"), rule=rule, repeats=2):
            assert all(library in threadpool_info() for library in before)
