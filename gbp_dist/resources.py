"""The cores and memory that this process may use, and threads to use them with."""

import ctypes
import math
import os
import platform
import re
import resource
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import psutil

from gbp_dist.errors import InputError

Item = TypeVar("Item")
Output = TypeVar("Output")

_budget: ContextVar[int | None] = ContextVar("budget", default=None)
_M_MMAP_THRESHOLD = -3
_CGROUP, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _cgroup_limits(controller: str, file: str) -> Iterator[list[str]]:
    """The fields of ``file`` in this process's cgroup and those above it. Version 2 has no controller."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                path = _CGROUP / controller / level.relative_to("/") / file
                if os.access(path, os.R_OK) and (fields := path.read_text().split())[0].isdigit():
                    yield fields


def _granted(name: str) -> list[int]:
    """What SLURM grants, if it says. Without cgroups nothing else shows it. To SLURM, 0 means all."""
    value = os.environ.get(f"SLURM_{name}", "")
    return [int(value)] if value.isdecimal() and int(value) else []


def _granted_bytes() -> list[int]:
    cores = _granted("CPUS_ON_NODE") or _granted("CPUS_PER_TASK")
    by_core = [each * count for each in _granted("MEM_PER_CPU") for count in cores]
    return [mebibytes << 20 for mebibytes in _granted("MEM_PER_NODE") or by_core]


def worker_count(workers: int | None = None) -> int:
    """``workers``, or by default the cores that affinity, the cgroup and SLURM allow."""
    if workers is not None:
        if workers < 1:
            raise InputError(f"--workers is {workers}; give 1 or more.")
        return workers
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [int(quota) / int(period) for quota, period in _cgroup_limits("", "cpu.max")]
    for (period,) in list(_cgroup_limits("cpu", "cpu.cfs_period_us"))[:1]:
        quotas += [int(quota) / int(period) for (quota,) in _cgroup_limits("cpu", "cpu.cfs_quota_us")]
    return math.ceil(min([cores, *quotas, *(_granted("CPUS_PER_TASK") or _granted("CPUS_ON_NODE"))]))


@contextmanager
def budgeted(memory: int) -> Iterator[None]:
    """Make ``memory`` the default budget in the block."""
    token = _budget.set(memory)
    try:
        yield
    finally:
        _budget.reset(token)


def memory_budget(memory: int | str | None = None) -> int:
    """Bytes from a number or a text such as ``8GB``; by default what the machine and its limits allow."""
    if memory is None and (memory := _budget.get()) is None:
        limits = [*_cgroup_limits("", "memory.max"), *_cgroup_limits("memory", "memory.limit_in_bytes")]
        # Queues such as Grid Engine cap a job by `ulimit`.
        caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
        caps = [cap for cap in caps if cap != resource.RLIM_INFINITY] + _granted_bytes()
        return min([psutil.virtual_memory().total, *caps, *(int(limit) for (limit,) in limits)])
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    lacks_unit = isinstance(memory, str) and memory.strip().isdecimal() and int(memory) < 100_000
    if not match or float(match[1]) == 0 or lacks_unit:
        raise InputError(f"--memory is {memory!r}; give a size such as 8GB or 500MiB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def return_freed_memory() -> None:
    """Have glibc give each freed array back at once, for the rest of the process, at some cost in speed.

    Otherwise each thread keeps what it once used, which adds hundreds of megabytes to a small budget.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 21)


def thread_map(
    function: Callable[[Item], Output], items: Iterable[Item], workers: int | None = None
) -> Iterator[Output]:
    """``map`` on this machine's threads, in order, with few results held at once."""
    count = worker_count(workers)
    if count == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count) as pool:
        pending: deque[Future[Output]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
