"""Putting the report together as one HTML file."""

from __future__ import annotations

import hashlib
import os
from base64 import b64encode
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from canonode._version import __version__
from canonode.errors import InputError
from canonode.features import describe_columns
from canonode.files.atomic import atomic_output, check_output
from canonode.graph.record import Graph
from canonode.methods.base import Embedder, own_torch_modes
from canonode.methods.introspection import device_of, method_name
from canonode.reading.graph_reader import as_graph
from canonode.report.curves import learning_curve, spectrum_curve
from canonode.report.label_scores import score_labels
from canonode.report.map_data import map_data
from canonode.report.names import label_column
from canonode.report.opinion import form_opinion
from canonode.report.provenance import describe_inputs
from canonode.report.subject import Subject
from canonode.scale.memory_plan import Budget
from canonode.wording import counted

_STYLES = ("page.css", "map.css")
# They share one scope, and each may use those before it.
_SCRIPTS = ("nodes.js", "drawing.js", "legend.js", "choice.js", "gestures.js", "search.js")


def write_report(path: str | os.PathLike[str], model: Embedder, graph: Graph) -> None:
    """Write one HTML file on a fitted model's vectors of a graph: the verdict, a map and the scores.

    For the verdict, a copy of the model is fitted once more without some of the edges.

    Args:
        path: The file to write.
        model: A fitted `Embedder`.
        graph: The graph to report on. If it has labels, they are scored too.

    Examples:
        >>> cn.write_report("shop.html", model, graph)
    """
    if not isinstance(model, Embedder):
        raise InputError(
            f"model is a {type(model).__name__}. Give a fitted estimator, such as canonode.load(path) or "
            "canonode.make_model().fit(graph)."
        )
    check_output(path)
    graph = as_graph(graph)
    write_page(path, Subject.of(model, graph, model.transform(graph), Budget.of(None)))


def write_page(path: str | os.PathLike[str], subject: Subject) -> str:
    """Write the report, and give the sentence at its top."""
    with own_torch_modes(device_of(subject.model)):
        content = _content(subject)
    style = "\n".join(map(_asset, _STYLES))
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    # Only the page's own style and script may run, and nothing may be fetched or sent.
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    environment = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = environment.get_template("page.html").render(
        content, style=style, script=script, policy=policy, version=__version__
    )
    with atomic_output(path) as temporary:
        temporary.write_bytes(page.encode(errors="backslashreplace"))
    return str(content["opinion"].summary or content["opinion"].headline)


def _content(subject: Subject) -> dict[str, Any]:
    source, dimensions = subject.source, counted(subject.vectors.shape[1], "dimension")
    labels = score_labels(subject)
    opinion = form_opinion(subject, None if labels is None else labels.use)
    data = map_data(subject, has_numeric_label=labels is not None and labels.is_numeric)
    sampling = (
        f"The map, its search and the spectrum use a sample of {len(subject.rows):,} of the "
        f"{source.n_nodes:,} nodes, so the nearest nodes and the clusters differ from those of canonode "
        "similar and canonode clusters."
    )
    return {
        "facts": [
            counted(source.n_nodes, "node"),
            counted(source.n_edges, "edge"),
            dimensions,
            f"method {method_name(subject.model)}",
        ],
        "opinion": opinion,
        "data": data,
        "sampling": sampling * subject.is_sampled,
        "prompt": "Search by id" if data["names"] is None else "Search by name or id",
        "inputs": describe_inputs(subject),
        "columns": describe_columns(subject.shown),
        "curves": list(filter(None, [learning_curve(subject.model), spectrum_curve(subject.vectors)])),
        "labels": labels,
        "label_column": label_column(source.sources),
    }


def _asset(name: str) -> str:
    return (files("canonode.report") / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
