"""How a graph is fitted into the memory and the disk that there are."""

from __future__ import annotations

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from canonode.errors import InputError
from canonode.features.costs import matrix_bytes
from canonode.files.allowance import in_use, too_little
from canonode.files.resources import available_memory, shown_size
from canonode.graph.record import Graph, listed_edges
from canonode.scale.blocks import BlockLayout
from canonode.scale.distributed.launch import ranks_on_this_machine
from canonode.store.stored_graph import Store
from canonode.tables.options import option

# Python and the libraries, before any data.
BASELINE_BYTES = 400_000_000
# The part of it that they have taken by the time of a plan.
_TAKEN_BYTES = 300_000_000
_SAFE_SHARE = 0.85
# A message between ranks, and the output's buffers.
_BUFFER_BYTES = 100_000_000
# A block's edges.
_BYTES_A_WORKER = 20_000_000
# The degrees and the factors made from them; with several ranks, also the tables of the halo.
_BYTES_A_ROW = 16
_BYTES_A_HALO_ROW = 24
# A model without features keeps each node's id.
_BYTES_AN_ID = 16
_BLOCK_ROWS = {"cpu": (8192, 4096, 1024, 256), "cuda": (65536, 8192, 512)}
_CACHE_LINE_COLUMNS = 16
_NARROWEST_PANEL = 4
_LOWER_THE_WIDTH = "lower --dim (n_components= in Python)"


class Size(NamedTuple):
    """`n_features` is 0 for a graph without features."""

    n_nodes: int
    n_edges: int
    n_features: int
    feature_bytes: int
    has_listed_edges: bool = False

    @classmethod
    def of(cls, graph: Store | Graph) -> Size:
        """A `Graph`'s columns count among the bytes of its features."""
        size = matrix_bytes(matrix := graph.features)
        if isinstance(graph, Graph) and graph.columns is not None:
            size += graph.columns.nbytes
        width = 0 if matrix is None else matrix.shape[1]
        return cls(graph.n_nodes, graph.n_edges, width, int(size), listed_edges(graph) is not None)


class Needs(NamedTuple):
    """What a method asks of a plan in row blocks.

    Attributes:
        propagated: The width of the widest matrix that is propagated.
        kept: The most columns that are kept at one time.
        in_a_block: The most columns that the work on one block has at one time.
        output: The width of the vectors.
        fixed_bytes: Memory that blocks do not divide.
        stored: The columns that the model keeps for each node, even of a graph with features.
    """

    propagated: int
    kept: int
    in_a_block: int
    output: int
    fixed_bytes: int
    stored: int = 0


class Budget(NamedTuple):
    """The memory of one process, apart from page cache. `held` is what is taken beyond the baseline."""

    size: int
    is_given: bool
    held: int = 0

    @classmethod
    def of(cls, given: int | None) -> Budget:
        if given is not None:
            return cls(given, True)
        free = available_memory() / ranks_on_this_machine()
        # The libraries are loaded by now.
        return cls(BASELINE_BYTES + int(_SAFE_SHARE * free), False)

    def now(self) -> Budget:
        """With what reading has left in memory, be it the graph or what the allocators keep."""
        return self._replace(held=max(in_use() - _TAKEN_BYTES, 0))

    @property
    def spare(self) -> int:
        return self.size - BASELINE_BYTES - self.held

    def __str__(self) -> str:
        return f"the {shown_size(self.size)} " + ("allowed" if self.is_given else "available")

    def require(self, size: float, work: str, remedy: str) -> None:
        if size + self.held > self.size:
            raise too_little(size + self.held, self.size, self.is_given, work, remedy)


@dataclass(frozen=True)
class MemoryPlan:
    """`scratch_bytes` is the disk that all ranks take together."""

    layout: BlockLayout
    scratch_bytes: int

    @classmethod
    def choose(
        cls, size: Size, needs: Needs, budget: Budget, n_ranks: int, device: torch.device, *, durable: bool
    ) -> MemoryPlan:
        """The widest panels that fit, since they propagate fastest. If `durable`, none stays in memory."""
        n_own = -(-size.n_nodes // n_ranks)
        n_local = min(size.n_nodes, n_own + 2 * size.n_edges // n_ranks)
        fixed = BASELINE_BYTES + _BUFFER_BYTES + needs.fixed_bytes + _BYTES_A_ROW * n_own
        fixed += size.n_nodes * (_BYTES_A_HALO_ROW * (n_ranks > 1) + _BYTES_AN_ID * (not size.n_features))
        # Each step of propagation reads one panel and writes another.
        column = 2 * 4 * n_local
        # A worker also holds two finished blocks and sums that wait their turn.
        row = 4 * (needs.in_a_block + 2 * needs.output) + 3 * size.feature_bytes // size.n_nodes
        for_blocks, options = (budget.size - budget.held - fixed) / 4, _BLOCK_ROWS[device.type]
        block_rows = next((n for n in options if n * row <= for_blocks), options[-1])
        worker = min(block_rows, n_own) * row + needs.fixed_bytes // 3 + _BYTES_A_WORKER
        most_workers = torch.get_num_threads() if device.type == "cpu" else 1
        n_workers = max(min(int(for_blocks // worker), most_workers), 1)
        fixed += n_workers * worker
        budget.require(
            fixed + column * _NARROWEST_PANEL * (device.type == "cpu"),
            f"Embedding {size.n_nodes:,} nodes in row blocks",
            _LOWER_THE_WIDTH,
        )
        free = budget.size - budget.held - fixed
        if device.type == "cuda":
            on_device = int(_SAFE_SHARE * torch.cuda.mem_get_info(device)[0]) - (fixed - BASELINE_BYTES)
            if on_device < column * _NARROWEST_PANEL:
                lack = shown_size(column * _NARROWEST_PANEL - on_device)
                raise InputError(
                    f"Embedding {size.n_nodes:,} nodes needs {lack} more memory than {device} has free. "
                    f"Pass {option('device', 'cpu')}."
                )
            width = _panel_width(needs.propagated, on_device // column)
        else:
            width = _panel_width(needs.propagated, free // column)
            free -= width * column
        room = 0 if durable else free
        # A panel that does not fit whole goes to disk, and a checkpoint drops each one a step late.
        kept = 4 * n_own * (needs.kept + needs.output * (n_ranks > 1) + needs.propagated * durable)
        spilled = 0 if kept <= room else kept - max(room - 4 * n_own * width, 0)
        return cls(
            BlockLayout(block_rows, width, room, n_workers, is_ample=room > 2 * kept + 2 * width * column),
            n_ranks * spilled + 8 * size.n_edges * (n_ranks > 1),
        )


def require_disk(*demands: tuple[Path, float, str]) -> None:
    """Each demand is an existing folder, a size and its purpose. Those on one disk add up."""
    sizes = Counter[int]()
    for folder, size, _ in demands:
        sizes[folder.stat().st_dev] += int(size)
    for folder, *_ in demands:
        disk, free = folder.stat().st_dev, shutil.disk_usage(folder).free
        if sizes[disk] > free:
            parts = [f"{shown_size(n)} for {use}" for at, n, use in demands if n and at.stat().st_dev == disk]
            raise InputError(
                f"The disk of {folder} has {shown_size(free)} free, but this needs {' and '.join(parts)}. "
                f"Make room, {_LOWER_THE_WIDTH}, or put the output, the scratch or the checkpoint on another "
                "disk."
            )


def _panel_width(needed: int, most: int) -> int:
    """Whole cache lines, and no wider than it takes for the fewest panels."""
    if most >= needed:
        return needed
    unit = _CACHE_LINE_COLUMNS if most >= _CACHE_LINE_COLUMNS else _NARROWEST_PANEL
    n_panels = -(-needed // (most // unit * unit))
    return -(-needed // (n_panels * unit)) * unit
