"""What the default method adds for edges that carry more than a weight, and for databases."""
