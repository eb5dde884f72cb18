"""A verdict's uses on the terminal, each with its next step as a command that runs as it is printed."""

import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import canonode as cn
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import result
from canonode.cli.model_options import ModelOptions

if TYPE_CHECKING:
    from canonode.evaluation.uses import Use
    from canonode.evaluation.verdict import Verdict

_FLAGS = {"roles": "--role", "keys": "--key", "edge_columns": "--edge-column", "settings": "--set"}
_WIDEST = 100


def print_uses(uses: Sequence["Use"], words: Mapping[str, Sequence[str]]) -> None:
    """`words` holds what stands for each placeholder and, under a command's name, its further options."""
    for use in uses:
        step, _, command = use.next_step.partition(" `")
        result()
        result(f"{use.name.capitalize()}: {use.rating}")
        print_prose(f"{use.reason} {step}{':' * bool(command)}", indent="  ")
        if command:
            name, *rest = command.partition("`")[0].split()[1:]
            given = [part for word in rest for part in words.get(word, [word])]
            print_command([name, *given, *words.get(name, ())])


def print_uses_of_check(
    verdict: "Verdict", graph: "cn.Graph", files: GraphOptions, model: ModelOptions
) -> None:
    """`check` writes nothing, so first come the commands that write what the steps read."""
    from canonode.links.one_relation import one_relation

    uses, graph = verdict.uses, one_relation(graph, verdict.relation).graph
    steps, arguments = " ".join(use.next_step for use in uses), spelled(files)
    vectors, table, column = _new_name("vectors", ".parquet"), files.files[-1], files.label or "label"
    before = [["embed", *arguments, *spelled(model), "-o", vectors]] if "VECTORS" in steps else []
    dialect = files.node_id, files.header, files.delimiter, files.encoding, files.decimal, files.sheet
    if "NODES" in steps and (len(files.files) > 2 or any(dialect) or files.gaps or files.no_comments):
        # `labels` takes one table and no dialect, but a store holds the labels as they were read.
        table, column = _new_name("graph", ".store"), "label"
        before.append(["prepare", *arguments, "-o", table])
    if before:
        result()
        result("For the steps below, first run:")
        for command in before:
            print_command(command)
    row = int((graph.adjacency.indptr[1:] > 0).argmax())  # The first node with an edge.
    node = [str(graph.ids[row]), *([] if graph.sides is None else ["--side", str(graph.sides[row])])]
    words = {"GRAPH": arguments, "VECTORS": [vectors], "ID": node, "NODES": [table], "COLUMN": [column]}
    print_uses(uses, words | {"RELATION": [verdict.relation or ""]})


def print_prose(text: str, indent: str = "") -> None:
    width = max(min(shutil.get_terminal_size((_WIDEST, 0)).columns - 1, _WIDEST), 40)
    for line in textwrap.wrap(text, width - len(indent), break_long_words=False, break_on_hyphens=False):
        result(indent + line)


def print_command(arguments: Sequence[str]) -> None:
    result(f"    {shlex.join([*_program(), *arguments])}")


def spelled(options: GraphOptions | ModelOptions) -> list[str]:
    """The arguments that would give these options."""
    words = []
    for field in fields(options):
        given, name = getattr(options, field.name), field.name.replace("_", "-")
        if given == field.default:
            continue
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            else:
                words += [value] if name == "edges" else [_FLAGS.get(field.name, f"--{name}"), str(value)]
    return words


def _new_name(stem: str, ending: str) -> str:
    """A printed command must not replace a file of the user's."""
    names = (f"{stem}{f'-{number}' * (number > 1)}{ending}" for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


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
