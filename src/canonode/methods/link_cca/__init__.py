"""The CCA between the two ends of an edge, whose dot product ranks links."""
