"""The rules of docs/architecture.md, whose table gives the order of the packages."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "canonode"
TREES = {
    path.relative_to(SOURCE): ast.parse(path.read_text("utf-8"))
    for path in sorted(SOURCE.rglob("*.py"))
    if path.parent != SOURCE or not path.name.startswith("_")
}
MOST_FILES = 15


def package_of(path):
    return path.parts[0].removesuffix(".py")


def documented_order():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("\n## ")[1]
    return [name for cell in re.findall(r"^\| (`.*?) \|", table, re.M) for name in re.findall(r"\w+", cell)]


def imported_packages(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (
            name.partition(".")[2].split(".")[0] for name in names if name.split(".")[0] == "canonode"
        )


def test_a_package_imports_only_from_those_above_it():
    order = ["_version", *documented_order()]
    assert set(order[1:]) == set(map(package_of, TREES))
    # The top of the package stands for all public names, which only the command line may use.
    order.insert(order.index("cli"), "")
    upward = {
        (str(path), package)
        for path, tree in TREES.items()
        for package in imported_packages(tree)
        if package not in order[: order.index(package_of(path)) + 1]
    }
    assert not upward


def test_no_folder_is_a_drawer():
    files = [path for path in TREES if path.stem != "__init__"]
    counts = {str(path.parent): sum(other.parent == path.parent for other in files) for path in files}
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}


def test_a_name_has_one_meaning():
    homes = defaultdict(list)
    for path, tree in TREES.items():
        # Each method's folder has an estimator.py.
        if path.stem not in ("__init__", "estimator"):
            homes[path.name].append(str(path))
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(path))
            elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
                homes[node.target.id.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_only_methods_touches_the_private_members_of_estimators():
    def private_attributes(tree):
        attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
        return [node for node in attributes if re.match(r"_[a-z]", node.attr)]

    estimators = [
        tree
        for path, tree in TREES.items()
        if package_of(path) == "methods" and re.search(r"\b(Embedder|Scalable|Trained)\b", ast.unparse(tree))
    ]
    # NamedTuple's own methods begin with an underscore too.
    members = {node.attr for tree in estimators for node in private_attributes(tree)} - {
        "_asdict",
        "_replace",
    }
    touched = [
        f"{path}:{node.lineno} {node.attr}"
        for path, tree in TREES.items()
        if package_of(path) != "methods"
        for node in private_attributes(tree)
        if node.attr in members and ast.unparse(node.value) not in ("self", "cls", "super()")
    ]
    assert touched == []
