"""What a file of vectors says of its space, and its vectors for a reader that cannot hold them."""

from __future__ import annotations

import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from canonode.errors import InputError
from canonode.files.mapped import growing_array, map_array
from canonode.graph.arrays import checked_vectors
from canonode.reading.formats.recognition import plain_format
from canonode.tables.frames import open_parquet, parquet_batches, parquet_table, refusing_arrow_damage
from canonode.tables.ids import as_numpy
from canonode.vectors.vector_blocks import FORMAT_VERSION, SPACE_KEY, VERSION_KEY
from canonode.vectors.vector_files import Vectors

_ROWS_AT_ONCE = 4096


def read_space(path: str | os.PathLike[str]) -> str | None:
    """The fingerprint of the space that a file's vectors are in, or None if the file does not say.

    Vectors can be compared if their fingerprints are equal. A model has its own as `space_`.

    Args:
        path: A file of vectors. Only Parquet and npz keep a fingerprint.

    Examples:
        >>> cn.write_vectors("out.parquet", graph, vectors, space=model.space_)
        >>> cn.read_space("out.parquet") == model.space_
        True
    """
    kind = plain_format(path)
    if kind == "npz":
        try:
            with zipfile.ZipFile(Path(path).expanduser()) as archive:
                found = re.match(re.escape(SPACE_KEY) + rb" (\w+)\n", archive.comment)
        except zipfile.BadZipFile as error:
            raise InputError(f"{path} is truncated or damaged. Copy or write it again.") from error
        return None if found is None else found[1].decode()
    return (
        (_metadata(path).get(SPACE_KEY, b"").decode(errors="replace") or None) if kind == "Parquet" else None
    )


def mapped_vectors(path: str | os.PathLike[str], folder: Path) -> Vectors | None:
    """Copy the vectors of one of Canonode's own Parquet files into `folder`. None for any other file."""
    if plain_format(path) != "Parquet" or _metadata(path).get(VERSION_KEY) != b"%d" % FORMAT_VERSION:
        return None
    with refusing_arrow_damage(str(path), True), pa.OSFile(str(Path(path).expanduser())) as source:
        file = open_parquet(str(path), source, buffer_size=2**16, pre_buffer=False)[0]
        types = {field.name: field.type for field in file.schema_arrow}
        if "id" not in types or not pa.types.is_fixed_size_list(types.get("vector", pa.null())):
            return None
        names, width = [name for name in ("id", "side") if name in types], types["vector"].list_size
        keys = parquet_table(file, names)
        with growing_array(folder / "earlier.npy", np.float32, width) as append:
            for batch in parquet_batches(file, _ROWS_AT_ONCE, ["vector"]):
                block = np.asarray(batch[0].values, np.float32).reshape(-1, width)
                append(np.asarray(checked_vectors(block, f"The vectors of {path}")))
    ids, *sides = map(as_numpy, keys.columns)
    return Vectors(ids, map_array(folder / "earlier.npy"), *sides)


def _metadata(path: str | os.PathLike[str]) -> dict[bytes, bytes]:
    with refusing_arrow_damage(str(path), True), pa.OSFile(str(Path(path).expanduser())) as source:
        return dict(open_parquet(str(path), source)[0].schema_arrow.metadata or {})
