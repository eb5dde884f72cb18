import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from canonode.errors import InputError
from canonode.reading.graph_reader import read_graph
from canonode.reading.label_files import join_labels

IDS = np.array([12, 5, 7])
NAMES = np.array(["a", "b", "c", "d"], dtype=object)


def read_labels(*arguments):
    return join_labels(*arguments).values


@pytest.mark.parametrize("ids", [IDS, IDS.astype(str).astype(object)])
@pytest.mark.parametrize(
    "text",
    ["id,topic\n7,y\n12,x\n99,z\n", "age;node;topic\n1;7.0;y\n2;12.0;x\n3;99.0;z\n", "7 y\n12 x\n99 z\n"],
)
def test_labels_follow_the_ids_and_not_the_rows(ids, text, write):
    joined = join_labels(write(text), -1, ids)
    assert joined.values.to_pylist() == ["x", None, "y"]
    assert "; 3 rows;" in joined.source
    assert "1 row of unknown ids" in joined.notes[-1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-1", "0", "NA"], [1, None, 0, None]),
        (["1", "-1", "1", "-1"], [1, -1, 1, -1]),
        (["-2", "-1", "0", "3.0"], [-2, -1, 0, 3]),
        (["1,5", "1.200,25 €", "", "-1"], [1.5, 1200.25, None, None]),
        (["007", "7", "07", "7"], ["007", "7", "07", "7"]),
        (["NA", "EU", "n/a", " EU "], ["NA", "EU", None, "EU"]),
        (["", "", "", ""], [None] * 4),
    ],
)
def test_numbers_become_numbers_and_gaps_nulls(cells, expected, write):
    rows = "".join(f"{name};{cell};1\n" for name, cell in zip(NAMES, cells, strict=True))
    assert read_labels(write("id;y;other\n" + rows), "y", NAMES).to_pylist() == expected


def test_the_two_sides_may_share_ids():
    graph = read_graph(pa.table({"user": [1, 2], "item": [1, 2]}), bipartite=True)
    items = pd.DataFrame({"item": [2, 1], "kind": ["b", "a"]})
    assert read_labels(items, "kind", graph.ids, graph.sides).to_pylist() == [None, None, "a", "b"]
    both = pd.DataFrame({"id": [1, 1], "side": ["item", "user"], "kind": ["a", "u"]})
    assert read_labels(both, "kind", graph.ids, graph.sides).to_pylist() == ["u", None, "a", None]


@pytest.mark.parametrize("order", [("id", "kind", "side"), ("side", "kind", "id"), ("id", "side", "kind")])
def test_an_unnamed_label_is_neither_the_id_nor_the_side(order):
    cells = {"id": [1, 1], "side": ["item", "user"], "kind": ["a", "u"]}
    table = pa.table({name: cells[name] for name in order})
    found = join_labels(table, None, np.array([1, 1]), np.array(["user", "item"], object))
    assert (found.name, found.values.to_pylist()) == ("kind", ["u", "a"])


def test_graphs_and_their_files_give_their_labels(tmp_path):
    network = nx.path_graph(["c", "b", "a"])
    nx.set_node_attributes(network, {"a": "x", "c": "y"}, "topic")
    nx.write_graphml(network, tmp_path / "graph.graphml")
    np.savez(tmp_path / "graph.npz", adj_matrix=np.ones((3, 3)), node_names=list("cba"), labels=[1, -1, 0])
    for source, column in (
        (tmp_path / "graph.graphml", "topic"),
        (read_graph(network), "topic"),
        (read_graph(network, label="topic"), None),
    ):
        assert read_labels(source, column, NAMES).to_pylist() == ["x", None, "y", None]
    assert read_labels(tmp_path / "graph.npz", None, NAMES).to_pylist() == [0, None, 1, None]
    with pytest.raises(InputError, match=r"no labels.*'topic'"):
        read_labels(tmp_path / "graph.graphml", "theme", NAMES)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("id,y\nn12,a\nn5,b\n", "y", "No id in .* 12, 5, 7.*'n12', 'n5'.*--node-id"),
        ("id,y\n12,a\n12,b\n", "y", "line 3.*repeated"),
        ("id,y\n12,a\n", "topic", "no column 'topic'.*'y'"),
        ("id,x,y\n12,1,a\n", None, "'x', 'y'.*--label"),
    ],
)
def test_bad_tables_are_refused(text, column, message, write):
    with pytest.raises(InputError, match=message):
        read_labels(write(text), column, IDS)
