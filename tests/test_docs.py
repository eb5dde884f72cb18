import re
from pathlib import Path

import pytest

from canonode.cli.demo import run_demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# This one shows examples on a reader's own files.
ILLUSTRATED = ("your-data.md",)
RUNNABLE = [page for page in PAGES if page.name not in ILLUSTRATED and "```python" in page.read_text("utf-8")]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run_demo(str(folder))
    return folder


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_python_examples_run_on_the_demo_tables(page, demo_folder, monkeypatch):
    monkeypatch.chdir(demo_folder)
    examples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(
            r"\]\(([\w./-]+\.md)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")
        ):
            headings = re.findall(r"^#+ (.*)", (page.parent / name).read_text(encoding="utf-8"), re.MULTILINE)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
