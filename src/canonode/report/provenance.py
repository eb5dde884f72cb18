"""The lines on what was read, and on the model."""

from __future__ import annotations

from collections import Counter

import numpy as np

from canonode.graph.record import listed_edges
from canonode.methods.base import Embedder
from canonode.methods.introspection import fitted_parameters, method_name
from canonode.report.names import label_column
from canonode.report.parts import degrees_of
from canonode.report.subject import Subject
from canonode.wording import counted, listed


def describe_inputs(subject: Subject) -> dict[str, list[str]]:
    source, model = subject.source, subject.model
    degrees = degrees_of(subject.source)
    isolated = int(np.count_nonzero(degrees == 0))
    edges = listed_edges(source)
    graph = [
        f"{counted(source.n_nodes, 'node')} and {counted(source.n_edges, 'edge')}"
        + (", treated as undirected" if edges is None or not edges.directed else ", with a direction"),
        f"{degrees.min():,} to {degrees.max():,} links a node, median {np.median(degrees):,g}"
        + f"; {counted(isolated, 'node')} without any" * bool(isolated),
    ]
    if subject.shown.sides is not None:
        sides = Counter(subject.shown.sides.tolist())
        *others, last = map(str, sides)
        if others:
            graph.append(
                f"{'Two' if len(sides) == 2 else len(sides)} kinds of node: {', '.join(others)} and {last}"
            )
    n_labelled = 0 if source.labels is None else int(np.count_nonzero(source.labels >= 0))
    known = f"The column {column}, known" if (column := label_column(source.sources)) else "Known"
    unused = [f"The model does not read {listed(subject.unused)}, so no score here uses that."]
    return {
        "Inputs": list(source.sources),
        "Graph": graph,
        "Label": [f"{known} for {counted(n_labelled, 'node')}, and never shown to the model"]
        * bool(n_labelled),
        "Notes": [*source.notes, *model.notes_, *unused * bool(subject.unused)],
        "Model": [_settings(model), model.summary_],
    }


def _settings(model: Embedder) -> str:
    defaults = type(model)().get_params(deep=False)
    changed = [
        f"{name}={value if isinstance(value, str | int | float) else type(value).__name__}"
        for name, value in fitted_parameters(model).items()
        if name != "device" and value is not None and value != defaults[name]
    ]
    return method_name(model) + f" with {', '.join(changed)}" * bool(changed)
