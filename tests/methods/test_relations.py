from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import canonode as cn
from canonode.evaluation import standard_probe


def papers(n_papers=600, words=True):
    """A paper's venue and two authors tell its field. Its eight terms, and its columns, are noise."""
    rng, ids = np.random.default_rng(0), np.arange(n_papers)
    fields, noise = ids % 3, rng.normal(size=(600, 2))[ids]
    venues = (3 * rng.integers(4, size=600))[ids] + fields
    writers = (3 * rng.integers(60, size=(600, 2)))[ids] + fields[:, None]
    columns = {"id": ids, "field": fields, "venue_id": venues}
    tables = {
        "papers": columns | ({"a": noise[:, 0], "b": noise[:, 1]} if words else {}),
        "venues": {"id": range(12)},
        "terms": {"id": range(300)},
        "authors": {"id": range(180)},
        "uses": {"paper_id": ids.repeat(8), "term_id": rng.integers(300, size=(600, 8))[ids].ravel()},
        "wrote": {"paper_id": ids.repeat(2), "author_id": writers.ravel()},
    }
    return {name: pd.DataFrame(table) for name, table in tables.items()}


def read(tables):
    return cn.read_database(tables, label="papers.field")


@pytest.mark.parametrize("words", [True, False])
def test_a_sparse_relation_is_not_drowned_by_a_dense_one_and_every_kind_gets_vectors(words):
    graph = read(papers(words=words))
    vectors = cn.embed(graph, random_state=0)
    assert standard_probe(vectors, graph).test > 0.95
    authors = np.where(graph.sides == "authors", graph.ids % 3, -1)
    assert standard_probe(vectors, replace(graph, labels=authors)).test > 0.9


@pytest.mark.parametrize("words", [True, False])
def test_a_saved_model_gives_the_same_vectors_and_places_new_rows(tmp_path, words):
    old, grown = read(papers(560, words)), read(papers(600, words))
    model = cn.GraphCCA(random_state=0)
    vectors = model.fit_transform(old)
    model.save(tmp_path / "model")
    loaded = cn.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.transform(old), vectors, atol=1e-5)
    before, after = vectors[old.sides == "papers"], loaded.transform(grown)[grown.sides == "papers"]
    nearest = (normalize(after[560:]) @ normalize(before).T).argmax(1)
    assert np.mean(nearest % 3 == np.arange(560, 600) % 3) > 0.9
    with pytest.raises(cn.InputError, match="fitted on a database"):
        loaded.transform(replace(old, sides=None, ids=np.arange(old.n_nodes)))


def test_transform_warns_of_a_label_that_became_edges_and_of_unlinked_rows():
    tables = papers(60)
    model = cn.GraphCCA(n_components=4, random_state=0).fit(cn.read_database(tables, label="papers.venue_id"))
    with pytest.warns(cn.CanonodeWarning, match="fitted without nodes of 'venues'"):
        model.transform(cn.read_database(tables))
    tables["papers"].loc[60] = {"id": 60, "field": 0, "venue_id": 0, "a": 1.0, "b": 1.0}
    with pytest.warns(cn.CanonodeWarning, match="such as 60, .* rest on their columns alone"):
        model.transform(cn.read_database(tables, label="papers.venue_id"))


def test_row_blocks_give_what_memory_gives(tmp_path):
    graph = read(papers())
    cn.prepare(graph, to=tmp_path / "store")
    model = cn.embed_to(tmp_path / "store", tmp_path / "blocks.npz", n_components=16, random_state=0)
    cn.embed_to(tmp_path / "store", tmp_path / "again.npz", model)
    blocks, again = (cn.read_vectors(tmp_path / name).vectors for name in ("blocks.npz", "again.npz"))
    np.testing.assert_allclose(blocks, cn.embed(graph, n_components=16, random_state=0), atol=2e-3)
    np.testing.assert_allclose(again, blocks, atol=1e-4)
