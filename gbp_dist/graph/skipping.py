"""Random numbers for kernels. A trial succeeds with probability q, and ``rate`` is ``-log(1 - q)``."""

import math

import numpy as np

from gbp_dist.jit import step


@step
def gap(rate: float, rng: np.random.Generator) -> int:
    """The failures before a success."""
    return int(min(-math.log(1 - rng.random()) / rate, 2.0**61))


@step
def below(n: int, rng: np.random.Generator) -> int:
    """Uniform on 0 to n - 1."""
    return int(rng.random() * n)


@step
def first_success(n: int, rate: float, rng: np.random.Generator) -> int:
    """``gap``, given that it is below ``n``."""
    return min(int(-math.log1p(rng.random() * math.expm1(-rate * n)) / rate), n - 1)
