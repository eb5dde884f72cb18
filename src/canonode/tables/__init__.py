"""Any file or data frame to an Arrow table, and the grammar of its cells."""
