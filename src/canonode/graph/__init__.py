"""The validated graph: ids, node data and edges."""
