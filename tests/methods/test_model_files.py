"""Files that version 0.1.0 wrote must keep opening, and keep their meaning. Never write them again."""

from pathlib import Path

import numpy as np
import pytest

import canonode as cn
from canonode.files.model_file import read_model, write_model

FOLDER = Path(__file__).parent / "first_release"


@pytest.mark.parametrize(
    ("stored", "nodes"),
    [
        ("auto.parquet", FOLDER / "nodes.csv"),
        ("mlp.npz", FOLDER / "nodes.csv"),
        ("gcn-featureless.csv", None),
    ],
)
def test_a_first_release_model_gives_its_stored_vectors(stored, nodes):
    graph, expected = cn.read_graph(FOLDER / "grown_edges.csv", nodes), cn.read_vectors(FOLDER / stored)
    model = cn.load((FOLDER / stored).with_suffix(".canonode"))
    assert graph.ids.tolist() == expected.ids.tolist()
    np.testing.assert_allclose(model.transform(graph), expected.vectors, atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"method": "from-the-future"}, {"channels": {}}, {"parameters": {"depth": 3}}]
)
def test_contents_that_this_version_does_not_know_are_an_error(change, tmp_path):
    write_model(tmp_path / "odd", read_model(FOLDER / "auto.canonode") | change)
    with pytest.raises(cn.InputError, match="odd is not a model that this version can use"):
        cn.load(tmp_path / "odd")


def test_a_missing_column_is_named():
    graph = cn.read_graph(FOLDER / "edges.csv", FOLDER / "nodes.csv", ignore=["price"])
    with pytest.raises(cn.InputError, match="price"):
        cn.load(FOLDER / "auto.canonode").transform(graph)


@pytest.mark.parametrize(
    ("stored", "path", "value", "message"),
    [
        ("mlp", "parameters/n_components", 8192, "weights.0 has shape .* needs .*8192"),
        ("auto", "channels/mix/steps", 10**12, "steps is 1000000000000.* to 1,000"),
        ("auto", "canonical/kinks", np.ones((0, 2**31), np.float32), "lift has shape"),
        ("auto", "output/weight", np.ones((3, 3), np.float32), "output weight has shape"),
        ("gcn-featureless", "inputs/structure/positions", np.ones((3, 128), np.float32), "positions has"),
    ],
)
def test_sizes_that_the_file_does_not_back_are_refused_on_loading(stored, path, value, message, tmp_path):
    state = branch = read_model(FOLDER / f"{stored}.canonode")
    *parents, leaf = path.split("/")
    for parent in parents:
        branch = branch[parent]
    branch[leaf] = value
    write_model(tmp_path / "odd", state)
    with pytest.raises(cn.InputError, match=message):
        cn.load(tmp_path / "odd")
