"""A store's features: the stored ones, or others written block by block to mapped files."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from canonode.features.featurizer import Featurizer
from canonode.features.samples import NodeData
from canonode.files.mapped import write_matrix
from canonode.graph.record import Matrix
from canonode.store.stored_graph import Store

_GATHER_BYTES = 2**27


def fitted_features(
    store: Store, scaling: str, text_model: str | None, folder: str | os.PathLike[str]
) -> tuple[Featurizer, Matrix | None]:
    """What `Featurizer.fit` gives for the store's graph. Any new files go into `folder`."""
    if (scaling, text_model) == (store.scaling, store.text_model):
        return Featurizer.from_state(store.featurizer_state), store.features
    return fit_into(_new_folder(folder), _node_data(store), scaling, text_model)


def transformed_features(
    store: Store, featurizer: Featurizer, folder: str | os.PathLike[str]
) -> Matrix | None:
    """What `featurizer.transform` gives for the store's graph, in files in `folder`."""
    blocks = featurizer.transform_blocks(_node_data(store), _GATHER_BYTES)
    return write_matrix(_new_folder(folder), "features", blocks)


def fit_into(
    folder: Path, data: NodeData, scaling: str, text_model: str | None, gather_bytes: int = _GATHER_BYTES
) -> tuple[Featurizer, Matrix | None]:
    featurizer, blocks = Featurizer.fit_blocks(data, scaling, text_model, gather_bytes)
    return featurizer, write_matrix(folder, "features", blocks)


def _node_data(store: Store) -> NodeData:
    store.require_node_data()
    return NodeData(store.n_nodes, store.raw_features, store.columns)


def _new_folder(parent: str | os.PathLike[str]) -> Path:
    """Writing over the files of an earlier call would pull them from under their map."""
    Path(parent).mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="features.", dir=parent))
