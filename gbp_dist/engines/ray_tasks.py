"""The ``ray`` engine: plain Ray tasks that declare a core and their memory."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray import cloudpickle
from ray._private import worker as ray_worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from gbp_dist.engines.attempt import Parcel
from gbp_dist.engines.contract import Engine, Offer, relay
from gbp_dist.engines.ray_private import private_settings, scratch_folder
from gbp_dist.errors import RunError

# In a worker: the shared value last unpacked. Ray would rebuild its gene names for every task.
_unpacked: dict[str, Any] = {}


def _call(call: Callable[[Any], Any], parcel: Parcel, home: str | None) -> Any:
    if home is not None:  # A private Ray starts in a scratch home, but credentials are in the real one.
        os.environ["HOME"] = home
    if parcel.token not in _unpacked:
        _unpacked.clear()
        _unpacked[parcel.token] = parcel.value
    return call(_unpacked[parcel.token])


class RayEngine:
    name = "ray"

    def __init__(self, on_this_machine: bool) -> None:
        self.on_this_machine = on_this_machine
        self._home = os.path.expanduser("~") if on_this_machine else None
        self._task = ray.remote(num_cpus=1, max_retries=0)(_call)

    def share(self, value: Any) -> Any:
        return ray.put(Parcel.of(value, cloudpickle.dumps))

    def submit(self, call: Callable[[Any], Any], handle: Any, memory: int) -> Future[Any]:
        reference = self._task.options(memory=memory).remote(call, handle, self._home)
        return relay(reference.future(), lambda: ray.cancel(reference))

    def offer(self) -> Offer:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        cores = int(sum(node["CPU"] for node in nodes))
        busy = cores - int(ray.available_resources().get("CPU", 0))
        return Offer(cores, busy, int(max((node.get("memory", 0) for node in nodes), default=0)))


def _init(address: str, **settings: Any) -> None:
    """``ray.init``, which would otherwise keep the SIGTERM handler that it installs."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, **settings)
    except Exception as error:  # Ray raises a bare Exception when a node is slow to start.
        what = "start Ray" if address == "local" else f"join the Ray cluster at {address}"
        raise RunError(f"Could not {what}: {error}") from error
    finally:
        if threading.current_thread() is threading.main_thread() and handler is not None:
            signal.signal(signal.SIGTERM, handler)


def _messages_to_stderr() -> AbstractContextManager[Any]:
    """Ray prints its own messages, and what workers print, on the stdout that is kept for our answers."""
    show = ray_worker.print_worker_logs
    return patch.object(
        ray_worker,
        "print_worker_logs",
        lambda data, _, *more, **named: show(data, sys.stderr, *more, **named),
    )


@contextmanager
def connect(address: str | None, workers: int, memory: int) -> Iterator[Engine]:
    """Use this process's Ray, else join ``address`` or the job's cluster, else start a private Ray."""
    if ray.is_initialized():
        yield RayEngine(on_this_machine=False)
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    private = address == "local"
    with _messages_to_stderr(), ExitStack() as stack:
        if private:
            scratch = stack.enter_context(scratch_folder())
            stack.callback(AuthenticationTokenLoader.instance().reset_cache)
            stack.callback(ray.shutdown)
            with private_settings(scratch):
                _init(
                    "local", num_cpus=workers, _memory=memory, include_dashboard=False, _temp_dir=str(scratch)
                )
        else:
            stack.callback(ray.shutdown)
            _init(address)
        yield RayEngine(on_this_machine=private)
