from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import gbp_dist as gd
from gbp_dist.data.knowledge import GeneFacts, Knowledge, Reference
from gbp_dist.data.names import as_names, positions
from gbp_dist.methods.context import Context, serial_map
from gbp_dist.methods.stacked import products
from gbp_dist.methods.stacked.memory import needs
from gbp_dist.methods.stacked.symbols import stems
from gbp_dist.metrics.ranking import rank
from gbp_dist.store.state import from_state, to_state
from tests.methods.stacked.worlds import World, fit, with_sizes

WORLD = World()
TRAIN, TEST = (WORLD.labels().reindex(names) for names in (WORLD.sources[:96], WORLD.sources[96:]))
GROUP = WORLD.group[96:]


def figures(model):
    """The AUC, the share of right signs, and the share of the mean row's squared error that is removed."""
    scores, up, effect = model.prediction(TEST.sources, TEST.targets)
    yes, sizes = TEST.rows() == 1, TEST.sizes()
    skill = 1 - np.square(sizes - effect).sum() / np.square(sizes - TRAIN.sizes().mean(0)).sum()
    return rank(scores.ravel(), yes.ravel()).auc, ((up > 0.5) == (sizes > 0))[yes].mean(), skill


@pytest.fixture(scope="module")
def plain():
    return fit(TRAIN)


@pytest.fixture(scope="module")
def informed():
    junk = WORLD.facts("sets", "junk", shuffled=True)
    return fit(TRAIN, knowledge=Knowledge((*WORLD.knowledge("sets", "network").facts, junk)))


@pytest.mark.parametrize("kind", ["sets", "network", "table", "other line"])
def test_each_kind_of_knowledge_gives_change_direction_and_size(kind, plain):
    other = Knowledge(references=(Reference(kind, WORLD.labels(2)),))
    model = fit(TRAIN, knowledge=other if kind == "other line" else WORLD.knowledge(kind))
    assert kind in model.diagnostics["parts_kept"]
    auc, right, skill = figures(model)
    assert auc > figures(plain)[0] + 0.1 and right > 0.97 and skill > 0.45


def test_shuffled_knowledge_changes_nothing(plain, informed):
    junk = (WORLD.facts(kind, shuffled=True) for kind in ("sets", "network", "table"))
    assert figures(fit(TRAIN, knowledge=Knowledge(tuple(junk)))) == pytest.approx(figures(plain), abs=0.01)
    assert "junk" in informed.diagnostics["parts_dropped"]


def test_options_leave_knowledge_out(plain):
    model = fit(TRAIN, text="stacked:without=knowledge", knowledge=WORLD.knowledge("sets"))
    assert figures(model) == pytest.approx(figures(plain), abs=1e-4)


def test_a_network_tells_the_targets_themselves():
    upper = np.triu(np.random.default_rng(0).random((200, 200)) < 0.02, 1)
    genes, edges = as_names(range(200)), upper | upper.T
    labels = gd.Labels.from_matrix(edges[:80, 100:], genes[:80], genes[100:])
    network = GeneFacts("edges", "network", genes, genes, sparse.csr_array(edges.astype(np.float32)))
    scores = fit(labels, knowledge=Knowledge((network,))).score(genes[80:100], genes[100:])
    assert rank(scores.ravel(), edges[80:100, 100:].ravel()).auc > 0.9


def test_direction_and_size_come_only_from_labels_that_have_them():
    signs_only = replace(TRAIN, effects=replace(TRAIN.effects, statistics={}))
    for labels, given in ((replace(TRAIN, effects=None), [False, False]), (signs_only, [True, False])):
        assert [x is not None for x in fit(labels).prediction(TEST.sources, TEST.targets)[1:]] == given


def test_support_is_nought_for_the_generic_list(informed, plain):
    support = informed.support(as_names([*TEST.sources, "NOTAGENE"]))
    assert support[:-1][GROUP < 7].min() > 0.2 and support.max() < 1
    assert support[-1] == 0 and not plain.support(TEST.sources).any()


def test_reasons_name_the_lenders_and_their_links(informed):
    reasons = informed.reasons(as_names([TEST.sources[2], "NOTAGENE"]))
    assert (WORLD.group[positions(reasons.tested[reasons.lenders[0]], WORLD.sources)] == 2).all()
    assert set(reasons.links[reasons.linked_by[0, 0, :2]]) == {"sets: group 2", "network: an edge"}
    assert reasons.shares.sum(1) == pytest.approx([1, 0]) and "junk" not in reasons.parts
    assert (np.diff(reasons.weights[0]) <= 0).all() and 0.5 < reasons.weights[0].sum() <= 1.001
    assert (reasons.lenders[1] == -1).all() and (reasons.linked_by[1] == -1).all()


def test_the_stored_model_and_any_tile_give_the_same(informed):
    arrays, expected = [], np.array(informed.prediction(TEST.sources, TEST.targets))
    stored = from_state(to_state(informed, arrays), arrays)
    assert np.array_equal(stored.prediction(TEST.sources, TEST.targets), expected)
    tile = informed.prediction(TEST.sources[9:2:-1], TEST.targets[::3])
    assert np.array(tile) == pytest.approx(expected[:, 9:2:-1, ::3], abs=1e-5)


def test_the_folds_are_tasks_and_memory_changes_no_bit(plain):
    calls = []

    def counting(stage, task, shared, keys):
        calls.append((stage, len(keys)))
        return serial_map(stage, task, shared, keys)

    least = sum(needs(TRAIN, None, Context(), 200_000))
    with pytest.raises(gd.InputError, match="--memory"):
        fit(TRAIN, memory=least - 1)
    stages = [("sampling", 2), ("folds", 5), ("weighing", 6)]
    singly = [(stage, 1) for stage, count in stages for _ in range(count)]
    for memory, batches in ((1 << 34, stages), (least, singly)):
        calls.clear()
        assert figures(fit(TRAIN, map=counting, threads=2, memory=memory)) == figures(plain)
        assert calls == batches


def test_power_is_not_learnt_as_biology():
    """All sources act equally often, but those of the even groups have few cells."""
    random = np.random.default_rng(0)
    truth = random.normal(0, 1.5, (160, 200)) * (random.random((160, 200)) < 0.2)
    se = (np.where(WORLD.group % 2, 0.2, 0.8) * random.uniform(0.7, 1.4, 160))[:, None]
    labels = with_sizes(truth + se * random.normal(size=truth.shape), WORLD.sources, range(200), se)
    labels = labels.reindex(TRAIN.sources)

    def ratio(given):
        expected = fit(given, knowledge=WORLD.knowledge("sets")).score(TEST.sources, labels.targets).sum(1)
        return expected[GROUP % 2 == 1].mean() / expected[GROUP % 2 == 0].mean()

    assert ratio(labels) == pytest.approx(1, abs=0.15)
    assert ratio(replace(labels, effects=None)) > 2


def test_symbols_of_another_kind_have_no_family():
    assert "RPS*" in set(stems("RPS6")) & set(stems("RPS27L")) & set(stems("RPS4X"))
    assert not set(stems("RPS6")) & set(stems("RPS6KB1")) and stems("RPS6KB1") == stems("RPS6KA3")
    names = [f"{('RPL', 'PSM')[k % 2]}{k}" for k in range(60)]
    rows = np.random.default_rng(0).random((60, 80)) < np.where(np.arange(60) % 2, 0.05, 0.4)[:, None]
    model = fit(gd.Labels.from_matrix(rows, names, range(80)))
    real, fake, word, nothing = model.score(
        as_names(["RPL99", "RPL99FAKE", "PSEUDO", "NOTAGENE"]), as_names(range(80))
    )
    assert np.allclose([fake, word], nothing) and real.mean() > 1.3 * nothing.mean()


def test_scores_stay_within_what_held_out_sources_showed():
    """The strongest pairs fail one time in five, which a sum of logits does not foresee."""
    random = np.random.default_rng(0)
    chances = 0.8 * expit(4 * WORLD.truth - 4 + 2 * random.normal(size=120))
    labels = gd.Labels.from_matrix(random.random(chances.shape) < chances, WORLD.sources, WORLD.targets)
    scores = fit(labels.reindex(TRAIN.sources), knowledge=WORLD.knowledge("sets")).score(
        TEST.sources, TEST.targets
    )
    assert scores.max() < 0.95
    bins = np.digitize(scores, [0.05, 0.2, 0.5])
    for number in range(4):
        assert scores[bins == number].mean() == pytest.approx(chances[96:][bins == number].mean(), abs=0.05)


def test_a_sample_of_pairs_is_recognised(plain):
    codes = TRAIN.rows()
    codes[(codes == 0) & (np.random.default_rng(0).random(codes.shape) < 0.9)] = -1
    labels = replace(gd.Labels.from_matrix(codes, TRAIN.sources, TRAIN.targets), effects=TRAIN.effects)
    model = fit(labels, knowledge=WORLD.knowledge("sets", "network"))
    assert [one.diagnostics["chance_of"] for one in (model, plain)] == ["a yes in the sample", "a yes"]
    assert figures(model)[0] > figures(plain)[0] + 0.05


def test_the_kernels_agree_with_numpy():
    random = np.random.default_rng(0)
    a, b = (random.random(shape, np.float32) * (random.random(shape) < 0.3) for shape in ((9, 30), (30, 7)))
    left, right = sparse.csr_array(a), sparse.csr_array(b)
    assert products.add_product(left, right, np.ones((9, 7), np.float32)) == pytest.approx(a @ b + 1)
    assert np.array_equal(products.pruned(left, 3).toarray(), a * (a >= np.sort(a)[:, -3, None]))
    firsts, seconds = np.divmod(np.arange(81), 9)
    shared = a[firsts] * a[seconds]
    expected = np.where(shared.any(1), shared.argmax(1), -1)
    assert np.array_equal(products.largest_shared(left, firsts, seconds), expected)


def test_a_likely_change_has_one_direction():
    simulated = gd.simulate_screen(300)
    split = gd.split(simulated.screen, quiet=True)
    model = fit(
        split.train,
        split.screen,
        knowledge=Knowledge(references=(Reference("again", gd.label(simulated.screen, quiet=True).alone()),)),
    )
    scores, up, effect = model.prediction(split.test.sources, split.test.targets)
    sure = (scores > 0.5) & (np.abs(up - 0.5) > 0.3)
    assert sure.sum() > 50 and np.array_equal(effect[sure] > 0, up[sure] > 0.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_tiny_ragged_effects_references_and_knowledge(seed):
    random, names = np.random.default_rng(seed), as_names(f"{'AB'[k % 2]}X{k}" for k in range(14))

    def ragged():
        sources, targets = (random.permutation(names)[: random.integers(2, 14)] for _ in range(2))
        sizes = random.normal(random.choice([0, 3]), random.choice([0, 1, 1]), (len(sources), len(targets)))
        sizes[0] = 2
        sizes[1:][random.random(sizes[1:].shape) < 0.2] = np.nan
        labels = with_sizes(np.nan_to_num(sizes), sources, targets)
        labels.effects.statistics["log2fc"][:] = sizes
        codes = labels.rows()
        codes[1:][random.random(codes[1:].shape) < random.choice([0, 0.3, 0.95])] = -1
        return replace(gd.Labels.from_matrix(codes, sources, targets), effects=labels.effects)

    values = sparse.csr_array((random.random((14, 14)) < random.choice([0, 0.3, 1])).astype(np.float32))
    facts = tuple(GeneFacts(kind, kind, names, names, values) for kind in ("sets", "network", "table"))
    model = fit(ragged(), knowledge=Knowledge(facts, (Reference("other", ragged()),)))
    names = as_names([*names, "AX99", "unheard of"])
    scores, up, effect = model.prediction(names, names)
    assert (
        all(chances.min() > 0 and chances.max() < 1 for chances in (scores, up)) and np.isfinite(effect).all()
    )
    assert model.support(names).min() == 0 and model.support(names).max() <= 1
    assert np.isfinite(model.reasons(names).weights).all()
