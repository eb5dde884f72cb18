"""`inspect`: how the files are understood."""

import typer

import canonode as cn
from canonode.cli.flags import takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import result, results_table
from canonode.cli.progress import stage

app = typer.Typer()


@app.command()
@takes_groups
def inspect(files: GraphOptions) -> None:
    """Show how the files are understood, and what is dropped or merged."""
    graph = files.read()
    with stage("Inspecting"):
        sections = cn.inspect_graph(graph)
    for number, (title, rows) in enumerate(sections.items()):
        if number:
            result()
        result(title)
        results_table(rows)
