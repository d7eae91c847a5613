import numpy as np
import pytest

from gbp_dist.measuring import sums
from gbp_dist.readers.screens import copies, stored_matrix
from gbp_dist.screening import inputs
from tests.measuring.files import DESIGN


@pytest.fixture(scope="module")
def screen():
    whole = DESIGN.draw(0)[0]
    return whole.take(np.random.default_rng(0).permutation(whole.shape[0]))


@pytest.fixture
def as_if_large(monkeypatch):
    """Leave even this screen in its file, and cut it into four tasks of several blocks."""
    monkeypatch.setattr(inputs, "LOADED_VALUES", 0)
    monkeypatch.setattr("gbp_dist.prediction.training_data.LOADED_VALUES", 0)
    monkeypatch.setattr("gbp_dist.methods.stacked.histogram.MOST_VALUES", 0)
    monkeypatch.setattr(sums, "_LEAST_TASK_VALUES", 300 * 150)
    monkeypatch.setattr(sums, "_SAMPLES_A_GROUP", 1)
    monkeypatch.setattr(stored_matrix, "BLOCK_VALUES", 7000)
    monkeypatch.setattr(copies, "_LEAST_VALUES", 1)
