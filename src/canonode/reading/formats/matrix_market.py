"""Matrix Market files. Nodes keep the file's numbers, which count from 1."""

from __future__ import annotations

import io
import re

from canonode.errors import InputError
from canonode.files.limits import check_claimed_nodes
from canonode.reading.parsed_graph import ParsedGraph, parse_matrix
from canonode.tables.options import Options

_HEAD = (
    rb"\s*%%?MatrixMarket[ \t]+(.*)\n(?:[ \t]*(?:%.*)?\n)*"
    rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})(?:[ \t]+(\d{1,30}))?"
)


def read_matrix_market(origin: str, data: bytes, options: Options) -> ParsedGraph:
    from scipy.io import mmread

    head = re.match(_HEAD, data, re.IGNORECASE)
    if head is None:
        raise InputError(
            f"{origin} does not start with a %%MatrixMarket line and the matrix's size. Add them, or if it "
            "is a plain list of edges, end its name with .txt."
        )
    n_rows, n_columns = int(head[2]), int(head[3])
    is_symmetric = b"general" not in head[1].lower()
    claimed = int(head[4]) if head[4] else n_rows * n_columns // (2 if is_symmetric else 1)
    n_lines = data.count(b"\n", head.end())
    if claimed > n_lines:
        raise InputError(
            f"{origin} claims {claimed:,} entries, past the limit of the {n_lines:,} lines that it has. It "
            "is truncated or its size line is wrong: copy or write it again."
        )
    check_claimed_nodes(origin, max(n_rows, n_columns), claimed)
    body = data[head.end(1) :]
    if b"%" in data[head.end() :]:
        body = re.sub(rb"(?m)^[ \t]*%.*", b"", body)
    try:
        matrix = mmread(io.BytesIO(b"%%MatrixMarket " + head[1].lower() + body + b"\n"))
    except (OverflowError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{origin} is not valid Matrix Market ({error}). Correct it or write it again."
        ) from error
    parsed = parse_matrix(origin, "Matrix Market, nodes numbered from 1", matrix, options, first_id=1)
    parsed.numbered_from_one = not options.bipartite
    return parsed
