"""The validated graph: ids, node data and edges."""

from canonode.graph.record import Graph, Matrix, Split

__all__ = ["Graph", "Matrix", "Split"]
