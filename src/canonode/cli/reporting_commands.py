"""The options of `report`."""

from typing import Annotated

import typer

from canonode.cli.graph_options import GraphOptions, takes_groups
from canonode.cli.scale_options import Memory, ScaleOptions, Scratch

app = typer.Typer()


@app.command(epilog="Example: canonode report model.canonode edges.csv --nodes nodes.csv -o report.html")
@takes_groups
def report(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from canonode embed --save-model.")],
    graph: GraphOptions,
    output: Annotated[str, typer.Option("-o", "--output", metavar="FILE", help="The HTML file to write.")],
    device: Annotated[str | None, typer.Option(metavar="NAME", help="As in canonode embed.")] = None,
    memory: Memory = None,
    scratch: Scratch = None,
) -> None:
    """Write an HTML page on a saved model and a graph: the verdict, a map to explore, and the scores."""
    from canonode.cli.embedding import transform_files
    from canonode.cli.outputs import Outputs

    outputs = Outputs(output, report=output, keeps_vectors=False)
    transform_files(model, graph, outputs, device, ScaleOptions(memory, scratch))
