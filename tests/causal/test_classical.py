"""The classical methods as a user meets them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from gbp_dist.data.names import as_names
from gbp_dist.data.screen import LazyRows, Screen
from gbp_dist.errors import InputError, TooLargeError
from gbp_dist.methods.registry import method
from tests.causal.models import LABELS, draw, fitted, random_weights, scores, weights_of

NAMES = ["pc", "ida", "rfci", "lv-ida", "gies", "igsp", "mcmc-mallows:iterations=400"]
# 0 -> 2 <- 1, 2 -> 3 -> 4: observations alone give every direction.
FORK = weights_of(5, (0, 2), (1, 2), (2, 3), (3, 4))
CHAIN = weights_of(3, (2, 1), (1, 0))


def true_effects(weights):
    """On the scale of genes with variance 1."""
    total = np.linalg.inv(np.eye(len(weights)) - weights)
    scale = np.linalg.norm(total, axis=0)
    return (total - np.eye(len(weights))) * np.outer(scale, 1 / scale)


def pairs(found):
    return {tuple(pair) for pair in np.argwhere(found).tolist()}


@pytest.mark.parametrize("name", ["pc", "rfci", "gies", "igsp:alpha=0.01"])
def test_a_graph_and_its_closure(name):
    screen = draw(FORK, 3000, [4], 5)
    assert pairs(scores(f"{name}:closure=false", screen)) == pairs(FORK)
    assert pairs(scores(name, screen)) == pairs(true_effects(FORK))


def test_ida_finds_the_effects():
    np.testing.assert_allclose(scores("ida", draw(FORK, 5000)), true_effects(FORK), atol=0.04)


def test_an_open_direction_counts_both_ways_or_not_at_all():
    screen = draw(CHAIN, 1000)
    assert pairs(scores("pc:closure=false", screen)) == pairs(CHAIN + CHAIN.T)
    assert not scores("pc:undirected=false", screen).any()
    assert "closure=false" in fitted("pc", screen).notes[0]


def test_a_hidden_confounder_fools_pc_and_ida_but_not_rfci_or_lv_ida():
    # 0 -> 1 <- hidden -> 2 <- 3, and 2 -> 4.
    weights = weights_of(6, (0, 1), (5, 1), (5, 2), (3, 2), (2, 4))
    screen = draw(weights, 5000, hidden=1)
    assert scores("pc", screen)[1, 2] == 1 and scores("ida", screen)[1, 2] > 0.2
    assert pairs(scores("rfci", screen)) == pairs(true_effects(weights)[:5, :5])
    assert pairs(scores("rfci:undirected=false", screen)) == {(2, 4)}
    effects = scores("lv-ida", screen)
    assert pairs(effects) == {(2, 4)}
    assert effects[2, 4] == pytest.approx(true_effects(weights)[2, 4], abs=0.03)


@pytest.mark.parametrize("weights", [CHAIN, CHAIN.T])
def test_one_sample_of_a_knockout_gives_the_direction(weights):
    screen = draw(weights, 300, [1], level=-15)
    assert pairs(scores("gies:closure=false", screen)) == pairs(weights)
    spread = screen.values.std(0)
    effects = scores("mcmc-mallows:iterations=2000", screen) * np.outer(1 / spread, spread)
    np.testing.assert_allclose(effects, weights + weights @ weights, atol=0.15)
    unlabelled = replace(screen, perturbations=["control"] * 301)
    assert pairs(scores("gies:closure=false", unlabelled)) >= pairs(weights + weights.T)


@pytest.mark.parametrize("weights", [CHAIN, CHAIN.T])
def test_igsp_orients_by_what_an_intervention_changes(weights):
    assert pairs(scores("igsp:alpha=0.01:closure=false", draw(weights, 500, [1], 50))) == pairs(weights)


@pytest.mark.parametrize("name", ["pc", "ida", "rfci", "lv-ida"])
def test_controls_only(name):
    screen = draw(FORK, 200, [2, 3], 100)
    alone = scores(f"{name}:samples=controls", screen)
    np.testing.assert_array_equal(alone, scores(name, screen.take(screen.controls)))
    assert not np.array_equal(alone, scores(name, screen))


@pytest.mark.parametrize("name", NAMES)
def test_order_storage_and_threads_change_no_bit(name):
    screen, random = draw(random_weights(14, 2, 1), 300, range(5), 3, level=-1), np.random.default_rng(0)
    rows, columns = random.permutation(315), random.permutation(14)
    other = Screen(
        sparse.csr_array(screen.values[rows][:, columns]), screen.genes[columns], screen.perturbations[rows]
    )
    found = scores(name, screen, threads=1)
    assert found.any()
    np.testing.assert_array_equal(scores(name, other, screen.genes, threads=2), found)


@pytest.mark.parametrize("name", NAMES)
def test_unusable_genes_change_nothing_and_are_reported(name):
    screen = draw(FORK, 200, [2, 3], 3)
    screen = replace(screen, perturbations=["absent", *screen.perturbations[1:]])
    extra = np.c_[np.full(206, 0.3), np.r_[np.nan, screen.values[1:, 0]], np.r_[screen.values[1:, 1], np.inf]]
    wider = Screen(np.c_[screen.values, extra], [*screen.genes, "a", "b", "c"], screen.perturbations)
    genes, model = as_names([*wider.genes, "absent"]), fitted(name, wider)
    np.testing.assert_array_equal(scores(name, wider, genes), np.pad(scores(name, screen), (0, 4)))
    assert model.label_only(genes, genes)[0].tolist() == [False] * 5 + [True] * 4
    assert "infinite value: a, b, c." in model.notes[0] and "perturbed but not measured" in model.notes[1]


@pytest.mark.parametrize("name", NAMES)
def test_copies_and_genes_that_vary_only_when_perturbed_give_finite_scores(name):
    screen = draw(FORK, 40, [0, 3], 2)
    values = np.c_[screen.values, screen.values[:, [2, 2]], screen.values[:, :2].sum(1)]
    values[:, 0] *= screen.perturbations == "g000"
    found = scores(name, Screen(values, [*screen.genes, "a", "b", "c"], screen.perturbations))
    assert np.isfinite(found).all() and found.max() < 100


@pytest.mark.parametrize(
    "name", ["pc:alpha=0.9", "ida:alpha=0.9", "rfci:alpha=0.9", "lv-ida:alpha=0.9", "gies"]
)
def test_more_genes_than_samples(name):
    assert np.isfinite(scores(name, draw(random_weights(15, 2, 0), 6, [0]))).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_large_screen_is_refused_without_being_read(name):
    unread = Screen(LazyRows(None, np.arange(9000), 5001), range(5001), ["control"] * 9000)
    with pytest.raises(TooLargeError, match="5,001 genes"):
        method(name).check(LABELS, unread)


@pytest.mark.parametrize(
    ("name", "design", "message"),
    [
        ("igsp", (50, [0, 1], 1), "two or more samples"),
        ("igsp", (7, [0, 1], 9), "8 controls"),
        ("pc:samples=controls", (0, [0, 1], 9), "samples=all"),
        ("mcmc-mallows", (6, [0], 9), "7 samples"),
        ("gies", (0, [0], 9), "do not perturb"),
        ("rfci", (4,), "at least 5 samples"),
    ],
)
def test_a_design_that_does_not_suit_is_refused(name, design, message):
    with pytest.raises(InputError, match=message):
        method(name).check(LABELS, draw(FORK, *design))


@pytest.mark.parametrize(
    "name",
    [
        "pc:alpha=0",
        "ida:alpha=1",
        "rfci:depth=-1",
        "lv-ida:mags=0",
        "gies:penalty=nan",
        "igsp:runs=0",
        "mcmc-mallows:temperature=0",
    ],
)
def test_an_option_out_of_range_is_refused(name):
    with pytest.raises(InputError, match="give"):
        method(name)
