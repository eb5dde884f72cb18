"""Scores with labels and a verdict without, named data sets, their probes, and the theory as measurements."""

from canonode.datasets.named import load_dataset
from canonode.evaluation.probes import ProbeScore, paper_probe, split_nodes, standard_probe
from canonode.evaluation.scores import Evaluation, evaluate
from canonode.evaluation.theory import Measurements, measure_model, measure_views, record_training
from canonode.evaluation.verdict import Verdict, check

__all__ = [
    "Evaluation",
    "Measurements",
    "ProbeScore",
    "Verdict",
    "check",
    "evaluate",
    "load_dataset",
    "measure_model",
    "measure_views",
    "paper_probe",
    "record_training",
    "split_nodes",
    "standard_probe",
]
