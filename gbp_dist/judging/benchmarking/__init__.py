"""Compare methods with the baselines over repeated splits."""

from gbp_dist.judging.benchmarking.outcome import Benchmark
from gbp_dist.judging.benchmarking.workflow import benchmark

__all__ = ["Benchmark", "benchmark"]
