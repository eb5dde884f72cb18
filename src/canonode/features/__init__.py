"""Columns to numbers: fitted once, and saved with the model."""

from canonode.features.featurizer import Featurizer

__all__ = ["Featurizer"]
