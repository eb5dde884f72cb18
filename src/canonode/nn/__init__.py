"""The pieces of CCA-SSG as plain PyTorch, for your own training loop."""

from canonode.nn.augmentations import drop_edges, mask_features
from canonode.nn.encoders import GCNEncoder, MLPEncoder
from canonode.nn.loss import CCALoss

__all__ = ["CCALoss", "GCNEncoder", "MLPEncoder", "drop_edges", "mask_features"]
