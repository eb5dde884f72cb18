"""GEXF, GML, Pajek and .h5ad, and other formats as particular programs write them."""

import json
import sys

import anndata
import h5py
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from canonode.errors import InputError, MissingExtraError
from canonode.features.featurizer import Featurizer
from canonode.graph.record import how_read, listed_edges
from canonode.reading.graph_reader import graph_from, read_graph

EDGES = {("ana", "bo"): 2, ("bo", "cy"): 5}
VERTICES = '*Vertices 3\n1 "ana"\n2 "bo"\n3 "cy"\n'
GML_NODES = 'node [ id 0 label "ana" ] node [ id 1 label "bo" ] node [ id 2 label "cy" ]'
GEXF_NODES = '<nodes><node id="ana"/><node id="bo"/><node id="cy"/></nodes>'
MARKET = "%%MatrixMarket matrix "


def features_of(graph):
    return set(Featurizer.fit(graph)[0].column_names)


def arcs_of(graph):
    edges, ids = listed_edges(graph), graph.ids.tolist()
    return sorted((ids[a], ids[b]) for a, b in zip(edges.sources, edges.targets, strict=True))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("writer", [nx.write_gexf, nx.write_gml, nx.write_pajek, nx.write_graphml])
def test_a_file_gives_the_graph_that_was_written(writer, kind, tmp_path, edges_of):
    random, network = np.random.default_rng(0), kind()
    names = [f"Zoë's {number:02}" for number in range(12)]
    network.add_nodes_from((name, {"club": f"club {number % 3}"}) for number, name in enumerate(names))
    for a, b, weight in random.integers([0, 0, 1], [11, 11, 9], (60, 3)):
        network.add_edge(names[a], names[b], weight=float(weight))
    writer(network, tmp_path / "no_ending")
    graph, expected = read_graph(tmp_path / "no_ending"), read_graph(network)
    assert graph.ids.tolist() == names
    assert edges_of(graph) == edges_of(expected)
    assert graph.columns["club"].to_pylist() == expected.columns["club"].to_pylist()


SAME = {
    "edge-list.net": "ana bo 2\nbo cy 5\n",
    "sections.net": f'% by hand\n*Network n\n{VERTICES}*Arcs\n*Edges :1 "a"\n1 2 2 c Red\n*Edges :2\n2 3 5',
    "lists.net": f"{VERTICES}*Edgeslist\n2 1 1 3 3 3\n3 2 2\n",
    "matrix.net": f"{VERTICES}*Matrix\n0 2.0 0\n2.0 0 5\n0 5 0\n",
    "repeats.gml": f'Creator "igraph"\nVersion 1\ngraph\n[\n# a 5" disk\n{GML_NODES} title "one\n\ntwo" '
    "edge [ source 0 target 1 value 1 ] edge [ source 1 target 0 value 1 cost NaN ]"
    "edge [ source 1 target 2 value 50e-1 ] ]",
    "gephi.gml": f"graph\n[\n Creator Gephi\n{GML_NODES} edge [ source 1 target 2 value 5 ]"
    + " edge [ source 0 target 1 value 1 key 0 ]" * 2
    + "]",
    "infomap.net": f"{VERTICES}*Links 2\n1 2 2\n2 3 5\n",
    "cytoscape.json": json.dumps(
        {
            "elements": {
                "nodes": [{"data": {"name": "x", "id": name}} for name in ("ana", "bo", "cy")],
                "edges": [{"data": {"source": a, "target": b, "weight": w}} for (a, b), w in EDGES.items()],
            }
        }
    ),
    "same-edge-ids.gexf": f'<gexf xmlns="http://gexf.net/1.3"><graph>{GEXF_NODES}<edges>'
    + '<edge id="0" source="ana" target="bo"/>' * 2
    + '<edge source="bo" target="cy" type="mutual" weight="5" start="2001"/></edges></graph></gexf>',
    "positions.json": json.dumps(
        {
            "nodes": [{"id": "cy"}, {"id": "bo"}, {"id": "ana"}],
            "links": [{"source": 2, "target": 1, "weight": 2}, {"source": 1, "target": 0, "weight": 5}],
        }
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_forms_of_one_graph(name, write, edges_of):
    expected = dict.fromkeys(EDGES, 1) if name == "lists.net" else EDGES
    assert edges_of(read_graph(write(SAME[name], name))) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"{VERTICES}*Arcs\n2 1\n*Edges\n2 3\n",
        f'<gexf><graph defaultedgetype="directed">{GEXF_NODES}<edge source="bo" target="ana"/>'
        '<edge source="bo" target="cy" type="undirected"/></graph></gexf>',
        f'<graphml><graph edgedefault="undirected">{GEXF_NODES}<edge source="bo" target="cy"/>'
        '<edge source="bo" target="ana" directed="true"/></graph></graphml>',
    ],
)
def test_an_undirected_edge_among_arcs_leads_both_ways(text, write):
    assert arcs_of(read_graph(write(text), directed=True)) == [("bo", "ana"), ("bo", "cy"), ("cy", "bo")]


def test_gexf_attributes_have_types_defaults_and_a_last_value(write):
    text = """<gexf><graph><attributes class="node"><attribute id="0" title="age" type="integer">
    <default>7</default></attribute></attributes><attributes class="edge">
    <attribute id="0" title="count" type="float"/></attributes><nodes><node id="a" label="A"><attvalues>
    <attvalue for="0" value="1" start="1"/><attvalue for="0" value="2" start="2"/></attvalues>
    <viz:size value="3"/><nodes><node id="b" label="B"/></nodes></node></nodes><edges>
    <edge source="a" target="b"><attvalue for="0" value="4"/></edge></edges></graph></gexf>"""
    graph = read_graph(write(text))
    assert graph.columns.to_pydict() == {"age": [2, 7], "label": ["A", "B"]}
    assert graph.adjacency[0, 1] == 4
    assert "'age' changes over time" in graph.notes[0]


@pytest.mark.parametrize("edges", ["*Edges\n1 3\n2 4\n2 5\n", "*Matrix\n1 0 0\n0 1 1\n"])
def test_two_mode_pajek_has_sides(edges, write):
    graph = read_graph(write(f"*Vertices 5 2\n{edges}"))
    assert graph.sides.tolist() == ["row"] * 2 + ["column"] * 3
    assert np.argwhere(np.triu(graph.adjacency.toarray())).tolist() == [[0, 2], [1, 3], [1, 4]]


@pytest.mark.parametrize(
    "text",
    [
        '*Vertices 2\n1 "Li" 0.1 0.2 0.5 ic Red\n2 "Li"\n*Edges\n1 2\n',
        'graph [ node [ id 1 label "Li" graphics [ x 1 ] ] node [ id 2 label "Li" ] ]',
    ],
)
def test_namesakes_stay_two_nodes(text, write):
    graph = read_graph(write(text))
    assert (graph.ids.tolist(), graph.columns["label"].to_pylist()) == ([1, 2], ["Li", "Li"])
    with pytest.raises(InputError, match="'label' is blank or repeated"):
        read_graph(write(text), node_id="label")


def test_names_can_be_the_ids(tmp_path, write, edges_of):
    network, path = nx.Graph(), tmp_path / "g.graphml"
    network.add_nodes_from((f"n{i}", {"name": name}) for i, name in enumerate(["cy", "bo", "ana"]))
    network.add_weighted_edges_from([("n2", "n1", 2), ("n1", "n0", 5)])
    nx.write_graphml(network, path)
    assert edges_of(read_graph(path, node_id="name")) == EDGES
    remembered = how_read(read_graph(path, node_id="name"))
    assert edges_of(graph_from({"edges": path, "remembered": remembered})) == EDGES
    for table, column in (("name,age\nbo,2\nana,3\ncy,1\n", "name"), ("key,age\nn1,2\nn0,3\nn2,1\n", "key")):
        assert read_graph(path, write(table), node_id=column).columns["age"].to_pylist() == list("321")
    with pytest.raises(InputError, match="no column 'nam'"):
        read_graph(path, node_id="nam")
    assert read_graph(write(f"graph [ {GML_NODES} ]"), node_id="id").ids.tolist() == [0, 1, 2]


def test_yed_labels_are_kept(write):
    node = '<node id="n{}"><data key="d"> <y:NodeLabel>{}</y:NodeLabel><y:NodeLabel>Folder</y:NodeLabel>'
    nodes = "".join(node.format(*pair) + "</data></node>" for pair in enumerate(["ana", "bo"]))
    text = f'<graphml><key for="node" id="d" yfiles.type="nodegraphics"/><graph>{nodes}</graph></graphml>'
    assert read_graph(write(text), node_id="label").ids.tolist() == ["ana", "bo"]


def test_gephis_colours_and_positions_are_no_features_unless_asked_for(tmp_path):
    network, path = nx.path_graph(3), tmp_path / "g.graphml"
    for name in ("x", "y", "age"):
        nx.set_node_attributes(network, {0: 1.5, 1: 0.2, 2: 7.1}, name)
    nx.write_graphml(network, path)
    assert features_of(read_graph(path)) == {"x", "y", "age"}
    for name in ("r", "g", "b", "size"):
        nx.set_node_attributes(network, {0: 9.5, 1: 3.1, 2: 4.2}, name)
    nx.write_graphml(network, path)
    graph = read_graph(path)
    assert features_of(graph) == {"age"}
    assert "for drawing" in graph.notes[0]
    assert features_of(read_graph(path, roles={"x": "number"})) == {"x", "age"}
    # As a model that an earlier release fitted on all of them does.
    fitted, matrix = Featurizer.fit(read_graph(network))
    assert len(fitted.column_names) == 7
    np.testing.assert_array_equal(fitted.transform(graph), matrix)


@pytest.mark.parametrize("name", ["g.npz", "g.mtx"])
def test_repeated_entries_of_a_saved_matrix_add_up(name, tmp_path):
    matrix = sparse.coo_array(([1.0, 1.0, 1.0], ([0, 0, 1], [1, 1, 2])), shape=(3, 3))
    (sparse.save_npz if name == "g.npz" else mmwrite)(tmp_path / name, matrix)
    assert read_graph(tmp_path / name).adjacency.toarray()[1].tolist() == [2, 0, 1]


def test_neighbours_by_id_are_never_positions(edges_of):
    assert edges_of(read_graph({1: [0, 2], 2: [1], 3: []})) == {("0", "1"): 1, ("1", "2"): 1}


def test_gojs_links_name_keys(write, edges_of):
    text = json.dumps({"nodes": [{"key": 2}, {"key": 3}, {"key": 1}], "links": [{"from": 1, "to": 2}]})
    graph = read_graph(write(text, "g.json"))
    assert (graph.ids.tolist(), edges_of(graph)) == ([1, 2, 3], {("1", "2"): 1})


@pytest.mark.parametrize(("ends", "edge"), [((0, 1), ("1", "2")), ((2, 1), ("1", "2")), ((1, 3), ("1", "3"))])
def test_links_are_positions_only_where_they_cannot_be_ids(ends, edge, write, edges_of):
    links = [dict(zip(("source", "target"), ends, strict=True))]
    text = json.dumps({"nodes": [{"id": 1}, {"id": 2}, {"id": 3}], "links": links})
    assert edges_of(read_graph(write(text, "g.json"))) == {edge: 1}


def test_a_hidden_sheet_is_read_only_when_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.title, book.active.sheet_state = "edges", "hidden"
    for sheet, ends in ((book.active, "ab"), (book.create_sheet("now"), "cd")):
        sheet.append(["source", "target"])
        sheet.append(list(ends))
    book.active = 1
    book.save(path := tmp_path / "g.xlsx")
    assert read_graph(path).ids.tolist() == ["c", "d"]
    assert read_graph(path, sheet="edges").ids.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        f"{MARKET}coordinate real general\n3 3 2\n2 1 5.0D-01\n3 2 2.0d+02\n",
        f"{MARKET}coordinate integer general\n3 3 2\n2 1 0.5\n3 2 200\n",
        "% no banner\n3 3 2\n2 1 0.5\n3 2 200\n",
    ],
)
def test_matrix_market_values(text, write, edges_of):
    assert edges_of(read_graph(write(text, "g.mtx"))) == {("1", "2"): 0.5, ("2", "3"): 200}


@pd.option_context("future.infer_string", False)  # The oldest anndata cannot write pandas 3's text.
def test_h5ad(tmp_path, edges_of):
    obs = pd.DataFrame({"kind": ["t", "b", "t"]}, index=["cy", "bo", "ana"])
    cells = anndata.AnnData(np.array([[3.0], [2], [1]]), obs)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with pytest.raises(InputError, match=r"cells\.h5ad has no neighbour graph"):
        read_graph(path)
    cells.obsp["connectivities"] = sparse.csr_matrix([[0, 5, 0], [5, 0, 2], [0, 2, 0]])
    cells.write_h5ad(path)
    graph = read_graph(path, label="kind")
    assert edges_of(graph) == EDGES
    assert (graph.features.ravel().tolist(), graph.labels.tolist()) == ([1, 2, 3], [1, 0, 1])
    with h5py.File(path, "a") as file:
        file.create_dataset("layers/vast", (10**6, 10**6), "f4", chunks=True)
    with pytest.raises(InputError, match="limit"):
        read_graph(path)


@pytest.mark.parametrize(("name", "package"), [("g.gml", "networkx"), ("g.h5ad", "anndata")])
def test_a_missing_library_is_named(name, package, write, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(MissingExtraError, match=f"pip install {package}"):
        read_graph(write("graph [ ]", name))


BAD_FILES = {
    "entity.gexf": ('<!DOCTYPE g [<!ENTITY a "aa">]><gexf/>', "limit is none"),
    "twice.gexf": ('<gexf>\n<node id="a"/>\n<node id="a"/></gexf>', "line 3.*line 2"),
    "deep.gml": ("graph [ " + "a [ " * 10**4, "recursion"),
    "cut.gml": (f"graph [ {GML_NODES} edge [ source 0", "truncated"),
    "stray.gml": (f"graph [ {GML_NODES} edge [ source 0 target 7 ] ]", "undefined target 7"),
    "vast.net": (f"*Vertices {10**12}\n*Edges\n1 2\n", "limit for it is 1,000,000"),
    "stray.net": (f"{VERTICES}*Edges\n1 4\n", "line 6.*'4' is not a vertex"),
    "weight.net": (f"{VERTICES}*Edges\n1 2 1\n2 3 -1\n", "line 7.*--signed"),
    "cut.net": (f"{VERTICES}*Matrix\n0 1 0\n", "3 entries, but needs 9"),
    "project.paj": (f"{VERTICES}*Edges\n1 2\n*Partition p\n", r"line 7.*\*Partition"),
    "g.dot": ("graph g {\n a -- b;\n}", "Graphviz DOT.*gv2gml"),
    "dot.txt": ("digraph {\n a -> b;\n}", "Graphviz DOT.*gv2gml"),
    "cut.h5ad": (b"\x89HDF\r\n\x1a\n\0\0", "truncated"),
    "comma.mtx": (f"{MARKET}coordinate real general\n%\n2 2 1\n1 2 1,5\n", "line 4.*1,5"),
    "skew.mtx": (f"{MARKET}array real skew-symmetric\n3 3\n1\n2\n3\n", "negative weights"),
    "no-size.mtx": ("1 2 7\n2 3 1\n", "end its name with .txt"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused_by_name(name, write):
    content, message = BAD_FILES[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_graph(write(content, name))
