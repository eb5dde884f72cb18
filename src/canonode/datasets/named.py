"""Benchmark graphs by name: from a local folder, else downloaded through PyTorch Geometric."""

import contextlib
import errno
import io
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from canonode.errors import InputError, MissingExtraError
from canonode.files.leftovers import hidden_path
from canonode.files.limits import is_out_of_memory
from canonode.graph.record import Graph, Split
from canonode.reading.formats.npz import read_npz
from canonode.reading.graph_reader import read_graph

# Each name's class in torch_geometric.datasets, and the name that class knows it by.
_DOWNLOADS = {
    "cora": ("Planetoid", "Cora"),
    "citeseer": ("Planetoid", "CiteSeer"),
    "pubmed": ("Planetoid", "PubMed"),
    "computers": ("Amazon", "Computers"),
    "photo": ("Amazon", "Photo"),
    "cs": ("Coauthor", "CS"),
    "physics": ("Coauthor", "Physics"),
}


class DownloadError(InputError):
    """An `InputError` for a data set whose name is right, but which cannot be had here.

    Examples:
        >>> try:
        ...     cora = cn.evaluation.load_dataset("cora")  # doctest: +SKIP
        ... except cn.evaluation.DownloadError:
        ...     print("Put cora.npz in the folder CANONODE_DATA.")
    """


def load_dataset(name: str) -> Graph:
    """A labelled graph, with its public split if it has one.

    `NAME.npz` is looked for in the folder `CANONODE_DATA` and in its `graphs` folder. Failing that, the
    paper's seven data sets are downloaded into `CANONODE_CACHE` (default: `~/.cache/canonode`). The files
    of Cora, Citeseer and Pubmed are pickles, which PyTorch Geometric loads.

    Args:
        name: "cora", "citeseer", "pubmed", "computers", "photo", "cs", "physics", or that of a local file.

    Raises:
        DownloadError: If a download fails.

    Examples:
        >>> cn.evaluation.load_dataset("cora")  # doctest: +SKIP
        Graph(2,708 nodes, 5,278 edges)
    """
    local = _local_files()
    if name.lower() in local:
        return read_npz(local[name.lower()])
    if name.lower() in _DOWNLOADS:
        return _download(name.lower())
    raise InputError(
        f"There is no data set {name!r}. Use one of {', '.join(sorted({*local, *_DOWNLOADS}))}, or set "
        f"CANONODE_DATA to a folder that holds {name}.npz."
    )


def _local_files() -> dict[str, Path]:
    setting = os.environ.get("CANONODE_DATA")
    if not setting:
        return {}
    folder = Path(setting).expanduser()
    if not folder.is_dir():
        raise InputError(f"CANONODE_DATA is {setting!r}, which is not a folder. Correct it, or unset it.")
    return {path.stem.lower(): path for path in (*folder.glob("*.npz"), *folder.glob("graphs/*.npz"))}


def _cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "canonode"
    return Path(os.environ.get("CANONODE_CACHE") or default).expanduser()


def _download(name: str) -> Graph:
    try:
        from torch_geometric import datasets
    except ImportError as error:
        raise MissingExtraError(f"Downloading {name}", "torch_geometric") from error
    family, title = _DOWNLOADS[name]
    cache = _cache_folder()

    def opened(root: Path) -> Any:
        with contextlib.redirect_stderr(io.StringIO()):  # It announces each step.
            return getattr(datasets, family)(str(root), title)

    # An earlier release may have left half a download, which is then fetched again.
    if (cache / title).is_dir():
        with contextlib.suppress(Exception):
            return _graph_of(family, opened(cache))
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with hidden_path(cache, title, ".part") as folder:
            folder.mkdir()
            graph = _graph_of(family, opened(folder))
            # Another process may have put its own download there in the meantime.
            shutil.rmtree(cache / title, ignore_errors=True)
            with contextlib.suppress(OSError):
                (folder / title).rename(cache / title)
    except Exception as error:  # Its HTTP clients share no base class.
        if is_out_of_memory(error):
            raise
        is_local = getattr(error, "errno", None) in (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.ENOTDIR)
        remedy = "Set CANONODE_CACHE to a writable folder with room" if is_local else "Check the connection"
        raise DownloadError(
            f"Could not download {name} into {cache} ({error}). {remedy} and try again, or set "
            f"CANONODE_DATA to a folder that holds {name}.npz."
        ) from error
    return graph


def _graph_of(family: str, dataset: Any) -> Graph:
    if family != "Planetoid":
        # The processed copy turns keyword counts into 0 and 1, unlike the data that the paper used.
        return read_npz(Path(dataset.raw_paths[0]))
    data = dataset[0]
    masks = (data.train_mask, data.val_mask, data.test_mask)
    split = Split(*(np.flatnonzero(mask.numpy()) for mask in masks))
    return replace(
        read_graph(data), labels=data.y.numpy(), classes=np.arange(dataset.num_classes), split=split
    )
