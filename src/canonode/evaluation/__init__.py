"""Scores with labels and a verdict without, named data sets, their probes, and the theory as measurements."""

from canonode.datasets.named import DownloadError, load_dataset
from canonode.evaluation.collapse import Collapse
from canonode.evaluation.probes import ProbeScore, paper_probe, split_nodes, standard_probe
from canonode.evaluation.scores import Evaluation, Spread, evaluate
from canonode.evaluation.theory import Measurements, measure_model, measure_views, record_training
from canonode.evaluation.uses import Use
from canonode.evaluation.verdict import Verdict, check
from canonode.graph.record import Split
from canonode.links.pair_scores import LinkScore

__all__ = [
    "Collapse",
    "DownloadError",
    "Evaluation",
    "LinkScore",
    "Measurements",
    "ProbeScore",
    "Split",
    "Spread",
    "Use",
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
