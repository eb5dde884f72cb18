"""The published methods that CCA-SSG is compared with."""
