"""`demo`: write a shop's tables, embed them, show alike products and suggested links, and report."""

import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import canonode as cn
from canonode.cli.lines import remark, result, results_table
from canonode.cli.next_steps import print_command, print_prose, print_uses
from canonode.cli.progress import callbacks, stage
from canonode.cli.recommending import quality_line
from canonode.errors import InputError
from canonode.files.atomic import atomic_output

app = typer.Typer()

_LABEL = "department"
_SHOWN_PRODUCTS = 3
_NEIGHBOURS = 4
_SUGGESTIONS = 3


@app.command()
def demo(
    folder_name: Annotated[
        str, typer.Option("-o", "--output", metavar="FOLDER", help="The folder for the demo's files.")
    ] = "canonode-demo",
) -> None:
    """Generate a small shop's tables, embed them, show similar and suggested products, and write a report."""
    from canonode.datasets.shop import generate_tables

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

    with callbacks("Starting") as showing:
        cn.embed_to(edges, output, nodes=nodes, label=_LABEL, report=report, random_state=0, **showing)
    _print_neighbours(products, output)
    sku = min(products)
    graph = cn.read_graph(edges, nodes, label=_LABEL)
    _print_suggestions(products, graph, sku)
    _print_verdict(graph, sku, *map(str, (edges, nodes, output, report)))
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
        return path.is_file() and set(cn.read_vectors(path).ids) == skus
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


def _print_neighbours(products: dict[str, dict[str, str]], vectors: Path) -> None:
    pairs = cn.similar(vectors, k=_NEIGHBOURS).to_pylist()
    departments = {sku: product[_LABEL] for sku, product in sorted(products.items())}
    first_of_each = sorted({department: sku for sku, department in reversed(departments.items())}.values())
    for sku in first_of_each[:_SHOWN_PRODUCTS]:
        result()
        result(f"Nearest to {sku} {products[sku]['title']} ({departments[sku]}), by cosine:")
        results_table(
            [
                (
                    f"{pair['cosine']:.2f}",
                    *(products[pair["neighbour"]][key] for key in ("sku", "title", _LABEL)),
                )
                for pair in pairs
                if pair["id"] == sku
            ]
        )
    agreement = sum(departments[pair["id"]] == departments[pair["neighbour"]] for pair in pairs) / len(pairs)
    result()
    result(
        f"The model never saw the departments. Of each product's {_NEIGHBOURS} nearest, {agreement:.0%} are "
        f"in its own; chance would give {1 / len(first_of_each):.0%}."
    )


def _print_suggestions(products: dict[str, dict[str, str]], graph: "cn.Graph", sku: str) -> None:
    with stage("Learning what to suggest"):
        recommender = cn.Recommender(random_state=0).fit(graph)
    result()
    result(f"To offer with {sku} {products[sku]['title']}, though never yet bought with it:")
    results_table(
        [
            (f"{row['score']:.2f}", *(products[row["suggestion"]][key] for key in ("sku", "title", _LABEL)))
            for row in recommender.recommend(_SUGGESTIONS, sku).to_pylist()
        ]
    )
    result()
    result(quality_line(recommender.quality_))


def _print_verdict(graph: "cn.Graph", sku: str, edges: str, nodes: str, vectors: str, report: str) -> None:
    with stage("Judging the vectors"):
        verdict = cn.evaluation.check(graph)
    tables = [edges, "--nodes", nodes, "--label", _LABEL]
    words = {"GRAPH": tables, "VECTORS": [vectors], "ID": [sku], "NODES": [nodes], "COLUMN": [_LABEL]}
    words["similar"] = ["--nodes", nodes, "--show", "title"]
    words["recommend"] = ["-k", str(_SUGGESTIONS), "--show", "title"]
    result()
    print_prose(
        "What are the vectors good for? To find out, a tenth of the links was hidden from a second fit. "
        + verdict.headline
    )
    print_uses(verdict.uses, words)
    result()
    result("This made the vectors and the report. Try it on your own tables:")
    print_command(["embed", *tables, "-o", vectors, "--report", report])
