"""`prepare`, `embed`, `transform` and `report`: the commands that go from files to files."""

import time
from typing import Annotated, Any

import typer

import canonode as cn
from canonode.cli.flags import flag, takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark_on_reading, result
from canonode.cli.model_options import Device, ModelOptions, TextModel
from canonode.cli.process import importing
from canonode.cli.progress import callbacks, stage
from canonode.files.atomic import check_output
from canonode.scale.distributed.launch import rank_and_count
from canonode.wording import counted

app = typer.Typer()

_LARGE = "Large graphs"
Memory = Annotated[
    str | None,
    flag(
        "--memory", "SIZE", "The most memory to use, such as 6GB. By default, most of what is free.", _LARGE
    ),
]
Scratch = Annotated[
    str | None,
    flag("--scratch", "FOLDER", "Where to keep what does not fit. By default, beside OUT.", _LARGE),
]
Output = Annotated[
    str,
    typer.Option(
        "-o", "--output", metavar="OUT", help="The file for the vectors: .parquet, .csv, .tsv or .npz."
    ),
]
SavedModel = Annotated[str, typer.Argument(metavar="MODEL", help="A file from canonode embed --save-model.")]


@app.command(epilog="Example: canonode embed edges.csv --nodes nodes.csv --label topic -o vectors.parquet")
@takes_groups
def embed(
    graph: GraphOptions,
    output: Output,
    model: ModelOptions,
    save_model: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep the fitted model, for canonode transform.")
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write an HTML page with the verdict and a map.")
    ] = None,
    align_to: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Rotate the vectors onto these earlier ones, or a model's."),
    ] = None,
    memory: Memory = None,
    scratch: Scratch = None,
    checkpoint: Annotated[
        str | None,
        flag("--checkpoint", "FOLDER", "Keep progress here. The same command resumes a stopped run.", _LARGE),
    ] = None,
) -> None:
    """Fit a model to a graph, and write a vector for each node."""
    with callbacks("Starting") as showing:
        with importing(graph.files):
            method, embed_to = model.build(), cn.embed_to
        embed_to(
            to=output,
            method=method,
            save_model=save_model,
            report=report,
            align_to=align_to,
            memory=memory,
            scratch=scratch,
            checkpoint=checkpoint,
            **graph.arguments(),
            **showing,
        )


@app.command()
@takes_groups
def transform(
    model: SavedModel,
    graph: GraphOptions,
    output: Output,
    device: Device = None,
    memory: Memory = None,
    scratch: Scratch = None,
) -> None:
    """Put a grown or different graph into a saved model's space, without refitting."""
    _apply(model, graph, device, output, to=output, memory=memory, scratch=scratch)


@app.command(epilog="Example: canonode prepare edges.parquet --nodes nodes.parquet -o graph.store")
@takes_groups
def prepare(
    graph: GraphOptions,
    output: Annotated[str, typer.Option("-o", "--output", metavar="STORE", help="The folder to make.")],
    feature_scaling: Annotated[
        str, typer.Option(metavar="NAME", help="auto, or none or row-sum for a recipe that asks for it.")
    ] = "auto",
    text_model: TextModel = None,
    memory: Memory = None,
) -> None:
    """Stream tables of any size into a store, which every command takes as EDGES."""
    start = time.perf_counter()
    with stage("Preparing"):
        with importing():
            prepare_store = cn.prepare
        store = prepare_store(
            to=output,
            memory=memory,
            feature_scaling=feature_scaling,
            text_model=text_model,
            **graph.arguments(),
        )
    remark_on_reading(store.sources, store.notes)
    result(f"Features: {store.summary}")
    result(
        f"Prepared {counted(store.n_nodes, 'node')} and {counted(store.n_edges, 'edge')} in "
        f"{time.perf_counter() - start:.1f} s. Wrote the store {output}"
    )


@app.command(epilog="Example: canonode report model.canonode edges.csv --nodes nodes.csv -o report.html")
@takes_groups
def report(
    model: SavedModel,
    graph: GraphOptions,
    output: Annotated[str, typer.Option("-o", "--output", metavar="FILE", help="The HTML file to write.")],
    device: Device = None,
    memory: Memory = None,
    scratch: Scratch = None,
) -> None:
    """Write an HTML page on a saved model and a graph: the verdict, a map to explore, and the scores."""
    _apply(model, graph, device, output, to=None, report=output, memory=memory, scratch=scratch)


def _apply(model: str, graph: GraphOptions, device: str | None, output: str, **arguments: Any) -> None:
    arguments |= graph.arguments()
    # `embed_to` guards the other inputs, but never learns of this file.
    if rank_and_count()[0] == 0:
        check_output(output, [model])
    with callbacks("Loading the model") as showing:
        with importing(graph.files):
            embed_to = cn.embed_to
        embed_to(method=cn.load(model), device="auto" if device is None else device, **arguments, **showing)
