"""Graph objects of other libraries. They have a node order of their own, and keep it."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.arrays import checked_features, summed
from canonode.graph.keys import checked_ids
from canonode.reading.edge_details import with_details
from canonode.reading.formats.attributed import parse_lists
from canonode.reading.formats.npz import add_labels_and_split
from canonode.reading.parsed_graph import ParsedGraph, parse_matrix
from canonode.tables.cells import column_of, columns_of
from canonode.tables.frames import is_instance, table_from_pandas
from canonode.tables.options import Options, option
from canonode.tables.table import Table, folded
from canonode.wording import listed


def parse_object(given: Any, options: Options) -> ParsedGraph | None:
    """None if the object is not a graph with a node order."""
    is_square = isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[0] == given.shape[1]
    if sparse.issparse(given) or (is_square and given.dtype.kind in "biuf"):
        parsed = parse_matrix("the matrix", type(given).__name__, summed(given), options)
    elif is_instance(given, "pandas", "DataFrame") and _is_adjacency_frame(given):
        parsed = parse_matrix("the data frame", "adjacency", given, options, given.index.to_numpy())
    elif is_instance(given, "networkx", "Graph"):
        parsed = from_networkx(given, options, "the NetworkX graph", type(given).__name__)
    elif is_instance(given, "torch_geometric.data", "Data"):
        parsed = _from_geometric(given, options)
    elif is_instance(given, "anndata", "AnnData"):
        parsed = from_anndata(given, options, "the AnnData object")
    else:
        return None
    parsed.keeps_order = True
    return parsed


def _is_adjacency_frame(frame: Any) -> bool:
    """Whether rows and columns carry the same labels, other than those of two or three unlabelled edges."""
    is_labelled = len(frame) > 3 or not is_instance(frame.index, "pandas", "RangeIndex")
    return bool(len(frame) and is_labelled and frame.index.equals(frame.columns))


def from_networkx(graph: Any, options: Options, origin: str, description: str, **rules: Any) -> ParsedGraph:
    """The `rules` are those of `parse_lists`."""
    # Any hashable can be a node, and a list of tuples would turn into a matrix.
    ids = pa.chunked_array([pa.array(checked_ids(np.fromiter(graph, object, len(graph))))])
    rows, links = {node: row for row, node in enumerate(graph)}, list(graph.edges(data=True))
    node_data = columns_of(origin, [data for _, data in graph.nodes(data=True)])
    edge_data = columns_of(origin, [data for _, _, data in links])
    if graph.is_multigraph() and "key" in options.headers and "key" not in map(folded, edge_data):
        edge_data["key"] = column_of(key for _, _, key in graph.edges(keys=True))
    ends = [ids.take(np.array([rows[link[end]] for link in links], np.int64)) for end in (0, 1)]
    table = partial(Table, origin=origin, description=description)
    nodes = table(names=["", *node_data], columns=[ids, *node_data.values()])
    edges = table(names=["", "", *edge_data], columns=[*ends, *edge_data.values()])
    edges.place = lambda row: f"edge {links[row][:2]}"
    return parse_lists(nodes, edges, options, graph.is_directed(), **rules)


def _from_geometric(data: Any, options: Options) -> ParsedGraph:
    origin = "the PyTorch Geometric graph"
    notes: list[str] = []
    as_matrix, details = replace(options, bipartite=False), None
    if data.edge_index is None and any(key in data for key in ("adj_t", "adj")):
        matrix = tensor_values(data["adj_t"]).T if "adj_t" in data else tensor_values(data["adj"])
    else:
        ends = np.zeros((2, 0), np.int64) if data.edge_index is None else tensor_values(data.edge_index)
        # It warns when it has only the edges to count by.
        with warnings.catch_warnings(action="ignore"):
            n_nodes = data.num_nodes or 0
        name = options.weight if isinstance(options.weight, str) and options.weight in data else None
        weights = tensor_values(data[name]) if name else _geometric_weights(data, n_nodes, options, notes)
        if weights is None and options.signed and options.weight is None:
            raise InputError(
                f"{origin} has no edge_weight, from which {option('signed', True)} takes the signs. Name the "
                f"attribute that holds them with {option('weight')}."
            )
        try:
            values = np.ones(ends.shape[1]) if weights is None else weights.reshape(-1)
            matrix = sparse.coo_array((values, tuple(ends)), shape=(n_nodes, n_nodes))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{origin} has {n_nodes:,} nodes and an edge_index of the shape {ends.shape}, which do not "
                f"fit ({error}). Give two rows of node numbers, and one weight for each edge if any."
            ) from error
        details = _geometric_details(origin, data, ends.shape[1], options, notes)
        weight = None if name else options.weight
        as_matrix = Options(weight=weight, directed=options.directed, signed=options.signed)
    parsed = parse_matrix(origin, "Data", matrix, as_matrix)
    if details is not None:
        parsed = with_details(parsed, details, (), options)
    parsed.note(*notes)
    n_nodes = parsed.nodes.n_nodes
    masks = {f"idx_{part}": getattr(data, f"{part}_mask", ()) for part in ("train", "val", "test")}
    arrays = {name: tensor_values(mask) != 0 for name, mask in masks.items() if np.shape(mask) == (n_nodes,)}
    y = tensor_values(data.y) if hasattr(data.y, "detach") else None
    if y is not None and y.shape in ((n_nodes,), (n_nodes, 1)) and np.all(np.isnan(y) | (y == np.floor(y))):
        arrays["labels"] = y
    elif y is not None:
        parsed.note(f"{origin}: left out y, which does not hold one class for each node.")
    if data.x is not None:
        parsed.check_rows("x", data.x.shape[0])
        parsed.update_nodes(features=checked_features(tensor_values(data.x), "data.x"))
    add_labels_and_split(parsed, arrays, options.gaps)
    return parsed


def _geometric_weights(data: Any, n_nodes: int, options: Options, notes: list[str]) -> Any:
    if data.edge_attr is not None and options.weight is None and "edge_attr" not in options.headers:
        advice = f" If it holds the weights, pass {option('weight', 'edge_attr')}."
        advice *= data.edge_attr.numel() == data.num_edges
        advice += f" To describe the nodes by it, pass {option('edge_columns', 'edge_attr')}."
        notes.append(f"Did not use edge_attr.{advice}")
    if options.weight is not None:
        return None
    # `from_networkx` keeps the name "weight", whether it was that of the edges or of the nodes.
    if data.edge_weight is None and "weight" in data and np.shape(data.weight) == (data.num_edges,):
        if n_nodes != data.num_edges:
            return tensor_values(data.weight)
        notes.append(f"Did not use weight. If it is that of the edges, pass {option('weight', 'weight')}.")
    return None if data.edge_weight is None else tensor_values(data.edge_weight)


def _geometric_details(origin: str, data: Any, n_edges: int, options: Options, notes: list[str]) -> Table:
    """The attributes that the options name, as the columns of an edge table."""
    lengths = {
        key: (len(cells),) if isinstance(cells, list) else tuple(getattr(cells, "shape", ())[:1])
        for key, cells in data.to_dict().items()
    }
    fitting = sorted(key for key, length in lengths.items() if length == (n_edges,) and key != "edge_index")
    for key, name in (("edge_type", "relation"), ("edge_time", "time"), ("time", "time")):
        if key in fitting and key not in options.headers and getattr(options, name) is None:
            notes.append(f"Did not use {key}. To keep it, pass {option(name, key)}.")
    columns = {}
    for column, name in options.detail_columns:
        if (key := str(column)) not in fitting:
            raise InputError(
                f"{origin} has no attribute {key!r} with a row for each of its {n_edges:,} edges, for "
                f"{option(name)}. Those that fit are: {listed(fitting, 12) or 'none'}."
            )
        cells = tensor_values(data[key])
        width = int(np.prod(cells.shape[1:]))
        values = pa.array(cells.ravel())
        columns[key] = values if width == 1 else pa.FixedSizeListArray.from_arrays(values, width)
    chunked = [pa.chunked_array([cells]) for cells in columns.values()]
    return Table(origin=origin, description="", names=list(columns), columns=chunked, place="edge {}".format)


def tensor_values(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sparse.coo_array(
        (entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape)
    )


def from_anndata(data: Any, options: Options, origin: str) -> ParsedGraph:
    is_chosen = isinstance(options.weight, str) and options.weight.lower() != "none"
    usual = data.uns.get("neighbors", {}).get("connectivities_key", "connectivities")
    others = [key for key in data.obsp if key.endswith("connectivities")]
    key = options.weight if is_chosen else others[0] if usual not in data.obsp and len(others) == 1 else usual
    if key not in data.obsp:
        raise InputError(
            f"{origin} has no neighbour graph obsp[{key!r}]; it has {listed(list(data.obsp)) or 'none'}. Run "
            f"scanpy.pp.neighbors first, or name the matrix with {option('weight')}."
        )
    weighting = replace(options, weight=None if is_chosen else options.weight, bipartite=False)
    parsed = parse_matrix(origin, f"obsp[{key!r}]", data.obsp[key], weighting, ids=data.obs_names.to_numpy())
    if data.X is not None:
        matrix = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X
        parsed.update_nodes(features=checked_features(matrix, "X"))
    obs = table_from_pandas(origin, data.obs.reset_index(drop=True))
    # obs mostly holds annotations derived from the graph, such as clusters: only the label is taken.
    parsed.attributes, parsed.attributes_are_features = obs, False
    if obs.names:
        parsed.note(f"{origin}: the columns of obs are not features. To use some, pass them as nodes.")
    return parsed
