"""Files that are safe to write and to open: atomic outputs, the model file, archives and limits."""
