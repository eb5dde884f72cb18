"""What every model of vectors keeps for the next day: its space, and what its graph was like."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import torch
from torch import Tensor

from canonode.errors import warn
from canonode.files.atomic import expanded
from canonode.graph.record import Graph, how_read
from canonode.kernels.dense import matmul
from canonode.methods.alignment import Alignment, Earlier, doubt
from canonode.methods.likeness import Outline
from canonode.methods.soundness import VectorArray
from canonode.parameters import check_shape
from canonode.store.stored_graph import Store
from canonode.tables.remembered import Remembered

FINGERPRINT_ROWS = 256


@dataclass(frozen=True)
class Continuity:
    """A model of release 1 has only the `space`, which is then a digest of its file."""

    space: str
    reading: Remembered | None = None
    outline: Outline | None = None
    rotation: Tensor | None = None

    @classmethod
    def of_fit(cls, graph: Graph | Store, method: str, seed: int, first_vectors: VectorArray) -> Self:
        facts = json.dumps([method, seed, graph.n_nodes, graph.n_edges, first_vectors.shape[1]])
        return cls(_digest(facts.encode() + first_vectors.tobytes()), how_read(graph), Outline.of(graph))

    def aligned(self, rotation: Tensor, alignment: Alignment, earlier: Earlier) -> Self:
        """The space is the earlier one, unless the two hardly agree."""
        if (reason := doubt(alignment, earlier.origin)) is not None:
            warn(reason)
        own = _digest(self.space.encode() + rotation.cpu().numpy().tobytes())
        return replace(self, space=own if reason else earlier.space or own, rotation=rotation.cpu())

    def rotated(self, vectors: Tensor) -> Tensor:
        if self.rotation is None:
            return vectors
        check_shape("rotation", self.rotation, vectors.shape[1], self.rotation.shape[1])
        return matmul(vectors.detach().float(), self.rotation.to(vectors.device))

    def warn_if_unlike(self, graph: Graph | Store) -> None:
        if self.outline is not None and (found := Outline.of(graph).differences(self.outline)):
            message = " ".join(["This graph is unlike the one that the model was fitted on.", *found])
            warn(message)

    def state(self) -> dict[str, Any]:
        state = {"space": self.space, "reading": self.reading, "outline": self.outline and vars(self.outline)}
        return state if self.rotation is None else state | {"rotation": self.rotation.numpy()}

    @classmethod
    def from_state(cls, state: dict[str, Any], path: str | PathLike[str]) -> Self:
        if "space" not in state:
            return cls(_digest(expanded(path).read_bytes()))
        reading, outline, rotation = state["reading"], state["outline"], state.get("rotation")
        return cls(
            str(state["space"]),
            reading and {**reading, "input": reading["input"]},
            outline and Outline(**outline),
            None if rotation is None else torch.tensor(rotation, dtype=torch.float32),
        )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
