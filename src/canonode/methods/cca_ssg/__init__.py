"""CCA-SSG, the paper's method."""
