"""The published accuracies, and the probes that each method's authors used."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from canonode.evaluation.probes import ProbeScore, cross_validated_probe, gradient_probe, paper_probe
from canonode.graph.record import Graph
from canonode.methods.base import VectorArray

PAPER_DATASETS = ("cora", "citeseer", "pubmed", "computers", "photo", "cs", "physics")

# Tables 2 and 3 of the CCA-SSG paper, in %. That has no figures for BGRL, so they are from its README.
_ACCURACIES = {
    "mlp": (55.1, 46.5, 71.4, None, None, None, None),
    "label-propagation": (68.0, 45.3, 63.0, None, None, None, None),
    "gcn": (81.5, 70.3, 79.0, 86.51, 92.42, 93.03, 95.65),
    "gat": (83.0, 72.5, 79.0, 86.93, 92.56, 92.31, 95.47),
    "raw": (47.9, 49.3, 69.1, 73.81, 78.53, 90.37, 93.58),
    "deepwalk": (70.7, 51.4, 74.3, 85.68, 89.44, 84.61, 91.77),
    "deepwalk+features": (None, None, None, 86.28, 90.05, 87.70, 94.90),
    "gae": (71.5, 65.8, 72.1, 85.27, 91.62, 90.01, 94.92),
    "dgi": (82.3, 71.8, 76.8, 83.95, 91.61, 92.15, 94.51),
    "mvgrl": (83.5, 73.3, 80.1, 87.52, 91.74, 92.11, 95.33),
    "grace": (81.9, 71.2, 80.6, 86.25, 92.15, 92.93, 95.26),
    "gca": (None, None, None, 87.85, 92.49, 93.10, 95.68),
    "bgrl": (None, None, None, 90.34, 93.17, 93.31, 95.73),
    "cca-ssg": (84.2, 73.1, 81.6, 88.74, 93.14, 93.31, 95.38),
}


class Probe(NamedTuple):
    name: str
    score: Callable[[VectorArray, Graph, int], ProbeScore]


def published_accuracy(method: str, dataset: str | None) -> float | None:
    return dict(zip(PAPER_DATASETS, _ACCURACIES.get(method, ()), strict=False)).get(dataset or "")


def published_caveat(method: str, dataset: str | None) -> str | None:
    if published_accuracy(method, dataset) is None:
        return None
    if method == "bgrl":
        return "the published figure is from BGRL's README, with twice the labels"
    if method == "deepwalk" and dataset in PAPER_DATASETS[:3]:
        return "the published figure may be for DeepWalk with features"
    return None


def published_probe(method: str, recipe: str | None) -> Probe | None:
    """The probe that belongs to a method's recipe. Without one, the standard probe stands in."""
    if recipe is None:
        return None
    if method in ("cca-ssg", "untrained"):
        return Probe(
            "CCA-SSG's", lambda vectors, graph, seed: paper_probe(vectors, graph, recipe=recipe, seed=seed)
        )
    if method == "dgi":
        return Probe("DGI's", _adam(100, check_every=100))
    if method == "mvgrl":
        return Probe("MVGRL's", _adam(300, check_every=300, weight_decay=0.01 * (recipe == "citeseer")))
    if method == "gca":
        return Probe("GCA's", _adam(3000, check_every=20))
    if method in ("grace", "bgrl"):
        return Probe(f"{method.upper()}'s", partial(cross_validated_probe, with_validation=method == "bgrl"))
    return None


def _adam(steps: int, check_every: int, weight_decay: float = 0.0) -> Callable[..., ProbeScore]:
    return partial(
        gradient_probe, steps=steps, learning_rate=0.01, weight_decay=weight_decay, check_every=check_every
    )
