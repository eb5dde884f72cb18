"""The paper's comparison of methods, from what each declares, beside the memory that each takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from canonode.bench.accuracy import notes_on
from canonode.bench.method_specs import MethodSpec
from canonode.bench.sweep import Cell, Dataset, Sweep
from canonode.errors import InputError
from canonode.graph.record import Graph
from canonode.methods.introspection import traits_of
from canonode.methods.registry import METHODS
from canonode.methods.training.trained import Trained, Traits

COMPARED = ("dgi", "mvgrl", "grace", "gca", "bgrl", "cca-ssg")
SIZES = (2000, 4000, 8000, 16_000)
# One width for all. The second epoch is the first that holds Adam's state as well.
_SETTINGS = {"n_components": 128, "epochs": 2}
_FEATURES, _EDGES_PER_NODE = 128, 5
_TRAITS = ["compares", "MI estimator", "projector or predictor", "asymmetric", "negatives", "space for pairs"]


def measured_specs(specs: Sequence[MethodSpec]) -> list[MethodSpec]:
    for spec in specs:
        _traits(spec)
    return [replace(spec, changes=_SETTINGS | spec.changes) for spec in specs]


def memory_cells(sweep: Sweep, specs: Sequence[MethodSpec], sizes: Sequence[int]) -> list[Cell]:
    graphs = (Dataset(f"{size} random nodes", _random_graph(size)) for size in sizes)
    return replace(sweep, n_seeds=1, probed=False).cells(graphs, measured_specs(specs))


def comparison_rows(
    specs: Sequence[MethodSpec], sizes: Sequence[int], cells: Sequence[Cell]
) -> list[list[str]]:
    rows = [["method", *_TRAITS, *(f"MB at N = {size:,}" for size in sizes), "note"]]
    for at, spec in enumerate(specs):
        own = cells[at :: len(specs)]
        traits = [value if isinstance(value, str) else "yes" if value else "no" for value in _traits(spec)]
        notes = dict.fromkeys(note for cell in own for note in notes_on(cell))
        rows.append([spec.label, *traits, *map(_megabytes, own), "; ".join(notes)])
    return rows


def _traits(spec: MethodSpec) -> Traits:
    kind = METHODS.get(spec.name)
    if kind is None or not issubclass(kind, Trained):
        known = ", ".join(name for name, kind in METHODS.items() if issubclass(kind, Trained))
        raise InputError(f"{spec.name!r} has no row in the comparison. Use some of: {known}.")
    return traits_of(kind)


def _megabytes(cell: Cell) -> str:
    used = (cell.runs[0].gpu_bytes or cell.runs[0].fit_bytes) if cell.runs else None
    return "not run" if used is None else f"{used / 1e6:.0f}"


def _random_graph(n_nodes: int) -> Graph:
    rng = np.random.default_rng(0)
    ends = rng.integers(n_nodes, size=(2, n_nodes * _EDGES_PER_NODE))
    adjacency = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(n_nodes, n_nodes))
    return Graph.from_arrays(adjacency, rng.standard_normal((n_nodes, _FEATURES), np.float32))
