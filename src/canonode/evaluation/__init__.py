"""Named data sets, the linear probes that score vectors on them, and the theory as measurements."""

from canonode.evaluation.probes import ProbeScore, paper_probe, split_nodes, standard_probe
from canonode.evaluation.theory import Measurements, measure_model, measure_views, record_training
from canonode.io.datasets import load_dataset

__all__ = [
    "Measurements",
    "ProbeScore",
    "load_dataset",
    "measure_model",
    "measure_views",
    "paper_probe",
    "record_training",
    "split_nodes",
    "standard_probe",
]
