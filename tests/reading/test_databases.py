import os
import sqlite3
from contextlib import closing
from itertools import combinations

import duckdb
import numpy as np
import pandas as pd
import pytest

import canonode as cn
from canonode.graph.record import listed_edges
from canonode.pipeline.estimating import estimate
from canonode.reading.database import catalogue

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
    assert links(cn.read_database(tables)) == {
        f"airports:{a} airports:{b}" for a, b in combinations(sorted(codes), 2)
    }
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
    # The users come first, as they do in the edges.
    assert links(cn.read_database(tables)) == {"user:1 movies:1", "user:2 movies:1", "user:3 movies:2"}


def test_rows_that_point_nowhere_are_noted(library):
    library["loans"]["book_id"] = [1, 2, 77]
    graph = cn.read_database(library)
    assert graph.n_edges == 5
    assert any("points to no row of 'books' in 1 row, such as '77'" in note for note in graph.notes)


def test_a_label_that_is_a_foreign_key_reaches_neither_edges_nor_columns(library):
    graph = cn.read_database(library, label="books.category_id")
    assert graph.classes[graph.labels[graph.sides == "books"]].tolist() == [1, 1, 2]
    assert graph.labels[graph.sides != "books"].tolist() == [-1, -1]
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
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(cn.InputError, match=r"shop.db: the file is cut short. Restore"):
        cn.read_database(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(cn.InputError, match=r"shop.db: .*malformed. Restore"):
        cn.read_database(path)
    with pytest.raises(cn.InputError, match="has no table with any rows"):
        cn.read_database(sqlite_file(tmp_path / "empty.db", "CREATE TABLE a (b)"))
    with pytest.raises(cn.InputError, match=r"absent.db: No such file"):
        cn.read_database(tmp_path / "absent.db")
    with pytest.raises(cn.InputError, match=r"new.db is empty"):
        cn.read_database(sqlite_file(tmp_path / "new.db", ""))


STAFF_IN_WAL = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE staff (id INTEGER PRIMARY KEY, boss REFERENCES staff);
    INSERT INTO staff VALUES (1, NULL), (2, 1);
"""


def test_a_wal_database_is_read_whole_and_gets_no_files_beside_it(tmp_path):
    path = sqlite_file(tmp_path / "staff.db", STAFF_IN_WAL)
    assert cn.read_graph(path).n_nodes == 2
    assert list(tmp_path.iterdir()) == [path]
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("INSERT INTO staff VALUES (3, 1)")
        assert cn.read_graph(path).n_nodes == 3


def test_a_wal_database_that_changes_while_it_is_read_is_refused(tmp_path, monkeypatch):
    path, read = sqlite_file(tmp_path / "staff.db", STAFF_IN_WAL), catalogue._sqlite_table
    os.utime(path, (0, 0))

    def write_and_read(*arguments):
        sqlite_file(path, "INSERT INTO staff VALUES (3, 1)")
        return read(*arguments)

    monkeypatch.setattr(catalogue, "_sqlite_table", write_and_read)
    with pytest.raises(cn.InputError, match=r"changed while it was read.*Close the program"):
        cn.read_database(path)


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


@pytest.fixture
def flights(tmp_path):
    """No headers, and each route has the code and the number of its airline and of both airports."""
    rng = np.random.default_rng(0)
    codes = ["NAN", *(f"P{letter}X" for letter in "ABCDEFGHIJKLMNOPQRS")]
    airports = [(at + 1, f"Airport {code}", code, at / 7) for at, code in enumerate([*codes, r"\N", r"\N"])]
    # Codes of airlines are used again, so they alone could not tell the row.
    airlines = [(at + 1, f"Line {at}", f"L{at % 6}") for at in range(12)]
    routes = [
        (f"L{line}", line + 1, codes[start], start + 1, codes[end], end + 1, stops + 1)
        for line, start, end, stops in rng.integers([6, 20, 20, 3], size=(90, 4))
    ]
    for name, rows in {"airports": airports, "airlines": airlines, "routes": routes}.items():
        pd.DataFrame(rows).to_csv(tmp_path / f"{name}.dat", header=False, index=False)
    return tmp_path, pd.DataFrame(routes)


@pytest.mark.parametrize("keys", [{}, {"routes.3": "airports.0"}, {"routes.2": "airports.2"}])
def test_without_headers_numbers_join_where_codes_beside_them_agree(flights, keys):
    folder, routes = flights
    graph = cn.read_database(folder, keys=keys)
    assert links(graph) == {
        f"{kind}:{node} routes:{row + 1}"
        for kind, column in (("airlines", 1), ("airports", 3), ("airports", 5))
        for row, node in enumerate(routes[column])
    }
    assert len(listed_edges(graph).relation_names) == 3
    assert [name for name in graph.columns.column_names if "routes" in name] == ["routes.column 6"]
    assert "Guessed that routes.column 5 points to airports.column 0." in graph.notes


def test_without_headers_codes_join_alone_but_numbers_do_not(flights):
    folder, routes = flights
    routes[[2, 4]].to_csv(folder / "routes.dat", header=False, index=False)
    pairs = {(min(pair), max(pair)) for pair in routes[[3, 5]].to_numpy().tolist()}
    expected = {f"airports:{a} airports:{b}" for a, b in pairs if a != b}
    assert links(cn.read_graph(folder, header=False)) == expected
    routes[[1, 3, 5]].to_csv(folder / "routes.dat", header=False, index=False)
    with pytest.raises(cn.InputError, match="Found no relation"):
        cn.read_database(folder)


def test_openflights(real_data):
    folder = real_data / "relational" / "openflights"
    assert listed_edges(cn.read_graph(folder)).relation_names == tuple(
        f"routes.column {i}" for i in (1, 3, 5)
    )
    with pytest.raises(cn.InputError, match=r"airlines.dat and .*airports.dat seem to list different things"):
        cn.read_graph(
            folder / "routes.dat",
            [folder / "airports.dat", folder / "airlines.dat"],
            source=3,
            target=5,
            gaps="",
        )


def test_node_tables_of_different_things_are_not_joined_unless_their_ids_are_named(flights):
    folder, _ = flights
    arguments = {"nodes": [folder / "airports.dat", folder / "airlines.dat"], "source": 3, "target": 5}
    with pytest.raises(cn.InputError, match=r"describes column 1 of the edges.*as a database.*--node-id"):
        cn.read_graph(folder / "routes.dat", **arguments)
    assert cn.read_graph(folder / "routes.dat", node_id=0, **arguments).columns.num_columns == 5


def test_node_tables_are_told_apart_by_their_names_or_their_ids(write):
    def read(**tables):
        files = [
            write(f"{header},{name}\n" + "".join(f"{i},{i % 7}.5\n" for i in ids), f"{name}.csv")
            for name, (header, ids) in tables.items()
        ]
        return cn.read_graph([(i, i + 1) for i in range(1, 100)], files).columns.column_names

    nodes, some, overlapping = range(1, 131), range(1, 60), [*range(50, 101), *range(200, 250)]
    with pytest.raises(cn.InputError, match=r"headed 'user_id' and 'movie_id'.*--bipartite"):
        read(users=("user_id", nodes), movies=("movie_id", some))
    with pytest.raises(cn.InputError, match="lacks 49% of the edges' ends, and 50% of its ids are its alone"):
        read(ports=("id", nodes), lines=("id", overlapping))
    for ordinary in (
        {"users": ("user_id", nodes), "customers": ("customer_id", some)},
        {"users": ("user_id", nodes), "scores": ("user_id", overlapping)},
        {"users": ("id", range(1, 101)), "scores": ("id", overlapping)},
        {"users": ("node_id", nodes), "scores": ("node_id", overlapping)},
        {"users": ("id", nodes), "labels": ("id", overlapping)},
        {"employees": ("employee_id", nodes), "managers": ("manager_id", some)},
        {"pages": ("page_id", nodes), "labels": ("doc_id", some)},
        {"cities": ("city_id", some), "towns": ("town_id", range(60, 131))},
    ):
        assert read(**ordinary) == list(ordinary)


def test_a_further_column_of_the_same_nodes_does_not_set_their_table_apart(write):
    edges = "source,target,added_by_user_id\n" + "".join(f"{i},{i + 1},{100 - i}\n" for i in range(100))
    files = [
        write(f"id,{name}\n" + "".join(f"{i},{i % 7}.5\n" for i in range(n_rows)), f"{name}.csv")
        for name, n_rows in (("users", 70), ("scores", 101))
    ]
    assert cn.read_graph(write(edges, "edges.csv"), files).columns.column_names == ["users", "scores"]


@pytest.fixture
def films(tmp_path):
    tables = frames(
        films={"id": [1, 2], "at": [7, 8]},
        ratings={
            "user_id": [1, 2],
            "film_id": [1, 1],
            "stars": [4, -2],
            "at": ["1970-01-02", None],
            "via": "tv",
        },
        tags={"user_id": [1, 3], "film_id": [2, 2], "at": "1970-01-03", "via": ["web", "app"]},
        views={"user_id": [3], "film_id": [1]},
    )
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


def test_edge_options_fill_the_rows_of_their_tables(films):
    graph = cn.read_graph(
        films, time="at", weight="ratings.stars", signed=True, directed=True, relation="tags.via"
    )
    edges = listed_edges(graph)
    assert [edges.relation_names[at] for at in edges.relations] == [
        *["ratings"] * 2,
        "tags:web",
        "tags:app",
        "views",
    ]
    np.testing.assert_array_equal(edges.times / 86_400, [1, np.nan, 2, 2, np.nan])
    assert (edges.weights.tolist(), edges.signed, edges.dated) == ([4, -2, 1, 1, 1], True, True)
    assert (edges.columns.column_names, graph.columns.column_names) == (["ratings.via"], ["films.at"])
    assert "user:2 films:1" not in links(graph)
    assert np.isnan(listed_edges(cn.read_database(films, time="tags.at")).times).sum() == 3


def test_a_nodes_time_is_that_of_its_foreign_keys(library):
    times = listed_edges(cn.read_database(library, time="books.pages")).times
    np.testing.assert_array_equal(times, [100, 200, 300, *[np.nan] * 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "films.at"}, "'films', whose rows point to no others"),
        ({"time": "ratings.via"}, r"ratings.csv, line 2: cannot read the time 'tv'"),
        ({"time": "when"}, "'when' in --time .* is no column"),
        ({"weight": "stars"}, r"line 3: the weight in 'stars' is '-2'.*--signed"),
        ({"weight": "stars", "label": "stars"}, "is also the label or ignored"),
        ({"signed": True}, "--weight TABLE.COLUMN"),
        ({"edge_columns": "stars"}, "keep all their columns. Drop --edge-column"),
    ],
)
def test_an_edge_option_that_cannot_apply_is_refused(films, options, message):
    with pytest.raises(cn.InputError, match=message):
        cn.read_graph(films, **options)


def test_a_distinct_foreign_key_in_the_first_column_is_not_the_key():
    tables = frames(
        books={"isbn": ["a1", "b2", "c3"]},
        loans={"title": ["c3", "a1", "b2"], "reader_id": [1, 1, 2]},
        readers={"id": [1, 2]},
    )
    for keys in ({}, {"loans.title": "books.isbn"}):
        graph = cn.read_database(tables, keys=keys)
        assert links(graph) == {"books:c3 readers:1", "books:a1 readers:1", "books:b2 readers:2"}


def test_two_spellings_are_one_key_unless_each_has_a_row():
    tables = frames(
        versions={"id": ["1", "1.0", "2", "null"]}, bugs={"version_id": ["1.0", "1", "2.0", "null", "1"]}
    )
    assert links(cn.read_database(tables)) == {
        f"bugs:{row} versions:{version}" for row, version in enumerate(["1.0", "1", "2", "null", "1"], 1)
    }


@pytest.mark.parametrize("spell", [pd.to_datetime, lambda days: [f"{day}T00:00:00Z" for day in days]])
def test_a_midnight_points_to_its_date(spell):
    days = ["2024-03-01", "2024-03-02"]
    tables = frames(days={"day": pd.to_datetime(days).date}, sales={"at": spell([*days[::-1], days[0]])})
    graph = cn.read_database(tables, keys={"sales.at": "days.day"})
    assert links(graph) == {"days:2024-03-02 sales:1", "days:2024-03-01 sales:2", "days:2024-03-01 sales:3"}


def test_an_interval_is_left_out_of_the_features_wherever_it_stands(tmp_path):
    with duckdb.connect(tmp_path / "calls.duckdb") as database:
        database.execute(
            "CREATE TABLE people AS SELECT INTERVAL (i) DAY AS since, i AS id, i % 3 AS x FROM range(9) t(i);"
            "CREATE TABLE calls AS SELECT INTERVAL (i) MINUTE AS length, i AS person_id, "
            "(i + 1) % 9 AS friend_id FROM range(9) t(i)"
        )
    graph, without = (cn.read_graph(tmp_path / "calls.duckdb", ignore=i) for i in ([], ["since", "length"]))
    np.testing.assert_array_equal(cn.embed(graph, random_state=0), cn.embed(without, random_state=0))


def test_cells_of_any_type_come_through_the_batches_of_a_long_table(tmp_path):
    rows = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT"
    script = f"CREATE TABLE a AS {rows} i AS id, 1 AS parent_id, iif(i < 20000, i, 0.5) AS x, "
    script += "iif(i < 20000, 7, 'late') AS y, iif(i < 20000, NULL, 3) AS z FROM n"
    columns = cn.read_database(sqlite_file(tmp_path / "long.db", script)).columns
    assert columns.take([0, 19_999]).to_pydict() == {"a.x": [1, 0.5], "a.y": ["7", "late"], "a.z": [None, 3]}


@pytest.mark.parametrize("form", ["sqlite", "folder"])
def test_a_database_that_cannot_fit_is_refused_before_it_is_read(tmp_path, monkeypatch, form):
    rows = np.arange(30_000)
    tables = frames(users={"id": rows[:500]}, follows={"user_id": rows % 500, "friend_id": rows % 499})
    path = tmp_path / "given"
    if form == "folder":
        path.mkdir()
        for name, table in tables.items():
            table.to_parquet(path / f"{name}.parquet")
    else:
        with closing(sqlite3.connect(path)) as database:
            for name, table in tables.items():
                table.to_sql(name, database, index=False)
    assert estimate({"edges": path}, 10**9).whole_bytes > 16 * 30_000
    assert 0 < estimate({"edges": path, "ignore": ["follows"]}, 10**9).whole_bytes < 100 * 500
    monkeypatch.setattr("canonode.reading.graph_reader.database_graph", None)
    with pytest.raises(cn.InputError, match=r"given needs at least .*--ignore.* a database is read whole"):
        cn.prepare(path, to=tmp_path / "store", memory="1MB")


def test_a_second_edge_table_given_as_nodes_is_pointed_to_a_remedy_that_works(tmp_path):
    (tmp_path / "ratings.csv").write_text("userId,movieId\n1,10\n2,10\n2,11\n3,11\n")
    (tmp_path / "movies.csv").write_text("movieId,title\n10,Up\n11,Heat\n")
    (tmp_path / "tags.csv").write_text("userId,movieId,tag\n1,10,sad\n2,10,funny\n2,11,long\n")
    with pytest.raises(cn.InputError, match=r"tags\.csv.*is repeated.*a folder of all the tables"):
        cn.read_graph(
            tmp_path / "ratings.csv", nodes=tmp_path / "tags.csv", node_id="movieId", bipartite=True
        )
    assert cn.read_database(tmp_path).n_nodes == 5
