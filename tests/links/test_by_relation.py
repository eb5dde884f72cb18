import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import canonode as cn
from canonode.cli import main
from canonode.cli.graph_options import GraphOptions
from canonode.cli.next_steps import spelled
from canonode.evaluation import check, verdict
from canonode.graph.record import listed_edges, with_listed_edges
from canonode.links.one_relation import one_relation
from canonode.report.parts import subgraph


def library(**more):
    """A reader borrows ten books of one of six shelves. Books from 120 on are new, and were never lent."""
    rng, books, readers = np.random.default_rng(0), np.arange(126), np.arange(60)
    lent = [6 * rng.permutation(20)[:10] + reader % 6 for reader in readers]
    tables = {
        "books": {"id": books, "shelf_id": books % 6, "pages": rng.integers(50, 500, 126)},
        "shelves": {"id": range(6), "width": range(6)},
        "readers": {"id": readers},
        "loans": {"reader_id": readers.repeat(10), "book_id": np.concatenate(lent)},
    }
    keys = {"books.shelf_id": "shelves.id"}
    return cn.read_database({name: pd.DataFrame(table) for name, table in (tables | more).items()}, keys=keys)


WISHES = {"reader_id": [0, 0, 1, 1], "book_id": [1, 2, 1, 2]}


@pytest.fixture(scope="module")
def fitted():
    return cn.Recommender(random_state=0).fit(library())


def test_a_relation_becomes_a_graph_of_its_kinds_and_their_columns():
    part = one_relation(library(), "BOOKS.shelf_id").graph
    assert part.sides.tolist() == ["books"] * 126 + ["shelves"] * 6
    assert part.adjacency[:126].indices.tolist() == [126 + book % 6 for book in range(126)]
    loans = one_relation(library())
    assert (loans.name, loans.graph.n_edges) == ("loans", 600)
    assert loans.graph.columns.column_names == ["books.pages"]
    assert loans.notes == ("The links are those of the relation 'loans', the only many-to-many one.",)


def test_kinds_without_named_relations_have_one_for_each_pair():
    part = one_relation(with_listed_edges(library(), None))
    assert (part.name, part.graph.n_edges) == ("books-readers", 600)


def test_an_unclear_or_unknown_relation_gets_the_list():
    graph, names = library(wishes=WISHES), r"'loans' \(600 edges\), 'books.shelf_id' \(126 edges\), 'wishes'"
    with pytest.raises(cn.InputError, match=f"this graph has 3: {names}"):
        cn.Recommender().fit(graph)
    with pytest.raises(cn.InputError, match=f"relation 'loan'.*{names}"):
        cn.suggest_links(np.ones((graph.n_nodes, 2)), graph, relation="loan")
    with pytest.raises(cn.InputError, match="only one kind of edge"):
        cn.hold_out(cn.Graph.from_arrays(np.ones((4, 4))), relation="loans")


def test_another_relation_finds_the_readers_of_a_book_that_was_never_lent(fitted):
    table = fitted.recommend(5, node=range(120, 126), side="books").to_pandas()
    assert set(table.suggestion_side) == {"readers"}
    assert (table.id % 6 == table.suggestion % 6).mean() > 0.9


def test_a_saved_recommender_tests_on_its_own_relation(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = cn.load(tmp_path / "model")
    assert loaded.recommend(3, show="books.pages") == fitted.recommend(3, show="books.pages")
    for columns in (["reader_id", "book_id"], ["book_id", "reader_id"]):
        test = pd.DataFrame({"reader_id": [0, 0], "book_id": [120, 125]})[columns]
        quality = loaded.evaluate(test, side="readers")
        assert (quality.n_nodes, quality.n_links, quality.notes) == (1, 2, ())


def test_holding_out_a_relation_keeps_the_others():
    train, test = cn.hold_out(library(wishes=WISHES), 0.25, relation="loans")
    assert np.bincount(listed_edges(train).relations).tolist() == [126, 450, 4]
    assert np.bincount(listed_edges(test).relations).tolist() == [0, 150]


def test_links_from_vectors_stay_within_the_relation():
    graph = library(wishes=WISHES)
    table = cn.suggest_links(np.eye(6)[graph.ids % 6], graph, 5, side="readers", relation="loans").to_pandas()
    assert (len(table), set(table.suggestion_side)) == (300, {"books"})
    assert (table.id % 6 == table.suggestion % 6).all()


def test_the_verdict_is_on_one_relation_whose_hidden_pairs_no_other_gives_away(monkeypatch):
    loans = one_relation(library()).graph
    books, readers = (np.flatnonzero(loans.sides == kind) for kind in ("books", "readers"))
    ends = loans.adjacency[readers][:, books].nonzero()
    graph, seen, fit = (
        library(returns={"reader_id": ends[0][1:], "book_id": ends[1][1:]}),
        [],
        verdict.fit_quietly,
    )
    monkeypatch.setattr(
        verdict, "fit_quietly", lambda model, graph, *_: seen.append(graph) or fit(model, graph)
    )
    found = check(graph, n_components=16)
    assert (found.relation, found.n_hidden, seen[0].n_edges) == ("loans", 60, 126 + 540)
    assert np.bincount(listed_edges(seen[0]).relations)[2] <= 540
    assert found.scores["vectors"].auc > 0.85
    assert "'loans', the largest many-to-many one" in found.details[0]
    assert "--for-relation RELATION" in found.uses[1].next_step


def test_links_that_are_random_within_their_kinds_are_judged_as_chance():
    rng = np.random.default_rng(0)
    loans = {"reader_id": rng.integers(60, size=1200), "book_id": rng.integers(126, size=1200)}
    assert check(library(loans=loans), hidden=0.3, n_components=16).grade == "chance"


def test_a_relation_that_is_too_small_to_judge_is_named():
    triples = pd.DataFrame({"head": range(300), "kind": np.arange(300) % 30, "tail": np.arange(1, 301)})
    found = check(cn.read_graph(triples, relation="kind"), n_components=4)
    assert found.headline.startswith("The relation '0' is too small to judge")


def test_the_next_steps_spell_edge_columns_as_the_command_line_takes_them():
    assert spelled(GraphOptions("e.csv", edge_columns=["amount"])) == ["e.csv", "--edge-column", "amount"]


def test_a_database_label_keeps_its_name():
    tables = {"books": {"id": [1, 2], "genre": ["a", "b"], "room_id": [1, 1]}, "rooms": {"id": [1]}}
    tables = {name: pd.DataFrame(table) for name, table in tables.items()}
    with pytest.warns(cn.CanonodeWarning, match="a label in 'books.genre'"):
        cn.predict_labels(np.eye(3), tables, "books.genre", graph=cn.read_database(tables))


def test_many_kinds_are_clustered_one_by_one():
    graph = library()
    kinds = np.unique(graph.sides, return_inverse=True)[1]
    vectors = np.hstack([5 * np.eye(3)[kinds], np.eye(2)[graph.ids % 2]])
    groups = cn.clusters(vectors, 2, graph=graph)["cluster"].to_numpy()
    assert groups.tolist() == (2 * kinds + graph.ids % 2).tolist()


def test_labels_are_predicted_for_the_labelled_kind_alone():
    graph = library()
    graph = replace(graph, labels=np.where((graph.sides == "readers") & (graph.ids < 6), graph.ids, -1))
    table = cn.predict_labels(np.eye(6)[graph.ids % 6], graph=graph).to_pydict()
    assert (set(table["side"]), table["label"]) == ({"readers"}, [reader % 6 for reader in range(6, 60)])


def test_a_part_for_the_report_keeps_its_listed_edges():
    graph = library()
    part = subgraph(graph, np.flatnonzero((graph.sides != "readers") & (graph.ids < 3)))
    edges = listed_edges(part)
    assert (edges.sources.tolist(), edges.targets.tolist()) == ([0, 1, 2], [3, 4, 5])
    assert one_relation(part).name == "books.shelf_id"


def test_a_real_database_from_the_command_line(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    music, label = "chinook.sqlite", ["--label", "Track.GenreId"]
    shutil.copyfile(real_data / "relational" / music, music)
    with closing(sqlite3.connect(music)) as database, database:
        # The report's time grows with the nodes, and a tenth of the tracks keeps every table.
        for table in ("PlaylistTrack", "InvoiceLine", "Track"):
            database.execute(f"DELETE FROM {table} WHERE TrackId % 10 != 2")
    assert main(["embed", music, *label, "--dim", "16", "-o", "music.parquet", "--report", "music.html"]) == 0
    assert main(["prepare", music, *label, "-o", "store"]) == 0
    assert main(["evaluate", "music.parquet", "--labels", music, *label]) == 0
    capsys.readouterr()
    assert (
        main(["similar", "music.parquet", "1", "--side", "Artist", "--nodes", music, "--show", "Artist.Name"])
        == 0
    )
    assert "AC/DC" in capsys.readouterr().out
    assert len(set(cn.read_vectors("music.parquet").sides)) == 9
    assert "9 kinds of node" in (tmp_path / "music.html").read_text("utf-8")
    asked = ["--for", "16", "--side", "Playlist", "--show", "Track.Name", "-k", "3"]
    for command in (
        ["links", "music.parquet", music, *label],
        ["recommend", music, "--for-relation", "PlaylistTrack"],
    ):
        assert main([*command, *asked, "-o", "offers.csv"]) == 0
        assert pd.read_csv("offers.csv")["suggestion_side"].tolist() == ["Track"] * 3
