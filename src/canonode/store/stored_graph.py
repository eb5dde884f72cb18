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

from canonode.errors import InputError
from canonode.files.mapped import map_array, map_matrix, map_table
from canonode.files.model_file import read_model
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
from canonode.store.manifest import (
    DIGESTED,
    MANIFEST,
    damaged,
    identity_of,
    median_weight,
    read_manifest,
    reading_part,
    verify_checksums,
)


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
        try:
            return read_model(self.path / "featurizer.safetensors")
        except InputError as error:
            raise damaged(self.path, "featurizer.safetensors cannot be read") from error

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
            if self.columns is not None:
                # Row numbers make a copy. A slice would stay mapped, and Windows could not replace the store.
                rows = [np.arange(self.n_nodes) if own is None else own for own in self.columns.rows]
                nodes = replace(nodes, columns=replace(self.columns, rows=rows))
            if (edges := listed_edges(self)) is not None:
                nodes = with_listed_edges(nodes, edges.take(np.arange(len(edges))))
            return graph_of(nodes, adjacency)
        except (IndexError, ValueError) as error:
            raise damaged(self.path, str(error)) from error

    def check_edges(self, entries: slice) -> None:
        """Refuse edges that lead out of the graph, even if their checksum is right."""
        ends = self.neighbours[entries]
        if len(ends) and not 0 <= ends.min() <= ends.max() < self.n_nodes:
            raise damaged(self.path, "neighbours.npy names nodes that it does not have")

    def check_listed_edges(self) -> None:
        """The same for the listed edges, if there are any."""
        if (edges := listed_edges(self)) is None:
            return
        counts = {"sources": self.n_nodes, "targets": self.n_nodes, "relations": len(edges.relation_names)}
        for name, count in counts.items():
            numbers = getattr(edges, name)
            if numbers is not None and len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
                raise damaged(self.path, f"listed.{name}.npy names {name} that it does not have")
        try:
            if edges.columns is not None:
                edges.columns.validate(full=True)
        except pa.ArrowException as error:
            raise damaged(self.path, str(error)) from error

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
    verify_store(path)
    return map_store(path)


def verify_store(path: str | os.PathLike[str], rank: int = 0, n_ranks: int = 1) -> None:
    """Refuse a store whose content has changed. Ranks share the work, and must tell each other the result."""
    manifest = read_manifest(folder := Path(path).expanduser())
    if "checksums" in manifest:
        verify_checksums(folder, manifest, rank, n_ranks)
    elif rank == 0:
        store = map_store(path)
        with reading_part(folder, MANIFEST):
            _check_bounds(store, manifest)
            _check_digest(store, manifest)


def map_store(path: str | os.PathLike[str]) -> Store:
    """Checks only sizes, types and shapes. Read the content only if it is verified or just written."""
    manifest = read_manifest(folder := Path(path).expanduser())
    with reading_part(folder, MANIFEST):
        return _mapped(folder, manifest)


def _check_bounds(store: Store, manifest: dict[str, Any]) -> None:
    """Without checksums, at least no number may lead out of an array."""
    store.check_edges(slice(None))
    store.check_listed_edges()
    folder, n_classes = store.path, max(store.n_nodes, 2**24) if store.classes is None else len(store.classes)
    ranges: dict[str, tuple[Any, Any]] = {"labels.npy": (-1, n_classes)}
    ranges |= {f"{part}.npy": (0, store.n_nodes) for part in Split._fields}
    ranges |= {f"{name}.columns.npy": (0, width) for name, width in manifest["widths"].items()}
    ranges |= dict.fromkeys(
        ("raw_features.npy", "raw_features.values.npy"), (np.finfo(np.float32).min, np.inf)
    )
    for number, table in enumerate(store.columns.tables if store.columns else ()):
        ranges[f"columns.{number}.rows.npy"] = (-1, len(table))
    for name in manifest["files"]:
        with reading_part(folder, name):
            if name.endswith(".arrow"):
                map_table(folder / name).validate(full=True)
            elif name.endswith("starts.npy"):
                if ((starts := map_array(folder / name))[1:] < starts[:-1]).any():
                    raise damaged(folder, f"{name} does not rise")
            elif name in ranges and (numbers := map_array(folder / name)).size:
                low, end = ranges[name]
                if not low <= numbers.min() <= numbers.max() < end:
                    raise damaged(folder, f"{name} has a number out of range")


def _check_digest(store: Store, manifest: dict[str, Any]) -> None:
    """The digest, and what else the manifest says that the files say too."""
    files = [store.path / name for name in manifest["files"] if name.startswith(DIGESTED)]
    if store.identity and store.identity != identity_of(files, key_columns(store), manifest.get("listed")):
        names = ", ".join(["keys.arrow", *(file.name for file in files)])
        raise damaged(store.path, f"one of {names} does not match the digest in {MANIFEST}")
    state = store.featurizer_state
    if (store.weight_unit, store.scaling, manifest["widths"]["features"] or 0) != (
        1 if store.weights is None else median_weight(store.weights),
        state["scaling"],
        sum(block["width"] for block in state["blocks"]),
    ):
        raise damaged(store.path, f"{MANIFEST} does not match the weights or the features")


def _mapped(folder: Path, manifest: dict[str, Any]) -> Store:
    n_nodes, n_entries = int(manifest["n_nodes"]), 2 * int(manifest["n_edges"])

    def array(name: str, length: int | None, *types: type) -> NDArray[Any]:
        with reading_part(folder, f"{name}.npy"):
            found = map_array(folder / f"{name}.npy")
        if found.dtype not in types or found.ndim != 1 or length not in (None, len(found)):
            raise damaged(folder, f"{name}.npy holds {found.dtype} of shape {found.shape}, unlike {MANIFEST}")
        return found

    def optional(name: str, length: int, *types: type) -> NDArray[Any] | None:
        return array(name, length, *types) if f"{name}.npy" in manifest["files"] else None

    def matrix(name: str) -> Matrix | None:
        width = manifest["widths"][name]
        if width is None:
            return None
        files = " or ".join(file for file in manifest["files"] if file.startswith(f"{name}."))
        with reading_part(folder, files):
            found = map_matrix(folder, name, width)
        if (found.dtype, found.shape) != (np.float32, (n_nodes, width)):
            raise damaged(folder, f"{files} holds {found.dtype} of shape {found.shape}, unlike {MANIFEST}")
        return found

    def table(name: str) -> pa.Table:
        with reading_part(folder, f"{name}.arrow"):
            found = map_table(folder / f"{name}.arrow")
            # The classes are read at once.
            found.validate(full=name == "classes")
            return found

    columns = None
    if places := manifest["columns"]:
        names = [f"columns.{number}" for number in range(manifest["n_tables"])]
        columns = NodeColumns(
            table("schema").schema,
            [table(name) for name in names],
            [optional(f"{name}.rows", n_nodes, np.int32, np.int64) for name in names],
            places,
        )
        columns.take(slice(0, 0))
    starts, keys = array("starts", n_nodes + 1, np.int64), table("keys")
    if (starts[0], starts[-1], len(keys["id"])) != (0, n_entries, n_nodes):
        raise damaged(folder, f"keys.arrow, starts.npy and {MANIFEST} differ in their counts")
    has_split, has_classes = (name in manifest["files"] for name in ("train.npy", "classes.arrow"))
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
            columns=table("listed.columns") if has_columns else None,
            **arrays,
        )
        if listed.columns is not None and len(listed.columns) != len(listed):
            raise damaged(folder, f"listed.columns.arrow has {len(listed.columns):,} rows")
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
        classes=np.array(table("classes").column(0).to_numpy()) if has_classes else None,
    )
    return with_reading(with_listed_edges(store, listed), manifest.get("reading"))
