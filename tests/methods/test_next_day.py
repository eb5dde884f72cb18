"""Refits that stay comparable, the spaces of files, and what a model remembers of its graph."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from scipy.linalg import orthogonal_procrustes
from sklearn.preprocessing import normalize

import canonode as cn
from canonode.cli import main

RELEASED = Path(__file__).parents[1] / "release" / "stored"
SHORT = {"auto": {}, "link-cca": {}, "cca-ssg": {"epochs": 5}, "dgi": {"epochs": 5}, "raw": {}}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def days(planted):
    """Today's graph has 40 more nodes, which come first."""
    today = planted()
    return cn.Graph.from_arrays(today.adjacency[40:, 40:], today.features[40:], today.ids[40:]), today


def cosines(one, other):
    return (normalize(one) * normalize(other)).sum(1)


def version_of(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["canonode"])["format_version"]


@pytest.mark.parametrize("method", SHORT)
def test_the_rotation_is_scipys_and_part_of_the_saved_model(days, method):
    yesterday, today = days
    settings = SHORT[method] | ({} if method == "raw" else {"n_components": 8})
    old = cn.embed(yesterday, method, random_state=0, **settings)
    cn.write_vectors("old.csv", yesterday, old)
    plain, model = cn.embed(today, method, random_state=1, **settings), cn.make_model(method, **settings)
    aligned = model.set_params(random_state=1).fit_transform(today, align_to="old.csv")
    expected = plain @ orthogonal_procrustes(plain[40:].astype(float), old)[0]
    np.testing.assert_allclose(aligned, expected, atol=2e-3 * np.abs(plain).max())
    model.save("model")
    np.testing.assert_allclose(cn.load("model").transform(today), aligned, atol=1e-3 * np.abs(plain).max())
    assert version_of("model") == 2
    assert (model.alignment_.n_shared, model.alignment_.n_nodes) == (360, 400)


def test_without_features_a_node_starts_from_its_id_and_not_from_its_row(days):
    graph = replace(days[1], features=None)
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    shuffled = cn.Graph.from_arrays(graph.adjacency[order][:, order], ids=graph.ids[order])
    one, other = (cn.GraphCCA(random_state=0).fit(each)._inputs.structure for each in (graph, shuffled))
    assert cosines(one.positions[order], other.positions).min() > 0.99


def test_the_report_names_the_node_that_moved_and_a_refit_forgets_the_rotation(days):
    today, model = days[1], cn.GraphCCA(random_state=0)
    plain = model.fit_transform(today)
    old = plain[:, ::-1].copy()
    old[7] *= -1
    model.fit(today, align_to=cn.Vectors(today.ids, old))
    assert next(iter(model.alignment_.moved)) == 7
    assert model.alignment_.agreement > 0.9
    np.testing.assert_allclose(model.fit(today).transform(today), plain, atol=1e-4)
    assert model.alignment_ is None


@pytest.mark.parametrize("old_width", [8, 600])
def test_the_vectors_get_the_earlier_width_unless_another_is_asked_for(days, old_width):
    yesterday, today = days
    old = cn.to_frame(yesterday, cn.embed(yesterday, n_components=old_width, random_state=0))
    assert cosines(cn.embed(today, align_to=old, random_state=1)[40:], old).mean() > 0.8
    with pytest.raises(cn.InputError, match=f"Cannot align 16 dimensions to the {old_width} .* --dim"):
        cn.make_model("dgi", n_components=16).fit(today, align_to=old, on_epoch=pytest.fail)


def test_unrelated_vectors_are_told_even_where_a_rotation_could_match_any(days):
    yesterday, today = days
    old = cn.GraphCCA(random_state=0)
    shuffled = np.random.default_rng(0).permutation(old.fit_transform(yesterday))
    cn.write_vectors("old.npz", yesterday, shuffled, space=old.space_)
    with pytest.warns(cn.CanonodeWarning, match=r"hardly agree with old.npz: .* -?0\.[01]\d on 360 shared"):
        model = cn.GraphCCA(random_state=0).fit(today, align_to="old.npz")
    assert model.space_ != old.space_
    with pytest.raises(cn.InputError, match="only 5 of the graph's 400 nodes are among its 360"):
        cn.embed(today, align_to=cn.Vectors(yesterday.ids + 355, shuffled))
    with pytest.raises(cn.InputError, match="ndarray without an id for each vector"):
        cn.embed(today, align_to=shuffled)


@pytest.mark.parametrize("earlier", ["old.parquet", "old.npz", "old.model"])
def test_row_blocks_align_as_memory_does_and_files_keep_the_space(days, earlier, capsys):
    yesterday, today = days
    old = cn.embed_to(yesterday, "old.parquet", save_model="old.model", n_components=8, random_state=0)
    cn.embed_to(yesterday, "old.npz", cn.load("old.model"))
    cn.prepare(today, to="store")
    command = ["embed", "store", "--dim", "8", "--seed", "1", "--align-to", earlier, "-o"]
    assert main([*command, "new.parquet", "--save-model", "new.model", "--checkpoint", "progress"]) == 0
    assert f"Aligned on {400 if 'model' in earlier else 360} of 400 nodes" in capsys.readouterr().out
    assert main(["transform", "new.model", "store", "-o", "again.npz"]) == 0
    expected = cn.embed(today, n_components=8, random_state=1, align_to=earlier)
    for name in ("new.parquet", "again.npz"):
        np.testing.assert_allclose(cn.read_vectors(name).vectors, expected, atol=5e-3)
        assert cn.read_space(name) == cn.read_space("old.npz") == old.space_
    assert cn.embed_to(today, "other.parquet", n_components=8, random_state=0).space_ != old.space_
    assert main([*command, earlier]) == 2


def test_files_without_a_space_open_and_a_released_model_gets_one():
    assert [cn.read_space(RELEASED / name) for name in ("vectors.parquet", "edges.csv")] == [None, None]
    path = Path(__file__).parent / "first_release" / "mlp.canonode"
    cn.load(path).save("again")
    assert cn.load("again").space_ == cn.load(path).space_
    assert version_of("again") == 1


@pytest.fixture
def trades():
    rng = np.random.default_rng(0)
    numbers = {name: rng.integers(1, 60, size=900) for name in ("till", "buyer", "item", "paid", "day")}
    pd.DataFrame(numbers).to_csv("trades.csv", index=False)
    pd.DataFrame({"id": range(1, 60), "code": range(59, 0, -1), "size": rng.random(59)}).to_csv(
        "item.csv", index=False
    )
    return pd.DataFrame(numbers)


@pytest.mark.parametrize("from_a_store", [False, True])
def test_transform_reads_as_the_fit_did_unless_told_otherwise(trades, from_a_store):
    files = ["trades.csv", "--nodes", "item.csv"]
    options = [
        "--source",
        "1",
        "--target",
        "2",
        "--weight",
        "paid",
        "--time",
        "day",
        "--bipartite",
        "--node-id",
        "code",
    ]
    if from_a_store:
        assert main(["prepare", *files, *options, "-o", "store"]) == 0
    graph = ["store"] if from_a_store else [*files, *options]
    assert main(["embed", *graph, "--dim", "8", "--save-model", "model", "-o", "fitted.npz"]) == 0
    trades[trades.columns[::-1]].to_csv("trades.csv", index=False)
    assert main(["transform", "model", *files, "-o", "again.npz"]) == 0
    model, fitted = cn.load("model"), cn.read_vectors("fitted.npz").vectors
    np.testing.assert_allclose(cn.read_vectors("again.npz").vectors, fitted, atol=1e-3)
    np.testing.assert_allclose(model.transform(model.read_graph(trades, "item.csv")), fitted, atol=1e-3)
    with pytest.warns(cn.CanonodeWarning, match="unlike .* Its edges have no weights"):
        model.transform(model.read_graph(trades.drop(columns="paid"), "item.csv"))
    assert (model.read_graph(trades, "item.csv", weight=False).adjacency.data == 1).all()


def test_a_model_of_a_database_keeps_its_label_and_keys_out_of_the_guess():
    ids = np.arange(60)
    tables = {
        "books": pd.DataFrame({"id": ids, "genre_id": ids % 3, "by": ids % 7, "shop_id": ids % 5}),
        **{name: pd.DataFrame({"id": range(7)}) for name in ("genres", "people", "shops")},
    }
    graph = cn.read_database(tables, label="books.genre_id", keys={"books.by": "people.id"})
    Path("folder").mkdir()
    for name, table in tables.items():
        table.to_csv(f"folder/{name}.csv", index=False)
    again = cn.GraphCCA(random_state=0).fit(graph).read_graph("folder")
    assert again.adjacency.shape == graph.adjacency.shape
    assert (again.adjacency != graph.adjacency).nnz == 0


def test_a_database_may_lack_the_remembered_label_weights_and_ignored_table():
    ids = np.arange(60)
    books = pd.DataFrame({"id": ids, "genre": ids % 3, "shop_id": ids % 5, "paid": ids + 1, "note": ids % 2})
    shops = pd.DataFrame({"id": range(5)})
    tables = {"books": books, "shops": shops, "log": shops}
    graph = cn.read_database(tables, label="books.genre", weight="paid", ignore=["log", "books.note"])
    model = cn.GraphCCA(n_components=4, random_state=0).fit(graph)
    Path("folder").mkdir()
    books.drop(columns=["genre", "paid"]).to_csv("folder/books.csv", index=False)
    shops.to_csv("folder/shops.csv", index=False)
    today = model.read_graph("folder")
    assert today.labels is None
    assert today.columns is None
    assert (today.adjacency != graph.adjacency.sign()).nnz == 0
    with pytest.raises(cn.InputError, match="is no column"):
        model.read_graph("folder", label="books.genre")


def test_remembered_options_give_way_to_an_object_that_has_no_place_for_them(trades):
    network = nx.from_pandas_edgelist(trades.query("buyer != item"), "buyer", "item", "paid")
    graph = cn.read_graph(network, weight="paid")
    model = cn.GraphCCA(n_components=4, random_state=0).fit(graph)
    assert (model.read_graph(graph.adjacency).adjacency != graph.adjacency).nnz == 0
    model.fit(cn.read_graph(trades, source="buyer", target="item", bipartite=True))
    assert model.read_graph(network).sides is None
    with pytest.raises(cn.InputError, match="Drop --bipartite"):
        model.read_graph(network, bipartite=True)


def test_a_model_remembers_that_the_ids_were_in_the_index(trades):
    items = pd.read_csv("item.csv").drop(columns="id").set_axis(np.arange(1, 60))
    graph = cn.read_graph(trades, items, source="buyer", target="item", node_id="index")
    model = cn.GraphCCA(n_components=4, random_state=0).fit(graph)
    assert model.read_graph(trades, items).columns == graph.columns


def test_a_model_in_the_home_folder_opens_and_can_be_aligned_to(days, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = cn.GraphCCA(n_components=4, random_state=0).fit(days[0])
    model.save("~/model")
    assert cn.load("~/model").space_ == model.space_
    assert cn.GraphCCA(random_state=0).fit(days[1], align_to="~/model").space_ == model.space_


def test_a_graph_that_is_unlike_the_fitted_one_gets_a_warning_with_the_numbers(days):
    yesterday, today = days
    model = cn.GraphCCA(n_components=8, random_state=0).fit(
        replace(yesterday, adjacency=5 * yesterday.adjacency)
    )
    with warnings.catch_warnings(action="error"):
        model.transform(replace(today, adjacency=5 * today.adjacency))
    with pytest.warns(cn.CanonodeWarning, match="median weight is 500, and that was 5. Use the same unit"):
        model.transform(replace(today, adjacency=500 * today.adjacency))
    new = today.adjacency.toarray()
    new[40:, 40:] = 0
    cn.prepare(cn.Graph.from_arrays(5 * new, today.features), to="store")
    with pytest.warns(cn.CanonodeWarning, match="Give all the edges, not only the new ones"):
        cn.embed_to("store", "new.npz", model)


def test_only_nodes_below_the_mean_cosine_are_said_to_have_moved():
    report = cn.Alignment(n_nodes=9, n_shared=8, agreement=0.97, moved={"a": 0.5, "b": 0.99})
    assert str(report).endswith("moved most are 'a' (0.50).")
    assert str(replace(report, moved={"b": 0.99})).endswith("a mean cosine of 0.97.")
