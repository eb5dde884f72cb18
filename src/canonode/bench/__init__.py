"""`canonode bench`: methods by data sets by seeds, as stored runs and tables."""
