import bz2
import gzip
import lzma
import os
import shutil
import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet
from scipy import sparse

from canonode import InputError, read_graph
from canonode.cli import main
from canonode.features import Featurizer, samples
from canonode.graph import listed
from canonode.pipeline import estimating, preparing
from canonode.pipeline.estimating import estimate
from canonode.pipeline.graph_input import GraphInput
from canonode.reading import edge_details, weights
from canonode.reading.streamed import engine, sorted_edges
from canonode.scale.featurizing import fitted_features, transformed_features
from canonode.store.stored_graph import open_store
from canonode.tables.text import text_layout as layout

PLENTY = 10**10
N_NODES = 300


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(samples, "WHOLE_NODES", 150)
    monkeypatch.setattr(samples, "_BLOCK_ROWS", (110, 110))


@contextmanager
def streaming():
    """Everything streams, in many small pieces."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparing, "_fits", lambda size: False)
        patch.setattr(preparing, "_LARGEST_BATCH", 6000)
        patch.setattr(layout, "_SAMPLE_BYTES", 2000)
        patch.setattr(engine, "_BATCH_ROWS", 37)
        patch.setattr(sorted_edges, "_BLOCK_ROWS", 400)
        for module in (weights, edge_details, listed):
            patch.setattr(module, "_BLOCK_ROWS", 400)
        yield


def prepare(output, arguments, **settings):
    return preparing.build_store(output, GraphInput(arguments), **settings)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def check_streams_alike(**arguments):
    graph = read_graph(**arguments)
    whole = prepare("whole", arguments, memory=PLENTY)
    with streaming():
        streamed = prepare("streamed", arguments, memory=PLENTY)
    assert streamed.identity == whole.identity
    assert streamed.weight_unit == np.median(graph.adjacency.data)
    np.testing.assert_array_equal(dense(streamed.features), dense(Featurizer.fit(graph)[1]))
    again = read_graph("streamed")
    assert (again.sources, again.notes) == (graph.sources, graph.notes)
    assert (again.adjacency != graph.adjacency).nnz == 0
    for name in ("ids", "labels", "classes", "sides"):
        np.testing.assert_array_equal(getattr(again, name), getattr(graph, name), strict=True)
    assert again.columns is graph.columns is None or again.columns.equals(graph.columns, check_metadata=True)
    return graph


def edge_frame(n_edges=1500):
    """With loops, repeats, both directions, zeros, and one pair that fills several batches."""
    rng = np.random.default_rng(0)
    ends = (N_NODES * rng.random((n_edges, 2)) ** 2).astype(np.int64)
    ends[500:600], ends[600:650] = (7, 9), (9, 7)
    return pd.DataFrame(
        {"source": ends[:, 0], "target": ends[:, 1], "weight": rng.integers(0, 9, n_edges) / 4}
    )


def detailed_frame():
    """Only the last rows show that the day comes first, that the comma is decimal, and the first relation."""
    frame, rows = edge_frame(), np.arange(1500)
    return frame.assign(
        weight=frame.weight - 0.5,
        day=[f"{1 + row % 12 if row < 1490 else 25}/03/2024" if row % 50 else None for row in rows],
        hour=[f"{1 + row % 9},250" if row < 1490 else "0,5" for row in rows],
        kind=np.where(rows < 1490, np.array(["pays", "calls"])[rows % 2], "blocks"),
        amount=np.where(rows % 7, rows / 4, np.nan),
    )


@pytest.mark.parametrize(
    ("name", "options", "second_time"),
    [
        ("e.csv", {"time": "day"}, pd.Timestamp("2024-03-02").timestamp()),
        ("e.csv", {"time": "hour", "bipartite": True}, 2.25),
        ("e.parquet", {"time": "day", "nodes": "n.csv"}, pd.Timestamp("2024-03-02").timestamp()),
    ],
)
def test_what_edges_carry_streams_alike(name, options, second_time, rows_of):
    frame = detailed_frame()
    frame.to_csv(name, index=False) if name == "e.csv" else frame.to_parquet(name)
    node_frame().to_csv("n.csv", index=False)
    options |= {"directed": True, "signed": True, "relation": "kind", "edge_columns": ["amount", "kind"]}
    graph = check_streams_alike(edges=name, **options)
    rows = rows_of(graph)
    assert rows == rows_of(read_graph("streamed")) == rows_of(read_graph("whole"))
    assert [(int(row[0]), int(row[1]), row[2], row[4]) for row in rows] == list(
        frame[["source", "target", "weight", "kind"]].itertuples(index=False, name=None)
    )
    assert rows[1][3] == second_time


def test_a_bad_time_far_down_is_found_by_its_line_when_streaming():
    frame = detailed_frame()
    frame.loc[[1495, 1497], "day"] = "03/25/2024"
    frame.to_csv("e.csv", index=False)
    with streaming(), pytest.raises(InputError, match=r"line 1497: .*'03/25/2024'.*2 such rows.*day comes"):
        prepare("store", {"edges": "e.csv", "signed": True, "time": "day"}, memory=PLENTY)


def test_the_estimate_counts_what_edges_carry():
    detailed_frame().to_csv("e.csv", index=False)
    options = {"signed": True, "time": "day", "relation": "kind", "edge_columns": "amount"}
    store = prepare("store", {"edges": "e.csv", **options}, memory=PLENTY)
    written = sum(file.stat().st_size for file in store.path.glob("listed.*"))
    plain, detailed = estimate({"edges": "e.csv"}, PLENTY), estimate({"edges": "e.csv", **options}, PLENTY)
    assert detailed.store_bytes - plain.store_bytes == pytest.approx(written, rel=0.1)
    assert detailed.reading_bytes - plain.reading_bytes > written
    assert detailed.scratch_bytes - plain.scratch_bytes > written


def node_frame():
    rng = np.random.default_rng(1)
    ids = rng.permutation(N_NODES + 10)[:N_NODES]
    return pd.DataFrame(
        {
            "id": ids,
            "size": np.where(ids % 11, rng.normal(size=N_NODES).round(3), np.nan),
            "colour": rng.choice(["red", "green", "blue"], N_NODES),
            "topic": rng.choice(["a", "b"], N_NODES),
            "email": [f"secret{number}@example.org" for number in ids],
        }
    )


def write(name, content):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def lines_with(late):
    """Lines of text edges, with something unusual far below the top."""
    lines = [f"n{s},n{t},{w}" for s, t, w in edge_frame().itertuples(index=False)]
    return ["source,target,weight", *lines[:900], *late, *lines[900:]]


@pytest.mark.parametrize(
    ("late", "note"),
    [
        (["# a remark", "", "% it's 5\" long", "source,target,weight"], "2 comment lines"),
        ([f'"two\nlines, ""{i}""",n1,1' for i in range(400)], "400 quoted cells"),
        (['5" disk,n1,1', *(f'"two\nlines {i}",n1,1' for i in range(400))], "400 quoted cells"),
        (["caf\u00e9,n1,1", "cafe\u0301,n2,1", "N1,n2,1", "007,7,1"], "spelled in two ways"),
        (['n1,n2,"1,234"'], "adding the weights"),
    ],
)
def test_messy_rows_far_down_a_text_file_stream_alike(late, note):
    graph = check_streams_alike(edges=write("e.csv", "\n".join(lines_with(late))))
    assert note in " ".join(graph.notes)


@pytest.mark.parametrize(
    "store",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
        lambda text: ("My edges of today\n\n" + text.replace(",", ";").replace(".", ",")).encode("cp1252"),
        lambda text: gzip.compress(text.replace(",", "\t").encode()),
        lambda text: bz2.compress(text.replace(",", "  ").encode()),
        lambda text: lzma.compress(text.partition("\n")[2].encode()),
        lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    ],
)
def test_encodings_dialects_and_compression_stream_alike(store):
    graph = check_streams_alike(edges=write("e.txt", store("\n".join(lines_with(["Müller,n1,2"])))))
    assert "Müller" in graph.ids


@pytest.mark.parametrize("kind", [pa.int32(), pa.uint64(), pa.float64(), pa.string(), "dictionary"])
def test_typed_tables_stream_alike(kind):
    edges = pa.table(edge_frame())
    for at in (0, 1):
        cells = (
            edges[at].cast(pa.string()).dictionary_encode() if kind == "dictionary" else edges[at].cast(kind)
        )
        edges = edges.set_column(at, edges.column_names[at], cells)
    parquet.write_table(edges, "e.parquet", row_group_size=700)
    vectors = np.random.default_rng(2).normal(size=N_NODES * 4).astype(np.float32)
    nodes = pa.table(node_frame()).append_column("v", pa.FixedSizeListArray.from_arrays(vectors, 4))
    feather.write_feather(nodes.replace_schema_metadata(), "n.arrow", chunksize=130)
    check_streams_alike(edges="e.parquet", nodes="n.arrow", label="topic", weight=kind != pa.int32() and None)


def test_several_node_tables_with_options_stream_alike_and_ignored_cells_stay_out(tmp_path):
    nodes = node_frame()
    with zipfile.ZipFile("e.zip", "w") as archive:
        archive.writestr("e.csv", edge_frame().to_csv(index=False))
    nodes[:100].to_parquet("a.parquet")
    nodes[100:].set_index("id").drop(columns="email").to_parquet("b.parquet")
    pd.concat([nodes, nodes[:3]]).assign(id=lambda n: n.id * 1.0)[["id", "size"]].to_csv("c.csv", index=False)
    graph = check_streams_alike(
        edges="e.zip",
        nodes=["a.parquet", "b.parquet", "c.csv", nodes[["id", "colour"]]],
        label="topic",
        ignore="email",
        roles={"colour": "tags"},
    )
    assert graph.columns.column_names == ["size", "colour", "size (2)", "colour (2)"]
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "streamed").iterdir())


@pytest.mark.parametrize("bipartite", [True, False])
def test_two_kinds_of_node_stream_alike(bipartite):
    edge_frame().set_axis(["user", "item", "rating"], axis=1).to_csv("e.csv", index=False)
    node_frame().rename(columns={"id": "item"}).to_parquet("items.parquet")
    graph = check_streams_alike(edges="e.csv", nodes="items.parquet", bipartite=bipartite)
    assert bipartite or "found in both" in " ".join(graph.notes)


def test_a_format_that_cannot_stream_joins_a_table_that_does():
    edge_frame().to_json("e.json", orient="records")
    node_frame().to_csv("n.csv", index=False)
    check_streams_alike(edges="e.json", nodes="n.csv")


@pytest.mark.parametrize("late", ["n1,n2", "n1,,1", "n1,n2,-3", '"n1,n2,1', "n1,n2,1e39", "é,é,é,1"])
def test_bad_rows_get_the_same_error_and_leave_nothing(late, tmp_path):
    write("e.csv", "\n".join(lines_with([late])))
    with pytest.raises(InputError) as expected:
        read_graph("e.csv")
    with streaming(), pytest.raises(InputError) as found:
        prepare("store", {"edges": "e.csv"}, memory=PLENTY)
    assert str(found.value) == str(expected.value)
    assert [file.name for file in tmp_path.iterdir()] == ["e.csv"]


def test_what_cannot_stream_alike_is_refused():
    edge_frame().astype(float).assign(source=lambda e: e.source + (e.index > 1400) / 2).to_parquet(
        "e.parquet"
    )
    write("cut.gz", gzip.compress("\n".join(lines_with([])).encode())[:-99])
    write("e.csv", "\n".join(lines_with(["é,1,1"])).encode("cp1252"))
    for arguments, message in (
        ({"edges": "e.parquet"}, "in pieces.*Store it as text"),
        ({"edges": "cut.gz"}, "truncated or damaged"),
        ({"edges": "e.csv", "encoding": "utf-8"}, "line 902: the bytes"),
    ):
        with streaming(), pytest.raises(InputError, match=message):
            prepare("store", arguments, memory=PLENTY)


def test_too_little_memory_or_disk_is_refused_with_the_numbers(monkeypatch, tmp_path):
    edge_frame().to_json("e.json", orient="records")
    edge_frame().to_csv("e.csv", index=False)
    with pytest.raises(InputError, match=r"e.json needs at least \d+ MB of memory, more than the 10 kB"):
        prepare("store", {"edges": "e.json"}, memory=10_000)
    with pytest.raises(InputError, match=r"the graph needs at least \d+ MB .* the 10 kB allowed"):
        prepare("store", {"edges": "e.csv"}, memory=10_000)
    usage = shutil.disk_usage(".")._replace(free=2000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"needs about [\d.]+ kB of disk, but .* has 2 kB free"):
        prepare("store", {"edges": "e.csv"}, memory=PLENTY)
    assert len(list(tmp_path.iterdir())) == 2


def test_only_a_store_is_replaced_and_only_by_a_finished_one(tmp_path, monkeypatch):
    arguments = {"edges": write("e.csv", "a,b\nb,c\n")}
    (tmp_path / "photos").mkdir()
    write("photos/cat.jpg", "cat")
    for output, message in (
        ("photos", "not a store"),
        ("e.csv", "replace the input"),
        ("no/store", "not exist"),
    ):
        with pytest.raises(InputError, match=message):
            prepare(output, arguments, memory=PLENTY)
    prepare("store", arguments, memory=PLENTY)
    write("e.csv", "a,b\nb,c\nc,d\n")
    assert prepare("store", arguments, memory=PLENTY).n_nodes == 4

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(preparing, "finish_store", interrupt)
    with streaming(), pytest.raises(KeyboardInterrupt):
        prepare("store", arguments, memory=PLENTY)
    assert open_store("store").n_nodes == 4
    assert sorted(file.name for file in tmp_path.iterdir()) == ["e.csv", "photos", "store"]
    write("store/my notes.txt", "mine")
    with pytest.raises(InputError, match="holds my notes"):
        prepare("store", arguments, memory=PLENTY)


def test_other_settings_and_a_saved_featurizer_give_what_memory_gives():
    edge_frame().to_parquet("e.parquet")
    node_frame().to_parquet("n.parquet")
    arguments = {"edges": "e.parquet", "nodes": "n.parquet"}
    with streaming():
        store = prepare("store", arguments, memory=PLENTY)
        temporary = prepare("temporary", arguments, memory=PLENTY, keep_columns=False)
    assert fitted_features(store, "auto", None, "work")[1] is store.features
    featurizer, expected = Featurizer.fit(read_graph(**arguments), "none")
    np.testing.assert_array_equal(dense(fitted_features(store, "none", None, "work")[1]), dense(expected))
    np.testing.assert_array_equal(dense(transformed_features(store, featurizer, "work")), dense(expected))
    assert temporary.identity == store.identity
    assert not list(temporary.path.glob("columns*"))


def test_the_command_says_what_it_read_and_wrote(capsys):
    edges, nodes = write("e.csv", "from,to\na,b\nb,c\nc,c\n"), write("n.csv", "id,x\na,2\nb,3\nc,7\n")
    assert main(["prepare", edges, "--nodes", nodes, "-o", "store", "--feature-scaling", "none"]) == 0
    out, err = capsys.readouterr()
    assert "Prepared 3 nodes and 2 edges" in out
    assert "dropped 1 self-loop" in err
    assert open_store("store").features.tolist() == [[2], [3], [7]]


@pytest.mark.parametrize("name", ["e.csv", "e.csv.gz", "e.parquet"])
def test_rows_are_counted_though_the_first_are_unlike_the_rest(name, monkeypatch):
    monkeypatch.setattr(estimating, "_BLOCK_BYTES", 2**12)
    sources = [f"{'long' * 50}{row}" if row < 100 else "n" for row in range(20_000)]
    frame = pd.DataFrame({"source": sources, "target": "m"})
    frame.to_parquet(name) if name == "e.parquet" else frame.to_csv(name, index=False, header=False)
    size = estimate({"edges": name}, 4 * 10**6)
    assert size.n_edges == 20_000
    assert 0.5 < size.store_bytes / (8 * 20_000) < 2


def test_the_estimate_never_raises():
    node_frame().to_parquet("n.parquet")
    odd = [
        write("a.parquet", "PAR1\0"),
        write("b.csv", b"\0\1\2"),
        write("c.npz", "x"),
        write("d", ""),
        "no",
        ".",
        5,
    ]
    for given in odd:
        estimate({"edges": given, "nodes": ["n.parquet", given], "source": "missing"}, PLENTY)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes")
def test_the_estimate_leaves_a_pipe_unread():
    reader, writer = os.pipe()
    os.write(writer, b"a,b\nb,c\n")
    os.close(writer)
    assert prepare("store", {"edges": f"/dev/fd/{reader}"}, memory=PLENTY).n_edges == 2
    os.close(reader)
