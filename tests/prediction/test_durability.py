"""A result under a power cut, a second copy of its job, and a disk that is slow to show files."""

import os
import shutil
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray

import gbp_dist as gd
from gbp_dist import disk
from gbp_dist.engines import threads
from gbp_dist.folder import Folder
from gbp_dist.methods.oip import OIP
from gbp_dist.store.result import ResultStore
from gbp_dist.store.tiles import StoredTiles
from tests.scripted import Own, overtaken

pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture
def job(halves, out):
    return lambda method="oip", **options: gd.predict(halves.train, method=method, out=out, **options)


def files(folder):
    return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


def blank(path, zeros):
    path.write_bytes(bytes(path.stat().st_size * zeros))


@pytest.fixture
def unsynced(monkeypatch):
    """Gives the files below a folder that a power cut could spoil now, in their content or in their path."""
    contents, names, keep_inodes = set(), set(), []

    def fsync(descriptor):
        keep_inodes.append(os.dup(descriptor))
        found = os.fstat(descriptor)
        contents.add(found.st_ino)
        if stat.S_ISDIR(found.st_mode):
            names.update(entry.inode() for entry in os.scandir(descriptor))

    def at_risk(path, root):
        chain = (path, *path.parents[: len(path.relative_to(root).parts)])
        return path.stat().st_ino not in contents or any(part.stat().st_ino not in names for part in chain)

    monkeypatch.setattr(os, "fsync", fsync)
    yield lambda root: {path for path in files(root) if at_risk(path, root)}
    for descriptor in keep_inodes:
        os.close(descriptor)


@pytest.mark.parametrize("stopped", [False, True])
def test_the_model_is_synced_before_any_tile_and_all_before_publishing(
    job, out, monkeypatch, unsynced, stopped
):
    write, at_risk = StoredTiles.write, []

    def stopping(tiles, number, tile):
        write(tiles, number, tile)
        raise ValueError

    overtaken(monkeypatch, ResultStore, "publish", lambda: at_risk.append(unsynced(out)))
    with monkeypatch.context() as patch, suppress(gd.RunError):
        if stopped:
            patch.setattr(StoredTiles, "write", stopping)
        overtaken(patch, StoredTiles, "write", lambda: at_risk.append(unsynced(out)))
        job(workers=1)
    if stopped:
        assert unsynced(out)
        job(workers=1)
    assert at_risk == [set(), set()] and not unsynced(out)


def test_a_worker_on_another_host_syncs_its_own_tiles(job, out, monkeypatch, unsynced):
    remote = partial(threads.ThreadEngine, on_this_machine=False)
    monkeypatch.setattr(threads, "ThreadEngine", remote)
    write, at_risk = StoredTiles.write, []
    monkeypatch.setattr(StoredTiles, "write", lambda *tile: (write(*tile), at_risk.append(unsynced(out))))
    job(workers=1)
    assert at_risk == [set()] * 9


@pytest.mark.parametrize("zeros", [False, True])
def test_a_blank_root_loses_no_work(job, out, zeros):
    first, chunks = job(), files(out / "scores/c")
    blank(out / "zarr.json", zeros)
    assert not gd.status(out).sound
    assert np.array_equal(gd.open_result(out).to_numpy(), first.to_numpy())
    with pytest.raises(gd.InputError, match="--overwrite"):
        job("t-oip")
    job()
    assert gd.status(out).complete and files(out / "scores/c") == chunks
    assert xarray.open_zarr(out, consolidated=False).attrs["run_id"] == first.attrs["run_id"]


def test_a_blank_root_with_no_copy_is_replaced_under_overwrite(job, out):
    shutil.copytree(Path(__file__).parents[1] / "store/fixtures/format-1.zarr", out)
    blank(out / "zarr.json", zeros=False)
    (out / "notes.txt").write_text("mine")
    for call in (job, lambda: gd.open_result(out)):
        with pytest.raises(gd.InputError, match=r"crash.*--overwrite"):
            call()
    job(overwrite=True)
    assert gd.status(out).complete and (out / "notes.txt").read_text() == "mine"


def test_a_blank_root_does_not_make_another_tools_folder_ours(job, out):
    (out / "counts").mkdir(parents=True)
    (out / "zarr.json").touch()
    with pytest.raises(gd.InputError, match="not a gbp-dist result"):
        job(overwrite=True)
    (out / "counts").rmdir()
    job()
    assert gd.status(out).complete


def test_zeros_within_a_chunk_are_never_called_complete(job, out, run):
    job()
    with (out / "scores/c/1/1").open("r+b") as chunk:
        chunk.write(bytes(4096))
    assert (gd.status(out).complete, gd.status(out).damaged) == (False, [(1, 1)])
    run("status", out, code=1)


def test_a_repeat_removes_what_killed_writes_left_in_a_finished_result(job, out):
    job()
    before = files(out)
    for name in (f"{disk.PARTIAL}0123abcd-77-89abcdef-zarr.json", f"scores/c/0/{disk.PARTIAL}{'a' * 32}"):
        (out / name).touch()
    job()
    assert files(out) == before


@pytest.mark.parametrize(
    "moment", [(OIP, "_fit"), (ResultStore, "save_fit"), (StoredTiles, "write"), (ResultStore, "publish")]
)
def test_a_slower_copy_of_a_job_never_spoils_the_result_of_a_quicker(job, out, monkeypatch, no_locks, moment):
    quicker, verdicts = [], []

    def watched(change):
        def changing(*arguments):
            change(*arguments)
            verdicts.extend(gd.status(out, workers=1).complete for _ in quicker)

        return changing

    for name in ("write", "delete"):
        monkeypatch.setattr(Folder, name, watched(getattr(Folder, name)))
    overtaken(monkeypatch, *moment, lambda: quicker.append(job(workers=1).to_numpy()))
    assert np.array_equal(job(workers=1).to_numpy(), quicker[0])
    assert verdicts and all(verdicts)


def test_a_slower_copy_with_another_model_leaves_a_finished_result_alone(job, out, monkeypatch, no_locks):
    quicker = []
    overtaken(monkeypatch, Own, "fit", lambda: quicker.append(job(Own(1.0)).to_numpy()))
    with pytest.raises(gd.InputError, match="now gives other scores"):
        job(Own())
    assert np.array_equal(gd.open_result(out).to_numpy(), quicker[0])


def test_a_copy_whose_model_was_replaced_does_not_publish(job, out, monkeypatch, no_locks, halves):
    def other():
        with pytest.raises(gd.RunError, match="my own mistake"):
            job(Own(1.0, spoilt=halves.train.sources[0]), workers=1)

    overtaken(monkeypatch, ResultStore, "publish", other)
    with pytest.raises(gd.RunError, match="different model"):
        job(Own())
    assert not (out / "scores/zarr.json").exists()


def test_a_disk_that_remembers_not_found_is_asked_again(job, out, monkeypatch, dask_client):
    """As NFS does, to the driver alone. It forgets at the second listing."""
    absent, listings, read, sizes = set(), [], Folder.read, Folder.sizes

    def remembering(self, key):
        found = None if key in absent else read(self, key)
        if found is None and "markers" in key:
            absent.add(key)
        return found

    def listing(self, prefix=""):
        if not prefix and absent:
            listings.append(len(absent))
            if len(listings) == 2:
                absent.clear()
        return sizes(self, prefix)

    monkeypatch.setattr(Folder, "read", remembering)
    monkeypatch.setattr(Folder, "sizes", listing)
    job(engine=dask_client)
    assert listings == [9, 9] and gd.status(out).complete
