import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import canonode as cn
from canonode.graph.record import listed_edges

SHOP = """
CREATE TABLE people (id INTEGER PRIMARY KEY, town TEXT, boss INTEGER REFERENCES people (id));
CREATE TABLE "o""dd name" (a TEXT, b INTEGER, size REAL, PRIMARY KEY (a, b));
CREATE TABLE deals (
    id INTEGER PRIMARY KEY, buyer INTEGER REFERENCES people (id), seller INTEGER REFERENCES people (id),
    a TEXT, b INTEGER, FOREIGN KEY (a, b) REFERENCES "o""dd name" (a, b)
);
INSERT INTO people VALUES (1, 'Oslo', NULL);
INSERT INTO people VALUES (2, 'Lima', 1), (10, 'Oslo', 1);
INSERT INTO "o""dd name" VALUES ('x', 1, 0.5), ('x', 2, 1.5);
INSERT INTO deals VALUES (1, 2, 10, 'x', 2), (2, 1, NULL, NULL, NULL);
"""
ODD = 'o"dd name'


def sqlite_file(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def links(graph):
    nodes = [f"{side}:{node}" for side, node in zip(graph.sides, graph.ids, strict=True)]
    return {f"{nodes[i]} {nodes[j]}" for i, j in zip(*graph.adjacency.nonzero(), strict=True) if i < j}


def frames(**tables):
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


@pytest.fixture
def library():
    return frames(
        books={"book_id": [1, 2, 3], "pages": [100, 200, 300], "category_id": [1, 1, 2]},
        categories={"id": [1, 2], "shelf": [3, 1]},
        readers={"id": [1, 2]},
        loans={
            "reader_id": [1, 1, 2],
            "book_id": [1, 2, 2],
            "days": [2, 4, 9],
            "note": ["late", None, "wet"],
        },
    )


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_declared_keys_of_every_shape_make_the_edges_and_nothing_is_written(tmp_path, engine):
    path = tmp_path / "shop ?#.db".replace("?", "?" * (engine == "sqlite"))
    if engine == "sqlite":
        sqlite_file(path, SHOP)
    else:
        with duckdb.connect(path) as database:
            database.execute(SHOP)
    before = path.read_bytes()
    graph = cn.read_database(path)
    assert links(graph) == {
        *("people:1 people:2", "people:1 people:10"),
        *("deals:1 people:2", "deals:1 people:10", "deals:2 people:1", f"deals:1 {ODD}:x|2"),
    }
    assert graph.columns.to_pydict() == {
        f"{ODD}.size": [None, None, 0.5, 1.5, None, None, None],
        "people.town": [None] * 4 + ["Oslo", "Lima", "Oslo"],
    }
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    assert links(cn.read_graph(path)) == links(graph)


def test_keys_are_guessed_from_names_and_never_from_bare_numbers(library):
    graph = cn.read_database(library)
    assert links(graph) == {
        *("books:1 categories:1", "books:2 categories:1", "books:3 categories:2"),
        *("books:1 readers:1", "books:2 readers:1", "books:2 readers:2"),
    }
    assert len(graph.notes) == 3
    assert "Guessed that books.category_id points to categories.id." in graph.notes


def test_each_foreign_key_and_edge_table_is_a_relation_that_keeps_its_columns(library):
    edges = listed_edges(cn.read_database(library))
    assert edges.relation_names == ("books.category_id", "loans")
    loans = edges.take(np.flatnonzero(edges.relations == 1))
    assert loans.columns["loans.days"].to_pylist() == library["loans"]["days"].tolist()
    assert edges.columns["loans.days"].null_count == len(edges) - len(loans)


def test_a_folder_saved_in_any_way_and_order_gives_the_graph_of_its_frames(library, tmp_path):
    library["books"][::-1].to_csv(tmp_path / "books.csv", sep=";", index=False, encoding="utf-16")
    library["categories"].to_parquet(tmp_path / "categories.parquet")
    library["readers"].to_csv(tmp_path / "readers.csv.gz", index=False)
    library["loans"].astype({"book_id": float}).to_csv(tmp_path / "loans.tsv", sep="\t", index=False)
    (tmp_path / "README.txt").write_text("Not a table.")
    graph, expected = cn.read_database(tmp_path), cn.read_database(library)
    assert links(graph) == links(expected)
    np.testing.assert_allclose(*(cn.embed(one, random_state=0) for one in (graph, expected)), atol=1e-4)


def test_text_codes_are_matched_by_their_values_and_two_matches_are_refused():
    codes = ["OSL", "LIM", "NRT"]
    tables = frames(airports={"iata": codes}, flights={"from": codes, "to": codes[1:] + codes[:1]})
    tables["flights"] = pd.concat([tables["flights"]] * 2)
    assert len(links(cn.read_database(tables))) == 3
    tables["lounges"] = pd.DataFrame({"id": [*codes, "ARN", "CPH"]})
    tables["airports"] = pd.DataFrame({"iata": [*codes, "HEL"]})
    with pytest.raises(cn.InputError, match=r"'from' could point to 'airports.iata', 'lounges.id'.*--key"):
        cn.read_database(tables)
    keys = {"flights.from": "airports.iata", "FLIGHTS.to": "airports.iata"}
    assert set(cn.read_database(tables, keys=keys).sides) == {"airports"}


def test_an_id_without_a_table_is_a_kind_of_node():
    tables = frames(
        movies={"movieId": [1, 2]},
        ratings={"userId": [1, 2], "movieId": [1, 1]},
        tags={"userId": [3], "movieId": [2]},
    )
    assert links(cn.read_database(tables)) == {"movies:1 user:1", "movies:1 user:2", "movies:2 user:3"}


def test_rows_that_point_nowhere_are_noted(library):
    library["loans"]["book_id"] = [1, 2, 77]
    graph = cn.read_database(library)
    assert graph.n_edges == 5
    assert any("points to no row of 'books' in 1 row, such as '77'" in note for note in graph.notes)


def test_a_label_that_is_a_foreign_key_reaches_neither_edges_nor_columns(library):
    graph = cn.read_database(library, label="books.category_id")
    assert graph.classes[graph.labels[:3]].tolist() == [1, 1, 2]
    assert graph.labels[3:].tolist() == [-1, -1]
    library["books"]["category_id"] = [2, 1, 1]
    other = cn.read_database(library, label="category_id")
    np.testing.assert_array_equal(cn.embed(other, random_state=0), cn.embed(graph, random_state=0))


def test_tables_and_columns_can_be_ignored(library):
    graph = cn.read_database(library, ignore=["Readers", "books.pages", "loans"])
    assert set(graph.sides) == {"books", "categories"}
    assert graph.columns.column_names == ["categories.shelf"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"label": "books.colour"}, r"'books.colour' in --label .* is no column.*'books.pages'"),
        ({}, {"label": "id"}, r"could be several columns.*'categories.id', 'readers.id'"),
        ({}, {"ignore": ["loans", "categories"]}, r"Found no relation .*--key"),
        ({"readers": {"id": [1, 2, 1]}}, {}, r"'readers': the key 'id' has '1' in several rows"),
        ({"readers": {"id": [1, 2, None]}}, {}, r"'readers', row 2: the key 'id' is blank"),
        ({"Books": {"id": [1]}}, {}, "have the same name"),
    ],
)
def test_what_cannot_be_understood_is_refused(library, change, options, message):
    with pytest.raises(cn.InputError, match=message):
        cn.read_database(library | frames(**change), **options)


def test_a_locked_damaged_or_empty_file_is_refused(tmp_path):
    path = sqlite_file(tmp_path / "shop.db", SHOP)
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(cn.InputError, match=r"shop.db: database is locked. Close the program"):
            cn.read_database(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(cn.InputError, match=r"shop.db: .*malformed. Restore"):
        cn.read_database(path)
    with pytest.raises(cn.InputError, match="has no table with any rows"):
        cn.read_database(sqlite_file(tmp_path / "empty.db", "CREATE TABLE a (b)"))
    with pytest.raises(cn.InputError, match=r"absent.db: No such file"):
        cn.read_database(tmp_path / "absent.db")


def test_options_of_the_other_kind_of_input_are_refused(tmp_path, write):
    with pytest.raises(cn.InputError, match=r"is a database.*Drop --source"):
        cn.read_graph(sqlite_file(tmp_path / "shop.db", SHOP), source=0)
    with pytest.raises(cn.InputError, match=r"--key .* is for a database"):
        cn.read_graph(write("a,b\nb,c\n"), keys={"a.b": "c.d"})


def test_amounts_that_are_named_like_a_table_are_no_keys():
    tables = frames(
        movies={"id": [1, 2], "rating": [2, 1], "number_of_ratings": [1, 2]},
        ratings={"id": [1, 2, 3], "movie_id": [1, 2, 2], "rating": [3, 1, 2]},
    )
    assert links(cn.read_database(tables)) == {
        "movies:1 ratings:1",
        "movies:2 ratings:2",
        "movies:2 ratings:3",
    }


def test_id_is_the_key_beside_other_unique_columns_and_a_counter_is_none():
    tables = frames(
        orders={"order_number": [2, 1], "id": [1, 2]},
        products={"id": [7]},
        order_items={"order_id": [1, 1], "order_item_id": [1, 1], "product_id": [7, 7]},
    )
    assert links(cn.read_database(tables)) == {"orders:1 products:7"}


def test_people_their_friends_and_a_frames_index_are_found():
    tables = frames(friendships={"person_id": ["ann", "ann"], "friend_id": ["bob", "cy"]})
    tables["people"] = pd.DataFrame({"age": [30, 40, 50]}, index=["ann", "bob", "cy"])
    assert links(cn.read_database(tables)) == {"people:ann people:bob", "people:ann people:cy"}


def test_row_numbers_do_not_become_features(library, tmp_path):
    library["loans"] = pd.DataFrame({"reader_id": 1, "book_id": 1, "days": [2, 4, 2, 4, "about 9"]})
    for name, table in library.items():
        table.to_csv(tmp_path / f"{name}.csv")
    graph = cn.read_database(tmp_path)
    assert not any("column 0" in name for name in graph.columns.column_names)
    assert listed_edges(graph).columns.column_names == ["loans.days"]


def test_naming_a_key_keeps_its_foreign_key(tmp_path):
    script = "CREATE TABLE a (id PRIMARY KEY); CREATE TABLE p (a REFERENCES a);"
    script += "INSERT INTO a VALUES (5), (6); INSERT INTO p VALUES (6);"
    graph = cn.read_database(sqlite_file(tmp_path / "one.db", script), keys={"p.a": "p.a"})
    assert links(graph) == {"a:6 p:6"}
