import datetime
import decimal
import uuid

import numpy as np
import pyarrow as pa
import pytest

from canonode import CanonodeWarning, InputError
from canonode.features import Featurizer, describe_columns, roles, terms
from canonode.reading.graph_reader import read_graph
from canonode.tables.cells import one_array
from canonode.tables.dates import read_dates
from canonode.tables.parsed_column import ParsedColumn

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
distinct = rng.choice(10**6, 40, replace=False)

ROLES = [
    ("number", "price", ["1,234.5", "N/A", None, "7", "-", "$12"]),
    ("number", "price", ["1,234", "5,678", "12", "999"]),
    ("number", "price", ["1,5", "2,25", "1.234,5"]),
    ("number", "price", [decimal.Decimal("1.50"), decimal.Decimal("2.25"), None]),
    ("number", "population", distinct),
    ("number", "amount_paid", distinct),
    ("number", "price index", distinct),
    ("number", "year", np.arange(1980, 2020)),
    ("number", "created_at", distinct + 17 * 10**17),
    ("number", "wait", [datetime.timedelta(hours=n) for n in (1, 5, 9)]),
    ("number", "height", np.array([1.5, 2.5, 9], dtype=np.float16)),
    ("number", "wait", ["0 days 01:00:00", "2 days, 5:00:00"]),
    ("boolean", "ok", [True, False, None]),
    ("boolean", "ok", ["Yes", "NO", "y"]),
    ("boolean", "ok", ["x", None, "x"]),
    ("category", "sex", ["F", "M", "F", "F", "F", "M"]),
    ("category", "sex", ["F"] * 19 + ["M"]),
    ("category", "answer", ["yes", "no"] * 9 + ["maybe"]),
    ("category", "area", ["02134", "10001", "02134", "10001"]),
    ("category", "modularity_class", [0, 1, 2, 2, 1, 0]),
    ("category", "chromosome", ["X", "Y", "X", "X"]),
    ("category", "city", ["New York", "new york", "Paris", "PARIS", "北京", "北京"]),
    ("category", "teamId", [17, 4, 17, 4, 230]),
    ("category", "version", ["1.2.10", "1.3.11", "1.2.10"]),
    ("category", "kind", pa.array(["a", "b", "a"]).dictionary_encode()),
    ("category", "kind", pa.array(["a", "b", "a"], pa.string_view())),
    ("date", "day", ["2024-01-02", "2023-11-30T10:00:00Z", None]),
    ("date", "day", ["01/02/2024", "25/02/2024"]),
    ("date", "day", ["01.02.2024", "03.04.2024"]),
    ("date", "day", pa.array([0, 10**18], pa.timestamp("ns", "Asia/Tokyo"))),
    ("tags", "f", ["521,92,111", "92,111", "521,111", "92", "111,521,770"]),
    ("tags", "f", ["521,111"] * 20 + ["521,92,111", "7,92"]),
    ("tags", "f", ["Sci-Fi|Film Noir", "Sci-Fi", "Drama|Film Noir"]),
    ("tags", "f", ["['a', 'b']", "[]", '["b"]']),
    ("tags", "f", ["音乐、电影", "电影", "音乐、旅行"]),
    ("tags", "f", [[1, 2], [2, 3], [3, 7]]),
    ("tags", "f", [["a"], [], ["a", None, "b"], None]),
    ("tags", "f", ["deep learning, data science", "data science, sql", "sql, deep learning"]),
    ("vector", "v", [[0.1, 0.2], None, [0.3, 0.5]]),
    ("vector", "v", ["[0.1, 0.2]", "[3e-1 -0.5]", None]),
    ("vector", "v", ["0,0,1,0", "1,0,0,0", "0,1,0,1"]),
    ("vector", "v", pa.array([[1, 2], [3, 5]], pa.list_(pa.float32(), 2))),
    ("text", "t", ["Red shoes, barely worn", "Blue shoes, and a red hat", "A hat for sale, cheap"]),
    (
        "text",
        "t",
        [f"{a} {b}, {c}" for a in ("Compact", "Big") for b in ("scale", "pan") for c in ("black", "red")],
    ),
    ("text", "t", ["我喜欢看电影", "他喜欢音乐", "今天的电影很好"]),
    ("text", "name", ["Voice of China", "Consulate Mumbai", "ESET", "Consulate Lagos"]),
    ("identifier", "facebook_id", distinct),
    ("identifier", "column 2", distinct + 10**15),
    ("identifier", "Unnamed: 0", np.arange(40)),
    ("identifier", "Unnamed: 0", 3 * np.arange(40)),
    ("identifier", "ref", [f"{n:08}" for n in distinct]),
    ("identifier", "ref", [str(uuid.UUID(int=int(n) ** 6)) for n in distinct]),
    ("identifier", "mail", [f"u{n}@example.org" for n in distinct]),
    ("identifier", "name", [f"Node {n}" for n in distinct]),
    ("constant", "x", [3, 3, None]),
    ("constant", "x", ["same words"] * 3),
    ("constant", "x", [[0.5, 1.5]] * 3),
    ("constant", "x", ["2024-01-01"] * 3),
    ("unusable", "x", [None, None]),
    ("unusable", "x", pa.array([[], []], pa.list_(pa.int64()))),
    ("unusable", "x", ["01/02/2024", "03/04/2024"]),
    ("unusable", "x", [[0.5], [0.5, 1.5]]),
    ("unusable", "x", [b"\xff", b"\xfe"]),
    ("unusable", "x", [[[1]], [[2]]]),
]


@pytest.mark.parametrize(("role", "name", "cells"), ROLES)
def test_a_column_gets_its_role_and_fit_agrees(graph_of, role, name, cells):
    graph = graph_of({name: cells})
    assert [(column.name, column.role) for column in describe_columns(graph)] == [(name, role)]
    featurizer, matrix = Featurizer.fit(graph)
    if role in ("identifier", "constant", "unusable"):
        assert matrix is None
        assert featurizer.notes[0].startswith(f"Left out the column {name!r}")
    else:
        assert abs(featurizer.transform(graph) - matrix).max() == 0
        assert featurizer.notes == ()
        assert featurizer.transform(graph_of({name: [None, None]})).sum() == 0


@pytest.mark.parametrize(
    ("name", "cells", "read_as"),
    [
        ("x", ["0", "1", None, "1"], {}),
        ("x", ["1", "1"], {}),
        ("x", ["-2.5", "1e3", "+4", ".5"], {}),
        ("x", ["1", "2", "nan", "inf", "3", "4", "5"], {}),
        ("x", ["1.250", "2.500"], {"decimal": ","}),
        ("x", ["1", "2", "2"], {"role": "category"}),
        ("x", ["1", "-999", "2"], {"gaps": ("-999",)}),
        ("x", ["02134", "10001", "02134"], {}),
        ("team id", ["17", "4", "17", "4"], {}),
        ("row", [str(n) for n in range(30)], {}),
    ],
)
def test_the_short_way_for_plain_numbers_reads_as_the_long_way(monkeypatch, name, cells, read_as):
    def read():
        column = ParsedColumn(name, pa.array(cells, pa.large_string()), **{"decimal": None, **read_as})
        reading = roles.detect_role(column)
        return reading._replace(values=str(getattr(reading.values, "terms", reading.values)))

    short = read()
    monkeypatch.setattr(roles, "_plain_numbers", lambda _: None)
    assert short == read()


def test_a_stray_word_among_numbers_is_a_gap_with_a_note(graph_of):
    featurizer, matrix = Featurizer.fit(graph_of({"x": ["1", "2", "ask", "3", "4", "5"]}), "none")
    assert matrix[:, 0].tolist() == [1, 2, 3, 3, 4, 5]
    assert featurizer.notes == ("The column 'x' has 1 cell that is not a number and counts as a gap: 'ask'.",)


def test_an_infinity_is_a_gap_with_a_note(graph_of):
    featurizer, _ = Featurizer.fit(graph_of({"x": [1, 2, float("inf")]}))
    assert featurizer.notes == ("The column 'x' has 1 cell that is not a number and counts as a gap: 'inf'.",)


@pytest.mark.parametrize(
    ("clean", "respelled"),
    [
        ([3600, 176_400, -60], ["0 days 01:00:00", "2 days, 1:00:00", "-1 days +23:59:00"]),
        ([["a", "b c"], ["b c"], ["a", "d"]], ["['a' 'b c']", "['b c']", "['a' 'd']"]),
        (["red", "red", "blue", "blue"], ["Red.", "red", "ｂｌｕｅ", " BLUE"]),
        ([True, False, True, False], ["yes.", "FALSCH", "1", "n"]),
        ([37_800, 32_415, 90_000], ["10:30", "9:00:15", "25:00"]),
        ([37_800, 32_415], [datetime.time(10, 30), datetime.time(9, 0, 15)]),
    ],
)
def test_respelled_cells_give_the_same_features(features_of, clean, respelled):
    expected = features_of({"x": clean}, scaling="none")
    np.testing.assert_array_equal(features_of({"x": respelled}, scaling="none"), expected)


def test_the_files_decimal_mark_settles_a_doubtful_number(features_of):
    schema = pa.schema([pa.field("x", pa.string(), metadata={"decimal": ","})])
    table = pa.table({"x": ["1,250", "2.000"]}, schema)
    assert features_of(table, scaling="none")[:, 0].tolist() == [1.25, 2000]


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        *[(day, 0) for day in ("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.3.2024", "25-Mar-24")],
        *[(day, 0) for day in ("March 25th, 2024", "Monday, 25 March 2024", "2024年3月25日", "2024.03.25")],
        ("2024-03-25 06:30", 6.5),
        ("2024-03-25T08:00:00+02:00", 6),
        ("3/25/2024 12:30:00 AM", 0.5),
        ("25.03.2024, 6:00 pm", 18),
        ("Mon, 25 Mar 2024 01:00:00 -0530", 6.5),
        ("March 2024", -24 * 24),
    ],
)
def test_date_spellings_give_the_same_moment(cell, hours):
    expected = (datetime.date(2024, 3, 25) - datetime.date(1970, 1, 1)).days + hours / 24
    for cells in ([cell], [cell, "not a date"]):
        assert read_dates(ParsedColumn("day", one_array(pa.array(cells)), None)).days[0] == pytest.approx(
            expected, abs=1e-6
        )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Straße, ＡＢＣ-12!", {"strasse", "abc", "12"}),
        ("cafe\u0301 CAFÉ", {"café"}),
        ("हिन्दी भाषा।", {"हिन्दी", "भाषा"}),
        ("Привет, мир", {"привет", "мир"}),
        ("看电影app", {"看", "电", "影", "看电", "电影", "app"}),
        ("猫です。", {"猫", "で", "す", "猫で", "です"}),
        ("น้ำดี", {"น้ํ", "า", "ดี", "น้ํา", "าดี"}),
    ],
)
def test_words_in_any_script(text, expected):
    assert (
        set(terms.count_words(ParsedColumn("t", one_array(pa.array([text])), None)).terms.to_pylist())
        == expected
    )


def test_words_are_weighted_like_the_matrix_of_their_counts(features_of):
    counts = rng.poisson(0.3, (60, 26))
    texts = [
        " ".join(np.repeat([f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], row)) for row in counts
    ]
    np.testing.assert_allclose(features_of({"t": texts}), features_of(matrix=counts), atol=1e-6)


def test_a_capped_vocabulary_keeps_the_commonest_terms(graph_of, monkeypatch):
    monkeypatch.setattr(terms, "MAX_TERMS", 2)
    graph = graph_of({"f": [["z", "c"], ["z", "b"], ["z", "b", "c", "a"], ["d"]]})
    assert Featurizer.fit(graph)[0].state()["blocks"][0]["source"]["vocabulary"].tolist() == ["b", "z"]
    assert describe_columns(graph)[0].detail == "5 distinct tags, the 2 commonest used"


def test_descriptions_group_runs_and_open_records(graph_of):
    columns = {f"column {n}": [n % 2, 1 - n % 2, 0] for n in range(1, 9)}
    columns["user"] = [{"age": 30}, {"age": 41.5}, None]
    assert describe_columns(graph_of(columns, np.array([[1, 0], [5, 0], [9, 0]]))) == [
        ("feature matrix", "number", "1 column"),
        ("feature matrix", "constant", "1 column, left out"),
        ("column 1 … column 8", "boolean", "8 columns"),
        ("user.age", "number", "30 to 41.5, 1 gap"),
    ]


@pytest.mark.parametrize(
    ("folder", "edges", "nodes", "label", "roles"),
    [
        ("cora", "cora.cites", ["cora.content"], -1, ["boolean", "constant", "boolean"]),
        ("nba", "nba_relationship.txt", ["nba.csv"], "SALARY", ["number", "boolean"]),
        ("actor", "out1_graph_edges.txt", ["out1_node_feature_label.txt"], "label", ["tags"]),
        (
            "facebook",
            "facebook_edges.csv",
            ["facebook.json", "facebook_target.csv"],
            "page_type",
            ["tags", "identifier", "text"],
        ),
    ],
)
def test_real_tables_get_their_roles(real_data, folder, edges, nodes, label, roles):
    home = real_data / "tables" / folder
    graph = read_graph(home / edges, [home / name for name in nodes], label=label)
    assert [column.role for column in describe_columns(graph)] == roles


def told(role, cells):
    cells = pa.array(cells)
    return pa.table([cells], schema=pa.schema([pa.field("x", cells.type, metadata={"role": role})]))


@pytest.mark.parametrize(
    ("role", "cells", "clean"),
    [
        ("category", [10, 20, 10, 30], ["a", "b", "a", "c"]),
        ("number", ["1", "unknown", "ask", "4"], [1, None, None, 4]),
        ("number", ["0010", "0020", "0070"], [10, 20, 70]),
        ("date", [20240131, 20240201, 20250101], ["2024-01-31", "2024-02-01", "2025-01-01"]),
        ("tags", ["a/b c", "b c", "a/d"], [["a", "b c"], ["b c"], ["a", "d"]]),
        ("tags", ["1,200", "200", "1,300"], [[1, 200], [200], [1, 300]]),
        ("text", ["a|b", "b", "a|c"], [["a", "b"], ["b"], ["a", "c"]]),
        ("vector", ["1,2", "3,5", "8,4"], [[1.0, 2.0], [3.0, 5.0], [8.0, 4.0]]),
    ],
)
def test_a_given_role_overrides_the_guess_and_the_model_keeps_it(graph_of, role, cells, clean):
    assert describe_columns(graph_of(told(role, cells)))[0].role == role
    featurizer, matrix = Featurizer.fit(graph_of(told(role, cells)))
    assert abs(matrix - Featurizer.fit(graph_of({"x": clean}))[1]).max() < 1e-6
    if not featurizer.notes:
        assert abs(featurizer.transform(graph_of({"x": cells})) - matrix).max() == 0


@pytest.mark.parametrize("role", ["number", "date", "vector"])
def test_a_role_that_no_cell_fits_is_an_error(graph_of, role):
    with pytest.raises(InputError, match=f"'x' holds no {role}s.*'red'"):
        Featurizer.fit(graph_of(told(role, ["red", "blue"])))


def test_a_description_says_why_cells_are_gaps_even_in_a_run(graph_of):
    columns = {f"c{n}": list("123456") for n in range(7)} | {"rooms": [*"12345", "6+"]}
    assert describe_columns(graph_of(columns))[-1].detail == (
        "1 to 5, 1 gap; it has 1 cell that is not a number and counts as a gap: '6+'"
    )


def test_codes_that_lost_their_zeros_keep_their_category(graph_of):
    featurizer, matrix = Featurizer.fit(graph_of({"zip": ["02134", "10001", "02134", "007", "7"]}))
    np.testing.assert_array_equal(
        featurizer.transform(graph_of({"zip": [2134, 10001, 7]})), matrix[[0, 1, 4]]
    )


def test_a_whole_column_of_unseen_terms_warns(graph_of):
    featurizer, _ = Featurizer.fit(graph_of({"f": ["a|b", "b", "a|c"]}))
    featurizer.transform(graph_of({"f": ["z", "y"]}))
    with pytest.warns(CanonodeWarning, match="knows nothing in the column 'f'.*'a;b'"):
        featurizer.transform(graph_of({"f": ["a;b"] * 20}))
