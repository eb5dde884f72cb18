"""A graph worked through in blocks of rows, by one process or several."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from canonode.graph.edges import Entries
from canonode.graph.record import Matrix
from canonode.kernels.algebra import covariance
from canonode.kernels.memory import keep_temporaries_mapped
from canonode.kernels.smoothing import Operator
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.distributed.ranks import Ranks
from canonode.scale.distributed.shared_panels import SharedPanels
from canonode.scale.edge_share import EdgeShare
from canonode.scale.panels import Form, Kept, MemoryPanel, Panel, Shelf, column_runs, new_panel_rows, spooled
from canonode.scale.space import RowMatrix, Space
from canonode.scale.workers import in_parallel
from canonode.store.stored_graph import Store

_ZEROS_AT_ONCE = 2**20


class BlockLayout(NamedTuple):
    """`room` is the bytes of panels that may stay in memory. Each worker has one block at a time.

    Where memory `is_ample`, that of dead panels waits for the next ones, which saves its page faults.
    """

    block_rows: int
    panel_width: int
    room: int
    n_workers: int = 1
    is_ample: bool = False


class BlockSpace(Space):
    """Row-wise work runs block by block when its result is needed.

    Propagation reads rows at random, but treats each column alone. So it takes one panel of columns
    into memory at a time, and streams the edges past it.
    """

    def __init__(
        self,
        store: Store,
        weight_unit: float,
        layout: BlockLayout,
        ranks: Ranks,
        folder: Path,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.n_nodes, self.n_edges, self.device = store.n_nodes, store.n_edges, ranks.device
        self.bounds = ranks.shares(store.starts)
        self._store, self._ranks, self._layout, self._folder = store, ranks, layout, folder
        self.starts, self.neighbours = store.starts, store.neighbours
        self.edges = EdgeShare(store, weight_unit, ranks, self.bounds, folder)
        self.rows, self._shared = self.edges.rows, SharedPanels(ranks, self.n_nodes)
        self.blocks = list(self.edges.blocks(layout.block_rows))
        self._shelf = Shelf(
            self._own(self.rows).stop, layout.room, folder, checkpoint, ranks.rank, layout.is_ample
        )
        self.degrees = self._degrees_in(self.edges)
        if layout.is_ample:
            keep_temporaries_mapped()

    def for_links(self, hidden: NDArray[np.int64]) -> BlockSpace:
        return self._with(self.edges.for_links(hidden))

    def along(self, entries: Entries) -> BlockSpace:
        store = replace(self._store, **entries._asdict())
        return self._with(EdgeShare(store, 1.0, self._ranks, self.bounds, self._folder))

    def new_array(self, length: int, dtype: DTypeLike) -> NDArray[Any]:
        zeros = np.zeros(_ZEROS_AT_ONCE, dtype)
        return spooled(self._folder, (zeros[: length - at] for at in range(0, length, len(zeros))), dtype)

    def rows_of(self, matrix: Matrix) -> RowMatrix:
        return RowMatrix(matrix.__getitem__)

    def drawn(self, draw: Callable[[int], Tensor]) -> RowMatrix:
        def skip(n_rows: int) -> None:
            for start in range(0, n_rows, self._layout.block_rows):
                draw(min(self._layout.block_rows, n_rows - start))

        def fill(panels: list[Panel]) -> None:
            for rows, block in zip(self.blocks, blocks, strict=True):
                self._write(panels, rows, block)

        skip(self.rows.start)
        blocks = (draw(rows.stop - rows.start) for rows in self.blocks)
        panels = self._panels(self._panel_widths(lambda: draw(0)), fill)
        # A resumed run has drawn none of them, and must leave the generator where the first did.
        for _ in blocks:
            pass
        skip(self.n_nodes - self.rows.stop)
        return Kept(panels, self.rows.start, self.device)

    def map(self, function: Callable[..., Any], *matrices: RowMatrix) -> RowMatrix:
        return RowMatrix(lambda rows: function(*(matrix.block(rows) for matrix in matrices)))

    def keep(self, matrix: RowMatrix) -> RowMatrix:
        if isinstance(matrix, Kept):
            return matrix

        def fill(panels: list[Panel]) -> None:
            self._for_each_block(lambda rows: self._write(panels, rows, matrix.block(rows)))

        widths = self._panel_widths(partial(self._first_row, matrix))
        return Kept(self._panels(widths, fill), self.rows.start, self.device)

    def total(self, function: Callable[..., Tensor], *matrices: RowMatrix) -> Tensor:
        def add_up() -> Any:
            # A rank without a row in the sample must still add zeros of the right shape.
            runs = [run for rows in self.blocks for run in self._counted(rows)]
            term_of = self.map(function, *matrices).block
            terms = in_parallel(term_of, runs or self.blocks[:1], self._layout.n_workers)
            total = next(terms).double() * bool(runs)
            for term in terms:
                total += term
            return self._ranks.sum_(total).cpu().numpy()

        return torch.from_numpy(self._shelf.remember(add_up)).to(self.device)

    def take(self, matrix: RowMatrix, wanted: NDArray[np.int64]) -> Tensor:
        def collect() -> Any:
            found = self._first_row(matrix)
            found = found.new_zeros((len(wanted), found.shape[1]))
            for rows in self.blocks:
                first, end = np.searchsorted(wanted, [rows.start, rows.stop])
                if first < end:
                    found[first:end] = matrix.block(rows)[wanted[first:end] - rows.start]
            return self._ranks.sum_(found).cpu().numpy()

        return torch.from_numpy(self._shelf.remember(collect)).to(self.device)

    def agreed(self, choice: int) -> int:
        return int(self._shelf.remember(lambda: np.asarray(self._ranks.gather(choice)[0])).item())

    def covariance(self, matrix: RowMatrix) -> tuple[Tensor, Tensor]:
        def sums_above_products(block: Tensor) -> Tensor:
            # Each block is centred on its own mean, which keeps float32 exact enough in a single pass.
            mean, moment = covariance(block)
            wide = mean.double()
            return torch.cat([wide[None], moment.addr_(wide, wide)]).mul_(len(block))

        sample = self.sample()
        moments = sample.total(sums_above_products, matrix) / sample.n_counted
        return moments[0].float(), moments[1:].addr(moments[0], moments[0], alpha=-1)

    def smooth(
        self, operator: Operator, matrix: RowMatrix, steps: int = 1, teleport: float = 0.0
    ) -> RowMatrix:
        if teleport or not steps:
            matrix = self.keep(matrix)
        if not steps:
            return matrix
        panels: list[Panel] = []
        for columns in column_runs(self._panel_widths(partial(self._first_row, matrix))):
            # Rows that wait in bfloat16 need not be widened on their way.
            start = partial(matrix.stored if isinstance(matrix, Kept) else matrix.part, columns=columns)
            fill = partial(self._smooth_panel, operator, start, steps, teleport)
            panels += self._panels([columns.stop - columns.start], fill)
        return Kept(panels, self.rows.start, self.device)

    def own_blocks(self, matrix: RowMatrix) -> Iterator[Tensor]:
        return self._results(matrix.block)

    def gathered(self, matrix: RowMatrix, *, everywhere: bool = False) -> Iterator[Tensor]:
        """The blocks of all nodes in order, on rank 0 or on all. Every rank must run through this."""
        ranks = self._ranks
        if ranks.size == 1:
            yield from self.own_blocks(matrix)
            return
        # Else each rank would begin its work only when its turn came.
        matrix = self.keep(matrix)
        like, step = self._first_row(matrix), int(ranks.gather(self._layout.block_rows).min())
        for owner, (first, end) in enumerate(pairwise(self.bounds)):
            is_own = owner == ranks.rank
            for start in range(first, end, step) if everywhere or is_own or not ranks.rank else ():
                rows = slice(start, min(start + step, end))
                shape = (rows.stop - start, like.shape[1])
                block = matrix.block(rows).contiguous() if is_own else like.new_empty(shape)
                if everywhere:
                    ranks.broadcast_(block, owner)
                elif owner:
                    ranks.swap(block if is_own else None, 0, None if is_own else block, owner)
                if everywhere or not ranks.rank:
                    yield block

    def _panels(self, widths: list[int], fill: Callable[[list[Panel]], None]) -> list[Panel]:
        return self._shelf.panels([Form(width, self._panel_dtype(width)) for width in widths], fill)

    def _with(self, edges: EdgeShare) -> BlockSpace:
        other = copy.copy(self)
        other.edges, other.degrees = edges, self._degrees_in(edges)
        return other

    def _degrees_in(self, edges: EdgeShare) -> RowMatrix:
        degrees = torch.cat([edges.degrees(rows) for rows in self.blocks])[:, None].to(self.device)
        first = self.rows.start
        return RowMatrix(lambda rows: degrees[rows.start - first : rows.stop - first])

    def _smooth_panel(
        self,
        operator: Operator,
        start: Callable[[slice], Tensor],
        steps: int,
        teleport: float,
        panels: list[Panel],
    ) -> None:
        """Rows are scaled as they are written, so the products need no scaled copy of the edges."""
        by_row, by_column = operator.scales(self.degrees.block(self.rows))
        width, dtype = panels[0].form
        shared = self._shared.pair(width, dtype, steps)

        def held(rows: slice) -> slice:
            return rows if shared else self._own(rows)

        def exchange() -> None:
            if shared:
                self._ranks.barrier()
            else:
                self.edges.halo.fill_(current)

        def new_panel() -> Tensor:
            like = by_row.new_empty(0, dtype=dtype)
            return new_panel_rows(self.edges.halo.n_rows, width, like, self._layout.is_ample)

        def second_panel() -> Tensor:
            """The result's own memory will do, as the last step reads the other panel."""
            is_alike = self._ranks.size == 1 and self.device.type == "cpu"
            return panels[0].values if is_alike and isinstance(panels[0], MemoryPanel) else new_panel()

        def begin(rows: slice) -> None:
            block = start(rows)
            torch.mul(block, by_column[self._own(rows)].to(block.dtype), out=current[held(rows)])

        def step(rows: slice, is_last: bool) -> None:
            own = self._own(rows)
            if is_last and not self._counted(rows):
                return self._write(panels, rows, torch.zeros_like(current[held(rows)]))
            block = self.edges.times(rows, current, is_whole=bool(shared))
            scale = by_column.new_ones(1) if is_last else by_column[own]
            if operator.loops:
                block += current[held(rows)]
            factor = (by_row[own] * scale * (1 - teleport)).to(dtype)
            block = torch.mul(block, factor, out=block if is_last else spare[0][held(rows)])
            if teleport:
                block.addcmul_(start(rows).to(dtype), (teleport * scale).to(dtype))
            if is_last:
                self._write(panels, rows, block)

        current, *spare = shared or ([new_panel(), second_panel()] if steps > 1 else [new_panel()])
        if steps % 2 == 0 and not shared:
            current, spare[0] = spare[0], current
        self._for_each_block(begin)
        for _ in range(steps - 1):
            exchange()
            self._for_each_block(partial(step, is_last=False))
            current, spare[0] = spare[0], current
        spare.clear()
        exchange()
        self._for_each_block(partial(step, is_last=True))

    def _results(self, work: Callable[[slice], Any]) -> Iterator[Any]:
        return in_parallel(work, self.blocks, self._layout.n_workers)

    def _for_each_block(self, work: Callable[[slice], None]) -> None:
        for _ in self._results(work):
            pass

    def _write(self, panels: list[Panel], rows: slice, block: Tensor) -> None:
        for panel, part in zip(panels, block.split([panel.form.width for panel in panels], 1), strict=True):
            panel.write(self._own(rows), part)

    def _own(self, rows: slice) -> slice:
        """Rows of the graph, as rows of this rank's share."""
        return slice(rows.start - self.rows.start, rows.stop - self.rows.start)

    def _first_row(self, matrix: RowMatrix) -> Tensor:
        return matrix.part(slice(self.rows.start, self.rows.start + 1), slice(0, 2**31))

    def _panel_widths(self, sample: Callable[[], Tensor]) -> list[int]:
        """Remembered, because a resumed run may have another layout and lack the matrix's sources."""

        def cut() -> Any:
            width, most = sample().shape[1], int(self._ranks.gather(self._layout.panel_width).min())
            return np.diff([*range(0, width, most), width])

        return [int(width) for width in self._shelf.remember(cut)]
