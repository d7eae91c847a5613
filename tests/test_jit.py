"""The cache of compiled code, whose faults must never stop a run."""

import numba
import pytest

from gbp_dist import jit


def double(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def test_each_type_is_compiled_once_whatever_the_order(cache):
    first, second, later = (jit.kernel(double) for _ in range(3))
    assert (first(2), second(1.25)) == (4, 2.5)
    assert (later(0.75), len(list(cache.rglob("*.nbc")))) == (1.5, 2)
    assert later.stats.cache_hits.total() == 1
    assert not list(cache.rglob("*.nbi"))


@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_file_is_compiled_again_and_mended(cache, kept):
    jit.kernel(double)(2)
    (file,) = cache.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:kept])
    again, later = jit.kernel(double), jit.kernel(double)
    assert (again(3), later(4)) == (6, 8)
    assert (again.stats.cache_hits.total(), later.stats.cache_hits.total()) == (0, 1)


def test_a_change_in_any_kernel_is_a_miss(cache, monkeypatch):
    jit.kernel(double)(2)
    monkeypatch.setattr(jit, "source_digest", lambda kernels: "edited")
    edited = jit.kernel(double)
    assert (edited(2), edited.stats.cache_hits.total()) == (4, 0)


def test_a_full_disk_stops_nothing(cache, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(jit._Files, "_save_data", full)
    assert jit.kernel(double)(2) == 4
