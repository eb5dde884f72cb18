"""A fitted recommender as arrays and JSON, and back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse

from canonode.graph.listed import ListedEdges
from canonode.graph.record import Graph, listed_edges, with_listed_edges
from canonode.kernels.smoothing import damped, in_units, typical_weight
from canonode.links.choices import Choices
from canonode.links.one_relation import relation_of
from canonode.links.walks import Walks
from canonode.methods.recommender.content import Content
from canonode.methods.recommender.evidence import Evidence
from canonode.methods.recommender.ranker import Ranker
from canonode.methods.recommender.scoring import Scorer
from canonode.parameters import check_shape

_LISTED = ("sources", "targets", "weights", "directed", "signed")


def weighed(links: sparse.csr_array) -> sparse.csr_array:
    links = in_units(links.sorted_indices(), typical_weight(links))
    links.data = damped(links.data).clip(1e-6)
    return links


def choices_in(graph: Graph) -> Choices:
    """For a recommender's graph, whose adjacency is weighed already but whose listed edges are not."""
    choices = Choices.of(graph)
    return choices.with_links(weighed(choices.links)) if choices.is_directed else choices


def state_of(graph: Graph, scorer: Scorer) -> dict[str, Any]:
    evidence, ranker, content = scorer.evidence, scorer.ranker, scorer.evidence.content
    details = {}
    if (edges := listed_edges(graph)) is not None:
        details["listed_edges"] = {name: getattr(edges, name) for name in _LISTED}
        details["listed_edges"]["relation"] = relation_of(graph)
    return details | {
        "ids": graph.ids,
        "sides": graph.sides,
        "columns": None if graph.columns is None else _table_bytes(graph.columns),
        "edges": _parts(graph.adjacency),
        "alike": _parts(evidence.alike),
        "directions": evidence.directions.numpy(),
        "values": evidence.values.numpy(),
        "coordinates": content and content.coordinates.numpy(),
        "words": None if content is None or content.words is None else _parts(content.words),
        "ranker": ranker
        and {
            "names": ranker.names,
            "scales": ranker.scales.numpy(),
            "layers": [part.numpy() for part in ranker.layers],
        },
    }


def restored(state: dict[str, Any]) -> tuple[Graph, Scorer]:
    """Sizes are checked first, since sparse products trust them."""
    n_nodes, columns, content, ranker = len(state["ids"]), None, None, None
    if state["columns"] is not None:
        columns = pa.ipc.open_stream(pa.py_buffer(state["columns"])).read_all()
        columns.validate(full=True)
    edges, alike = (_matrix(name, state[name], n_nodes, n_nodes) for name in ("edges", "alike"))
    graph = Graph(ids=state["ids"], sides=state["sides"], columns=columns, adjacency=edges)
    if "listed_edges" in state:
        graph = with_listed_edges(graph, _listed(state["listed_edges"], n_nodes))
    check_shape("table of directions", state["directions"], n_nodes, len(state["values"]))
    if (coordinates := state["coordinates"]) is not None:
        check_shape("table of coordinates", coordinates, n_nodes, coordinates.shape[1])
        words = state["words"] and _matrix("words", state["words"], n_nodes, state["words"]["shape"][1])
        content = Content(torch.from_numpy(coordinates), words)
    if (saved := state["ranker"]) is not None:
        ranker = Ranker(
            saved["names"], torch.from_numpy(saved["scales"]), list(map(torch.from_numpy, saved["layers"]))
        )
    directions, values = torch.from_numpy(state["directions"]), torch.from_numpy(state["values"])
    choices = choices_in(graph)
    evidence = Evidence(choices, Walks(choices.adjacency), directions, values, alike, content)
    scorer = Scorer(evidence, ranker)
    try:
        scorer.score(np.array([0]), np.array([n_nodes - 1]))
    except RuntimeError as error:
        raise ValueError("its ranker does not fit its signals") from error
    return graph, scorer


def _listed(details: dict[str, Any], n_nodes: int) -> ListedEdges:
    edges = ListedEdges(**{name: details[name] for name in _LISTED})
    # Making the matrix checks the ends and the lengths.
    edges.adjacency(n_nodes)
    if details["relation"] is None:
        return edges
    return replace(edges, relations=np.zeros(len(edges), np.int32), relation_names=(details["relation"],))


def _table_bytes(table: pa.Table) -> Any:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _parts(matrix: sparse.csr_array) -> dict[str, Any]:
    return {"values": matrix.data, "columns": matrix.indices, "starts": matrix.indptr, "shape": matrix.shape}


def _matrix(name: str, parts: dict[str, Any], *shape: int) -> sparse.csr_array:
    matrix = sparse.csr_array((parts["values"], parts["columns"], parts["starts"]), tuple(parts["shape"]))
    check_shape(f"matrix of {name}", matrix, *shape)
    matrix.check_format()
    return matrix
