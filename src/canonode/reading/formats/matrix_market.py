"""Matrix Market files. Nodes keep the file's numbers, which count from 1."""

from __future__ import annotations

import io
import re

from canonode.errors import InputError
from canonode.files.limits import check_claimed_nodes, refusing_damage
from canonode.graph.arrays import summed
from canonode.reading.parsed_graph import ParsedGraph, parse_matrix
from canonode.tables.options import Options
from canonode.wording import shown

_HEAD = (
    rb"\s*%%?MatrixMarket[ \t]+(.*)\n(?:[ \t]*(?:%.*)?\n)*"
    rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})(?:[ \t]+(\d{1,30}))?"
)
_ENTRY = re.compile(rb"(?m)^[ \t]*\d")


def read_matrix_market(origin: str, data: bytes, options: Options) -> ParsedGraph:
    from scipy.io import mmread

    bare = re.match(rb"(?:\s*%.*)*+\s*\d+[ \t]+\d+[ \t]+(\d{1,30})\s*\n\s*\d+[ \t]+\d+([ \t]+\S)?", data)
    if bare and b"matrixmarket" not in bare[0].lower() and len(_ENTRY.findall(data)) == int(bare[1]) + 1:
        field = b"real" if bare[2] else b"pattern"
        data = b"%%MatrixMarket matrix coordinate " + field + b" general\n" + data
    head = re.match(_HEAD, data, re.IGNORECASE)
    if head is None:
        raise InputError(
            f"{origin} does not start with a %%MatrixMarket line and the matrix's size. Add them, or if it "
            "is a plain list of edges, end its name with .txt."
        )
    n_rows, n_columns = int(head[2]), int(head[3])
    # SciPy drops what follows the part of a number that it expects, so 0.5 would be the integer 0.
    banner = re.sub(rb"(unsigned-)?integer", b"real", head[1].lower())
    dense = n_rows * n_columns if b"general" in banner else n_rows * (n_columns - 1) // 2
    claimed = int(head[4] or dense)
    n_lines = data.count(b"\n", head.end())
    if claimed > n_lines:
        raise InputError(
            f"{origin} claims {claimed:,} entries, past the limit of the {n_lines:,} lines that it has. It "
            "is truncated or its size line is wrong: copy or write it again."
        )
    check_claimed_nodes(origin, max(n_rows, n_columns), claimed)
    body = data[head.start(2) :]
    body = (re.sub(rb"%.*", b"", body) if b"%" in body else body).translate(bytes.maketrans(b"dD", b"ee"))
    if stray := body.translate(None, b"0123456789+-.eEnNaAiIfF \t\r\n")[:1]:
        line = data.count(b"\n", 0, head.start(2)) + body.count(b"\n", 0, body.index(stray)) + 1
        text = data.split(b"\n", line)[line - 1].decode()
        raise InputError(f"{origin}, line {line}: {shown(text)} holds more than plain numbers. Correct it.")
    with refusing_damage(origin, "not valid Matrix Market", "Correct it or write it again.", OverflowError):
        matrix = mmread(io.BytesIO(b"%%MatrixMarket " + banner + b"\n" + body + b"\n"))
    # A pattern has no values to add up, and a symmetric file may list both halves.
    matrix = summed(matrix) if b"general" in banner and b"pattern" not in banner else matrix
    parsed = parse_matrix(origin, "Matrix Market, nodes numbered from 1", matrix, options, first_id=1)
    parsed.numbered_from_one = not options.bipartite
    return parsed
