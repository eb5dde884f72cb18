"""Graphs larger than memory or one machine: stores, row blocks, batches and ranks."""
