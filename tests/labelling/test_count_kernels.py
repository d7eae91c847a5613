"""The compiled steps of the count test, against their formulas in NumPy and SciPy."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats

from gbp_dist.labelling.counts.deviance import log2_changes, log2_errors, p_values
from gbp_dist.labelling.counts.expectation import Expectation
from gbp_dist.labelling.significance import Counts
from gbp_dist.measuring.shares import totals


def drawn(seed, shape=(40, 500)):
    """Counts near and far from what is expected, from a hundredth of a count to a hundred thousand."""
    random = np.random.default_rng(seed)
    mean, exposure = 10 ** random.uniform(-2, 5, shape), 10 ** random.uniform(-1, 3, shape)
    own, theirs = 10 ** random.uniform(-6, 0, (2, *shape))
    y = random.poisson(mean * np.exp(random.normal(0, 1, shape) * random.choice([0.01, 0.3, 2], shape)))
    return y.astype(float), Expectation(mean, exposure, own, theirs)


def by_likelihood(y, mean, exposure, own, theirs):
    """The p-value of the ratio of two negative-binomial likelihoods, with the common rate found by search."""

    def likelihood(means):
        sizes = 1 / np.array([own, theirs])
        return stats.nbinom.logpmf([y, round(mean * exposure)], sizes, sizes / (sizes + means)).sum()

    best = optimize.minimize_scalar(lambda x: -likelihood(np.exp(x) * np.array([1, exposure])), (5, 6))
    return stats.chi2.sf(2 * (likelihood(np.array([y, mean * exposure])) + best.fun), 1)


def test_large_counts_get_the_p_value_of_the_likelihood_ratio():
    random = np.random.default_rng(0)
    mean, exposure = (random.integers(*span, (1, 30)).astype(float) for span in ((300, 3000), (1, 20)))
    expected = Expectation(mean, exposure, *10 ** random.uniform(-3, -1, (2, 1, 30)))
    y = np.round(mean * np.exp(random.normal(0, 0.4, 30)))
    theirs = [by_likelihood(*case) for case in np.vstack([y, *expected]).T]
    assert min(theirs) < 1e-4 < 0.5 < max(theirs)
    np.testing.assert_allclose(np.log(p_values(y, expected, 1e6)[0]), np.log(theirs), rtol=0.01, atol=0.01)


@pytest.mark.parametrize("df", [4, 1e6])
@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.5])
def test_the_bound_spares_no_pair_that_could_pass(df, alpha):
    y, expected = drawn(0)
    every, some = p_values(y, expected, df), p_values(y, expected, df, alpha)
    assert np.array_equal(some[every <= alpha], every[every <= alpha])
    assert (some >= every).all() and (some > every).mean() > 0.1


def test_changes_and_errors_follow_their_formulas():
    y, expected = drawn(1)
    mean, exposure, own, theirs = expected
    np.testing.assert_allclose(log2_changes(y, mean), np.log2((y + 0.5) / np.hypot(mean, 0.5)), atol=1e-5)
    errors = np.sqrt(1 / (y + 0.5) + 1 / (mean * exposure + 0.5) + own + theirs) / np.log(2)
    widening = stats.t.ppf(0.975, 7) / stats.norm.ppf(0.975)
    np.testing.assert_allclose(log2_errors(y, expected, 7), errors * widening, rtol=1e-5)


def test_a_block_of_sources_is_corrected_as_scipy_corrects_each():
    random = np.random.default_rng(2)
    p, family = random.random((30, 200)) ** np.arange(1, 31)[:, None], random.random((30, 200)) < 0.8
    family[5] = False
    decision = Counts().decide(p, family)
    assert 0 < decision.changed.mean() < 1
    for row in np.flatnonzero(family.any(1)):
        adjusted = stats.false_discovery_control(p[row, family[row]])
        np.testing.assert_allclose(decision.fdr()[row, family[row]], adjusted)
        assert np.array_equal(decision.changed[row, family[row]], adjusted <= 0.05)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_totals_are_exact_for_whole_numbers_and_skip_what_is_missing(storage):
    rows = [[2**24, 1, 1], [0.5, 1, 2], [np.nan, 3, np.inf], [2**31, 2**31, -1], [0, 0, 0]]
    assert totals(storage(np.array(rows, np.float32))).tolist() == [2**24 + 2, 3.5, 3, 2**32 - 1, 0]
