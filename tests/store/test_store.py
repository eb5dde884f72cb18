import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from canonode import Graph, InputError, prepare, read_graph
from canonode.features import Featurizer
from canonode.graph.node_columns import take_rows
from canonode.graph.record import Split
from canonode.store.manifest import MANIFEST
from canonode.store.stored_graph import is_store, open_store

FIRST = Path(__file__).parent / "first_store"


def test_a_store_of_the_first_format_opens():
    store = open_store(FIRST)
    graph = store.graph()
    assert (graph.ids.tolist(), graph.sides.tolist()) == (
        ["ann", "bob", "1", "2"],
        ["user"] * 2 + ["item"] * 2,
    )
    assert graph.adjacency.toarray().tolist() == [[0, 0, 2, 1], [0, 0, 0, 5], [2, 0, 0, 0], [1, 5, 0, 0]]
    assert graph.columns.to_pydict() == {"age": [31, 45, None, None]}
    assert (graph.labels.tolist(), graph.classes.tolist()) == ([1, 0, -1, -1], ["blue", "red"])
    assert store.weight_unit == 2
    assert store.ids[1:3].to_pylist() == ["bob", "1"]
    np.testing.assert_allclose(Featurizer.from_state(store.featurizer_state).transform(graph), store.features)


def test_a_graph_comes_back_whole_and_its_matrices_are_mapped(planted, tmp_path):
    graph = replace(planted(), split=Split(*np.split(np.arange(400), [40, 80])))
    store = open_store(prepare(graph, to=tmp_path / "store"))
    again = read_graph(tmp_path / "store")
    for name in ("adjacency", "features"):
        assert (getattr(again, name) != getattr(graph, name)).nnz == 0
    np.testing.assert_equal(
        (again.ids, again.labels, again.classes, again.split),
        (graph.ids, graph.labels, graph.classes, graph.split),
    )
    assert store.weights is None
    assert (store.features != Featurizer.fit(graph)[1]).nnz == 0
    mapped = (store.features.data, store.features.indices, store.features.indptr, store.neighbours)
    assert not any(array.flags.writeable for array in mapped)


def test_the_identity_follows_the_content(tmp_path):
    def identity(weight=1, feature=1, name="b"):
        graph = Graph.from_arrays([[0, weight], [0, 0]], [[0, 2], [feature, 5]], ["a", name])
        return open_store(prepare(graph, to=tmp_path / "store", feature_scaling="none")).identity

    assert len({identity(), identity(), identity(weight=2), identity(feature=2), identity(name="c")}) == 4


@pytest.mark.parametrize("name", sorted(file.name for file in FIRST.glob("*")))
def test_a_cut_or_missing_file_is_refused(name, tmp_path):
    store = shutil.copytree(FIRST, tmp_path / "store")
    (store / name).write_bytes((store / name).read_bytes()[:-4])
    with pytest.raises(InputError, match="truncated or damaged"):
        open_store(store)
    (store / name).unlink()
    with pytest.raises(InputError, match=r"is missing|not a store"):
        open_store(store)


def test_wrong_types_newer_formats_and_reading_options_are_refused(tmp_path):
    assert not any(map(is_store, (tmp_path, tmp_path / "none", "a\0b", 5)))
    store = shutil.copytree(FIRST, tmp_path / "store")
    for options in ({"label": 0}, {"nodes": "n.csv"}, {"header": False}, {"bipartite": True}):
        with pytest.raises(InputError, match=f"is a store.*Drop --{next(iter(options))}"):
            read_graph(store, **options)
    neighbours = np.load(store / "neighbours.npy")
    np.save(store / "neighbours.npy", neighbours + 3)
    with pytest.raises(InputError, match="damaged"):
        read_graph(store)
    np.save(store / "neighbours.npy", neighbours.astype(np.float32))
    with pytest.raises(InputError, match=r"neighbours\.npy holds float32"):
        open_store(store)
    (store / MANIFEST).write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match="newer version"):
        open_store(store)


def test_taking_rows_by_chunk_equals_arrows_own():
    table = pa.table(
        {"a": pa.chunked_array([range(40), [], range(40, 100)]), "b": list(map(str, range(100)))}
    )
    rows = np.array([99, -1, 0, 40, 39, 40, -1])
    assert take_rows(table, rows).equals(table.take(pa.array(rows, mask=rows < 0)))
