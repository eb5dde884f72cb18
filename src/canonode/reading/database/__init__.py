"""Several tables to one graph: each table with a key is a kind of node, and foreign keys are edges."""
