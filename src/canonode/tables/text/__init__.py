"""Delimited text: its encoding, its dialect, and where its table lies."""
