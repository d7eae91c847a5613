"""No part may see what its fold hides; and if any one did, these tests would tell."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import gbp_dist as gd
from gbp_dist.data.knowledge import Knowledge, Reference
from gbp_dist.data.screen import CONTROL
from gbp_dist.labelling.responses import responses_of
from gbp_dist.methods.context import Context
from gbp_dist.methods.stacked import PARTS
from gbp_dist.methods.stacked.fold import Fold
from gbp_dist.methods.stacked.histogram import Histograms
from gbp_dist.methods.stacked.kinship import BLEND
from gbp_dist.methods.stacked.material import Material
from gbp_dist.methods.stacked.parts import Parts
from gbp_dist.methods.stacked.screen_parts import ScreenSummary, coexpression
from tests.methods.stacked.worlds import World, with_sizes

FILES = {"features": ["table"], "knowledge": ["sets", "network", BLEND], "reference": ["other line"]}
EVERY_PART = [name for part in PARTS for name in FILES.get(part, [part])]

WORLD = World(48, 60)
WORLD.targets = GENES = np.array([f"{'ABCDEFGH'[k % 8] * 3}{k // 8}" for k in range(60)], object)
WORLD.sources = GENES[:48]
WORLD.truth[:, 48:] *= np.arange(48)[:, None] % 3 == 0
KNOWLEDGE = Knowledge(
    WORLD.knowledge("sets", "network", "table").facts, (Reference("other line", WORLD.labels(2)),)
)


def stack_of(sizes, values):
    screen = gd.Screen(values, GENES, [*WORLD.sources, *[CONTROL] * 20])
    labels = with_sizes(sizes, WORLD.sources, GENES).off_diagonal()
    context = Context(threads=1, knowledge=KNOWLEDGE)
    material = Material.of(labels, screen, context)
    return material.folds([call() for call in material.preparing(10_000)], list(PARTS), 2, context), screen


def readings(stack, parts, samples, by_pair):
    folds = replace(stack.of_pairs() if by_pair else stack, parts=parts, samples=samples)
    (found,) = folds.readings([call() for call in folds.calls()])
    return {(term.part, term.head, term.name): x[found.folds == 0] for term, x in found.values.items()}


@cache
def arms(by_pair):
    """Two stacks with their screens, which differ in all that the first fold hides, and in nothing else."""
    random = np.random.default_rng(0)
    sizes = WORLD.labels().sizes()
    values = np.vstack([sizes, random.normal(0, 0.4, (20, 60))])
    values[:, -2:] = 0
    clean = stack_of(sizes, values)
    labels = clean[0].evidence.labels
    rows, columns = np.argsort(WORLD.sources), np.argsort(GENES)
    hidden = np.zeros(sizes.shape, bool)
    hidden[np.ix_(rows, columns)] = (replace(clean[0], by_pair=by_pair).dealt == 0).reshape(48, -1)
    hidden &= WORLD.sources[:, None] != GENES
    for row in np.flatnonzero(hidden.any(1)):
        # The row keeps its number of yeses, by which the sources are dealt.
        sizes[row, hidden[row]] = -random.permutation(sizes[row, hidden[row]])
        if not by_pair:
            values[row] = random.normal(3, 3, 60)
    changed, screen = stack_of(sizes, values)
    assert (changed.evidence.labels.rows() != labels.rows()).any()
    # The histograms' axes and penalty are the one thing that is found once, from all the training data.
    ours, theirs = (stack.parts.members[-1] for stack in (clean[0], changed))
    assert isinstance(ours, Histograms)
    features = replace(ours.fitted.features, binned=theirs.fitted.features.binned)
    theirs = replace(theirs, fitted=replace(theirs.fitted, features=features), penalty=ours.penalty)
    parts = replace(changed.parts, members=(*changed.parts.members[:-1], theirs))
    return clean, (replace(changed, parts=parts), screen)


def leaking(by_pair, plant=lambda stack, screen: stack.parts):
    """The parts whose readings in the first fold differ between the arms, and all that were read."""
    samples = arms(by_pair)[0][0].samples
    first, second = (readings(arm[0], plant(*arm), samples, by_pair) for arm in arms(by_pair))
    differing = {key[0] for key in first if not np.array_equal(first[key], second.get(key))}
    return differing, {key[0] for key, values in first.items() if np.ptp(values)}


@pytest.mark.parametrize("by_pair", [False, True])
def test_a_fold_is_blind_to_its_own_labels_signs_sizes_and_samples(by_pair):
    differing, read = leaking(by_pair)
    assert differing == set()
    assert read == set(EVERY_PART) - (set() if by_pair else {"own"})


@cache
def overheard(stack, screen):
    """The terms of all the evidence, where the screen's parts took the perturbed samples for controls too."""
    both = gd.Screen(np.vstack([screen.values] * 2), GENES, [*screen.perturbations, *[CONTROL] * 68])
    summary = ScreenSummary.of(responses := responses_of(both), coexpression(responses, 0))
    members = [summary if part is stack.parts.summary else part for part in stack.parts.members]
    return list(replace(stack.parts, members=tuple(members)).terms(Fold.of(stack.evidence, stack.heads)))


@pytest.mark.parametrize("part", EVERY_PART)
def test_a_leak_that_is_planted_in_a_part_is_found(part):
    def plant(stack, screen):
        class Leaky(Parts):
            def terms(self, fold):
                return (term for term in overheard(stack, screen) if term.part == part)

        return Leaky(**vars(stack.parts))

    assert leaking(part == "own", plant)[0] == {part}
