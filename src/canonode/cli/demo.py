"""`demo`: write a shop's tables, embed them, show which products came out alike, and report."""

import csv
import json
import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from canonode.cli.embedding import embed_files
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result, results_table
from canonode.cli.model_options import ModelOptions
from canonode.cli.outputs import Outputs
from canonode.cli.scale_options import ScaleOptions
from canonode.datasets.shop import generate_tables
from canonode.errors import InputError
from canonode.files.atomic import atomic_output
from canonode.vectors.vector_files import read_vectors

_LABEL = "department"
_SHOWN_PRODUCTS = 3
_NEIGHBOURS = 4


def run_demo(folder_name: str) -> None:
    folder = Path(folder_name).expanduser()
    if str(folder).startswith("-"):
        folder = folder.absolute()  # The printed command would take it for an option.
    edges, nodes, output = (folder / n for n in ("bought_together.csv", "products.csv", "vectors.parquet"))
    report, tables = folder / "report.html", generate_tables()
    products = {row["sku"]: row for row in csv.DictReader(tables.products.splitlines())}
    contents = {edges: tables.bought_together.encode(), nodes: tables.products.encode()}
    _refuse_to_replace(contents, output, report, set(products))
    _write_tables(folder, contents)
    remark(f"Generated {len(products)} products, and the pairs that were bought together, in {folder}")

    files = GraphOptions(edges=str(edges), nodes=[str(nodes)], label=_LABEL)
    embed_files(files, ModelOptions(), Outputs(str(output), report=str(report)), ScaleOptions())
    skus, vectors, _ = read_vectors(output)
    _print_neighbours([products[sku] for sku in skus], vectors)
    result()
    result("The same, as a command to try on your own tables:")
    arguments = ["embed", str(edges), "--nodes", str(nodes), "--label", _LABEL, "-o", str(output)]
    result(f"  {shlex.join([*_program(), *arguments, '--report', str(report)])}")
    result()
    result("Open the report in a browser:")
    result(str(report.absolute()))


def _refuse_to_replace(contents: dict[Path, bytes], output: Path, report: Path, skus: set[str]) -> None:
    foreign = [path for path, data in contents.items() if path.exists() and not _holds(path, data)]
    if output.exists() and not _holds_vectors_of(output, skus):
        foreign.append(output)
    if report.exists() and not _is_report_of(report, skus):
        foreign.append(report)
    if foreign:
        raise InputError(
            f"The demo would replace {' and '.join(map(str, foreign))}, which it did not write or which "
            "changed since. Nothing was written. Choose another folder with: canonode demo -o FOLDER"
        )


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _holds_vectors_of(path: Path, skus: set[str]) -> bool:
    """The ids decide, since the numbers differ between releases and processors."""
    with suppress(InputError):
        return path.is_file() and set(read_vectors(path).ids) == skus
    return False


def _is_report_of(path: Path, skus: set[str]) -> bool:
    return path.is_file() and json.dumps(sorted(skus)).encode() in path.read_bytes()


def _write_tables(folder: Path, contents: dict[Path, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another with -o."
        ) from error
    for path, data in contents.items():
        if not path.exists():
            with atomic_output(path) as temporary:
                temporary.write_bytes(data)


def _print_neighbours(products: list[dict[str, str]], vectors: NDArray[np.float32]) -> None:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    cosines = units @ units.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :_NEIGHBOURS]
    departments = np.array([product[_LABEL] for product in products])
    first_of_each = np.sort(np.unique(departments, return_index=True)[1])
    for row in first_of_each[:_SHOWN_PRODUCTS]:
        product = products[row]
        result()
        result(f"Nearest to {product['sku']} {product['title']} ({product[_LABEL]}), by cosine:")
        results_table(
            [
                (f"{cosines[row, other]:.2f}", *(products[other][key] for key in ("sku", "title", _LABEL)))
                for other in nearest[row]
            ]
        )
    agreement = np.mean(departments[nearest] == departments[:, None])
    result()
    result(
        f"The model never saw the departments. Of each product's {_NEIGHBOURS} nearest, {agreement:.0%} are "
        f"in its own; chance would give {1 / len(first_of_each):.0%}."
    )


def _program() -> list[str]:
    """How to start Canonode from the user's shell, where `make demo` has activated no environment."""
    script = Path(sys.executable).with_name("canonode")
    on_path = shutil.which("canonode")
    if not script.exists():
        return ["canonode"] if on_path else [sys.executable, "-m", "canonode"]
    if on_path and script.samefile(on_path):
        return ["canonode"]
    is_below = script.parent.is_relative_to(Path.cwd()) and script.parent != Path.cwd()
    return [os.path.relpath(script) if is_below else str(script)]
