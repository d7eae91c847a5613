"""An object that is read as HDF5 reads it: the right bytes, in few requests."""

import numpy as np
import pytest

from gbp_dist.readers.screens import remote

DATA = np.random.default_rng(0).bytes(4_000_000)


class Store:
    def __init__(self, ranges=True):
        self.ranges, self.sent = ranges, []

    def cat_file(self, place, start, end):
        self.sent.append(len(part := DATA[start:end] if self.ranges else DATA))
        return part


@pytest.fixture(autouse=True)
def small_requests(monkeypatch):
    monkeypatch.setattr(remote, "_LEAST", 100)
    monkeypatch.setattr(remote, "_MOST", 20_000)


def check(file, start, count):
    file.seek(start)
    assert file.read(count) == DATA[start : start + count]


@pytest.mark.parametrize("ranges", [True, False])
def test_any_reads_give_the_objects_bytes(ranges):
    random, at = np.random.default_rng(1), 0
    with remote.remote_bytes(Store(ranges), "a", len(DATA)) as file:
        for _ in range(5000):
            at = random.integers(len(DATA)) if random.random() < 0.01 else at + random.choice([0, 0, 99, -50])
            check(file, at := int(np.clip(at, 0, len(DATA))), count := int(10 ** random.uniform(0, 5)))
            at += count


@pytest.mark.parametrize("length", [100_000, 200_000, 1_900_000])
def test_two_arrays_that_are_scanned_in_turns_take_few_requests_and_little_more_than_their_bytes(length):
    with remote.remote_bytes(store := Store(), "a", len(DATA)) as file:
        for block in range(0, length, 50_000):
            for array in (0, 2_000_000):
                for chunk in range(0, 50_000, 1000):
                    check(file, array + block + chunk, 1000)
    assert sum(store.sent) <= 1.25 * 2 * length and len(store.sent) <= 2 * (22 + length // 20_000)
