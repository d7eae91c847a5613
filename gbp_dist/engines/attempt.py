"""One try at a task, as a worker runs it."""

import pickle
import socket
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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


def unpack(pickled: Any, buffers: Sequence[Any] = ()) -> Any:
    """The shared inputs; or a ``Failure``, as when this worker cannot import one of their classes."""
    try:
        return pickle.loads(pickled, buffers=buffers)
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
