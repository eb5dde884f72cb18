"""A prepared graph: a folder of arrays that are mapped, not read. docs/stores.md describes the format."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import CanonodeError, InputError
from canonode.files.limits import blaming_memory
from canonode.files.mapped import map_array, map_matrix, map_table
from canonode.files.model_file import check_version, read_model
from canonode.graph.listed import ARRAYS, ListedEdges
from canonode.graph.node_columns import NodeColumns
from canonode.graph.record import (
    ArrowNodes,
    Graph,
    Matrix,
    Split,
    graph_of,
    key_columns,
    listed_edges,
    with_listed_edges,
    with_reading,
)

# A store without listed edges or gap words is written as version 1.
FORMAT_VERSION = 2
MANIFEST = "canonode-store.json"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Store(ArrowNodes):
    """A graph on disk. Open one with `open_store`. What `Graph` has too means the same here.

    Attributes:
        identity: A digest of the ids, the edges and the features. A temporary store may have none.
        starts: With `neighbours` and `weights`, the CSR arrays of `Graph.adjacency`.
        weights: None where all are 1.
        weight_unit: The median weight.
        features: The featurized matrix, fitted with `scaling` and `text_model`.
        has_node_data: False for a temporary store, which keeps neither `raw_features` nor `columns`.
        raw_features: `Graph.features`.
    """

    path: Path
    identity: str
    n_edges: int
    starts: NDArray[np.int64]
    neighbours: NDArray[Any]
    weights: NDArray[np.float32] | None
    weight_unit: float
    scaling: str
    text_model: str | None
    has_node_data: bool
    raw_features: Matrix | None

    @property
    def featurizer_state(self) -> dict[str, Any]:
        return read_model(self.path / "featurizer.safetensors")

    def graph(self) -> Graph:
        """The whole graph in memory, as `read_graph` gave it from the original files."""
        self.require_node_data()
        self.check_listed_edges()
        try:
            for table in (key_columns(self), *(self.columns.tables if self.columns else ())):
                table.validate(full=True)
            index = np.int32 if max(self.n_nodes, len(self.neighbours)) < 2**31 else np.int64
            weights = (
                np.ones(len(self.neighbours), np.float32) if self.weights is None else self.weights.copy()
            )
            adjacency = sparse.csr_array(
                (weights, self.neighbours.astype(index), self.starts.astype(index)), (self.n_nodes,) * 2
            )
            features = None if self.raw_features is None else self.raw_features.copy()
            for matrix in filter(sparse.issparse, (adjacency, features)):
                matrix.check_format()
            labels = None if self.labels is None else self.labels.copy()
            split = None if self.split is None else Split(*map(np.array, self.split))
            nodes = replace(self, features=features, labels=labels, split=split)
            if (edges := listed_edges(self)) is not None:
                nodes = with_listed_edges(nodes, edges.take(np.arange(len(edges))))
            return graph_of(nodes, adjacency)
        except (IndexError, ValueError) as error:
            raise _damaged(self.path, str(error)) from error

    def check_edges(self, entries: slice) -> None:
        """Refuse edges that lead out of the graph, which opening does not look for."""
        ends = self.neighbours[entries]
        if len(ends) and not 0 <= ends.min() <= ends.max() < self.n_nodes:
            raise _damaged(self.path, "neighbours.npy names nodes that it does not have")

    def check_listed_edges(self) -> None:
        """The same for the listed edges, if there are any."""
        if (edges := listed_edges(self)) is None:
            return
        counts = {"sources": self.n_nodes, "targets": self.n_nodes, "relations": len(edges.relation_names)}
        for name, count in counts.items():
            numbers = getattr(edges, name)
            if numbers is not None and len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
                raise _damaged(self.path, f"listed.{name}.npy names {name} that it does not have")
        try:
            if edges.columns is not None:
                edges.columns.validate(full=True)
        except pa.ArrowException as error:
            raise _damaged(self.path, str(error)) from error

    def require_node_data(self) -> None:
        if not self.has_node_data:
            raise InputError(
                f"The store {self.path} is a temporary one, without node columns. Prepare another."
            )

    def __repr__(self) -> str:
        return f"Store({self.n_nodes:,} nodes, {self.n_edges:,} edges, at {self.path})"


def is_store(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    return os.path.isfile(Path(path).expanduser() / MANIFEST)  # noqa: PTH113 (it never raises)


def own_files(path: str | os.PathLike[str]) -> set[Path]:
    """The files that a store's manifest claims, which are none if it cannot be read."""
    folder = Path(path).expanduser()
    try:
        return {folder / name for name in (MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"])}
    except (LookupError, OSError, TypeError, ValueError):
        return set()


def open_store(path: str | os.PathLike[str]) -> Store:
    """Map a store, checking the size, type and shape of its parts but not their content."""
    if not is_store(path):
        raise InputError(f"{path} is not a store: it has no {MANIFEST}. Make one with `canonode prepare`.")
    folder = Path(path).expanduser()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        check_version(f"The store {path}", manifest, FORMAT_VERSION)
        for name, size in manifest["files"].items():
            if not (folder / name).is_file():
                raise _damaged(path, f"{name} is missing")
            if (found := (folder / name).stat().st_size) != size:
                raise _damaged(path, f"{name} has {found:,} bytes instead of {size:,}")
        with blaming_memory(path):
            return _mapped(folder, manifest)
    except CanonodeError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read the store {path}: {error.strerror}. Check its permissions.") from error
    except (
        pa.ArrowException,
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        TypeError,
        ValueError,
    ) as error:
        raise _damaged(path, f"{type(error).__name__}: {str(error)[:200]}") from error


def _mapped(folder: Path, manifest: dict[str, Any]) -> Store:
    n_nodes, n_entries = int(manifest["n_nodes"]), 2 * int(manifest["n_edges"])

    def array(name: str, length: int | None, *types: type) -> NDArray[Any]:
        found = map_array(folder / f"{name}.npy")
        if found.dtype not in types or found.ndim != 1 or length not in (None, len(found)):
            raise _damaged(folder, f"{name}.npy holds {found.dtype} of shape {found.shape}")
        return found

    def optional(name: str, length: int, *types: type) -> NDArray[Any] | None:
        return array(name, length, *types) if f"{name}.npy" in manifest["files"] else None

    def matrix(name: str) -> Matrix | None:
        width = manifest["widths"][name]
        found = None if width is None else map_matrix(folder, name, width)
        if found is not None and (found.dtype, found.shape) != (np.float32, (n_nodes, width)):
            raise _damaged(folder, f"its {name} are {found.dtype} of shape {found.shape}")
        return found

    columns = None
    if places := manifest["columns"]:
        names = [f"columns.{number}" for number in range(manifest["n_tables"])]
        columns = NodeColumns(
            map_table(folder / "schema.arrow").schema,
            [map_table(folder / f"{name}.arrow") for name in names],
            [optional(f"{name}.rows", n_nodes, np.int32, np.int64) for name in names],
            places,
        )
        columns.take(slice(0, 0))
    starts, keys = array("starts", n_nodes + 1, np.int64), map_table(folder / "keys.arrow")
    if (starts[0], starts[-1], len(keys["id"])) != (0, n_entries, n_nodes):
        raise _damaged(folder, f"it has {len(keys['id']):,} ids and {starts[-1] // 2:,} edges")
    has_split, classes = "train.npy" in manifest["files"], folder / "classes.arrow"
    listed = None
    if (facts := manifest.get("listed")) is not None:
        types = dict.fromkeys(("weights", "times"), (np.float64,))
        arrays: dict[str, Any] = {
            name: (array if name in ("sources", "targets") else optional)(
                f"listed.{name}", facts["n_rows"], *types.get(name, (np.int32, np.int64))
            )
            for name in ARRAYS
        }
        has_columns = "listed.columns.arrow" in manifest["files"]
        listed = ListedEdges(
            directed=bool(facts["directed"]),
            signed=bool(facts["signed"]),
            dated=bool(facts["dated"]),
            relation_names=tuple(facts["relations"]),
            columns=map_table(folder / "listed.columns.arrow") if has_columns else None,
            **arrays,
        )
        if listed.columns is not None and len(listed.columns) != len(listed):
            raise _damaged(folder, f"listed.columns.arrow has {len(listed.columns):,} rows")
    store = Store(
        path=folder,
        identity=str(manifest["identity"]),
        n_edges=n_entries // 2,
        sources=tuple(manifest["sources"]),
        notes=tuple(manifest["notes"]),
        starts=starts,
        neighbours=array("neighbours", n_entries, np.int32, np.int64),
        weights=optional("weights", n_entries, np.float32),
        weight_unit=float(manifest["weight_unit"]),
        features=matrix("features"),
        scaling=manifest["scaling"],
        text_model=manifest["text_model"],
        has_node_data=bool(manifest["has_node_data"]),
        raw_features=matrix("raw_features"),
        columns=columns,
        labels=optional("labels", n_nodes, np.int64),
        split=Split(*(array(name, None, np.int64) for name in Split._fields)) if has_split else None,
        ids=keys["id"],
        sides=keys["side"] if "side" in keys.column_names else None,
        classes=np.array(map_table(classes).column(0).to_numpy()) if classes.exists() else None,
    )
    return with_reading(with_listed_edges(store, listed), manifest.get("reading"))


def _damaged(path: str | os.PathLike[str], reason: str) -> InputError:
    return InputError(f"The store {path} is truncated or damaged ({reason}). Copy or prepare it again.")
