import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from canonode import CanonodeWarning, InputError
from canonode.features import Featurizer
from canonode.features.samples import NodeRows
from canonode.files.model_file import read_model, write_model
from canonode.graph.record import Graph

pytestmark = pytest.mark.filterwarnings("error")


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.fixture(scope="module")
def fitted(graph_of, every_role):
    featurizer, matrix = Featurizer.fit(graph_of(every_role))
    return featurizer, dense(matrix)


def test_the_summary_and_notes_say_what_was_done(fitted):
    featurizer, matrix = fitted
    assert featurizer.summary == (
        "1 count, log-idf weighted; 2 numbers, robustly scaled; 1 date, robustly scaled; "
        "1 category; 1 list of tags; 1 vector; 1 text"
    )
    assert featurizer.notes == ("Left out the column 'account_id', which only identifies its row.",)
    assert featurizer.width == matrix.shape[1]
    assert (matrix**2).sum(axis=1).mean() == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("matrix", [None, np.zeros((3, 2)), sparse.csr_array(np.ones((3, 2)))])
def test_nothing_usable_gives_none(matrix):
    graph = Graph.from_arrays(np.eye(3), matrix)
    featurizer, features = Featurizer.fit(graph)
    assert (features, featurizer.width, featurizer.summary) == (None, 0, "no features")
    assert Featurizer.from_state(featurizer.state()).transform(graph) is None


@pytest.mark.parametrize("scaling", ["auto", "none", "row-sum"])
def test_a_saved_featurizer_gives_any_rows_as_fit_did(graph_of, every_role, tmp_path, scaling):
    counts = sparse.csr_array(np.random.default_rng(1).poisson(0.1, (every_role.num_rows, 30)))
    featurizer, matrix = Featurizer.fit(graph_of(every_role, counts), scaling)
    write_model(tmp_path / "m", featurizer.state())
    loaded = Featurizer.from_state(read_model(tmp_path / "m"))
    assert (loaded.summary, loaded.notes) == (featurizer.summary, featurizer.notes)
    for rows in (np.arange(every_role.num_rows), np.array([150, 7, 5]), np.array([11, 11])):
        features = loaded.transform(graph_of(every_role.take(rows), counts[rows]))
        np.testing.assert_array_equal(dense(features), dense(matrix)[rows])


def test_row_order_and_chunking_change_nothing(features_of, every_role, fitted):
    shuffled = pa.concat_tables([every_role.slice(120), every_role.slice(0, 120)])
    np.testing.assert_allclose(features_of(shuffled), np.roll(fitted[1], 80, axis=0), atol=1e-6)


@pytest.mark.parametrize("day_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"])
def test_columns_spelled_as_text_give_the_same_features(
    graph_of, features_of, every_role, fitted, day_format
):
    spellings = {
        "Income": "{:,}".format,
        "member": lambda value: "Yes" if value else "no",
        "joined": lambda day: day.strftime(day_format),
        "colour": str.upper,
        "tags": lambda tags: "|".join(map(str, tags)),
        "place": json.dumps,
    }
    text = {
        name: ["N/A" if cell is None else spellings.get(name, str)(cell) for cell in cells]
        for name, cells in every_role.to_pydict().items()
    }
    np.testing.assert_allclose(features_of(text), fitted[1], atol=1e-6)
    renamed = {f" {name.upper()}": text[name] for name in reversed(text)} | {"extra": text["age"]}
    np.testing.assert_allclose(dense(fitted[0].transform(graph_of(renamed))), fitted[1], atol=1e-6)


def test_unseen_terms_are_ignored(graph_of):
    old = {"kind": ["a", "b", "a"], "text": ["the red fox runs", "the red hen sits", "a hen and fox"]}
    featurizer, _ = Featurizer.fit(graph_of(old))
    new = dense(featurizer.transform(graph_of({"kind": ["new", None], "text": ["red zebra", "red"]})))
    np.testing.assert_array_equal(new[0], new[1])
    assert np.count_nonzero(new[0]) == 1


def test_a_code_is_one_category_as_integer_float_or_text(graph_of):
    codes = [12, 10**15, 12, 10**15]
    featurizer, matrix = Featurizer.fit(graph_of({"team_id": codes}))
    for cells in (np.array(codes, dtype=float), [f"{code}.0" for code in codes]):
        np.testing.assert_array_equal(featurizer.transform(graph_of({"team_id": cells})), matrix)


def test_doubtful_spellings_are_read_as_at_fit(graph_of):
    old = {"day": ["01/02/2024", "03/04/2024", "25/12/2024"], "x": ["1,250", "2,500", "0,5"]}
    featurizer, matrix = Featurizer.fit(graph_of(old))
    np.testing.assert_array_equal(featurizer.transform(graph_of(pa.table(old).slice(0, 2))), matrix[:2])


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("joined", "01/02/2024", "'01/02/2024' in the column 'joined'.*YYYY-MM-DD"),
        ("place", "[1, 2]", "4 numbers in each cell of the column 'place', but it has 2"),
        ("place", "north", "'place', but it has items that are not numbers"),
    ],
)
def test_a_cell_that_cannot_take_its_fitted_role_is_an_error(
    graph_of, every_role, fitted, name, cell, message
):
    with pytest.raises(InputError, match=message):
        fitted[0].transform(graph_of(every_role.slice(0, 2).to_pydict() | {name: [cell, None]}))


def test_a_word_in_a_fitted_number_column_warns(graph_of, every_role, fitted):
    with pytest.warns(CanonodeWarning, match="'age' has 1 cell that is not a number.*'old'"):
        fitted[0].transform(graph_of(every_role.slice(0, 2).to_pydict() | {"age": ["old", "3"]}))


def test_a_missing_column_is_named_unless_it_was_left_out(graph_of, every_role, fitted):
    featurizer, matrix = fitted
    without_id = every_role.drop_columns("account_id")
    np.testing.assert_array_equal(dense(featurizer.transform(graph_of(without_id))), matrix)
    for name in without_id.column_names:
        with pytest.raises(InputError, match=f"needs the node column '{name}'"):
            featurizer.transform(graph_of(every_role.drop_columns(name)))


@pytest.mark.parametrize(("matrix", "found"), [(np.ones((3, 4)), "one with 4"), (None, "none")])
def test_a_matrix_of_another_width_is_an_error(matrix, found):
    featurizer, _ = Featurizer.fit(Graph.from_arrays(np.eye(3), np.eye(3)))
    with pytest.raises(InputError, match=f"3 columns, but this graph has {found}"):
        featurizer.transform(Graph.from_arrays(np.eye(3), matrix))


def test_the_hash_seed_does_not_reach_the_state_and_no_heavy_library_loads(every_role, tmp_path):
    pq.write_table(every_role, tmp_path / "nodes.parquet")
    script = """
import dataclasses, sys, numpy, pyarrow.parquet
from canonode.features import Featurizer
from canonode.graph.record import Graph
from canonode.files.model_file import write_model
table = pyarrow.parquet.read_table("nodes.parquet")
graph = dataclasses.replace(Graph.from_arrays(numpy.eye(table.num_rows)), columns=table)
write_model(sys.argv[1], Featurizer.fit(graph)[0].state())
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, seed], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_a_state_in_the_first_format_keeps_its_meaning(graph_of):
    def strings(*items):
        return np.array(items, dtype=object)

    counts = {"kind": "log-idf", "weights": np.array([3, 4], dtype=np.float32)}
    robust = {"kind": "robust", "centres": np.ones(1), "spreads": np.ones(1), "gains": np.ones(1), "limit": 4}
    embedding = {"kind": "embedding", "centres": np.ones(2), "spread": 2.0, "limit": 1e4}
    unscaled = {"kind": "unscaled", "fills": None}
    terms = strings("a", "b")
    tamed = np.arcsinh(4) / np.hypot(1, np.arcsinh(4) / 4)
    blocks = [
        ({"kind": "matrix", "matrix_width": 2, "positions": np.array([1])}, unscaled, [7]),
        ({"kind": "numbers", "names": strings("x"), "decimal_marks": strings(",")}, robust, [tamed]),
        ({"kind": "dates", "names": strings("day"), "orders": strings("day first")}, robust, [tamed]),
        ({"kind": "category", "name": "kind", "vocabulary": terms}, counts, [0, 1]),
        ({"kind": "tags", "name": "list", "vocabulary": terms, "delimiter": "|"}, counts, [0.6, 0.8]),
        ({"kind": "words", "name": "list", "vocabulary": terms}, counts, [0.6, 0.8]),
        ({"kind": "vector", "name": "v", "length": 2}, embedding, [1, -0.5]),
    ]
    saved = [
        {"role": "number", "width": len(row), "source": source, "scaler": scaler, "weight": 1.0}
        for source, scaler, row in blocks
    ]
    saved[-1]["weight"] = 2.0
    state = {"scaling": "none", "notes": [], "blocks": saved}
    cells = {"x": "9,000", "day": "10/01/1970", "kind": "B", "list": "A|b|c", "v": "[3, 0]"}
    graph = graph_of({name: [cell] * 2 for name, cell in cells.items()}, np.array([[5, 7]] * 2))
    expected = np.concatenate(
        [np.multiply(row, block["weight"]) for (*_, row), block in zip(blocks, saved, strict=True)]
    )
    np.testing.assert_allclose(Featurizer.from_state(state).transform(graph)[0], expected, rtol=1e-6)

    saved[0]["scaler"] = {"kind": "quantile"}
    with pytest.raises(InputError, match=r"'quantile'.*upgrade"):
        Featurizer.from_state(state)


def test_a_lone_row_gets_the_terms_that_it_gets_among_many():
    """It takes the short cuts: no Unicode classes for plain text, and a search in the vocabulary."""
    names = [f"Whisk_{at % 90}, no.{at % 70} {'Größe' * (at % 2)} zz{at}" for at in range(400)]
    table = pa.table({"title": names, "code": [f"{at % 60:03}" for at in range(400)]})
    roles = pa.schema(
        [table.field(0).with_metadata({"role": "text"}), table.field(1).with_metadata({"role": "category"})]
    )
    graph = Graph(ids=np.arange(400), adjacency=sparse.csr_array((400, 400)), columns=table.cast(roles))
    featurizer, matrix = Featurizer.fit(graph)
    assert sorted(featurizer.column_names) == ["code", "title"]
    for row in (4, 5):
        lone = NodeRows(None, pa.table({"title": [names[row]], "code": [row]}))
        found = featurizer.transform_rows(lone, as_sparse=True)
        np.testing.assert_array_equal(found.toarray(), matrix[[row]].toarray())
