"""The store: a prepared graph in a folder of mapped arrays."""
