from pathlib import Path

import numpy as np
import pytest

import canonode as cn

# Each folder's GRAPH arguments, and its number of nodes.
FOLDERS = {
    "actor": ("out1_graph_edges.txt --nodes out1_node_feature_label.txt --label label", 7600),
    "airports_usa": ("usa-airports.edgelist --nodes labels-usa-airports.txt --label label", 1190),
    "com_dblp": ("dblp.csv.gz", 317_080),
    "cora": ("cora.cites --nodes cora.content --label=-1", 2708),
    "facebook": (
        "facebook_edges.csv --nodes facebook.json --nodes facebook_target.csv --label page_type",
        22_470,
    ),
    "nba": ("nba_relationship.txt --nodes nba.csv --label SALARY", 403),
}


@pytest.fixture(scope="module")
def real_tables(real_data):
    """Resolved before each test leaves the working folder."""
    return real_data.resolve() / "tables"


@pytest.fixture
def embed_folder(run, real_tables, tmp_path, monkeypatch):
    def embed_folder(name, *options):
        monkeypatch.chdir(real_tables / name)
        outcome = run("embed", *FOLDERS[name][0].split(), *options, "-o", tmp_path / "out.parquet")
        assert "Warning:" not in outcome.err, "the vectors collapsed, or a library complained"
        return cn.read_vectors(tmp_path / "out.parquet")

    return embed_folder


def test_every_folder_is_listed(real_tables):
    assert {folder.name for folder in real_tables.iterdir()} == set(FOLDERS)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_embeds_with_one_command(embed_folder, name):
    width = 4 if name == "com_dblp" else 16
    ids, vectors, _ = embed_folder(name, "--dim", width)
    assert vectors.shape == (len(set(ids)), width) == (FOLDERS[name][1], width)


def test_trained_vectors_of_cora_put_papers_beside_their_topic(embed_folder):
    ids, vectors, _ = embed_folder("cora", "--method", "cca-ssg", "--set", "epochs=5")
    with Path("cora.content").open() as content:
        topic_of = {line.partition("\t")[0]: line.rpartition("\t")[2] for line in content}
    assert vectors.shape == (2708, 512)
    topics = np.array([topic_of[paper] for paper in ids])
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (units @ units.T - 2 * np.eye(len(ids), dtype=np.float32)).argmax(axis=1)
    # The largest topic has 30% of the papers.
    assert np.mean(topics[nearest] == topics) > 0.75
