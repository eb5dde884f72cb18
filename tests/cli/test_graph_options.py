import inspect
from pathlib import Path

import pytest

import canonode as cn
from canonode.cli.graph_options import GraphOptions


def test_graph_is_every_argument_of_read_graph():
    assert set(GraphOptions("e.csv").arguments()) == set(inspect.signature(cn.read_graph).parameters)


@pytest.mark.parametrize(
    "command", ["inspect", "check", "embed -o v.npz", "transform model -o v.npz", "report model -o r.html"]
)
def test_every_command_passes_every_option_on(refused, monkeypatch, command):
    received = {}

    def read_graph(**options):
        received.update(options)
        raise cn.InputError("Far enough.")

    monkeypatch.setattr("canonode.pipeline.graph_input.graph_from", lambda given: read_graph(**given))
    monkeypatch.setattr("canonode.reading.graph_reader.read_graph", read_graph)
    monkeypatch.setattr("canonode.methods.registry.load", lambda _: cn.GraphCCA())
    options = (
        "e.csv --nodes a.csv --nodes b.csv --label -1 --ignore x --ignore=-2 --source s --target t "
        "--weight none --node-id i --node-id= --bipartite --no-header --header --header --delimiter ; "
        "--encoding cp1250 --decimal , --sheet 0 --role zip=category --role a=b=text --key a.b=c.d "
        "--directed --signed --time w --relation r --edge-column p --edge-column q "
        "--layout edges --gap ? --no-comments"
    )
    assert refused(*command.split(), *options.split()) == "Error: Far enough."
    assert received == {
        "edges": "e.csv",
        "nodes": ["a.csv", "b.csv"],
        "label": "-1",
        "layout": "edges",
        "gaps": ["?"],
        "comments": False,
        "ignore": ["x", "-2"],
        "roles": {"zip": "category", "a=b": "text"},
        "source": "s",
        "target": "t",
        "weight": "none",
        "node_id": ["i", None],
        "bipartite": True,
        "directed": True,
        "signed": True,
        "time": "w",
        "relation": "r",
        "edge_columns": ["p", "q"],
        "header": [False, True, True],
        "delimiter": [";"],
        "encoding": ["cp1250"],
        "decimal": [","],
        "sheet": ["0"],
        "keys": {"a.b": "c.d"},
    }


@pytest.mark.parametrize("label", [["--label=-1"], ["--label", "-1"], ["--label", "4"]])
def test_a_position_names_the_same_column_as_its_header(run, tables, label):
    assert run("inspect", "edges.csv", "--nodes", "nodes.csv", *label).out == run("inspect", *tables).out


def test_a_header_option_overrides_the_guess(run):
    Path("edges.csv").write_text("source,target\na,b\n")
    assert "with a header; 1 row" in run("inspect", "edges.csv").out
    assert "2 rows" in run("inspect", "edges.csv", "--no-header").out
