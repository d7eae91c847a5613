"""The ``dask`` engine: one future a task, with no graph to optimise."""

import logging
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import cloudpickle
import dask
from distributed import Client, LocalCluster

from gbp_dist.engines.attempt import Parcel
from gbp_dist.engines.contract import Engine, Offer, relay
from gbp_dist.errors import RunError

# Dask never places a task whose resource no worker declares, so we ask for this one only where it exists.
MEMORY_RESOURCE = "MEMORY"
_ENVIRON = "distributed.nanny.pre-spawn-environ"


@dataclass
class _Shared:
    """Scattering is several times quicker than a task with a large argument, but its data dies with a worker.

    So once a task is lost, the parcel comes from a task, which the scheduler can run again.
    """

    parcel: Parcel
    scattered: Any = None
    loaded: Any = None

    def notice(self, ended: Future[Any]) -> None:
        if not ended.cancelled() and ended.exception():
            self.scattered = None

    def on(self, client: Client) -> Any:
        if (scattered := self.scattered) is not None:
            return scattered
        if self.loaded is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self.loaded = client.submit(copy, self.parcel, key=f"shared-{self.parcel.token}")
        return self.loaded


def _call(call: Callable[[Any], Any], parcel: Parcel) -> Any:
    return call(parcel.value)


class DaskEngine:
    name = "dask"

    def __init__(self, client: Client, on_this_machine: bool) -> None:
        self.client, self.on_this_machine = client, on_this_machine
        self._declares_memory = False

    def _running(self) -> Client:
        if self.client.status != "running":
            raise RunError("The connection to the Dask scheduler was lost.")
        return self.client

    def share(self, value: Any) -> _Shared:
        shared = _Shared(Parcel.of(value, cloudpickle.dumps))
        if self.offer().cores:
            with suppress(Exception):  # The worker may have left since.
                shared.scattered = self.client.scatter(shared.parcel, hash=False, timeout=1)
        return shared

    def submit(self, call: Callable[[Any], Any], handle: _Shared, memory: int) -> Future[Any]:
        client, key = self._running(), f"gbp-dist-{uuid.uuid4().hex}"
        resources = {MEMORY_RESOURCE: memory} if self._declares_memory else None
        remote = client.submit(_call, call, handle.on(client), key=key, resources=resources)
        future = relay(remote, remote.cancel)
        future.add_done_callback(handle.notice)
        return future

    def offer(self) -> Offer:
        workers = self._running().scheduler_info(n_workers=-1).get("workers", {}).values()
        declared = [w["resources"][MEMORY_RESOURCE] for w in workers if MEMORY_RESOURCE in w["resources"]]
        self._declares_memory = bool(declared)
        return Offer(
            cores=sum(worker["nthreads"] for worker in workers),
            busy=sum(worker["metrics"].get("task_counts", {}).get("executing", 0) for worker in workers),
            memory=int(max(declared or [worker["memory_limit"] or 0 for worker in workers], default=0)),
        )


def _private_settings() -> AbstractContextManager[Any]:
    """For workers of our own.

    Dask has workers give each freed array back to the system, which makes NumPy half as fast. Its profiler
    and its watch on the event loop wake every 10 and 20 ms, on cores that the workers need.
    """
    environ = {name: value for name, value in dask.config.get(_ENVIRON).items() if "MALLOC" not in name}
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
    return dask.config.set({_ENVIRON: environ, **quiet})


@contextmanager
def connect(address: str | Client | None, workers: int, memory: int) -> Iterator[Engine]:
    """Use a live client, else join ``address``, else start worker processes on loopback."""
    if isinstance(address, Client):
        yield DaskEngine(address, on_this_machine=False)
        return
    with ExitStack() as stack:
        if address is None:
            stack.enter_context(_private_settings())
        cluster = address or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,  # The runner keeps to the budget; Dask's even shares would kill large tasks.
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(
                Client(cluster, set_as_default=False, direct_to_workers=address is None or None)
            )
        except (OSError, ValueError) as error:
            raise RunError(f"Could not join the Dask cluster at {address}: {error}") from error
        yield DaskEngine(client, on_this_machine=address is None)
