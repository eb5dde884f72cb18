"""GraphML and GEXF, parsed as a stream and without entities, which is how XML bombs expand."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn
from xml.parsers import expat

from canonode.errors import InputError
from canonode.files.limits import refusing_damage
from canonode.reading.formats.attributed import Element, parse_elements
from canonode.reading.parsed_graph import ParsedGraph
from canonode.tables.options import Options

_FORMATS = {"graphml": "GraphML", "gexf": "GEXF"}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_PARSERS: dict[str, Any] = {
    **dict.fromkeys(("int", "long", "integer", "short", "byte"), int),
    **dict.fromkeys(("float", "double", "bigdecimal"), float),
    "boolean": lambda text: _TRUTH[text.lower()],
}
_YED_SHAPES = ("nodegraphics", "edgegraphics")
_GEPHI_DRAWING = ("r", "g", "b", "x", "y", "size")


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


class _Document:
    def __init__(self, origin: str) -> None:
        self.origin, self.format = origin, ""
        # By domain and id, since GEXF numbers the attributes of nodes and of edges separately.
        self.keys: dict[tuple[str, str], _Key] = {}
        self.elements: dict[str, list[Element]] = {"node": [], "edge": []}
        self.changing: set[str] = set()
        self._open: list[tuple[str, Element]] = []
        self._key, self._domain, self._directed = _Key(""), "node", False
        self._text: list[str] | None = None
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = lambda text: (
            None if self._text is None else self._text.append(text)
        )
        self.parser.EntityDeclHandler = lambda name, *_: self._refuse(
            f"it declares the XML entity {name!r}, and the limit is none. Write the text out instead."
        )

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.origin}, line {self.parser.CurrentLineNumber}: {problem}")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag, get = name.rpartition(":")[2], attributes.get
        self.format = self.format or _FORMATS.get(tag, "")
        if not self.format:
            self._refuse(f"this is <{tag}>, not GraphML or GEXF. Save the graph as one of them, or as CSV.")
        if self._text is not None:
            return
        if tag in self.elements:
            ids = (get("id"),) if tag == "node" else (get("source"), get("target"))
            way = get("directed") or get("type" if self.format == "GEXF" else "directed")
            is_arc = way.lower() in ("true", "1", "directed") if way else self._directed
            element = Element(self.parser.CurrentLineNumber, ids, {}, is_arc)
            if self.format == "GEXF":
                own = ("label", "weight", "kind", "start", "end", "timestamp")
                element.data.update((key, attributes[key]) for key in own if get(key))
            self.elements[tag].append(element)
            self._open.append((tag, element))
        elif tag == "data":
            self._key, self._text = self._key_of(get("key", "")), []
        elif tag == "attvalue" and self._open:
            key, data = self._key_of(get("for") or get("id", "")), self._open[-1][1].data
            value = key.value(get("value", "").strip())
            if data.get(key.name, value) != value and attributes.keys() - {"for", "id", "value"}:
                self.changing.add(key.name)
            data[key.name] = value
        elif tag in ("key", "attribute"):
            code, domain = get("id", ""), get("for", "all") if tag == "key" else self._domain
            title = get("attr.name") or get("title") or get("yfiles.type") or code
            kind = get("attr.type") or get("type") or get("yfiles.type", "string")
            self._key = _Key(title, kind, domain)
            self.keys[domain if tag == "attribute" else "all", code] = self._key
        elif tag == "default":
            self._text = []
        elif tag == "attributes":
            self._domain = get("class", "node")
        elif tag == "graph" and (way := get("edgedefault") or get("defaultedgetype")):
            self._directed = way == "directed"
        elif tag == "hyperedge":
            self._refuse("a hyperedge joins more than two nodes. Replace it with plain edges.")

    def _key_of(self, code: str) -> _Key:
        own = self.keys.get((self._open[-1][0], code)) if self._open else None
        return own or self.keys.get(("all", code)) or self.keys.setdefault(("all", code), _Key(code))

    def _end(self, name: str) -> None:
        tag = name.rpartition(":")[2]
        if tag in ("data", "default") and self._text is not None:
            if self._key.name in _YED_SHAPES and self._open:
                texts = filter(None, map(str.strip, self._text))
                self._open[-1][1].data.setdefault("label", next(texts, None))
            value, self._text = self._key.value("".join(self._text).strip()), None
            if tag == "default":
                self._key.default = value
            elif self._open and self._open[-1][1].data.get(self._key.name) is None:
                self._open[-1][1].data[self._key.name] = value
        elif tag in self.elements and self._text is None:
            self._open.pop()


def read_xml(origin: str, data: bytes, options: Options) -> ParsedGraph:
    document = _Document(origin)
    with refusing_damage(origin, "truncated or not well-formed XML", "Write it again.", expat.ExpatError):
        document.parser.Parse(data.lstrip(), True)
    # NetworkX declares a key for each type that an attribute takes, so a name may come twice.
    declared: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    for key in document.keys.values():
        for tag, defaults in declared.items():
            if defaults.get(key.name) is None and key.domain in (tag, "all"):
                defaults[key.name] = key.default
    drawing = _YED_SHAPES + (*_GEPHI_DRAWING, "z") * (declared["node"].keys() >= set(_GEPHI_DRAWING))
    nodes, edges = document.elements.values()
    parsed = parse_elements(origin, document.format, nodes, edges, options, declared, drawing=drawing)
    for name in sorted(document.changing):
        parsed.note(f"{origin}: {name!r} changes over time; kept its last value.")
    return parsed
