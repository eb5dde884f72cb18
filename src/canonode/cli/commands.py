"""The commands and their options. Each imports its work only when it runs, so `--help` is instant."""

import os
from typing import Annotated

import typer

from canonode._version import __version__
from canonode.cli import answering_commands, judging_commands, reporting_commands
from canonode.cli.bench_options import BenchOptions, with_lists_spelled_out
from canonode.cli.graph_options import GraphOptions, takes_groups
from canonode.cli.lines import result
from canonode.cli.model_options import Device, ModelOptions, TextModel
from canonode.cli.scale_options import Memory, ScaleOptions, Scratch
from canonode.errors import InputError

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

Output = Annotated[
    str,
    typer.Option(
        "-o", "--output", metavar="OUT", help="The file for the vectors: .parquet, .csv, .tsv or .npz."
    ),
]


def dispatch(arguments: list[str]) -> int:
    """Parse and run. Typer's own entry point would print users' text raw and choose its own exit codes."""
    # A text model's loader would draw its bars over ours, and into logs.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if arguments[:1] == ["bench"]:
        arguments = with_lists_spelled_out(arguments)
    group = typer.main.get_command(app)
    try:
        with group.make_context("canonode", arguments or ["--help"]) as context:
            group.invoke(context)
    except typer.Exit as early:
        return early.exit_code
    except Exception as error:
        # Usage errors come from click or from typer's copy of it, depending on typer's version.
        if not hasattr(error, "format_message"):
            raise
        command = getattr(getattr(error, "ctx", None), "command_path", "canonode")
        message = error.format_message()
        stop = "" if message.endswith((".", "?", "?)")) else "."
        raise InputError(f"{message}{stop} See: {command} --help") from error
    return 0


def _print_version(asked: bool) -> None:
    if asked:
        result(f"canonode {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, metavar="", help="Show the version."
        ),
    ] = False,
) -> None:
    """Turn a graph's tables into one vector for each node, without labels. Start with: canonode demo"""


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
    *,
    scale: ScaleOptions,
) -> None:
    """Fit a model to a graph, and write a vector for each node."""
    from canonode.cli.embedding import embed_files
    from canonode.cli.outputs import Outputs

    embed_files(graph, model, Outputs(output, save_model, report), scale)


@app.command()
@takes_groups
def transform(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from canonode embed --save-model.")],
    graph: GraphOptions,
    output: Output,
    device: Device = None,
    memory: Memory = None,
    scratch: Scratch = None,
) -> None:
    """Put a grown or different graph into a saved model's space, without refitting."""
    from canonode.cli.embedding import transform_files
    from canonode.cli.outputs import Outputs

    transform_files(model, graph, Outputs(output), device, ScaleOptions(memory, scratch))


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
    from canonode.cli.store_command import prepare_files

    prepare_files(graph, output, ScaleOptions(memory).memory_bytes, feature_scaling, text_model)


@app.command()
@takes_groups
def inspect(graph: GraphOptions) -> None:
    """Show how the files are understood, and what is dropped or merged."""
    from canonode.cli.inspection import print_inspection

    print_inspection(graph.read())


@app.command(epilog="Example: canonode bench --methods dgi grace cca-ssg auto --datasets cora citeseer")
@takes_groups
def bench(graph: GraphOptions | None, options: BenchOptions) -> None:
    """Score methods on named data sets or your own labelled graph, beside the published figures."""
    from canonode.cli.benchmarking import run_bench

    run_bench(graph, options)


@app.command()
def demo(
    folder: Annotated[
        str, typer.Option("-o", "--output", metavar="FOLDER", help="The folder for the demo's files.")
    ] = "canonode-demo",
) -> None:
    """Generate a small shop's tables, embed them, show similar products, and write a report."""
    from canonode.cli.demo import run_demo

    run_demo(folder)


for _group in (judging_commands, answering_commands, reporting_commands):
    app.add_typer(_group.app)
