"""Generate a graph with planted groups and skewed degrees, as Parquet tables, in little memory.

python benchmarks/planted.py FOLDER N_NODES N_EDGES
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

N_GROUPS = 50
N_FEATURES = 128
INSIDE_SHARE = 0.5
# Weak enough that neither the features nor the edges alone give the groups away.
SIGNAL = 0.12
DEGREE_EXPONENT = 2.5
ROWS_AT_ONCE = 1 << 17


def groups_of(ids: NDArray[np.int64]) -> NDArray[np.int64]:
    return ids % N_GROUPS


def generate(folder: Path, n_nodes: int, n_edges: int, seed: int = 0) -> None:
    """Write edges.parquet and nodes.parquet. Neither rows nor ids are in an order that helps a cache."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    members = n_nodes // N_GROUPS
    by_popularity = np.stack([rng.permutation(members) for _ in range(N_GROUPS)])

    def draw_members(groups: NDArray[np.int64]) -> NDArray[np.int64]:
        places = members * rng.random(len(groups)) ** ((DEGREE_EXPONENT - 1) / (DEGREE_EXPONENT - 2))
        return by_popularity[groups, places.astype(np.int64)] * N_GROUPS + groups

    schema = pa.schema({"source": pa.int64(), "target": pa.int64()})
    with parquet.ParquetWriter(folder / "edges.parquet", schema, use_dictionary=False) as writer:
        for start in range(0, n_edges, 8 * ROWS_AT_ONCE):
            count = min(8 * ROWS_AT_ONCE, n_edges - start)
            sources = rng.integers(n_nodes, size=count)
            is_inside = rng.random(count) < INSIDE_SHARE
            groups = np.where(is_inside, groups_of(sources), rng.integers(N_GROUPS, size=count))
            writer.write_table(pa.table([sources, draw_members(groups)], schema=schema))

    centres = SIGNAL * rng.standard_normal((N_GROUPS, N_FEATURES), np.float32)
    schema = pa.schema({"id": pa.int64()} | {f"x{at}": pa.float32() for at in range(N_FEATURES)})
    with parquet.ParquetWriter(folder / "nodes.parquet", schema, use_dictionary=False) as writer:
        for ids in np.array_split(rng.permutation(n_nodes), -(-n_nodes // ROWS_AT_ONCE)):
            columns = rng.standard_normal((N_FEATURES, len(ids)), np.float32) + centres.T[:, groups_of(ids)]
            writer.write_table(pa.table([ids, *np.ascontiguousarray(columns)], schema=schema))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("n_nodes", type=int)
    parser.add_argument("n_edges", type=int)
    generate(**vars(parser.parse_args()))
