"""`prepare`: write a store, and say what went into it."""

from __future__ import annotations

import time

from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result
from canonode.cli.progress import stage
from canonode.features.featurizer import Featurizer
from canonode.pipeline.preparing import prepare
from canonode.scale.resources import available_memory
from canonode.wording import counted


def prepare_files(
    files: GraphOptions, output: str, memory: int | None, scaling: str, text_model: str | None
) -> None:
    start = time.perf_counter()
    memory = available_memory() if memory is None else memory
    with stage("Preparing"):
        store = prepare(output, files.arguments(), memory=memory, scaling=scaling, text_model=text_model)
    featurizer = Featurizer.from_state(store.featurizer_state)
    for source in store.sources:
        remark(f"Read {source}")
    for note in (*store.notes, *featurizer.notes):
        remark(f"Note: {note}")
    result(f"Features: {featurizer.summary}")
    result(
        f"Prepared {counted(store.n_nodes, 'node')} and {counted(store.n_edges, 'edge')} in "
        f"{time.perf_counter() - start:.1f} s. Wrote the store {output}"
    )
