"""Where tasks run. A new engine is one module with a ``connect``, and one line of ``ENGINES``."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from gbp_dist.blas import one_blas_thread
from gbp_dist.engines.runner import Runner
from gbp_dist.errors import InputError, nearest
from gbp_dist.resources import memory_budget, worker_count

ENGINES = {"local": "threads", "ray": "ray_tasks", "dask": "dask_futures"}

__all__ = ["ENGINES", "Computing", "Runner"]


def _seconds(wait: float | str | None) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(s|m|min|h|)", "30m" if wait is None else str(wait).strip())
    if not match or float(match[1]) == 0:
        raise InputError(f"--wait is {wait!r}; give seconds, or a time such as 90s, 30m or 2h.")
    return float(match[1]) * {"m": 60, "min": 60, "h": 3600}.get(match[2], 1)


@dataclass(frozen=True)
class Computing:
    """The computing options, checked. Nothing starts until ``open``."""

    engine: str
    address: Any
    workers: int
    memory: int
    wait: float

    @classmethod
    def of(
        cls,
        engine: Any = "local",
        address: str | None = None,
        workers: int | None = None,
        memory: int | str | None = None,
        wait: float | str | None = None,
    ) -> "Computing":
        """``engine`` is a name, or a live ``distributed.Client``."""
        if "distributed" in sys.modules and isinstance(engine, sys.modules["distributed"].Client):
            engine, address = "dask", engine
        if not isinstance(engine, str) or engine not in ENGINES:
            raise InputError(
                f"There is no engine {engine!r}.{nearest(str(engine), ENGINES)} Give {', '.join(ENGINES)}, "
                "or a distributed.Client."
            )
        if engine == "local" and address is not None:
            raise InputError("--address names a cluster. Add --engine ray or --engine dask.")
        return cls(engine, address, worker_count(workers), memory_budget(memory), _seconds(wait))

    @contextmanager
    def open(self) -> Iterator[Runner]:
        """Start or join the engine, and afterwards close only what was opened here."""
        connect = import_module(f"gbp_dist.engines.{ENGINES[self.engine]}").connect
        with connect(self.address, self.workers, self.memory) as engine, one_blas_thread():
            yield Runner(engine, self.workers, self.memory, self.wait)
