import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import canonode as cn
from canonode.answers import search
from canonode.answers.lookup import closest_ids
from canonode.errors import MissingExtraError
from canonode.vectors.vector_files import Vectors


def rows(table, *names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


@pytest.fixture
def named(on_a_circle):
    return Vectors(np.array(["007", "7", "-5", "Ada"], object), on_a_circle(0, 60, 20, 180))


def test_one_node_gets_its_neighbours_in_order(named):
    table = cn.similar(named, "007")
    assert table.column_names == ["id", "rank", "neighbour", "cosine"]
    assert rows(table, "id", "rank", "neighbour") == [("007", 1, "-5"), ("007", 2, "7"), ("007", 3, "Ada")]
    np.testing.assert_allclose(table["cosine"], np.cos(np.radians([20, 60, 180])), atol=1e-6)
    assert rows(cn.similar(named, [-5, 7], k=1), "id", "neighbour") == [("-5", "007"), ("7", "-5")]


def test_every_form_of_vectors_gives_one_answer_with_integer_ids(planted, tmp_path):
    graph, matrix = planted(40), np.random.default_rng(0).normal(size=(40, 5))
    cn.write_vectors(path := tmp_path / "v.parquet", graph, matrix)
    table = cn.similar(matrix, graph=graph, k=3)
    assert table.equals(cn.similar(path, k=3))
    assert table.equals(cn.similar(cn.read_vectors(path), k=3))
    assert table["id"].type == table["neighbour"].type == pa.int64()
    assert table[21:24].equals(cn.similar(path, "7", 3))


def test_a_data_frame_is_joined_by_its_ids_or_else_is_a_matrix(purchases):
    matrix = np.random.default_rng(0).normal(size=(6, 3))
    graph = cn.Graph.from_arrays(np.eye(6, k=1), ids=np.arange(1, 7))
    for vectors, nodes in [(matrix, graph), purchases]:
        frame, expected = cn.to_frame(nodes, vectors)[::-1], cn.suggest_links(vectors, nodes).to_pylist()
        for table in (frame, frame.reset_index(), pa.table(frame)):
            assert sorted(cn.suggest_links(table, nodes).to_pylist(), key=str) == sorted(expected, key=str)
    assert cn.similar(pd.DataFrame(matrix), graph=graph).equals(cn.similar(matrix, graph=graph))


def test_a_zero_vector_is_left_out_with_a_warning(named):
    named.vectors[1] = 0
    with pytest.warns(cn.CanonodeWarning, match="1 node whose vector is zero"):
        table = cn.similar(named)
    assert set(table["id"].to_pylist()) == set(table["neighbour"].to_pylist()) == {"007", "-5", "Ada"}


def test_sides_can_be_chosen_for_the_node_and_its_neighbours(purchases):
    matrix, graph = purchases

    def nearest(**options):
        table = cn.similar(matrix, 1, k=1, graph=graph, **options)
        return set(rows(table, "side", "neighbour_side", "neighbour"))

    assert nearest() == {("user", "user", 2), ("item", "item", 3)}
    assert nearest(side="User", among="item") == {("user", "item", 1)}
    assert nearest(side="item", among="both") == {("item", "user", 1)}
    with pytest.raises(cn.InputError, match=r"no side 'shop'.*--among.*'user'"):
        nearest(among="shop")
    with pytest.raises(cn.InputError, match="id '3' on the side 'user'"):
        cn.similar(matrix, 3, graph=graph, side="user")


def test_shown_columns_join_on_id_and_never_replace_ours(named):
    names = pa.table({"rank": ["captain", "cook", "ghost"], "id": ["-5", "007", "other"]})
    table = cn.similar(named, "007", k=2, nodes=names, show="rank")
    assert rows(table, "rank", "rank (2)", "neighbour_rank (2)") == [
        (1, "cook", "captain"),
        (2, "cook", None),
    ]


def test_each_side_can_bring_its_own_names(purchases):
    matrix, graph = purchases
    users = pa.table({"user": [2, 1], "name": ["Bo", "Ada"]})
    items = pa.table({"item": [1, 2, 3], "name": ["tea", "jam", "pie"]})
    table = cn.suggest_links(matrix, graph, node=1, side="user", nodes=[users, items], show="name")
    assert rows(table, "name", "suggestion_name") == [("Ada", "jam"), ("Ada", "pie")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": "ada"}, "id 'ada'. The closest: 'Ada'"),
        ({"node": "zzz"}, "Ids look like '007'"),
        ({"k": 0}, "k is 0"),
        ({"exact": "yes"}, "exact is 'yes'"),
        ({"side": "user"}, "no sides"),
        ({"show": "name"}, "no node table"),
        ({"nodes": pa.table({"id": ["7"], "name": ["x"]})}, "--show"),
        ({"nodes": pa.table({"id": ["7"], "name": ["x"]}), "show": "title"}, "no column 'title'"),
        ({"nodes": pa.table({"id": ["x"], "name": ["y"]}), "show": "name"}, "matches a node.*column 'id'"),
        ({"vectors": np.eye(3)}, "graph="),
        ({"vectors": np.eye(3), "graph": cn.Graph.from_arrays(np.ones((2, 2)))}, "2 ids"),
        ({"vectors": Vectors(np.arange(2), np.full((2, 2), np.nan, np.float32))}, "holds nan"),
    ],
)
def test_bad_questions_are_refused(named, options, message):
    with pytest.raises(cn.InputError, match=message):
        cn.similar(**{"vectors": named, **options})


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("usr_31415", "user_31415"), ("USER_271", "user_271"), ("0042", "42"), ("lovelace", "Ada Lovelace")],
)
def test_the_meant_id_comes_first_among_many(typed, meant):
    known = pa.array([*(f"user_{n}" for n in range(40_000)), *map(str, range(5000)), "Ada Lovelace"])
    assert closest_ids(typed, known)[0] == meant


def test_bipartite_suggestions_cross_the_sides(purchases):
    table = cn.suggest_links(*purchases)
    assert set(rows(table, "side", "id", "suggestion_side", "suggestion")) == {
        *(("user", user, "item", item) for user, item in [(1, 2), (1, 3), (2, 1)]),
        *(("item", item, "user", user) for user, item in [(1, 2), (1, 3), (2, 1)]),
    }


def test_vectors_without_sides_get_them_from_the_graph_if_that_is_clear(purchases, on_a_circle):
    graph = cn.read_graph(pa.table({"user": ["a", "b"], "item": ["x", "y"]}), bipartite=True)
    vectors = Vectors(np.array(list("xaby"), object), on_a_circle(50, 0, 1, 90))
    assert rows(cn.suggest_links(vectors, graph, node="a"), "suggestion") == [("y",)]
    with pytest.raises(cn.InputError, match="on both sides"):
        cn.suggest_links(Vectors(np.arange(1, 4), on_a_circle(0, 1, 2)), purchases[1])


def test_a_graph_that_differs_from_the_vectors_is_told_or_refused(named, purchases):
    graph = cn.read_graph(pa.table({"source": ["007", "007"], "target": ["-5", "new"]}))
    with pytest.warns(cn.CanonodeWarning, match="1 node of the graph without a vector, such as 'new'"):
        assert cn.suggest_links(named, graph, node="007")["suggestion"].to_pylist() == ["7", "Ada"]
    with pytest.raises(cn.InputError, match="No id of the graph"):
        cn.suggest_links(named, cn.Graph.from_arrays(np.ones((2, 2))))
    matrix, two_sided = purchases
    with pytest.raises(cn.InputError, match="--bipartite"):
        cn.suggest_links(Vectors(two_sided.ids, matrix, two_sided.sides), graph)


@pytest.fixture
def large(monkeypatch):
    """A graph that counts as large. Each node links to its 5 nearest, and node 0 to nearly all."""
    monkeypatch.setattr(search, "_MOST_EXACT_ROWS", 100)
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1000, 16))
    near = cn.similar(Vectors(np.arange(1000), matrix), k=5, exact=True)
    ends = np.append(near["id"], np.zeros(990, int)), np.append(near["neighbour"], np.arange(990))
    return matrix, cn.Graph.from_arrays(sparse.coo_array((np.ones(5990), ends), shape=(1000, 1000)))


def test_a_large_search_is_approximate_says_so_and_finds_nearly_all(large):
    matrix, graph = large
    with pytest.warns(cn.CanonodeWarning, match="approximate index"):
        table = cn.suggest_links(matrix, graph)
    exact = cn.suggest_links(matrix, graph, exact=True)
    assert [t.schema.metadata[b"canonode.search"] for t in (table, exact)] == [b"approximate", b"exact"]
    assert table["id"].equals(exact["id"])
    found = rows(table, "id", "suggestion", "cosine")
    assert len(set(found) & set(rows(exact, "id", "suggestion", "cosine"))) > 0.97 * len(exact)
    near, true = (
        set(rows(cn.similar(matrix, graph=graph, exact=e), "id", "neighbour")) for e in (False, True)
    )
    assert len(near & true) > 0.97 * len(true)
    assert not any(a == b or graph.adjacency[a, b] for a, b, _ in found[::7] + found[:10])


@pytest.mark.filterwarnings("error")
def test_one_node_is_searched_exactly_unless_told_otherwise(large, named):
    matrix, graph = large
    assert cn.similar(matrix, 3, graph=graph).schema.metadata[b"canonode.search"] == b"exact"
    for node in ("7", None):
        assert cn.similar(named, node, exact=False).equals(cn.similar(named, node))


def test_without_the_index_the_search_is_exact_while_that_is_tolerable(large, monkeypatch):
    matrix, graph = large
    monkeypatch.setattr(search, "find_spec", lambda name: None)
    with pytest.warns(cn.CanonodeWarning, match="pip install usearch"):
        assert cn.similar(matrix, graph=graph).equals(cn.similar(matrix, graph=graph, exact=True))
    with pytest.raises(MissingExtraError, match="pip install usearch"):
        cn.similar(matrix, graph=graph, exact=False)
    monkeypatch.setattr(search, "_PRODUCTS_A_SECOND", 1000)
    with pytest.raises(MissingExtraError, match=r"--exact.*minutes.*pip install usearch"):
        cn.similar(matrix, graph=graph)


def test_an_id_may_be_an_array_without_dimensions(on_a_circle):
    nodes = Vectors(np.arange(3), on_a_circle(0, 10, 90), None)
    assert cn.similar(nodes, np.array(1), k=1) == cn.similar(nodes, 1, k=1)


def test_query_vectors_get_their_nearest_nodes(named, on_a_circle):
    queries = on_a_circle(55, 170)
    table = cn.similar(named, vector=queries, k=2)
    assert table.column_names == ["query", "rank", "neighbour", "cosine"]
    assert rows(table, "query", "neighbour") == [(0, "7"), (0, "-5"), (1, "Ada"), (1, "7")]
    np.testing.assert_allclose(table["cosine"], np.cos(np.radians([5, 35, 10, 110])), atol=1e-6)
    assert cn.similar(named, vector=queries[0].tolist(), k=2).equals(table[:2])
    with_ids = cn.similar(named, vector=Vectors(np.array(["x", "y"], object), queries), k=1)
    assert rows(with_ids, "query", "neighbour") == [("x", "7"), ("y", "Ada")]


def test_a_query_vector_can_keep_to_one_side(named):
    sided = named._replace(sides=np.array(["user", "item", "user", "item"], object))
    titles = pd.DataFrame({"id": ["007", "7", "-5", "Ada"], "title": list("abcd")})
    assert rows(cn.similar(sided, vector=named.vectors[0], k=2), "neighbour") == [("007",), ("-5",)]
    assert rows(cn.similar(sided, vector=named.vectors[0], side="item"), "neighbour") == [("7",), ("Ada",)]
    table = cn.similar(named, vector=named.vectors[1], k=1, nodes=titles, show="title")
    assert rows(table, "neighbour", "neighbour_title") == [("7", "b")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vector": np.ones(77)}, r"shape \(1, 77\)"),
        ({"vector": [1, np.nan]}, "vector holds nan"),
        ({"vector": []}, "vector"),
        ({"vector": [1, 0], "node": "7"}, "Both the id '7'"),
    ],
)
def test_a_bad_query_vector_is_refused(named, options, message):
    with pytest.raises(cn.InputError, match=message):
        cn.similar(named, **options)
