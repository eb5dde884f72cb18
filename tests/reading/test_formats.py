import datetime
import gzip
import io
import json
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from canonode.errors import InputError
from canonode.reading.formats.npz import read_npz
from canonode.reading.graph_reader import read_graph

FRAME = pd.DataFrame({"source": ["b", "a"], "target": ["c", "b"], "weight": [2.0, 0.5]})
EDGES = {("a", "b"): 0.5, ("b", "c"): 2}
NODES = pd.DataFrame({"id": ["c", "a", "b"], "age": [3, 1, 2], "ok": [True, False, True]})
COLUMNS = {"age": [1, 2, 3], "ok": [False, True, True]}
MATRIX = sparse.csr_array([[0, 0.5, 0], [0, 0, 2], [0, 0, 0]])
WRITERS = {
    "x.parquet": lambda frame, path: frame.to_parquet(path),
    "indexed.parquet": lambda frame, path: frame.set_index(frame.columns[0]).to_parquet(path),
    "parquet.dat": lambda frame, path: frame.to_parquet(path),
    "x.feather": lambda frame, path: frame.to_feather(path),
    "x.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "x.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "x.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "records.json": lambda frame, path: frame.to_json(path, orient="records"),
    "columns.json": lambda frame, path: frame.to_json(path),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_typed_tables_keep_their_types(name, tmp_path, edges_of):
    edges, nodes = tmp_path / f"e_{name}", tmp_path / f"n_{name}"
    WRITERS[name](FRAME, edges)
    WRITERS[name](NODES, nodes)
    graph = read_graph(edges, nodes)
    assert edges_of(graph) == EDGES
    assert graph.columns.to_pydict() == COLUMNS


def test_a_range_index_that_parquet_keeps_only_in_metadata_is_the_id(write, tmp_path):
    pd.DataFrame({"x": ["a", "b"]}, index=pd.RangeIndex(5, 7, name="id")).to_parquet(tmp_path / "n.parquet")
    assert read_graph(write("6,5\n"), tmp_path / "n.parquet").columns.to_pydict() == {"x": ["a", "b"]}


def test_one_workbook_holds_nodes_and_edges(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "graph.xlsx"
    day = datetime.date(2020, 1, 2)
    sheets = {
        "People": [["Our people"], [], ["ID", "born", "note"], [12.0, day, 5], [7, None, " five "]],
        "Calls": [["from", "to", "weight"], [7, "12", 2]],
        "Wrong": [["from", "to", "weight"], [], [7, 12, -2]],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    graph = read_graph(path, path)
    assert graph.columns.to_pydict() == {"born": [None, day], "note": ["five", "5"]}
    with pytest.raises(InputError, match=r"graph.xlsx, row 3.*-2"):
        read_graph(path, sheet="wrong")
    with pytest.raises(InputError, match=r"no sheet 'Nope'.*'Calls'"):
        read_graph(path, sheet="Nope")


@pytest.mark.parametrize(
    ("document", "columns"),
    [
        ({"b": [3], "a": [1, 2]}, {"tags": [[1, 2], [3]]}),
        ({"a": ["x", 1], "b": "y"}, {"tags": [["x", "1"], ["y"]]}),
        ({"a": 1.5, "b": None}, {"value": [1.5, None]}),
        ({"a": {"x": 1, "at": {"y": True}}, "b": {"x": "two"}}, {"x": ["1", "two"], "at.y": [True, None]}),
        ({"people": [{"id": "a", "x": 1}, {"id": "b", "x": 2}]}, {"x": [1, 2]}),
    ],
)
def test_json_node_data(document, columns, write):
    assert read_graph(write("a,b\n"), write(json.dumps(document), "n.json")).columns.to_pydict() == columns


def test_json_graphs(write, edges_of):
    assert edges_of(read_graph(write('{"a": {"b": 0.5}, "b": {"c": {"weight": 2}}}', "g.json"))) == EDGES
    assert edges_of(read_graph(write('[["a", "b", 0.5], ["b", "c", 2]]', "g.json"))) == EDGES
    graph = read_graph(write('{"1": [2, 10], "2": [1], "5": []}', "g.json"))
    assert (graph.ids.tolist(), graph.n_edges) == (["1", "2", "5", "10"], 2)
    ids = read_graph(write(f'{{"source": {2**64 - 1}, "target": {2**64 - 2}}}', "g.jsonl")).ids
    assert ids.tolist() == [2**64 - 2, 2**64 - 1]


@pytest.mark.parametrize("name", ["g.graphml", "g.json"])
def test_graph_files_carry_node_columns_and_labels(name, tmp_path, edges_of):
    network, path = nx.DiGraph(), tmp_path / name
    network.add_nodes_from([("z", {"age": 9, "topic": "x"}), ("b", {"age": 2.5}), ("a", {"topic": "y"})])
    network.add_edges_from([("a", "b", {"weight": 0.5}), ("b", "c")])
    if name == "g.json":
        path.write_text(json.dumps(nx.node_link_data(network)).replace('"edges"', '"links"'))
    else:
        nx.write_graphml(network, path)
    graph = read_graph(path, label="topic")
    assert graph.ids.tolist() == ["a", "b", "c", "z"]
    assert edges_of(graph) == {("a", "b"): 0.5, ("b", "c"): 1}
    assert graph.columns.to_pydict() == {"age": [None, 2.5, None, 9]}
    assert graph.labels.tolist() == [1, -1, -1, 0]
    assert any("undirected" in note for note in graph.notes)


def test_graphml_defaults_apply(write):
    text = """<graphml><key id="k" for="node" attr.name="ok" attr.type="boolean"><default>true</default></key>
    <graph><node id="a"/><node id="b"><data key="k">false</data></node></graph></graphml>"""
    assert read_graph(write(text, "g.xml")).columns.to_pydict() == {"ok": [True, False]}


def test_matrix_market_counts_from_one_unless_the_node_table_counts_from_zero(tmp_path, write, edges_of):
    path = tmp_path / "g.mtx"
    scipy.io.mmwrite(path, MATRIX)
    assert edges_of(read_graph(path)) == {("1", "2"): 0.5, ("2", "3"): 2}
    for first in (0, 1):
        nodes = write("id,x\n" + "".join(f"{first + i},{x}\n" for i, x in enumerate("abc")), "n.csv")
        assert read_graph(path, nodes).columns["x"].to_pylist() == list("abc")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipy_npz(layout, tmp_path, edges_of):
    sparse.save_npz(tmp_path / "g.npz", MATRIX.asformat(layout))
    assert edges_of(read_graph(tmp_path / "g.npz")) == {("0", "1"): 0.5, ("1", "2"): 2}


def npz(**arrays):
    packed = io.BytesIO()
    adjacency = {f"adj_{part}": getattr(MATRIX, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(packed, **{**adjacency, **arrays})
    return packed.getvalue()


def test_npz_keeps_its_order_and_read_graph_sorts_every_part(write, edges_of):
    split = {"idx_train": [0], "idx_val": [1], "idx_test": [2]}
    content = npz(node_names=["c", "b", "a"], attr_matrix=[[3], [2], [1]], labels=[7, -1, 5], **split)
    own, canonical = read_npz(write(content, "g.npz")), read_graph(write(content, "g.npz"))
    assert (own.ids.tolist(), canonical.ids.tolist()) == (list("cba"), list("abc"))
    assert edges_of(own) == edges_of(canonical)
    assert canonical.features.ravel().tolist() == [1, 2, 3]
    assert (own.labels.tolist(), canonical.labels.tolist()) == ([1, -1, 0], [0, -1, 1])
    assert (own.split.train.tolist(), canonical.split.train.tolist()) == ([0], [2])


def test_pickled_arrays_are_left_out_with_a_note(write):
    assert "left out metadata" in read_graph(write(npz(metadata={"a": 1}), "g.npz")).notes[0]


def npz_claiming(shape):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive, archive.open("adj_data.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return packed.getvalue()


def workbook_reaching(cell):
    book, packed = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active[cell] = 1
    book.save(packed)
    return packed.getvalue()


MARKET = "%%MatrixMarket matrix coordinate real general\n"
BAD_FILES = {
    "bomb.csv.gz": (lambda: gzip.compress(b"1,2\n" * 2**18) * 2000, "limit is 200 times"),
    "bomb.graphml": (
        lambda: '<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml/>',
        "limit is none",
    ),
    "nodes.mtx": (lambda: f"{MARKET}{10**12} {10**12} 1\n1 2 1\n", "limit for it is 1,000,000"),
    "entries.mtx": (lambda: f"{MARKET}5 5 {10**12}\n1 2 1\n", "past the limit"),
    "array.npz": (lambda: npz_claiming((10**6, 10**6)), "past the limit"),
    "shape.npz": (lambda: npz(adj_shape=[3, 10**12]), "limit for it is 1,000,000"),
    "wide.npz": (
        lambda: npz(attr_data=[1], attr_indices=[0], attr_indptr=[0, 1, 1, 1], attr_shape=[3, 10**11]),
        "limit of 16,777,216",
    ),
    "far.xlsx": (lambda: workbook_reaching("XFD100000"), "limit of 50,000,000"),
    "deep.json": (lambda: "[" * 10**5, "limit"),
    "indices.npz": (lambda: npz(adj_indices=[1, 99]), "do not form a sparse matrix"),
    "labels.npz": (lambda: npz(labels=[1, 2]), "3 nodes, but 2 rows"),
    "negative.mtx": (lambda: f"{MARKET}2 2 1\n1 2 -4\n", r"row 1, column 2.*-4"),
    "oblong.mtx": (lambda: f"{MARKET}2 3 1\n1 2 4\n", "--bipartite"),
    "range.mtx": (lambda: f"{MARKET}2 2 1\n1 7 4\n", "not valid"),
    "cut.parquet": (lambda: FRAME.to_parquet()[:-30], "truncated"),
    "cut.npz": (lambda: npz()[:-30], "truncated"),
    "cut.xlsx": (lambda: workbook_reaching("B2")[:-300], "truncated"),
    "cut.graphml": (lambda: "<graphml><graph><node", "truncated"),
    "cut.jsonl": (lambda: '{"source": 1, "target": 2}\n{"sour', "line 2.*truncated"),
    "twice.json": (lambda: '{"a": ["b"],\n"a": ["c"]}', r"line 2.*'a' is repeated"),
    "twice.graphml": (lambda: '<graphml>\n<node id="a"/>\n<node id="a"/></graphml>', "line 3.*line 2"),
    "empty.parquet": (lambda: "", "is empty"),
    "empty.json": (lambda: "[]", "is empty"),
    "page.csv": (lambda: "<!DOCTYPE html><html></html>", "<html>, not GraphML"),
    "graph.pkl": (lambda: b"\x80\x04N.", "unsafe"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused_by_name(name, write):
    content, message = BAD_FILES[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_graph(write(content(), name))
