"""Suggested links from the graph alone, ranked by a model of its own hidden edges."""
