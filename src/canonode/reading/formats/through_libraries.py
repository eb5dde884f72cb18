"""Formats that an optional library reads: GML by NetworkX, and .h5ad by anndata."""

from __future__ import annotations

import io
import re
from typing import Any

from canonode.errors import InputError, MissingExtraError
from canonode.files.limits import check_expansion, refusing_damage
from canonode.reading.formats.objects import from_anndata, from_networkx
from canonode.reading.parsed_graph import ParsedGraph
from canonode.tables.options import Options

_FAULTS = (AttributeError, LookupError, TypeError)
# NetworkX fails on parallel edges that are not announced or share a key, on Gephi's unquoted name, and on
# 1e-05, NaN and texts of several lines. Each pattern has what replaces its match.
_GML_REPAIRS = {
    r'"[^"]*"': "{}",
    r"#.*|\bCreator\s+Gephi\b": "",
    r"\bgraph\s*\[": "{} multigraph 1 ",
    r"\bkey\b": "Key",
    r"(?<=\s)[-+]?\d+(?=[eE][-+]?\d)": "{}.0",
    r"\bNaN\b": "NAN",
    r"\bInf\b": "INF",
}
_GML_TOKEN = re.compile("|".join(f"({pattern})" for pattern in _GML_REPAIRS))


def read_gml(origin: str, data: bytes, options: Options) -> ParsedGraph:
    try:
        import networkx as nx
    except ImportError as error:
        raise MissingExtraError(f"Reading {origin}, which is GML,", "networkx") from error
    with refusing_damage(origin, "truncated or not valid GML", "Write it again.", nx.NetworkXError, *_FAULTS):
        graph = nx.parse_gml(_GML_TOKEN.sub(_respelled, data.decode()).split("\n"), label=None)
    drawing = ("graphics", "LabelGraphics")
    return from_networkx(graph, options, origin, "GML", drawing=drawing, names=("label", "name"))


def _respelled(token: re.Match[str]) -> str:
    return list(_GML_REPAIRS.values())[token.groups().index(token[0])].format(token[0].replace("\n", " "))


def read_h5ad(origin: str, data: bytes, options: Options) -> ParsedGraph:
    try:
        import anndata
        import h5py
    except ImportError as error:
        raise MissingExtraError(f"Reading {origin} as AnnData", "anndata") from error
    parts: list[Any] = []
    with refusing_damage(origin, "truncated, damaged or not AnnData", "Save it with write_h5ad.", *_FAULTS):
        with h5py.File(io.BytesIO(data)) as file:
            file.visititems(lambda _, part: parts.append(part) if isinstance(part, h5py.Dataset) else None)
            if "obs" not in file or any(part.external or part.is_virtual for part in parts):
                raise InputError(f"{origin} is HDF5, but not AnnData in one file. Save it with write_h5ad.")
            check_expansion(origin, len(data), sum(part.nbytes for part in parts if part.shape))
        annotated = anndata.read_h5ad(io.BytesIO(data))
    return from_anndata(annotated, options, origin)
