"""Answers from vectors, as tables keyed by id: nearest nodes, clusters and labels."""
