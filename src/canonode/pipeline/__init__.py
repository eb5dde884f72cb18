"""Whole jobs from file to file: planning, preparing a store and embedding."""
