import gc
import pickle
import weakref
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import canonode as cn
from canonode.methods import vector_cache


@pytest.fixture(scope="module")
def graph(planted):
    made = planted(120)
    return replace(made, ids=(made.ids + 100).astype(str).astype(object))


@pytest.fixture
def fits(monkeypatch):
    """The width of each fit of the default method, from an empty cache."""
    widths, fit = [], cn.GraphCCA._fit
    monkeypatch.setattr(vector_cache, "_slots", OrderedDict())
    monkeypatch.setattr(cn.GraphCCA, "_fit", lambda m, *rest: widths.append(m.n_components) or fit(m, *rest))
    return widths


def classifier(graph):
    return Pipeline([("nodes", cn.NodeVectors(graph, n_components=8)), ("model", LogisticRegression())])


def test_every_form_of_a_column_gives_the_graphs_vectors(graph):
    step, ids = cn.NodeVectors(graph).fit(), [105, 100, 105]
    expected = cn.embed(graph, n_components=64, random_state=0)[[5, 0, 5]]
    series = pd.Series(ids, pd.Index([7, 8, 9], name="row"))
    columns = [
        ids,
        tuple(ids),
        [[i] for i in ids],
        ["105", 100, 105.0],
        ["105", "100", "105.0"],
        pa.array(ids),
    ]
    columns += [np.array(ids).astype(kind) for kind in (int, np.float32, str, object)]
    columns += [series.astype(kind) for kind in (int, float, str, "Int64", "category", "string")]
    columns += [np.c_[ids], series.to_frame(), pd.Index(ids), pd.Categorical(ids), pa.table({"id": ids})]
    columns += [pl.Series(ids), pl.DataFrame({"id": ids}), pl.Series(ids).cast(str).cast(pl.Categorical)]
    for column in columns:
        np.testing.assert_array_equal(step.transform(column), expected, err_msg=repr(column))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(step)).transform(ids), expected)
    assert step.transform([]).shape == (0, 64)
    numbered = cn.NodeVectors(replace(graph, ids=graph.ids.astype(int))).fit()
    np.testing.assert_array_equal(numbered.transform(["105"]), numbered.vectors_[[5]])


@pytest.mark.parametrize("column", ["id", ["id"]])
def test_a_column_transformer_keeps_the_index_and_names_the_columns(graph, column):
    frame = pd.DataFrame({"id": [101, 100], "age": [3, 4]}, index=["b", "a"])
    step = cn.NodeVectors(graph, n_components=2)
    both = ColumnTransformer([("node", step, column)], remainder="passthrough").set_output(transform="pandas")
    found = clone(both).fit_transform(frame)
    assert list(found.columns) == ["node__v0", "node__v1", "remainder__age"]
    assert list(found.index) == list(step.fit_transform(frame[column]).index) == ["b", "a"]
    np.testing.assert_array_equal(found.iloc[:, :2], step.vectors_[[1, 0]])


def test_a_search_fits_each_width_once(graph, fits):
    grid = {"nodes__n_components": [4, 8], "nodes__method": ["auto", "raw"], "model__C": [0.1, 1]}
    search = GridSearchCV(classifier(graph), grid, cv=2, error_score="raise").fit(graph.ids, graph.labels)
    assert search.best_score_ > 0.8
    assert search.best_estimator_["nodes"].graph is graph
    # As in a worker process, which gets a new copy of the graph for each task.
    copied = pickle.loads(pickle.dumps(classifier(graph)))
    assert cross_val_score(copied, graph.ids, graph.labels, cv=2).mean() > 0.8
    assert sorted(fits) == [4, 8]


def test_the_cache_goes_by_content_and_holds_no_graph(graph, fits):
    own = pickle.loads(pickle.dumps(graph))
    with ThreadPoolExecutor(3) as pool:
        steps = list(pool.map(lambda g: cn.NodeVectors(g).fit(g.ids, g.labels), [graph, own, own]))
    before = steps[0].transform(graph.ids)
    steps[0].transform(graph.ids)[:] = 0
    np.testing.assert_array_equal(cn.NodeVectors(own).fit_transform(graph.ids, graph.labels[::-1]), before)
    assert len(fits) == 1
    own.features.data[::2] *= 9
    assert not np.array_equal(cn.NodeVectors(own).fit().vectors_, before)
    alive = weakref.ref(own)
    del own, steps
    gc.collect()
    assert alive() is None


def test_node_columns_count_by_their_values(write, fits):
    edges = write("source,target\na,b\nb,c\nc,d\n")
    for age in 4, 4, 9:
        graph = cn.read_graph(edges, write(f"id,age\nb,1\na,2\nd,3\nc,{age}\n", "nodes.csv"))
        for same in graph, pickle.loads(pickle.dumps(graph)):
            cn.NodeVectors(same, n_components=2).fit()
    assert len(fits) == 2


def test_the_cache_drops_the_oldest(graph, fits, monkeypatch):
    monkeypatch.setattr(vector_cache, "_MOST_BYTES", 4 * graph.n_nodes * 7)
    for width in 2, 3, 2, 4, 2, 3:
        cn.NodeVectors(graph, n_components=width).fit()
    assert fits == [2, 3, 4, 3]


def test_without_a_seed_only_clones_share_a_fit(graph, fits):
    step = cn.NodeVectors(graph, n_components=4, random_state=None)
    clone(step).fit(), clone(step).fit()
    assert len(fits) == 1
    cn.NodeVectors(graph, n_components=4, random_state=None).fit()
    assert len(fits) == 2


def test_an_estimator_is_copied_and_a_fitted_one_only_transforms(graph, planted, fits):
    model = cn.GraphCCA(n_components=4, random_state=3)
    found = clone(cn.NodeVectors(graph, model)).fit_transform(graph.ids)
    assert not hasattr(model, "summary_")
    np.testing.assert_array_equal(found, model.fit_transform(graph))
    for seed in 1, 2:
        expected = model.fit(planted(120, seed=seed)).transform(graph)
        for method in model, FrozenEstimator(model):
            np.testing.assert_array_equal(clone(cn.NodeVectors(graph, method)).fit().vectors_, expected)
    assert len(fits) == 4
    with pytest.raises(cn.InputError, match="already fitted, with 4"):
        cn.NodeVectors(graph, model, n_components=8).fit()


def test_unknown_ids_are_named_or_left_as_gaps(graph):
    step = cn.NodeVectors(graph, n_components=2)
    with pytest.raises(NotFittedError):
        step.transform([100])
    for ids, message in [
        ([100, 1000], "id '1000', first in row 1.*closest.*'100'.*handle_unknown"),
        (pd.Series([100, None]), "id blank"),
        ([100.5], "'100.5'"),
        ([[100, 101]], "2 columns"),
        ("100", "one id in a list"),
    ]:
        with pytest.raises(cn.InputError, match=message):
            step.fit(ids)
    for choice, fill in ("nan", np.nan), ("ignore", 0):
        found = step.set_params(handle_unknown=choice).fit_transform([None, 101, "new", np.nan])
        np.testing.assert_array_equal(found, [[fill] * 2, step.vectors_[1], [fill] * 2, [fill] * 2])


def test_an_id_on_two_sides_needs_its_side():
    graph = cn.read_graph(pa.table({"user": [1, 1, 2, 3, 3], "item": [1, 7, 7, 8, 1]}), bipartite=True)
    step = cn.NodeVectors(graph, n_components=2).fit()
    frame = cn.to_frame(graph, step.vectors_, ids=int)
    np.testing.assert_array_equal(step.transform([2, 7]), frame.loc[[("user", 2), ("item", 7)]])
    with pytest.raises(cn.InputError, match=r"'1' is on the sides.*side="):
        step.transform([1])
    np.testing.assert_array_equal(step.set_params(side="item").fit_transform([1])[0], frame.loc["item", 1])
    with pytest.raises(cn.InputError, match="on the side 'item' for the id '2'"):
        step.transform([2])


def test_a_target_among_the_node_columns_gets_a_warning(graph):
    leaky = replace(graph, features=None, columns=pa.table({"group": graph.labels}))
    with pytest.warns(cn.CanonodeWarning, match="label='group'"):
        cn.NodeVectors(leaky, n_components=2).fit(graph.ids, pd.Series(graph.labels, name="group"))
