import json

import numpy as np
import pytest
from scipy import sparse

from gbp_dist.folder import Folder
from gbp_dist.store import nodes
from gbp_dist.store.state import NotStorableError, from_state, to_state


def test_every_kind_of_field_survives_json_and_zarr(tmp_path):
    value = {
        "names": np.array(["NA", "é", ""], dtype=object),
        "empty": np.empty((0, 3), np.int16),
        "mixed": (1, [2.5, None, float("inf")], np.float32(0.1), b"\0\1"),
        3: np.eye(2, dtype=bool),
    }
    arrays, folder = [], Folder.at(tmp_path)
    text = json.dumps(to_state((value, sparse.csr_array(np.eye(3))), arrays), allow_nan=False)
    for i, array in enumerate(arrays):
        nodes.write_array(folder, str(i), array)
    found, matrix = from_state(
        json.loads(text), [nodes.read_array(folder, str(i)) for i in range(len(arrays))]
    )
    np.testing.assert_equal(found, value)
    assert found["empty"].dtype == np.int16 and type(found["mixed"][2]) is np.float32
    assert np.array_equal(matrix.toarray(), np.eye(3))


@pytest.mark.parametrize("value", [print, np.array([{}], dtype=object), {"a": object()}])
def test_nothing_is_pickled(value):
    with pytest.raises(NotStorableError):
        to_state(value, [])


@pytest.mark.parametrize("name", [["pathlib", "Path"], ["gbp_dist.outputs", "OutputFolder"]])
def test_only_our_own_plain_classes_are_rebuilt(name):
    with pytest.raises(ValueError, match="not part of a model"):
        from_state({"object": [*name, {}]}, [])
