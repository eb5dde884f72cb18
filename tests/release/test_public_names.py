"""Programs written for commit 2514161 must keep working: public names may be added, but none may go.

`public_names.json` is what `describe` gave for that commit. Never write it again.
"""

import copy
import inspect
import json
import re
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
import typer

import canonode as cn
from canonode.cli.commands import app

HERE = Path(__file__).parent
METHODS = ["auto", "graph-cca", "cca-ssg", "dgi", "mvgrl", "grace", "gca", "bgrl", "gae"]
METHODS += ["deepwalk", "deepwalk+features", "raw"]
RECIPES = ["cora", "citeseer", "pubmed", "computers", "photo", "cs", "physics"]
KINDS = {
    inspect.Parameter.POSITIONAL_ONLY: "positional",
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "either",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
}
STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
# Changes that every existing call survives, as (fact, before, after).
LOOSENINGS = [("required", True, False), ("kind", "keyword", "either"), ("kind", "positional", "either")]


def breaks(released, today):
    """A line for each way in which a program written for `released` could stop working."""
    found = []
    for owner, members in released.items():
        if owner not in today:
            found.append(f"{owner} is gone")
            continue
        for name, facts in members.items():
            if name not in today[owner]:
                found.append(f"{owner}: {name} is gone")
                continue
            for fact, before in facts.items():
                after = today[owner][name].get(fact, "nothing")
                if after != before and (fact, before, after) not in LOOSENINGS:
                    found.append(f"{owner}: {name} had {fact} {before!r}, and now has {after!r}")
        added = {name: facts for name, facts in today[owner].items() if name not in members}
        found += [f"{owner}: {name} is new and required" for name in added if added[name].get("required")]
    return found


def describe():
    """The public interface as {owner: {member: facts}}. Owners are named by how a user reaches them."""
    found = {}
    for module in cn, cn.nn, cn.evaluation:
        found[module.__name__] = {name: {} for name in module.__all__ if hasattr(module, name)}
        for name in found[module.__name__]:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(thing):
                found |= _members(path, thing)
            if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception)):
                found[f"{path}()"] = _arguments(thing)
    for method in METHODS:
        parameters = cn.make_model(method).get_params()
        found[f"parameters of {method}"] = {name: _default(value) for name, value in parameters.items()}
        found[f"recipes of {method}"] = {}
        for recipe in RECIPES:
            with suppress(cn.InputError):
                cn.make_model(method, recipe=recipe)
                found[f"recipes of {method}"][recipe] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cn.CanonodeWarning)  # The graph is tiny, and the fits are short.
        for path, thing in _objects():
            found |= _members(path, thing)
    return found | _commands("$ canonode", typer.main.get_command(app))


def _objects():
    """What the public calls return."""
    stored, evaluation = HERE / "stored", cn.evaluation
    graph = cn.read_graph(stored / "edges.csv", stored / "nodes.csv", label="group")
    vectors = cn.read_vectors(stored / "vectors.parquet")
    yield "read_graph(...)", graph
    yield "read_vectors(...)", vectors
    yield "split_nodes(...)", evaluation.split_nodes(graph)
    yield "standard_probe(...)", evaluation.standard_probe(vectors.vectors, graph)
    yield "evaluate(...)", (scores := evaluation.evaluate(vectors.vectors, graph, n_splits=2))
    yield "evaluate(...).metrics[...]", scores.metrics["accuracy"]
    yield "check(...)", (verdict := evaluation.check(graph, n_components=4))
    yield "check(...).scores[...]", verdict.scores["vectors"]
    yield "check(...).collapse", verdict.collapse
    views = np.random.default_rng(0).normal(size=(2, 64, 2))
    yield "measure_views(...)", evaluation.measure_views(views)
    yield "fitted CCA", cn.CCA().fit(*views)
    yield "fitted SoftCCA", cn.SoftCCA(epochs=2, random_state=0).fit(*views)
    yield "CCALoss(...)", cn.nn.CCALoss()
    yield "GCNEncoder(...)", cn.nn.GCNEncoder(4, 2)
    yield "MLPEncoder(...)", cn.nn.MLPEncoder(4, 2)
    for method in METHODS:
        model = cn.make_model(method, n_components=4, random_state=0)
        if "epochs" in model.get_params():
            model.set_params(epochs=1)
        yield f"fitted {method}", model.fit(graph)


def _is_ours(thing):
    return (getattr(thing, "__module__", None) or "").partition(".")[0] == "canonode"


def _members(path, thing):
    """The attributes and methods of a class or object, without those that other libraries put there."""
    kind = thing if inspect.isclass(thing) else type(thing)
    foreign = [base for base in kind.__mro__ if not _is_ours(base)]
    theirs = {name for base in foreign for name in dir(base)} | set(vars(torch.nn.Module()))
    names = {*dir(thing), *getattr(kind, "__dataclass_fields__", ())}
    members, methods = {}, {}
    for name in sorted(names):
        if name.startswith("_") or re.fullmatch(r"set_\w+_request", name):
            continue
        member = getattr(kind, name, None)
        if inspect.isroutine(member) and _is_ours(member):
            members[name] = {"method": True}
            unbound = inspect.isfunction(inspect.getattr_static(kind, name))
            methods[f"{path}.{name}()"] = _arguments(member, skip=int(unbound))
        elif name not in theirs or name in ("get_params", "set_params"):
            members[name] = {}
    if issubclass(kind, tuple):
        # Programs unpack a tuple, so even a field that is added at its end breaks them.
        members["(unpacks to)"] = {"fields": list(kind._fields)}
    for base in cn.CanonodeError, ValueError, RuntimeError, UserWarning, torch.nn.Module:
        if issubclass(kind, base) and kind is not base:
            members[f"(is a {base.__name__})"] = {}
    return {path: members} | methods


def _arguments(function, skip=0):
    found = {}
    for position, argument in enumerate(list(inspect.signature(function).parameters.values())[skip:]):
        if argument.kind in STARS:
            found[STARS[argument.kind]] = {}
            continue
        facts = found[argument.name] = {"kind": KINDS[argument.kind]}
        if argument.kind is not argument.KEYWORD_ONLY:
            facts["position"] = position
        facts |= {"required": argument.default is argument.empty} | _default(argument.default)
    return found


def _default(value):
    return {"default": value} if value is None or isinstance(value, str | int | float) else {}


def _commands(path, command, parent=None):
    context = command.context_class(command, parent=parent, **command.context_settings)
    members, position = {}, 0
    for parameter in command.get_params(context):
        facts = {"required": parameter.required}
        if not parameter.required and parameter.expose_value:
            facts |= _default(parameter.default)
        if parameter.multiple or parameter.nargs == -1:
            facts["repeats"] = True
        if parameter.param_type_name == "argument":
            members[(parameter.metavar or parameter.name).strip("[]").upper()] = facts | {
                "position": position
            }
            position += 1
            continue
        members |= dict.fromkeys(parameter.opts, facts | {"takes_value": not parameter.is_flag})
        members |= dict.fromkeys(parameter.secondary_opts, facts | {"negates": True})
    found = {path: members}
    for name, child in getattr(command, "commands", {}).items():
        found |= _commands(f"{path} {name}", child, context)
    return found


@pytest.fixture(scope="module")
def today():
    return describe()


def test_nothing_public_has_gone_or_moved(today):
    found = breaks(json.loads((HERE / "public_names.json").read_text()), today)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("owner", "name", "facts", "message"),
    [
        ("canonode", "vanished", {}, "vanished is gone"),
        ("canonode.vanished()", "graph", {}, "canonode.vanished() is gone"),
        ("fitted auto", "vanished_", {}, "vanished_ is gone"),
        ("$ canonode embed", "--vanished", {}, "--vanished is gone"),
        ("$ canonode transform", "MODEL", {"position": 1}, "MODEL had position 1"),
        ("canonode.embed()", "method", {"position": 0}, "method had position 0"),
        ("canonode.embed()", "method", {"default": "dgi"}, "method had default 'dgi'"),
        ("canonode.embed()", "graph", {"required": False}, "graph had required False"),
        ("canonode.embed()", "graph", None, "graph is new and required"),
        ("canonode.load()", "encoder", {"kind": "either"}, "encoder had kind 'either'"),
    ],
)
def test_a_break_is_noticed(today, owner, name, facts, message):
    doctored = copy.deepcopy(today)
    if facts is None:
        del doctored[owner][name]
    else:
        doctored.setdefault(owner, {})[name] = facts
    (found,) = breaks(doctored, today)
    assert message in found


def test_additions_are_no_break(today):
    doctored = copy.deepcopy(today)
    del doctored["canonode"]["load"], doctored["canonode.load()"], doctored["$ canonode demo"]
    del doctored["canonode.read_graph()"]["label"], doctored["$ canonode embed"]["--dim"]
    doctored["canonode.embed()"]["method"] = {"kind": "keyword", "required": True}
    assert breaks(doctored, today) == []
