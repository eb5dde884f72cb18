import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import canonode as cn
from canonode.files.model_file import read_model, write_model
from canonode.methods.recommender import lessons, products

N_GENRES = 8


def tastes(n_users=240, n_items=240, each=12, seed=0):
    """Users and items share their ids. Each user takes items of one genre, some of which are popular."""
    rng = np.random.default_rng(seed)
    users = np.arange(n_users).repeat(each)
    places = (n_items // N_GENRES * rng.random(len(users)) ** 1.5).astype(int)
    return pd.DataFrame({"user": users, "item": places * N_GENRES + users % N_GENRES}).drop_duplicates()


def fit(graph, seed=0):
    return cn.Recommender(random_state=seed).fit(graph)


@pytest.fixture(scope="module")
def shop():
    """The users 1000 and 1001 and the items from 240 on have no edges. Only the user 1001 has no columns."""
    genres = [f"genre {n % N_GENRES}" for n in range(248)]
    items = pd.DataFrame({"item": range(248), "genre": genres})
    users = pd.DataFrame({"user": [*range(240), 1000, 1001], "likes": [*genres[:240], "genre 3", None]})
    return cn.read_graph(tastes(), nodes=[users, items], bipartite=True)


@pytest.fixture(scope="module")
def graphs(shop, planted):
    return {"two kinds": shop, "one kind": planted(signal=0.8)}


@pytest.fixture(scope="module")
def models(graphs):
    return {name: fit(graph) for name, graph in graphs.items()}


@pytest.fixture(params=["two kinds", "one kind"])
def fitted(request, graphs, models):
    return graphs[request.param], models[request.param]


def rows_of(graph, table, role):
    sides = graph.sides if graph.sides is not None else [None] * graph.n_nodes
    place = {key: row for row, key in enumerate(zip(graph.ids.tolist(), sides, strict=True))}
    column = "side" if role == "id" else f"{role}_side"
    return np.array([place[row[role], row.get(column)] for row in table.to_pylist()])


@pytest.mark.parametrize("k", [3, 10**6])
def test_a_suggestion_is_never_the_node_a_neighbour_or_of_its_side(fitted, k):
    graph, model = fitted
    table = model.recommend(k, node=graph.ids[:40] if k > 3 else None)
    one, other = rows_of(graph, table, "id"), rows_of(graph, table, "suggestion")
    allowed = (graph.adjacency.toarray() == 0) & ~np.eye(graph.n_nodes, dtype=bool)
    if graph.sides is not None:
        allowed &= graph.sides[:, None] != graph.sides
    assert allowed[one, other].all()
    assert len(set(zip(one, other, strict=True))) == len(table)
    asked, counts = np.unique(one, return_counts=True)
    np.testing.assert_array_equal(counts, allowed[asked].sum(1).clip(max=k))
    assert k > 3 or len(asked) == graph.n_nodes
    assert (np.diff(table["score"].to_numpy())[table["rank"].to_numpy()[1:] > 1] <= 0).all()


def test_a_pair_has_one_score_however_it_is_asked_for(fitted):
    graph, model = fitted
    table = model.recommend(5).to_pandas()
    ends = table["id"].to_numpy(), table["suggestion"].to_numpy()
    if graph.sides is None:
        np.testing.assert_allclose(model.score_pairs(*ends[::-1]), table["score"], rtol=1e-3)
    else:
        ends = np.where(table["side"] == "user", ends, ends[::-1])
    np.testing.assert_allclose(model.score_pairs(*ends), table["score"], rtol=1e-3)
    alone = model.recommend(5, node=17).to_pandas()
    assert alone["suggestion"].tolist() == table[table["id"] == 17]["suggestion"].tolist()
    assert model.score_pairs([], []).shape == (0,)


def test_a_saved_model_gives_the_same_answers(fitted, tmp_path):
    graph, model = fitted
    model.save(tmp_path / "model")
    show = () if graph.columns is None else "genre"
    for copy in (cn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.recommend(show=show).equals(model.recommend(show=show), check_metadata=True)
        assert (copy.quality_, copy.summary_, copy.notes_) == (model.quality_, model.summary_, model.notes_)
        assert copy.get_params() == model.get_params()


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["edges"]["columns"].__setitem__(0, 10**6),
        lambda state: state["alike"]["columns"].__setitem__(0, -5),
        lambda state: state.update(directions=state["directions"][:5]),
        lambda state: state.update(coordinates=state["coordinates"][:5]),
        lambda state: state.update(columns=state["columns"][:50]),
        lambda state: state["ranker"]["layers"].pop(),
        lambda state: state["ranker"]["names"].append("unheard of"),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused(models, damage, tmp_path):
    models["two kinds"].save(path := tmp_path / "model")
    damage(state := read_model(path))
    write_model(path, state)
    with pytest.raises(cn.InputError, match=str(path)):
        cn.load(path)


def test_the_seed_decides_the_answers_and_neither_labels_nor_torchs_modes_do(graphs, models, capfd):
    graph, state = graphs["one kind"], torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"), warnings.catch_warnings(action="error"):
        table = fit(replace(graph, labels=None)).recommend()
    assert table.equals(models["one kind"].recommend())
    assert not table.equals(fit(graph, seed=1).recommend())
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")


def test_it_finds_unseen_links_and_says_so_beforehand():
    train, test = cn.hold_out(cn.read_graph(tastes(), bipartite=True), 0.1)
    model = fit(train)
    scores, foretold = model.evaluate(test).scores, model.quality_.scores
    assert scores["recommender"].recall > max(0.5, 3 * scores["popularity"].recall)
    assert foretold["recommender"].recall == pytest.approx(scores["recommender"].recall, abs=0.12)


@pytest.mark.parametrize("bipartite", [False, True])
def test_on_a_random_graph_the_recall_is_chance(bipartite):
    """Any hidden edge that reached a signal would be found far more often."""
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(800, size=(10_000, 2)), columns=["source", "target"])
    noise = pd.DataFrame({"target": range(800), "x": rng.normal(size=800), "y": rng.normal(size=800)})
    quality = fit(cn.read_graph(edges, nodes=noise, node_id="target", bipartite=bipartite)).quality_
    assert quality.n_nodes > 200
    for score in quality.scores.values():
        assert score.recall == pytest.approx(quality.k / 800, abs=0.0125)


def test_no_graded_edge_is_visible_or_an_example(planted, monkeypatch):
    graph, examples, graded = planted(), set(), []
    signals, measure = lessons.Evidence.signals, lessons.measure_lists

    def seen_signals(evidence, rows, walked, pairs):
        if not graded:
            owners, others = pairs.nonzero()
            assert not evidence.choices.adjacency[rows[owners], others].any()
            examples.update(map(frozenset, zip(rows[owners], others, strict=True)))
        return signals(evidence, rows, walked, pairs)

    def seen_measure(choices, truth, *others):
        graded.extend(map(frozenset, zip(*truth.nonzero(), strict=True)))
        assert not choices.adjacency.multiply(truth).nnz
        return measure(choices, truth, *others)

    monkeypatch.setattr(lessons.Evidence, "signals", seen_signals)
    monkeypatch.setattr(lessons, "measure_lists", seen_measure)
    fit(graph)
    assert len(graded) > 100
    assert not examples.intersection(graded)


def test_a_node_without_edges_goes_by_its_columns_or_else_by_popularity(shop, models):
    model = models["two kinds"]
    assert {item % N_GENRES for item in model.recommend(node=1000)["suggestion"].to_pylist()} == {3}
    assert {user % N_GENRES for user in model.recommend(node=245)["suggestion"].to_pylist()} == {5}
    degrees = np.diff(shop.adjacency.indptr)[shop.sides == "item"]
    popular = np.argsort(-degrees, kind="stable")[:10].tolist()
    assert model.recommend(node=1001)["suggestion"].to_pylist() == popular


def test_a_new_item_is_suggested_to_the_users_that_it_suits(models):
    table = models["two kinds"].recommend(15, side="user").to_pandas()
    new = table[(table["suggestion"] >= 240) & (table["id"] < 240)]
    assert len(new) > 100
    assert (new["suggestion"] % N_GENRES == new["id"] % N_GENRES).all()


def test_heavy_edges_count_for_more_and_their_unit_does_not():
    """Each user rates one genre highly, and as many items of any genre poorly."""
    rng, liked = np.random.default_rng(0), tastes().assign(weight=5.0)
    others = liked.assign(
        item=(liked["item"] + rng.integers(1, N_GENRES, 240)[liked["user"]]) % 240, weight=1.0
    )
    ratings = pd.concat([liked, others])

    def share_liked(table):
        return np.mean(table["id"].to_numpy() % N_GENRES == table["suggestion"].to_numpy() % N_GENRES)

    weighted, scaled, plain = (
        fit(cn.read_graph(edges, bipartite=True)).recommend(5, side="user")
        for edges in (ratings, ratings.assign(weight=ratings["weight"] * 1024), ratings[["user", "item"]])
    )
    assert share_liked(weighted) > share_liked(plain) + 0.15
    assert weighted.equals(scaled)


def test_a_small_graph_gets_a_fixed_rule_and_a_note():
    cliques = np.kron(np.eye(3), np.ones((6, 6)))
    cliques[0, 1] = cliques[1, 0] = 0
    model = fit(cn.Graph.from_arrays(cliques))
    assert "fixed rule" in model.summary_
    assert "too small to learn from" in model.notes_[0]
    assert model.recommend(1, node=0)["suggestion"].to_pylist() == [1]
    assert model.quality_.scores["recommender"].recall == 1


def test_under_the_fixed_rule_a_node_that_nothing_is_known_of_comes_last():
    """The hub 0 is linked to 1, 2 and 3, and 1 to 4. The nodes 5 and 6 are a pair, and 7 is alone."""
    edges = np.zeros((8, 8))
    edges[0, 1:4] = edges[1, 4] = edges[5, 6] = 1
    model = fit(cn.Graph.from_arrays(edges))
    assert model.recommend(node=0)["suggestion"].to_pylist() == [4, 5, 6, 7]
    assert model.recommend(2, node=7)["suggestion"].to_pylist() == [0, 1]


def test_a_large_graph_that_teaches_nothing_is_not_called_small():
    (note,) = fit(cn.read_graph(pd.DataFrame({"source": 0, "target": range(1, 400)}))).notes_
    assert note.startswith("There is nothing to learn from")


def awkward_graphs():
    rng = np.random.default_rng(0)
    star = np.zeros((400, 400))
    star[0] = 1
    yield "no edges", np.zeros((5, 5)), None
    yield "no edges but features", np.zeros((5, 5)), rng.normal(size=(5, 2))
    yield "one edge", np.ones((2, 2)), None
    yield "a clique", np.ones((30, 30)), rng.normal(size=(30, 2))
    yield "a star", star, None
    yield "pairs", np.kron(np.eye(300), np.ones((2, 2))), None
    yield "extreme weights", (rng.random((80, 80)) < 0.1) * 10.0 ** rng.integers(-37, 38, (80, 80)), None
    yield "wide sparse features", np.eye(300, k=1), sparse.random_array((300, 900), density=0.002, rng=rng)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("arrays", [pytest.param(arrays, id=title) for title, *arrays in awkward_graphs()])
def test_awkward_graphs_give_full_lists_with_finite_scores(arrays, tmp_path):
    graph = cn.Graph.from_arrays(*arrays)
    fit(graph).save(tmp_path / "model")
    table = cn.load(tmp_path / "model").recommend(3)
    assert len(table) == (graph.n_nodes - 1 - np.diff(graph.adjacency.indptr)).clip(max=3).sum()
    assert np.isfinite(table["score"].to_numpy()).all()


def test_a_hub_adds_no_candidates(planted):
    n_nodes = 6000
    hub = sparse.coo_array((np.ones(n_nodes), (np.zeros(n_nodes, int), np.arange(n_nodes))), (n_nodes,) * 2)
    edges = cn.Graph.from_arrays(planted(n_nodes, features=False).adjacency + hub).adjacency
    evidence = lessons.Evidence.gather(lessons.Choices(edges, None), None, torch.Generator().manual_seed(0))
    rows = np.arange(1, 200)
    walked = evidence.walked(rows)
    assert np.diff(walked["shared"].indptr).max() < 300
    assert (
        np.diff(evidence.candidates(rows, walked, evidence.nearest_by_content(rows), 10).indptr).max() < 250
    )


def test_the_search_in_cells_finds_most_of_the_nearest(monkeypatch):
    rng, rows = np.random.default_rng(0), np.arange(2000)
    points = rng.normal(size=(20, 16))[rng.integers(20, size=2000)] + 0.3 * rng.normal(size=(2000, 16))
    units = torch.nn.functional.normalize(torch.from_numpy(points).float())
    choices = lessons.Choices(sparse.csr_array((2000, 2000), dtype=np.float32), None)
    exact = products.nearest_in_cells(units, rows, choices, 5)
    np.testing.assert_array_equal(np.sort(exact), np.sort((units @ units.T).topk(5).indices))
    monkeypatch.setattr(products, "_CELL_NODES", 25)
    monkeypatch.setattr(products, "_CELL_POOL", 400)
    rough = products.nearest_in_cells(units, rows, choices, 5)
    assert (rough[:, :, None] == exact[:, None]).any(2).mean() > 0.9


def test_mistakes_name_the_value_and_the_remedy(models):
    model = models["two kinds"]
    for call, message in [
        (lambda: model.recommend(node="1002"), r"no node with the id '1002'.*closest: '100"),
        (lambda: model.score_pairs([1], [1000]), "'1000' on the side 'item'"),
        (lambda: model.score_pairs([1, 2], [1]), "2 sources but 1 target"),
        (lambda: model.recommend(side="shop"), "no side 'shop'.*'user', 'item'"),
        (lambda: model.recommend(0), "k is 0"),
        (lambda: cn.Recommender(text_model=3).fit(None), "text_model is 3"),
    ]:
        with pytest.raises(cn.InputError, match=message):
            call()
    with pytest.raises(NotFittedError):
        clone(model).recommend()
