"""The estimators: a file for each method, and what they share."""
