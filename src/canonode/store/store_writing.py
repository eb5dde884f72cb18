"""Writing a store, so that it appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from canonode._version import __version__
from canonode.errors import InputError
from canonode.files.atomic import real_output, real_path, unwritable
from canonode.files.leftovers import ASIDE, hidden_path
from canonode.files.mapped import map_array, write_array, write_matrix, write_tables
from canonode.files.model_file import write_model
from canonode.graph.listed import ARRAYS, ListedEdges, row_slices
from canonode.graph.node_columns import NodeColumns
from canonode.graph.record import ArrowNodes, Matrix, gaps_of, how_read, key_columns, listed_edges
from canonode.store.manifest import FORMAT_VERSION, add_checksums, identity_of, median_weight, write_manifest
from canonode.store.stored_graph import is_store, own_files

_CELL_ROWS = 2**16


@contextmanager
def new_store(path: str | os.PathLike[str], inputs: Iterable[Any] = (), lasts: bool = True) -> Iterator[Path]:
    """Give an empty folder, which takes the place of `path` only if the block finishes.

    Only a store that `lasts` beyond this run gets checksums and is flushed.
    """
    try:
        target = _target(path, inputs)
        with hidden_path(target.parent, target.name, ".part") as folder:
            folder.mkdir()
            yield folder
            if lasts:
                add_checksums(folder)
                for file in folder.iterdir():
                    with file.open("rb+") as written:
                        os.fsync(written.fileno())
            if _target(path, inputs).exists():
                _swap(folder, target)
            else:
                folder.rename(target)
    except OSError as error:
        raise unwritable(path, error) from error


def _swap(folder: Path, target: Path) -> None:
    """A stop at any point leaves one of the two stores for `target`."""
    with hidden_path(target.parent, target.name, ASIDE) as aside:
        aside.mkdir()
        earlier = target.rename(aside / target.name)
        folder.rename(target)
        earlier.rename(folder)


def _target(path: str | os.PathLike[str], inputs: Iterable[Any]) -> Path:
    target = real_output(path)
    for given in inputs:
        if isinstance(given, str | os.PathLike) and real_path(given).is_relative_to(target):
            raise InputError(f"The output {path} would replace the input {given}. Choose another name.")
    if not target.exists():
        return target
    if not target.is_dir() or (any(target.iterdir()) and not is_store(target)):
        raise InputError(
            f"Cannot write {path}: it exists and is not a store. Remove it, or choose another name."
        )
    if os.path.ismount(target):
        raise InputError(
            f"Cannot write {path}: a disk is mounted there, and a store takes the place of its folder. Give "
            "a new name inside it."
        )
    if others := sorted(file.name for file in set(target.iterdir()) - own_files(target)):
        raise InputError(
            f"Cannot replace {path}: it holds {others[0]}, which may not belong to the store. Move that "
            "away, or choose another name."
        )
    return target


def write_adjacency(folder: Path, adjacency: sparse.csr_array) -> None:
    write_array(folder / "starts.npy", adjacency.indptr, np.int64)
    index = np.int32 if adjacency.shape[0] < 2**31 else np.int64
    write_array(folder / "neighbours.npy", adjacency.indices, index)
    if (adjacency.data != 1).any():
        write_array(folder / "weights.npy", adjacency.data, np.float32)


def finish_store(
    folder: Path,
    nodes: ArrowNodes,
    features: Matrix | None,
    featurizer_state: dict[str, Any],
    text_model: str | None,
    keep_columns: bool,
    with_identity: bool,
) -> None:
    """Add the rest to a folder that has the adjacency and the featurized matrix."""
    keys = key_columns(nodes)
    write_tables(folder / "keys.arrow", [keys])
    write_model(folder / "featurizer.safetensors", featurizer_state)
    if nodes.labels is not None:
        write_array(folder / "labels.npy", nodes.labels, np.int64)
    if nodes.classes is not None:
        write_tables(folder / "classes.arrow", [pa.table({"class": nodes.classes})])
    for name, rows in nodes.split._asdict().items() if nodes.split else ():
        write_array(folder / f"{name}.npy", rows, np.int64)
    raw, columns = (nodes.features, nodes.columns) if keep_columns else (None, None)
    write_matrix(folder, "raw_features", [] if raw is None else [raw])
    weights = folder / "weights.npy"
    listed = {} if (edges := listed_edges(nodes)) is None else {"listed": _write_listed(folder, edges)}
    manifest = {
        "format_version": FORMAT_VERSION if listed or gaps_of(nodes) else 1,
        "written_by": __version__,
        "identity": identity_of(folder.iterdir(), keys, listed.get("listed")) if with_identity else "",
        "n_nodes": len(keys),
        "n_edges": len(map_array(folder / "neighbours.npy")) // 2,
        "sources": nodes.sources,
        "notes": nodes.notes,
        "reading": how_read(nodes),
        "weight_unit": median_weight(map_array(weights)) if weights.exists() else 1.0,
        "scaling": featurizer_state["scaling"],
        "text_model": text_model,
        "has_node_data": keep_columns,
        "widths": {
            name: None if matrix is None else int(matrix.shape[1])
            for name, matrix in (("features", features), ("raw_features", raw))
        },
        "n_tables": 0 if columns is None else len(columns.tables),
        "columns": [] if columns is None else _write_columns(folder, columns),
        **listed,
    }
    write_manifest(folder, manifest)


def columns_file(folder: Path, number: int) -> Path:
    return folder / f"columns.{number}.arrow"


def _write_columns(folder: Path, columns: NodeColumns) -> Any:
    write_tables(folder / "schema.arrow", [columns.schema.empty_table()])
    for number, (table, rows) in enumerate(zip(columns.tables, columns.rows, strict=True)):
        # A streamed table may be in place already.
        if not (file := columns_file(folder, number)).exists():
            write_tables(file, [table])
        if rows is not None:
            write_array(folder / f"columns.{number}.rows.npy", rows)
    return columns.places


def _write_listed(folder: Path, edges: ListedEdges) -> dict[str, Any]:
    for name in ARRAYS:
        if (array := getattr(edges, name)) is not None:
            write_array(folder / f"listed.{name}.npy", array, np.float64 if name == "weights" else None)
    if edges.columns is not None:
        # Fresh blocks of one size, so that the file's digest does not depend on how the table was read.
        blocks = (edges.columns[rows] for rows in row_slices(len(edges), _CELL_ROWS))
        write_tables(folder / "listed.columns.arrow", (part.take(np.arange(len(part))) for part in blocks))
    facts = {name: bool(getattr(edges, name)) for name in ("directed", "signed", "dated")}
    return facts | {"n_rows": len(edges), "relations": edges.relation_names}
