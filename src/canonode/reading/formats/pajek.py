"""Pajek networks. NetworkX's reader misreads lists, matrices, a second section and repeated labels."""

from __future__ import annotations

import re
from typing import Any

from canonode.errors import InputError
from canonode.files.limits import check_claimed_nodes
from canonode.reading.formats.attributed import Element, parse_elements
from canonode.reading.parsed_graph import ParsedGraph, side_column
from canonode.tables.options import Options
from canonode.wording import shown

_CELL = re.compile(r'"((?:\\"(?=.*")|[^"])*)"|(\S+)')
_NUMBER = re.compile(r"[-+]?([.,]?\d|inf$|nan$)", re.IGNORECASE)
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_DRAWING = ("x", "y", "z", "ic", "bc", "bw", "lc", "la", "lr", "lphi", "fos", "s_size", "x_fact", "y_fact")
_EDGE_SECTIONS = ("*edges", "*arcs", "*links", "*edgeslist", "*arcslist", "*matrix")


def read_pajek(origin: str, data: bytes, options: Options) -> ParsedGraph:
    nodes: dict[int, Element] = {}
    edges: list[Element] = []
    relation: dict[str, str] = {}
    section, n_nodes, n_first, n_cells, n_due = "", 0, 0, 0, 0

    def vertex(cell: str | int) -> int:
        if not str(cell).isdecimal() or not 1 <= int(cell) <= n_nodes:
            raise ValueError(f"{shown(cell)} is not a vertex number from 1 to {n_nodes:,}")
        return int(cell)

    def link(source: str | int, target: str | int, values: dict[str, Any]) -> None:
        ends = vertex(source), vertex(target)
        edges.append(Element(line, ends, relation | values, not section.startswith("*edges")))

    try:
        for line, text in enumerate(data.decode().split("\n"), start=1):
            cells = [quoted or bare for quoted, bare in _CELL.findall(text)]
            if not cells or text.lstrip().startswith(("%", "#")) or cells[0].lower() == "*network":
                continue
            if cells[0].startswith("*"):
                section = cells[0].lower().partition(":")[0]
                relation = {"relation": cells[-1].lstrip(":")} if ":" in text else {}
                if section == "*vertices" and not n_nodes:
                    n_nodes, n_first = map(int, [*cells[1:], "0", "0"][:2])
                    check_claimed_nodes(origin, n_nodes, data.count(b"\n"))
                    n_first = n_first and vertex(n_first) % n_nodes
                elif section not in _EDGE_SECTIONS:
                    raise ValueError(f"the section {cells[0]} is not part of a single network")
                n_due += (n_first or n_nodes) * (n_nodes - n_first) * (section == "*matrix")
                start = n_cells
            elif section == "*vertices":
                if vertex(cells[0]) in nodes:
                    raise ValueError(f"the vertex {cells[0]} is listed twice")
                values = {"label": (cells[1:] or cells)[0], **_values(cells[2:], ("x", "y", "z"))}
                nodes[int(cells[0])] = Element(line, (int(cells[0]),), values)
            elif section == "*matrix":
                for place, cell in enumerate(cells, start=n_cells - start):
                    row, column = divmod(place, n_nodes - n_first)
                    if float(cell):
                        link(row + 1, n_first + column + 1, {"weight": cell})
                n_cells += len(cells)
            elif section.endswith("list"):
                for other in cells[1:]:
                    link(cells[0], other, {})
            else:
                link(cells[0], [*cells, ""][1], _values(cells[2:], ("weight",)))
        if n_cells != n_due:
            raise ValueError(f"*Matrix has {n_cells:,} entries, but needs {n_due:,}")
    except InputError:
        raise
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"{origin}, line {line}: {error}. Correct it, or save the network alone.") from error
    everyone = [
        nodes.get(n) or Element(1, (n,), {"label": str(n)} if nodes else {}) for n in range(1, n_nodes + 1)
    ]
    parsed = parse_elements(origin, "Pajek", everyone, edges, options, drawing=_DRAWING, names=("label",))
    if n_first:
        parsed.end_names = ("row", "column")
        parsed.update_nodes(sides=side_column(parsed.end_names, (n_first, n_nodes - n_first)))
    return parsed


def _values(cells: list[str], leading: tuple[str, ...]) -> dict[str, str]:
    """A line goes on with numbers, perhaps a shape, and pairs of a name and a value."""
    count = next((i for i, cell in enumerate(cells) if not _NUMBER.match(cell)), len(cells))
    pairs = cells[count + (count < len(cells) and cells[count].lower() in _SHAPES) :]
    return dict([*zip(pairs[::2], pairs[1::2], strict=False), *zip(leading, cells[:count], strict=False)])
