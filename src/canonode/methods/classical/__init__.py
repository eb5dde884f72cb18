"""CCA of two plain matrices."""
