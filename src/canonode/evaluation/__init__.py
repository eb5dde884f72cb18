"""Named data sets, and the linear probes that score vectors on them."""

from canonode.evaluation.probes import ProbeScore, paper_probe, split_nodes, standard_probe
from canonode.io.datasets import load_dataset

__all__ = ["ProbeScore", "load_dataset", "paper_probe", "split_nodes", "standard_probe"]
