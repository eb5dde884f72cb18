"""Free text through a pretrained sentence-transformers model."""

from __future__ import annotations

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canonode.errors import InputError, MissingExtraError
from canonode.tables.parsed_column import ParsedColumn, as_text

_WEIGHTLESS = ("Pooling", "Normalize")


def encode_text(column: ParsedColumn, name: str) -> NDArray[np.float32]:
    """A vector of length 1 for each cell, and NaN for gaps."""
    encoded = as_text(column.cells, column.gaps).dictionary_encode()
    # A first text to stand for the gaps, which also gives the width when there is no other.
    texts = ["", *encoded.dictionary.to_pylist()]
    vectors = _load(name, _device()).encode(texts, normalize_embeddings=True, show_progress_bar=False)
    vectors = np.array(vectors, dtype=np.float32)
    vectors[0] = np.nan
    return np.asarray(vectors[encoded.indices.fill_null(-1).to_numpy() + 1])


def _device() -> str:
    """That of the model which is at work. Nothing else in this package needs torch."""
    from canonode.kernels.hardware import resolve_device

    return str(resolve_device("auto"))


@lru_cache(maxsize=1)
def _load(name: str, device: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise MissingExtraError(f"The text model {name!r}", "sentence-transformers") from error
    try:
        # The name can come from someone else's model file, so no code and no pickle may come with it.
        _check_modules(name)
        return SentenceTransformer(
            name, device=device, trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
    except (KeyError, OSError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0].rstrip(". ")
        raise InputError(
            f"Cannot load the text model {name!r}: {reason}. Give the name or folder of "
            "a sentence-transformers model that has safetensors weights and no code of its own."
        ) from error


def _check_modules(name: str) -> None:
    """The library's switches cover its transformer, but its other modules fall back on pickled weights."""
    from sentence_transformers.util import load_file_path

    home = name if "/" in name or Path(name).exists() else f"sentence-transformers/{name}"
    listing = load_file_path(home, "modules.json", token=None, cache_folder=None)
    for module in json.loads(Path(listing).read_bytes()) if listing else []:
        package, kind = module["type"].split(".")[0], module["type"].split(".")[-1]
        if package != "sentence_transformers":
            raise ValueError(f"its module {module['type']} is code of its own")
        if kind not in ("Transformer", *_WEIGHTLESS):
            weights = Path(module["path"], "model.safetensors").as_posix()
            if not load_file_path(home, weights, token=None, cache_folder=None):
                raise ValueError(f"it has no {weights}")
