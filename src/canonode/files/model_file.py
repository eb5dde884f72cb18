"""A model's state as one safetensors file: arrays as tensors, the rest as JSON in the metadata.

The one metadata entry, "canonode", holds `format_version`, `written_by`, `checksum`, `state` (with
null in place of each array) and `arrays`, which gives the kind of array i and its path in the state.
`checksum` leaves the first two out. They have `version_checksum`, except in files of the first release.
Numbers are the tensor "i". Text is UTF-8 in "i", with each string's length in characters in "i.lengths".
"""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from canonode._version import __version__
from canonode.errors import CanonodeError, InputError
from canonode.files.atomic import atomic_output, expanded
from canonode.files.leftovers import hidden_path
from canonode.files.limits import blaming_memory
from canonode.files.unpacking import MODEL_START, STANDARD_INPUT, Unpacked, read_blocks, read_content

FORMAT_VERSION = 2
# The keys and kinds that came with version 2. A model without any is written as version 1.
_SINCE_VERSION_2 = re.compile(r'"(rotation|listed_edges|whitenings|of_ends|kind": "cube-root)"|"gaps": ')

_ENTRY = "canonode"
_REMEDY = "Give a file written by `save` or by --save-model, or copy a damaged one again."
_MAX_HEADER_BYTES = 100_000_000  # safetensors opens no file with a longer one
_MAX_AXIS = 2**32
_Tensors = dict[str, NDArray[Any]]


def write_model(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """Save a JSON tree whose leaves may be NumPy arrays. The same state gives the same bytes."""
    tensors: _Tensors = {}
    arrays: list[dict[str, Any]] = []
    tree = _without_arrays(state, [], arrays, tensors)
    document = {
        "format_version": 2 if _SINCE_VERSION_2.search(json.dumps(tree)) else 1,
        "written_by": __version__,
        "checksum": _checksum(tree, arrays, tensors),
        "state": tree,
        "arrays": arrays,
    }
    entry = json.dumps(document | {"version_checksum": _version_checksum(document)})
    # The entry is escaped once more inside the header, which also describes each tensor.
    header_bytes = len(json.dumps(entry)) + 200 * len(tensors)
    if header_bytes > _MAX_HEADER_BYTES:
        raise InputError(
            f"Cannot save {path}: the model's settings take {header_bytes:,} bytes, past the limit of "
            f"{_MAX_HEADER_BYTES:,}. Use fewer columns, or shorter names for them."
        )
    content = save(tensors, metadata={_ENTRY: entry})
    with atomic_output(Path(path)) as temporary:
        temporary.write_bytes(content)


def is_model_file(path: object) -> bool:
    start = _start(path) if isinstance(path, str | os.PathLike) else None
    return start is not None and bool(re.match(MODEL_START, start.data))


def _start(path: str | os.PathLike[str]) -> Unpacked | None:
    """None for what is no regular file: looking into a pipe would take its first bytes away."""
    if path != STANDARD_INPUT and os.path.isfile(expanded(path)):  # noqa: PTH113
        with suppress(InputError), closing(read_blocks(path, 64)) as blocks:
            return next((content for content, _ in blocks), None)
    return None


@contextmanager
def _plain_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """safetensors maps its file, so what is piped or compressed is copied to a plain one."""
    file, start = expanded(path), _start(path)
    if file.is_dir():
        raise InputError(f"Cannot read the model {path}: it is a folder. Give the file that `save` wrote.")
    if path == STANDARD_INPUT or file.is_fifo() or (start is not None and start.compression):
        with hidden_path(Path(gettempdir()), "canonode-model") as copy:
            copy.touch(0o600, exist_ok=False)
            copy.write_bytes(read_content(path).data)
            yield copy
    else:
        yield file


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Load what `write_model` saved. Tuples come back as lists, and NumPy scalars as Python's."""
    with blaming_memory(path):
        return _read_state(path)


def _read_state(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with _plain_file(path) as plain, safe_open(os.fspath(plain), framework="np") as file:
            document = _read_document(path, file.metadata())
            names = file.keys()
            tensors = {name: np.array(file.get_tensor(name)) for name in names}
        # The file's size bounds every array that has entries, but the sides of an empty one cost nothing.
        if (side := max((n for tensor in tensors.values() for n in tensor.shape), default=0)) > _MAX_AXIS:
            raise _damaged(
                path, f"it claims an array with a side of {side:,}, past the limit of {_MAX_AXIS:,}"
            )
        if document["checksum"] != _checksum(document["state"], document["arrays"], tensors):
            raise _damaged(path, "its checksum does not match")
        return _with_arrays(document["state"], document["arrays"], tensors)
    except CanonodeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {error.strerror or error}. Check the path."
        ) from error
    except SafetensorError as error:
        raise InputError(
            f"{path} is truncated, corrupted or not a Canonode model ({str(error)[:200]}). {_REMEDY}"
        ) from error
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise _damaged(path, f"{type(error).__name__}: {str(error)[:200]}") from error


def _without_arrays(node: Any, path: list[str | int], arrays: list[dict[str, Any]], tensors: _Tensors) -> Any:
    if isinstance(node, dict):
        if not all(isinstance(key, str) for key in node):
            raise TypeError(f"The keys at {path} in a model's state must be text, but are {list(node)}.")
        return {key: _without_arrays(value, [*path, key], arrays, tensors) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_without_arrays(value, [*path, at], arrays, tensors) for at, value in enumerate(node)]
    if not isinstance(node, np.ndarray):
        return node.item() if isinstance(node, np.generic) else node
    name = str(len(arrays))
    if node.dtype.kind in "biuf":
        # safetensors copies raw memory, and would scramble any other layout.
        tensors[name] = np.asarray(node, dtype=node.dtype.newbyteorder("<"), order="C")
        arrays.append({"path": path, "kind": "numbers"})
    elif node.dtype.kind in "OU":
        strings = node.ravel().tolist()
        tensors[name] = np.frombuffer("".join(strings).encode(errors="surrogatepass"), dtype=np.uint8)
        tensors[f"{name}.lengths"] = np.array(list(map(len, strings)), dtype=np.uint32).reshape(node.shape)
        arrays.append({"path": path, "kind": "text"})
    else:
        raise TypeError(f"The array at {path} in a model's state has the type {node.dtype}.")
    return None


def _with_arrays(state: dict[str, Any], arrays: list[dict[str, Any]], tensors: _Tensors) -> dict[str, Any]:
    for number, entry in enumerate(arrays):
        array = tensors[str(number)]
        if entry["kind"] == "text":
            lengths = tensors[f"{number}.lengths"]
            text = array.tobytes().decode(errors="surrogatepass")
            bounds = [0, *np.cumsum(lengths).tolist()]
            array = np.array([text[a:b] for a, b in pairwise(bounds)], dtype=object).reshape(lengths.shape)
        parent: Any = state
        for step in entry["path"][:-1]:
            parent = parent[step]
        parent[entry["path"][-1]] = array
    return {**state}


def _checksum(tree: Any, arrays: list[dict[str, Any]], tensors: _Tensors) -> int:
    layout = [[name, tensors[name].dtype.str, tensors[name].shape] for name in sorted(tensors)]
    checksum = zlib.crc32(json.dumps([tree, arrays, layout]).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _read_document(path: str | os.PathLike[str], metadata: dict[str, str] | None) -> dict[str, Any]:
    entry = (metadata or {}).get(_ENTRY)
    if entry is None:
        raise InputError(f"{path} is not a Canonode model. {_REMEDY}")
    document: dict[str, Any] = json.loads(entry)
    check_version(f"The model {path}", document, FORMAT_VERSION)
    has_more = document.keys() - {"format_version", "written_by", "checksum", "state", "arrays"}
    if has_more and document.get("version_checksum") != _version_checksum(document):
        raise _damaged(path, "its version does not match its checksum")
    return document


def _version_checksum(document: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps([document["format_version"], document["written_by"]]).encode())


def check_version(subject: str, document: dict[str, Any], newest: int) -> None:
    if document["format_version"] > newest:
        raise InputError(
            f"{subject} is from a newer version of Canonode ({document.get('written_by')}, format "
            f"{document['format_version']}), and this is {__version__}, which reads up to format "
            f"{newest}. Upgrade Canonode."
            + " If no newer one wrote it, it is damaged: copy it again."
            * (document.get("written_by") == __version__)
        )


def _damaged(path: str | os.PathLike[str], reason: str) -> InputError:
    return InputError(f"The model {path} is corrupted ({reason}). Save or copy the damaged file again.")
