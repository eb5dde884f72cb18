"""`read_graph` for inputs larger than memory. Only the ids, the labels and row numbers are held."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from canonode.graph.record import ArrowNodes
from canonode.reading.assembly import Assembly
from canonode.reading.formats.recognition import load, load_file
from canonode.reading.graph_reader import input_options, read_inputs
from canonode.reading.parsed_graph import ParsedGraph
from canonode.reading.streamed.sorted_edges import SortedEdges
from canonode.reading.streamed.spooling import peek, typed_batches, write_alike
from canonode.store.store_writing import columns_file, write_adjacency
from canonode.tables.frames import stored_table, table_from_arrow
from canonode.tables.options import Options
from canonode.tables.table import Sheet, Table
from canonode.tables.text.text_pieces import spool_text


def stream_graph(
    arguments: Mapping[str, Any], folder: Path, scratch: Path, batch_bytes: int, keep_columns: bool
) -> ArrowNodes:
    """Write the adjacency into a store's `folder`, and give the rest, which maps files in `scratch`."""
    copies: dict[Path, Table] = {}
    numbers = count()

    def spool(given: Any, options: Options, name: str, as_edges: bool) -> ParsedGraph | Table | Sheet:
        head = peek(given)
        if head is None or not head.streams:
            return load_file(given, options, name, as_edges)
        file = scratch / f"{'edges' if as_edges else 'nodes'}.{next(numbers)}.arrow"
        if head.kind is None:
            # Text takes several times its size while it is parsed.
            return spool_text(head.content, options, file, batch_bytes // 2)
        origin = head.content.origin
        arrow = write_alike(origin, file, typed_batches(head, batch_bytes))
        table = stored_table(origin, head.kind, arrow)
        if not as_edges and table.named and table.names == table_from_arrow(origin, head.kind, arrow).names:
            copies[file] = table
        return table

    edges = SortedEdges(scratch)
    assembly = Assembly(*read_inputs(arguments, partial(load, load_file=spool), edges.read_nodes))
    if edges.table is not None:
        counts = edges.write_adjacency(folder, assembly.rank)
        # Edge columns stay in the copy until the store is finished.
        if not input_options(arguments)[0].edge_columns:
            for file in scratch.glob("edges.*.arrow"):
                file.unlink()
    else:
        adjacency, counts = assembly.merged_in_memory()
        write_adjacency(folder, adjacency)
    for number, part in enumerate(assembly.parts):
        # A copy with the table's own columns, none of them unwanted, need not be written again.
        for file, table in copies.items():
            if keep_columns and part.kept and not part.ignored and table is part.table:
                # Windows renames no mapped file. Where there are no links, it is written after all.
                with suppress(OSError):
                    columns_file(folder, number).hardlink_to(file)
    return assembly.nodes(counts, edges.spool)
