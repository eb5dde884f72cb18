"""What a method is given to embed a store."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from canonode.graph.record import Matrix
from canonode.scale.blocks import BlockLayout, BlockSpace
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.distributed.ranks import Ranks
from canonode.scale.panels import spooled
from canonode.scale.space import RowMatrix
from canonode.store.stored_graph import Store


@dataclass
class Job:
    """`folder` is this rank's own, for scratch files. The work runs on `ranks.device`."""

    store: Store
    ranks: Ranks
    layout: BlockLayout
    folder: Path
    checkpoint: Checkpoint | None = None
    _pinned: list[RowMatrix] = field(default_factory=list)

    def open_space(self, weight_unit: float) -> None:
        """Set `space`, in which an edge of this weight counts as 1."""
        self.space = BlockSpace(
            self.store, weight_unit, self.layout, self.ranks, self.folder, self.checkpoint
        )

    def whole(self, features: RowMatrix) -> Matrix:
        """The features of all nodes, mapped, for reading at random. Every rank must ask."""
        # A resumed run reads them again, so their panels must stay in the checkpoint.
        self._pinned.append(features)
        blocks = (np.asarray(block.cpu()) for block in self.space.gathered(features, everywhere=True))
        # A model may keep them mapped after the folder is removed, so their nameless file is beside it.
        return spooled(self.folder.parent, blocks, np.float32).reshape(self.store.n_nodes, -1)
