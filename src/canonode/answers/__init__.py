"""Answers from vectors, as tables keyed by id: nearest nodes, clusters, missing links and labels."""
