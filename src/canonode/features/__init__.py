"""Columns to numbers: fitted once, and saved with the model."""

from canonode.features.describe import ColumnRole, describe_columns
from canonode.features.featurizer import Featurizer

__all__ = ["ColumnRole", "Featurizer", "describe_columns"]
