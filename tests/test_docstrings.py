"""The API reference is made from the docstrings, so they must be complete and their examples true."""

import dataclasses
import doctest
import inspect
import re
from pathlib import Path

import pytest
import torch

import canonode as cn
from canonode.datasets.shop import generate_tables

DOCS = Path(__file__).parents[1] / "docs"
NAMES = {
    f"{module.__name__}.{name}": thing
    for module in (cn, cn.nn, cn.evaluation)
    for name in module.__all__
    if callable(thing := getattr(module, name))
}
# They download, or need processes of their own.
NOT_RUN = {"load_dataset", "DownloadError", "LostRankError", "run_bench"}


def methods_of(kind):
    """The public methods that Canonode wrote, inherited ones too."""
    members = inspect.getmembers(kind, inspect.isroutine) if inspect.isclass(kind) else []
    return {
        name: method
        for name, method in members
        if not name.startswith("_") and (getattr(method, "__module__", None) or "").startswith("canonode.")
    }


BY_NAME = {thing.__name__: thing for thing in NAMES.values()}
BY_NAME |= {f"{name}.{own}": it for name, kind in BY_NAME.items() for own, it in methods_of(kind).items()}


def text_of(thing):
    """Its own docstring, where `inspect.getdoc` would fall back on a base's."""
    return inspect.cleandoc(thing.__doc__ or "")


def described(thing):
    """The names under Args, or a record's Attributes, and those of the docstring that it points to."""
    is_record = inspect.isclass(thing) and not hasattr(thing, "fit")
    is_record = is_record and (dataclasses.is_dataclass(thing) or issubclass(thing, tuple))
    text, title = text_of(thing), "Attributes" if is_record else "Args"
    section = "".join(re.findall(rf"^{title}:\n((?: .*\n?)+)", text, re.MULTILINE))
    own = set(re.findall(r"^    \**(\w+): \S", section, re.MULTILINE))
    pointers = re.findall(r"arguments are those of `([\w.]+)`", text)
    return own.union(*(described(BY_NAME[name]) for name in pointers))


def undescribed(thing):
    if inspect.isclass(thing) and issubclass(thing, Exception) and "__init__" not in vars(thing):
        return set()
    has_pointer = "arguments are those of" in text_of(thing)
    arguments = {
        name
        for name, argument in inspect.signature(thing).parameters.items()
        if name != "self" and name[0] != "_" and not (has_pointer and argument.kind is argument.VAR_KEYWORD)
    }
    return arguments - described(thing)


def examples_of(thing):
    return doctest.DocTestParser().get_examples(text_of(thing))


def test_every_argument_is_described():
    assert [name for name, thing in BY_NAME.items() if not text_of(thing)] == []
    assert {name: missing for name, thing in BY_NAME.items() if (missing := undescribed(thing))} == {}


def test_a_missing_description_is_noticed():
    def nearest(vectors, k, radius, depth):
        """Within `radius`. The other arguments are those of `similar`.

        Args:
            depth: How far to look.
        """

    assert undescribed(nearest) == {"radius"}


def test_every_name_has_an_example_and_every_method_is_called_in_one():
    assert [name for name, thing in NAMES.items() if not examples_of(thing)] == []
    shown = set()
    for thing in NAMES.values():
        code = "".join(example.source for example in examples_of(thing))
        for name, method in methods_of(thing).items():
            # A PyTorch module's forward is called through the module.
            if f".{name}(" in code or examples_of(method) or name == "forward":
                shown.add(method.__qualname__)
    assert {it.__qualname__ for thing in NAMES.values() for it in methods_of(thing).values()} == shown


def test_the_reference_has_every_name_once():
    pages = "".join(page.read_text("utf-8") for page in DOCS.glob("api/*.md"))
    entries = re.findall(r"^::: (\S+)", pages, re.MULTILINE)
    assert sorted(NAMES[entry].__name__ for entry in entries) == sorted({t.__name__ for t in NAMES.values()})


@pytest.mark.filterwarnings("error::canonode.CanonodeWarning")
def test_the_examples_are_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in generate_tables()._asdict().items():
        Path(f"{name}.csv").write_text(text, "utf-8")
    given, failures, skipping = {}, [], set()
    exec(re.search(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.DOTALL)[1], given)
    cn.write_vectors("vectors.parquet", given["graph"], given["vectors"])
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for name, thing in {thing.__qualname__: thing for thing in BY_NAME.values()}.items():
            test = doctest.DocTestParser().get_doctest(text_of(thing), dict(given), name, None, None)
            skipping |= {name for example in test.examples if example.options.get(doctest.SKIP)}
            runner.run(test, out=failures.append)
    assert not failures, "".join(failures)
    assert skipping == NOT_RUN
