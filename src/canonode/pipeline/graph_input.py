"""The graph that a call was given: a store, a `Graph`, or whatever `read_graph` takes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from canonode.errors import InputError
from canonode.files.limits import blaming_memory
from canonode.files.part_files import with_parts
from canonode.files.unpacking import STANDARD_INPUT
from canonode.graph.record import Graph
from canonode.pipeline.estimating import Estimate, estimate
from canonode.reading.database.catalogue import is_database, table_files
from canonode.reading.graph_reader import (
    READING_OPTIONS,
    graph_from,
    node_inputs,
    refuse_reading_options,
)
from canonode.store.stored_graph import is_store, own_files
from canonode.tables.remembered import Remembered


class GraphInput:
    """`arguments` are those of `read_graph`. A fitted model's `reading` serves where they are silent."""

    def __init__(self, arguments: Mapping[str, Any], reading: Remembered | None = None) -> None:
        for name in arguments:
            if name not in READING_OPTIONS:
                raise InputError(f"There is no option {name!r}. Reading takes: {', '.join(READING_OPTIONS)}.")
        # They are read twice: for the estimate, and then in earnest.
        self.arguments: dict[str, Any] = {
            name: list(value) if isinstance(value, Iterator) and name != "edges" else value
            for name, value in arguments.items()
        }
        self.edges = arguments["edges"]
        self.is_store, self.is_database = is_store(self.edges), is_database(self.edges)
        if self.is_store:
            refuse_reading_options(self.arguments)
        given = [name for name, value in arguments.items() if name != "edges" and value is not None]
        if isinstance(self.edges, Graph) and given:
            raise InputError(f"A Graph has been read already. Drop {given[0]}=, or give it to read_graph.")
        if reading is not None and not self.is_store:
            self.arguments["remembered"] = reading
        self._estimate: Estimate | None = None
        self._put_back: Graph | None = None

    @property
    def files(self) -> list[str | os.PathLike[str]]:
        """What no output may replace."""
        given = [self.edges, *node_inputs(self.arguments), *(own_files(self.edges) if self.is_store else ())]
        given += [file for _, file in table_files(self.edges)] if self.is_database else []
        return with_parts(given)

    @property
    def can_stream(self) -> bool:
        return not (self.is_store or self.is_database or isinstance(self.edges, Graph))

    @property
    def can_start_again(self) -> bool:
        """Whether it can stream after an attempt to read it whole."""
        is_pipe = any(file == STANDARD_INPUT or Path(file).is_fifo() for file in self.files)
        return self.can_stream and not (is_pipe or isinstance(self.edges, Iterator))

    @property
    def is_read(self) -> bool:
        return self._put_back is not None or isinstance(self.edges, Graph)

    def estimate(self, memory: int) -> Estimate:
        self._estimate = self._estimate or estimate(self.arguments, memory)
        return self._estimate

    def read(self) -> Graph:
        graph, self._put_back = self._put_back, None
        with blaming_memory("the graph"):
            return graph or (self.edges if isinstance(self.edges, Graph) else graph_from(self.arguments))

    def put_back(self, graph: Graph) -> None:
        """The next `read` takes it over, and the estimate now has its counts."""
        self._put_back, self._estimate = graph, estimate({"edges": graph}, 0)
