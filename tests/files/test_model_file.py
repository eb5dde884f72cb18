import gzip
import io
import json
import os
import pickle
import sys
from threading import Thread

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors import safe_open
from safetensors.numpy import save_file

from canonode import InputError, __version__, read_graph
from canonode.files import model_file
from canonode.files.model_file import read_model, write_model

shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
numeric = arrays.arrays(
    st.one_of(
        arrays.boolean_dtypes(),
        arrays.integer_dtypes(),
        arrays.unsigned_integer_dtypes(),
        arrays.floating_dtypes(),
    ),
    shapes,
)
leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    numeric,
    arrays.arrays(object, shapes, elements=st.text()),
)
trees = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.canonode"
    write_model(path, {"rate": 0.25, "weights": np.arange(6.0), "ids": np.array(["a", "é"], dtype=object)})
    return path


def rewrite_header(path, change):
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    change(header)
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + content[end:])


@given(state=st.dictionaries(st.text(), trees, max_size=3))
def test_any_state_comes_back(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "property.canonode"
    write_model(path, state)
    np.testing.assert_equal(read_model(path), state)


def test_every_memory_layout_keeps_its_values_and_type(tmp_path):
    grid = np.arange(24, dtype=np.float32).reshape(4, 6)
    state = {
        "fortran": np.asfortranarray(grid),
        "strided": grid[::-1, ::2],
        "broadcast": np.broadcast_to(np.uint64(2**64 - 1), (2, 3)),
        "scalar": np.array(True),
        "text": np.array([["007", ""], ["a\0", "😀\ud800"]], dtype=object).T,
    }
    write_model(tmp_path / "m", state)
    for name, array in read_model(tmp_path / "m").items():
        np.testing.assert_array_equal(array, state[name], strict=True)
        assert array.flags.writeable


def test_the_file_is_plain_safetensors_with_bulk_text_outside_its_header(tmp_path):
    write_model(tmp_path / "m", {"ids": np.array([f"node {n}" for n in range(50_000)], dtype=object)})
    with safe_open(tmp_path / "m", framework="np") as file:
        entry = file.metadata()["canonode"]
    assert len(entry) < 300
    assert json.loads(entry).items() >= {"format_version": 1, "written_by": __version__}.items()


def test_the_same_state_gives_the_same_bytes(saved, tmp_path):
    write_model(tmp_path / "again", read_model(saved))
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("state", [{"a": {1: 2}}, {"a": np.array([None])}, {"a": np.array([1j])}, {"a": len}])
def test_a_state_that_would_come_back_changed_is_refused_and_the_old_file_stays(saved, state):
    before = saved.read_bytes()
    with pytest.raises(TypeError):
        write_model(saved, state)
    assert saved.read_bytes() == before


def test_a_header_too_long_to_open_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "_MAX_HEADER_BYTES", 1_000)
    with pytest.raises(InputError, match="limit of 1,000"):
        write_model(tmp_path / "m", {"words": ["word"] * 500})
    assert not (tmp_path / "m").exists()


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match=f"Cannot read the model .*{path.name}"):
            read_model(path)


def test_every_cut_is_reported(saved):
    content = saved.read_bytes()
    for length in range(len(content)):
        saved.write_bytes(content[:length])
        with pytest.raises(InputError, match="is truncated"):
            read_model(saved)


def test_no_flipped_bit_gives_another_state(saved):
    content, state = saved.read_bytes(), read_model(saved)
    for at in range(len(content)):
        saved.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        try:
            loaded = read_model(saved)
        except InputError:
            continue
        np.testing.assert_equal(loaded, state)
    with pytest.raises(InputError, match="corrupted"):
        read_model(saved)


@pytest.mark.parametrize("content", [b"source,target\n1,2\n", b'{"a": 1, "b": 2}', pickle.dumps({"a": 1})])
def test_a_foreign_file_is_not_a_model(tmp_path, content):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(InputError, match="not a Canonode model"):
        read_model(tmp_path / "m")


def test_another_programs_safetensors_file_is_not_a_model(tmp_path):
    save_file({"weight": np.ones(3)}, tmp_path / "m", metadata={"format": "pt"})
    with pytest.raises(InputError, match="not a Canonode model"):
        read_model(tmp_path / "m")


def test_a_newer_format_names_its_writer_and_the_remedy(saved):
    entry = json.dumps({"format_version": 3, "written_by": "9.1"})
    rewrite_header(saved, lambda header: header.update(__metadata__={"canonode": entry}))
    with pytest.raises(InputError, match=r"newer version of Canonode \(9.1.*Upgrade Canonode"):
        read_model(saved)


@pytest.mark.parametrize("shape", [[10**12, 10**6], [0, 10**18], [7_000]])
def test_a_shape_that_the_bytes_do_not_back_is_refused(saved, shape):
    rewrite_header(saved, lambda header: header["0"].update(shape=shape))
    with pytest.raises(InputError, match=r"model\.canonode is .*corrupted"):
        read_model(saved)


def test_an_empty_array_with_an_absurd_side_is_refused_with_the_limit(tmp_path):
    write_model(tmp_path / "m", {"weights": np.empty((0, 10**12))})
    with pytest.raises(InputError, match="side of 1,000,000,000,000, past the limit"):
        read_model(tmp_path / "m")


def test_a_model_may_be_compressed_or_piped(tmp_path, monkeypatch):
    write_model(tmp_path / "model", {"weights": np.arange(3)})
    packed = gzip.compress((tmp_path / "model").read_bytes())
    (tmp_path / "model.gz").write_bytes(packed)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert model_file.is_model_file(tmp_path / "model.gz")
    for path in (tmp_path / "model.gz", "-"):
        assert read_model(path)["weights"].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="is a Canonode model, which holds no table"):
        read_graph(tmp_path / "model.gz")


@pytest.mark.skipif(sys.platform == "win32", reason="It has no named pipes.")
def test_a_model_is_read_from_a_named_pipe(tmp_path):
    write_model(tmp_path / "model", {"size": 3})
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=pipe.write_bytes, args=[(tmp_path / "model").read_bytes()], daemon=True).start()
    assert read_model(pipe) == {"size": 3}
