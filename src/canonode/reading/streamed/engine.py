"""DuckDB, kept to a memory limit and a folder, and away from the network."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from pathlib import Path

import pyarrow as pa

from canonode.files.allowance import require_room, room

_BATCH_ROWS = 2**17
LEAST_ROOM = 170 * 10**6


def query(sql: str, tables: Mapping[str, pa.Table], folder: Path) -> Generator[pa.RecordBatch, None, None]:
    """Run a query on Arrow tables, spilling into `folder`. A join builds its table from its right side."""
    import duckdb

    require_room(LEAST_ROOM, "Sorting the edges")
    memory = room() * 3 // 5  # DuckDB overshoots its limit, and the caller works on each batch meanwhile.
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": f"{memory}B",
        # Each thread needs buffers of its own.
        "threads": max(1, min(pa.cpu_count(), memory // 2**27)),
        "temp_directory": str(folder / "spill"),
        "preserve_insertion_order": False,
        "arrow_large_buffer_size": True,
        # It does not know the length of an Arrow table.
        "disabled_optimizers": "join_order,build_side_probe_side",
    }
    try:
        with duckdb.connect(config=settings) as engine:
            engine.execute("SET enable_progress_bar = false")
            for name, table in tables.items():
                engine.register(name, table)
            yield from engine.sql(sql).to_arrow_reader(_BATCH_ROWS)
    except (duckdb.OutOfMemoryException, duckdb.IOException, OSError) as error:
        reason = str(error).partition("\n")[0]
        is_memory = "Out of Memory" in reason and "offload" not in reason
        raise (MemoryError if is_memory else OSError)(reason) from error
