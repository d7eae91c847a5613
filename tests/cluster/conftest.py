import shutil

import fsspec
import pytest

import gbp_dist as gd
from gbp_dist.writers import write_labels, write_screen
from tests.cluster.seaweed import serving


@pytest.fixture
def screen_file(halves, tmp_path):
    write_screen(halves.screen, tmp_path / "screen.csv")
    return tmp_path / "screen.csv"


@pytest.fixture
def labels_file(tmp_path):
    graph = gd.simulate_graph(120, seed=3)
    write_labels(graph.only(graph.sources[:24]), tmp_path / "labels.csv")
    return tmp_path / "labels.csv"


@pytest.fixture(scope="session")
def s3_server(missing, tmp_path_factory):
    if not shutil.which("weed"):
        missing("SeaweedFS's `weed` is not on the path")
    with serving(tmp_path_factory.mktemp("s3")) as address:
        yield address


@pytest.fixture
def s3(s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    return fsspec.filesystem("s3", use_listings_cache=False)
