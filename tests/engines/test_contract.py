"""One suite for all engines."""

import operator
import threading
import time

import numpy as np
import pytest

import gbp_dist as gd
from gbp_dist.engines import Computing, attempt, runner
from tests import scripted

on_a_cluster = pytest.mark.parametrize("engine", ["ray", "dask"], indirect=True)


def test_outputs_come_in_order_or_with_their_keys(engine):
    values = np.arange(20) ** 2
    with Computing.of(engine).open() as opened:
        assert list(opened.map("stage", scripted.pick, values, range(20))) == list(values)
        assert dict(opened.unordered("stage", scripted.pick, values, [7, 3])) == {7: 49, 3: 9}
        assert list(opened.map("stage", scripted.pick, values, [])) == []


def test_blas_has_one_thread_in_a_task(engine):
    with Computing.of(engine).open() as opened:
        assert list(opened.map("stage", scripted.blas_threads, None, [0])) == [{1}]


def test_a_failed_task_stops_the_run_with_its_key_and_error(engine):
    message = r"Task 9 of 'stage' failed on .*IndexError: list index out of range"
    with Computing.of(engine).open() as opened, pytest.raises(gd.RunError, match=message) as caught:
        list(opened.map("stage", scripted.pick, [0, 1], [1, 9]))
    assert "in pick" in str(caught.value.__cause__)


def test_bad_input_found_by_a_task_keeps_its_type(engine):
    with Computing.of(engine).open() as opened, pytest.raises(gd.InputError, match="smaller --q"):
        list(opened.map("stage", scripted.refuse, None, [0]))


def test_a_worker_of_another_version_is_refused(engine, monkeypatch):
    monkeypatch.setattr(runner, "build", lambda: "0.0.1")
    message = f"worker runs gbp-dist {attempt.build()}, but the driver runs 0.0.1".replace("+", r"\+")
    with Computing.of(engine).open() as opened, pytest.raises(gd.RunError, match=message):
        list(opened.map("stage", scripted.pick, [0], [0]))


@on_a_cluster
def test_a_task_whose_worker_dies_is_run_again(engine, tmp_path):
    with Computing.of(engine).open() as opened:
        assert list(opened.map("stage", scripted.die, (tmp_path, 1), [5])) == [5]
    assert scripted.calls(tmp_path, "try5") == 2


def test_retries_are_bounded(ray_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "ATTEMPTS", 2)
    with Computing.of("ray").open() as opened, pytest.raises(gd.RunError, match="lost its worker 2 times"):
        list(opened.map("stage", scripted.die, (tmp_path, 99), [0]))
    assert scripted.calls(tmp_path, "try0") == 2


def test_a_task_that_no_node_can_hold_ends_the_wait_with_both_figures(ray_cluster, capsys):
    message = r"No task started or ended for 2.5 s.*1 core and 5 TB.*offers 2 cores"
    with Computing.of("ray", wait=2.5).open() as opened, pytest.raises(gd.RunError, match=message):
        list(opened.map("stage", scripted.pick, [0], [0], memory=5 * 10**12))
    assert "Waiting for workers" in capsys.readouterr().err


def test_dask_offers_the_memory_by_which_it_places_tasks(dask_client):
    async def declare(amounts, dask_worker):
        await dask_worker.set_resources(**amounts)

    def forget(dask_scheduler):
        for worker in dask_scheduler.workers.values():
            worker.resources.clear()

    dask_client.run(declare, {"MEMORY": 1e8})
    try:
        with Computing.of(dask_client).open() as opened:
            assert opened.engine.offer().memory == 10**8
    finally:
        dask_client.run_on_scheduler(forget)


@pytest.mark.parametrize(("memory", "expected"), [("1GB", 1), ("2GB", 3), ("20GB", 4)])
def test_the_memory_budget_limits_the_tasks_at_once(memory, expected):
    lock, active, most = threading.Lock(), [], []

    def task(_, key):
        with lock:
            active.append(key)
            most.append(len(active))
        time.sleep(0.1)
        active.remove(key)

    with Computing.of(workers=4, memory=memory).open() as opened:
        list(opened.map("stage", task, None, range(8), memory=600_000_000))
    assert max(most) == expected


def test_a_live_client_stays_open(dask_client):
    with Computing.of(dask_client).open() as opened:
        list(opened.map("stage", scripted.pick, [0], [0]))
    assert dask_client.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "dsak"}, "Did you mean dask"),
        ({"address": "tcp://127.0.0.1:1"}, "Add --engine"),
        ({"workers": 0}, "1 or more"),
        ({"memory": "lots"}, "such as 8GB"),
        ({"wait": "soon"}, "such as 90s"),
    ],
)
def test_bad_computing_options(options, message):
    with pytest.raises(gd.InputError, match=message), Computing.of(**options).open():
        pass


@on_a_cluster
def test_a_class_that_workers_cannot_import_is_reported_as_that(engine):
    class Unimportable:
        def __reduce__(self):
            return __import__, ("no_such_module",)

    with (
        Computing.of(engine).open() as opened,
        pytest.raises(gd.RunError, match=r"failed on .*no_such_module"),
    ):
        list(opened.map("stage", scripted.pick, Unimportable(), [0]))


def test_shared_inputs_outlive_every_dask_worker(dask_client):
    with Computing.of(dask_client).open() as runner:
        outputs = runner.map("adding", operator.add, np.arange(100_000), range(4), most=1)
        first = next(outputs)
        dask_client.restart_workers(list(dask_client.scheduler_info()["workers"]), timeout=300)
        assert [output[-1] for output in (first, *outputs)] == [99_999, 100_000, 100_001, 100_002]
