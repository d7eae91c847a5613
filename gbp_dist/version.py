"""The release number, and a digest that tells one build of it from another."""

import hashlib
import re
from functools import cache
from pathlib import Path

__version__ = "0.3.1"


@cache
def source_digest(kernels: bool = False) -> str:
    """Of the package's modules: all, or those that compiled code comes from."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    if kernels:
        sources = [source for source in sources if re.search(rb"gbp_dist\.jit|numba", source)]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:10]


def build() -> str:
    """What must be equal on the driver, on every worker, and when a run resumes."""
    return f"{__version__}+{source_digest()}"
