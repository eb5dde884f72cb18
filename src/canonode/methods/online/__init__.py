"""Vectors for new nodes, one at a time, without a pass over the graph."""
