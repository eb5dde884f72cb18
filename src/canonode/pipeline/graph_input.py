"""The graph that a call was given: a store, a `Graph`, or whatever `read_graph` takes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from canonode.errors import InputError
from canonode.files.limits import blaming_memory
from canonode.files.part_files import with_parts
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

    @property
    def files(self) -> list[str | os.PathLike[str]]:
        """What no output may replace."""
        given = [self.edges, *node_inputs(self.arguments), *(own_files(self.edges) if self.is_store else ())]
        given += [file for _, file in table_files(self.edges)] if self.is_database else []
        return with_parts(given)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.arguments)

    def read(self) -> Graph:
        with blaming_memory("the graph"):
            return self.edges if isinstance(self.edges, Graph) else graph_from(self.arguments)
