import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import canonode as cn
from canonode.datasets.shop import generate_tables
from canonode.features import describe_columns
from canonode.report import map_places as layout
from canonode.report import page


@pytest.fixture(autouse=True)
def _quick_report(monkeypatch):
    """These parts would take most of the time, and have tests of their own."""
    monkeypatch.setattr(layout, "_LANDMARKS", 11)
    monkeypatch.setattr(page, "score_labels", lambda _: None)


def test_the_tables_are_seeded_and_hold_each_kind_of_column():
    tables = generate_tables()
    assert tables == generate_tables()
    Path("edges.csv").write_text(tables.bought_together)
    Path("nodes.csv").write_text(tables.products)
    columns = describe_columns(cn.read_graph("edges.csv", "nodes.csv", label="department"))
    assert [(column.name, column.role, "gaps" in column.detail) for column in columns] == [
        ("title", "text", False),
        ("price", "number", True),
        ("rating", "number", True),
        ("tags", "tags", True),
        ("released", "date", True),
    ]


def test_the_demo_finds_the_groups_and_prints_commands_that_repeat_it(run):
    out = run("demo", "-o", "my shop/demo").out
    graph = cn.read_graph("my shop/demo/bought_together.csv", "my shop/demo/products.csv", label="department")
    output = Path("my shop/demo/vectors.parquet")
    vectors = cn.read_vectors(output).vectors
    nearest = NearestNeighbors(n_neighbors=4, metric="cosine").fit(vectors).kneighbors()[1]
    agreement = np.mean(graph.labels[nearest] == graph.labels[:, None])
    assert agreement > 0.8
    assert int(re.search(r"(\d+)% are in its own", out)[1]) == pytest.approx(100 * agreement, abs=0.6)
    assert re.findall(r"P\d{4}", out)[:5] == [graph.ids[0], *graph.ids[nearest[0]]]

    output.unlink()
    report = Path(out.splitlines()[-1])
    assert report.samefile("my shop/demo/report.html")
    written = report.read_bytes()
    report.unlink()
    similar, recommend, labels, embed = map(shlex.split, re.findall(r"^    .*?canonode (.*)", out, re.M))
    run(*embed)
    np.testing.assert_array_equal(cn.read_vectors(output).vectors, vectors)
    assert report.read_bytes() == written

    assert re.findall(r"P\d{4}", run(*similar).out)[1:8:2] == list(graph.ids[nearest[0]])
    assert "Learned 6 classes" in run(*labels).err
    again = run(*recommend)
    offered = re.findall(r"P\d{4}", out.partition("To offer")[2])[1:4]
    assert re.findall(r"P\d{4}", again.out)[1::2] == offered != []
    assert re.search(r"Recall@10 .* popularity .*", again.err)[0] in out


def test_the_demo_runs_again_over_its_own_files(run):
    first = run("demo").out
    assert run("demo").out.partition("Nearest")[2] == first.partition("Nearest")[2] != ""
    assert len(list(Path("canonode-demo").iterdir())) == 4


def test_a_users_report_is_never_replaced(refused):
    Path("report.html").write_text("<title>Canonode report: my own graph</title>")
    assert "would replace report.html" in refused("demo", "-o", ".")


@pytest.mark.parametrize("name", ["products.csv", "bought_together.csv", "vectors.parquet"])
def test_a_users_file_is_never_replaced(refused, snapshot, name):
    cn.write_vectors(name, cn.Graph.from_arrays(np.ones((2, 2))), np.eye(2))
    before = snapshot()
    assert f"would replace {name}" in refused("demo", "-o", ".")
    assert snapshot() == before


def test_a_file_in_the_folders_place_is_refused(refused):
    Path("taken").touch()
    assert "Cannot make the folder taken" in refused("demo", "-o", "taken")
