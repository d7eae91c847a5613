"""The one place that sets Numba's options.

Kernels are serial and release the GIL; the engine supplies the parallelism. They never use
``fastmath``, which would let the order of a sum depend on the compiler.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from gbp_dist.version import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` on first use, and keep the code on disk where a folder is writable."""
    # Numba names a cache file after this, and would otherwise miss a change in a kernel that this one calls.
    function.__qualname__ += "_" + source_digest(holding=b"gbp_dist.jit")
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # Numba found no writable cache folder.
        return numba.njit(function, nogil=True, **_OPTIONS)


def step(function: Function) -> Function:
    """A part of kernels, which makes and returns no array or list. Called from Python, it runs as Python.

    It needs no wrapper for Python, which is most of the time to compile a small function. Nor does it count
    references to its arrays, which costs two atomic operations an array and call.
    """
    return register_jitable(_nrt=False, **_OPTIONS)(function)
