"""Pair features: the bivariate histogram of two genes, reduced by PCA (Noè 2.2.2).

From a screen to a tile of logits, with no feature matrix over all pairs::

    features = PairFeatures.fit(screen, labelled=labels.labelled_sources)
    pairs = methods.scl_pairs.labelled_pairs(labels, features, context)   # x, y, weights, names
    linear = learners.logistic.fit_held_out(pairs.x, pairs.y, pairs.folds(4), pairs.weights)
    table = features.fold(linear.coefficients, linear.intercept)          # B x B
    logits = features.logits(table, sources, targets)                     # any names

``features.informative(names)`` tells which rows and columns of that tile mean anything. To work out of
fold, fit on ``pairs.x[train]`` and fold again: the features use no label, so they are fitted once.
``bin_screen`` gives the bins alone.
"""

from gbp_dist.features.binning import BinnedScreen, bin_screen
from gbp_dist.features.pairs import FoldedTable, PairFeatures

__all__ = ["BinnedScreen", "FoldedTable", "PairFeatures", "bin_screen"]
