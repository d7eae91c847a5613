"""Scratch copies: of a file that is stored by columns, and of one whose samples a rule reads."""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest

import gbp_dist as gd
from gbp_dist.data.screen import LazyRows, dense
from gbp_dist.folder import Folder
from gbp_dist.labelling import from_samples
from gbp_dist.outputs import MEASURING
from gbp_dist.readers.screens import copies, strips
from gbp_dist.readers.screens.by_source import by_source
from gbp_dist.screening import measuring
from tests.labelling.known_truth import rescaled
from tests.measuring.files import FORMS, same, write

pytestmark = pytest.mark.usefixtures("as_if_large")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """``TMPDIR``."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def never_loaded(monkeypatch):
    monkeypatch.setattr(measuring, "_fits", lambda screen: False)
    monkeypatch.setattr(from_samples, "_MOST_TASK_BYTES", 100_000)


@pytest.fixture
def made_here(monkeypatch):
    """The keys of the pieces that this process writes."""
    keys, put = [], copies.Shelf.put
    monkeypatch.setattr(
        copies.Shelf, "put", lambda shelf, key, values: keys.append(key) or put(shelf, key, values)
    )
    return keys


def counted(screen):
    """The screen on its own scale, and how many samples each read of it has asked for."""
    reads, settled = [], gd.read_screen(screen, scale="as-is")
    lazy = LazyRows(lambda rows: reads.append(len(rows)) or screen.values[rows], np.arange(1200), 150)
    return replace(settled, values=lazy), reads


def test_columns_too_large_for_memory_are_turned_on_disk(screen, tmp_path, monkeypatch, scratch):
    monkeypatch.setattr("gbp_dist.readers.limits.memory_allowance", lambda: 400_000)
    read = gd.read_screen(write(screen, tmp_path / "a.h5ad", "csc"))
    assert len(list(scratch.glob("*/*/*"))) > 4
    assert np.array_equal(dense(read.read(np.array([9, 2, 9]))), dense(screen.values[[9, 2, 9]]))
    same(gd.label(read), gd.label(screen))
    del read
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("forms", [["dense"], ["csr"], ["dense", "csr", "dense"]])
def test_a_copy_by_source_gives_any_rows(screen, forms):
    values = dense(screen.values).copy()
    values[100:400] = 0

    def read(rows):
        return FORMS[forms[rows[0] * len(forms) // 1200]](values[rows])

    copy = by_source(LazyRows(read, np.arange(1200), 150), screen.owners, copies.Holding())
    assert len(copy.read.pieces) >= 16
    for rows in [[], [1199, 0, 0], np.arange(1200), screen.controls, np.arange(100, 400, 7)]:
        assert np.array_equal(dense(copy[np.array(rows, int)].load()), values[rows])


@pytest.mark.parametrize("rule", ["ranksum", "ttest", "iqr", "range"])
@pytest.mark.parametrize(("form", "scale"), [("csr", None), ("dense", "as-is"), ("csc", "as-is")])
def test_a_rule_that_reads_samples_gives_the_same_bits_from_a_copy(
    screen, tmp_path, never_loaded, made_here, rule, form, scale
):
    logs = rescaled(screen, "log")
    logs = replace(logs, values=FORMS[form](logs.values))
    options = {"scale": scale} | {"iqr": {"z": 0.3}, "range": {"panel": logs.sources[:3]}}.get(rule, {})
    labels = gd.label(write(logs, tmp_path / "a.h5ad", form, packed=True), rule, **options)
    expected = gd.label(logs, rule, **options)
    same(labels, expected)
    assert made_here and labels.provenance == expected.provenance


def test_copies_are_made_and_read_on_the_engine(
    screen, tmp_path, monkeypatch, never_loaded, made_here, engine
):
    expected, written, writing = gd.label(screen, "ranksum"), [], from_samples.Reference.write
    monkeypatch.setattr(
        from_samples.Reference,
        "write",
        lambda *given: written.append(given[1].sources[given[2]]) or writing(*given),
    )
    same(gd.label(write(screen, tmp_path / "a.h5ad", "csc"), "ranksum", engine=engine, workers=2), expected)
    assert (bool(made_here), any(written)) == (engine == "local",) * 2


def test_a_copy_that_workers_cannot_see_is_made_and_read_by_the_driver(
    screen, tmp_path, monkeypatch, never_loaded, made_here, dask_client, capsys
):
    path = write(screen, tmp_path / "a.h5ad", "csc")
    monkeypatch.chdir(tmp_path)  # The workers' folder is another.
    names = iter("ab")
    monkeypatch.setattr(copies.Shelf, "temporary", lambda: copies.Shelf(Folder(next(names)), "copy"))
    same(gd.label(path, "ranksum", engine=dask_client), gd.label(screen, "ranksum"))
    told = capsys.readouterr().err
    assert made_here and all(
        f"so {stage} is done here" in told for stage in ("turning", "sorting", "labelling")
    )


def test_one_read_of_the_file_serves_a_rule_in_every_repeat(screen, never_loaded):
    lazy, reads = counted(screen)
    options = {"rule": "ranksum", "repeats": 3}
    for split, expected in zip(
        gd.split(lazy, **options), gd.split(screen, scale="as-is", **options), strict=True
    ):
        same(split.test, expected.test)
    assert sum(reads) == 1200


def test_pairs_are_withheld_from_a_copy_too(screen, tmp_path, never_loaded):
    options = {"rule": "ranksum", "by": "pair", "repeats": 1}
    (split,), (expected,) = (gd.split(one, **options) for one in (write(screen, tmp_path / "a.h5ad"), screen))
    same(split.train, expected.train)


def test_with_no_room_for_a_copy_the_file_is_read_in_turns(screen, tmp_path, monkeypatch, made_here):
    monkeypatch.setattr(Folder, "free", lambda folder: 1000)
    lazy, reads = counted(screen)
    same(gd.label(lazy, "ranksum", memory="1.5MB"), gd.label(screen, "ranksum", scale="as-is"))
    assert len(reads) > 3 and max(reads) <= 400
    path = write(screen, tmp_path / "a.h5ad", "csc")
    same(gd.label(path), gd.label(screen))
    with pytest.raises(gd.InputError, match=r"stored by columns, and turning it needs .* Set TMPDIR"):
        gd.label(path, memory="1.5MB")
    assert not made_here


def test_controls_that_do_not_fit_are_refused_before_anything_is_read(screen):
    lazy, reads = counted(screen)
    with pytest.raises(gd.InputError, match="holds the controls in memory"):
        gd.predict(screen=lazy, memory="1MB", dry_run=True)
    assert not reads


def test_a_dry_run_makes_no_copy(screen, tmp_path, never_loaded, scratch, capsys):
    path, out = write(screen, tmp_path / "a.h5ad", "csc"), tmp_path / "out"
    plan = gd.predict(screen=path, out=out, dry_run=True)
    assert (plan.measuring.tasks, plan.measuring.copied) == (4, 0)
    assert "a run first copies it" in capsys.readouterr().err
    lazy, reads = counted(screen)
    assert "a copy of 720 kB" in str(gd.predict(screen=lazy, method="oip", out=out, dry_run=True))
    assert not (reads or out.exists() or list(scratch.iterdir()))


@pytest.mark.parametrize("job", [gd.predict, gd.benchmark])
def test_a_stopped_copy_resumes_with_its_whole_pieces(screen, tmp_path, monkeypatch, made_here, job):
    options = {"screen": write(screen, tmp_path / "a.h5ad", "csc"), "out": tmp_path / "out", "workers": 1}
    options |= {"method": "mean-row"} if job is gd.predict else {"methods": "mean-row", "repeats": 1}
    turning = strips._strip
    with monkeypatch.context() as patch, pytest.raises(gd.RunError, match="ZeroDivisionError"):
        patch.setattr(strips, "_strip", lambda *given: turning(*given) if len(made_here) < 6 else 1 / 0)
        job(**options)
    first = [tmp_path / "out" / key for key in made_here]
    with first[1].open("r+b") as file:
        file.write(b"x")
    os.truncate(first[2], 100)
    made_here.clear()
    if job is gd.predict:
        with pytest.raises(gd.InputError, match="not finished measuring"):
            gd.open_result(tmp_path / "out")
    resumed = job(**options)
    assert [path.name for path in first if str(path.relative_to(tmp_path / "out")) in made_here] == [
        path.name for path in first[1:3]
    ]
    assert not (tmp_path / "out" / MEASURING).exists()
    expected = job(**options | {"screen": screen, "out": None})
    if job is gd.predict:
        assert np.array_equal(resumed.to_numpy(), expected.to_numpy())
    else:
        assert resumed.results.auc.tolist() == expected.results.auc.tolist()


def test_a_refused_job_leaves_no_copy(screen, tmp_path, made_here):
    path, out = write(screen, tmp_path / "a.h5ad", "csc"), tmp_path / "runs" / "out"
    with pytest.raises(gd.InputError, match="no --rule"):
        gd.predict(screen=path, out=out, rule="ranksun")
    assert made_here and not out.parent.exists()
    gd.predict(screen=path, method="oip", out=out)
    before = sorted(out.rglob("*"))
    with pytest.raises(gd.InputError, match="another run's result"):
        gd.predict(screen=path, method="mean-row", out=out)
    assert sorted(out.rglob("*")) == before


def test_a_copy_that_has_lost_a_piece_is_refused(screen, tmp_path, monkeypatch, scratch):
    monkeypatch.setattr("gbp_dist.readers.limits.memory_allowance", lambda: 400_000)
    read = gd.read_screen(write(screen, tmp_path / "a.h5ad", "csc"))
    for spoil in (lambda path: os.truncate(path, 5000), Path.unlink):
        spoil(next(scratch.glob("*/*/0-*")))
        with pytest.raises(gd.InputError, match="scratch copy"):
            gd.label(read)


def test_a_method_reads_the_copy_while_it_replaces_another_result(screen, tmp_path, never_loaded):
    path, out = write(screen, tmp_path / "a.h5ad", "csc"), tmp_path / "out"
    gd.predict(screen=path, method="oip", out=out)
    result = gd.predict(screen=path, method="pearson", out=out, overwrite=True)
    assert np.array_equal(
        result.to_numpy(), gd.predict(screen=screen, method="pearson").to_numpy(), equal_nan=True
    )


def test_a_run_that_is_refused_for_another_leaves_it_the_copy(screen, tmp_path):
    with Folder.at(out := tmp_path / "out").locked(), pytest.raises(gd.InputError, match="Another run"):
        gd.predict(screen=write(screen, tmp_path / "a.h5ad", "csc"), method="oip", out=out)
    assert list((out / MEASURING).rglob("0-*"))


@pytest.mark.parametrize("lacking", [("free", lambda folder: 1_200_000), ("may_write", lambda folder: False)])
def test_an_output_with_no_room_for_both_or_no_access_gets_no_copy(
    screen, tmp_path, monkeypatch, made_here, lacking
):
    (name, answer), out = lacking, tmp_path / "out"
    usual = getattr(Folder, name)
    monkeypatch.setattr(
        Folder, name, lambda folder: (answer if folder.location == str(out) else usual)(folder)
    )
    gd.predict(screen=write(screen, tmp_path / "a.h5ad", "csc"), method="oip", out=out)
    assert made_here and not any(MEASURING in key for key in made_here)


def test_a_split_in_python_outlives_the_run(screen, tmp_path):
    stored = pickle.dumps(gd.split(write(screen, tmp_path / "a.h5ad", "csc")))
    gc.collect()
    assert np.array_equal(dense(pickle.loads(stored).screen.read()), dense(gd.split(screen).screen.read()))


def test_columns_that_hold_an_entry_for_each_count_are_summed(screen, tmp_path):
    often = replace(screen, values=3 * dense(screen.values))
    matrix = FORMS["csc"](often.values)
    times = matrix.data.astype(int)
    parts = {
        "data": np.ones(times.sum(), np.float32),
        "indices": np.repeat(matrix.indices, times),
        "indptr": np.append(0, np.cumsum(times))[matrix.indptr],
    }
    assert times.sum() > 2 * often.values.size
    with h5py.File(path := write(often, tmp_path / "a.h5ad", "csc"), "a") as file:
        for name, part in parts.items():
            del file["X"][name]
            file["X"][name] = part
    same(gd.label(path), gd.label(often))


def test_backed_columns_are_turned_from_their_open_file(screen, tmp_path, monkeypatch, made_here):
    monkeypatch.setattr("gbp_dist.readers.limits.memory_allowance", lambda: 400_000)
    backed = anndata.read_h5ad(path := write(screen, tmp_path / "a.h5ad", "csc"), backed="r")
    path.rename(tmp_path / "b.h5ad")
    same(gd.label(backed), gd.label(screen))
    assert made_here


def test_a_killed_runs_copy_goes_when_the_next_is_made(scratch):
    code = "from gbp_dist import disk; print(disk.temporary_folder())"
    dead = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(scratch)})
    assert os.path.exists(dead.strip())
    shelves = copies.Shelf.temporary(), copies.Shelf.temporary()
    assert set(map(str, scratch.iterdir())) == {shelf.folder.location for shelf in shelves}


def test_a_copy_in_other_pieces_replaces_the_stopped_one(screen, tmp_path, monkeypatch):
    path, out, kept = write(screen, tmp_path / "a.h5ad", "csc"), tmp_path / "out", []
    monkeypatch.setattr(measuring, "sum_run", lambda *given: 1 / 0)
    for pieces in (4, 8):
        monkeypatch.setattr(copies, "_FEWEST_PIECES", pieces)
        with pytest.raises(gd.RunError):
            gd.predict(screen=path, out=out)
        kept += out.rglob("0-*")
    assert [path.exists() for path in kept] == [False, True]


@pytest.mark.parametrize("job", [gd.predict, gd.benchmark])
@pytest.mark.parametrize("option", ["knowledge", "reference", "gene_features"])
def test_a_mistyped_path_is_refused_before_the_screen_is_read(screen, tmp_path, made_here, job, option):
    with pytest.raises(gd.InputError, match=r"nope\.csv does not exist"):
        job(screen=write(screen, tmp_path / "a.h5ad", "csc"), **{option: tmp_path / "nope.csv"})
    assert not made_here
