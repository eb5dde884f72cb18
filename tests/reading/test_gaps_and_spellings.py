"""Cells that stand for no value, and ids, labels and dates whose spelling misleads."""

import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import canonode as cn
from canonode.features.describe import describe_columns
from canonode.features.featurizer import Featurizer
from canonode.features.matrices import dense
from canonode.reading.label_files import join_labels
from canonode.tables.ids import without_zero_fractions

RING = [(f"n{i}", f"n{(i + 1) % 6}") for i in range(6)]
IDS = [f"n{i}" for i in range(6)]
SENTIMENT = [-1, 0, 1, -1, 0, 1]


def ring(cells, **options):
    return cn.read_graph(RING, pa.table({"id": IDS, "x": cells}), **options)


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def matrix(graph):
    return dense(Featurizer.fit(graph)[1])


@pytest.mark.parametrize("cells", [SENTIMENT, list(map(str, SENTIMENT)), list(map(float, SENTIMENT))])
def test_the_label_minus_one_is_dropped_with_a_note_unless_gaps_are_given(cells):
    dropped, kept = ring(cells, label="x"), ring(cells, label="x", gaps="")
    assert dropped.classes.tolist() == [0, 1]
    assert any("took -1 for no label, in 2 rows" in note and "--gap ''" in note for note in dropped.notes)
    assert kept.classes[kept.labels].tolist() == SENTIMENT
    assert ring(cells, label="x", gaps=0).classes.tolist() == [-1, 1]
    table = pa.table({"id": IDS, "x": cells})
    assert join_labels(table, "x", kept.ids).values.null_count == 2
    assert join_labels(table, "x", kept.ids, gaps="").values.to_pylist() == SENTIMENT
    assert join_labels(table, "x", kept.ids, gaps=0).values.to_pylist() == [-1, None, 1] * 2
    assert join_labels(kept, None, kept.ids).values.to_pylist() == SENTIMENT


def test_evaluating_and_predicting_keep_minus_one():
    labels = np.tile([-1, 0, 1], 20)
    vectors = np.eye(3)[labels] + np.random.default_rng(0).normal(size=(60, 3)) / 100
    assert cn.evaluation.evaluate(vectors, labels, n_splits=1).n_classes == 2
    assert cn.evaluation.evaluate(vectors, labels, n_splits=1, gaps="").n_classes == 3
    frame = pa.table({"id": np.arange(60), "vector": vectors.tolist()})
    found = cn.predict_labels(frame, {0: -1, 1: 0, 2: 1}, gaps="")
    assert found["label"].to_pylist() == labels[3:].tolist()


@pytest.mark.parametrize(
    ("cells", "blanked"),
    [
        (["1", "-999", "4", "-999.0", "2", "9"], [1, None, 4, None, 2, 9]),
        ([1.5, -999.0, 4.0, 3.0, 2.0, 9.0], [1.5, None, 4, 3, 2, 9]),
        ([1, -999, 4, 3, 2, 9], [1, None, 4, 3, 2, 9]),
        (["none", "Unknown", "some", "none", "some", "none"], ["nada", None, "some", "nada", "some", "nada"]),
        (["a|none", "a|b", "unknown", "b|none", "a|unknown", "b"], ["a|c", "a|b", None, "b|c", "a", "b"]),
        ([[1.5, -999], [2.5, 1], [0.5, 3]] * 2, [[1.5, None], [2.5, 1], [0.5, 3]] * 2),
        (["2020-01-01", "unknown", "2021-05-05"] * 2, ["2020-01-01", None, "2021-05-05"] * 2),
    ],
)
def test_given_gaps_replace_the_usual_ones_and_stay_with_the_fit(cells, blanked):
    graph = ring(cells, gaps=["UNKNOWN", -999])
    featurizer, fitted = Featurizer.fit(graph)
    np.testing.assert_array_equal(dense(fitted), matrix(ring(blanked)))
    for again in (graph, ring(cells)):
        restored = Featurizer.from_state(featurizer.state())
        np.testing.assert_array_equal(dense(restored.transform(again)), dense(fitted))


def test_a_fit_with_the_usual_gaps_saves_none():
    [block] = Featurizer.fit(ring(list("abcabc")))[0].state()["blocks"]
    assert list(block["source"]) == ["kind", "name", "vocabulary"]


def test_a_store_keeps_the_gaps(tmp_path):
    edges = saved(tmp_path, "e.csv", "source,target\n" + "".join(f"{a},{b}\n" for a, b in RING))
    rows = "".join(f"n{i},{SENTIMENT[i]},{('none', 'some', '?')[i % 3]}\n" for i in range(6))
    nodes = saved(tmp_path, "n.csv", "id,y,x\n" + rows)
    cn.prepare(edges, nodes, to=tmp_path / "g.store", label="y", gaps="?")
    graph = cn.read_graph(tmp_path / "g.store")
    assert describe_columns(graph) == [("x", "category", "2 distinct values, 2 gaps")]
    assert join_labels(tmp_path / "g.store", None, graph.ids).values.to_pylist() == SENTIMENT


def test_a_database_keeps_the_gaps(tmp_path):
    with closing(sqlite3.connect(tmp_path / "g.db")) as database, database:
        database.execute("create table p (id integer primary key, boss references p(id), y integer, x text)")
        rows = [(i, (i + 1) % 6, SENTIMENT[i], ("none", "some", "?")[i % 3]) for i in range(6)]
        database.executemany("insert into p values (?, ?, ?, ?)", rows)
    assert any("took -1" in note for note in cn.read_graph(tmp_path / "g.db", label="y").notes)
    graph = cn.read_graph(tmp_path / "g.db", label="y", gaps="?")
    assert graph.classes[graph.labels].tolist() == SENTIMENT
    assert describe_columns(graph) == [("p.x", "category", "2 distinct values, 2 gaps")]


def test_gaps_hold_for_foreign_keys_and_times():
    people = pa.table({"id": [1, 2, 3, 99], "boss": [2, 3, 99, 1]})
    database = {"p": people, "q": pa.table({"id": ["?", "b"], "p": [1, 2]})}
    keys = {"p.boss": "p.id", "q.p": "p.id"}
    assert cn.read_database(database, keys=keys).n_edges == 6
    database["p"] = people.set_column(1, "boss", pa.array([2, 3, -1, 1]))
    graph = cn.read_database(database, keys=keys, gaps=-1)
    assert (graph.n_edges, graph.ids[graph.sides == "q"].tolist()) == (5, ["?", "b"])
    assert not any("-1" in note for note in graph.notes)
    edges = pa.table({"source": list("abc"), "target": list("bca"), "t": ["5", "never", "7"]})
    assert any("no time for 1 edge" in note for note in cn.read_graph(edges, time="t", gaps="never").notes)


def test_a_saved_model_keeps_the_gaps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, "e.csv", "source,target\n" + "".join(f"n{i},n{(i + 1) % 30}\n" for i in range(30)))
    rows = "".join(f"n{i},{i % 3 - 1},{('none', 'some', '?')[i % 3]},{i % 7}\n" for i in range(30))
    saved(tmp_path, "n.csv", "id,y,x,z\n" + rows)
    graph = cn.read_graph("e.csv", "n.csv", label="y", gaps=["?", 6])
    model = cn.GraphCCA(random_state=0).fit(graph)
    model.save("m.safetensors")
    loaded, plain = cn.load("m.safetensors"), cn.read_graph("e.csv", "n.csv", label="y")
    np.testing.assert_array_equal(loaded.transform(plain), loaded.transform(graph))
    assert loaded.read_graph("e.csv", "n.csv", label="y").classes.tolist() == [-1, 0, 1]


def test_na_is_a_value_only_among_two_letter_codes():
    codes = ["NA", "US", "NA", "DE", "US", "N/A"]
    featurizer, fitted = Featurizer.fit(ring(codes))
    np.testing.assert_array_equal(dense(fitted), matrix(ring(["FR", "US", "FR", "DE", "US", None])))
    assert "--gap NA" in featurizer.notes[0]
    only_namibia = Featurizer.from_state(featurizer.state()).transform(ring(["NA"] * 6))
    np.testing.assert_array_equal(dense(only_namibia)[5], dense(fitted)[0])
    assert matrix(ring(codes, gaps=["NA", "N/A"])).shape == (6, 2)
    assert matrix(ring(["NA", "red", "NA", "blue", "red", "blue"])).shape == (6, 2)


def test_labels_that_differ_only_in_case_get_a_note():
    graph = ring(["Spam", "spam", "ham", "ham", "Spam", "spam"], label="x")
    assert len(graph.classes) == 3
    assert any("1 label that only case" in note and "'spam' and 'Spam'" in note for note in graph.notes)
    assert not any("case" in note for note in ring(["spam", "ham"] * 3, label="x").notes)


@pytest.mark.parametrize(("century", "n_notes"), [("", 1), ("19", 0)])
def test_two_digit_years_get_a_note(century, n_notes):
    notes = Featurizer.fit(ring([f"25/03/{century}{year}" for year in range(55, 61)]))[0].notes
    assert ["two-digit years" in note for note in notes] == [True] * n_notes


def test_ids_from_savetxt_are_the_integers(tmp_path):
    np.savetxt(tmp_path / "e.txt", [(0, 1), (1, 20), (20, 123456789012), (123456789012, 0)])
    nodes = saved(tmp_path, "n.csv", "id,x\n20,3\n0,1\n1,2\n123456789012,4\n")
    graph = cn.read_graph(tmp_path / "e.txt", nodes)
    assert (graph.ids.tolist(), graph.n_edges) == (["0", "1", "20", "123456789012"], 4)
    assert graph.columns["x"].to_pylist() == ["1", "2", "3", "4"]
    cn.prepare(tmp_path / "e.txt", nodes, to=tmp_path / "g.store")
    assert cn.read_graph(tmp_path / "g.store").ids.tolist() == graph.ids.tolist()


def test_an_exponent_is_undone_only_where_every_digit_is_written():
    kept = ["1.234567e+07", "1.500000e+00", "1.234567890123456768e+18", "1e+05", None]
    found = without_zero_fractions(pa.array(["1.234567e+06", "-2.000000e+00", *kept], pa.large_string()))
    assert found.to_pylist() == ["1234567", "-2", *kept]


@pytest.mark.parametrize("odd", ["1e+05", "1.23457E+17", "1,23457E+17", "1.2345678E7"])
def test_an_id_with_an_exponent_gets_a_note(odd):
    notes = cn.read_graph([(odd, "5"), (odd, "6"), ("5", "6")]).notes
    assert any("exponent" in note and odd in note for note in notes)


def test_a_count_after_each_id_of_word2vec_text_is_left_out(tmp_path):
    with pytest.warns(cn.CanonodeWarning, match="for a count"):
        found = cn.read_vectors(saved(tmp_path, "a.emb", "2 2\n500 1 0.5 0.25\n511 70 -1.0 2.0\n"))
    assert (found.ids.tolist(), found.vectors.tolist()) == (["500", "511"], [[0.5, 0.25], [-1, 2]])
    found = cn.read_vectors(saved(tmp_path, "b.emb", "2 2\nuser 1 0.5 0.25\nuser 70 -1.0 2.0\n"))
    assert found.ids.tolist() == ["user 1", "user 70"]


@pytest.mark.parametrize("gap", [-999, "unknown"])
def test_a_gap_is_no_id_in_a_node_table(tmp_path, gap):
    edges = saved(tmp_path, "e.csv", "source,target\n0,1\n1,2\n")
    nodes = saved(tmp_path, "n.csv", f"id,x\n0,5\n1,6\n{gap},7\n")
    with pytest.raises(cn.InputError, match=f"line 4: the id in 'id' is the gap {gap}"):
        cn.read_graph(edges, nodes, gaps=gap)
    with pytest.raises(cn.InputError, match=f"line 4: the id in 'id' is the gap {gap}"):
        cn.prepare(edges, nodes, gaps=gap, to=tmp_path / "g.store")


def test_a_gap_for_labels_may_also_be_a_known_id():
    found = join_labels({0: 4, 1: 0, 2: 5}, None, np.arange(3), gaps=0)
    assert found.values.to_pylist() == [4, None, 5]


@pytest.mark.parametrize(("gaps", "classes"), [(None, [0, 1]), ("", [-1, 0, 1]), (0, [-1, 1])])
def test_gaps_hold_for_the_labels_of_npz_and_pyg(tmp_path, gaps, classes):
    matrix = sparse.csr_array(np.roll(np.eye(6), 1, 1))
    parts = {f"adj_{name}": getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    np.savez(tmp_path / "g.npz", labels=SENTIMENT, **parts)
    torch, geometric = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    data = geometric.Data(
        edge_index=torch.tensor(np.array(matrix.nonzero())).long(), y=torch.tensor(SENTIMENT)
    )
    data.num_nodes = 6
    for given in (tmp_path / "g.npz", data):
        graph = cn.read_graph(given, gaps=gaps)
        assert graph.classes.tolist() == classes
        assert graph.labels.tolist() == [classes.index(y) if y in classes else -1 for y in SENTIMENT]


@pytest.mark.parametrize("third", ["x", "2"])
def test_a_comment_with_as_many_commas_as_a_row_is_no_header(tmp_path, third):
    text = "# Exported by Ann, Bob, and Cy\n" + "".join(f"{a},{b},{third}\n" for a, b in RING)
    graph = cn.read_graph(saved(tmp_path, "e.csv", text))
    assert graph.ids.tolist() == IDS
    assert any("skipped 1 comment line" in note for note in graph.notes)


def test_repeated_rows_under_an_id_header_are_not_taken_for_rows_without_ids():
    nodes = pa.table({"id": [0, 0, 0, 1, 1, 1], "x": [5, 5, 5, 7, 7, 7]})
    graph = cn.read_graph([(i, (i + 1) % 6) for i in range(6)], nodes)
    assert graph.columns["x"].to_pylist() == [5, 7, None, None, None, None]


def test_the_numbered_header_of_a_narrow_frame_is_no_node(tmp_path):
    nodes = saved(tmp_path, "n.csv", "0,1\n" + "".join(f"{i}.5,{i}\n" for i in range(6)))
    graph = cn.read_graph([(i, (i + 1) % 6) for i in range(6)], nodes, node_id="row")
    assert graph.columns["1"].to_pylist() == list("012345")
