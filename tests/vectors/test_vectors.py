import csv
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pyarrow import parquet

from canonode.errors import CanonodeWarning, InputError, MissingExtraError
from canonode.graph.record import Graph
from canonode.reading.graph_reader import read_graph
from canonode.vectors import vector_blocks
from canonode.vectors.vector_blocks import checked_ending
from canonode.vectors.vector_files import read_vectors, to_frame, write_vectors

ENDINGS = ["parquet", "npz", "csv", "tsv"]
PAIR = np.array([[1, 2], [3, 4]], np.float32)
TEXT = st.text("=+-@' \t\r\n\",;#a1.é") | st.text(st.characters(codec="utf-8", exclude_characters="\x00"))
IDS = st.lists(TEXT, min_size=2, max_size=6, unique=True) | st.lists(
    st.integers(0, 2**64 - 1), min_size=2, max_size=6, unique=True
)


def graph_of(ids):
    return Graph.from_arrays(np.zeros((len(ids), len(ids))), ids=ids)


@pytest.mark.parametrize("ending", ENDINGS)
@given(ids=IDS, data=st.data())
def test_ids_and_every_bit_come_back(ending, tmp_path_factory, ids, data):
    floats = st.floats(width=32, allow_nan=False, allow_infinity=False)
    vectors = data.draw(arrays(np.float32, (len(ids), 3), elements=floats))
    path = tmp_path_factory.mktemp("vectors") / f"out.{ending}"
    write_vectors(path, graph_of(ids), np.asfortranarray(vectors))
    back = read_vectors(path)
    assert back.ids.tolist() == (ids if ending in ("parquet", "npz") else [str(one) for one in ids])
    assert back.vectors.tobytes() == vectors.tobytes()
    assert back.sides is None


@pytest.mark.parametrize("ending", ENDINGS)
def test_sides_come_back(ending, tmp_path):
    graph = read_graph(pa.table({"user": ["1"], "=item": ["1"]}), bipartite=True)
    write_vectors(tmp_path / f"out.{ending}", graph, PAIR)
    ids, _, sides = read_vectors(tmp_path / f"out.{ending}")
    assert (ids.tolist(), sides.tolist()) == (["1", "1"], ["user", "=item"])


def test_other_programs_see_the_documented_layout(tmp_path):
    for ending in ENDINGS:
        write_vectors(tmp_path / f"out.{ending}", graph_of(["007", "=a"]), PAIR)
    table = parquet.read_table(tmp_path / "out.parquet")
    assert table.to_pydict() == {"id": ["007", "=a"], "vector": PAIR.tolist()}
    assert table["vector"].type == pa.list_(pa.float32(), 2)
    with np.load(tmp_path / "out.npz", allow_pickle=False) as archive:
        assert {name: array.tolist() for name, array in archive.items()} == {
            "ids": ["007", "=a"],
            "vectors": PAIR.tolist(),
        }
    assert (tmp_path / "out.tsv").read_text() == "id\tv0\tv1\n007\t1\t2\n'=a\t3\t4\n"


def test_a_spreadsheet_runs_no_id_and_the_file_joins_as_a_node_table(tmp_path):
    ids, path = ["-5", "+1", "-1+1", "=1+1", "@SUM(A1)"], tmp_path / "out.csv"
    graph = read_graph(pa.table({"source": ids[1:], "target": ids[:-1]}))
    write_vectors(path, graph, np.arange(5.0)[:, None])
    with path.open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["id", "-5", *(f"'{one}" for one in ids[1:])]
    joined = read_graph(pa.table({"source": ids[1:], "target": ids[:-1]}), path)
    assert joined.columns["v0"].to_pylist() == list("01234")


@pytest.mark.parametrize(
    "text",
    [
        "ID;v0;v1\r\na;1,0;2\r\nb;3;4,0\r\n",
        "a 1 2\nb 3 4\n",
        ",0,1\na,1,2\nb,3,4\n",
        ",1,2\na,1,2\nb,3,4\n",
        ",node,0,1\n0,a,1,2\n1,b,3,4\n",
        ",word,x,y\n0,a,1,2\n1,b,3,4\n",
        "x,y,node_id\n1,2,a\n3,4,b\n",
        'id,embedding\na,"[1.0, 2.0]"\nb,[ 3.  4.]\n',
        "2 2\na 1.0 2.0 \r\nb 3e0 4\r\n",
        '{"a": [1.0, 2.0], "b": [3.0, 4.0]}',
    ],
)
def test_vectors_saved_by_other_programs_are_read(text, write):
    ids, vectors, _ = read_vectors(write(text))
    assert (ids.tolist(), vectors.tolist()) == (["a", "b"], PAIR.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "id,v0,v1,label\na,1,2,0\nb,3,4,1\n",
        "id,x,y,label\na,1,2,red\nb,3,4,blue\n",
        "node,label,0,1\na,x,1,2\nb,y,3,4\n",
        'id,label,embedding\na,0,"[1, 2]"\nb,1,"[3, 4]"\n',
    ],
)
def test_a_column_beside_the_vectors_is_no_dimension(text, write):
    with pytest.warns(CanonodeWarning, match="left out 'label'"):
        assert read_vectors(write(text)).vectors.tolist() == PAIR.tolist()


def test_a_row_of_totals_is_no_node_unless_it_does_not_add_up(write):
    with pytest.warns(CanonodeWarning, match="line 4: skipped the row of totals"):
        assert read_vectors(write("id,x,y\na,1,2\nb,3,4\nTotal,4,6\n")).ids.tolist() == ["a", "b"]
    assert len(read_vectors(write("id,x,y\na,1,2\nb,3,4\nTotal,5,5\n")).ids) == 3


@pytest.mark.parametrize(
    ("text", "ids"), [("704.001,1,2\n704.002,3,4\n", "704.001"), ("id,x,y\n1.1,1,2\n1.2,3,4\n", "1.1")]
)
def test_ids_may_have_a_fraction(text, ids, write):
    assert read_vectors(write(text)).ids[0] == ids


def test_what_gensim_and_pandas_write_is_read(tmp_path):
    ids, vectors = ["7", "New York", '#"1,2'], np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    words = pytest.importorskip("gensim.models").KeyedVectors(4)
    words.add_vectors(ids, vectors)
    words.save_word2vec_format(tmp_path / "words.emb")
    frame = pd.DataFrame(vectors, index=ids)
    frame.to_csv(tmp_path / "frame.csv")
    frame.rename(columns=str).to_parquet(tmp_path / "frame.parquet")
    for source in (*tmp_path.iterdir(), frame, frame.reset_index()):
        back = read_vectors(source)
        assert (back.ids.tolist(), back.vectors.tolist()) == (ids, vectors.tolist())
    assert read_vectors(pd.DataFrame(vectors)).vectors.tolist() == vectors.tolist()
    words.save_word2vec_format(tmp_path / "words.bin", binary=True)
    with pytest.raises(InputError, match="binary=False"):
        read_vectors(tmp_path / "words.bin")


@pytest.mark.parametrize("ending", ["parquet", "npz"])
def test_newer_and_truncated_files_are_refused(ending, tmp_path, monkeypatch):
    path = tmp_path / f"out.{ending}"
    with monkeypatch.context() as patch:
        patch.setattr(vector_blocks, "FORMAT_VERSION", 2)
        write_vectors(path, graph_of([1, 2]), PAIR)
    with pytest.raises(InputError, match="version 2, from a newer"):
        read_vectors(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="truncated"):
        read_vectors(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,v0\na,1\nb,x\n", "line 3.*'x'"),
        ("id,v0\na,1\na,2\n", "line 3.*'a'"),
        ("id,v0\n", "is empty"),
        ("0.25,0.5,-1\n-0.75,2,0.5\n", "no ids.*'0.25'"),
        ("0,1,2\n0.25,0.5,-1\n-0.75,2,0.5\n", "no ids"),
        ("3 2\na 1 2\nb 3 4\n", "announces 3.*holds 2"),
        ("2 2\na 1 2\n\nb 3\n", "line 4.*1 numbers"),
    ],
)
def test_bad_vectors_are_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        read_vectors(write(text))


def test_a_wrong_ending_or_shape_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet, \.csv"):
        checked_ending("out.txt")
    with pytest.raises(InputError, match=r"\(2, 2\).*3 nodes"):
        write_vectors(tmp_path / "out.csv", graph_of([1, 2, 3]), PAIR)


def test_a_frame_is_indexed_by_id(monkeypatch):
    graph = graph_of(["b", "a"])
    assert to_frame(graph, PAIR).loc["a"].tolist() == [3, 4]
    sided = read_graph(pa.table({"user": [1], "item": [1]}), bipartite=True)
    assert to_frame(sided, PAIR).loc["item", 1].tolist() == [3, 4]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(MissingExtraError, match="pip install pandas"):
        to_frame(graph, PAIR)


@pytest.mark.parametrize("ending", ENDINGS)
def test_running_out_of_room_leaves_the_earlier_output(ending, tmp_path):
    resource = pytest.importorskip("resource")
    path, graph = tmp_path / f"out.{ending}", graph_of([1, 2])
    write_vectors(path, graph, PAIR)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(InputError, match="intact"):
            write_vectors(path, graph, np.random.default_rng(0).normal(size=(2, 2000)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_vectors(path).vectors.tolist() == PAIR.tolist()
    assert list(tmp_path.iterdir()) == [path]
