"""Files that commit 2514161 wrote must keep opening, and keep their meaning. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import canonode as cn
from canonode.cli import main

STORED = Path(__file__).parent / "stored"

# The kind of graph that each model was fitted on.
MODELS = {
    "auto": "tables",
    "auto-featureless": "edges",
    "auto-bipartite": "bipartite edges",
    "graph-cca": "matrix",
    "cca-ssg": "tables",
    "cca-ssg-bipartite": "bipartite tables",
    "cca-ssg-own-encoder": "matrix",
    "dgi": "tables",
    "mvgrl": "tables",
    "grace": "tables",
    "gca": "tables",
    "bgrl": "tables",
    "gae": "tables",
    "deepwalk": "edges",
    "deepwalk+features": "tables",
    "raw": "tables",
    "raw-reduced": "tables",
}
PLACE_NEW_NODES = [name for name in MODELS if not name.startswith("deepwalk")]
ENDINGS = ["parquet", "npz", "csv", "tsv"]

# The commands behind the stored outputs, run in the folder of the stored files.
BIPARTITE = "ratings.csv --bipartite --nodes users.csv --nodes items.csv"
ANSWERS = {
    "similar": "similar vectors.parquet -k 3 --nodes nodes.csv --show price",
    "clusters": "clusters vectors.parquet -k 3",
    "links": "links vectors.parquet edges.csv -k 2",
    "labels": "labels vectors.parquet --labels known.csv --label group",
    "similar-bipartite": "similar bipartite.parquet -k 2 --among both",
    "links-bipartite": "links bipartite.parquet ratings.csv --bipartite -k 2",
}
JSON_OUTPUTS = {
    "evaluate": "evaluate vectors.parquet --labels nodes.csv --label group --splits 2 --json",
    "check": "check edges.csv --nodes nodes.csv --label group --dim 4 --hidden 0.3 --json",
}


def graph_of(kind, *, grown=False):
    def path(name):
        return STORED / (f"grown_{name}" if grown else name)

    if kind.startswith("bipartite"):
        nodes = [path("users.csv"), path("items.csv")] if kind.endswith("tables") else None
        return cn.read_graph(path("ratings.csv"), nodes, bipartite=True)
    if kind == "tables":
        return cn.read_graph(path("edges.csv"), path("nodes.csv"), label="group")
    graph = cn.read_graph(path("edges.csv"))
    if kind == "edges":
        return graph
    return cn.Graph.from_arrays(graph.adjacency, np.load(STORED / "counts.npy")[: graph.n_nodes], graph.ids)


def own_encoder():
    return cn.nn.GCNEncoder(128, 4)


def load(name):
    encoder = own_encoder() if name.endswith("own-encoder") else None
    return cn.load(STORED / "models" / f"{name}.canonode", encoder=encoder)


def assert_stored(found, name, part="fitted"):
    """Compares with plain NumPy arrays, so that a fault in reading vectors cannot cancel out."""
    ids, vectors, sides = found
    with np.load(STORED / "models" / f"{name}.npz") as expected:
        assert ids.tolist() == expected[f"{part}_ids"].tolist()
        assert ([] if sides is None else sides.tolist()) == expected[f"{part}_sides"].tolist()
        assert vectors.dtype == np.float32
        np.testing.assert_allclose(vectors, expected[part], atol=1e-4 * np.abs(expected[part]).max())


def assert_kept(found, stored, *, values=True, where="the output"):
    """Everything stored is still there, with its type. Keys may be added, and sentences reworded."""
    assert type(found) is type(stored), where
    if isinstance(stored, dict):
        assert stored.keys() <= found.keys(), where
        for key in stored:
            assert_kept(found[key], stored[key], values=values, where=key)
    elif values and not isinstance(stored, list):
        assert found == pytest.approx(stored, abs=1e-4), where


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command among copies of the stored files, and gives what it printed."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))

    def run(command):
        code, (out, err) = main(command.split()), capsys.readouterr()
        assert code == 0, err
        return out

    return run


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_stored_vectors(name):
    graph = graph_of(MODELS[name])
    assert_stored((graph.ids, load(name).transform(graph), graph.sides), name)


@pytest.mark.parametrize("name", PLACE_NEW_NODES)
def test_a_model_places_new_nodes_where_it_did(name):
    graph = graph_of(MODELS[name], grown=True)
    assert_stored((graph.ids, load(name).transform(graph), graph.sides), name, "grown")


@pytest.mark.parametrize("ending", ENDINGS)
def test_bipartite_vectors_open_whole(ending):
    assert_stored(cn.read_vectors(STORED / f"bipartite.{ending}"), "cca-ssg-bipartite")


def test_a_bipartite_store_holds_the_graph_of_its_tables():
    store, tables = cn.read_graph(STORED / "bipartite.store"), graph_of("bipartite tables")
    assert store.ids.tolist() == tables.ids.tolist()
    assert store.sides.tolist() == tables.sides.tolist()
    np.testing.assert_array_equal(store.adjacency.toarray(), tables.adjacency.toarray())
    assert store.columns.to_pydict() == tables.columns.to_pydict()


@pytest.mark.parametrize("method", ["auto", "cca-ssg --set epochs=2 --set precision=float32"])
def test_a_bipartite_store_embeds_as_its_tables_do(method, run):
    run(f"embed bipartite.store --dim 4 --device cpu --method {method} -o from_store.npz")
    run(f"embed {BIPARTITE} --dim 4 --device cpu --method {method} -o from_tables.npz")
    store, tables = cn.read_vectors("from_store.npz"), cn.read_vectors("from_tables.npz")
    assert (store.ids.tolist(), store.sides.tolist()) == (tables.ids.tolist(), tables.sides.tolist())
    np.testing.assert_allclose(store.vectors, tables.vectors, atol=1e-3)


@pytest.mark.parametrize("name", ["auto-bipartite", "cca-ssg-bipartite"])
def test_a_stored_model_transforms_the_stored_store(name, run):
    run(f"transform models/{name}.canonode bipartite.store -o new.parquet")
    assert_stored(cn.read_vectors("new.parquet"), name)


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_keeps_its_schema_metadata_and_rows(name, run):
    run(f"{ANSWERS[name]} -o new.parquet")
    found, stored = pq.read_table("new.parquet"), pq.read_table(STORED / "answers" / f"{name}.parquet")
    assert found.schema.equals(stored.schema)
    assert stored.schema.metadata.items() <= found.schema.metadata.items()
    # The stored links across sides were ranked by cosine, which did worse than popularity.
    corrected = ["suggestion", "cosine", "score"] if name == "links-bipartite" else []
    for field in stored.drop_columns(corrected).schema:
        expected = stored[field.name].to_pylist()
        if pa.types.is_floating(field.type):
            expected = pytest.approx(expected, abs=1e-4)
        assert found[field.name].to_pylist() == expected, field.name


@pytest.mark.parametrize("name", JSON_OUTPUTS)
def test_a_json_output_keeps_its_keys(name, run):
    found = json.loads(run(JSON_OUTPUTS[name]))
    stored = json.loads((STORED / "answers" / f"{name}.json").read_text())
    assert found["format_version"] == stored["format_version"]
    # `check` makes a fresh fit, which may improve.
    assert_kept(found, stored, values=name != "check")
