import numpy as np
import pyarrow as pa
import pytest
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors

import canonode as cn
from canonode.report import map_places as layout
from canonode.report.charts import curve
from canonode.report.curves import spectrum_curve
from canonode.report.names import find_names, label_column


def test_groups_stay_apart_though_most_nodes_are_placed_by_landmarks(monkeypatch):
    monkeypatch.setattr(layout, "_LANDMARKS", 150)
    rng, groups = np.random.default_rng(0), np.arange(900) % 10
    vectors = (np.eye(40)[groups] + rng.normal(0, 0.12, (900, 40))).astype(np.float32)
    places = layout.lay_out(vectors)
    nearest = NearestNeighbors(n_neighbors=5).fit(places).kneighbors()[1]
    assert np.mean(groups[nearest] == groups[:, None]) > 0.98
    assert trustworthiness(vectors, places, metric="cosine") > 0.93
    assert np.abs(places).max() == 1


@pytest.mark.parametrize("shape", [(2, 1), (11, 3), (12, 1), (40, 8)])
@pytest.mark.parametrize("value", [0, 1e30])
def test_equal_vectors_get_places_of_their_own(shape, value):
    places = layout.lay_out(np.full(shape, value, np.float32))
    assert np.all(np.abs(places) <= 1)
    assert len(np.unique(places, axis=0)) == shape[0]


def test_the_spectrum_counts_the_directions_in_use():
    signs = np.concatenate([np.eye(20), -np.eye(20)])[:, :16] * np.repeat([1, 0.01], 8)
    assert "takes 8 of the 16 dimensions" in spectrum_curve(signs.astype(np.float32)).reading


def test_points_lie_where_the_ticks_say():
    chart = curve("key", "", "", ("", ""), np.array([40.0, 10, -20]))
    heights = {tick.text: tick.at for tick in chart.y_ticks}
    assert chart.points == [(0, heights["40"]), (50, 50), (100, heights["−20"])]
    assert chart.x_ticks == [(0, "1"), (50, "2"), (100, "3")]
    shares = curve("key", "", "", ("", ""), np.array([0.1, 0.001]), log=True)
    heights = {tick.text: tick.at for tick in shares.y_ticks}
    assert [y for _, y in shares.points] == [heights["10%"], heights["0.1%"]]


def test_names_come_from_the_likeliest_column():
    people = ["Ada Lovelace", "Alan Turing", None, "Emmy Noether"]
    others = {
        "team_name": ["red", "red", "red", "blue"],
        "joined": ["1 May 2020", "2 May 2020", "3 May 2020", "4 May 2020"],
        "tags": ["ab|cd", "cd|ef", "ef|gh", "gh|ij"],
        "about": [f"{word} " * 40 for word in ("one", "two", "three", "four")],
        "age": [1, 2, 3, 4],
    }
    assert find_names(pa.table(others)) is None
    assert find_names(pa.table(others | {"who": people})) == [name or "" for name in people]
    assert find_names(pa.table({"who": people, "Title": list("abcd")})) == list("abcd")
    sides = {"login": ["ada", "alan", None, None], "title": [None, None, "Emma", "Ulysses"]}
    assert find_names(pa.table(sides)) == ["ada", "alan", "Emma", "Ulysses"]


@pytest.mark.parametrize("header", ["topic", "the page's kind, in short"])
def test_the_labels_column_is_known_from_what_was_read(header):
    tables = {"source": [1, 2], "target": [2, 3]}, {"id": [1, 2, 3], header: list("aab")}
    assert label_column(cn.read_graph(*tables, label=header).sources) == header
    assert label_column(cn.read_graph(*tables).sources) == ""
