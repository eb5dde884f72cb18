import shutil
from pathlib import Path

import numpy as np
import pytest
from torch_geometric.datasets import Coauthor, Planetoid

from canonode import InputError
from canonode.evaluation import load_dataset
from canonode.reading.formats.npz import read_npz


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, no local folder, and a download that fails without touching the network."""

    def unreachable(dataset):
        raise OSError("no connection")

    monkeypatch.delenv("CANONODE_DATA", raising=False)
    monkeypatch.setenv("CANONODE_CACHE", str(tmp_path))
    monkeypatch.setattr(Planetoid, "download", unreachable)
    monkeypatch.setattr(Coauthor, "download", unreachable)
    return tmp_path


@pytest.mark.usefixtures("named_data")
def test_a_local_data_set_has_its_public_split():
    graph = load_dataset("Cora")
    assert (graph.n_nodes, graph.n_edges, graph.features.shape[1]) == (2708, 5278, 1433)
    assert list(map(len, graph.split)) == [140, 500, 1000]


def test_pytorch_geometrics_cora_equals_the_local_one(real_data, cache, capfd):
    shutil.copytree(real_data / "planetoid" / "Cora" / "raw", cache / "Cora" / "raw")
    fetched, local = load_dataset("cora"), read_npz(real_data / "graphs" / "cora.npz")
    assert (fetched.adjacency != local.adjacency).nnz == 0
    assert abs(fetched.features - local.features).max() == 0
    np.testing.assert_array_equal(fetched.labels, local.labels)
    for ours, theirs in zip(fetched.split, local.split, strict=True):
        np.testing.assert_array_equal(ours, np.sort(theirs))
    assert capfd.readouterr() == ("", "")


def write_coauthors(folder):
    folder.mkdir(parents=True, exist_ok=True)
    structure = {"indices": [1, 0], "indptr": [0, 1, 2], "shape": [2, 2]}
    arrays = {f"{matrix}_{part}": value for matrix in ("adj", "attr") for part, value in structure.items()}
    np.savez(folder / "ms_academic_cs.npz", adj_data=[1, 1], attr_data=[7.0, 3], labels=[0, 1], **arrays)


def test_downloaded_keyword_counts_stay_counts(cache):
    write_coauthors(cache / "CS" / "raw")
    assert load_dataset("cs").features.max() == 7


def test_a_broken_download_leaves_nothing_and_an_old_one_is_replaced(cache, monkeypatch):
    def broken(dataset):
        Path(dataset.raw_paths[0]).write_bytes(b"PK")
        raise OSError("connection reset")

    monkeypatch.setattr(Coauthor, "download", broken)
    with pytest.raises(InputError, match="connection reset"):
        load_dataset("cs")
    assert not any(cache.iterdir())
    (cache / "CS" / "raw").mkdir(parents=True)
    (cache / "CS" / "raw" / "ms_academic_cs.npz").write_bytes(b"PK")
    monkeypatch.setattr(Coauthor, "download", lambda dataset: write_coauthors(Path(dataset.raw_dir)))
    assert load_dataset("cs").n_edges == 1
    monkeypatch.setattr(Coauthor, "download", broken)
    assert load_dataset("cs").n_edges == 1
    assert [entry.name for entry in cache.iterdir()] == ["CS"]


def test_a_failed_download_points_to_the_local_folder(cache):
    with pytest.raises(InputError, match=r"pubmed.*no connection.*CANONODE_DATA"):
        load_dataset("pubmed")


def test_an_unknown_name_lists_the_known_ones(cache):
    with pytest.raises(InputError, match=r"'kora'.*citeseer, computers, cora"):
        load_dataset("kora")
