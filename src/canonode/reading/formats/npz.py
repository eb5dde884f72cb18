"""Graphs in npz files: the gnn-benchmark layout, and a matrix from `scipy.sparse.save_npz`."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.files.limits import MAX_FEATURES, check_claimed_nodes, check_count
from canonode.files.npz_archive import Archive, read_archive
from canonode.files.unpacking import read_content
from canonode.graph.arrays import checked_features, summed
from canonode.graph.record import Graph, Split
from canonode.reading.assembly import Assembly
from canonode.reading.labels import encode_labels
from canonode.reading.parsed_graph import ParsedGraph, parse_matrix
from canonode.tables.numbers import Gaps
from canonode.tables.options import Options


def read_npz(path: str | os.PathLike[str]) -> Graph:
    """Read an npz graph in the file's own node order, with its labels and public split."""
    parsed = parse_npz(os.fspath(path), read_content(path).data, Options())
    parsed.keeps_order = True
    return Assembly(parsed, [], Options()).graph()


def parse_npz(origin: str, data: bytes, options: Options) -> ParsedGraph:
    archive = read_archive(origin, io.BytesIO(data))
    arrays = archive.arrays
    adjacency = _matrix(origin, archive, "adj_")
    if adjacency is None:
        adjacency = summed(_matrix(origin, archive, ""))
    if adjacency is None:
        raise InputError(
            f"{origin} holds no graph: its arrays are {', '.join([*arrays, *archive.pickled]) or 'none'}. "
            "Give adj_data, adj_indices, adj_indptr and adj_shape, or a file from scipy.sparse.save_npz."
        )
    parsed = parse_matrix(origin, "npz", adjacency, options, ids=arrays.get("node_names"))
    features = _matrix(origin, archive, "attr_")
    if features is not None:
        parsed.check_rows("features", features.shape[0])
        check_count(origin, features.shape[-1], MAX_FEATURES, "features")
        parsed.update_nodes(features=checked_features(features, f"The feature matrix of {origin}"))
    add_labels_and_split(parsed, arrays, options.gaps)
    if archive.pickled:
        parsed.note(
            f"{origin}: left out {', '.join(archive.pickled)}, since pickled arrays are unsafe to load."
        )
    return parsed


def _matrix(origin: str, archive: Archive, prefix: str) -> Any:
    parts = {name[len(prefix) :]: array for name, array in archive.arrays.items() if name.startswith(prefix)}
    if any(f"{prefix}{part}" in archive.pickled for part in ("matrix", "data")):
        raise InputError(
            f"{origin} holds a pickled matrix, which is unsafe to load. Save it as the plain arrays "
            f"{prefix}data, {prefix}indices, {prefix}indptr and {prefix}shape."
        )
    if "data" not in parts:
        return parts.get("matrix")
    try:
        shape = tuple(int(length) for length in parts["shape"])
        if prefix != "attr_":
            check_claimed_nodes(origin, max(shape), sum(array.size for array in archive.arrays.values()))
        values = parts["data"].astype(np.float32) if parts["data"].dtype == np.float16 else parts["data"]
        if "indptr" not in parts:
            coordinates = tuple(parts["coords"]) if "coords" in parts else (parts["row"], parts["col"])
            return sparse.coo_array((values, coordinates), shape=shape)
        is_csc = "format" in parts and parts["format"].item() in ("csc", b"csc")
        layout = sparse.csc_array if is_csc else sparse.csr_array
        matrix = layout((values, parts["indices"], parts["indptr"]), shape=shape)
        # SciPy's compiled code trusts the indices.
        matrix.check_format(full_check=True)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{origin} lacks the array {prefix}{error.args[0]}. Write it again.") from error
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"{origin}: the arrays {prefix}* do not form a sparse matrix of the shape "
            f"{parts['shape'].ravel()[:4].tolist()} ({error}). Write the file again."
        ) from error
    return matrix


def add_labels_and_split(parsed: ParsedGraph, arrays: dict[str, NDArray[Any]], gaps: Gaps) -> None:
    """From those of the arrays that have the gnn-benchmark layout's names."""
    parts = ("idx_train", "idx_val", "idx_test")
    if all(part in arrays for part in parts):
        parsed.update_nodes(split=Split(*(_rows(parsed, part, arrays[part]) for part in parts)))
    if (values := arrays.get("labels")) is None:
        return
    if values.ndim == 0 or values.size != len(values):
        parsed.note(f"{parsed.origin}: left out labels of the shape {values.shape}, not one a node.")
        return
    values = values.ravel()
    parsed.check_rows("labels", len(values))
    unlabelled = values == -1 if values.dtype.kind in "if" and not gaps else np.zeros(len(values), bool)
    if "idx_unlabeled" in arrays:
        unlabelled[_rows(parsed, "idx_unlabeled", arrays["idx_unlabeled"])] = True
    labels, classes = encode_labels(pa.array(values, mask=unlabelled), parsed.origin, gaps)
    parsed.update_nodes(labels=labels, classes=classes)


def _rows(parsed: ParsedGraph, name: str, rows: NDArray[Any]) -> NDArray[np.int64]:
    n_nodes = parsed.nodes.n_nodes
    if rows.dtype == bool and rows.shape == (n_nodes,):
        return np.flatnonzero(rows)
    if rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_nodes):
        raise InputError(
            f"{parsed.origin}: {name} must hold row numbers from 0 to {n_nodes - 1}. Correct it."
        )
    return rows.astype(np.int64).ravel()
