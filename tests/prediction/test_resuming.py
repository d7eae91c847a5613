import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import gbp_dist as gd
from gbp_dist import folder as folder_module
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.screen import LazyRows
from gbp_dist.folder import Folder
from gbp_dist.store.tiles import StoredTiles
from tests import scripted
from tests.scripted import Own

pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture
def written(monkeypatch):
    """The numbers of the tiles that have been written."""
    numbers, write = [], StoredTiles.write

    def recording(self, number, *tile):
        write(self, number, *tile)
        numbers.append(number)

    monkeypatch.setattr(StoredTiles, "write", recording)
    return numbers


class Killed(BaseException):
    pass


@pytest.mark.parametrize("replacing", [False, True])
def test_a_run_cut_off_before_any_write_resumes_to_the_same_bits(
    halves, out, monkeypatch, written, replacing
):
    expected = gd.predict(halves.train, method="oip").to_numpy()
    write, left = Folder.write, [0]

    def mortal(self, *arguments):
        left[0] -= 1
        if left[0] < 0:
            raise Killed
        write(self, *arguments)

    monkeypatch.setattr(Folder, "write", mortal)
    for allowed in range(0, 1000, 1 + 2 * replacing):
        shutil.rmtree(out, ignore_errors=True)
        if replacing:
            left[0] = 1000
            gd.predict(halves.train, method=Own(), out=out)
        left[0], written[:] = allowed, []
        try:
            gd.predict(halves.train, method="oip", out=out, workers=1, overwrite=True)
            break
        except (Killed, gd.RunError):
            with pytest.raises(gd.InputError):
                gd.open_result(out)
        left[0] = 1000
        resumed = gd.predict(halves.train, method="oip", out=out, overwrite=True)
        assert np.array_equal(resumed.to_numpy(), expected)
        assert sorted(written) == list(range(9))
    assert allowed > 30


def test_a_finished_run_is_left_alone_even_under_overwrite(halves, out, written):
    first = gd.predict(halves.train, method="oip", out=out)
    again = gd.predict(halves.train, method="oip", out=out, overwrite=True, engine="dask", workers=1)
    assert again.attrs == first.attrs and len(written) == 9


def test_another_job_is_refused_with_what_differs(halves, out, monkeypatch):
    def refusal(labels=halves.train, screen=halves.screen, method="scl-l1", **options):
        with pytest.raises(gd.InputError, match="--overwrite") as caught:
            gd.predict(labels, screen, method, out, **options)
        return str(caught.value)

    gd.predict(halves.train, halves.screen, "scl-l1", out)
    assert "the seed (0 then, 4 now)" in refusal(seed=4)
    assert "bins (30 then, 10 now)" in refusal(bins=10)
    assert "the method (scl-l1 then, oip now)" in refusal(method="oip")
    assert "the labels" in refusal(labels=halves.test)
    assert "differs in the screen." in refusal(screen=halves.screen.take(np.arange(1, 45)))
    monkeypatch.setattr("gbp_dist.prediction.planning.build", lambda: "9.9")
    assert "9.9 now" in refusal()


def test_kept_tasks_and_the_stored_model_are_not_redone(halves, out, tmp_path):
    method = scripted.Chained(folder=str(tmp_path))
    (tmp_path / "broken").touch()
    with pytest.raises(gd.RunError, match="chain broke"):
        gd.predict(halves.train, method=method, out=out, workers=1)
    assert not gd.status(out).fitted
    (tmp_path / "broken").unlink()
    next(out.glob("run/stages/*-0.npz")).write_bytes(b"PK\3\4 damaged")
    gd.predict(halves.train, method=method, out=out)
    assert [scripted.calls(tmp_path, f"chain{key}") for key in range(5)] == [2, 1, 1, 1, 2]
    (out / "scores/c/0/0").unlink()
    gd.predict(halves.train, method=method, out=out)
    assert scripted.calls(tmp_path, "fit") == 2 and not (out / "run/stages").exists()


@pytest.mark.parametrize(("offset", "redone"), [(0.0, 3), (0.5, 9)])
def test_a_refitted_model_never_shares_a_result_with_another(halves, out, written, offset, redone):
    with pytest.raises(gd.RunError):
        gd.predict(halves.train, method=Own(spoilt=halves.train.targets[-1]), out=out, workers=1)
    written.clear()
    resumed = gd.predict(halves.train, method=Own(offset), out=out)
    assert len(written) == redone
    assert np.array_equal(resumed.to_numpy(), gd.predict(halves.train, method=Own(offset)).to_numpy())


def test_a_changed_method_of_the_same_name_needs_overwrite(halves, out):
    before = gd.predict(halves.train, method=Own(), out=out).to_numpy()
    with pytest.raises(gd.InputError, match="now gives other scores"):
        gd.predict(halves.train, method=Own(1.0), out=out)
    assert np.array_equal(gd.open_result(out).to_numpy(), before)
    assert gd.predict(halves.train, method=Own(1.0), out=out, overwrite=True).to_numpy().max() > 1


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


HARMS = {
    "truncated": ("damaged", lambda path: path.write_bytes(path.read_bytes()[:-9])),
    "flipped": ("damaged", flip),
    "zeroed": ("damaged", lambda path: path.write_bytes(bytes(path.stat().st_size))),
    "deleted": ("missing", Path.unlink),
    "another tile's": ("stale", lambda path: shutil.copy(path.with_name("0"), path)),
}


@pytest.mark.parametrize("array", ["scores", "known"])
@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_found_never_read_and_mended(halves, out, run, written, array, harm):
    expected = gd.predict(halves.train, method="t-oip", out=out).to_numpy()
    fault, spoil = HARMS[harm]
    spoil(out / array / "c/1/1")
    found = json.loads(run("status", out, "--verify", "--json", code=1).stdout)
    assert (found[fault], found["complete"], found["tiles_done"]) == ([[1, 1]], False, 8)
    result = gd.open_result(out)
    for read in (
        result.to_numpy,
        result.top,
        result.to_dask().compute,
        lambda: gd.evaluate(out, halves.test),
    ):
        with pytest.raises(gd.InputError, match=rf"Tile \(1, 1\).* is {fault}"):
            read()
    assert np.array_equal(gd.predict(halves.train, method="t-oip", out=out).to_numpy(), expected)
    assert written[9:] == [4] and gd.status(out, verify=True).complete


@pytest.mark.parametrize(
    "key", ["source/c/0", "run/seen/zarr.json", "run/model/1/c/0", "run/markers/c/0/0/0"]
)
def test_a_lost_file_of_the_plan_or_model_is_found_and_mended(halves, out, key):
    expected = gd.predict(halves.train, method="oip", out=out).to_numpy()
    (out / key).unlink()
    assert not gd.status(out, verify=True).sound
    assert np.array_equal(gd.predict(halves.train, method="oip", out=out).to_numpy(), expected)
    assert gd.status(out, verify=True).complete


def test_a_task_held_back_past_an_overwrite_writes_nothing(halves, out):
    old = gd.predict(halves.train, method="oip", out=out)
    tile, files = (
        old.tiles.read(0),
        {key: (out / key).read_bytes() for key in ("scores/c/0/0", "known/c/0/0", "run/markers/c/0/0/0")},
    )
    expected = gd.predict(halves.train, method=Own(), out=out, overwrite=True).to_numpy()
    with pytest.raises(gd.RunError, match="another run has replaced it"):
        old.tiles.write(0, tile)
    assert np.array_equal(gd.open_result(out).to_numpy(), expected)
    for key, data in files.items():  # As if it had passed its check just before the overwrite.
        (out / key).write_bytes(data)
    assert gd.status(out).stale == [(0, 0)]
    with pytest.raises(gd.InputError, match="is stale"):
        gd.evaluate(out, halves.test)


def test_a_second_run_is_kept_out(halves, out):
    with Folder.at(out).locked(), pytest.raises(gd.InputError, match="Another run is writing"):
        gd.predict(halves.train, method="oip", out=out)
    assert gd.predict(halves.train, method="oip", out=out).shape == (120, 120)


@pytest.mark.parametrize(
    ("code", "failures", "tries", "message"),
    [(errno.EIO, 2, 3, None), (errno.EIO, 99, 3, "Input/output"), (errno.ENOSPC, 99, 1, "disk is full")],
)
def test_storage_errors(halves, out, monkeypatch, code, failures, tries, message):
    replace, seen = Path.replace, []

    def faulty(self, target):
        if str(target).endswith("scores/c/1/1") and len(seen) < failures:
            seen.append(target)
            raise OSError(code, folder_module.os.strerror(code))
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", faulty)
        patch.setattr(folder_module, "PAUSES", (0, 0))
        if message is None:
            gd.predict(halves.train, method="oip", out=out)
        else:
            with pytest.raises(gd.RunError, match=message):
                gd.predict(halves.train, method="oip", out=out)
    assert len(seen) == min(failures, tries) and gd.status(out).complete == (message is None)
    gd.predict(halves.train, method="oip", out=out)
    assert gd.status(out, verify=True).complete


def test_a_result_at_a_url(halves):
    url = "memory://bucket/run.zarr"
    expected = gd.predict(halves.train, method="oip").to_numpy()
    gd.predict(halves.train, method="t-oip", out=url)
    gd.predict(halves.train, method="oip", out=url, overwrite=True)
    assert np.array_equal(gd.open_result(url).to_numpy(), expected)
    assert gd.status(url, verify=True).complete


def test_a_change_in_one_row_of_a_users_model_is_seen(out):
    class Changed(Own):
        def score(self, sources, targets):
            return super().score(sources, targets) + np.equal(sources, labels.sources[1])[:, None]

    labels = gd.simulate_graph(300)
    gd.predict(labels, method=Own(), out=out)
    with pytest.raises(gd.InputError, match="now gives other scores"):
        gd.predict(labels, method=Changed(), out=out)


def test_an_altered_number_of_the_model_is_found_and_mended(halves, out):
    expected = gd.predict(halves.train, method="oip", out=out, sources=["a"]).to_numpy()
    path = out / "run/model/zarr.json"
    path.write_text(path.read_text().replace('"overall": 0.', '"overall": 1.'))
    assert "model" in gd.status(out).problems[0]
    assert np.array_equal(gd.predict(halves.train, method="oip", out=out, sources=["a"]).to_numpy(), expected)
    assert gd.status(out, verify=True).complete


def test_a_screen_left_in_its_file_is_the_same_input_as_one_in_memory():
    values = sparse.random_array((3000, 6000), density=0.001, format="csr", rng=0, dtype=np.float32)
    lazy = LazyRows(values.__getitem__, np.arange(3000), 6000)
    assert len({fingerprint(gd.Screen(v, range(6000), ["control"] * 3000)) for v in (values, lazy)}) == 1
