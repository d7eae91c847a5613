"""One try at a task, as a worker runs it."""

import pickle
import socket
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gbp_dist.blas import one_blas_thread
from gbp_dist.errors import InputError, RunError, explained
from gbp_dist.version import build


@dataclass(frozen=True)
class Failure:
    """A task's own error, as text, since not every exception survives the trip to the driver."""

    message: str
    trace: str
    host: str
    bad_input: type[InputError] | None

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        return cls(
            message=explained(error),
            trace="".join(traceback.format_exception(error)),
            host=socket.gethostname(),
            bad_input=type(error) if isinstance(error, InputError) else None,
        )


@dataclass(frozen=True, eq=False)
class Parcel:
    """Shared inputs on their way to the workers. Large arrays travel beside the pickle, uncopied."""

    token: str
    pickled: np.ndarray
    buffers: list[np.ndarray]

    @classmethod
    def of(cls, value: Any, dumps: Callable[..., bytes]) -> "Parcel":
        buffers: list[pickle.PickleBuffer] = []
        pickled = dumps(value, protocol=5, buffer_callback=buffers.append)
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        return cls(uuid.uuid4().hex, np.frombuffer(pickled, np.uint8), arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.token, self.pickled, self.buffers)

    @cached_property
    def value(self) -> Any:
        """The inputs; or a ``Failure``, as when this worker cannot import one of their classes."""
        # NumPy sums an array that is not aligned in another order, which would change the last bits.
        buffers = [(part.copy() if part.ctypes.data % 8 else part).data.toreadonly() for part in self.buffers]
        try:
            return pickle.loads(self.pickled.data, buffers=buffers)
        except Exception as error:
            return Failure.of(error)


@dataclass(frozen=True)
class Attempt:
    """Call it with the shared inputs. It gives the task's output, or a ``Failure``."""

    task: Callable[[Any, Any], Any]
    key: Any
    driver_build: str

    def __call__(self, shared: Any) -> Any:
        try:
            if build() != self.driver_build:
                raise RunError(
                    f"This worker runs gbp-dist {build()}, but the driver runs {self.driver_build}. "
                    "Install the same version everywhere."
                )
            with one_blas_thread():
                return shared if isinstance(shared, Failure) else self.task(shared, self.key)
        except Exception as error:
            return Failure.of(error)
