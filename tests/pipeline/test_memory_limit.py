"""What is counted, and what follows from it. benchmarks/memory.py measures whole commands."""

import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import canonode as cn
from canonode.features import Featurizer, costs, samples, terms
from canonode.files import allowance
from canonode.pipeline import graph_input, preparing
from canonode.store.stored_graph import open_store
from canonode.tables.text import delimited

SMALL = {"n_components": 8, "random_state": 0}
# The first letter, the number of letters, and what parts the words.
SCRIPTS = {
    "latin": ("a", 26, " "),
    "russian": ("\u0430", 32, " "),
    "chinese": ("\u4e00", 3000, ""),
    "thai": ("\u0e01", 46, ""),
    "tags": ("a", 26, "|"),
}


@pytest.fixture(autouse=True)
def process(tmp_path, monkeypatch):
    """A process whose memory is what the test says."""
    monkeypatch.chdir(tmp_path)
    state = {"bytes": 100 * 10**6}
    monkeypatch.setattr(allowance, "own_memory", lambda: state["bytes"])
    return state


def texts(script, lengths):
    (first, n_letters, gap), rng = SCRIPTS[script], np.random.default_rng(0)
    words = np.array(["".join(map(chr, ord(first) + rng.integers(n_letters, size=5))) for _ in range(2000)])
    return [gap.join(rng.choice(words, length)) for length in lengths]


def ring(n_nodes):
    return pd.DataFrame({"source": np.arange(n_nodes), "target": (np.arange(n_nodes) + 1) % n_nodes})


def with_texts(cells):
    return cn.read_graph(ring(len(cells)), pd.DataFrame({"id": np.arange(len(cells)), "text": cells}))


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_count_covers_what_featurizing_allocates(script, monkeypatch):
    monkeypatch.setattr(terms, "_TEXT_AT_ONCE", 2**13)
    monkeypatch.setattr(costs, "_TEXT_AT_ONCE", 2**13)
    graph = with_texts(texts(script, [60 if SCRIPTS[script][2] else 15] * 300))
    Featurizer.fit(with_texts(texts(script, [60] * 10)))  # For its imports.
    tracemalloc.start()
    try:
        Featurizer.fit(graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < samples.NodeData.of(graph).fitting_bytes < 10 * peak


@pytest.mark.parametrize("script", ["latin", "chinese"])
def test_words_counted_in_pieces_give_the_same_features(script, monkeypatch):
    graph = with_texts([*texts(script, [30] * 100), *["", None, "..."] * 200, "mixed \u4e00\u4e01 mixed"])
    expected = Featurizer.fit(graph)[1]
    monkeypatch.setattr(terms, "_TEXT_AT_ONCE", 500)
    assert (Featurizer.fit(graph)[1] != expected).sum() == 0


def test_adjacency_lists_are_never_all_python_strings(monkeypatch):
    rows = np.random.default_rng(0).integers(10**5, size=(3000, 40))
    Path("lists.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    expected, held, array = cn.read_graph("lists.txt", layout="lists"), [], pa.array
    monkeypatch.setattr(delimited, "_BATCH_CELLS", 1000)

    def counting(values, kind=None, **options):
        if kind == pa.large_list(pa.string()):
            held.append(sum(map(len, values := list(values))))
        return array(values, kind, **options)

    monkeypatch.setattr(pa, "array", counting)
    graph = cn.read_graph("lists.txt", layout="lists")
    assert (sum(held), max(held)) == (rows.size, 1000)
    assert np.array_equal(graph.ids, expected.ids)
    assert (graph.adjacency != expected.adjacency).nnz == 0


def test_long_texts_are_sampled_and_cut_into_blocks_by_their_size(monkeypatch):
    graph = with_texts(texts("chinese", [8] * 900 + [200] * 100))
    monkeypatch.setattr(samples, "WHOLE_BYTES", 8 * 10**6)
    monkeypatch.setattr(samples, "_BLOCK_BYTES", (2 * 10**6, 2 * 10**6))
    data = samples.NodeData.of(graph)
    assert 200 <= len(data.sampled_nodes) < 500
    blocks = [block.columns for block in data.blocks()]
    assert pa.concat_tables(blocks).equals(graph.columns)
    assert len(blocks[0]) > 200
    assert max(len("".join(block["text"].to_pylist())) for block in blocks) < 11_000


def test_a_wide_table_may_have_a_column_that_cannot_be_spelled(monkeypatch):
    monkeypatch.setattr(samples, "_SAMPLE_BYTES", 10)
    spans = pa.array([(1, 2, 3)] * 30, pa.month_day_nano_interval())
    graph = cn.read_graph(ring(30), pa.table({"id": range(30), "size": np.arange(30) / 7, "span": spans}))
    assert Featurizer.fit(graph)[1].shape == (30, 1)


@pytest.mark.parametrize("has_features", [False, True])
def test_the_plan_changes_once_nodes_or_features_are_counted(has_features, monkeypatch):
    ring(200).to_csv("e.csv", index=False)
    pd.DataFrame({"id": np.arange(200), "text": texts("latin", [20] * 200)}).to_parquet("n.parquet")
    reading, told, reads = {"nodes": "n.parquet"} if has_features else {}, [], []
    cn.embed_to("e.csv", "whole.npz", **reading, **SMALL)
    # The files show neither the number of nodes, without a node table, nor the width of a text.
    monkeypatch.setattr(
        cn.GraphCCA, "_whole_bytes", lambda _, size: 10**4 * size.n_nodes * (size.n_features or 128)
    )
    monkeypatch.setattr(cn.GraphCCA, "_most_whole_bytes", 4e8 if has_features else 1e8)
    read = graph_input.graph_from
    monkeypatch.setattr(graph_input, "graph_from", lambda given: reads.append(given) or read(given))
    cn.embed_to("e.csv", "blocks.npz", on_progress=lambda _, text: told.append(text), **reading, **SMALL)
    assert len(reads) == 1
    assert [line[:16] for line in told if line.startswith("Plan")] == ["Plan: row blocks"]
    whole, blocks = (cn.read_vectors(name).vectors for name in ("whole.npz", "blocks.npz"))
    np.testing.assert_allclose(blocks @ blocks.T, whole @ whole.T, atol=5e-3)


def test_reading_that_runs_out_of_room_starts_again_in_pieces(process, monkeypatch):
    ring(400).to_csv("e.csv", index=False)
    expected, read, streamed = cn.prepare("e.csv", to="whole"), preparing.read_inputs, []

    def greedy(arguments):
        process["bytes"] = 990 * 10**6
        try:
            return read(arguments)
        finally:
            process["bytes"] = 100 * 10**6

    stream = preparing.stream_graph
    monkeypatch.setattr(preparing, "read_inputs", greedy)
    monkeypatch.setattr(preparing, "stream_graph", lambda *values: streamed.append(1) or stream(*values))
    store = cn.prepare("e.csv", to="store", memory="1GB")
    assert streamed == [1]
    assert open_store(store).identity == open_store(expected).identity


@pytest.mark.parametrize("layout", ["lists", "matrix"])
def test_a_layout_that_would_not_fit_unfolded_is_refused(layout):
    rows = np.random.default_rng(0).integers(1, 500, size=(500, 500)).tolist()
    with pytest.raises(cn.InputError, match=r"Unfolding .* the 120 MB allowed.* a row for each edge"):
        cn.prepare(rows, to="store", layout=layout, memory="120MB")
    assert not list(Path().iterdir())


def test_a_limit_that_was_exceeded_for_a_moment_is_told(monkeypatch):
    spikes = []
    monkeypatch.setattr(allowance, "own_memory", lambda: spikes.pop() if spikes else 10**8)

    def take_and_free(_, text):
        spikes.extend([3 * 10**9] * (text == "Writing"))
        while spikes:
            time.sleep(0.01)

    with pytest.warns(cn.CanonodeWarning, match=r"took 3\.0 GB of memory, more than the 1\.0 GB allowed"):
        cn.embed_to(ring(50), "out.npz", memory="1GB", on_progress=take_and_free, **SMALL)
    assert len(cn.read_vectors("out.npz").vectors) == 50


def test_preparing_leaves_torch_and_its_memory_out():
    ring(5).to_csv("e.csv", index=False)
    code = "import sys, canonode; canonode.prepare('e.csv', to='store'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
