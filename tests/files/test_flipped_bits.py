"""Parquet, npz and model files with one bit changed."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import canonode as cn
from canonode.answers.answer_files import write_table
from canonode.files.model_file import read_model, write_model
from canonode.files.npz_archive import read_archive
from canonode.reading.streamed.spooling import peek, typed_batches
from canonode.vectors.spaces import mapped_vectors
from canonode.vectors.vector_blocks import write_blocks

VECTORS = np.random.default_rng(0).random((6, 3), np.float32)
READERS = {
    "whole": cn.read_vectors,
    "mapped": lambda path: mapped_vectors(path, path.parent),
    "streamed": lambda path: list(typed_batches(peek(path), 100)),
}


@pytest.fixture
def vectors(tmp_path):
    write_blocks(path := tmp_path / "v.parquet", pa.table({"id": [*"abc", "middle", *"yz"]}), [VECTORS], None)
    return path


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("part", [b"middle", VECTORS[2].tobytes()], ids=["id", "vector"])
def test_a_page_of_vectors_is_verified(vectors, flip, reader, part):
    flip(vectors, vectors.read_bytes().index(part))
    with pytest.raises(cn.InputError, match=r"v\.parquet is .*damaged.*CRC"):
        READERS[reader](vectors)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("column", [0, 1], ids=["id", "vector"])
def test_a_page_with_a_damaged_header_is_not_skipped(vectors, flip, reader, column):
    flip(vectors, parquet.read_metadata(vectors).row_group(0).column(column).data_page_offset + 1, 1)
    with pytest.raises(cn.InputError, match=r"v\.parquet is .*damaged"):
        READERS[reader](vectors)


def test_a_wrong_count_of_rows_is_refused_by_a_plan_too(tmp_path, flip):
    parquet.write_table(
        pa.table({"source": range(37), "target": range(1, 38)}), path := tmp_path / "e.parquet"
    )
    # The footer's first integer of 37, in Thrift's zigzag form.
    flip(path, path.read_bytes().index(b"\x16\x4a", -8 - parquet.read_metadata(path).serialized_size) + 1, 1)
    with pytest.raises(cn.InputError, match=r"e\.parquet is .*damaged.*counts 36 rows"):
        cn.prepare(path, to=tmp_path / "store")


def test_a_page_of_answers_is_verified(tmp_path, flip):
    write_table(path := tmp_path / "a.parquet", pa.table({"id": ["a", "middle", "z"], "other": [*"bcd"]}))
    flip(path, path.read_bytes().index(b"middle"))
    with pytest.raises(cn.InputError, match=r"a\.parquet is .*damaged.*CRC"):
        cn.read_graph(path)


def test_a_damaged_footer_neither_aborts_nor_loses_rows(vectors, flip):
    content = vectors.read_bytes()
    refused = 0
    for at in range(
        len(content) - 8 - parquet.read_metadata(vectors).serialized_size, content.index(b"ARROW")
    ):
        for bit in (1, 2):
            flip(vectors, at, bit)
            try:
                assert len(cn.read_vectors(vectors).ids) == 6
            except cn.InputError:
                refused += 1
            vectors.write_bytes(content)
    assert refused > 100


@pytest.mark.parametrize(("part", "bit"), [(b"9000,", 3), (b"y", 0)], ids=["shape", "name in the directory"])
def test_an_array_is_not_shortened_or_lost(tmp_path, flip, part, bit):
    np.savez(path := tmp_path / "a.npz", weights=np.zeros(9000))
    flip(path, path.read_bytes().rindex(part), bit)
    with pytest.raises(cn.InputError, match=r"a\.npz is .*damaged"):
        read_archive(str(path), path)


def test_a_flip_in_any_byte_of_a_model_is_refused(tmp_path, flip):
    write_model(path := tmp_path / "model", {"name": "a", "weights": VECTORS, "words": np.array(["x", "yz"])})
    for at in range(path.stat().st_size):
        for bit in (0, at % 8):
            flip(path, at, bit)
            with pytest.raises(cn.InputError, match="damaged"):
                read_model(path)
            flip(path, at, bit)
