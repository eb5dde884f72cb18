"""GraphML, parsed as a stream and without entities, which is how XML bombs expand."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from canonode.errors import InputError
from canonode.files.limits import MAX_COLUMNS, check_count
from canonode.reading.formats.attributed import parse_lists
from canonode.reading.parsed_graph import ParsedGraph
from canonode.tables.cells import column_of
from canonode.tables.options import Options
from canonode.tables.table import Table
from canonode.tables.text.decoding import decode

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_PARSERS: dict[str, Any] = {
    **dict.fromkeys(("int", "long", "integer"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": lambda text: _TRUTH[text.lower()],
}


@dataclass
class _Key:
    name: str
    kind: str = "string"
    domain: str = "all"
    default: Any = None

    def value(self, text: str) -> Any:
        with suppress(KeyError, ValueError):
            return _PARSERS[self.kind](text)
        return text or None


@dataclass
class _Element:
    line: int
    ids: tuple[str | None, ...]
    data: dict[str, Any] = field(default_factory=dict)


class _Document:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.keys: dict[str, _Key] = {}
        self.elements: dict[str, list[_Element]] = {"node": [], "edge": []}
        self.directed = False
        self._open: list[_Element] = []
        self._key = ""
        self._text: list[str] | None = None
        self._has_root = False
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._characters
        self.parser.EntityDeclHandler = self._refuse_entity

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.origin}, line {self.parser.CurrentLineNumber}: {problem}")

    def _refuse_entity(self, name: str, *_: object) -> None:
        self._refuse(
            f"it declares the XML entity {name!r}, and the limit is none. Write the text out instead."
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if not self._has_root and tag != "graphml":
            self._refuse(f"this is <{tag}>, not GraphML. Save the graph as GraphML or CSV.")
        self._has_root = True
        if self._text is not None:
            return
        if tag == "key":
            self._key = attributes.get("id", "")
            title = attributes.get("attr.name") or attributes.get("yfiles.type") or self._key
            self.keys[self._key] = _Key(
                title, attributes.get("attr.type", "string"), attributes.get("for", "all")
            )
        elif tag in self.elements:
            names = ("id",) if tag == "node" else ("source", "target")
            element = _Element(self.parser.CurrentLineNumber, tuple(attributes.get(name) for name in names))
            self.elements[tag].append(element)
            self._open.append(element)
        elif tag in ("data", "default"):
            self._key, self._text = attributes.get("key", self._key), []
        elif tag == "hyperedge":
            self._refuse("a hyperedge joins more than two nodes. Replace it with plain edges.")
        self.directed |= attributes.get("edgedefault") == "directed" or attributes.get("directed") == "true"

    def _characters(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)

    def _end(self, name: str) -> None:
        tag = name.rpartition(":")[2]
        if tag in ("data", "default") and self._text is not None:
            key = self.keys.setdefault(self._key, _Key(self._key))
            value, self._text = key.value("".join(self._text).strip()), None
            if tag == "default":
                key.default = value
            elif self._open:
                self._open[-1].data[self._key] = value
        elif tag in self.elements and self._text is None:
            self._open.pop()

    def table(self, tag: str, id_names: list[str]) -> Table:
        elements = self.elements[tag]
        used = {code for element in elements for code in element.data}
        used |= {
            code for code, key in self.keys.items() if key.default is not None and key.domain in (tag, "all")
        }
        check_count(self.origin, len(used), MAX_COLUMNS, "keys")
        # NetworkX declares a key for each type that an attribute takes.
        by_name: dict[str, list[str]] = {}
        for code in filter(used.__contains__, self.keys):
            by_name.setdefault(self.keys[code].name, []).append(code)
        columns = [column_of(element.ids[i] for element in elements) for i in range(len(id_names))]
        for codes in by_name.values():
            default = self.keys[codes[0]].default
            columns.append(
                column_of(next((e.data[c] for c in codes if c in e.data), default) for e in elements)
            )
        return Table(
            origin=self.origin,
            description="GraphML",
            names=[*id_names, *by_name],
            columns=columns,
            place=lambda row: f"line {elements[row].line}",
        )


def read_graphml(origin: str, data: bytes, options: Options) -> ParsedGraph:
    # XML may declare any encoding, and the detector heeds that where the bytes bear it out.
    data, encoding = decode(origin, data, options.encoding, candidates=None)
    document = _Document(origin)
    try:
        document.parser.Parse(data.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(
            f"{origin} is truncated or not well-formed XML ({error}). Write it again."
        ) from error
    nodes, edges = document.table("node", ["<node id>"]), document.table("edge", ["<source>", "<target>"])
    edges.notes += encoding.notes(origin)
    return parse_lists(nodes, edges, options, document.directed)
