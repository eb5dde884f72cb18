"""Tables in parts, standard input, Arrow streams, and the limits on memory."""

import datetime
import gzip
import io
import sys
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import canonode as cn
from canonode.errors import InputError
from canonode.files import limits
from canonode.files.npz_archive import read_archive
from canonode.pipeline import preparing
from canonode.pipeline.estimating import estimate
from canonode.reading.formats import recognition
from canonode.tables.frames import load_parquet

EDGES = {("a", "b"): 2, ("b", "c"): 3, ("c", "d"): 5}
ROWS = ["a,b,2\n", "b,c,3\n", "c,d,5\n"]
HEADER = "src,dst,weight\n"
TABLE = pa.table({"src": list("abc"), "dst": list("bcd"), "weight": [2, 3, 5]})


def as_parquet(table, **settings):
    parquet.write_table(table, packed := io.BytesIO(), **settings)
    return packed.getvalue()


def as_stream(table):
    with pa.ipc.new_stream(packed := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, 2)
    return packed.getvalue()


def folder_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def weights_of(graph):
    upper = graph.adjacency.tocoo()
    pairs = zip(upper.row, upper.col, upper.data, strict=True)
    return {(graph.ids[i], graph.ids[j]): weight for i, j, weight in pairs if i < j}


@pytest.fixture
def streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_fits", lambda *_: False)
    return lambda *inputs, **options: cn.read_graph(cn.prepare(*inputs, to=tmp_path / "store", **options))


FOLDERS = {
    "spark": {
        "_SUCCESS": "",
        ".part-00000-1f-c000.snappy.parquet.crc": "crc",
        "part-00000-1f-c000.snappy.parquet": as_parquet(TABLE[:0]),
        "part-00001-1f-c000.snappy.parquet": as_parquet(TABLE[:2]),
        "part-00002-1f-c000.snappy.parquet": as_parquet(TABLE[2:]),
    },
    "spark text": {"part-00000.csv": "", **{f"part-0000{n}.csv": HEADER + r for n, r in enumerate(ROWS, 1)}},
    "spark json": {
        "part-00000.json": '{"src":"a","dst":"b","weight":2}\n',
        "part-00001.json": '{"src":"b","dst":"c","weight":3.0}\n{"src":"c","dst":"d","weight":5}\n',
    },
    "hadoop": {f"part-r-0000{n}.gz": gzip.compress(row.encode()) for n, row in enumerate(ROWS)},
    "dask": {f"{n}.part": f",{HEADER}0,{row}" for n, row in enumerate(ROWS)},
    "hive by an end": {
        f"src={s}/000000_0": as_parquet(TABLE[n : n + 1].drop_columns("src")) for n, s in enumerate("abc")
    },
    "one header": {"e-9.csv": HEADER + ROWS[0], "e-10.csv": ROWS[1] + ROWS[2], "README.md": "Edges."},
    "other order": {"e_1.csv": HEADER + ROWS[0], "e_2.csv": "Weight;Dst;Src\n3;c;b\n5;d;c\n"},
    "weight first": {"e_1.csv": "weight,src,dst\n2,a,b\n", "e_2.csv": HEADER + ROWS[1] + ROWS[2]},
    "streams": {"data_0.arrows": as_stream(TABLE[:1]), "data_1.arrows": as_stream(TABLE[1:])},
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_of_parts_is_one_table(name, tmp_path, streamed):
    folder = folder_of(tmp_path / "edges", FOLDERS[name])
    assert weights_of(cn.read_graph(folder)) == weights_of(streamed(folder)) == EDGES


def test_a_pattern_or_a_list_names_the_parts(tmp_path):
    files = {f"{month}.csv": HEADER + row for month, row in zip(("jan", "feb", "mar"), ROWS, strict=True)}
    folder_of(tmp_path, files)
    assert weights_of(cn.read_graph(f"{tmp_path}/*.csv")) == EDGES
    assert weights_of(cn.read_graph([tmp_path / name for name in files])) == EDGES
    assert estimate({"edges": f"{tmp_path}/*.csv"}, 10**9).n_edges == 6  # Lines, the headers too.
    with pytest.raises(InputError, match="No file matches"):
        cn.read_graph(f"{tmp_path}/*.tsv")
    with pytest.raises(InputError, match="same file as the input"):
        cn.embed_to(f"{tmp_path}/*.csv", tmp_path / "jan.csv")


def test_words_that_open_every_part_are_the_header(tmp_path):
    folder_of(tmp_path, {"part-0": "tick,tock\nana,bo\n", "part-1": "tick,tock\ncy,di\n"})
    assert list(cn.read_graph(tmp_path).ids) == ["ana", "bo", "cy", "di"]


def test_a_partition_is_no_weight_in_a_table_without_header(tmp_path):
    folder_of(tmp_path, {"hour=3/part-0": "1,2\n2,3\n", "hour=4/part-0": "3,4\n4,1\n"})
    graph = cn.read_graph(tmp_path)
    assert (graph.n_nodes, graph.n_edges, graph.adjacency.max()) == (4, 4, 1)


def test_partitions_are_columns_of_a_node_table(tmp_path, streamed):
    files = {
        "city=New%20York/part-0.parquet": as_parquet(pa.table({"id": ["a", "b"], "age": [1, 2]})),
        "city=Rome/part-0.parquet": as_parquet(pa.table({"id": ["c"], "age": [2.5]})),
        "city=__HIVE_DEFAULT_PARTITION__/part-0.parquet": as_parquet(pa.table({"id": ["d"]})),
    }
    folder = folder_of(tmp_path / "nodes", files)
    for graph in (cn.read_graph(TABLE, folder, label="city"), streamed(TABLE, folder, label="city")):
        assert [*graph.classes[graph.labels[:3]], graph.labels[3]] == ["New York", "New York", "Rome", -1]
        assert any("some parts lack 'age'" in note for note in graph.notes)


def test_a_database_may_hold_part_folders(tmp_path):
    files = {
        "users.csv": "id,age\nu1,30\nu2,40\n",
        "items.parquet/part.0.parquet": as_parquet(pa.table({"id": ["i1", "i2"], "price": [1, 2]})),
        "orders/part-00000.csv": "user_id,item_id\nu1,i1\n",
        "orders/part-00001.csv": "user_id,item_id\nu2,i1\nu2,i2\n",
        "backup/users_2023.csv": "id,age\nu9,30\n",
    }
    graph = cn.read_graph(folder_of(tmp_path, files))
    assert (graph.n_nodes, graph.n_edges, set(graph.sides)) == (4, 3, {"users", "items"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"part-0": HEADER + ROWS[0], "part-1": f"{HEADER}{ROWS[1]}c,d,x\n"}, "line 3 of .*part-1"),
        ({"part-0": HEADER + ROWS[0], "part-1": "id,age\na,3\n"}, "not parts of one table"),
        ({"part-0.parquet": as_parquet(TABLE), "part-1.parquet": ""}, "part-1.parquet is empty"),
        ({"part-0.parquet": as_parquet(TABLE), "_delta_log/0.json": "{}"}, "log says which"),
        ({"part-0": "1,2,3\n2,3,4\n", "part-1": HEADER + ROWS[0]}, "not parts of one table"),
        ({"part-0": ROWS[0], "_temporary/0/part-1": ROWS[1]}, "has not finished"),
        ({"edges.txt": ROWS[0], "more.txt": ROWS[1]}, "a pattern for all its parts"),
    ],
)
def test_a_folder_that_is_not_one_whole_table_is_refused(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        cn.read_graph(folder_of(tmp_path, files))


@pytest.mark.parametrize(
    "content", [gzip.compress("".join(ROWS).encode()), as_stream(TABLE)], ids=["gz", "ipc"]
)
def test_a_dash_is_standard_input(content, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert weights_of(cn.read_graph("-")) == EDGES
    with pytest.raises(InputError, match="standard input is empty, or was read already"):
        cn.read_graph("-")


def test_sparks_old_timestamps_keep_their_year():
    table = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    stored = as_parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert load_parquet("t", stored)["until"][0].as_py().year == 9999


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(2)])
def test_binary_ids_come_back_in_hexadecimal(kind, tmp_path, streamed):
    table = pa.table({"src": pa.array([b"\0\1", b"\0\2"], kind), "dst": pa.array([b"\xaf\1", b"\0\1"], kind)})
    path = folder_of(tmp_path, {"e.parquet": as_parquet(table)}) / "e.parquet"
    assert list(cn.read_graph(path).ids) == list(streamed(path).ids) == ["0001", "0002", "af01"]


@pytest.mark.parametrize("save", [lambda table: as_parquet(table, store_schema=False), as_stream])
def test_repeated_text_is_judged_by_its_decoded_size(save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    source = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int8), ["a" * 10**5])
    path = folder_of(tmp_path, {"e": save(pa.table({"src": source, "dst": np.arange(1000)}))}) / "e"
    with pytest.raises(InputError, match=r"expand to about .* MB.*The limit"):
        cn.read_graph(path)


def test_what_compresses_well_is_read_if_the_memory_suffices(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    np.savez_compressed(packed := io.BytesIO(), x=np.eye(600))
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    assert read_archive("x.npz", packed).arrays["x"].sum() == 600
    monkeypatch.setattr(limits, "available_memory", lambda: 10**7)
    with pytest.raises(InputError, match="6 MB of memory to read"):
        read_archive("x.npz", packed)


@pytest.mark.parametrize(
    "error", [pa.ArrowMemoryError("malloc failed"), OSError("ZSTD: Allocation error : not enough memory")]
)
def test_a_lack_of_memory_is_no_damage(error, tmp_path, monkeypatch):
    def fail(*_):
        raise error

    def refuse(*_):
        raise InputError("not valid") from error

    path = folder_of(tmp_path, {"e.parquet": as_parquet(TABLE)}) / "e.parquet"
    for owner, name, stand_in in [(parquet.ParquetFile, "read", fail), (recognition, "load_parquet", refuse)]:
        monkeypatch.setattr(owner, name, stand_in)
        with pytest.raises(MemoryError, match=r"Out of memory while reading .*e\.parquet"):
            cn.read_graph(path)


def test_what_is_no_table_is_named(tmp_path, streamed):
    with tarfile.open(tmp_path / "cora.tgz", "w:gz") as archive:
        archive.add(folder_of(tmp_path, {"e.csv": HEADER}) / "e.csv", "e.csv")
    folder_of(tmp_path, {"shop.db.gz": gzip.compress(b"SQLite format 3\0\x10\xff")})
    for name, message in {"cora.tgz": "an archive", "shop.db.gz": "a SQLite database"}.items():
        for read in (cn.read_graph, streamed):
            with pytest.raises(InputError, match=message):
                read(tmp_path / name)


def test_the_pattern_advised_for_a_folder_matches_its_files(tmp_path):
    for name, text in (("train.txt", "a b\n"), ("test.txt", "b c\n")):
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="such as") as refusal:
        cn.read_graph(tmp_path)
    assert cn.read_graph(str(refusal.value).split("'")[-2]).n_edges == 2
