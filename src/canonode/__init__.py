"""Canonode turns a graph's tables into one vector for each node, without labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from canonode._version import __version__
from canonode.errors import (
    CanonodeError,
    CanonodeWarning,
    InputError,
    LostRankError,
    MissingExtraError,
    TrainingError,
)

if TYPE_CHECKING:
    from canonode import evaluation, nn
    from canonode.answers.clustering import clusters
    from canonode.answers.labelling import predict_labels
    from canonode.answers.pairs import similar
    from canonode.bench.studies import run_bench
    from canonode.graph.record import Graph, Split
    from canonode.links.holding_out import hold_out
    from canonode.links.quality import ListQuality, ListScore
    from canonode.links.suggestions import suggest_links
    from canonode.methods.alignment import Alignment
    from canonode.methods.base import Embedder
    from canonode.methods.cca_ssg.estimator import CCASSG
    from canonode.methods.classical.cca import CCA
    from canonode.methods.classical.soft_cca import SoftCCA
    from canonode.methods.graph_cca.estimator import GraphCCA
    from canonode.methods.link_cca.estimator import LinkCCA
    from canonode.methods.node_vectors import NodeVectors
    from canonode.methods.online.serving import Online
    from canonode.methods.recommender.estimator import Recommender
    from canonode.methods.registry import embed, load, make_model
    from canonode.pipeline.inspecting import inspect_graph
    from canonode.pipeline.preparing import PreparedStore, prepare
    from canonode.pipeline.to_file import embed_to
    from canonode.reading.graph_reader import read_database, read_graph
    from canonode.report.page import write_report
    from canonode.vectors.spaces import read_space
    from canonode.vectors.vector_files import Vectors, read_vectors, to_frame, write_vectors

# Resolved on first use, so that `canonode --help` does not wait for torch.
_HOMES = {
    "Alignment": "methods.alignment",
    "CCA": "methods.classical.cca",
    "CCASSG": "methods.cca_ssg.estimator",
    "Embedder": "methods.base",
    "Graph": "graph.record",
    "GraphCCA": "methods.graph_cca.estimator",
    "LinkCCA": "methods.link_cca.estimator",
    "ListQuality": "links.quality",
    "ListScore": "links.quality",
    "NodeVectors": "methods.node_vectors",
    "Online": "methods.online.serving",
    "PreparedStore": "pipeline.preparing",
    "Recommender": "methods.recommender.estimator",
    "SoftCCA": "methods.classical.soft_cca",
    "Split": "graph.record",
    "Vectors": "vectors.vector_files",
    "clusters": "answers.clustering",
    "embed": "methods.registry",
    "embed_to": "pipeline.to_file",
    "hold_out": "links.holding_out",
    "inspect_graph": "pipeline.inspecting",
    "load": "methods.registry",
    "make_model": "methods.registry",
    "predict_labels": "answers.labelling",
    "prepare": "pipeline.preparing",
    "read_database": "reading.graph_reader",
    "read_graph": "reading.graph_reader",
    "read_space": "vectors.spaces",
    "read_vectors": "vectors.vector_files",
    "run_bench": "bench.studies",
    "similar": "answers.pairs",
    "suggest_links": "links.suggestions",
    "to_frame": "vectors.vector_files",
    "write_report": "report.page",
    "write_vectors": "vectors.vector_files",
}

__all__ = [
    "CCA",
    "CCASSG",
    "Alignment",
    "CanonodeError",
    "CanonodeWarning",
    "Embedder",
    "Graph",
    "GraphCCA",
    "InputError",
    "LinkCCA",
    "ListQuality",
    "ListScore",
    "LostRankError",
    "MissingExtraError",
    "NodeVectors",
    "Online",
    "PreparedStore",
    "Recommender",
    "SoftCCA",
    "Split",
    "TrainingError",
    "Vectors",
    "__version__",
    "clusters",
    "embed",
    "embed_to",
    "evaluation",
    "hold_out",
    "inspect_graph",
    "load",
    "make_model",
    "nn",
    "predict_labels",
    "prepare",
    "read_database",
    "read_graph",
    "read_space",
    "read_vectors",
    "run_bench",
    "similar",
    "suggest_links",
    "to_frame",
    "write_report",
    "write_vectors",
]


def __getattr__(name: str) -> Any:
    if name in ("evaluation", "nn"):
        return import_module(f"canonode.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'canonode' has no attribute {name!r}")
    return getattr(import_module(f"canonode.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
