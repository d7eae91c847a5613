"""Observed counts against what the controls predict, for sets of samples x genes."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from gbp_dist.jit import kernel, lean_kernel, step
from gbp_dist.labelling.base import Floats
from gbp_dist.labelling.counts.expectation import Expectation

_LEAST_DISPERSION = 1e-7
_NORMAL_FROM = 2000
"""Degrees of freedom."""
_TINY = 1e-300


@step
def _one_rate(y: float, mean: float, exposure: float, own: float, theirs: float) -> tuple[float, ...]:
    """The two counts, and the source's mean if both have one rate."""
    # The deviance overstates the rarity of a low count. These shifts of it give about the mid-p value.
    controls, skew, excess = mean * exposure, (exposure - 1) / (6 * exposure + 6), y - mean
    y += max(min(1 / 3 if y < 0.5 else skew, -excess), 0.0)
    controls += max(min(1 / 3 if controls < 0.5 else -skew, excess * exposure), 0.0)
    a = exposure * (own + theirs)
    b = 1 + exposure - y * theirs * exposure - controls * own
    root = np.sqrt(b * b + 4 * a * (y + controls))
    common = (2 * (y + controls) if b > 0 else root - b) / (b + root if b > 0 else 2 * a)
    return y, controls, max(common, _TINY)


@step
def _deviance(y: float, mean: float, dispersion: float) -> float:
    size = 1 / max(dispersion, _LEAST_DISPERSION)
    return 2 * (y * np.log(max(y, _TINY) / mean) - (y + size) * np.log((y + size) / (mean + size)))


@step
def _bound(y: float, mean: float, dispersion: float) -> float:
    """No less than the deviance, twice the integral of (y - t) / (t + dispersion t^2) from the mean to y."""
    lower = min(y, mean)
    return 2 * (y - mean) ** 2 / ((mean + lower) * (1 + dispersion * lower))


@kernel
def _p_values(y: Floats, expected: Expectation, df: float, least: float, p: Floats) -> None:
    """Each loop is short, so that the processor works on several pairs at once."""
    counts, controls, means = np.empty(y.shape[1]), np.empty(y.shape[1]), np.empty(y.shape[1])
    wanted = np.empty(y.shape[1] + 1, np.uint32)
    for row in range(len(y)):
        out, exposures, owns, others = p[row], expected.exposure[row], expected.own[row], expected.theirs[row]
        for j in range(len(out)):
            own, theirs = max(owns[j], _LEAST_DISPERSION), max(others[j], _LEAST_DISPERSION)
            counts[j], controls[j], means[j] = _one_rate(
                y[row, j], expected.mean[row, j], exposures[j], own, theirs
            )
        for j in range(len(out)):
            out[j] = _bound(counts[j], means[j], owns[j]) + _bound(
                controls[j], exposures[j] * means[j], others[j]
            )
        n = 0
        for j in range(len(out)):  # The bound spares most pairs the logarithms.
            wanted[n] = j
            n += out[j] > least
            out[j] = 1
        for j in wanted[:n]:
            out[j] = _deviance(counts[j], means[j], owns[j]) + _deviance(
                controls[j], exposures[j] * means[j], others[j]
            )
        for j in wanted[: n if df < _NORMAL_FROM else 0]:  # Wallace's (1959) normal score of Student's t.
            out[j] = (df - 0.5) * np.log1p(out[j] / df)
        for j in wanted[:n]:
            out[j] = math.erfc(np.sqrt(out[j] / 2)) if out[j] > 0 else 1


def p_values(y: Floats, expected: Expectation, df: float, up_to: float = 1.0) -> Floats:
    """Of the deviance between one rate for both and a rate for each. Above ``up_to``, 1 may stand in."""
    p = np.empty(y.shape)
    _p_values(y, expected, float(df), 0.999 * ndtri(up_to / 2) ** 2, p)
    return p


@lean_kernel
def _ratios(y: Floats, mean: Floats, out: np.ndarray) -> None:
    for row in range(len(y)):
        for j in range(y.shape[1]):
            out[row, j] = (y[row, j] + 0.5) / np.sqrt(mean[row, j] ** 2 + 0.25)


def log2_changes(y: Floats, mean: Floats) -> np.ndarray:
    """Half a count makes a log nearly unbiased. Where under one count is expected, a zero gives about 0."""
    ratios = np.empty(y.shape, np.float32)  # Effects are stored so.
    _ratios(y, mean, ratios)
    return np.log2(ratios, out=ratios)


@lean_kernel
def _errors(y: Floats, expected: Expectation, scale: float, out: np.ndarray) -> None:
    mean, exposure, own, theirs = expected
    for row in range(len(y)):
        for j in range(y.shape[1]):
            counting = 1 / (y[row, j] + 0.5) + 1 / (mean[row, j] * exposure[row, j] + 0.5)
            out[row, j] = scale * np.sqrt(counting + own[row, j] + theirs[row, j])


def log2_errors(y: Floats, expected: Expectation, df: float) -> np.ndarray:
    """The standard errors of those, so scaled that 1.96 either way cover 95%, however small ``df`` is."""
    errors = np.empty(y.shape, np.float32)
    _errors(y, expected, stdtrit(df, 0.975) / 1.959964 / np.log(2), errors)
    return errors
