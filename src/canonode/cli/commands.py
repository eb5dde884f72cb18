"""The program. Each of its commands imports its work only when it runs, so `--help` is instant."""

import os
from typing import Annotated, Any

import typer

from canonode._version import __version__
from canonode.cli import answering, benchmarking, demo, embedding, judging, recommending
from canonode.cli.lines import result
from canonode.errors import InputError

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

# The groups of `--help`, in the order in which a new user needs them.
_JOBS = {
    "Start here": ("demo", "inspect"),
    "Make vectors": ("embed", "transform", "prepare"),
    "Judge vectors and methods": ("check", "evaluate", "report", "bench"),
    "Ask the vectors": ("similar", "clusters", "labels", "links"),
    "Recommend from the graph": ("recommend",),
}


def dispatch(arguments: list[str]) -> int:
    """Parse and run. Typer's own entry point would print users' text raw and choose its own exit codes."""
    # A text model's loader would draw its bars over ours, and into logs.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if arguments[:1] == ["bench"]:
        arguments = benchmarking.with_lists_spelled_out(arguments)
    group = typer.main.get_command(app)
    _hide_the_type_of_switches(group)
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


def _hide_the_type_of_switches(command: Any, parent: Any = None) -> None:
    """Typer would show <bool> beside them, as if they took a value."""
    context = command.context_class(command, parent=parent, **command.context_settings)
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for child in getattr(command, "commands", {}).values():
        _hide_the_type_of_switches(child, context)


def _print_version(asked: bool) -> None:
    if asked:
        result(f"canonode {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn a graph's tables into one vector for each node, without labels. Start with: canonode demo"""


def _add_commands() -> None:
    families = (demo, embedding, judging, answering, recommending, benchmarking)
    commands = [command for family in families for command in family.app.registered_commands]
    by_name = {command.callback.__name__: command for command in commands if command.callback}
    for job, names in _JOBS.items():
        for name in names:
            by_name[name].rich_help_panel = job
            app.registered_commands.append(by_name.pop(name))
    assert not by_name, f"Add {', '.join(by_name)} to _JOBS."


_add_commands()
